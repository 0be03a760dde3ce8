package devices

import (
	"slices"
	"time"
	_ "time/tzdata" // the zones must not depend on the machine

	"lacuna/conformance/internal/dice"
)

const day = 24 * time.Hour

// family is how a world's devices decide when to report.
type family uint8

const (
	periodic family = iota
	calendar
	onChange
	eventLog
)

// world is one stream, s, and what truly happened on its devices. The table d lists them.
type world struct {
	family family
	way    way
	// bare is set if nothing at all is declared, and scheduled if the period or heartbeat is.
	bare, scheduled bool
	// period is the usual time between readings, or the heartbeat. Monthly has 31 days.
	period  time.Duration
	monthly bool
	zone    *time.Location
	// zoned is whether the zone is declared, and localColumn whether times are stored without one.
	zoned, localColumn bool
	// counted is whether readings carry a declared sequence.
	counted bool
	modulus int
	measure measure

	// Queries end by end, and the history goes on to horizon. A live world ends at the present.
	start, end, horizon time.Time
	slots               int
	live                bool
	grace               time.Duration

	closed      *closedHours
	retireAfter time.Duration
	// keepFrom is where retention cuts, or zero.
	keepFrom                         time.Time
	gateway, checkpoint, asRuns      bool
	shuffled, resends, declaresFirst bool

	// rollups are statements that follow the prompt readings.
	rollups []string
	// lastBatch is when the first device took the readings that are sent after retention has cut.
	lastBatch span
	// askedAt, if set, is the time that queries take for the present.
	askedAt time.Time

	devices []*device
	// traits name what is in the world, for reports and for choosing worlds.
	traits []string
}

// measure is what is declared of the column value.
type measure struct{ ranged, limited, rising, sentinels bool }

// closedHours is when every device is off, each day or each weekend.
type closedHours struct {
	weekly   bool
	declared bool
}

var deviceNames = []string{"a", "b", "c", "d"}

// has notes a trait if it is present, and returns whether it is.
func (w *world) has(trait string, present bool) bool {
	if present && !w.is(trait) {
		w.traits = append(w.traits, trait)
	}
	return present
}

func (w *world) is(traits ...string) bool {
	return slices.ContainsFunc(traits, func(trait string) bool { return slices.Contains(w.traits, trait) })
}

func newWorld(d *dice.Dice, now time.Time) *world {
	w := &world{family: family(d.Weighted(76, 10, 11, 3)), zone: time.UTC}
	w.has([]string{"periodic", "calendar", "on change", "event log"}[w.family], true)
	declares := d.Weighted(45, 38, 17)
	w.bare = w.has("nothing declared", declares == 1 && w.family != eventLog)
	w.scheduled = w.has("schedule declared", declares == 0 && w.family != eventLog)
	w.has("no schedule declared", !w.bare && !w.scheduled)
	w.chooseTimes(d.Part(), now)
	w.chooseColumns(d.Part())
	w.way = chooseWay(d.Part(), w)
	for i, name := range deviceNames {
		if part := d.Part(); i == 0 || part.Chance(55) {
			w.devices = append(w.devices, newDevice(part, w, name))
		}
	}
	for _, v := range w.devices {
		v.finish()
	}
	w.chooseOperations(d.Part())
	return w
}

// declares draws whether a world that may declare something does.
func (w *world) declares(d *dice.Dice, trait string, percent int, fits bool) bool {
	return w.has(trait, d.Chance(percent) && fits && !w.bare)
}

func (w *world) chooseTimes(d *dice.Dice, now time.Time) {
	w.period = dice.Pick(d, 10*time.Second, time.Minute, 10*time.Minute, 15*time.Second, time.Hour)
	w.slots = 4 + d.Below(56) + 30*d.Weighted(80, 12, 4, 2, 2)
	w.start = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC).Add(dice.Pick(d, 0, 0, 3217*time.Millisecond))
	zone, change := dice.Pick(d, "Europe/Berlin", "America/New_York", "Australia/Lord_Howe"), d.Below(2)
	// The days on which those zones' clocks changed in 2024.
	changes := map[string][2][2]int{"Europe/Berlin": {{10, 27}, {3, 31}}, "America/New_York": {{11, 3}, {3, 10}}, "Australia/Lord_Howe": {{4, 7}, {10, 6}}}
	before := func(days, hour int) time.Time {
		w.zone = mustLoad(zone)
		return time.Date(2024, time.Month(changes[zone][change][0]), changes[zone][change][1]-days, hour, 0, 0, 0, w.zone)
	}
	switch form := d.Part(); {
	case w.family == calendar:
		w.period, w.slots = day, min(w.slots, 40)
		w.start = before(1+form.Below(w.slots), dice.Pick(form, 0, 12, 23))
		if w.monthly = w.has("monthly", form.Chance(30)); w.monthly {
			w.period, w.start = 31*day, time.Date(2020, 1, 1, w.start.Hour(), 0, 0, 0, w.zone)
		}
		w.zoned = w.declares(form, "zone", 70, true) || w.has("zone", w.monthly && w.scheduled)
	case w.family == periodic && form.Chance(10):
		w.closed = &closedHours{weekly: form.Chance(40), declared: w.scheduled || !w.bare && form.Chance(50)}
		w.period, w.start = time.Hour, before(1, 8)
		if w.has("closed at weekends", w.closed.weekly) {
			w.period, w.start = 4*time.Hour, before(5, 1)
		}
		w.has("closed at night", !w.closed.weekly)
		w.zoned = w.has("zone", w.closed.declared)
	case w.has("live", form.Chance(22)):
		w.live, w.end = true, now.Truncate(time.Millisecond)
		w.start = w.end.Add(-time.Duration(w.slots)*w.period - w.period*time.Duration(1+form.Below(19))/20)
		w.horizon = w.end.Add(liveFor + 7*w.period)
		if w.declares(form, "grace", 30, true) {
			w.grace = w.period * time.Duration(dice.Pick(form, 5, 1, 25)) / 10
		}
		return
	}
	w.end = w.nth(w.slots)
	w.horizon = w.nth(w.slots + 7)
}

// liveFor is how long a live world's history outlasts its making.
const liveFor = 90 * time.Second

// nth is the time of a slot of a perfect device.
func (w *world) nth(n int) time.Time {
	switch {
	case w.monthly:
		return w.start.AddDate(0, n, 0)
	case w.family == calendar:
		return w.start.AddDate(0, 0, n)
	}
	return w.start.Add(time.Duration(n) * w.period)
}

func (w *world) chooseColumns(d *dice.Dice) {
	w.counted = w.declares(d, "counter", 33, w.family == periodic || w.family == onChange)
	if modulus := dice.Pick(d, 0, 16, 256, 32); w.has("wraps", w.counted && modulus != 0 && w.family == periodic) {
		w.modulus = modulus
	}
	w.measure.ranged = w.declares(d, "range", 50, true)
	w.measure.limited = w.declares(d, "max_change", 40, true)
	w.measure.rising = w.declares(d, "nondecreasing", 12, true)
	w.measure.sentinels = w.declares(d, "unknown_when", 15, true)
	if w.localColumn = w.declares(d, "local timestamps", 6, w.zone == time.UTC); w.localColumn {
		w.zone, w.zoned = mustLoad("Asia/Tokyo"), true
	}
}

func (w *world) chooseOperations(d *dice.Dice) {
	w.checkpoint, w.asRuns = w.has("checkpoint", d.Chance(10)), w.has("gaps as runs", d.Chance(15))
	w.shuffled, w.resends = w.has("shuffled", d.Chance(30)), w.has("resends", d.Chance(15))
	w.declaresFirst = !d.Chance(30) || w.counted
	// A gateway's producer would take over a device whose own has ended, and so say that it still reports.
	w.gateway = w.declares(d, "gateway", 10, w.family != eventLog && !w.is("ends"))
	cut := d.Below(w.slots + 2)
	if w.declares(d, "retention", 10, !w.live || cut < w.slots-1) {
		w.keepFrom = w.nth(cut).Add(w.period / 3)
	}
	// Whether a channel is silent since a reading that was removed is left open, so they do not meet.
	steady := w.family == periodic && !w.live && w.closed == nil && !w.is("retention", "deleted", "rejected", "maintenance", "ends", "own period", "faster", "slower")
	if w.declares(d, "retire_after", 15, steady) {
		w.retire()
	}
}

func (c *closedHours) cover(local time.Time) bool {
	if c.weekly {
		return local.Weekday() == time.Saturday || local.Weekday() == time.Sunday
	}
	return local.Hour() >= 18 || local.Hour() < 6
}

func mustLoad(name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if err != nil {
		panic(err) // the names are constants, and their data is linked in
	}
	return zone
}
