package schedule

import "slices"

// A rhythm is learned from a channel's steps in order of time. Every choice here errs
// towards doubt: a faster rate replaces a slower one, and a slower one looks like loss.

const (
	// A faster rate is a burst if it ends within shortBurst of the usual periods, or
	// within longBurst of them and a quarter of the time for which the usual rate had held.
	shortBurst = 8
	longBurst  = 64
	// youngSteps is how long a channel may go without a rhythm and still be thought to have one.
	youngSteps = 24
)

// rhythm is a period that a channel has kept from some reading on.
type rhythm struct {
	// from is when it takes over. It was first kept at start, and last at beat.
	from, start, beat int64
	// period is 0 if there is none. A step shorter than fast may belong to a faster rate.
	period, fast int64
	tally
	// upsets counts the times that readings came far too soon.
	upsets int64
	// usual is the rhythm that this one interrupted, if any.
	usual *rhythm
	burst bool
}

// holds is false if readings come too often between the beats for those to mean anything.
func (r *rhythm) holds() bool { return r.period > 0 && 3*r.upsets <= r.regular.Count }

// mayBeBurst reports whether the rhythm has been too brief to make a slower one look like loss.
func (r *rhythm) mayBeBurst(slower int64) bool {
	held := r.beat - r.start
	if r.usual == nil {
		return r.regular.Count <= youngSteps && held < slower
	}
	periods := held / r.usual.period
	return periods < shortBurst || periods < longBurst && held < r.usual.regular.Sum/4
}

// trial is steps that may turn out to be a rhythm.
type trial struct {
	Steps
	start, grid int64
	// skips counts the longer steps among them, which may be losses, and outages those that are very long.
	skips, outages int64
}

// longOutage is how many periods make a step very long.
const longOutage = 8

// skip takes a step that is long for the trial, unless it has had too many.
func (t *trial) skip(step int64) bool {
	if t.Count == 0 || !isLong(step, t.mean()) || t.skips >= 2*t.Count+2 {
		return false
	}
	if step > longOutage*t.mean() {
		if t.outages++; t.outages > 1+t.Count/4 {
			return false
		}
	}
	t.skips, t.grid = t.skips+1, gcd(t.grid, step)
	return true
}

// add takes the step after a reading, and reports whether the steps are now regular
// enough. The more they vary, the more of them it takes.
func (t *trial) add(before, step int64) bool {
	switch {
	case t.skip(step):
		return false
	case t.Count == 0 || max(t.Longest, step)-min(t.Shortest, step) > t.mean() || isLong(step, t.mean()) || step < t.mean()/5*3:
		*t = trial{start: before}
	}
	t.Steps.add(oneStep(step))
	t.grid = gcd(t.grid, step)
	return t.Count >= trustedSteps && t.Longest-t.Shortest <= t.Sum/28
}

func (t *trial) rhythm(now int64) rhythm {
	period := t.mean()
	margin := min(max(3*max(t.Longest-period, period-t.Shortest), period/50), period/5)
	return rhythm{from: t.start, start: t.start, beat: now, period: period, fast: period - margin, tally: tally{regular: t.Steps, grid: t.grid}}
}

// rhythms follows a channel's rate.
type rhythms struct {
	// past is only appended to, in a new array.
	past    []rhythm
	current rhythm
	// faster is a trial of a first or faster rate, and slower of the end of a burst.
	faster, slower trial
	// unheard is the steps from before there was any rhythm.
	unheard Steps
	// After a step that is too short, the rate is in question until calm more beats have come.
	// Since is the last beat before that.
	calm, since int64
	upset       bool
	// grid and early are yet to be added to the current tally. Early is the steps that are
	// shorter than fast, but may be mere jitter.
	grid  int64
	early Steps
}

func (l *rhythms) add(before, after int64) {
	step, r := after-before, &l.current
	l.grid = gcd(l.grid, step)
	if r.period > 0 && !isLong(step, r.period) {
		r.count(step, r.period)
	}
	switch {
	case r.period == 0:
		l.seek(before, after)
	case step < r.fast:
		if l.calm == 0 {
			l.since = r.beat
		}
		if l.calm, l.slower = trustedSteps, (trial{}); step >= r.period/2 {
			l.early.add(oneStep(step))
		} else if !l.upset {
			l.upset, r.upsets = true, r.upsets+1
		}
		if l.faster.add(before, step) {
			l.speedUp(after)
		}
	case !isLong(step, r.period):
		r.regular.add(oneStep(step))
		// A faster rate that loses readings makes steps like the old ones, though few in a row.
		if l.calm < trustedSteps-3 || !l.faster.skip(step) {
			l.faster = trial{}
		}
		l.beat(after)
	default:
		if !l.faster.skip(step) {
			l.faster = trial{}
		}
		if r.mayBeBurst(step) && l.slower.add(before, step) {
			l.endBurst(after)
		}
	}
}

// seek takes a step while there is no rhythm.
func (l *rhythms) seek(before, after int64) {
	step := after - before
	l.unheard.add(oneStep(step))
	// A few quick steps that would all fit in this one may be a burst, and must not hold up its rate.
	if l.faster.Count == 0 || l.faster.Sum > step || !isLong(step, l.faster.mean()) {
		l.slower = trial{}
	} else if l.slower.add(before, step) {
		l.faster = l.slower
		l.begin(after)
		return
	}
	if l.faster.add(before, step) {
		l.begin(after)
	}
}

func (l *rhythms) beat(at int64) {
	r := &l.current
	r.regular.add(l.early)
	r.beat, l.early, l.slower, l.upset = at, Steps{}, trial{}, false
	if l.calm = max(l.calm-1, 0); l.calm == 0 {
		r.grid, l.grid = gcd(r.grid, l.grid), 0
	}
}

// isSteady reports whether some steps are all beats, and no steps that are at least as long can change the rhythm.
func (l *rhythms) isSteady(steps Steps) bool {
	r := &l.current
	return r.period > 0 && l.calm == 0 && !r.mayBeBurst(Horizon) && r.isUsual(steps, r.period) && (steps.Count == 0 || steps.Shortest >= r.fast)
}

// follow ends the current rhythm.
func (l *rhythms) follow(next rhythm) {
	*l = rhythms{past: append(slices.Clip(l.past), l.current), current: next}
}

// begin takes the first rhythm back to the channel's start, unless it was long without one.
func (l *rhythms) begin(now int64) {
	next := l.faster.rhythm(now)
	if l.unheard.Count-l.faster.Count > youngSteps && l.unheard.Shortest < next.period/2 {
		l.follow(next)
		return
	}
	if next.from, next.grid = l.current.from, l.grid; l.unheard.Shortest < next.period/2 {
		next.short = 1
	}
	*l = rhythms{past: l.past, current: next}
}

func (l *rhythms) speedUp(now int64) {
	next := l.faster.rhythm(now)
	next.from, next.grid, next.usual = max(l.since, l.current.from), l.grid, new(l.current)
	if usual := l.current.usual; usual != nil && l.current.mayBeBurst(0) {
		next.usual = usual
	}
	next.usual = new(*next.usual)
	next.usual.usual = nil
	l.follow(next)
}

// endBurst goes back to the usual rate, or to the present one if that is faster.
func (l *rhythms) endBurst(now int64) {
	next, burst := l.slower.rhythm(now), &l.current
	if usual := burst.usual; usual != nil && next.period >= usual.fast {
		next.period, next.fast, next.start, next.upsets = usual.period, usual.fast, usual.start, usual.upsets
		if next.regular = usual.regular; !isLong(l.slower.Longest, usual.period) {
			next.regular.add(l.slower.Steps)
		}
	} else {
		next.usual = usual
	}
	next.from, next.grid = burst.beat, l.grid
	burst.from, burst.burst = max(burst.from, burst.start), true
	l.follow(next)
}

// appendAll adds to an empty list the rhythms in order, the first from the beginning of time.
func (l *rhythms) appendAll(all []rhythm) []rhythm {
	last := l.current
	last.regular.add(l.early)
	last.grid = gcd(last.grid, l.grid)
	all = append(append(all, l.past...), last)
	all[0].from = -Horizon
	return all
}
