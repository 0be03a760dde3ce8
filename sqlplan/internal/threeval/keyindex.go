package threeval

import (
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// keyMask has a bit for each of the first 64 keys that is exact.
type keyMask uint64

func exactMask(key []nullsem.Value) (mask keyMask) {
	for i, v := range key {
		if v.IsExact() {
			mask |= 1 << i
		}
	}
	return mask
}

// keyIndex finds the entries whose keys may equal a given one: those that agree
// with it wherever both are exact.
type keyIndex struct {
	// part returns one of an entry's keys, if it is exact.
	part   func(entry int32, key int) types.Value
	groups []*maskGroup
	buffer []byte
}

// maskGroup is the entries that are exact in the same keys, hashed on each subset of those that is asked for.
type maskGroup struct {
	mask    keyMask
	entries []int32
	hashed  map[keyMask]map[string][]int32
}

func (x *keyIndex) add(entry int32, mask keyMask) {
	for _, group := range x.groups {
		if group.mask == mask {
			group.entries = append(group.entries, entry)
			return
		}
	}
	x.groups = append(x.groups, &maskGroup{mask: mask, entries: []int32{entry}, hashed: map[keyMask]map[string][]int32{}})
}

// indexKeys returns an index of the keys, by their place in the list.
func indexKeys(keys [][]nullsem.Value) *keyIndex {
	x := &keyIndex{part: func(entry int32, key int) types.Value { return keys[entry][key].Shown() }}
	for i, key := range keys {
		x.add(int32(i), exactMask(key))
	}
	return x
}

// find returns a read-only list.
func (x *keyIndex) find(key []nullsem.Value) []int32 {
	var found []int32
	mask := exactMask(key)
	for _, group := range x.groups {
		shared := mask & group.mask
		table := group.hashed[shared]
		if table == nil {
			table = map[string][]int32{}
			for _, entry := range group.entries {
				hash := string(x.encode(shared, func(i int) types.Value { return x.part(entry, i) }))
				table[hash] = append(table[hash], entry)
			}
			group.hashed[shared] = table
		}
		entries := table[string(x.encode(shared, func(i int) types.Value { return key[i].Shown() }))]
		if found == nil {
			found = entries[:len(entries):len(entries)]
		} else {
			found = append(found, entries...)
		}
	}
	return found
}

func (x *keyIndex) encode(mask keyMask, part func(int) types.Value) []byte {
	x.buffer = x.buffer[:0]
	for i := 0; mask>>i != 0; i++ {
		if mask>>i&1 == 1 {
			x.buffer = part(i).AppendKey(x.buffer)
		}
	}
	return x.buffer
}

// appendKey appends bytes that are equal just for equal exact values.
func appendKey(key []byte, values []nullsem.Value) []byte {
	for _, v := range values {
		key = v.Shown().AppendKey(key)
	}
	return key
}
