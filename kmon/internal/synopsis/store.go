package synopsis

import (
	"math/bits"
	"slices"
	"strings"

	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// State is the part of its synopsis that a tuple is in. The third part, No, is never stored.
type State uint8

const (
	// Unknown has not yet been in a joined row.
	Unknown State = iota
	// Yes has.
	Yes
	// Deleted is gone, and waits for the next Compact.
	Deleted
)

// Store holds tuples in columns, in order of arrival, with hash indexes. Tuples that
// are deleted or too old are passed over until Compact removes them.
type Store struct {
	Rows   *vector.Batch
	States []State
	// Marks are further columns, for the caller's use.
	Marks [][]uint32
	// From is the oldest time in the window. Unless it is catalog.Always, column 0 is the time.
	From    int64
	indexes []index
	keys    Keys
}

// index chains the rows of each bucket, newest first. A link is a row plus one.
type index struct {
	columns     []int
	heads, next []int32
}

// Pairs lists matches: the place of a key among those sought, and a row that has it.
type Pairs struct{ Sought, Rows []int32 }

// NewStore returns an empty store.
func NewStore(columns []types.Type, indexes [][]int, marks int) *Store {
	s := &Store{Rows: vector.NewBatch(columns), Marks: make([][]uint32, marks), From: catalog.Always}
	for _, key := range indexes {
		s.indexes = append(s.indexes, index{columns: key, heads: make([]int32, 1)})
	}
	return s
}

// Append adds tuples, Unknown and with zero marks.
func (s *Store) Append(batch *vector.Batch) {
	first := s.Rows.Len
	s.Rows.AppendRange(batch, 0, batch.Len)
	for _, column := range s.Rows.Cols {
		// A decoded string may share its memory with its whole block.
		for i := first; i < len(column.Strings); i++ {
			column.Strings[i] = strings.Clone(column.Strings[i])
		}
	}
	s.States = append(s.States, make([]State, batch.Len)...)
	for i := range s.Marks {
		s.Marks[i] = append(s.Marks[i], make([]uint32, batch.Len)...)
	}
	for i := range s.indexes {
		if x := &s.indexes[i]; s.Rows.Len > 2*len(x.heads) {
			s.reindex(x)
		} else {
			s.link(x, first)
		}
	}
}

func (s *Store) reindex(x *index) {
	if size := 1 << bits.Len(uint(s.Rows.Len)); size == len(x.heads) {
		clear(x.heads)
	} else {
		x.heads = make([]int32, size)
	}
	x.next = trimmed(x.next[:min(len(x.next), s.Rows.Len)])[:0]
	s.link(x, 0)
}

func (s *Store) link(x *index, first int) {
	mask := uint64(len(x.heads) - 1)
	for ; first < s.Rows.Len; first += vector.BatchRows {
		s.keys.Of(s.Rows, x.columns, first, min(first+vector.BatchRows, s.Rows.Len))
		for i, hash := range s.keys.Hashes {
			head := &x.heads[hash&mask]
			x.next = append(x.next, *head)
			*head = int32(first + i + 1)
		}
	}
	clear(s.keys.Columns)
}

// Live reports whether a row is in the window and not deleted.
func (s *Store) Live(row int32) bool {
	return s.States[row] != Deleted && (s.From == catalog.Always || s.Rows.Cols[0].Ints[row] >= s.From)
}

// Match finds the live tuples that have each of some keys. It gathers them in pairs, and
// calls emit whenever that is full and at the end, unless there are none.
func (s *Store) Match(index int, keys *Keys, pairs *Pairs, emit func() error) error {
	x := &s.indexes[index]
	mask := uint64(len(x.heads) - 1)
	var stored, sought []int64
	if len(x.columns) == 1 {
		stored, sought = s.Rows.Cols[x.columns[0]].Ints, keys.Columns[0].Ints
	}
	pairs.Sought, pairs.Rows = pairs.Sought[:0], pairs.Rows[:0]
	for i, hash := range keys.Hashes {
		for row := x.heads[hash&mask] - 1; row >= 0; row = x.next[row] - 1 {
			if len(sought) > 0 && stored[row] != sought[i] || len(sought) == 0 && !s.hasKey(x, row, keys, i) || !s.Live(row) {
				continue
			}
			pairs.Sought, pairs.Rows = append(pairs.Sought, int32(i)), append(pairs.Rows, row)
			if len(pairs.Rows) == vector.BatchRows {
				if err := emit(); err != nil {
					return err
				}
				pairs.Sought, pairs.Rows = pairs.Sought[:0], pairs.Rows[:0]
			}
		}
	}
	if len(pairs.Rows) == 0 {
		return nil
	}
	return emit()
}

func (s *Store) hasKey(x *index, row int32, keys *Keys, i int) bool {
	for c, column := range x.columns {
		if types.Compare(s.Rows.Cols[column].Value(int(row)), keys.Columns[c].Value(i)) != 0 {
			return false
		}
	}
	return true
}

// Find calls visit with the live tuples that have key i, newest first, until it returns false.
func (s *Store) Find(index int, keys *Keys, i int, visit func(row int32) bool) {
	x := &s.indexes[index]
	for row := x.heads[keys.Hashes[i]&uint64(len(x.heads)-1)] - 1; row >= 0; row = x.next[row] - 1 {
		if s.Live(row) && s.hasKey(x, row, keys, i) && !visit(row) {
			return
		}
	}
}

// Delete removes one copy of each of some tuples, if the store has one. It walks each
// chain once, since many tuples may have the same key.
func (s *Store) Delete(batch *vector.Batch) {
	x := &s.indexes[0]
	s.keys.Of(batch, x.columns, 0, batch.Len)
	copies, inChain := map[string]int{}, map[uint64]int{}
	var tuple []byte
	for i, hash := range s.keys.Hashes {
		tuple = AppendRow(tuple[:0], batch, i)
		copies[string(tuple)]++
		inChain[hash&uint64(len(x.heads)-1)]++
	}
	for chain, left := range inChain {
		for link := &x.heads[chain]; *link > 0 && left > 0; {
			row := *link - 1
			if tuple = AppendRow(tuple[:0], s.Rows, int(row)); copies[string(tuple)] == 0 {
				link = &x.next[row]
				continue
			}
			// It leaves this chain at once, or a key that is often updated would clog it.
			s.States[row], *link = Deleted, x.next[row]
			copies[string(tuple)]--
			left--
		}
	}
}

// Compact keeps only the listed rows, which ascend, and numbers them anew.
func (s *Store) Compact(rows []int32) {
	for _, column := range s.Rows.Cols {
		column.Ints, column.Floats, column.Nulls = keep(column.Ints, rows), keep(column.Floats, rows), keep(column.Nulls, rows)
		column.Strings, column.Objects = keep(column.Strings, rows), keep(column.Objects, rows)
	}
	s.Rows.Len, s.States = len(rows), keep(s.States, rows)
	for i := range s.Marks {
		s.Marks[i] = keep(s.Marks[i], rows)
	}
	for i := range s.indexes {
		s.reindex(&s.indexes[i])
	}
}

func keep[T any](values []T, rows []int32) []T {
	if len(values) == 0 {
		return values
	}
	for i, row := range rows {
		values[i] = values[row]
	}
	clear(values[len(rows):])
	return trimmed(values[:len(rows)])
}

// trimmed gives back memory once most of it is unused.
func trimmed[T any](values []T) []T {
	if cap(values) > 2*len(values)+vector.BatchRows {
		return slices.Clone(values)
	}
	return values
}

// Count returns how many live tuples are Yes and how many Unknown.
func (s *Store) Count() (yes, unknown int64) {
	for row, state := range s.States {
		if !s.Live(int32(row)) {
			continue
		}
		if state == Yes {
			yes++
		} else {
			unknown++
		}
	}
	return yes, unknown
}

// Bytes estimates the store's memory.
func (s *Store) Bytes() int64 {
	total := cap(s.States)
	for _, marks := range s.Marks {
		total += 4 * cap(marks)
	}
	for _, x := range s.indexes {
		total += 4 * (cap(x.heads) + cap(x.next))
	}
	return int64(total) + Bytes(s.Rows)
}
