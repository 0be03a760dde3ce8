package exec

import (
	"sort"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// cutRows is how many rows are worth handling together. More would only leave the processor's cache.
const cutRows = 1 << 13

// partitionCutter takes rows that are sorted by a window's partition, and passes on a few whole partitions at a time.
type partitionCutter struct {
	b    *Builder
	keys []orderKey
	use  Sink
	// long, if set, takes each partition that does not fit in memory.
	long func(*Spool) error
	// rowBytes is what use takes for each row.
	rowBytes int64

	// rows take bytes. If spilled is set, the partition is there, and rows has just one of its rows.
	rows    *vector.Batch
	bytes   int64
	memory  *Memory
	spilled *Spool
}

func (b *Builder) newPartitionCutter(columns []types.Type, keys []orderKey, rowBytes int64, use Sink) *partitionCutter {
	return &partitionCutter{b: b, keys: keys, use: use, rowBytes: rowBytes, rows: vector.NewBatch(columns), memory: b.NewMemory()}
}

// InPartitions returns an operator that sorts input as a window does, and gives its rows in batches of whole
// partitions, however long. Their memory is counted, with rowBytes more a row, and the sink may change them.
func (b *Builder) InPartitions(input Operator, columns, partition []plan.Column, order []plan.SortKey, rowBytes int64) (Operator, error) {
	keys, err := orderOf(WindowOrder(partition, order), columns)
	all := b.newExternalSort(plan.TypesOf(columns), keys)
	return OperatorFunc(func(sinks []Sink) error {
		defer all.reset()
		if err := input.Run([]Sink{all.add}); err != nil {
			return err
		}
		return b.newPartitionCutter(all.columns, keys[:len(partition)], rowBytes, sinks[0]).run(all.each)
	}), err
}

func (c *partitionCutter) run(sorted func(Sink) error) error {
	defer c.reset()
	if err := sorted(c.add); err != nil {
		return err
	}
	return c.flush()
}

func (c *partitionCutter) reset() {
	if c.spilled != nil {
		c.spilled.Reset()
	}
	c.rows, c.bytes, c.spilled = emptied(c.rows, c.memory), 0, nil
}

func (c *partitionCutter) add(batch *vector.Batch) error {
	if c.spilled != nil || c.rows.Len >= cutRows {
		end := sort.Search(batch.Len, func(row int) bool { return compareRows(c.keys, batch, row, c.rows, c.rows.Len-1) > 0 })
		if end < batch.Len {
			if err := c.hold(batch.Slice(0, end)); err != nil {
				return err
			}
			if err := c.flush(); err != nil {
				return err
			}
			batch = batch.Slice(end, batch.Len)
		}
	}
	return c.hold(batch)
}

func (c *partitionCutter) hold(batch *vector.Batch) error {
	if c.spilled != nil {
		return c.spilled.Add(batch)
	}
	c.rows.AppendRange(batch, 0, batch.Len)
	c.bytes += BatchBytes(batch)
	size := withSlack(c.bytes) + c.rowBytes*int64(c.rows.Len)
	if fits, err := c.b.Fits(c.memory, max(0, size-workingBytes)); fits || err != nil {
		return err
	}
	all := c.rows
	last := sort.Search(all.Len, func(row int) bool { return compareRows(c.keys, all, row, all, all.Len-1) == 0 })
	switch {
	case last > 0:
		if err := c.use(all.Slice(0, last)); err != nil {
			return err
		}
		c.rows, c.bytes = vector.NewBatch(typesIn(all)), 0
		return c.hold(all.Slice(last, all.Len))
	case c.long == nil:
		return MustFit(c.memory, size)
	}
	c.rows, c.spilled = vector.NewBatch(typesIn(all)), c.b.NewSpool(typesIn(all))
	c.rows.AppendRange(all, 0, 1)
	c.memory.Release()
	return c.spilled.Spill(all)
}

func (c *partitionCutter) flush() error {
	defer c.reset()
	switch {
	case c.spilled != nil:
		if err := c.spilled.Finish(); err != nil {
			return err
		}
		return c.long(c.spilled)
	case c.rows.Len > 0:
		return c.use(c.rows)
	}
	return nil
}
