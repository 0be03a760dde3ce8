package rollup

import (
	"cmp"
	"slices"

	"lacuna/archive"
)

// span is the times in [from, until).
type span struct{ from, until int64 }

var allTime = span{-archive.Horizon, archive.Horizon}

func (s span) isEmpty() bool { return s.from >= s.until }

func (s span) meet(other span) span { return span{max(s.from, other.from), min(s.until, other.until)} }

// spans are in order, and neither touch nor are empty. No method changes its receiver.
type spans []span

func (s spans) with(more ...span) (all spans) {
	sorted := slices.SortedFunc(slices.Values(slices.Concat(s, more)), func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for _, next := range sorted {
		switch last := len(all) - 1; {
		case next.isEmpty():
		case last >= 0 && next.from <= all[last].until:
			all[last].until = max(all[last].until, next.until)
		default:
			all = append(all, next)
		}
	}
	return all
}

func (s spans) without(others ...span) spans {
	for _, other := range others {
		if !other.isEmpty() {
			s = append(s.within(span{allTime.from, other.from}), s.within(span{other.until, allTime.until})...)
		}
	}
	return s
}

func (s spans) within(limits span) (inside spans) {
	for _, next := range s {
		if next = next.meet(limits); !next.isEmpty() {
			inside = append(inside, next)
		}
	}
	return inside
}

func (s spans) meet(others spans) spans { return s.without(spans{allTime}.without(others...)...) }

func (s spans) has(t int64) bool {
	return slices.ContainsFunc(s, func(next span) bool { return next.from <= t && t < next.until })
}

// start returns the first time, or the end of time if there is none.
func (s spans) start() int64 {
	if len(s) == 0 {
		return allTime.until
	}
	return s[0].from
}
