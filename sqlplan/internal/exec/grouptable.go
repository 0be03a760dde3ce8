package exec

import (
	"hash/maphash"
	"math/bits"

	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// GroupTable numbers distinct keys from 0, in order of first appearance. NULL
// equals NULL. With no key columns, every row is in group 0.
//
// Readings arrive in runs of one channel and one time bucket, so a batch is
// first cut into runs of equal keys, and only the first row of each is hashed.
type GroupTable struct {
	keys   *vector.Batch
	hashes []uint64
	// slots is open-addressed and at most half full. A slot holds the top half
	// of a hash above one more than a group's number, or 0.
	slots  []uint64
	bytes  int64
	finder GroupFinder
}

// NewGroupTable returns an empty table for keys of the given types.
func NewGroupTable(keys []types.Type) *GroupTable {
	t := &GroupTable{keys: vector.NewBatch(keys), slots: make([]uint64, 16)}
	t.finder.table = t
	return t
}

// Reset forgets every key. It keeps the table's memory, unless most of that went unused.
func (t *GroupTable) Reset() {
	if len(t.slots) > 16*(t.Len()+1) {
		t.slots = make([]uint64, 16)
	}
	clear(t.slots)
	t.keys.Reset()
	t.hashes, t.bytes = t.hashes[:0], 0
}

// Len returns the number of groups.
func (t *GroupTable) Len() int { return t.keys.Len }

// Keys returns the keys, a row a group. It is read-only, and valid until the next Insert.
func (t *GroupTable) Keys() *vector.Batch { return t.keys }

// Bytes estimates the table's memory.
func (t *GroupTable) Bytes() int64 { return t.bytes + wordBytes*int64(len(t.hashes)+len(t.slots)) }

// Insert returns each row's group, adding those that are new. The result is
// valid until the next Insert or Find.
func (t *GroupTable) Insert(keys *vector.Batch) []int32 { return t.finder.groupsOf(keys, true) }

// Find is Insert that adds nothing, and gives -1 for a key that is absent.
func (t *GroupTable) Find(keys *vector.Batch) []int32 { return t.finder.Find(keys) }

// NewFinder returns a finder for one of several goroutines that read a finished table.
func (t *GroupTable) NewFinder() *GroupFinder { return &GroupFinder{table: t} }

// GroupFinder looks keys up in a table. It belongs to one goroutine.
type GroupFinder struct {
	table  *GroupTable
	runs   runCutter
	hashes []uint64
	groups []int32
	key    []byte
}

// Find returns each row's group, or -1. The result is valid until the next call.
func (f *GroupFinder) Find(keys *vector.Batch) []int32 { return f.groupsOf(keys, false) }

func (f *GroupFinder) groupsOf(keys *vector.Batch, insert bool) []int32 {
	f.groups = lists.Sized(f.groups, keys.Len)
	if keys.Len == 0 {
		return f.groups
	}
	t := f.table
	if len(keys.Cols) == 0 && t.Len() > 0 {
		clear(f.groups)
		return f.groups
	}
	if n := len(keys.Cols); (n == 1 || n == 2) && plainInts(keys.Cols[0], t.keys.Cols[0]) && plainInts(keys.Cols[n-1], t.keys.Cols[n-1]) {
		t.groupInts(keys.Cols[0].Ints, keys.Cols[n-1].Ints, f.groups, insert)
		return f.groups
	}
	starts := f.runs.cut(keys)
	f.hash(keys, starts[:len(starts)-1])
	for run, hash := range f.hashes {
		from, to := starts[run], starts[run+1]
		lists.Fill(f.groups[from:to], t.groupOf(keys, int(from), hash, insert))
	}
	return f.groups
}

func plainInts(v, stored *vector.Vector) bool {
	return len(v.Ints) > 0 && len(v.Nulls)+len(stored.Nulls) == 0
}

// groupInts is the commonest case in one loop: one or two columns of integers or
// times, with no NULL. With one column, xs and ys are both it.
func (t *GroupTable) groupInts(xs, ys []int64, groups []int32, insert bool) {
	first, last := t.keys.Cols[0], t.keys.Cols[len(t.keys.Cols)-1]
	xs, ys = xs[:len(groups)], ys[:len(groups)]
	for row := 0; row < len(groups); {
		x, y := xs[row], ys[row]
		hash := mix(hashStart, uint64(x))
		if first != last {
			hash = mix(hash, uint64(y))
		}
		mask, group := uint64(len(t.slots)-1), int32(-1)
		at := hash & mask
		for ; t.slots[at] != 0; at = (at + 1) & mask {
			if g := int32(t.slots[at]) - 1; (t.slots[at]^hash)>>32 == 0 && first.Ints[g] == x && last.Ints[g] == y {
				group = g
				break
			}
		}
		if group < 0 && insert {
			if first.Ints = append(first.Ints, x); first != last {
				last.Ints = append(last.Ints, y)
			}
			t.bytes += wordBytes * int64(len(t.keys.Cols))
			group = t.claim(at, hash)
		}
		for ; row < len(groups) && xs[row] == x && ys[row] == y; row++ {
			groups[row] = group
		}
	}
}

const (
	lowHalf = 1<<32 - 1
	// A table of fewer slots is at most an eighth full, since there a collision costs more than the memory.
	sparseSlots = 1 << 10
)

func (t *GroupTable) groupOf(keys *vector.Batch, row int, hash uint64, insert bool) int32 {
	mask := uint64(len(t.slots) - 1)
	at := hash & mask
	for ; t.slots[at] != 0; at = (at + 1) & mask {
		slot := t.slots[at]
		if group := int(slot&lowHalf) - 1; (slot^hash)>>32 == 0 && sameKey(t.keys.Cols, group, keys.Cols, row) {
			return int32(group)
		}
	}
	if !insert {
		return -1
	}
	for i, v := range keys.Cols {
		if stored := t.keys.Cols[i]; plainInts(v, stored) {
			stored.Ints = append(stored.Ints, v.Ints[row])
			t.bytes += wordBytes
		} else {
			stored.Append(v.Value(row))
			t.bytes += v.Bytes(row, row+1)
		}
	}
	return t.claim(at, hash)
}

// claim gives an empty slot to the key that was just appended.
func (t *GroupTable) claim(at, hash uint64) int32 {
	t.keys.Len++
	t.hashes = append(t.hashes, hash)
	t.slots[at] = hash&^lowHalf | uint64(t.keys.Len)
	if 2*t.keys.Len > len(t.slots) || 8*t.keys.Len > len(t.slots) && len(t.slots) < sparseSlots {
		t.grow()
	}
	return int32(t.keys.Len - 1)
}

func (t *GroupTable) grow() {
	t.slots = make([]uint64, 2*len(t.slots))
	mask := uint64(len(t.slots) - 1)
	for group, hash := range t.hashes {
		at := hash & mask
		for t.slots[at] != 0 {
			at = (at + 1) & mask
		}
		t.slots[at] = hash&^lowHalf | uint64(group+1)
	}
}

func sameKey(a []*vector.Vector, i int, b []*vector.Vector, j int) bool {
	for column, x := range a {
		y := b[column]
		switch xNull, yNull := x.IsNull(i), y.IsNull(j); {
		case xNull || yNull:
			if xNull != yNull {
				return false
			}
		case len(x.Ints) > 0:
			if x.Ints[i] != y.Ints[j] {
				return false
			}
		case len(x.Strings) > 0:
			if x.Strings[i] != y.Strings[j] {
				return false
			}
		case types.Compare(x.Value(i), y.Value(j)) != 0:
			return false
		}
	}
	return true
}

var (
	hashSeed = maphash.MakeSeed()
	// hashStart differs between processes, so that no data collides by design.
	hashStart = maphash.String(hashSeed, "")
)

func mix(hash, word uint64) uint64 {
	high, low := bits.Mul64(hash^word, 0x9e3779b97f4a7c15)
	high, low = bits.Mul64(high^low, 0xd1342543de82ef95)
	return high ^ low
}

func (f *GroupFinder) hash(keys *vector.Batch, rows []int32) {
	f.hashes = lists.Sized(f.hashes, len(rows))
	hashes := f.hashes
	lists.Fill(hashes, hashStart)
	for _, v := range keys.Cols {
		if len(v.Ints) > 0 && len(v.Nulls) == 0 {
			for i, row := range rows {
				hashes[i] = mix(hashes[i], uint64(v.Ints[row]))
			}
			continue
		}
		for i, row := range rows {
			var word uint64
			switch {
			case v.IsNull(int(row)):
				word = hashStart >> 1
			case len(v.Ints) > 0:
				word = uint64(v.Ints[row])
			case len(v.Floats) > 0:
				word = types.FloatKey(v.Floats[row])
			case len(v.Strings) > 0:
				word = maphash.String(hashSeed, v.Strings[row])
			default:
				f.key = v.Objects[row].AppendKey(f.key[:0])
				word = maphash.Bytes(hashSeed, f.key)
			}
			hashes[i] = mix(hashes[i], word)
		}
	}
}

// runCutter cuts batches into runs of rows that are certainly equal.
type runCutter struct{ starts, spare []int32 }

// cut returns where each run starts, and then the number of rows.
func (c *runCutter) cut(keys *vector.Batch) []int32 {
	c.starts = append(c.starts[:0], 0, int32(keys.Len))
	for _, v := range keys.Cols {
		if len(v.Objects) > 0 {
			c.starts = lists.Sized(c.starts, keys.Len+1)
			for i := range c.starts {
				c.starts[i] = int32(i)
			}
			break
		}
		cutAtChanges(c, v.Ints)
		cutAtChanges(c, v.Floats)
		cutAtChanges(c, v.Strings)
		cutAtChanges(c, v.Nulls)
	}
	return c.starts
}

func cutAtChanges[T comparable](c *runCutter, values []T) {
	if len(values) < len(c.starts) {
		return // not in use, or every row is a run already
	}
	cuts := c.spare[:0]
	for run, from := range c.starts[:len(c.starts)-1] {
		cuts = append(cuts, from)
		last := values[from]
		for i, value := range values[from+1 : c.starts[run+1]] {
			if value != last {
				cuts, last = append(cuts, from+1+int32(i)), value
			}
		}
	}
	c.starts, c.spare = append(cuts, int32(len(values))), c.starts
}
