package nullsem

import (
	"slices"

	"lacuna/internal/types"
)

// Series is a value that is known for each slot of a row and never falls from
// one slot to the next: a gap's times, or its sequence numbers.
//
// Over the whole row it acts as an unknown between its first and last value.
// What that leaves undecided is settled by cutting the row, so a condition on
// time costs a binary search and not a pass over the slots.
//
// A rough Series is only estimated for each slot, as the times of a jittery channel are.
type Series struct {
	at           func(slot int64) int64
	first, slots int64
	// rough is nil if at is exact.
	rough Estimates
	chain int64
}

// Estimates gives the times of some slots that keep their order.
type Estimates interface {
	TimeAt(slot int64) int64
	EarliestAt(slot int64) int64
	LatestAt(slot int64) int64
}

// NewRoughSeries returns the estimated times of some slots of a chain: see Instant.
func NewRoughSeries(times Estimates, slots, chain int64) Value {
	if slots == 1 {
		return roughPart(times, 0, 0, chain)
	}
	return (&Series{at: times.TimeAt, rough: times, chain: chain}).part(0, slots)
}

func roughPart(times Estimates, first, last, chain int64) Value {
	bounds := Range(types.NewInt(times.EarliestAt(first)), types.NewInt(times.LatestAt(last)))
	return Instant(bounds, chain).WithEstimate(types.NewInt(times.TimeAt(first)))
}

// NewSeries returns the value at(0), ..., at(slots-1).
func NewSeries(at func(slot int64) int64, slots int64) Value {
	return (&Series{at: at}).part(0, slots)
}

func (s *Series) part(from, to int64) Value {
	first, last := s.first+from, s.first+to-1
	var v Value
	if s.rough == nil {
		v = Unknown(Range(types.NewInt(s.at(first)), types.NewInt(s.at(last))))
	} else if v = roughPart(s.rough, first, last, s.chain); first == last || s.at(last)-s.at(first) < (s.rough.LatestAt(last)-s.rough.EarliestAt(first))/16 {
		// Slots that are far nearer to each other than their times are known gain nothing from a cut.
		return v
	}
	if v.term != nil {
		v.term.varies, v.term.series = true, &Series{at: s.at, first: first, slots: to - from, rough: s.rough, chain: s.chain}
	}
	return v
}

// IsRough reports whether v is a Series of estimates.
func (v Value) IsRough() bool { return v.IsSeries() && v.term.series.rough != nil }

// End returns the first or the last slot's value of a Series, and any other value as it is.
func (v Value) End(last bool) Value {
	switch {
	case !v.IsSeries():
		return v
	case last:
		return v.term.series.part(v.term.series.slots-1, v.term.series.slots)
	}
	return v.term.series.part(0, 1)
}

// Varies reports whether v is a Series, or turns on one.
func (v Value) Varies() bool { return v.term != nil && v.term.varies }

// IsSeries reports whether v is itself a Series.
func (v Value) IsSeries() bool { return v.term != nil && v.term.series != nil }

// AtTimes returns a gap's row, whose parts will each blame their own first slot.
func (r Row) AtTimes(at func(slot int64) int64) Row {
	if r.Slots > 1 && len(r.Blame) == 1 {
		r.times = &Series{at: at}
		r.Blame = Blame{{Channel: r.Blame[0].Channel, FirstMissing: at(0), times: r.times}}
	}
	return r
}

// Part returns slots [from, to) of the row.
func (r Row) Part(from, to int64) Row {
	if r.Slots == 1 {
		return r
	}
	values := slices.Clone(r.Values)
	for i, v := range values {
		if v.IsSeries() {
			values[i] = v.term.series.part(from, to)
		}
	}
	if r.Slots = to - from; r.times != nil {
		whole := r.times
		r.times, r.Blame = &Series{at: whole.at, first: whole.first + from}, slices.Clone(r.Blame)
		for i, cause := range r.Blame {
			if cause.times == whole {
				r.Blame[i] = Cause{Channel: cause.Channel, FirstMissing: whole.at(r.times.first), times: r.times}
			}
		}
		if r.Slots == 1 {
			r.times = nil
		}
	}
	return r.WithValues(values)
}

// Cut passes to use the longest parts of the row, in order, for which compute
// gives a result that no longer varies. One slot never varies.
func Cut[T any](row Row, compute func(Row) (result T, varies bool, err error), use func(Row, T) error) error {
	if row.Slots == 1 {
		result, _, err := compute(row)
		if err != nil {
			return err
		}
		return use(row, result)
	}
	for from, guess := int64(0), row.Slots; from < row.Slots; {
		var part Row
		var result T
		// good slots are known to settle and bad ones not to. Grow from the last
		// part's length, since buckets tend to be alike, then bisect.
		good, bad := int64(0), row.Slots-from+1
		for try, step := min(guess, bad-1), int64(1); bad-good > 1; step *= 2 {
			tried := row
			if try < row.Slots {
				tried = row.Part(from, from+try)
			}
			computed, varies, err := compute(tried)
			switch {
			case err != nil && try == 1:
				return err
			case err != nil || varies && try > 1:
				bad = try
			default:
				good, part, result = try, tried, computed
			}
			try = good + max(1, min(step, (bad-good)/2))
			if bad <= row.Slots-from {
				try = good + (bad-good)/2
			}
		}
		if err := use(part, result); err != nil {
			return err
		}
		from, guess = from+good, good
	}
	return nil
}
