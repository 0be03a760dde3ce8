package rollup

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
)

// progress says which of a group's buckets are stored, and what its channels were like then.
type progress struct {
	stored spans
	// skipped are silences too long to be worth storing.
	skipped spans
	// spoiled are stored buckets whose readings changed after some of them were discarded.
	spoiled spans
	// loosened are such buckets whose missing values were bounded by something that later readings contradict.
	loosened spans
	// marks has each channel's, by its key.
	marks map[string]mark
}

// mark is as much of a channel's state as shows where it has changed since.
type mark struct {
	// serial is that of its last revision, and first and last are its extent.
	serial, first, last int64
	// reopens is how far back a reading after the last can change a bucket.
	reopens int64
	eras    []era
	// known has the last known value of each measure that the roll-up reads, which retention may discard. It is empty if nothing checks them.
	known []known
}

// emptyMark returns the mark of a channel with no readings.
func emptyMark(eras []era) mark {
	return mark{first: allTime.until, last: allTime.from, reopens: allTime.from, eras: eras}
}

// known is a value, which is NaN if it is no number. Its time is the end of time if there is none.
type known struct {
	at    int64
	value float64
}

func (m mark) lastKnown(measure int) known {
	switch {
	case len(m.known) > 0:
		return m.known[measure]
	case m.last == allTime.from:
		return known{at: allTime.until}
	}
	return known{m.last, math.NaN()}
}

// era is all that decides a channel's gaps and their bounds, until the next era.
type era struct {
	schedule.Era
	// limits has an element for each measure that the roll-up reads.
	limits []limits
}

// limits is what is declared of a measure's values.
type limits struct {
	// rate is its max_change in a microsecond. They are infinite where nothing is declared.
	low, high, rate float64
	// rises is 1 if it is nondecreasing, and unknowns is a hash of what says which values are unknown.
	rises, unknowns int64
}

// codec goes through the fields of a stored form, to write them or else to read them.
type codec struct {
	data            []byte
	reading, failed bool
}

func (c *codec) ints(fields ...*int64) {
	for _, field := range fields {
		if !c.reading {
			c.data = binary.AppendVarint(c.data, *field)
		} else if value, size := binary.Varint(c.data); size > 0 {
			*field, c.data = value, c.data[size:]
		} else {
			c.failed = true
		}
	}
}

func (c *codec) floats(fields ...*float64) {
	for _, field := range fields {
		bits := int64(math.Float64bits(*field))
		c.ints(&bits)
		*field = math.Float64frombits(uint64(bits))
	}
}

func list[S ~[]T, T any](c *codec, items *S, each func(*T)) {
	length := int64(len(*items))
	if c.ints(&length); c.reading {
		if c.failed = c.failed || length < 0 || length > int64(len(c.data)); c.failed {
			return
		}
		*items = make(S, length)
	}
	for i := range *items {
		each(&(*items)[i])
	}
}

type keyedMark struct {
	key []byte
	mark
}

func (c *codec) progress(p *progress, marks *[]keyedMark) {
	for _, times := range []*spans{&p.stored, &p.skipped, &p.spoiled} {
		list(c, times, func(s *span) { c.ints(&s.from, &s.until) })
	}
	list(c, marks, func(m *keyedMark) {
		list(c, &m.key, func(b *byte) {
			value := int64(int8(*b))
			c.ints(&value)
			*b = byte(value)
		})
		c.ints(&m.serial, &m.first, &m.last, &m.reopens)
		list(c, &m.eras, func(e *era) {
			c.ints(e.Fields()...)
			list(c, &e.limits, func(l *limits) {
				c.floats(&l.low, &l.high, &l.rate)
				c.ints(&l.rises, &l.unknowns)
			})
		})
	})
	if c.reading && len(c.data) == 0 {
		// The first form of the record ends here, and has no absent eras.
		for i := 0; i < len(*marks) && !c.failed; i++ {
			(*marks)[i].eras = startingAt((*marks)[i].eras, (*marks)[i].first)
		}
		return
	}
	list(c, &p.loosened, func(s *span) { c.ints(&s.from, &s.until) })
	for i := range *marks {
		list(c, &(*marks)[i].known, func(k *known) {
			c.ints(&k.at)
			c.floats(&k.value)
		})
	}
}

func (p progress) encode() string {
	marks := lists.Map(slices.Sorted(maps.Keys(p.marks)), func(key string) keyedMark { return keyedMark{[]byte(key), p.marks[key]} })
	var c codec
	c.progress(&p, &marks)
	return string(c.data)
}

// decodeProgress takes the empty string for a group that has none.
func decodeProgress(stored string) (p progress, _ error) {
	if stored == "" {
		return p, nil
	}
	var marks []keyedMark
	c := codec{data: []byte(stored), reading: true}
	if c.progress(&p, &marks); c.failed {
		return p, sqlerr.New(sqlerr.DataCorrupted, "the record of a roll-up's stored buckets is damaged")
	}
	p.marks = make(map[string]mark, len(marks))
	for _, m := range marks {
		p.marks[string(m.key)] = m.mark
	}
	return p, nil
}
