package schedule

import (
	"cmp"
	"math"
)

// Steps sums up some times between neighbouring readings.
type Steps struct{ Count, Sum, Shortest, Longest int64 }

func oneStep(step int64) Steps { return Steps{1, step, step, step} }

func (s *Steps) add(other Steps) {
	switch {
	case other.Count == 0:
	case s.Count == 0:
		*s = other
	default:
		*s = Steps{s.Count + other.Count, s.Sum + other.Sum, min(s.Shortest, other.Shortest), max(s.Longest, other.Longest)}
	}
}

func (s *Steps) mean() int64 { return (s.Sum + s.Count/2) / s.Count }

// tally is how a channel's readings have kept to one period.
type tally struct {
	// regular are the steps within half a period of it, and long counts the longer ones.
	regular Steps
	long    int64
	// Of the others, short counts those under half a period, wide and narrow those more than a
	// quarter over and under it, and loose those that are off by between an eighth and a quarter.
	short, wide, narrow, loose int64
	// grid is the greatest common divisor of all the steps, or 0 if there are none.
	grid int64
	// early and late are how far from the first reading's grid those next to a long step lie.
	early, late int64
}

func gcd(a, b int64) int64 {
	if a == b || a != 0 && b%a == 0 {
		return a
	}
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// gridOf is the gcd of some steps, as far as it tells whether they are all one period.
func gridOf(steps Steps) int64 {
	if steps.Shortest != steps.Longest {
		return 1
	}
	return steps.Longest
}

// isLong reports whether a step leaves room for a reading: more than half a period to spare.
func isLong(step, period int64) bool { return step > period+period/2 }

// count takes a step that is not long.
func (t *tally) count(step, period int64) {
	switch off := max(step-period, period-step); {
	case step < period/2:
		t.short++
	case step > period+period/4:
		t.wide++
	case off > period/4:
		t.narrow++
	case off > period/8:
		t.loose = min(t.loose+1, tooLoose)
	}
}

// tooLoose is how many loose steps show that a channel jitters by that much.
const tooLoose = 2

// isUsual reports whether some steps are all regular, and count would change nothing for them.
func (t *tally) isUsual(steps Steps, period int64) bool {
	if t.loose == tooLoose {
		return steps.Count == 0 || steps.Shortest >= period-period/4 && steps.Longest <= period+period/4
	}
	return steps.Count == 0 || steps.Shortest >= period-period/8 && steps.Longest <= period+period/8
}

// isTight reports whether a wide step is no mere jitter. It may then run from an extra reading, or a
// restart, across a lost one. A reading that is only late makes a narrow step too.
func (t *tally) isTight() bool {
	return t.short > 0 && t.wide <= t.short || t.loose < tooLoose && t.regular.Count >= trustedSteps && t.wide <= 1+t.regular.Count/16 && (t.wide == 0 || t.wide > t.narrow)
}

// note records how far off the grid a reading is that came so long after the first.
func (t *tally) note(elapsed, period int64) {
	offset := (elapsed+period/2)%period - period/2
	t.early, t.late = min(t.early, offset), max(t.late, offset)
}

// pace is how well a period predicts a channel's readings.
type pace struct {
	// exact is whether they all lie on one grid of the period.
	exact bool
	// settled is whether more usual steps can't make a gap of an earlier wide one.
	settled bool
	// step is the mean time between them.
	step int64
	// jitter is the most that one step has differed from that.
	jitter int64
	// drift is the most by which step may be wrong.
	drift float64
	// wander is set if jitter may add up: n steps then stray by up to wander * sqrt(n).
	wander float64
	// reach is how far from its nominal time a reading is expected, which is at most half a period.
	reach int64
	// safe is the longest step that hides no reading, and odd how far off the beat a longer one is more than jitter.
	safe, odd int64
	// extras is 1 if some readings come between the beats, and so may be no guide to a gap's times.
	extras int64
}

const (
	// trustedSteps is how many steps show a channel's own rate, and twice as many its jitter.
	trustedSteps = 8
	// With no step to go by, a clock is taken to be right to one part in unknownDrift.
	unknownDrift = 50
)

// pace sums a tally up. Only a declared period has a grid that jittery readings can be seen to keep to.
func (t *tally) pace(period int64, declared bool) pace {
	p := pace{exact: t.grid%period == 0, step: period, reach: period / 2, safe: period + period/2, odd: period / 5, extras: min(t.short, 1)}
	p.settled = t.wide <= t.narrow || t.loose >= tooLoose || t.isTight()
	steps := t.regular
	if p.exact {
		return p
	}
	if t.isTight() {
		p.safe = period + period/4
	}
	if steps.Count == 0 {
		p.drift = float64(period) / unknownDrift
		return p
	}
	n, mean := float64(steps.Count), steps.mean()
	p.jitter = max(steps.Longest-period, period-steps.Shortest)
	anchored := declared && t.late-t.early <= min(2*p.jitter, period/2) &&
		math.Abs(float64(steps.Sum)-n*float64(period)) <= 2*float64(p.jitter)*math.Sqrt(float64(t.long+1))
	if !anchored && steps.Count >= trustedSteps {
		p.step = min(max(mean, period-period/20), period+period/20)
		p.jitter = max(steps.Longest-mean, mean-steps.Shortest)
	}
	if p.drift = 2 * float64(p.jitter) / n; !anchored {
		p.drift = 2*float64(p.jitter)/math.Sqrt(n) + math.Abs(float64(steps.Sum)/n-float64(p.step))
		p.wander = 2 * float64(p.jitter)
	}
	if !t.isTight() {
		p.odd = max(p.odd, p.jitter+p.jitter/2)
	}
	if p.drift = min(p.drift, float64(p.step)/2); steps.Count >= 2*trustedSteps {
		p.reach = min(p.reach, 3*p.jitter)
	}
	return p
}

// stepsIn returns how many steps a channel took between two readings: the fewest, the likeliest and the most.
func (p *pace) stepsIn(elapsed int64) (fewest, likely, most int64) {
	likely = max(1, (elapsed+(p.step-1)/2)/p.step)
	total, step := float64(elapsed), float64(p.step)
	stray := max(float64(p.jitter), p.wander*math.Sqrt(float64(likely)))
	fewest, most = min(likely, int64(math.Ceil((total-stray)/(step+p.drift)))), max(likely, int64((total+stray)/(step-p.drift)))
	// A reading far off the beat means that the device began anew, so either count may be right.
	if off := elapsed - likely*p.step; max(off, -off) > p.odd {
		fewest, most = min(fewest, elapsed/p.step), max(most, elapsed/p.step+1)
	}
	return max(fewest, 1), likely, most
}

// strayOver returns how far beyond half a period the readings may drift from their nominal times in some time.
func (p *pace) strayOver(elapsed int64) int64 {
	step := float64(p.step)
	n := float64(max(elapsed, 0)) / (step - p.drift)
	return int64(min(max(n*p.drift+cmp.Or(p.wander*math.Sqrt(n), float64(p.jitter))-step/2, 0), float64(Horizon/4)))
}
