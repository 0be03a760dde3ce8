package exec

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// orderKey is a sort key by its position in a batch.
type orderKey struct {
	position               int
	descending, nullsFirst bool
}

func orderOf(keys []plan.SortKey, columns []plan.Column) ([]orderKey, error) {
	order := make([]orderKey, len(keys))
	for i, key := range keys {
		positions, err := positionsOf([]plan.Column{key.Column}, columns)
		if err != nil {
			return nil, err
		}
		order[i] = orderKey{position: positions[0], descending: key.Descending, nullsFirst: key.NullsFirst}
	}
	return order, nil
}

// compare orders row i of x against row j of y.
func (k orderKey) compare(x *vector.Vector, i int, y *vector.Vector, j int) int {
	var order int
	switch xNull, yNull := x.IsNull(i), y.IsNull(j); {
	case xNull && yNull:
		return 0
	case xNull || yNull:
		if xNull == k.nullsFirst {
			return -1
		}
		return 1
	case len(x.Ints) > 0:
		order = cmp.Compare(x.Ints[i], y.Ints[j])
	case len(x.Floats) > 0:
		order = types.CompareFloats(x.Floats[i], y.Floats[j])
	case len(x.Strings) > 0:
		order = cmp.Compare(x.Strings[i], y.Strings[j])
	default:
		order = x.Objects[i].Compare(y.Objects[j])
	}
	if k.descending {
		return -order
	}
	return order
}

func compareRows(order []orderKey, a *vector.Batch, i int, b *vector.Batch, j int) int {
	for _, key := range order {
		x, y := a.Cols[key.position], b.Cols[key.position]
		if plainInts(x, y) && x.Ints[i] == y.Ints[j] {
			continue
		}
		if c := key.compare(x, i, y, j); c != 0 {
			return c
		}
	}
	return 0
}

// prefix returns a word whose order never contradicts the key's.
func (k orderKey) prefix(v *vector.Vector, row int32) uint64 {
	var word uint64
	switch {
	case v.IsNull(int(row)):
		if k.nullsFirst {
			return 0
		}
		return math.MaxUint64
	case len(v.Ints) > 0:
		word = uint64(v.Ints[row]) ^ 1<<63
	case len(v.Floats) > 0:
		word = types.FloatKey(v.Floats[row])
		word ^= uint64(int64(word)>>63) | 1<<63
	case len(v.Strings) > 0:
		var head [wordBytes]byte
		copy(head[:], v.Strings[row])
		word = binary.BigEndian.Uint64(head[:])
	default:
		word = 1
	}
	if k.descending {
		return ^word
	}
	return word
}

type sortEntry struct {
	prefix uint64
	row    int32
}

const (
	sortEntryBytes = 36 // an entry, its spare, and its row in the result
	// radixRows is the fewest rows for which a radix sort beats comparisons.
	radixRows = 256
)

// sorter sorts by one key's prefixes, and then each run of ties by the next key.
// Every step is stable.
type sorter struct {
	query *Query
	rows  *vector.Batch
	// unchecked counts the entries that were sorted since the last look for a cancellation.
	unchecked int
	// The rest are buffers.
	entries, spare []sortEntry
	result         []int32
}

// sortedRows returns the numbers of the rows in order. Ties keep their order.
// The caller counts sortEntryBytes for each.
func (q *Query) sortedRows(rows *vector.Batch, order []orderKey) ([]int32, error) {
	return (&sorter{query: q, rows: rows}).sorted(order)
}

// sorted is sortedRows, with a result that is valid until the next call.
func (s *sorter) sorted(order []orderKey) ([]int32, error) {
	s.entries = lists.Sized(s.entries, s.rows.Len)
	for i := range s.entries {
		s.entries[i].row = int32(i)
	}
	if err := s.sort(s.entries, order); err != nil {
		return nil, err
	}
	s.result = lists.Sized(s.result, s.rows.Len)
	for i, entry := range s.entries {
		s.result[i] = entry.row
	}
	return s.result, nil
}

func (s *sorter) sort(entries []sortEntry, order []orderKey) error {
	if len(entries) < 2 || len(order) == 0 {
		return nil
	}
	if s.unchecked += len(entries); s.unchecked > vector.BatchRows {
		if err := s.query.Err(); err != nil {
			return err
		}
		s.unchecked = 0
	}
	key := order[0]
	v := s.rows.Cols[key.position]
	for i := range entries {
		entries[i].prefix = key.prefix(v, entries[i].row)
	}
	if err := s.sortByPrefix(entries); err != nil {
		return err
	}
	numbers := len(v.Ints)+len(v.Floats) > 0
	for len(entries) > 0 {
		prefix, ties := entries[0].prefix, 1
		for ties < len(entries) && entries[ties].prefix == prefix {
			ties++
		}
		var err error
		switch mayBeNull := len(v.Nulls) > 0 && (prefix == 0 || prefix == math.MaxUint64); {
		case ties == 1:
		case numbers && !mayBeNull:
			err = s.sort(entries[:ties], order[1:])
		default:
			err = s.sortByValue(entries[:ties], order)
		}
		if err != nil {
			return err
		}
		entries = entries[ties:]
	}
	return nil
}

func (s *sorter) sortByValue(entries []sortEntry, order []orderKey) (err error) {
	comparisons := 0
	slices.SortFunc(entries, func(a, b sortEntry) int {
		if comparisons++; err == nil && comparisons%(1<<16) == 0 {
			err = s.query.Err()
		}
		if err != nil {
			return 0 // finish quickly
		}
		if c := compareRows(order, s.rows, int(a.row), s.rows, int(b.row)); c != 0 {
			return c
		}
		return int(a.row - b.row)
	})
	return err
}

func (s *sorter) sortByPrefix(entries []sortEntry) error {
	var differing uint64
	inOrder := true
	for i := 1; i < len(entries); i++ {
		differing |= entries[i].prefix ^ entries[0].prefix
		inOrder = inOrder && entries[i-1].prefix <= entries[i].prefix
	}
	if inOrder {
		return nil
	}
	if len(entries) < radixRows {
		slices.SortFunc(entries, func(a, b sortEntry) int { return cmp.Or(cmp.Compare(a.prefix, b.prefix), int(a.row-b.row)) })
		return nil
	}
	s.spare = lists.Sized(s.spare, len(entries))
	from, to := entries, s.spare
	for shift := 0; shift < 64; shift += 8 {
		if uint8(differing>>shift) == 0 {
			continue
		}
		if err := s.query.Err(); err != nil {
			return err
		}
		var next [256]int
		for _, entry := range from {
			next[uint8(entry.prefix>>shift)]++
		}
		start := 0
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, entry := range from {
			digit := uint8(entry.prefix >> shift)
			to[next[digit]] = entry
			next[digit]++
		}
		from, to = to, from
	}
	copy(entries, from)
	return nil
}

// readSorted returns a reader of the rows in order.
func (q *Query) readSorted(rows *vector.Batch, order []orderKey) (batchReader, error) {
	sorted, err := q.sortedRows(rows, order)
	var gatherer Gatherer
	return func() (*vector.Batch, error) {
		if err := q.Err(); err != nil || len(sorted) == 0 {
			return nil, err
		}
		part := sorted[:min(len(sorted), vector.BatchRows)]
		sorted = sorted[len(part):]
		return gatherer.Rows(rows, part), nil
	}, err
}
