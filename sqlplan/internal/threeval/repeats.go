package threeval

import (
	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// maxWatched is how many candidates' values are worth listing before the sure rows are read.
const maxWatched = 1 << 20

// maxPending is how many certain rows may wait to be hashed.
const maxPending = 2 * vector.BatchRows

// certainRows remembers the values of certain rows, so that a candidate that
// repeats one can be left out. If the candidates come first it remembers only theirs.
type certainRows struct {
	table  *exec.GroupTable
	memory *exec.Memory
	bytes  int64
	one    *vector.Batch
	// seen has an entry for each key in table.
	seen []bool
	// watching is whether table already holds every key that will be asked about.
	watching bool
	// pending holds rows that are not yet in table, since most results have no candidate to look up.
	pending *vector.Batch
	// gaps are certain rows with a Series, which are too long to list.
	gaps []nullsem.Row
}

func newCertainRows(columns []plan.Column, memory *exec.Memory) *certainRows {
	return &certainRows{table: exec.NewGroupTable(plan.TypesOf(columns)), memory: memory, one: exec.NewBatch(columns), pending: exec.NewBatch(columns)}
}

// watchOnly says that no other candidates will come.
func (c *certainRows) watchOnly(candidates []answer) error {
	var slots nullsem.Count
	for _, a := range candidates {
		slots = slots.Plus(nullsem.Exactly(a.Slots))
	}
	if slots.Max > maxWatched {
		return nil
	}
	if err := c.settle(); err != nil {
		return err
	}
	for _, a := range candidates {
		for slot := range a.Slots {
			c.table.Insert(c.batchOf(a.Part(slot, slot+1).Values))
		}
	}
	c.watching = true
	return c.grow()
}

func (c *certainRows) batchOf(values []nullsem.Value) *vector.Batch {
	c.one.Reset()
	c.one.AppendRow(nullsem.ShownValues(values, nil))
	return c.one
}

func (c *certainRows) grow() error {
	c.seen = append(c.seen, make([]bool, c.table.Len()-len(c.seen))...)
	grown := c.table.Bytes() - c.bytes
	c.bytes += grown
	return c.memory.Grow(grown)
}

func (c *certainRows) add(batch *vector.Batch) error {
	if c.watching && len(c.seen) == 0 {
		return nil
	}
	if c.watching || batch.Len+c.pending.Len > maxPending {
		return c.index(batch)
	}
	c.pending.AppendRange(batch, 0, batch.Len)
	return nil
}

// settle must be called before has.
func (c *certainRows) settle() error {
	defer c.pending.Reset()
	return c.index(c.pending)
}

// reset readies it for another run.
func (c *certainRows) reset() {
	c.table.Reset()
	c.pending.Reset()
	c.bytes, c.seen, c.watching, c.gaps = 0, c.seen[:0], false, nil
}

func (c *certainRows) index(batch *vector.Batch) error {
	keys, find := &vector.Batch{Cols: batch.Cols[:len(c.one.Cols)], Len: batch.Len}, c.table.Insert
	if c.watching {
		find = c.table.Find
	}
	groups := find(keys)
	err := c.grow()
	for _, group := range groups {
		if group >= 0 {
			c.seen[group] = true
		}
	}
	return err
}

func (c *certainRows) addRow(row nullsem.Row) error {
	if row.Slots > maxHashedSlots {
		c.gaps = append(c.gaps, row)
		return nil
	}
	for slot := range row.Slots {
		if err := c.add(c.batchOf(row.Part(slot, slot+1).Values)); err != nil {
			return err
		}
	}
	return nil
}

func (c *certainRows) has(values []nullsem.Value) bool {
	if group := c.table.Find(c.batchOf(values))[0]; group >= 0 && int(group) < len(c.seen) && c.seen[group] {
		return true
	}
	found, width := false, len(c.one.Cols)
	for _, gap := range c.gaps {
		// Neither function fails.
		_ = nullsem.Cut(gap, func(part nullsem.Row) (nullsem.Value, bool, error) {
			same := nullsem.AllSame(part.Values[:width], values[:width])
			return same, same.Varies(), nil
		}, func(_ nullsem.Row, same nullsem.Value) error {
			found = found || same.MustBeTrue()
			return nil
		})
	}
	return found
}
