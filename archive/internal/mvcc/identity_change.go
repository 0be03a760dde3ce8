package mvcc

import (
	"maps"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Resends are merged as they are written, and cannot be parted again. So the options that
// say what a resend is may change only if the stored readings are what the new ones would
// have made of them.

// CountsAs reports whether two definitions take the same numbers, and the same resends.
func (d *Definition) CountsAs(next *Definition) bool {
	return !d.Layout.Numbered || !next.Layout.Numbered || d.repeatWindow() == next.repeatWindow() && d.Stream.Modulus == next.Stream.Modulus
}

// CheckAlteration fails if a relation's rows in a snapshot, which were stored under old, do not suit next.
func CheckAlteration(s archive.Snapshot, old, next *Definition) error {
	relation := s.RelationByID(old.Relation.ID)
	switch {
	case relation == nil:
	case !old.StoresAs(next):
		if count, err := s.Count(relation); err != nil || count == 0 {
			return err
		}
		return sqlerr.Unsupported("changing the key, time, sequence or a column's type of %q while it holds data", next.Relation.Name)
	case !old.CountsAs(next):
		c := countingCheck{next: next, was: old.repeatWindow(), window: next.repeatWindow(), seen: map[int64]int64{}}
		return archive.ScanAll(s, relation, append([]int{old.Stream.Time, old.Stream.Sequence, resendsInScan}, old.Stream.Key...), c.read)
	}
	return nil
}

// countingCheck reads batches of the time, the number, the resends and then the key.
type countingCheck struct {
	next        *Definition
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
		switch modulus := c.next.Stream.Modulus; {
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
	stream, row := c.next.Stream, make([]types.Value, len(c.next.stored))
	for i, column := range stream.Key {
		row[column] = c.key[i]
	}
	row[stream.Time], row[stream.Sequence] = types.NewInt(s.first), types.NewInt(s.number)
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the change does not suit the readings that stream %q has stored", c.next.Relation.Name).
		WithDetail("Reading %s %s.", c.next.describeKey(append(slices.Clone(stream.Key), stream.Time, stream.Sequence), row), why).
		WithHint("Delete such readings first, or create a new stream and fill it with INSERT ... SELECT.")
}
