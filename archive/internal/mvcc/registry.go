package mvcc

import (
	"math"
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

	mu sync.RWMutex
	// keys and encoded are by id. After a restart, ids that were never committed are holes.
	keys    [][]types.Value
	encoded []string
	ids     map[string]archive.ChannelID
}

func NewRegistry() *Registry {
	return &Registry{Version: NewVersion(), ids: map[string]archive.ChannelID{}}
}

func AppendKey(dst []byte, key []types.Value) []byte {
	dst = append(dst, 0) // so that an empty key differs from a hole
	for _, value := range key {
		dst = value.AppendKey(dst)
	}
	return dst
}

func (r *Registry) Find(key []types.Value) (archive.ChannelID, bool) {
	var buffer [64]byte
	r.mu.RLock()
	defer r.mu.RUnlock()
	id, ok := r.ids[string(AppendKey(buffer[:0], key))]
	return id, ok
}

// Key returns the key of an id, and whether there is one.
func (r *Registry) Key(id archive.ChannelID) ([]types.Value, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if int(id) >= len(r.keys) || r.encoded[id] == "" {
		return nil, false
	}
	return r.keys[id], true
}

// Register returns a key's id, or SkipRow if it would be one more than limit.
func (r *Registry) Register(key []types.Value, limit int) archive.ChannelID {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id, ok := r.ids[string(AppendKey(nil, key))]; ok {
		return id
	}
	if len(r.ids) >= limit {
		return SkipRow
	}
	owned := make([]types.Value, len(key))
	for i, value := range key {
		if owned[i] = value; value.Rep() == types.RepString {
			owned[i] = types.NewString(strings.Clone(value.Str())) // not a piece of some large input
		}
	}
	id := archive.ChannelID(len(r.keys))
	r.restore(id, owned)
	return id
}

// restore gives a key an id, while loading or with mu held.
func (r *Registry) restore(id archive.ChannelID, key []types.Value) {
	for int(id) >= len(r.keys) {
		r.keys, r.encoded = append(r.keys, nil), append(r.encoded, "")
	}
	r.keys[id], r.encoded[id] = key, string(AppendKey(nil, key))
	r.ids[r.encoded[id]] = id
}

// Resolve sets the id of each row that is not SkipRow yet, and calls full for those
// that would pass the limit.
//
// Rows mostly come channel by channel, or round by round with the channels in the order
// of the first round. So the last row's id and the next one are tried before the map.
func (r *Registry) Resolve(keys []*vector.Vector, ids []archive.ChannelID, limit int, full func(row int)) {
	var integers []int64
	if len(keys) == 1 {
		integers = keys[0].Ints
	}
	key := make([]types.Value, len(keys))
	var encoded []byte
	var last archive.ChannelID
	r.mu.RLock()
	defer r.mu.RUnlock()
	for row := range ids {
		if ids[row] == SkipRow {
			continue
		}
		if len(integers) > 0 {
			if id, ok := r.guessInteger(last, integers[row]); ok {
				ids[row], last = id, id
				continue
			}
		}
		for i, column := range keys {
			key[i] = column.Value(row)
		}
		encoded = AppendKey(encoded[:0], key)
		id, known := last, false
		for ; id <= last+1 && int(id) < len(r.encoded); id++ {
			if known = r.encoded[id] == string(encoded); known {
				break
			}
		}
		if !known {
			id, known = r.ids[string(encoded)]
		}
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

func (r *Registry) guessInteger(last archive.ChannelID, key int64) (archive.ChannelID, bool) {
	for id := int(last); id < min(int(last)+3, len(r.keys)); id++ {
		if known := r.keys[id]; len(known) == 1 && known[0].Int() == key {
			return archive.ChannelID(id), true
		}
	}
	return 0, false
}
