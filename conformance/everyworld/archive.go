package everyworld

import (
	"math"
	"slices"

	"lacuna/conformance/internal/dice"
)

// Times are seconds after the start of 2024, and readings fall on or near multiples of the period.
const period = 10

// cell is a measure's value in one slot, or in one row of a table.
type cell struct {
	value float64
	state cellState
}

type cellState uint8

const (
	known cellState = iota
	sqlNull
	unknown
	// notANumber and sentinel are how a reading that arrived may say that it is unknown, besides NULL.
	notANumber
	sentinel
)

type measure struct {
	name, sqlType string
	// values are those that a world may give it: all of them if listed, else a sample.
	values           []float64
	listed, checked  bool
	optional, rising bool
	// unknownAs is how its unknowns are written: unknown, notANumber or sentinel.
	unknownAs cellState
	// maxChange is how far it moves in one period, or 0.
	maxChange int
}

// slot is a reading, received or missing.
type slot struct {
	key, number, time int
	cells             [2]cell
	// late is set for a reading that arrives after the others, and after any CHECKPOINT.
	missing, late bool
	// sent is what was stored in a slot that is missing because it was deleted or discarded.
	sent    *[2]cell
	deleted bool
}

// looseGap is missing readings whose times are not known: they lie in (after, before).
type looseGap struct {
	after, before int
	firstNumber   int
	// size is -1 if it is not known.
	size int
}

type channel struct {
	key int
	// slots has those whose times are known, in order.
	slots []slot
	loose []looseGap
	// declared is whether a producer names it, which starts at 0 and, unless that is 0, ends at ends.
	declared bool
	ends     int
	// resumes is the time of its first reading after ends, or 0.
	resumes int
	// Nothing is expected in [quietFrom, quietUntil).
	quietFrom, quietUntil int
}

type stream struct {
	name                string
	periodic, sequenced bool
	trustSilence        bool
	// complete excuses unwatched time. With no period or sequence, it also says that nothing is lost.
	complete bool
	// modulus is where the sequence wraps, or 0. Readings before keepFrom, unless that is 0, are discarded.
	modulus, keepFrom int
	measures          [2]measure
	channels          []channel
}

// archive is two streams, a table t(k, x), and the settings to ask about them under.
type archive struct {
	streams [2]stream
	table   [][2]cell
	// end is lacuna.history_end.
	end                               int
	slowPaths, checkpoint, gapsAsRuns bool
	// rollups are statements that come before the late readings.
	rollups []string
}

// timesKnown reports whether each of the stream's slots has an exact time.
func (s *stream) timesKnown() bool {
	return (s.periodic || s.complete && !s.sequenced) && s.keepFrom == 0 &&
		!slices.ContainsFunc(s.channels, func(c channel) bool { return c.offGrid() || c.removed() })
}

// offGrid reports whether a reading is off the grid of the period, so that no lost one has an exact time.
func (c *channel) offGrid() bool {
	return slices.ContainsFunc(c.slots, func(s slot) bool { return s.time%period != 0 })
}

func (c *channel) removed() bool {
	return slices.ContainsFunc(c.slots, func(s slot) bool { return s.sent != nil })
}

func (c *channel) expects(time int) bool {
	return (time < c.quietFrom || time >= c.quietUntil) && (c.ends == 0 || time <= c.ends || c.resumes != 0 && time >= c.resumes)
}

func (a *archive) hasUnknownThatArrived() bool {
	arrivedUnknown := func(s slot) bool {
		return s.sent != nil || !s.missing && (s.cells[0].state == unknown || s.cells[1].state == unknown)
	}
	return slices.ContainsFunc(slices.Concat(a.streams[0].channels, a.streams[1].channels), func(c channel) bool { return slices.ContainsFunc(c.slots, arrivedUnknown) })
}

func newArchive(d *dice.Dice) *archive {
	slots := dice.Pick(d, 2, 3, 3, 3, 4, 4, 4, 5)
	a := &archive{end: (slots-1)*period + 5, slowPaths: d.Chance(25), checkpoint: d.Chance(30), gapsAsRuns: d.Chance(20)}
	for i, name := range []string{"a", "b"} {
		a.streams[i] = newStream(d.Part(), name, slots, a.end)
	}
	for range dice.Pick(d, 0, 2, 2, 3, 3, 4) {
		row := d.Part()
		a.table = append(a.table, [2]cell{tableCell(row, 1), tableCell(row, 0)})
	}
	return a
}

func tableCell(d *dice.Dice, lowest int) cell {
	if d.Chance(18) {
		return cell{state: sqlNull}
	}
	return cell{value: float64(lowest + d.Below(3))}
}

func newStream(d *dice.Dice, name string, slots, end int) stream {
	s := stream{name: name}
	switch d.Weighted(58, 22, 12, 8) {
	case 0:
		s.periodic = true
	case 1:
		s.sequenced, s.trustSilence = true, !d.Chance(35)
	case 2:
		s.periodic, s.sequenced = true, true
	}
	// A complete stream trusts silence too.
	s.complete = !d.Chance(35) && (s.periodic || s.trustSilence || !s.sequenced)
	if s.sequenced && d.Chance(40) {
		s.modulus = 256 - dice.Only(s.periodic, 252)
	}
	if d.Chance(4) {
		s.keepFrom = d.Below(slots)*period + 3
	}
	s.measures = [2]measure{newMeasure(d.Part(), "v", s.periodic, 8), newMeasure(d.Part(), "w", s.periodic, 45)}
	// Each unknown multiplies the worlds, so only a few are allowed.
	budget := dice.Pick(d, 2, 1, 2, 2, 2, 3, 3, 3, 3, 4, 1, 0)
	channels := dice.Pick(d, 1, 2, 2, 2, 3)
	for key := 1; key <= channels; key++ {
		plan := channelPlan{Dice: d.Part(), stream: &s, budget: &budget, slots: slots, end: end, last: key == channels}
		s.channels = append(s.channels, plan.channel(key))
	}
	return s
}

func newMeasure(d *dice.Dice, name string, periodic bool, endlessPercent int) measure {
	m := measure{name: name, sqlType: "int", checked: true, listed: true, unknownAs: unknown}
	if d.Chance(endlessPercent) {
		m.sqlType, m.listed, m.values = dice.Pick(d, "float8", "numeric", "int"), false, []float64{0, 0.5, 1.25, 2}
		if m.checked = m.sqlType != "int" && !d.Chance(25); !m.checked {
			m.values = []float64{-40, 0, 2, 60}
		}
	} else {
		m.values = dice.Pick(d, []float64{0, 1, 2}, []float64{0, 1}, []float64{0, 1, 2}, []float64{0, 1, 2, 3}, []float64{-1, 0, 1}, []float64{1, 2, 3})
	}
	switch d.Weighted(56, 20, dice.Only(periodic, 12), dice.Only(periodic, 12)) {
	case 1:
		m.optional = true
	case 2:
		m.rising, m.optional = true, d.Chance(10)
	case 3:
		m.maxChange, m.optional = 1, d.Chance(10)
		if m.listed {
			m.values = []float64{0, 1, 2, 3, 4}
		}
	}
	if d.Chance(20) {
		m.unknownAs = sentinel
	} else if !m.checked && m.sqlType != "int" {
		m.unknownAs = notANumber
	}
	return m
}

// channelPlan makes one channel, from the readings that were truly sent.
type channelPlan struct {
	*dice.Dice
	stream     *stream
	budget     *int
	slots, end int
	last       bool
}

// lose decides whether something goes missing. The last channel uses up what the others left.
func (p *channelPlan) lose(d *dice.Dice, percent int) bool {
	if p.last {
		percent += percent / 2
	}
	if !d.Chance(percent) || *p.budget == 0 {
		return false
	}
	*p.budget--
	return true
}

func (p *channelPlan) channel(key int) channel {
	c, s := channel{key: key}, p.stream
	jitter := false
	if s.periodic {
		c.declared = p.Chance(35)
		switch p.Weighted(70, 14, dice.Only(!s.sequenced, 10), dice.Only(c.declared && !s.sequenced, 12)) {
		case 1:
			jitter = !s.sequenced
		case 2:
			c.quietFrom = p.Below(p.slots)*period + 5
			c.quietUntil = c.quietFrom + 5 + p.Below(2)*period
		case 3:
			c.ends = p.Below(p.slots)*period + 5
		}
	}
	var received []slot
	sent := slot{key: key, number: max(5, s.modulus-3)}
	for i := range p.slots {
		d := p.Part()
		sent.time, sent.number = i*period, sent.number+1
		if jitter && len(received) > 0 {
			sent.time += dice.Pick(d, 0, 2, -2, 1)
		}
		for m := range s.measures {
			sent.cells[m].value = s.measures[m].next(d, sent.cells[m].value, i == 0)
		}
		// A step back across a wrap would be a long step forward.
		if s.sequenced && !s.periodic && s.modulus == 0 && len(received) > 0 && p.lose(d, 8) {
			sent.number = received[len(received)-1].number - 2 // a restart
		}
		// A channel that no producer declares is known only by its readings. One with a sequence has no numbers before them.
		needed := len(received) == 0 && (!c.declared || s.sequenced)
		if !c.expects(sent.time) && !needed && !d.Chance(20) || !needed && p.lose(d, 42) {
			continue
		}
		reading := sent
		reading.late = d.Chance(12)
		for m := range s.measures {
			if s.measures[m].optional && d.Chance(25) {
				reading.cells[m] = cell{state: sqlNull}
			} else if !s.measures[m].optional && p.lose(d, 6) {
				reading.cells[m] = cell{state: unknown}
			}
		}
		reading.deleted = c.expects(sent.time) && p.lose(d, 4)
		if c.ends != 0 && c.resumes == 0 && sent.time > c.ends {
			c.resumes = sent.time
		}
		received = append(received, reading)
	}
	for i := range received {
		if r := &received[i]; r.deleted || r.time < s.keepFrom && s.keepFrom != 0 {
			sent := r.cells
			r.sent, r.missing, r.cells = &sent, true, [2]cell{{state: unknown}, {state: unknown}}
		}
	}
	switch c.slots = received; {
	case s.periodic:
		c.findGapsByPeriod(p.end)
	case s.sequenced:
		c.findGapsBySequence(p.end, s.trustSilence)
	case !s.complete:
		c.doubtThroughout(p.end)
	}
	return c
}

// next draws a measure's true value. Now and then it breaks its declaration, as real meters do.
func (m *measure) next(d *dice.Dice, previous float64, first bool) float64 {
	options := m.values
	if !first && !d.Chance(6) {
		options = slices.DeleteFunc(slices.Clone(options), func(value float64) bool { return !m.allows(previous, value, period) })
	}
	return dice.Pick(d, options...)
}

// allows reports whether the declarations let the measure go from one value to another in that time.
func (m *measure) allows(from, to float64, seconds int) bool {
	if m.rising {
		return to >= from
	}
	return m.maxChange == 0 || math.Abs(to-from)*period <= float64(m.maxChange*seconds)
}
