package nullsem

import (
	"slices"

	"lacuna/internal/types"
)

// keyMask has a bit for each of the first 64 keys that is exact.
type keyMask uint64

func exactMask(key []Value) (mask keyMask) {
	for i, v := range key {
		if v.IsExact() {
			mask |= 1 << i
		}
	}
	return mask
}

// KeyIndex finds the entries whose keys may equal a given one: those that agree
// with it wherever both are exact.
type KeyIndex struct {
	// part returns one of an entry's keys, if it is exact.
	part   func(entry int32, key int) types.Value
	groups []*maskGroup
	buffer []byte
}

// maskGroup is the entries that are exact in the same keys, hashed on each subset of those that is asked for.
type maskGroup struct {
	mask    keyMask
	entries []int32
	hashed  []keyTable
}

// keyTable finds entries by the keys in a mask. Those of list i are entries[starts[i]:starts[i+1]], in order.
type keyTable struct {
	mask            keyMask
	lists           map[string]int32
	starts, entries []int32
}

func (x *KeyIndex) tableOf(group *maskGroup, mask keyMask) *keyTable {
	for i := range group.hashed {
		if group.hashed[i].mask == mask {
			return &group.hashed[i]
		}
	}
	// All the keys share one string. Places has where each ends there, and then its list.
	var encoded []byte
	places := make([]int, len(group.entries))
	for i, entry := range group.entries {
		encoded = appendMasked(encoded, mask, func(key int) types.Value { return x.part(entry, key) })
		places[i] = len(encoded)
	}
	t := keyTable{mask: mask, lists: make(map[string]int32, min(len(places), maxPresized)), starts: []int32{0}, entries: make([]int32, len(places))}
	keys, start := string(encoded), 0
	for i, end := range places {
		list, seen := t.lists[keys[start:end]]
		if !seen {
			list, t.starts = int32(len(t.lists)), append(t.starts, 0)
			t.lists[keys[start:end]] = list
		}
		t.starts[list]++
		places[i], start = int(list), end
	}
	for list := range len(t.lists) {
		t.starts[list+1] += t.starts[list]
	}
	for i, list := range slices.Backward(places) {
		t.starts[list]--
		t.entries[t.starts[list]] = group.entries[i]
	}
	group.hashed = append(group.hashed, t)
	return &group.hashed[len(group.hashed)-1]
}

// maxPresized is for the many entries that may have few keys among them.
const maxPresized = 1 << 14

func (x *KeyIndex) add(entry int32, mask keyMask) {
	for _, group := range x.groups {
		if group.mask == mask {
			group.entries = append(group.entries, entry)
			return
		}
	}
	x.groups = append(x.groups, &maskGroup{mask: mask, entries: []int32{entry}})
}

// IndexExact returns an index of some entries whose keys are all exact, and have that many parts.
func IndexExact(entries, parts int, part func(entry int32, key int) types.Value) *KeyIndex {
	x := &KeyIndex{part: part}
	for i := range entries {
		x.add(int32(i), 1<<parts-1)
	}
	return x
}

// IndexKeys returns an index of the keys, by their place in the list.
func IndexKeys(keys [][]Value) *KeyIndex {
	x := &KeyIndex{part: func(entry int32, key int) types.Value { return keys[entry][key].Shown() }}
	for i, key := range keys {
		x.add(int32(i), exactMask(key))
	}
	return x
}

// Find returns the entries that may equal a key, as a list that must not be changed.
func (x *KeyIndex) Find(key []Value) []int32 {
	var found []int32
	mask := exactMask(key)
	for _, group := range x.groups {
		shared := mask & group.mask
		table := x.tableOf(group, shared)
		x.buffer = appendMasked(x.buffer[:0], shared, func(i int) types.Value { return key[i].shown })
		list, ok := table.lists[string(x.buffer)]
		if !ok {
			continue
		}
		entries := table.entries[table.starts[list]:table.starts[list+1]]
		if found == nil {
			found = entries[:len(entries):len(entries)]
		} else {
			found = append(found, entries...)
		}
	}
	return found
}

func appendMasked(encoded []byte, mask keyMask, part func(int) types.Value) []byte {
	for i := 0; mask>>i != 0; i++ {
		if mask>>i&1 == 1 {
			encoded = part(i).AppendKey(encoded)
		}
	}
	return encoded
}

// AppendKey appends bytes that are equal just for equal exact values.
func AppendKey(key []byte, values []Value) []byte {
	for _, v := range values {
		key = v.Shown().AppendKey(key)
	}
	return key
}

// RowIndex is a list of rows with marks of unwatched time, in which to find those that may have a key.
type RowIndex struct {
	Rows []Row
	keys [][]Value
	// index is made when first needed.
	index *KeyIndex
}

// Add lists a row under a key.
func (r *RowIndex) Add(key []Value, row Row) {
	r.Rows, r.keys, r.index = append(r.Rows, row), append(r.keys, key), nil
}

// Find returns the places in Rows of those whose keys agree with one wherever both are exact.
func (r *RowIndex) Find(key []Value) []int32 {
	if len(r.Rows) == 0 {
		return nil
	}
	if r.index == nil {
		r.index = IndexKeys(r.keys)
	}
	return r.index.Find(key)
}

// MayHave is a quick test, by bounds alone, of whether a row may have the key.
func (r *RowIndex) MayHave(key []Value) bool {
	return slices.ContainsFunc(r.Find(key), func(at int32) bool { return MayBeSame(r.keys[at], key) })
}

// WithKey returns the rows, each present only in the worlds where it has the key. It leaves out strangers.
func (r *RowIndex) WithKey(key []Value) (rows []Row) {
	for _, i := range r.Find(key) {
		if row, same := r.Rows[i], AllSame(r.keys[i], key); row.IsStranger() {
			rows = append(rows, row.Meeting(same)...)
		} else if row, ok := row.Where(same); ok {
			rows = append(rows, row)
		}
	}
	return slices.DeleteFunc(rows, Row.IsStranger)
}

// BlameFor reports whether a row may have the key, and for which channels' unwatched time.
func (r *RowIndex) BlameFor(key []Value) (blame Blame, found bool) {
	for _, row := range r.WithKey(key) {
		blame, found = blame.Union(row.UnwatchedBlame()), true
	}
	return blame, found
}
