package alert

import (
	"maps"
	"slices"
	"sync"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/wait"
	"lacuna/sqlplan"
)

const (
	// maxQueued bounds the messages that wait for one receiver.
	maxQueued = 250_000
	// maxBatch bounds those in one request.
	maxBatch = 256
	// The wait after a failure doubles from the first of these to the second.
	firstBackoff = 250 * time.Millisecond
	lastBackoff  = 30 * time.Second
	// Alertmanager forgets its alerts when it restarts. So it is told again every resendInterval
	// of those that are open, and of those that were resolved within resendResolved.
	resendInterval = time.Minute
	resendResolved = 5 * time.Minute
)

// message tells one receiver of one alert's state, and never changes.
type message struct {
	ID                  int64
	Receiver            catalog.ID
	Labels, Annotations map[string]string
	// EndsAt is zero unless it is resolved.
	StartsAt time.Time
	EndsAt   time.Time `json:",omitzero"`
}

// outbox delivers one receiver's messages in order, on a goroutine of its own.
type outbox struct {
	term     *term
	receiver catalog.ID
	ready    chan struct{}

	mu    sync.Mutex // guards the fields below
	queue []*message
	// told has the last message that was delivered for each set of labels.
	told map[string]*message
	// open counts those of them that are not resolved, by alertname.
	open map[string]int
	// failure is why the last request failed, or empty.
	failure string
}

// newOutbox is given what an earlier term has told the receiver, or has queued for it.
func newOutbox(t *term, receiver catalog.ID, told, queue []*message) *outbox {
	o := &outbox{term: t, receiver: receiver, ready: make(chan struct{}, 1), queue: queue, told: map[string]*message{}, open: map[string]int{}}
	for _, m := range told {
		o.tell(m)
	}
	return o
}

func (o *outbox) push(messages []*message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, messages...)
	wait.Signal(o.ready)
}

// tell needs mu.
func (o *outbox) tell(m *message) {
	key, name := keyOf(m.Labels), m.Labels["alertname"]
	if o.told[key].isOpen() {
		o.open[name]--
	}
	if o.told[key] = m; m.isOpen() {
		o.open[name]++
	}
}

func (m *message) isOpen() bool { return m != nil && m.EndsAt.IsZero() }

// staysOpen reports whether a batch leaves alone some open alert of its first one's name.
func (o *outbox) staysOpen(batch []*message) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	open := o.open[batch[0].Labels["alertname"]]
	for _, m := range batch {
		if o.told[keyOf(m.Labels)].isOpen() {
			open--
		}
	}
	return open > 0
}

// declared returns the receiver as it is now.
func (o *outbox) declared() (catalog.Receiver, bool) {
	snapshot := o.term.engine.Archive().Stored()
	defer snapshot.Release()
	return lists.Find(sqlplan.Receivers(snapshot), func(r catalog.Receiver) bool { return r.ID == o.receiver })
}

func (o *outbox) run() {
	var backoff time.Duration
	var resent, retry time.Time
	var repeats []string
	for size, tried := maxBatch, (catalog.Receiver{}); o.term.ctx.Err() == nil; {
		receiver, exists := o.declared()
		if !o.dequeue(o.shed(receiver.Name, exists)) {
			return
		}
		if !exists || receiver.Kind != catalog.Alertmanager {
			repeats = nil
		}
		// A receiver that has been altered is tried at once.
		if receiver == tried && time.Now().Before(retry) {
			o.wait(min(time.Until(retry), time.Second))
			continue
		}
		if len(repeats) == 0 && time.Since(resent) >= resendInterval {
			repeats, resent = o.worthRepeating(receiver.Kind == catalog.Alertmanager), time.Now()
		}
		batch, fresh := o.nextBatch(size, receiver.Kind == catalog.Webhook), true
		if len(batch) == 0 {
			batch, repeats = o.nextRepeats(repeats, size)
			fresh = false
		}
		if len(batch) == 0 {
			o.wait(resendInterval - time.Since(resent))
			continue
		}
		err := deliver(o.term.ctx, receiver, batch, o.staysOpen(batch))
		if o.note(receiver.Name, err); err != nil {
			// It may be the size that it refuses, and it may be restarting.
			backoff, size, tried, resent = min(max(2*backoff, firstBackoff), lastBackoff), max(size/2, 1), receiver, time.Time{}
			retry, repeats = time.Now().Add(backoff), nil
			continue
		}
		backoff, size = 0, min(2*size, maxBatch)
		if fresh && !o.dequeue(o.delivered(batch)) {
			return
		}
	}
}

func (o *outbox) wait(longest time.Duration) {
	select {
	case <-o.ready:
	case <-o.term.ctx.Done():
	case <-time.After(longest):
	}
}

// nextBatch returns the first messages, with none twice for one set of labels. A webhook is given one alert's at a time.
func (o *outbox) nextBatch(size int, oneAlert bool) (batch []*message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	seen := map[string]bool{}
	for _, m := range o.queue[:min(len(o.queue), 16*maxBatch)] {
		if oneAlert && m.Labels["alertname"] != o.queue[0].Labels["alertname"] {
			continue
		}
		key := keyOf(m.Labels)
		if seen[key] || len(batch) == size {
			break
		}
		batch, seen[key] = append(batch, m), true
	}
	return batch
}

// delivered takes a batch off the queue, and returns its ids.
func (o *outbox) delivered(batch []*message) (ids []int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// Those that were passed over move up to the end of the batch, so that the rest stay where they are.
	last := slices.Index(o.queue, batch[len(batch)-1])
	for at, next := last, len(batch)-1; at >= 0; at-- {
		if m := o.queue[at]; next >= 0 && m == batch[next] {
			next--
		} else {
			o.queue[last], last = m, last-1
		}
	}
	clear(o.queue[:len(batch)])
	o.queue = o.queue[len(batch):]
	for _, m := range batch {
		ids = append(ids, m.ID)
		o.tell(m)
	}
	return ids
}

// worthRepeating returns the keys of what the receiver should be told again.
func (o *outbox) worthRepeating(repeat bool) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.told, func(_ string, m *message) bool {
		return !m.isOpen() && time.Since(m.EndsAt) > resendResolved
	})
	if !repeat {
		return nil
	}
	return slices.Collect(maps.Keys(o.told))
}

// nextRepeats is for when the queue is empty, so that a repeat is always the latest word.
func (o *outbox) nextRepeats(keys []string, size int) (batch []*message, rest []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, key := range keys[:min(size, len(keys))] {
		batch = append(batch, o.told[key])
	}
	return batch, keys[len(batch):]
}

// shed empties the queue of a receiver that is gone, or brings one that is too long back within bounds. It returns the ids that it took.
func (o *outbox) shed(name string, exists bool) (ids []int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var kept []*message
	switch {
	case !exists:
		clear(o.told)
		clear(o.open)
	case len(o.queue) > maxQueued:
		kept = latestOf(o.queue, maxQueued/10*9)
		o.term.dropped.WithLabelValues(name).Add(float64(len(o.queue) - len(kept)))
		o.term.log.Error().Str("receiver", name).Int("dropped", len(o.queue)-len(kept)).Msg("a receiver's queue is full")
	default:
		return nil
	}
	for at, rest := 0, kept; at < len(o.queue); at++ {
		if len(rest) > 0 && rest[0] == o.queue[at] {
			rest = rest[1:]
		} else {
			ids = append(ids, o.queue[at].ID)
		}
	}
	o.queue = kept
	return ids
}

// latestOf returns so many messages, in order. It gives up first the oldest that a later one outdates, and then the oldest of all.
func latestOf(queue []*message, room int) []*message {
	last := map[string]*message{}
	for _, m := range queue {
		last[keyOf(m.Labels)] = m
	}
	excess := len(queue) - room
	kept := slices.DeleteFunc(slices.Clone(queue), func(m *message) bool {
		outdated := excess > 0 && last[keyOf(m.Labels)] != m
		if outdated {
			excess--
		}
		return outdated
	})
	return kept[excess:]
}

// dequeue removes messages from the ledger, and reports whether the term goes on.
func (o *outbox) dequeue(ids []int64) bool {
	if len(ids) == 0 {
		return true
	}
	err := o.term.ledger.commit(o.term.ctx, entry{dequeued: ids})
	if err != nil && !isDiskTrouble(err) {
		o.term.abort(err)
		return false
	}
	return true
}

// note counts a failure, and logs it unless it is the last one again.
func (o *outbox) note(name string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err == nil || o.term.ctx.Err() != nil {
		o.failure = ""
		return
	}
	if o.term.failures.WithLabelValues(name).Inc(); o.failure != err.Error() {
		o.failure = err.Error()
		o.term.log.Warn().Str("receiver", name).Err(err).Msg("could not deliver alerts, and will try again")
	}
}

func (o *outbox) state() (queued int, failure string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queue), o.failure
}
