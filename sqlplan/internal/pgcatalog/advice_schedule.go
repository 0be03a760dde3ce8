package pgcatalog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
)

const (
	// A channel is long dead after a day of silence, and this many periods.
	deadPeriods = 10
	// A rate is lasting after this many steps.
	lastingSteps = 16
	// regularSteps is the fewest that show a period.
	regularSteps = 8
)

// rhythm is the period that a channel shows.
type rhythm struct {
	evidence
	period types.Duration
}

func (e *evidence) hasHeartbeat() bool {
	return e.status.Schedule == schedule.Declared && e.status.Period == 0
}

func (a *adviser) findDeath(e *evidence) {
	producer := e.status.Producer
	if !e.status.Expected || (a.stream.Stream.Complete || a.stream.Origin.MarksLosses) && e.status.Schedule == schedule.None {
		return
	}
	var last int64
	var story string
	switch {
	case len(e.times) > 0:
		last = e.times[len(e.times)-1]
		story = "nothing has come since " + a.when(last)
	case producer != nil:
		last = a.stream.ToStored(either(producer.Starts == catalog.Always, producer.Declared, producer.Starts)) - 1
		story = "it has no reading, and was due from " + a.when(last+1)
	default:
		return
	}
	usual := cmp.Or(e.status.Period.Microseconds(), e.step)
	if e.hasHeartbeat() {
		usual = a.stream.Stream.Heartbeat.Microseconds()
		if producer != nil && producer.Heartbeat > 0 {
			usual = producer.Heartbeat.Microseconds()
		}
	}
	if silence := a.end - last; silence > types.MicrosPerDay && silence/deadPeriods > usual {
		a.find(e, "long dead: "+story+"; if it is gone for good, stop expecting it",
			fixed(a.alterStream("EXPECT NOTHING"+a.where(e.Channel)+" FROM "+quote(a.when(last+1)))))
	}
}

// findRhythm notes a channel's period if it was learned, and a rate that has become slower than the one in force.
func (a *adviser) findRhythm(e *evidence) error {
	expected := e.status.Period.Microseconds()
	if expected == 0 || len(e.times) <= regularSteps {
		return nil
	}
	recent := e.times[max(0, len(e.times)-lastingSteps-1):]
	if slow := medianStep(recent); len(recent) > lastingSteps && slow > expected+expected/2 && isRegular(recent, slow) && a.mayDeclare(slow) {
		return a.findSlowing(e, slow, expected)
	}
	if e.status.Schedule == schedule.Learned && a.mayDeclare(expected) {
		a.unscheduled = append(a.unscheduled, rhythm{evidence{Channel: e.Channel, status: e.status}, a.roundPeriod(expected, recent)})
	}
	return nil
}

// isRegular reports whether three steps in four are about one period, and next to none is much shorter.
func isRegular(times []int64, period int64) bool {
	near, short := 0, 0
	for i := range len(times) - 1 {
		if off := times[i+1] - times[i] - period; off < -period/4 {
			short++
		} else if off <= period/4 {
			near++
		}
	}
	return period > 0 && 4*near >= 3*(len(times)-1) && 20*short < len(times)
}

// mayDeclare reports whether a period, however it is rounded, is shorter than every retire_after, as it must be.
func (a *adviser) mayDeclare(period int64) bool {
	return period < 366*types.MicrosPerDay && (a.retireAfter == 0 || a.retireAfter.Microseconds() > period+period/8)
}

// shortestRetirement returns the least retire_after of a stream and its producers, or 0.
func shortestRetirement(stream *catalog.Stream) time.Duration {
	least := stream.RetireAfter
	for _, p := range stream.Producers.All() {
		if p.RetireAfter > 0 && (least == 0 || p.RetireAfter < least) {
			least = p.RetireAfter
		}
	}
	return least
}

func (a *adviser) findSlowing(e *evidence, slow, expected int64) error {
	// start returns the first of the last readings that are slow, less any outage before them.
	start := func(times []int64) (at int, all bool) {
		at = len(times) - 1
		for i := at; i > 0; i-- {
			if step := times[i] - times[i-1]; step < slow-slow/4 {
				return at, false
			} else if step <= slow+slow/4 {
				at = i - 1
			}
		}
		return at, true
	}
	times := e.times
	if _, all := start(times); all && len(times) == sampledReadings {
		before := func(t int64) ([]int64, error) {
			batch, err := a.snapshot.LastReadings(a.stream, e.ID, t, regularSteps, []int{a.stream.Stream.Time})
			if err != nil {
				return nil, err
			}
			return batch.Cols[0].Ints, nil
		}
		t, err := since(e.from, times[regularSteps], slow, func(t int64) (bool, error) {
			times, err := before(t)
			_, all := start(times)
			return all && len(times) > 0, err
		})
		if err == nil {
			times, err = before(t)
		}
		if err != nil {
			return err
		}
	}
	at, _ := start(times)
	period, starts := a.roundPeriod(slow, e.times[len(e.times)-lastingSteps-1:]), a.when(times[at])
	a.find(e, fmt.Sprintf("slower rate: it has reported every %s since %s, and not every %s; until that is declared the rest count as lost",
		spell(period), starts, spell(types.Duration{Micros: expected})),
		fixed(a.succeed(e, "period = "+quote(spell(period)), "starts = "+quote(starts))))
	return nil
}

// roundPeriod returns the roundest period within 2% of a step, or months if the times keep a day of the month.
func (a *adviser) roundPeriod(step int64, times []int64) types.Duration {
	const month = 30 * types.MicrosPerDay
	day := func(t int64) int {
		return time.UnixMicro(a.stream.FromStored(t)).In(catalog.Location(a.stream.Stream.Zone)).Day()
	}
	if step >= 28*types.MicrosPerDay && !slices.ContainsFunc(times, func(t int64) bool { return day(t) != day(times[0]) }) {
		return types.Duration{Months: int32((step + month/2) / month)}
	}
	for _, unit := range []time.Duration{24 * time.Hour, time.Hour, 5 * time.Minute, time.Minute, 5 * time.Second, time.Second, 100 * time.Millisecond, 10 * time.Millisecond, time.Millisecond} {
		if rounded := micros(step).Round(unit); (rounded - micros(step)).Abs() <= micros(step)/50 {
			return inDays(rounded)
		}
	}
	return types.Duration{Micros: step}
}

// suggestPeriods offers one period to the stream if its channels agree, or else to each
// producer whose channels do. Any other channel is offered a producer of its own.
func (a *adviser) suggestPeriods() error {
	story := func(period types.Duration) string {
		return "suggested period: readings come every " + spell(period) + "; with that declared, a gap has a known size"
	}
	agree := func(all []rhythm) bool {
		return !slices.ContainsFunc(all, func(r rhythm) bool { return r.period != all[0].period })
	}
	groups := map[*catalog.Producer][]rhythm{}
	for _, r := range a.unscheduled {
		groups[r.status.Producer] = append(groups[r.status.Producer], r)
	}
	if len(groups) > 0 && agree(a.unscheduled) {
		period := a.unscheduled[0].period
		a.find(nil, story(period), fixed(a.alterStream("SET (period = "+quote(spell(period))+")")))
		return nil
	}
	for _, r := range a.unscheduled {
		producer, options := r.status.Producer, []string{"period = " + quote(spell(r.period))}
		switch group := groups[producer]; {
		case group == nil:
			continue
		case producer != nil && agree(group):
			a.find(either(len(group) == 1, &r.evidence, nil), story(r.period), fixed(a.alter(producer, "SET ("+options[0]+")")))
			delete(groups, producer)
			continue
		case producer != nil:
			// With no start of its own it would leave the past to the older producer.
			first, _, err := a.snapshot.KnownAfter(a.stream, r.ID, -1, catalog.Always)
			if err != nil {
				return err
			}
			options = append(options, "starts = "+quote(a.when(either(producer.Starts == catalog.Always, first.Time, a.stream.ToStored(producer.Starts)))))
		}
		a.find(&r.evidence, story(r.period), fixed(a.succeed(&r.evidence, options...)))
	}
	return nil
}

// succeed returns a statement that gives a channel a producer of its own, which ends with the one that it follows.
func (a *adviser) succeed(e *evidence, options ...string) string {
	if p := e.status.Producer; p != nil && p.Ends != catalog.Forever {
		options = append(options, "ends = "+quote(a.when(a.stream.ToStored(p.Ends))))
	}
	return a.createProducer([]archive.Channel{e.Channel}, options)
}
