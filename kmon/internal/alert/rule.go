package alert

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"lacuna/archive"
	"lacuna/internal/bug"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/kmon/internal/watch"
	"lacuna/sqlplan"
)

const (
	// A rule looks at all its instances every tendInterval while some change or are pending, and else every idleInterval.
	tendInterval = 500 * time.Millisecond
	idleInterval = 10 * time.Second
	// saveInterval is how long a mere change of values waits to be stored, and progressInterval a rule's progress.
	saveInterval     = 5 * time.Second
	progressInterval = time.Minute
)

var errDropped = errors.New("the alert has been dropped")

// rule is one alert at work. Its goroutine has all of it but status while it runs.
type rule struct {
	term *term
	id   catalog.ID
	zone string
	// cancel is nil unless it is running.
	cancel  context.CancelFunc
	stopped chan struct{}
	status  atomic.Pointer[status]

	name     string
	declared *catalog.Alert
	query    *sqlplan.AlertQuery
	style    *types.Style
	// isKey says which columns equal a part of a stream's key.
	isKey map[int]bool

	instances map[string]*instance
	owned     map[archive.ChannelID][]*instance
	progress  *instance
	// current is whether the instances are those of the last run. Troubled is since when its runs have failed.
	current  bool
	troubled time.Time
	// crowded is whether an instance was left out.
	crowded bool
	// ranWhole is the time of the last run on all channels.
	ranWhole time.Time

	// opened lists the instances that have just become pending.
	opened  []*instance
	unsaved entry
	dirty   map[*instance]bool
	// urgent is whether they must be stored before anything else happens.
	urgent, written bool
	saved           time.Time
}

// status is what other goroutines may know of a rule.
type status struct {
	name        string
	counts      map[state]int
	incremental bool
}

func newRule(t *term, id catalog.ID) *rule {
	return &rule{term: t, id: id, instances: map[string]*instance{}, owned: map[archive.ChannelID][]*instance{}, dirty: map[*instance]bool{}}
}

func (r *rule) restore(in *instance) {
	in.key, in.owner, in.present = keyOf(in.Identity), archive.NoChannel, true
	if r.name = in.Name; in.State == progress {
		r.progress = in
		return
	}
	if in.Labels["alertname"] == failureName && in.Row == "" {
		in.key, in.present = failureKey, false
	}
	r.instances[in.key] = in
}

// start does nothing if the rule is running.
func (r *rule) start(relation *catalog.Relation) {
	if r.cancel != nil {
		return
	}
	r.zone, r.name, r.declared, r.current, r.stopped = relation.Alert.Zone, DisplayName(relation), relation.Alert, false, make(chan struct{})
	if r.progress == nil {
		r.progress = &instance{ID: r.term.ledger.newID(), Alert: r.id, Name: r.name, State: progress, AsOf: relation.Alert.Created}
	}
	ctx, cancel := context.WithCancel(r.term.ctx)
	r.cancel = cancel
	settings := map[string]string{"TimeZone": r.zone, "application_name": "alert " + r.name}
	r.term.running.Go(func() {
		defer close(r.stopped)
		if err := r.term.engine.Background(ctx, settings, r.run); ctx.Err() == nil {
			r.term.abort(err)
		}
	})
}

func (r *rule) stop() {
	if r.cancel != nil {
		r.cancel()
		<-r.stopped
	}
	r.cancel = nil
}

// drop resolves the instances of an alert that is gone, since nothing else ever would.
func (r *rule) drop() error {
	for _, in := range r.instances {
		if in.isOpen() {
			r.resolve(in, dropped, time.Now())
		}
		r.remove(in)
	}
	if r.progress != nil {
		r.unsaved.gone, r.progress = append(r.unsaved.gone, r.progress.ID), nil
	}
	return r.save()
}

func (r *rule) run(call *sqlplan.Call) error {
	r.style = call.Env().Style.Portable()
	w := r.term.hub.Watch(call.Env().Context, watch.Options{
		Plan:  func(snapshot archive.Snapshot) (*sqlplan.Standing, error) { return r.plan(call, snapshot) },
		Since: time.UnixMicro(r.progress.AsOf), Created: time.UnixMicro(r.declared.Created),
		// A state that is over by the time it is seen has not lasted.
		Thorough: func() bool { return r.declared.For == 0 },
		Holds: func(id archive.ChannelID) bool {
			return len(r.owned[id]) > 0 && slices.ContainsFunc(r.owned[id], (*instance).isHeld)
		},
	})
	defer w.Close()
	interval := tendInterval
	use := func(u *watch.Update) error {
		interval = tendInterval
		if err := r.apply(u); err != nil && !errors.Is(err, errDropped) && call.Env().Context.Err() == nil {
			bug.Log(r.term.log, err)
			r.fail(err, u.Transient || sqlerr.Is(err, sqlerr.SystemError) || sqlerr.Is(err, sqlerr.SerializationFailure), u.At)
			w.Again()
		}
		if r.urgent {
			return r.save()
		}
		return nil
	}
	for tended := time.Now(); ; {
		if err := w.Step(interval-time.Since(tended), use); err != nil {
			return err
		}
		if time.Since(tended) < interval {
			continue
		}
		waiting, err := r.tend(w)
		if tended = time.Now(); err != nil {
			return err
		}
		if !waiting {
			interval = idleInterval
		}
	}
}

// isHeld reports whether an instance needs to hear of its channel.
func (in *instance) isHeld() bool { return in.isOpen() || in.present }

func (r *rule) plan(call *sqlplan.Call, snapshot archive.Snapshot) (*sqlplan.Standing, error) {
	relation := snapshot.RelationByID(r.id)
	if relation == nil {
		return nil, errDropped
	}
	r.name, r.declared = DisplayName(relation), relation.Alert
	for _, in := range r.instances {
		r.announce(in, time.Now())
	}
	query, err := call.StandAlert(relation, snapshot)
	if err != nil {
		return nil, err
	}
	r.query, r.isKey = query, map[int]bool{}
	r.rename(identifiersOf(query))
	// A TRUNCATE numbers the channels anew.
	for _, in := range r.instances {
		in.marks = nil
	}
	r.forgetChannels()
	for _, source := range query.Sources {
		for _, column := range source.Shown {
			r.isKey[column] = true
		}
	}
	return query.Standing, nil
}

func (r *rule) forgetChannels() {
	clear(r.owned)
	for _, in := range r.instances {
		in.owner, in.members = archive.NoChannel, nil
	}
}

func (r *rule) own(in *instance, channel archive.ChannelID) {
	if in.owner == archive.NoChannel && channel != archive.NoChannel {
		// It may have been without a channel, if the query asked for its key before that had reported.
		in.owner, in.members, r.owned[channel] = channel, nil, append(r.owned[channel], in)
	}
}

func (r *rule) remove(in *instance) {
	delete(r.instances, in.key)
	delete(r.dirty, in)
	if r.owned[in.owner] = slices.DeleteFunc(r.owned[in.owner], func(other *instance) bool { return other == in }); len(r.owned[in.owner]) == 0 {
		delete(r.owned, in.owner)
	}
	r.unsaved.gone = append(r.unsaved.gone, in.ID)
}

// touch notes that an instance differs from what is stored.
func (r *rule) touch(in *instance, urgent bool) { r.dirty[in], r.urgent = true, r.urgent || urgent }

// tend moves on the instances whose "for" has passed, forgets those that were resolved long ago, and stores the rule's progress.
// It reports whether one is still waiting for its "for".
func (r *rule) tend(w *watch.Watch) (waiting bool, err error) {
	commits, readings, written := w.Judged()
	counts := map[state]int{pending: 0, possible: 0, firing: 0, failed: 0}
	for _, in := range r.instances {
		if r.current && in.present {
			r.promote(in, commits)
		} else if r.current && in.awaited != 0 && commits.UnixMicro() > in.awaited {
			r.resolve(in, cleared, commits)
		}
		// An instance of an earlier query may have several channels. No run on some of them can resolve it.
		if in.State == firing && len(in.members) > 1 && w.Incremental() && time.Since(r.ranWhole) >= idleInterval {
			w.Again()
		}
		if waiting = waiting || in.State == pending || in.State == possible && in.Certain != 0; in.isOpen() {
			counts[in.State]++
		} else if !in.present && time.UnixMicro(in.Since).Add(watch.Latest).Before(readings) {
			r.remove(in)
		}
	}
	r.status.Store(&status{name: r.name, counts: counts, incremental: w.Incremental()})
	r.progress.AsOf, r.written = max(r.progress.AsOf, readings.UnixMicro()), r.written || written
	waited := time.Since(r.saved)
	if r.urgent || waited >= saveInterval && len(r.dirty)+len(r.unsaved.gone) > 0 || waited >= progressInterval && r.written {
		err = r.save()
	}
	return waiting, err
}

// save stores what has changed, and then lets its messages go.
func (r *rule) save() error {
	for _, in := range r.opened {
		r.record(in, "")
	}
	e := r.unsaved
	if e.kept = slices.Collect(maps.Keys(r.dirty)); r.progress != nil {
		e.kept = append(e.kept, r.progress)
	}
	r.opened, r.unsaved, r.urgent, r.written, r.saved = nil, entry{}, false, false, time.Now()
	// The rule may be stopping, but what it has decided must not be left half done.
	switch err := r.term.ledger.commit(r.term.ctx, e); {
	case err == nil:
		clear(r.dirty)
	case isDiskTrouble(err):
		r.unsaved.gone = e.gone
	default:
		r.term.abort(err)
		return err
	}
	r.term.post(e.queued)
	return nil
}
