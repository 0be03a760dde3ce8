package mvcc

import (
	"encoding/binary"
	"iter"
	"math"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/ordered"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// A set is the channels of a producer or of an expectation. Both are numbered in one list, the
// producers first: a set's number is its place, and for an expectation that plus firstExpectation.
const firstExpectation = 1 << 31

func setOf(stream *catalog.Stream, number uint32) *catalog.ChannelSet {
	if number < firstExpectation {
		if p := stream.Producers.At(number); p != nil {
			return &p.View
		}
	} else if e := stream.Expectations.At(number - firstExpectation); e != nil {
		return &e.Channels
	}
	return nil
}

// changedSets yields, in order, the sets of the declarations that differ between two versions of a relation. Either may be nil.
func changedSets(before, after *catalog.Relation) iter.Seq[ordered.Change[uint32, *catalog.ChannelSet]] {
	a, b := streamOf(before), streamOf(after)
	return func(yield func(ordered.Change[uint32, *catalog.ChannelSet]) bool) {
		changed := func(number uint32) bool {
			return yield(ordered.Change[uint32, *catalog.ChannelSet]{Key: number, Old: setOf(a, number), New: setOf(b, number)})
		}
		for diff := range b.Producers.Since(a.Producers.List) {
			if !changed(diff.Key) {
				return
			}
		}
		for diff := range b.Expectations.Since(a.Expectations) {
			if !changed(firstExpectation + diff.Key) {
				return
			}
		}
	}
}

var noStream catalog.Stream

func streamOf(relation *catalog.Relation) *catalog.Stream {
	if relation == nil || relation.Stream == nil {
		return &noStream
	}
	return relation.Stream
}

// lineage is shared by the definitions that alterations make of one another. It has what was last
// worked out for any of them, so that the next costs only as much as its declarations differ.
type lineage struct {
	mu         sync.Mutex
	pins       pins
	conditions conditions
}

// pins says which sets name each channel. The rest have a condition, or else take in every channel.
type pins struct {
	of *catalog.Relation
	// pinned has the numbers of a channel's sets, in order.
	pinned trie.Map[[]uint32]
	// partial counts the sets that may leave out a channel.
	partial int
	// timelines lets channels with the same declarations share a timeline. It lasts for as long as
	// declarations are only added, so the other channels keep the schedules that they have learned.
	timelines *sync.Map
}

// declarations says which of a stream's producers and expectations apply to each channel.
type declarations struct {
	pins
	// uniform is every channel's timeline, if no declaration tells them apart.
	uniform *schedule.Timeline

	conditionsOnce sync.Once
	conditions     conditions
	conditionsErr  error

	// byChannel has the timelines found so far, by id. If two readers race to make it longer, some are found again.
	byChannel atomic.Pointer[[]atomic.Pointer[schedule.Timeline]]

	// lessons holds each channel's lesson, by id.
	lessons sync.Map
	// lent is the period that young channels last borrowed.
	lent atomic.Pointer[lending]
}

func (d *Definition) declarations() *declarations {
	d.declareOnce.Do(func() {
		d.lineage.mu.Lock()
		defer d.lineage.mu.Unlock()
		d.lineage.pins = d.lineage.pins.revised(d)
		all := &declarations{pins: d.lineage.pins}
		all.byChannel.Store(new([]atomic.Pointer[schedule.Timeline]))
		if all.partial == 0 {
			var numbers []uint32
			for set := range changedSets(nil, d.Relation) {
				numbers = append(numbers, set.Key)
			}
			all.uniform = d.newTimeline(numbers, nil)
		}
		d.declared = all
	})
	return d.declared
}

// revised returns the pins of a definition, and registers the keys that they name.
func (p pins) revised(d *Definition) pins {
	edit, onlyAdded := &trie.Edit{}, p.of != nil && sameOptions(p.of, d.Relation)
	// A stream that has no key has one channel, which a set of all channels names.
	each := func(set *catalog.ChannelSet, count int, change func(numbers []uint32) *[]uint32) {
		keys := set.Pinned
		if keys != nil || set.Condition != "" {
			p.partial += count
		} else if d.pins(*set) {
			keys = [][]types.Value{nil}
		}
		for _, key := range keys {
			id := d.Registry.Register(key, math.MaxInt)
			p.pinned = p.pinned.Set(edit, uint32(id), change(p.naming(id)))
		}
	}
	for set := range changedSets(p.of, d.Relation) {
		if set.Old != nil {
			onlyAdded = false
			each(set.Old, -1, func(numbers []uint32) *[]uint32 {
				if numbers = slices.DeleteFunc(slices.Clone(numbers), func(n uint32) bool { return n == set.Key }); len(numbers) == 0 {
					return nil
				}
				return &numbers
			})
		}
		if alone := &[]uint32{set.Key}; set.New != nil {
			each(set.New, 1, func(numbers []uint32) *[]uint32 {
				if numbers == nil {
					return alone
				}
				at, _ := slices.BinarySearch(numbers, set.Key)
				return new(slices.Insert(slices.Clip(numbers), at, set.Key))
			})
		}
	}
	if p.of = d.Relation; !onlyAdded {
		p.timelines = &sync.Map{}
	}
	return p
}

// sameOptions reports whether two versions of a stream give the same timeline for the same declarations.
func sameOptions(a, b *catalog.Relation) bool {
	return (a.Stream.Producers.Len() > 0) == (b.Stream.Producers.Len() > 0) && reflect.DeepEqual(undeclared(a), undeclared(b))
}

// undeclared returns a copy of a relation without its producers and expectations.
func undeclared(relation *catalog.Relation) *catalog.Relation {
	bare := *relation
	if bare.Stream != nil {
		bare.Stream = new(*bare.Stream)
		bare.Stream.Producers, bare.Stream.Expectations = catalog.Producers{}, catalog.List[catalog.Expectation]{}
	}
	return &bare
}

// naming returns the sets that name a channel.
func (p pins) naming(channel archive.ChannelID) []uint32 {
	if numbers := p.pinned.Get(uint32(channel)); numbers != nil {
		return *numbers
	}
	return nil
}

// pins reports whether a set names whole keys. With no key, any set of all channels does.
func (d *Definition) pins(set catalog.ChannelSet) bool {
	return set.Pinned != nil || (len(d.Stream.Key) == 0 && set.Condition == "")
}

// declares reports whether a producer makes a channel expected before its first reading.
func (d *Definition) declares(channel archive.ChannelID) bool {
	sets := d.declarations().naming(channel)
	return len(sets) > 0 && sets[0] < firstExpectation
}

// newTimeline is given the declarations that match a channel, and those of them that name its key.
func (d *Definition) newTimeline(matches, pinned []uint32) *schedule.Timeline {
	var producers []schedule.Registration
	var expectations []catalog.Expectation
	for _, i := range matches {
		if i >= firstExpectation {
			expectations = append(expectations, *d.Stream.Expectations.At(i - firstExpectation))
		} else {
			producer := d.Stream.Producers.At(i)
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
	byChannel := *all.byChannel.Load()
	if int(channel) < len(byChannel) {
		if t := byChannel[channel].Load(); t != nil {
			return t, nil
		}
	}
	key, known := d.Registry.Key(channel)
	if !known {
		return nil, sqlerr.New(sqlerr.InternalError, "stream %q has no channel %d", d.Relation.Name, channel)
	}
	pinned := all.naming(channel)
	matches, err := e.matchingKey(d, key, pinned)
	if err != nil {
		return nil, err
	}
	var signature []byte
	for _, i := range matches {
		signature = AppendFlag(binary.AppendUvarint(signature, uint64(i)), slices.Contains(pinned, i))
	}
	shared, found := all.timelines.Load(string(signature))
	if !found {
		shared, _ = all.timelines.LoadOrStore(string(signature), d.newTimeline(matches, pinned))
	}
	if int(channel) >= len(byChannel) {
		longer := make([]atomic.Pointer[schedule.Timeline], int(channel)+int(channel)/2+1)
		for i := range byChannel {
			longer[i].Store(byChannel[i].Load())
		}
		byChannel = longer
		all.byChannel.Store(&longer)
	}
	t := shared.(*schedule.Timeline)
	byChannel[channel].Store(t)
	return t, nil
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
