package archive

import (
	"time"

	"lacuna/archive/internal/block"
	"lacuna/internal/schedule"
)

// The flags of a question about gaps.
const (
	windowQueried = 1 << iota
	windowPresent
	windowOpen
)

func askFor(w schedule.Window) question {
	q := question{kind: askGaps, from: w.From, to: w.To, n: w.End}
	for i, set := range [...]bool{w.Queried, w.Present, w.Open} {
		if set {
			q.flags |= 1 << i
		}
	}
	return q
}

func (q question) window() schedule.Window {
	return schedule.Window{From: q.from, To: q.to, End: q.n, Queried: q.flags&windowQueried != 0, Present: q.flags&windowPresent != 0, Open: q.flags&windowOpen != 0}
}

func appendDue(dst []byte, due schedule.Due) []byte {
	dst = block.AppendCount(appendInts(dst, due.End), len(due.Gaps))
	for _, gap := range due.Gaps {
		dst = appendFlag(appendFlag(appendInts(dst, gap.Min, gap.Max, gap.First, gap.Last-gap.First, int64(gap.Period)), gap.Timed), gap.Numbered)
		terms := gap.Terms()
		dst = appendFlag(block.AppendBytes(block.AppendBytes(dst, []byte(gap.Reason)), []byte(terms.Zone)), terms.Monthly)
		dst = appendInts(dst, terms.Numbers[:]...)
	}
	return dst
}

func readDue(in *block.Input) schedule.Due {
	due := schedule.Due{End: in.Int()}
	for range in.Count(len(in.Data)) {
		gap := Gap{Min: in.Int(), Max: in.Int(), First: in.Int(), Last: in.Int(), Period: time.Duration(in.Int()),
			Timed: readFlag(in), Numbered: readFlag(in), Reason: GapReason(in.Bytes())}
		gap.Last += gap.First
		terms := schedule.Terms{Zone: string(in.Bytes()), Monthly: readFlag(in)}
		for i := range terms.Numbers {
			terms.Numbers[i] = in.Int()
		}
		due.Gaps = append(due.Gaps, gap.WithTerms(terms))
	}
	return due
}
