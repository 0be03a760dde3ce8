package archive

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
)

// declarations says which of a stream's producers and expectations apply to each channel.
// Both are numbered in one list, the producers first.
type declarations struct {
	// pinned lists, for each channel, the sets that name it. The rest have a condition,
	// or else take in every channel.
	pinned      map[ChannelID][]int
	conditional []int
	sets        []catalog.ChannelSet
	// uniform is every channel's schedule, if no declaration tells them apart.
	uniform *declared

	mu        sync.RWMutex
	byChannel map[ChannelID]*declared
	// byMatches lets channels with the same declarations share a schedule.
	byMatches map[string]*declared
}

// schedule is the declarations that apply to a channel.
type declared struct {
	timeline  *schedule.Timeline
	producers []*catalog.Producer
}

func (d *definition) declarations() *declarations {
	d.declareOnce.Do(func() {
		all := &declarations{pinned: map[ChannelID][]int{}, byChannel: map[ChannelID]*declared{}, byMatches: map[string]*declared{}}
		for _, producer := range d.stream.Producers {
			all.sets = append(all.sets, producer.View)
		}
		for _, expectation := range d.stream.Expectations {
			all.sets = append(all.sets, expectation.Channels)
		}
		uniform := true
		for i, set := range all.sets {
			uniform = uniform && set.Pinned == nil && set.Condition == ""
			if set.Pinned == nil {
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
			all.uniform = d.newSchedule(all.conditional)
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

func (d *definition) newSchedule(matches []int) *declared {
	s := &declared{}
	var registrations []schedule.Registration
	var expectations []schedule.Expectation
	for _, i := range matches {
		if i >= len(d.stream.Producers) {
			expectation := d.stream.Expectations[i-len(d.stream.Producers)]
			expectations = append(expectations, schedule.Expectation{From: expectation.From, Until: expectation.Until, Readings: expectation.Readings})
			continue
		}
		producer := &d.stream.Producers[i]
		registration := schedule.Registration{Starts: producer.Starts, Ends: producer.Ends, Period: producer.Period.Microseconds()}
		if producer.Starts == catalog.Always && d.pins(producer.View) {
			registration.Starts, registration.Implied = producer.Declared, true
		}
		registration.Due = registration.Starts != catalog.Always
		registrations, s.producers = append(registrations, registration), append(s.producers, producer)
	}
	s.timeline = schedule.NewTimeline(d.stream.Period.Microseconds(), registrations, expectations)
	return s
}

func (a *Archive) schedule(d *definition, channel ChannelID) (*declared, error) {
	all := d.declarations()
	if all.uniform != nil {
		return all.uniform, nil
	}
	all.mu.RLock()
	s := all.byChannel[channel]
	all.mu.RUnlock()
	if s != nil {
		return s, nil
	}
	matches, err := a.matchingSets(d, channel)
	if err != nil {
		return nil, err
	}
	var signature []byte
	for _, i := range matches {
		signature = binary.AppendUvarint(signature, uint64(i))
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if s = all.byMatches[string(signature)]; s == nil {
		s = d.newSchedule(matches)
		all.byMatches[string(signature)] = s
	}
	all.byChannel[channel] = s
	return s, nil
}

func (a *Archive) matchingSets(d *definition, channel ChannelID) ([]int, error) {
	all := d.declarations()
	key, known := d.registry.key(channel)
	if !known {
		return nil, sqlerr.New(sqlerr.InternalError, "stream %q has no channel %d", d.relation.Name, channel)
	}
	matches := slices.Clone(all.pinned[channel])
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

// producerAt returns the producer that the channel follows at an instant, or nil.
func (s *declared) producerAt(t int64) *catalog.Producer {
	if i := s.timeline.At(t).Producer; i >= 0 {
		return s.producers[i]
	}
	return nil
}

// repeatWindow is the stream's, but short enough that a counter can't come round in it.
func (d *definition) repeatWindow() int64 {
	window := min(d.stream.RepeatWindow.Microseconds(), schedule.Horizon)
	if round := float64(d.stream.Period.Microseconds()) * float64(d.stream.Modulus); round > 0 && round/2 < float64(window) {
		return int64(round / 2)
	}
	return window
}

// DetectsGaps reports whether a stream has a sequence, or a period of its own or of a
// producer. Even if not, Gaps reports what retention has discarded.
func (s *Snapshot) DetectsGaps(stream *catalog.Relation) bool {
	if current := s.RelationByID(stream.ID); current != nil {
		stream = current
	}
	declared := stream.Stream
	return declared != nil && (declared.Sequence >= 0 || declared.Period > 0 ||
		slices.ContainsFunc(declared.Producers, func(p catalog.Producer) bool { return p.Period > 0 }))
}

// Status says whether a channel is expected at t, with its period, producer and liveness.
func (s *Snapshot) Status(stream *catalog.Relation, channel ChannelID, t int64) (ChannelStatus, error) {
	c, err := s.stream(stream)
	if err != nil {
		return ChannelStatus{}, err
	}
	declared, err := s.archive.schedule(c.def, channel)
	if err != nil {
		return ChannelStatus{}, err
	}
	status := ChannelStatus{
		Expected: declared.timeline.Expected(t),
		Period:   time.Duration(declared.timeline.At(t).Period) * time.Microsecond,
		Producer: declared.producerAt(t),
	}
	status.Live = status.Expected && (status.Producer == nil || !s.lapsed(status.Producer, t))
	return status, nil
}

// Renewed returns when a producer's lease was last renewed, which is at first its declaration.
func (s *Snapshot) Renewed(producer *catalog.Producer) int64 {
	if l := s.leases.Get(uint32(producer.ID)); l != nil {
		return max(producer.Declared, l.renewed, l.written)
	}
	return producer.Declared
}

func (s *Snapshot) lapsed(producer *catalog.Producer, t int64) bool {
	return producer.Lease > 0 && t > s.Renewed(producer)+producer.Lease.Microseconds()
}
