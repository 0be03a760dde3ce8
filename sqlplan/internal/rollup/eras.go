package rollup

import (
	"hash/crc32"
	"math"
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/schedule"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/history"
)

// erasOf adds to the eras of a channel's schedule what is declared of the measures that the roll-up reads.
func (r *Reader) erasOf(channel archive.ChannelID, scheduled []schedule.Era) (eras []era, err error) {
	edges, terms := lists.Map(scheduled, func(e schedule.Era) int64 { return e.From }), make([][]archive.Term, len(r.Measures))
	for i, column := range r.Measures {
		if terms[i], err = r.snapshot.Terms(r.Root, channel, column); err != nil {
			return nil, err
		}
		for _, term := range terms[i][1:] {
			edges = append(edges, term.From)
		}
	}
	slices.Sort(edges)
	for _, from := range slices.Compact(edges) {
		for len(scheduled) > 1 && scheduled[1].From <= from {
			scheduled = scheduled[1:]
		}
		next := era{Era: scheduled[0], limits: make([]limits, len(terms))}
		for i := range terms {
			for len(terms[i]) > 1 && terms[i][1].From <= from {
				terms[i] = terms[i][1:]
			}
			if next.limits[i], err = r.limitsOf(i, terms[i][0].Measure); err != nil {
				return nil, err
			}
		}
		next.From = from
		eras = append(eras, next)
	}
	return eras, nil
}

func (r *Reader) limitsOf(measure int, declared catalog.Measure) (limits, error) {
	column, checked := r.Measures[measure], r.Plans.Limits[measure]
	l := limits{low: checked.Low, high: checked.High, rate: math.Inf(1), unknowns: int64(crc32.ChecksumIEEE([]byte(checked.UnknownWhen))) << 1}
	if r.Root.Stream.Measures[column].Optional {
		l.unknowns++
	}
	if declared.Nondecreasing {
		l.rises = 1
	}
	if declared.MaxChangePer > 0 {
		l.rate = declared.MaxChange / float64(declared.MaxChangePer.Microseconds())
	}
	t := r.Root.Columns[column].Type
	ends, err := archive.DeclaredRange(t, declared.Low, declared.High)
	low, high := history.NumericRange(t, nullsem.Range(ends[0], ends[1]))
	l.low, l.high = max(l.low, low), min(l.high, high)
	return l, err
}

// absent is the era before a channel's first slot, and that of a channel that does not exist.
var absent = era{Era: schedule.Era{From: allTime.from, Declared: -1}}

func (e era) isAbsent() bool { return e.Declared == absent.Declared }

// startingAt returns a channel's eras with an absent one before its first slot.
func startingAt(eras []era, first int64) []era {
	if first >= allTime.until {
		return []era{absent}
	}
	for len(eras) > 1 && eras[1].From <= first {
		eras = eras[1:]
	}
	eras = slices.Concat([]era{absent}, eras)
	eras[1].From = first
	return eras
}

// firstOf undoes startingAt.
func firstOf(eras []era) int64 {
	if len(eras) == 1 {
		return allTime.until
	}
	return eras[1].From
}

// suits reports whether buckets that were computed in this era would be the same in another.
func (e era) suits(now era) bool { return e.Suits(now.Era) && slices.Equal(e.limits, now.limits) }

// contradicts reports what today's declarations deny of buckets that were computed in this era:
// all of them, or else just what they say of missing readings.
func (e era) contradicts(now era, during span) (all, missing bool) {
	if e.isAbsent() || now.isAbsent() {
		// A channel's first slot moves a little with its learned period.
		slight := max(e.Declared, now.Declared) == 0 && during.until-during.from <= max(e.Period, now.Period)/100
		return e.isAbsent() != now.isAbsent() && !slight, false
	}
	all, missing = e.Contradicts(now.Era)
	for i, was := range e.limits {
		is := now.limits[i]
		all = all || is.unknowns != was.unknowns
		missing = missing || is.low < was.low || is.high > was.high || is.rate > was.rate || is.rises < was.rises
	}
	return all, missing
}

// eachPair goes through the times in which neither list of eras changes.
func eachPair(old, current []era, visit func(during span, old, current era)) {
	for from := allTime.from; from < allTime.until; {
		until := allTime.until
		for _, eras := range [...]*[]era{&old, &current} {
			for len(*eras) > 1 && (*eras)[1].From <= from {
				*eras = (*eras)[1:]
			}
			if len(*eras) > 1 {
				until = min(until, (*eras)[1].From)
			}
		}
		visit(span{from, until}, old[0], current[0])
		from = until
	}
}

// overlay returns the old eras for the times that are kept, and the current ones for the rest.
// An era that the one before it suits is left out, so that small changes cannot pile up unseen.
func overlay(old, current []era, kept spans) (eras []era) {
	add := func(from int64, next era) {
		if next.From = from; len(eras) == 0 || !eras[len(eras)-1].suits(next) {
			eras = append(eras, next)
		}
	}
	eachPair(old, current, func(during span, old, current era) {
		for _, part := range kept.within(during) {
			if during.from < part.from {
				add(during.from, current)
			}
			add(part.from, old)
			during.from = part.until
		}
		if !during.isEmpty() {
			add(during.from, current)
		}
	})
	return eras
}
