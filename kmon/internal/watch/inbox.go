package watch

import (
	"slices"
	"sync"
	"time"

	"lacuna/archive"
	"lacuna/internal/wait"
)

// patience is how many events wait one by one. Later ones are taken together.
const patience = 64

// kept is the round of a channel that is hot because a run found it so. Real rounds are greater.
const kept = 1

// event is a state in which some channels' rows may have changed.
type event struct {
	// snapshot is nil if the latest state is to be read.
	snapshot archive.Snapshot
	at       time.Time
	round    uint64
	whole    bool
	channels []archive.Channel
	// sightings are for a thorough watch.
	sightings []sighting
	// merged is whether a state of some channel was passed over.
	merged bool
	// sorted is how many channels it had when repeats were last removed.
	sorted int
}

func (e *event) release() {
	if e.snapshot != nil {
		e.snapshot.Release()
	}
	e.snapshot = nil
}

// absorb makes e stand for a later event too.
func (e *event) absorb(later event) {
	e.release()
	e.snapshot, e.at, e.round = later.snapshot, later.at, max(e.round, later.round)
	e.whole, e.merged = e.whole || later.whole, e.merged || later.merged
	e.channels, e.sightings = append(e.channels, later.channels...), append(e.sightings, later.sightings...)
	if len(e.channels) > 2*e.sorted+1024 {
		e.channels = distinct(e.channels)
		e.sorted = len(e.channels)
	}
}

// inbox is what the hub and a watch share.
type inbox struct {
	ready chan struct{}

	mu     sync.Mutex // guards the fields below
	events []event
	closed bool
	// lost is when the hub stopped following the watch's streams, or zero.
	lost time.Time
	// hot has the round in which each channel was last stirred or passed the screen, or 0 if it is cold. Until a whole run has shown which are, none is.
	hot    []uint64
	allHot bool
	// heated counts the channels that have a round.
	heated int
	// written is whether a stream has been written to.
	written bool
}

// isHot and setHot need mu.
func (b *inbox) isHot(id archive.ChannelID) bool {
	return b.allHot || int(id) < len(b.hot) && b.hot[id] != 0
}

func (b *inbox) setHot(id archive.ChannelID, round uint64) {
	if b.hot = grown(b.hot, id); b.hot[id] == 0 {
		b.heated++
	}
	b.hot[id] = max(b.hot[id], round)
}

func (b *inbox) heat(channels []archive.Channel, round uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, channel := range channels {
		b.setHot(channel.ID, round)
	}
}

// cool makes channels cold, but for those that were heated after a round.
func (b *inbox) cool(channels []archive.Channel, round uint64, whole bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, channel := range channels {
		if int(channel.ID) < len(b.hot) && b.hot[channel.ID] != 0 && b.hot[channel.ID] <= max(round, kept) {
			b.hot[channel.ID], b.heated = 0, b.heated-1
		}
	}
	b.allHot = b.allHot && !whole
}

// stillHot leaves out the channels that a run has found cold since they were queued.
func (b *inbox) stillHot(channels []archive.Channel) []archive.Channel {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(channels, func(channel archive.Channel) bool { return !b.isHot(channel.ID) })
}

func (b *inbox) push(e event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.closed:
		e.release()
	case len(b.events) > patience:
		b.events[len(b.events)-1].absorb(e)
	default:
		b.events = append(b.events, e)
	}
	wait.Signal(b.ready)
}

func (b *inbox) lose(at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lost.IsZero() {
		b.lost = at
	}
	wait.Signal(b.ready)
}

// takeLost returns when the hub lost track, or zero.
func (b *inbox) takeLost() (lost time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	lost, b.lost = b.lost, time.Time{}
	return lost
}

// peek describes the first event, if there is one, and reports whether the hub has lost track.
func (b *inbox) peek() (waiting, whole, lost bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.events) > 0, len(b.events) > 0 && b.events[0].whole, !b.lost.IsZero()
}

// take returns the first event, with those after it that are about other channels, or with all the rest.
func (b *inbox) take(all bool) (e event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.events) == 0 {
		return e
	}
	all = all || len(b.events) > patience
	e, taken, seen := b.events[0], 1, map[archive.ChannelID]bool{}
	for previous := e; taken < len(b.events); taken++ {
		for _, channel := range previous.channels {
			seen[channel.ID] = true
		}
		next := b.events[taken]
		clashes := e.whole || next.whole || slices.ContainsFunc(next.channels, func(c archive.Channel) bool { return seen[c.ID] })
		if clashes && !all {
			break
		}
		e.absorb(next)
		previous, e.merged = next, e.merged || clashes
	}
	clear(b.events[:taken])
	b.events = b.events[taken:]
	return e
}

func (b *inbox) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range b.events {
		b.events[i].release()
	}
	b.events, b.closed = nil, true
}
