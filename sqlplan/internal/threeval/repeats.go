package threeval

import (
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// maxWatched is how many candidates' values are worth listing before the sure rows are read.
const maxWatched = 1 << 20

// certainRows remembers the values of certain rows, so that a candidate that
// repeats one can be left out. It hashes only the candidates' values, if those are the fewer.
type certainRows struct {
	table  *exec.GroupTable
	memory *exec.Memory
	bytes  int64
	one    *vector.Batch
	shown  []types.Value
	// seen has an entry for each key in table.
	seen []bool
	// watching is whether table already holds every key that will be asked about.
	watching bool
	// pending holds the rows that came before the candidates were known, and waiting counts them.
	pending *exec.Spool
	waiting int64
	// gaps are certain rows with a Series, which are too long to list.
	gaps []nullsem.Row
}

func (b *builder) newCertainRows(columns []plan.Column, memory *exec.Memory) *certainRows {
	return &certainRows{table: exec.NewGroupTable(plan.TypesOf(columns)), memory: memory, one: exec.NewBatch(columns), pending: b.NewSpool(plan.TypesOf(columns))}
}

// watchOnly says that no other candidates will come. It does nothing if they have more than so many slots.
func (c *certainRows) watchOnly(candidates []answer, most int64) error {
	var slots nullsem.Count
	for _, a := range candidates {
		slots = slots.Plus(nullsem.Exactly(a.Slots))
	}
	if slots.Max > most {
		return nil
	}
	for _, a := range candidates {
		for slot := range a.Slots {
			c.table.Insert(c.batchOf(a.Part(slot, slot+1).Values))
			if err := c.grow(); err != nil {
				return err
			}
		}
	}
	c.watching = true
	return nil
}

func (c *certainRows) batchOf(values []nullsem.Value) *vector.Batch {
	c.one.Reset()
	c.shown = nullsem.ShownValues(values, c.shown)
	c.one.AppendRow(c.shown)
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
	if c.watching {
		return c.index(batch)
	}
	c.waiting += int64(batch.Len)
	return c.pending.Add(&vector.Batch{Cols: batch.Cols[:len(c.one.Cols)], Len: batch.Len})
}

// settle must be called before has, with all the candidates.
func (c *certainRows) settle(candidates []answer) error {
	defer c.pending.Reset()
	if !c.watching {
		if err := c.watchOnly(candidates, c.waiting); err != nil {
			return err
		}
	}
	if err := c.pending.Finish(); err != nil {
		return err
	}
	return c.pending.Run([]exec.Sink{c.index})
}

// reset readies it for another run.
func (c *certainRows) reset() {
	c.table.Reset()
	c.pending.Reset()
	c.bytes, c.waiting, c.seen, c.watching, c.gaps = 0, 0, c.seen[:0], false, nil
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
