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
)

type measure struct {
	name, sqlType string
	// values are those that a world may give it: all of them if listed, else a sample.
	values           []float64
	listed, checked  bool
	optional, rising bool
	// maxChange is how far it moves in one period, or 0.
	maxChange int
}

// slot is a reading, received or missing.
type slot struct {
	key, number, time int
	cells             [2]cell
	// late is set for a reading that arrives after the others, and after any CHECKPOINT.
	missing, late bool
	// next is when the channel's next slot is, where there is a period.
	next int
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
	// Nothing is expected in [quietFrom, quietUntil).
	quietFrom, quietUntil int
}

type stream struct {
	name                string
	periodic, sequenced bool
	trustSilence        bool
	measures            [2]measure
	channels            []channel
}

// archive is two streams, a table t(k, x), and the settings to ask about them under.
type archive struct {
	streams [2]stream
	table   [][2]cell
	// end is lacuna.history_end.
	end                               int
	slowPaths, checkpoint, gapsAsRuns bool
}

func (s *stream) timesKnown() bool { return s.periodic || !s.sequenced }

func (c *channel) expects(time int) bool {
	return (time < c.quietFrom || time >= c.quietUntil) && (c.ends == 0 || time <= c.ends)
}

// steady reports whether a slot follows each of the stream's slots a period later, or nearly.
func (s *stream) steady() bool {
	return s.periodic && !slices.ContainsFunc(s.channels, func(c channel) bool { return c.ends != 0 || c.quietUntil != 0 })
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
	switch d.Weighted(60, 24, 10, 6) {
	case 0:
		s.periodic = true
	case 1:
		s.sequenced, s.trustSilence = true, !d.Chance(35)
	case 2:
		s.periodic, s.sequenced = true, true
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
	m := measure{name: name, sqlType: "int", checked: true, listed: true}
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
	sent := slot{key: key, number: 5}
	for i := range p.slots {
		d := p.Part()
		sent.time, sent.number = i*period, sent.number+1
		if jitter && len(received) > 0 {
			sent.time += dice.Pick(d, 0, 2, -2, 1)
		}
		for m := range s.measures {
			sent.cells[m].value = s.measures[m].next(d, sent.cells[m].value, i == 0)
		}
		if !s.timesKnown() && len(received) > 0 && p.lose(d, 8) {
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
		received = append(received, reading)
	}
	switch c.slots = received; {
	case s.periodic:
		c.findGapsByPeriod(p.end)
	case s.sequenced:
		c.findGapsBySequence(p.end, s.trustSilence)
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
	return m.maxChange == 0 || math.Abs(to-from)*period <= float64(m.maxChange*(seconds+period/2))
}

func (c *channel) findGapsByPeriod(end int) {
	received := c.slots
	c.slots = nil
	missing := func(after slot, count int) {
		for i := 1; i <= count; i++ {
			if time := after.time + i*period; c.expects(time) {
				c.slots = append(c.slots, missingSlot(c.key, after.number+i, time))
			}
		}
	}
	previous := slot{time: -period}
	for i, reading := range received {
		if i > 0 || c.declared {
			missing(previous, (reading.time-previous.time+period/2-1)/period-1)
		}
		c.slots, previous = append(c.slots, reading), reading
	}
	missing(previous, (end-previous.time)/period)
	for i := range c.slots {
		if c.slots[i].next = c.slots[i].time + period; i+1 < len(c.slots) {
			c.slots[i].next = c.slots[i+1].time
		}
	}
}

func (c *channel) findGapsBySequence(end int, trustSilence bool) {
	for i, reading := range c.slots {
		gap := looseGap{after: reading.time, before: end + 1, firstNumber: reading.number + 1, size: -1}
		if i+1 < len(c.slots) {
			next := c.slots[i+1]
			if gap.before = next.time; next.number > reading.number {
				gap.size = next.number - reading.number - 1
			}
		} else if trustSilence {
			gap.size = 0
		}
		if gap.size != 0 {
			c.loose = append(c.loose, gap)
		}
	}
}

func missingSlot(key, number, time int) slot {
	return slot{key: key, number: number, time: time, missing: true, cells: [2]cell{{state: unknown}, {state: unknown}}}
}
