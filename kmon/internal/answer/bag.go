package answer

import (
	"maps"
	"slices"

	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/synopsis"
)

// Bag counts rows, up and down. It tells apart values that print differently, such as 1.0 and 1.00.
type Bag struct {
	columns []types.Type
	rows    map[string]tally
	added   int64
	bytes   int64
	key     []byte
}

// tally is a row's count, and its place in the order in which rows first came.
type tally struct{ count, order int64 }

const entryBytes = 48

// NewBag returns an empty bag.
func NewBag(columns []types.Type) *Bag { return &Bag{columns: columns, rows: map[string]tally{}} }

func readRow(batch *vector.Batch, data []byte) (rest []byte, err error) {
	for _, column := range batch.Cols {
		var value types.Value
		if value, data, err = types.ReadStored(column.Type, data); err != nil {
			return nil, err
		}
		column.Append(value)
	}
	batch.Len++
	return data, nil
}

// Add counts each row of a batch sign times.
func (b *Bag) Add(batch *vector.Batch, sign int64) {
	for row := range batch.Len {
		b.key = synopsis.AppendRow(b.key[:0], batch, row)
		b.count(string(b.key), sign)
	}
}

func (b *Bag) count(key string, by int64) {
	t, known := b.rows[key]
	if b.added++; !known {
		t.order, b.bytes = b.added, b.bytes+entryBytes+int64(len(key))
	}
	if t.count += by; t.count == 0 {
		delete(b.rows, key)
		b.bytes -= entryBytes + int64(len(key))
	} else {
		b.rows[key] = t
	}
}

// cancel takes one off the count of a row, if it is positive.
func (b *Bag) cancel(batch *vector.Batch, row int) bool {
	b.key = synopsis.AppendRow(b.key[:0], batch, row)
	if b.rows[string(b.key)].count <= 0 {
		return false
	}
	b.count(string(b.key), -1)
	return true
}

// Minus returns the bag that turns other into b.
func (b *Bag) Minus(other *Bag) *Bag {
	difference := b.clone()
	for _, key := range other.keys() {
		difference.count(key, -other.rows[key].count)
	}
	return difference
}

func (b *Bag) clone() *Bag {
	return &Bag{columns: b.columns, rows: maps.Clone(b.rows), added: b.added, bytes: b.bytes}
}

func (b *Bag) keys() []string {
	return slices.SortedFunc(maps.Keys(b.rows), func(x, y string) int { return int(b.rows[x].order - b.rows[y].order) })
}

// Send emits the copies of the rows whose counts have the given sign, in the order that they came.
func (b *Bag) Send(sign int64, emit func(*vector.Batch) error) error {
	batch := vector.NewBatch(b.columns)
	for _, key := range b.keys() {
		for range b.rows[key].count * sign {
			if _, err := readRow(batch, []byte(key)); err != nil {
				return err
			}
			if err := flushAt(vector.BatchRows, batch, emit); err != nil {
				return err
			}
		}
	}
	return flushAt(1, batch, emit)
}

// flushAt emits and empties a batch that has at least so many rows.
func flushAt(rows int, batch *vector.Batch, emit func(*vector.Batch) error) error {
	if batch.Len < rows {
		return nil
	}
	defer batch.Reset()
	return emit(batch)
}

// Bytes estimates the bag's memory.
func (b *Bag) Bytes() int64 { return b.bytes }
