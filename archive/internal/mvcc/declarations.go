package mvcc

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// declarations says which of a stream's producers and expectations apply to each channel.
// Both are numbered in one list, the producers first.
type declarations struct {
	// pinned lists, for each channel, the sets that name it. The rest have a condition,
	// or else take in every channel.
	pinned      map[archive.ChannelID][]int
	conditional []int
	sets        []catalog.ChannelSet
	// uniform is every channel's timeline, if no declaration tells them apart.
	uniform *schedule.Timeline

	mu        sync.RWMutex
	byChannel map[archive.ChannelID]*schedule.Timeline
	// byMatches lets channels with the same declarations share a timeline.
	byMatches map[string]*schedule.Timeline

	// lessons holds each channel's lesson, by id.
	lessons sync.Map
	// lent is the period that young channels last borrowed.
	lent atomic.Pointer[lending]
}

func (d *Definition) declarations() *declarations {
	d.declareOnce.Do(func() {
		all := &declarations{pinned: map[archive.ChannelID][]int{}, byChannel: map[archive.ChannelID]*schedule.Timeline{}, byMatches: map[string]*schedule.Timeline{}}
		for _, producer := range d.Stream.Producers {
			all.sets = append(all.sets, producer.View)
		}
		for _, expectation := range d.Stream.Expectations {
			all.sets = append(all.sets, expectation.Channels)
		}
		uniform := true
		for i, set := range all.sets {
			uniform = uniform && set.Pinned == nil && set.Condition == ""
			if set.Pinned == nil || set.Open {
				all.conditional = append(all.conditional, i)
			}
			for _, key := range set.Pinned {
				id := d.Registry.Register(key, math.MaxInt)
				all.pinned[id] = append(all.pinned[id], i)
			}
			if set.Pinned == nil && d.pins(set) {
				id := d.Registry.Register(nil, math.MaxInt)
				all.pinned[id] = append(all.pinned[id], i)
			}
		}
		if uniform {
			all.uniform = d.newTimeline(all.conditional, nil)
		}
		d.declared = all
	})
	return d.declared
}

// pins reports whether a set names whole keys. With no key, any set of all channels does.
func (d *Definition) pins(set catalog.ChannelSet) bool {
	return set.Pinned != nil || (len(d.Stream.Key) == 0 && set.Condition == "")
}

// declares reports whether a producer makes a channel expected before its first reading.
func (d *Definition) declares(channel archive.ChannelID) bool {
	sets := d.declarations().pinned[channel]
	return len(sets) > 0 && sets[0] < len(d.Stream.Producers)
}

// newTimeline is given the declarations that match a channel, and those of them that name its key.
func (d *Definition) newTimeline(matches, pinned []int) *schedule.Timeline {
	var producers []schedule.Registration
	var expectations []catalog.Expectation
	for _, i := range matches {
		if i >= len(d.Stream.Producers) {
			expectations = append(expectations, d.Stream.Expectations[i-len(d.Stream.Producers)])
		} else {
			producer := &d.Stream.Producers[i]
			producers = append(producers, schedule.Registration{Producer: producer, Pinned: slices.Contains(pinned, i) || producer.View.Pinned == nil && d.pins(producer.View)})
		}
	}
	return schedule.NewTimeline(d.Relation, producers, expectations)
}

// timeline returns what is declared about a channel.
func (e *Env) timeline(d *Definition, channel archive.ChannelID) (*schedule.Timeline, error) {
	all := d.declarations()
	if all.uniform != nil {
		return all.uniform, nil
	}
	all.mu.RLock()
	t := all.byChannel[channel]
	all.mu.RUnlock()
	if t != nil {
		return t, nil
	}
	matches, err := e.matchingSets(d, channel)
	if err != nil {
		return nil, err
	}
	var signature []byte
	for _, i := range matches {
		signature = AppendFlag(binary.AppendUvarint(signature, uint64(i)), slices.Contains(all.pinned[channel], i))
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if t = all.byMatches[string(signature)]; t == nil {
		t = d.newTimeline(matches, all.pinned[channel])
		all.byMatches[string(signature)] = t
	}
	all.byChannel[channel] = t
	return t, nil
}

func (e *Env) matchingSets(d *Definition, channel archive.ChannelID) ([]int, error) {
	key, known := d.Registry.Key(channel)
	if !known {
		return nil, sqlerr.New(sqlerr.InternalError, "stream %q has no channel %d", d.Relation.Name, channel)
	}
	return e.matchingKey(d, key, d.declarations().pinned[channel])
}

// matchingKey returns the declarations that take in a key, given those that name it.
func (e *Env) matchingKey(d *Definition, key []types.Value, pinned []int) ([]int, error) {
	all, matches := d.declarations(), slices.Clone(pinned)
	for _, i := range all.conditional {
		if condition := all.sets[i].Condition; condition != "" {
			if ok, err := e.matches(d, condition, key); err != nil {
				return nil, err
			} else if !ok {
				continue
			}
		}
		matches = append(matches, i)
	}
	slices.Sort(matches)
	return slices.Compact(matches), nil
}

func (d *Definition) repeatWindow() int64 { return schedule.RepeatWindow(d.Stream) }

func (s *CatalogReader) Renewed(producer *catalog.Producer) int64 {
	return renewedAt(s.leases, producer)
}

func renewedAt(leases trie.Map[Lease], producer *catalog.Producer) int64 {
	if l := leases.Get(uint32(producer.ID)); l != nil {
		return max(producer.Declared, l.Renewed, l.Written)
	}
	return producer.Declared
}

func lapsed(leases trie.Map[Lease], producer *catalog.Producer, t int64) bool {
	return producer.Lease > 0 && t > renewedAt(leases, producer)+producer.Lease.Microseconds()
}

// lastRenewal returns the last RENEW by a producer that the channel followed at the time.
// A gateway's says nothing of any one of its sensors, so it must have just this channel.
func (s *CatalogReader) lastRenewal(d *Definition, timeline *schedule.Timeline) int64 {
	last := catalog.Always
	for _, producer := range timeline.Producers {
		l := s.leases.Get(uint32(producer.ID))
		if l == nil || l.Renewed == 0 || !d.pins(producer.View) || len(producer.View.Pinned) > 1 {
			continue
		}
		if at := d.Relation.ToStored(l.Renewed); timeline.At(at).Producer == producer {
			last = max(last, at)
		}
	}
	return last
}
