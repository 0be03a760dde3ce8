package everyworld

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

// doubtThroughout is for a channel with no schedule. None here has readings enough to learn one.
func (c *channel) doubtThroughout(end int) {
	for i, reading := range c.slots {
		gap := looseGap{after: reading.time, before: end + 1, size: -1}
		if i+1 < len(c.slots) {
			gap.before = c.slots[i+1].time
		}
		c.loose = append(c.loose, gap)
	}
}

func missingSlot(key, number, time int) slot {
	return slot{key: key, number: number, time: time, missing: true, cells: [2]cell{{state: unknown}, {state: unknown}}}
}
