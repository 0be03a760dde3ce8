package nullsem

import (
	"cmp"
	"slices"
)

// MaxBlamed is how many channels a row's blame keeps: the worst covered.
const MaxBlamed = 20

// Channel is a channel, over one window, that rows may depend on.
type Channel interface {
	// Ordinal tells channels apart.
	Ordinal() int64
	Coverage() float64
	// Compare orders channels of equal coverage.
	Compare(other Channel) int
}

// NoneMissing is the FirstMissing of a doubt that no slot is to blame for, such as a counter's reset.
const NoneMissing = Unbounded

// Cause is a channel whose gaps or unknown values a row depends on.
type Cause struct {
	Channel      Channel
	FirstMissing int64
	// times is set if FirstMissing is the first of a row's own slots.
	times *Series
}

// Blame is an immutable set of causes, in order of Ordinal. Keeping only the
// worst is safe at every step: the worst of a union are among the worst of its parts.
type Blame []Cause

// Union returns the causes in either set, with the earlier FirstMissing.
func (b Blame) Union(other Blame) Blame {
	if len(b) < len(other) {
		b, other = other, b
	}
	if len(other) == 0 && len(b) <= MaxBlamed {
		return b
	}
	shared := true
	for _, cause := range other {
		i, found := slices.BinarySearchFunc(b, cause, byOrdinal)
		if found && b[i].FirstMissing <= cause.FirstMissing {
			continue
		}
		if shared {
			b, shared = append(make(Blame, 0, len(b)+len(other)), b...), false
		}
		if found {
			b[i] = cause
		} else {
			b = slices.Insert(b, i, cause)
		}
	}
	for len(b) > MaxBlamed {
		i, _ := slices.BinarySearchFunc(b, slices.MaxFunc(b, byCoverage), byOrdinal)
		b = slices.Delete(b, i, i+1)
	}
	return b
}

// UnionAll returns the union with the blame of each row.
func (b Blame) UnionAll(rows []Row) Blame {
	// Once the set is full, most of a large group's rows blame a channel that is better covered than any in it.
	var best *Cause
	for i := range rows {
		other := rows[i].Blame
		if len(b) == MaxBlamed && len(other) == 1 {
			if best == nil {
				best = new(slices.MaxFunc(b, byCoverage))
			}
			if _, found := slices.BinarySearchFunc(b, other[0], byOrdinal); !found && byCoverage(other[0], *best) > 0 {
				continue
			}
		}
		b, best = b.Union(other), nil
	}
	return b
}

// WorstFirst returns the causes in order of coverage, in the memory of buffer if they fit.
func (b Blame) WorstFirst(buffer []Cause) []Cause {
	if buffer = append(buffer[:0], b...); len(b) > 1 {
		slices.SortFunc(buffer, byCoverage)
	}
	return buffer
}

func byOrdinal(a, b Cause) int { return cmp.Compare(a.Channel.Ordinal(), b.Channel.Ordinal()) }

func byCoverage(a, b Cause) int {
	if order := cmp.Compare(a.Channel.Coverage(), b.Channel.Coverage()); order != 0 {
		return order
	}
	return a.Channel.Compare(b.Channel)
}
