// Package watch keeps the answers of queries up to date, for subscriptions and alerts.
// docs/internals/alerts.md describes it.
//
// There is no second evaluator: every row comes from the ordinary query, run on the channels
// whose rows may have changed. One Hub follows the commits and tells each Watch which those are.
//
// For a query that keeps channels apart, a channel is cold if it has no row, and no slot in the window
// that may pass the query's screen. Invariants:
//   - A cold channel gains a row only through a reading that passes the screen, or by being stirred:
//     its gaps change, a reading is late or removed, or a declaration is broken.
//   - Each commit that touches a hot channel queues it. So does the clock, at the hub when a slot falls
//     due, and at the watch when something leaves the window.
//   - A channel turns cold only if nothing that could give it a row has come since the run that found it so.
//     Other readings do not keep it hot, or a run that outlasts a period would never be the last.
package watch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"lacuna/archive"
	"lacuna/internal/bug"
	"lacuna/internal/catalog"
	"lacuna/internal/wait"
)

const (
	// feedBacklog is for the commits that wait only to be given their time.
	feedBacklog = 1 << 14
	// maxWaiting is how many commits wait one by one to be dealt out. Later ones are taken together.
	maxWaiting = 1024
	// gather is how long commits gather between two rounds, which saves waking for each.
	gather = 5 * time.Millisecond
	// retryAfter is the wait after a feed or a query fails.
	retryAfter = time.Second
)

// Hub follows an archive's commits for all the watches, while there are any. Writers never wait for it.
type Hub struct {
	store archive.Archive
	log   zerolog.Logger

	// sharers are the watches that run whole, and so share the time allowed for that.
	sharersMu sync.Mutex
	sharers   map[*Watch]struct{}

	// lifecycle guards stop, and is taken before mu.
	lifecycle sync.Mutex
	stop      func()
	// lossless is the feed's. Only then are channels tracked, since their readings are all here.
	lossless atomic.Bool

	mu       sync.Mutex // guards the fields below, and is held while a commit is dealt out
	watches  map[*Watch]struct{}
	trackers map[catalog.ID]*tracker
	// round numbers the commits and the ticks of the clock that have been dealt out.
	round uint64

	ready     chan struct{}
	waitingMu sync.Mutex // guards waiting, whose first is being dealt out
	waiting   []arrival
}

// arrival is a commit and its time. It has no snapshots if commits were lost.
type arrival struct {
	archive.Commit
	at time.Time
}

func (a arrival) release() {
	if a.After != nil {
		a.Before.Release()
		a.After.Release()
	}
}

// NewHub returns a hub with no watches.
func NewHub(store archive.Archive, log zerolog.Logger) *Hub {
	return &Hub{store: store, log: log, watches: map[*Watch]struct{}{}, sharers: map[*Watch]struct{}{},
		trackers: map[catalog.ID]*tracker{}, round: kept, ready: make(chan struct{}, 1)}
}

// Close closes the watches that are left.
func (h *Hub) Close() {
	h.lifecycle.Lock()
	h.mu.Lock()
	left := slices.Collect(maps.Keys(h.watches))
	h.mu.Unlock()
	h.lifecycle.Unlock()
	for _, w := range left {
		h.remove(w)
	}
}

func (h *Hub) add(w *Watch) {
	h.lifecycle.Lock()
	defer h.lifecycle.Unlock()
	if h.stop == nil {
		h.start()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watches[w] = struct{}{}
}

func (h *Hub) remove(w *Watch) {
	h.lifecycle.Lock()
	defer h.lifecycle.Unlock()
	h.mu.Lock()
	delete(h.watches, w)
	h.unfollow(w)
	idle := len(h.watches) == 0
	h.mu.Unlock()
	h.share(w, false)
	if w.inbox.close(); idle && h.stop != nil {
		h.stop()
		h.stop = nil
	}
}

func (h *Hub) start() {
	ctx, cancel := context.WithCancel(context.Background())
	feed, start := h.store.Follow(ctx, feedBacklog)
	start.Release()
	h.lossless.Store(feed.Lossless())
	var running sync.WaitGroup
	running.Go(func() { h.pump(ctx, feed) })
	running.Go(func() { h.deal(ctx) })
	h.stop = func() {
		cancel()
		running.Wait()
		h.waitingMu.Lock()
		defer h.waitingMu.Unlock()
		for _, a := range h.waiting {
			a.release()
		}
		h.waiting = nil
	}
}

// pump gives each commit its time. One that has waited is judged as of then, since the readings that are due by now may be behind it.
func (h *Hub) pump(ctx context.Context, feed archive.Feed) {
	for {
		commit, err := feed.Next(ctx)
		if err == nil {
			h.enqueue(arrival{archive.Commit{Before: commit.Before.Retain(ctx), After: commit.After.Retain(ctx)}, time.Now()})
			continue
		}
		lost := time.Now()
		if feed.Close(); !wait.Sleep(ctx, retryAfter) {
			return
		}
		var start archive.Snapshot
		feed, start = h.store.Follow(ctx, feedBacklog)
		start.Release()
		h.enqueue(arrival{at: lost})
	}
}

func (h *Hub) enqueue(a arrival) {
	h.waitingMu.Lock()
	defer h.waitingMu.Unlock()
	last := len(h.waiting) - 1
	if crowded := last >= maxWaiting || last > 0 && !h.lossless.Load(); crowded && a.After != nil && h.waiting[last].After != nil {
		h.waiting[last].After.Release()
		a.Before.Release()
		h.waiting[last].After, h.waiting[last].at = a.After, a.at
	} else {
		h.waiting = append(h.waiting, a)
	}
	wait.Signal(h.ready)
}

// first returns the oldest commit that has not been dealt out, and how many there are.
func (h *Hub) first() (a arrival, waiting int) {
	h.waitingMu.Lock()
	defer h.waitingMu.Unlock()
	if len(h.waiting) > 0 {
		a = h.waiting[0]
	}
	return a, len(h.waiting)
}

func (h *Hub) dropFirst() {
	h.waitingMu.Lock()
	defer h.waitingMu.Unlock()
	h.waiting[0].release()
	h.waiting[0], h.waiting = arrival{}, h.waiting[1:]
}

func (h *Hub) deal(ctx context.Context) {
	for alarm := time.NewTimer(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-h.ready:
		case <-alarm.C:
		}
		began := time.Now()
		_, waiting := h.first()
		for left := waiting; left > 0 && ctx.Err() == nil; left-- {
			a, _ := h.first()
			if h.dealCommit(a); left == 1 && a.After != nil {
				h.dealClock(a.After, a.at)
			}
			h.dropFirst()
		}
		if waiting == 0 {
			snapshot := h.store.Snapshot(ctx)
			h.dealClock(snapshot, began)
			snapshot.Release()
		}
		rest := gather
		if !h.lossless.Load() {
			// Finding what changed on other nodes costs by the channel.
			rest = max(rest, (wholeShare-1)*time.Since(began))
		}
		alarm.Reset(until(h.nextDue()))
		wait.Sleep(ctx, rest)
	}
}

// dealing runs one round. After a failure the watches start over from a snapshot, and meet it there if it lasts.
func (h *Hub) dealing(at time.Time, each func(*tracker) error) {
	h.round++
	for _, t := range h.trackers {
		if err := guard(func() error { return each(t) }); err != nil {
			bug.Log(h.log, err)
			for _, f := range slices.Clone(t.followers) {
				h.lose(f.watch, at)
			}
		}
	}
}

func (h *Hub) dealCommit(a arrival) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for w := range h.watches {
		redefined := func(f *follower) bool { return a.After.RelationByID(f.stream.ID) != f.stream }
		if a.After == nil || !w.predates(a.After) && slices.ContainsFunc(w.followers, redefined) {
			h.lose(w, a.at)
		}
	}
	if a.After == nil {
		return
	}
	h.dealing(a.at, func(t *tracker) error { return t.takeCommit(a, h.round) })
	for w := range h.watches {
		w.dealt(a, h.round)
	}
}

func (h *Hub) dealClock(snapshot archive.Snapshot, at time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dealing(at, func(t *tracker) error { return t.takeClock(snapshot, at, h.round) })
	for w := range h.watches {
		w.post(snapshot, at, h.round, false)
	}
}

func (h *Hub) nextDue() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := catalog.Forever
	for _, t := range h.trackers {
		next = min(next, t.nextDue())
	}
	return next
}

// follow has the hub go by a watch's latest plan.
func (h *Hub) follow(w *Watch, reads []*catalog.Relation, followers []*follower, snapshot archive.Snapshot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, open := h.watches[w]; !open {
		return
	}
	h.unfollow(w)
	w.reads, w.followers, w.since = reads, followers, snapshot.Commit()
	for _, f := range followers {
		t := h.trackers[f.stream.ID]
		if t != nil && t.stream != f.stream {
			for _, other := range slices.Clone(t.followers) {
				h.lose(other.watch, time.Now())
			}
			t = nil
		}
		if t == nil {
			t = newTracker(f.stream)
			h.trackers[f.stream.ID] = t
		}
		t.add(f)
	}
	wait.Signal(h.ready)
}

// unfollow needs mu.
func (h *Hub) unfollow(w *Watch) {
	for _, f := range w.followers {
		if t := h.trackers[f.stream.ID]; t != nil && t.remove(f) {
			delete(h.trackers, f.stream.ID)
		}
	}
	w.followers = nil
}

// lose needs mu. It tells a watch that it has missed what came from some time on.
func (h *Hub) lose(w *Watch, at time.Time) {
	h.unfollow(w)
	w.inbox.lose(at)
}

func guard(work func() error) (err error) {
	defer bug.RecoverTo(&err)
	return work()
}

// until returns the wait for an instant, but at most a minute, since the clock may be set.
func until(instant int64) time.Duration {
	now := time.Now().UnixMicro()
	return time.Duration(min(max(instant, now), now+time.Minute.Microseconds())-now) * time.Microsecond
}
