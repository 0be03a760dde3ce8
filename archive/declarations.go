package archive

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"sync/atomic"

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
	pinned      map[ChannelID][]int
	conditional []int
	sets        []catalog.ChannelSet
	// uniform is every channel's timeline, if no declaration tells them apart.
	uniform *schedule.Timeline

	mu        sync.RWMutex
	byChannel map[ChannelID]*schedule.Timeline
	// byMatches lets channels with the same declarations share a timeline.
	byMatches map[string]*schedule.Timeline

	// lessons holds each channel's lesson, by id.
	lessons sync.Map
	// lent is the period that young channels last borrowed.
	lent atomic.Pointer[lending]
}

func (d *definition) declarations() *declarations {
	d.declareOnce.Do(func() {
		all := &declarations{pinned: map[ChannelID][]int{}, byChannel: map[ChannelID]*schedule.Timeline{}, byMatches: map[string]*schedule.Timeline{}}
		for _, producer := range d.stream.Producers {
			all.sets = append(all.sets, producer.View)
		}
		for _, expectation := range d.stream.Expectations {
			all.sets = append(all.sets, expectation.Channels)
		}
		uniform := true
		for i, set := range all.sets {
			uniform = uniform && set.Pinned == nil && set.Condition == ""
			if set.Pinned == nil || set.Open {
				all.conditional = append(all.conditional, i)
			}
			for _, key := range set.Pinned {
				id := d.registry.register(key, math.MaxInt)
				all.pinned[id] = append(all.pinned[id], i)
			}
			if set.Pinned == nil && d.pins(set) {
				id := d.registry.register(nil, math.MaxInt)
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
func (d *definition) pins(set catalog.ChannelSet) bool {
	return set.Pinned != nil || (len(d.stream.Key) == 0 && set.Condition == "")
}

// declares reports whether a producer makes a channel expected before its first reading.
func (d *definition) declares(channel ChannelID) bool {
	sets := d.declarations().pinned[channel]
	return len(sets) > 0 && sets[0] < len(d.stream.Producers)
}

// newTimeline is given the declarations that match a channel, and those of them that name its key.
func (d *definition) newTimeline(matches, pinned []int) *schedule.Timeline {
	var producers []schedule.Registration
	var expectations []catalog.Expectation
	for _, i := range matches {
		if i >= len(d.stream.Producers) {
			expectations = append(expectations, d.stream.Expectations[i-len(d.stream.Producers)])
		} else {
			producer := &d.stream.Producers[i]
			producers = append(producers, schedule.Registration{Producer: producer, Pinned: slices.Contains(pinned, i) || producer.View.Pinned == nil && d.pins(producer.View)})
		}
	}
	return schedule.NewTimeline(d.relation, producers, expectations)
}

// timeline returns what is declared about a channel.
func (a *Archive) timeline(d *definition, channel ChannelID) (*schedule.Timeline, error) {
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
	matches, err := a.matchingSets(d, channel)
	if err != nil {
		return nil, err
	}
	var signature []byte
	for _, i := range matches {
		signature = appendFlag(binary.AppendUvarint(signature, uint64(i)), slices.Contains(all.pinned[channel], i))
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

func (a *Archive) matchingSets(d *definition, channel ChannelID) ([]int, error) {
	key, known := d.registry.key(channel)
	if !known {
		return nil, sqlerr.New(sqlerr.InternalError, "stream %q has no channel %d", d.relation.Name, channel)
	}
	return a.matchingKey(d, key, d.declarations().pinned[channel])
}

// matchingKey returns the declarations that take in a key, given those that name it.
func (a *Archive) matchingKey(d *definition, key []types.Value, pinned []int) ([]int, error) {
	all, matches := d.declarations(), slices.Clone(pinned)
	for _, i := range all.conditional {
		if condition := all.sets[i].Condition; condition != "" {
			if a.options.Match == nil {
				return nil, sqlerr.New(sqlerr.InternalError, "the archive was given no way to evaluate %q", condition)
			}
			if ok, err := a.options.Match(d.relation, condition, key); err != nil {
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

func (d *definition) repeatWindow() int64 { return schedule.RepeatWindow(d.stream) }

// Renewed returns when a producer's lease was last renewed, which is at first its declaration.
func (s *snap) Renewed(producer *catalog.Producer) int64 {
	if l := s.leases.Get(uint32(producer.ID)); l != nil {
		return max(producer.Declared, l.renewed, l.written)
	}
	return producer.Declared
}

func (s *snap) lapsed(producer *catalog.Producer, t int64) bool {
	return producer.Lease > 0 && t > s.Renewed(producer)+producer.Lease.Microseconds()
}

// lastRenewal returns the last RENEW by a producer that the channel followed at the time.
// A gateway's says nothing of any one of its sensors, so it must have just this channel.
func (s *snap) lastRenewal(d *definition, timeline *schedule.Timeline) int64 {
	last := catalog.Always
	for _, producer := range timeline.Producers {
		l := s.leases.Get(uint32(producer.ID))
		if l == nil || l.renewed == 0 || !d.pins(producer.View) || len(producer.View.Pinned) > 1 {
			continue
		}
		if at := d.relation.ToStored(l.renewed); timeline.At(at).Producer == producer {
			last = max(last, at)
		}
	}
	return last
}
