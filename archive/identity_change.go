package archive

import (
	"maps"
	"slices"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Resends are merged as they are written, and cannot be parted again. So the options that
// say what a resend is may change only if the stored readings are what the new ones would
// have made of them.

// countsAs reports whether two definitions take the same numbers, and the same resends.
func (d *definition) countsAs(next *definition) bool {
	return !d.layout.Numbered || !next.layout.Numbered || d.repeatWindow() == next.repeatWindow() && d.stream.Modulus == next.stream.Modulus
}

// checkCounting fails if the readings that were stored under old do not suit next.
func (s *snap) checkCounting(old, next *definition) error {
	stream := s.RelationByID(old.relation.ID)
	if stream == nil {
		return nil
	}
	columns := append([]int{old.stream.Time, old.stream.Sequence, resendsInScan}, old.stream.Key...)
	scan, err := s.Scan(stream, ScanSpec{Columns: columns, Channels: s.Channels(stream), From: catalog.Always, To: catalog.Forever})
	if err != nil {
		return err
	}
	c := countingCheck{next: next, was: old.repeatWindow(), window: next.repeatWindow(), seen: map[int64]int64{}}
	reader := scan.NewCursor()
	for part := 0; part < scan.Parts() && err == nil; part++ {
		err = reader.Read(part, nil, c.read)
	}
	return err
}

// countingCheck reads batches of the time, the number, the resends and then the key.
type countingCheck struct {
	next        *definition
	was, window int64
	key, row    []types.Value
	// seen has when each of the channel's recent numbers last came. It is pruned when it outgrows limit.
	seen  map[int64]int64
	limit int
}

func (c *countingCheck) read(batch *vector.Batch) error {
	keys := &vector.Batch{Cols: batch.Cols[resendColumn+1:], Len: batch.Len}
	for row := range batch.Len {
		if c.row = keys.Row(row, c.row); slices.CompareFunc(c.row, c.key, types.Compare) != 0 {
			c.key = slices.Clone(c.row)
			clear(c.seen)
		}
		s := sightingOf(batch, row, true)
		before, again := c.seen[s.number]
		switch modulus := c.next.stream.Modulus; {
		case modulus > 0 && (s.number < 0 || s.number >= modulus):
			return c.refuse(s, "is outside the modulus")
		case c.window < c.was && s.last-s.first > c.window:
			return c.refuse(s, "was merged with a copy that came "+elapsed(s.last-s.first)+" later")
		case again && c.was < s.first-before && s.first-before <= c.window:
			return c.refuse(s, "would be a resend of the one "+elapsed(s.first-before)+" before it")
		}
		if c.seen[s.number] = s.last; len(c.seen) > c.limit {
			maps.DeleteFunc(c.seen, func(_, last int64) bool { return s.first-last > c.window })
			c.limit = 2*len(c.seen) + streamRunRows
		}
	}
	return nil
}

func elapsed(micros int64) string { return (time.Duration(micros) * time.Microsecond).String() }

func (c *countingCheck) refuse(s sighting, why string) error {
	stream, row := c.next.stream, make([]types.Value, len(c.next.stored))
	for i, column := range stream.Key {
		row[column] = c.key[i]
	}
	row[stream.Time], row[stream.Sequence] = types.NewInt(s.first), types.NewInt(s.number)
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the change does not suit the readings that stream %q has stored", c.next.relation.Name).
		WithDetail("Reading %s %s.", c.next.describeKey(append(slices.Clone(stream.Key), stream.Time, stream.Sequence), row), why).
		WithHint("Delete such readings first, or create a new stream and fill it with INSERT ... SELECT.")
}
