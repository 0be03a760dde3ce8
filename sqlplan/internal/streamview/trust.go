package streamview

import (
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// distrust is how far from a break, in microseconds, a declaration is not believed.
const distrust = types.MicrosPerDay

// measureCheck holds what has been read of one measure of a channel, for the gaps that follow.
type measureCheck struct {
	channel *Channel
	terms   []archive.Term
	// latest is its status at the window's end, once read.
	latest *archive.ChannelStatus
	// motions is by range of whole days, which nearby gaps share, and channels ask of a cluster together.
	motions map[[2]int64]archive.Motion
	// neighbours are the last unknown'd. If adjacent, they are also those of any other between them.
	neighbours nullsem.Origin
	adjacent   bool
}

// checkOf returns nil if a column's limits are the same everywhere.
func (d *Declarations) checkOf(channel *Channel, column int) (_ *measureCheck, err error) {
	check := d.checks[column]
	if check != nil && check.channel != channel {
		check.channel, check.latest, check.adjacent = channel, nil, false
		clear(check.motions)
		check.terms, err = d.views.snapshot.Terms(d.Relation, channel.ID, column)
	}
	return check, err
}

// periodAt returns a channel's period. One that is learned is taken at the window's end,
// since in a cluster each instant would be a question to another node.
func (d *Declarations) periodAt(check *measureCheck, t int64) (time.Duration, error) {
	if check.latest == nil {
		status, err := d.views.snapshot.Status(d.Relation, check.channel.ID, d.To)
		if err != nil {
			return 0, err
		}
		check.latest = &status
	}
	if check.latest.Schedule != schedule.Declared || d.Stream.Producers.Len() == 0 {
		return check.latest.Period, nil
	}
	status, err := d.views.snapshot.Status(d.Relation, check.channel.ID, t)
	return status.Period, err
}

// trusted gives l the declarations that hold for a gap in [first, last], whose neighbours it has:
// those in force all that time, which no reading within a day breaks, nor may have before it was removed.
func (d *Declarations) trusted(l *nullsem.Limits, check *measureCheck, column int, first, last int64) error {
	// The gap may have been cut short by the window, and a rate reaches it from its neighbours.
	from, to, origin, period := first, last, l.Origin, int64(2*l.Slack)
	if !origin.Before.IsNull() {
		from, first = origin.BeforeAt, min(first, origin.BeforeAt+period)
	}
	if !origin.After.IsNull() {
		to, last = origin.AfterAt, max(last, origin.AfterAt-period)
	}
	holds := func(span [2]int64, breaks func(archive.Motion) bool) (bool, error) {
		broken, err := d.isBroken(check, column, max(first, -archive.Horizon), min(last, archive.Horizon), span, func(m archive.Motion) bool { return m.Removed || breaks(m) })
		return !broken, err
	}

	rate, span := loosest(check.terms, from, to, rateOf, func(a, b catalog.Measure) catalog.Measure {
		if b.MaxChangePer == 0 || a.MaxChangePer > 0 && b.MaxChange*a.MaxChangePer.Seconds() > a.MaxChange*b.MaxChangePer.Seconds() {
			return b
		}
		return a
	})
	if rate.MaxChangePer > 0 {
		if ok, err := holds(span, func(m archive.Motion) bool { return m.Outruns(rate) }); err != nil {
			return err
		} else if ok {
			l.MaxChange, l.MaxChangePer = rate.MaxChange, rate.MaxChangePer
		}
	}

	rises, span := loosest(check.terms, from, to, func(m catalog.Measure) bool { return m.Nondecreasing }, func(a, b bool) bool { return a && b })
	if rises {
		var err error
		if l.Nondecreasing, err = holds(span, func(m archive.Motion) bool { return m.Falls }); err != nil {
			return err
		}
	}

	within, span := loosest(check.terms, first, last, func(m catalog.Measure) [2]string { return [2]string{m.Low, m.High} }, func(a, b [2]string) [2]string {
		if a != b {
			return [2]string{}
		}
		return a
	})
	if within == [2]string{} {
		return nil
	}
	ends, err := archive.DeclaredRange(l.Type, within[0], within[1])
	if err != nil {
		return err
	}
	allowed := nullsem.Range(ends[0], ends[1])
	ok, err := holds(span, func(m archive.Motion) bool { return !m.Min.IsNull() && !allowed.Covers(nullsem.Range(m.Min, m.Max)) })
	if allowed.OrNull = true; ok && !allowed.Intersect(l.Declared).NoValue {
		l.Declared = allowed.Intersect(l.Declared)
	}
	return err
}

func rateOf(m catalog.Measure) catalog.Measure {
	return catalog.Measure{MaxChange: m.MaxChange, MaxChangePer: m.MaxChangePer}
}

// loosest returns what one kind of declaration allows at some time in [from, to], and the
// span around that in which it allows no more. Readings outside the span can't break it.
func loosest[T comparable](terms []archive.Term, from, to int64, kind func(catalog.Measure) T, either func(a, b T) T) (T, [2]int64) {
	start := slices.IndexFunc(terms, func(t archive.Term) bool { return t.To >= from })
	end, allowed := start, kind(terms[start].Measure)
	for ; end+1 < len(terms) && terms[end+1].From <= to; end++ {
		allowed = either(allowed, kind(terms[end+1].Measure))
	}
	for start > 0 && either(allowed, kind(terms[start-1].Measure)) == allowed {
		start--
	}
	for end+1 < len(terms) && either(allowed, kind(terms[end+1].Measure)) == allowed {
		end++
	}
	return allowed, [2]int64{terms[start].From, terms[end].To}
}

// isBroken reports whether a measure breaks a declaration within a day of [first, last], and
// in a span. The whole days around the gap, or else those that it is in, nearly always settle it.
func (d *Declarations) isBroken(check *measureCheck, column int, first, last int64, span [2]int64, breaks func(archive.Motion) bool) (bool, error) {
	ask := func(from, to int64, keep bool) (bool, error) {
		times := [2]int64{max(from, span[0]), min(to, span[1])}
		motion, known := check.motions[times]
		if !known {
			var err error
			if motion, err = d.views.snapshot.Motion(d.Relation, check.channel.ID, column, times[0], times[1]); err != nil {
				return true, err
			}
		}
		if keep {
			check.motions[times] = motion
		}
		return breaks(motion), nil
	}
	from, to := first-types.FloorMod(first, distrust), last-types.FloorMod(last, distrust)+distrust-1
	if broken, err := ask(from-distrust, to+distrust, true); !broken || err != nil {
		return broken, err
	}
	if broken, err := ask(from, to, true); broken || err != nil {
		return broken, err
	}
	return ask(first-distrust, last+distrust, false)
}
