package devices

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"lacuna/conformance/internal/dice"
)

// fate is what became of a reading.
type fate uint8

const (
	arrives fate = iota
	// late comes by a backfill, after all the others.
	late
	// garbled arrives with a value that stands for none.
	garbled
	// wrongValue and wrongTime arrive so, and the operator corrects them.
	wrongValue
	wrongTime
	deleted
	// deletedSpike breaks max_change, and is deleted.
	deletedSpike
	// rejected is out of range, in a batch whose other readings are stored.
	rejected
	lost
)

// reading is one that a device took, or was due to take.
type reading struct {
	at time.Time
	// jitter is how long after it was due it was taken.
	jitter time.Duration
	// nominal is where the period's grid has it, and period is the one in force.
	nominal time.Time
	period  time.Duration
	number  int
	value   float64
	fate    fate
	// extra is taken between two slots. paused was due, but the device slept, and so did its counter.
	extra, paused bool
	// restarts is set on the first reading after the counter began again.
	restarts bool
}

// due is when the device's own clock called for the reading. That decides whether a break covers it.
func (r reading) due() time.Time { return r.at.Add(-r.jitter) }

// stored reports whether the server ever held the reading.
func (r reading) stored() bool { return r.fate < rejected }

// kept reports whether the server holds the reading's true value in the end.
func (r reading) kept() bool { return r.fate < deleted && r.fate != garbled }

// span is the time [from, until).
type span struct{ from, until time.Time }

func (s span) holds(t time.Time) bool { return !t.Before(s.from) && t.Before(s.until) }

type device struct {
	*world
	name     string
	readings []reading
	// random makes the draws that are too many to shrink one by one.
	random *rand.Rand
	// period is the first one. At the reading numbered change, if that is not 0, it becomes newPeriod.
	period, newPeriod time.Duration
	change            int
	// wobble is the most by which an interval differs from the period.
	wobble time.Duration
	// pinned is whether a producer says when it starts. The times are its producers', or zero.
	pinned          bool
	starts, changes time.Time
	// It is declared to be under maintenance, in which it is off unless it staysOn, and to have retired.
	maintenance, retired span
	staysOn              bool
	// clockBehind is how early all its times are stored, until the operator corrects them.
	clockBehind time.Duration
	garble      garble
	firstNumber int
}

func newDevice(d *dice.Dice, w *world, name string) *device {
	v := &device{world: w, name: name, period: w.period, random: rand.New(rand.NewPCG(uint64(d.Below(1<<20)), uint64(name[0])))}
	first := d.Below(w.slots-1) * dice.Only(d.Chance(30), 1)
	if w.family == periodic || w.family == calendar {
		v.chooseRates(d.Part(), first)
		v.keepTime(d.Part(), first)
	} else {
		v.reportChanges(first)
	}
	v.pinned = w.declares(d, "starts", 25, w.family != eventLog) || w.scheduled && v.period != w.period
	v.chooseBreaks(d.Part())
	if w.family != eventLog {
		v.chooseLosses(d.Part())
	}
	v.chooseMishaps(d.Part())
	v.addBurst(d.Part())
	return v
}

func (v *device) chooseRates(d *dice.Dice, first int) {
	if v.family != periodic || v.closed != nil {
		return
	}
	// The slower rate must have shown before it changes, and the faster must last.
	room := v.slots - first - 2*showing
	switch kind := d.Weighted(76, 10, 7, 7); {
	case v.has("own period", kind == 1):
		v.period = v.period * time.Duration(dice.Pick(d, 4, 1, 6, 3)) / 2
	case v.has("faster", kind == 2 && room > 0):
		v.change, v.newPeriod = showing+d.Below(room), v.period/time.Duration(dice.Pick(d, 2, 5))
	case v.has("slower", kind == 3 && room > 0):
		v.change, v.newPeriod = showing+d.Below(room), v.period*time.Duration(dice.Pick(d, 2, 3))
	}
}

// keepTime takes readings by a clock that is exact, or that jitters, drifts or sleeps a period after each.
func (v *device) keepTime(d *dice.Dice, first int) {
	var jitter, slip, drift float64
	share := 1.0
	switch kind := d.Weighted(45, 30, 8, 9, 8); {
	case v.has("jitter", kind == 1 || kind > 1 && v.family == calendar):
		jitter = dice.Pick(d, 0.1, 0.002, 0.02, 0.05)
	case v.has("rare jitter", kind == 2):
		jitter, share = 0.002, 0.15
	case v.has("drift", kind == 3):
		drift, jitter = dice.Pick(d, 0.0126, -0.01, 0.0002), dice.Pick(d, 0, 0.01)
	case v.has("sleeps", kind == 4):
		slip = dice.Pick(d, 0.02, 0.002)
	}
	if v.family == calendar {
		jitter /= 50
	}
	nominal, period, behind := v.nth(first), v.period, 0.0
	if v.has("out of phase", d.Chance(40) && v.family == periodic) {
		nominal = nominal.Add(v.period * time.Duration(1+d.Below(19)) / 20)
	}
	v.wobble = time.Duration((2*jitter + slip + math.Abs(drift)) * float64(max(v.period, v.newPeriod)))
	for i := 0; !nominal.Add(time.Duration(behind)).After(v.horizon); i++ {
		if i == v.change && i > 0 {
			period = v.newPeriod
		}
		r := reading{nominal: nominal, period: period}
		if v.random.Float64() < share {
			r.jitter = time.Duration((2*v.random.Float64() - 1) * jitter * float64(min(period, v.period))).Round(time.Millisecond)
		}
		r.at = nominal.Add(time.Duration(behind)).Round(time.Millisecond).Add(r.jitter)
		v.readings = append(v.readings, r)
		behind += (drift + slip*v.random.Float64()) * float64(period)
		if nominal = nominal.Add(period); v.family == calendar {
			nominal = v.nth(first + i + 1)
		}
	}
}

// reportChanges reports at random, but at least once in a heartbeat if one is declared.
func (v *device) reportChanges(first int) {
	for at := v.nth(first); !at.After(v.horizon); {
		v.readings = append(v.readings, reading{at: at, nominal: at, period: v.period})
		wait := time.Duration((0.11 + min(4, v.random.ExpFloat64())) * float64(v.period)).Round(time.Millisecond)
		if v.scheduled {
			wait = min(wait, v.period)
		}
		at = at.Add(wait)
	}
}

// someTime is a time in the device's life, on a slot or between two.
func (v *device) someTime(d *dice.Dice) time.Time {
	return v.readings[d.Below(len(v.readings))].nominal.Add(v.period * time.Duration(dice.Pick(d, 5, 0, 1, 9)) / 10)
}

func (v *device) chooseBreaks(d *dice.Dice) {
	plain := v.change == 0 && v.family == periodic
	switch kind := d.Weighted(82, 10, 8); {
	case v.has("maintenance", kind == 1 && !v.bare && plain):
		from := v.someTime(d)
		v.maintenance = span{from, from.Add(v.period * time.Duration(3+d.Below(40)) / 2)}
		v.staysOn = v.has("reports in maintenance", d.Chance(40) && v.modulus == 0)
	case v.has("ends", kind == 2 && !v.bare && plain && v.period == v.world.period):
		v.pinned, v.retired = true, span{v.readings[d.Below(len(v.readings))].at.Add(v.period / 2), v.horizon.Add(v.period)}
		if back := v.retired.from.Add(v.period * time.Duration(2+d.Below(20))); v.has("comes back", d.Chance(50)) {
			v.retired.until = back
		}
	}
}

func (v *device) chooseLosses(d *dice.Dice) {
	count := len(v.readings)
	lose := func(from, length int, paused bool) {
		for i := from; i < min(count, from+length); i++ {
			v.readings[i].fate, v.readings[i].paused = lost, paused
		}
	}
	clocked := v.counted && v.family == periodic && !v.staysOn
	for range 3 {
		switch outage := d.Part(); outage.Weighted(62, 26, 6, 6) {
		case 1:
			lose(outage.Below(count), 1+outage.Below(dice.Pick(outage, 2, 10, 40)), false)
			v.has("outage", true)
		case 2:
			lose(outage.Below(count), 1+outage.Below(20), v.has("counter pauses", clocked))
			v.has("outage", true)
		case 3:
			lose(outage.Below(count), max(1, min(v.modulus, 32))+outage.Below(2), false)
			v.has("outage", true)
		}
	}
	if rate := dice.Pick(d, 0, 0.2, 0, 0.05, 0, 0.01); v.has("scattered loss", rate > 0) {
		for i := range count {
			lose(i, dice.Only(v.random.Float64() < rate, 1), false)
		}
	}
	if from := d.Below(count); v.has("death", d.Chance(20)) {
		lose(from, count, false)
	}
	if length := 1 + d.Below(count); v.has("unheard at first", d.Chance(10)) {
		lose(0, length, false)
	}
	if v.has("never heard", d.Chance(12) && v.name != deviceNames[0]) {
		lose(0, count, false)
	}
	for range 2 {
		if at := 1 + d.Below(count-1); v.has("counter restarts", d.Chance(20) && clocked) {
			v.readings[at].restarts = true
		}
	}
	v.firstNumber = dice.Pick(d, 0, 100, 250)
	if v.live {
		// A sender may hold readings back for a while, as Prometheus does.
		delay := v.graceOf(v.period) * time.Duration(dice.Pick(d, 0, 3, 7)) / 10
		for i, r := range v.readings {
			lose(i, dice.Only(r.at.After(v.end.Add(-delay)), 1), false)
		}
	}
}

func (v *device) chooseMishaps(d *dice.Dice) {
	befall := func(trait string, percent, longest int, f fate, fits bool) {
		part := d.Part()
		if !v.has(trait, part.Chance(percent) && fits) {
			return
		}
		from, length := part.Below(len(v.readings)), 1+part.Below(longest)
		for i := from; i < min(len(v.readings), from+length); i++ {
			if v.readings[i].fate == arrives {
				v.readings[i].fate = f
			}
		}
	}
	befall("backfill", 20, 20, late, true)
	v.garble = chooseGarble(d, v.world)
	befall("bad values", 12+dice.Only(v.measure.sentinels, 60), 3, garbled, v.garble != none)
	befall("corrected value", 5, 1, wrongValue, true)
	befall("corrected time", 4, 1, wrongTime, true)
	befall("deleted", 7, 6, deleted, true)
	if v.measure.limited && !v.measure.rising && !v.staysOn {
		befall("deleted spike", 12, 1, deletedSpike, true)
		v.has("deleted", v.is("deleted spike"))
	}
	befall("rejected", 8, 1, rejected, v.measure.ranged && !v.measure.rising && v.family == periodic && v.way != byInsert)
	// An UPDATE cannot correct the time of a reading that was never stored.
	if v.has("corrected clock", d.Chance(3) && !slices.ContainsFunc(v.readings, func(r reading) bool { return r.fate == rejected })) {
		v.clockBehind = 300 * time.Millisecond
	}
}

// addBurst has the device send a few readings between two slots, as on an alarm. They all arrive.
func (v *device) addBurst(d *dice.Dice) {
	if !d.Chance(8) || v.family != periodic || v.change != 0 {
		return
	}
	after, count := d.Below(len(v.readings)-1), 1+d.Below(3)
	from, to := v.readings[after], v.readings[after+1]
	if v.has("burst", from.fate != lost && (!v.live || !to.at.After(v.end))) {
		for i := count; i > 0; i-- {
			at := from.at.Add(to.at.Sub(from.at) * time.Duration(2*i+1) / 10).Round(time.Millisecond)
			v.readings = slices.Insert(v.readings, after+1, reading{at: at, nominal: at, period: v.period, extra: true})
		}
	}
}

// off reports whether the device takes no reading at a time.
func (v *device) off(at time.Time) bool {
	return v.closed != nil && v.closed.cover(at.In(v.zone)) || v.maintenance.holds(at) && !v.staysOn || v.retired.holds(at)
}

// finish settles the history once all the world's devices are drawn.
func (v *device) finish() {
	v.keepKnowable()
	if v.pinned {
		v.starts = v.readings[0].at
	}
	if v.scheduled && v.change != 0 {
		v.changes = v.readings[v.change].at
	}
	v.readings = slices.DeleteFunc(v.readings, func(r reading) bool { return v.off(r.due()) })
	v.count()
	v.measureValues()
	v.excuse()
}

func (v *device) count() {
	number := v.firstNumber
	for i := range v.readings {
		r := &v.readings[i]
		if r.restarts {
			number = 0
		}
		if r.number = number; v.modulus != 0 {
			r.number %= v.modulus
		}
		number += dice.Only(!r.paused, 1)
	}
}

const (
	// Values stay inside ±limit, and a limited one moves by at most maxChange in the world's period.
	limit, maxChange = 40, 4
	spike, tooHigh   = 39.75, 500.25
)

// measureValues is a random walk, often as fast as is declared. Its values are exact in binary, and never whole.
func (v *device) measureValues() {
	value := float64(v.random.IntN(20)) - 29.75
	for i := range v.readings {
		r := &v.readings[i]
		most := 2.0 * maxChange
		if v.measure.limited && i > 0 {
			most = min(most, maxChange*r.at.Sub(v.readings[i-1].at).Seconds()/v.world.period.Seconds())
		}
		step := math.Trunc(2*most*max(-1, min(1, 3*v.random.Float64()-1.5))) / 2
		if v.measure.rising {
			step = math.Trunc(math.Abs(step)/2) / 2
		}
		if math.Abs(value+step) < limit-10 {
			value += step
		}
		switch r.value = value; r.fate {
		case deletedSpike:
			r.value = spike
		case rejected:
			r.value = tooHigh
		}
	}
}
