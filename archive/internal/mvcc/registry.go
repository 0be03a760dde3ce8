package mvcc

import (
	"bytes"
	"hash/maphash"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// SkipRow marks a row that is not to be written.
const SkipRow = archive.ChannelID(math.MaxUint32)

// Registry hands out a relation's channel ids and row ids. It is outside transactions,
// so that two which meet the same new key agree on its id. A channel is visible only
// in the snapshots that have its part or its declaration.
type Registry struct {
	Version version
	lastRow atomic.Int64
	// resolved is the last id that Resolve gave, where the next write is likely to go on.
	resolved atomic.Uint32

	mu sync.RWMutex
	// keys is by id, and has each key as the state of a new channel. After a restart, ids that were never committed are holes, which are nil.
	keys []*ChannelState
	// slots is a hash table with linear probing, of which count are in use. Unlike a map it needs no second copy of the keys.
	slots []keySlot
	count int
}

// keySlot is empty if its hash is 0.
type keySlot struct {
	hash uint32
	id   archive.ChannelID
}

var keySeed = maphash.MakeSeed()

func NewRegistry() *Registry { return &Registry{Version: NewVersion(), slots: make([]keySlot, 2)} }

// AppendKey appends bytes that are equal just when keys are.
func AppendKey(dst []byte, key []types.Value) []byte {
	dst = append(dst, 0)
	for _, value := range key {
		dst = value.AppendKey(dst)
	}
	return dst
}

func hashOf(key []types.Value) uint32 {
	var hash uint64
	for i := range key {
		switch value := &key[i]; value.Rep() {
		case types.RepInt:
			hash = 31*hash + maphash.Comparable(keySeed, value.Int())
		case types.RepString:
			hash = 31*hash + maphash.String(keySeed, value.Str())
		default:
			hash = 31*hash + maphash.Bytes(keySeed, value.AppendKey(make([]byte, 0, 16)))
		}
	}
	return uint32(hash) | 1<<31
}

func sameValue(a, b types.Value) bool {
	if a.Rep() == types.RepString {
		return b.Rep() == types.RepString && a.Str() == b.Str()
	}
	return a.Rep() == b.Rep() && types.Compare(a, b) == 0
}

// slot returns the one that has a key, or the empty one where it belongs.
func (r *Registry) slot(key []types.Value, hash uint32) *keySlot {
	for at := hash; ; at++ {
		s := &r.slots[int(at)&(len(r.slots)-1)]
		if s.hash == 0 || s.hash == hash && slices.EqualFunc(r.keys[s.id].Key, key, sameValue) {
			return s
		}
	}
}

func (r *Registry) Find(key []types.Value) (archive.ChannelID, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	s := r.slot(key, hashOf(key))
	return s.id, s.hash != 0
}

// Len returns one more than the highest id.
func (r *Registry) Len() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.keys)
}

// Key returns the key of an id, and whether there is one.
func (r *Registry) Key(id archive.ChannelID) ([]types.Value, bool) {
	if state := r.newState(id); state != nil {
		return state.Key, true
	}
	return nil, false
}

// newState returns the state with which the channel of an id begins, or nil.
func (r *Registry) newState(id archive.ChannelID) *ChannelState {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if int(id) >= len(r.keys) {
		return nil
	}
	return r.keys[id]
}

// recentKeys has, by hash, the keys that were last registered. A source gives the same tags to all its
// metrics, so their streams share the key's memory, and a write finds it in the processor's cache.
var recentKeys [1024]atomic.Pointer[ChannelState]

// shared returns a new channel's state: the recent one with the very same key, or else what own makes.
func shared(key []types.Value, hash uint32, own func() *ChannelState) *ChannelState {
	slot := &recentKeys[int(hash%uint32(len(recentKeys)))]
	if recent := slot.Load(); recent != nil && slices.EqualFunc(recent.Key, key, identicalValue) {
		return recent
	}
	state := own()
	slot.Store(state)
	return state
}

// identicalValue tells 1.0 from 1.00, and may be false of objects that nothing tells apart.
func identicalValue(a, b types.Value) bool {
	if a == b || a.Rep() != types.RepObject || b.Rep() != types.RepObject {
		return a == b
	}
	_, aIsJSON := a.Object().(*types.JSONValue)
	_, bIsJSON := b.Object().(*types.JSONValue)
	return aIsJSON && bIsJSON && bytes.Equal(types.AppendStored(nil, a), types.AppendStored(nil, b))
}

// Register returns a key's id, or SkipRow if it would be one more than limit.
func (r *Registry) Register(key []types.Value, limit int) archive.ChannelID {
	r.mu.Lock()
	defer r.mu.Unlock()
	hash := hashOf(key)
	if s := r.slot(key, hash); s.hash != 0 {
		return s.id
	}
	if r.count >= limit {
		return SkipRow
	}
	id := archive.ChannelID(len(r.keys))
	r.put(id, hash, shared(key, hash, func() *ChannelState {
		owned := make([]types.Value, len(key))
		for i, value := range key {
			if owned[i] = value; value.Rep() == types.RepString {
				owned[i] = types.NewString(strings.Clone(value.Str())) // not a piece of some large input
			}
		}
		return &ChannelState{Key: owned}
	}))
	return id
}

// restore gives a state's key an id, while loading, and returns the state to keep.
func (r *Registry) restore(id archive.ChannelID, state *ChannelState) *ChannelState {
	hash, isNew := hashOf(state.Key), state.equal(&ChannelState{}) && state.Revisions.Serial == 0 && len(state.Revisions.List) == 0
	first := shared(state.Key, hash, func() *ChannelState {
		if isNew {
			return state
		}
		return &ChannelState{Key: state.Key}
	})
	if r.put(id, hash, first); isNew {
		return first
	}
	return state
}

func (r *Registry) put(id archive.ChannelID, hash uint32, state *ChannelState) {
	for int(id) >= len(r.keys) {
		r.keys = append(r.keys, nil)
	}
	if 4*(r.count+1) > 3*len(r.slots) {
		r.grow()
	}
	s := r.slot(state.Key, hash)
	if s.hash == 0 {
		r.count++
	}
	r.keys[id], *s = state, keySlot{hash, id}
}

func (r *Registry) grow() {
	old := r.slots
	r.slots = make([]keySlot, 2*len(old))
	mask := len(r.slots) - 1
	for _, s := range old {
		if s.hash != 0 {
			at := int(s.hash) & mask
			for r.slots[at].hash != 0 {
				at = (at + 1) & mask
			}
			r.slots[at] = s
		}
	}
}

// Resolve sets the id of each row that is not SkipRow yet, and calls full for those
// that would pass the limit.
func (r *Registry) Resolve(keys []*vector.Vector, ids []archive.ChannelID, limit int, full func(row int)) {
	var integers []int64
	if len(keys) == 1 {
		integers = keys[0].Ints
	}
	var buffer [16]types.Value
	last := archive.ChannelID(r.resolved.Load())
	defer func() { r.resolved.Store(uint32(last)) }()
	r.mu.RLock()
	defer r.mu.RUnlock()
	for row := 0; row < len(ids); row++ {
		if ids[row] == SkipRow {
			continue
		}
		if len(integers) > 0 {
			if id, ok := r.guessInteger(last, integers[row]); ok {
				ids[row], last = id, id
				continue
			}
		}
		if n := r.following(last, keys, ids, row); n > 0 {
			row += n - 1
			last = ids[row]
			continue
		}
		key := buffer[:0]
		for _, column := range keys {
			key = append(key, column.Value(row))
		}
		id, known := r.findNear(last, key)
		if !known {
			r.mu.RUnlock()
			id = r.Register(key, limit)
			r.mu.RLock()
		}
		if ids[row] = id; id == SkipRow {
			full(row)
		} else {
			last = id
		}
	}
}

// following gives the next few rows the ids after last, for as long as they have those keys, and returns how many do. Rows mostly come round by
// round with the channels in the order of the first round. Going a column at a time lets the processor fetch several keys at once.
func (r *Registry) following(last archive.ChannelID, keys []*vector.Vector, ids []archive.ChannelID, row int) int {
	const atOnce = 16
	first := last + 1
	if int(first) >= len(r.keys) {
		first = 0
	}
	next := r.keys[first:]
	next = next[:min(len(next), len(ids)-row, atOnce)]
	for i := 0; i < len(next); i++ {
		if next[i] == nil || ids[row+i] == SkipRow {
			next = next[:i]
		}
	}
	for place, column := range keys {
		for i := 0; i < len(next); i++ {
			if !holds(column, row+i, &next[i].Key[place]) {
				next = next[:i]
			}
		}
	}
	for i := range next {
		ids[row+i] = first + archive.ChannelID(i)
	}
	return len(next)
}

func holds(column *vector.Vector, row int, value *types.Value) bool {
	if len(column.Strings) > 0 && !column.IsNull(row) {
		return value.Rep() == types.RepString && value.Str() == column.Strings[row]
	} else if len(column.Objects) > 0 && value.Rep() == types.RepObject && value.Object() == column.Objects[row] && !column.IsNull(row) {
		return true
	}
	return sameValue(*value, column.Value(row))
}

// findNear tries the last row's id before the table, for rows that come channel by channel.
func (r *Registry) findNear(last archive.ChannelID, key []types.Value) (archive.ChannelID, bool) {
	if int(last) < len(r.keys) && r.keys[last] != nil && slices.EqualFunc(r.keys[last].Key, key, sameValue) {
		return last, true
	}
	s := r.slot(key, hashOf(key))
	return s.id, s.hash != 0
}

func (r *Registry) guessInteger(last archive.ChannelID, key int64) (archive.ChannelID, bool) {
	for id := int(last); id < min(int(last)+3, len(r.keys)); id++ {
		if known := r.keys[id]; known != nil && known.Key[0].Int() == key {
			return archive.ChannelID(id), true
		}
	}
	return 0, false
}
