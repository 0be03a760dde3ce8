package watch

import (
	"context"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

const (
	// pulse is the least time between two whole runs that only the clock asks for.
	pulse = 250 * time.Millisecond
	// wholeShare is the part of one processor that all whole runs may take together: one in so many.
	wholeShare = 4
	// burst is how much unused time a watch may save up.
	burst = 2 * time.Second
	// After a run on some channels a watch rests restFactor times as long, up to longestRest, so that a busy one takes many at once.
	restFactor  = 9
	longestRest = 100 * time.Millisecond
)

// Options describe a watch.
type Options struct {
	// Plan plans the query for a snapshot. It is called again whenever a relation that it reads is redefined.
	Plan func(archive.Snapshot) (*sqlplan.Standing, error)
	// Thorough, if it returns true after Plan, asks for each new reading to be judged in the window that ends at it, in a Past update if need be.
	Thorough func() bool
	// Since is the time from which a thorough watch judges the readings that are stored already, and Created those that come late.
	Since, Created time.Time
	// Holds, if set, reports whether a channel must be followed though it has no row.
	Holds func(archive.ChannelID) bool
}

// Update is the rows that some channels now have. It lasts until the call that it is passed to returns.
type Update struct {
	sqlplan.Moment
	// Rows are those of the channels in Only, or of all if that is nil. Owners has each one's channel, or archive.NoChannel.
	Rows   *vector.Batch
	Owners []archive.ChannelID
	// Merged is whether a state of some channel was passed over.
	Merged bool
	// Err is why there are no rows. The watch tries again, and Transient is whether that may well be enough.
	Err       error
	Transient bool

	watch *Watch
	// past has what Holding has run.
	past map[int64]*Update
}

// Watch keeps one query's answer up to date. It runs the query on the goroutine that calls Step.
type Watch struct {
	hub     *Hub
	ctx     context.Context
	options Options
	inbox   inbox

	// The hub's mutex guards these. News is the round's so far, and since the commit that the plan was made for.
	reads     []*catalog.Relation
	followers []*follower
	since     uint64
	news      event

	// query is nil until it has been planned.
	query *sqlplan.Standing
	own   []*follower
	// partial is whether it can run on some channels, and tracked whether the hub and its timers find all that need to.
	partial, tracked bool
	reach            reach
	timers           timers
	// again asks for a whole run. Orphaned is whether the last had a row of no channel, and failed whether it gave an error.
	again, orphaned, failed bool
	ran                     bool
	// seen, at and round are those of the last event.
	seen  uint64
	at    time.Time
	round uint64
	// No run starts before rested, and no whole run before repaid. The last whole run began at pulsed.
	rested, repaid, pulsed time.Time
	backlog
}

// Watch starts following a query. Its first update is the whole answer as of now. Close it.
func (h *Hub) Watch(ctx context.Context, options Options) *Watch {
	w := &Watch{hub: h, ctx: ctx, options: options, inbox: inbox{ready: make(chan struct{}, 1)}, backlog: backlog{behind: catalog.Forever}}
	if !options.Since.IsZero() {
		w.behind = options.Since.UnixMicro()
	}
	h.add(w)
	first := event{whole: true}
	// An error comes again in the first step.
	if _ = w.refresh(&first); first.snapshot != nil {
		_ = w.plan(&first, true)
	}
	w.inbox.mu.Lock()
	defer w.inbox.mu.Unlock()
	if w.inbox.closed || !h.lossless.Load() {
		first.release()
	}
	w.inbox.events = slices.Insert(w.inbox.events, 0, first)
	return w
}

// Close may be called from any goroutine, and more than once.
func (w *Watch) Close() { w.hub.remove(w) }

// Incremental reports whether the query runs only on the channels that need it.
func (w *Watch) Incremental() bool { return w.tracked && !w.orphaned }

// Again asks for a whole run, soon.
func (w *Watch) Again() { w.again = true }

// Step waits for something that may change the answer, and gives use the updates that follow.
// It returns use's error or the context's, or nil if a time passes first.
func (w *Watch) Step(wait time.Duration, use func(*Update) error) error {
	for deadline := time.Now().Add(wait); w.ctx.Err() == nil; {
		now := time.Now()
		e, next := w.next(now)
		if e != nil {
			return w.handle(e, use)
		}
		if !now.Before(deadline) {
			return nil
		}
		ready := w.inbox.ready
		if waiting, _, _ := w.inbox.peek(); waiting && w.rested.After(now) {
			ready = nil
		}
		select {
		case <-ready:
		case <-w.ctx.Done():
		case <-time.After(min(next.Sub(now), deadline.Sub(now))):
		}
	}
	return sqlerr.From(context.Cause(w.ctx))
}

// next returns the event to handle, or else when to look again.
func (w *Watch) next(now time.Time) (*event, time.Time) {
	if now.Before(w.rested) {
		return nil, w.rested
	}
	waiting, whole, lost := w.inbox.peek()
	w.again = w.again || lost && !waiting || w.tracked && w.reach != reachOf(w.query, now)
	later := now.Add(time.Minute)
	if whole = waiting && (whole || !w.partial || w.orphaned || w.failed); whole {
		if now.Before(w.repaid) {
			return nil, w.repaid
		}
		// Those that came while it waited for its share are taken together.
		e := w.inbox.take(w.repaid.After(w.pulsed) && w.repaid.After(now.Add(-pulse)))
		e.whole = true
		return &e, now
	}
	if w.again || w.failed || w.query.Clocked && !w.Incremental() || len(w.replays) > 0 {
		interval := pulse
		if w.failed && w.hub.lossless.Load() {
			interval = retryAfter
		}
		if later = latest(w.pulsed.Add(interval), w.repaid); !now.Before(later) {
			e := w.inbox.take(true)
			e.release()
			e.whole = true
			return &e, now
		}
	}
	if waiting {
		return new(w.inbox.take(false)), now
	}
	if w.Incremental() && !w.failed {
		due := until(w.timers.next())
		if due == 0 {
			return &event{}, now
		}
		later = now.Add(min(due, later.Sub(now)))
	}
	return nil, later
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func reachOf(query *sqlplan.Standing, at time.Time) (r reach) {
	r.length, r.slots = query.Window(at)
	return r
}

// refresh moves an event to the latest state.
func (w *Watch) refresh(e *event) error {
	e.release()
	err := w.hub.store.Sync(w.ctx)
	e.at, e.snapshot = time.Now(), w.hub.store.Snapshot(w.ctx)
	return err
}

// skipQueue is refresh for an event that then stands for the queued ones too, which are older than the latest state.
func (w *Watch) skipQueue(e *event) error {
	if waiting, _, _ := w.inbox.peek(); waiting {
		e.absorb(w.inbox.take(true))
	}
	return w.refresh(e)
}

// prepare gives an event a state that is no older than the last, and a plan for it.
func (w *Watch) prepare(e *event) error {
	if e.snapshot == nil || w.hub.lossless.Load() && e.snapshot.Commit() < w.seen {
		if err := w.skipQueue(e); err != nil {
			return err
		}
	}
	if lost := w.inbox.takeLost(); !lost.IsZero() {
		w.fallBehind(lost)
		w.query = nil
	}
	return w.plan(e, false)
}

// plan plans the query if it must be. The event then moves to a state from which on the hub misses nothing,
// unless it is one of a queue of whole runs, which has missed nothing.
func (w *Watch) plan(e *event, first bool) error {
	redefined := func(old *catalog.Relation) bool { return e.snapshot.RelationByID(old.ID) != old }
	for w.query == nil || slices.ContainsFunc(w.query.Reads, redefined) || w.tracked && w.reach != reachOf(w.query, e.at) {
		w.query, w.partial, w.tracked, e.whole = nil, false, false, true
		query, err := w.options.Plan(e.snapshot)
		if err != nil {
			return err
		}
		w.adopt(query, e)
		if len(w.own) == 0 && !first {
			break
		}
		if err := w.skipQueue(e); err != nil {
			return err
		}
	}
	return nil
}

func (w *Watch) adopt(query *sqlplan.Standing, e *event) {
	w.query, w.reach, w.timers, w.own = query, reachOf(query, e.at), timers{}, nil
	w.partial = query.Stream != nil
	if stream := query.Stream; w.partial {
		// The hub is not told what retention discards, and a local clock may go back.
		kept := stream.Stream.Retention.Microseconds()
		discards := kept > 0 && w.reach.slots == 0 && (w.reach.length == 0 || w.reach.length >= kept)
		w.tracked = w.hub.lossless.Load() && !discards && stream.StoredZone() == time.UTC
	}
	thorough := w.options.Thorough != nil && w.options.Thorough() && w.reach != reach{}
	for _, stream := range query.Reads {
		partial := w.partial && stream.ID == query.Stream.ID
		if stream.Stream != nil && (partial || thorough && !w.partial) && !slices.ContainsFunc(w.own, func(f *follower) bool { return f.stream == stream }) {
			w.own = append(w.own, &follower{watch: w, query: query, stream: stream, reach: w.reach, partial: partial, tracked: w.tracked, thorough: thorough})
		}
	}
	w.inbox.mu.Lock()
	w.inbox.hot, w.inbox.heated, w.inbox.allHot = nil, 0, true
	w.inbox.mu.Unlock()
	w.hub.follow(w, query.Reads, w.own, e.snapshot)
}

// handle runs the query for an event.
func (w *Watch) handle(e *event, use func(*Update) error) error {
	defer e.release()
	var spent time.Duration
	began, refusal := time.Now(), error(nil)
	deliver := func(u *Update) error {
		// A slow reader costs no processor.
		defer func(called time.Time) { spent -= time.Since(called) }(time.Now())
		refusal = use(u)
		return refusal
	}
	err := guard(func() error { return w.evaluate(e, deliver) })
	if w.failed = err != nil; w.failed && refusal == nil && w.ctx.Err() == nil {
		w.fail(e)
		refusal = deliver(&Update{Moment: sqlplan.Moment{Snapshot: e.snapshot, At: e.at}, Err: err, Transient: w.mayPass(err)})
	}
	w.rest(e.whole || w.failed, began, spent+time.Since(began))
	return refusal
}

// mayPass reports whether an error is one that a later snapshot of a cluster may not give.
func (w *Watch) mayPass(err error) bool {
	return !w.hub.lossless.Load() && (sqlerr.Is(err, sqlerr.SystemError) || sqlerr.Is(err, sqlerr.SerializationFailure))
}

// rest sets when the next runs may start. Each watch that runs whole has an equal part of the share.
func (w *Watch) rest(whole bool, began time.Time, spent time.Duration) {
	now, sharers := time.Now(), w.hub.share(w, !w.Incremental() || w.failed)
	switch {
	case !whole:
		w.rested = now.Add(min(restFactor*spent, longestRest))
	case w.ran:
		w.repaid = latest(w.repaid, now.Add(-burst)).Add(wholeShare * time.Duration(max(sharers, 1)) * spent)
	}
	if whole {
		w.pulsed, w.ran = began, true
	}
}

func (w *Watch) evaluate(e *event, use func(*Update) error) error {
	if err := w.prepare(e); err != nil {
		return err
	}
	w.seen, w.at, w.round = e.snapshot.Commit(), latest(w.at, e.at), max(w.round, e.round)
	m := sqlplan.Moment{Snapshot: e.snapshot, At: w.at}
	w.sightings, e.sightings = append(w.sightings, e.sightings...), nil
	if e.whole = e.whole || w.failed; e.whole {
		w.again = false
	} else {
		due := w.timers.take(m.Snapshot, w.query.Stream, m.At.UnixMicro(), examinedAtOnce)
		if m.Only = distinct(append(w.inbox.stillHot(e.channels), due...)); len(m.Only) == 0 {
			return nil
		}
	}
	some, screened := w.screen(m)
	u, err := &Update{Moment: m, watch: w, Rows: vector.NewBatch(sqlplan.ColumnTypes(w.query.Columns))}, error(nil)
	if e.whole || len(some.Only) > 0 {
		u, err = w.run(some)
	}
	if err == nil {
		u.Only = m.Only
		err = w.replay(m, use)
	}
	if err != nil {
		return err
	}
	if u.Merged = e.merged; e.whole {
		w.orphaned = w.partial && slices.Contains(u.Owners, archive.NoChannel)
	}
	if err := use(u); err != nil || !w.partial {
		return err
	}
	return w.settle(u, some.Only, screened)
}

func (w *Watch) run(m sqlplan.Moment) (*Update, error) {
	rows, err := w.query.Run(m)
	if err != nil {
		return nil, err
	}
	u := &Update{Moment: m, watch: w, Rows: rows, Owners: slices.Repeat([]archive.ChannelID{archive.NoChannel}, rows.Len)}
	for i := 0; w.partial && i < rows.Len; i++ {
		if channel, ok := w.query.ChannelOf(m.Snapshot, rows, i); ok {
			u.Owners[i] = channel.ID
		}
	}
	return u, nil
}

// share counts a watch among those that run whole, or no longer, and returns how many do.
func (h *Hub) share(w *Watch, sharing bool) int {
	h.sharersMu.Lock()
	defer h.sharersMu.Unlock()
	if delete(h.sharers, w); sharing && w.ctx.Err() == nil {
		h.sharers[w] = struct{}{}
	}
	return len(h.sharers)
}
