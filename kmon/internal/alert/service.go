// Package alert turns the answers of alerts' queries into states, and tells receivers of each change.
// docs/internals/alerts.md describes it.
//
// One process does all of it for a term. A change of state, its line of history and its messages are
// stored in one commit, and only then sent. So after a crash or a takeover no change is made twice, and
// no message is lost, though one that was being sent may be sent again.
package alert

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/kmon/internal/duty"
	"lacuna/kmon/internal/watch"
	"lacuna/sqlplan"
)

// catalogInterval is how often a term looks for alerts that were created or dropped.
const catalogInterval = 100 * time.Millisecond

// Service runs an engine's alerts, whenever that is this process's job.
type Service struct {
	engine *sqlplan.Engine
	hub    *watch.Hub
	log    zerolog.Logger
	// current is nil between terms.
	current atomic.Pointer[term]
	metrics
}

// NewService returns a service that does nothing until Run.
func NewService(engine *sqlplan.Engine, hub *watch.Hub, log zerolog.Logger) *Service {
	return &Service{engine: engine, hub: hub, log: log, metrics: newMetrics()}
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {
	duty.Run(ctx, s.engine.Archive(), "alerts", s.log, s.wanted, s.serve)
}

func (s *Service) wanted() bool {
	snapshot := s.engine.Archive().Stored()
	defer snapshot.Release()
	return slices.ContainsFunc(snapshot.Tagged(catalog.Standing), func(r *catalog.Relation) bool { return r.Alert != nil }) || hasRecords(snapshot)
}

// term is all that the service holds while it has the job.
type term struct {
	*Service
	ledger *ledger
	ctx    context.Context
	// abort ends the term, so that the next starts from what is stored.
	abort   context.CancelCauseFunc
	running sync.WaitGroup

	mu       sync.Mutex // guards the maps, of which only serve's goroutine changes rules
	rules    map[catalog.ID]*rule
	outboxes map[catalog.ID]*outbox
}

func (s *Service) serve(ctx context.Context, held *duty.Term) (err error) {
	t := &term{Service: s, rules: map[catalog.ID]*rule{}, outboxes: map[catalog.ID]*outbox{}}
	t.ctx, t.abort = context.WithCancelCause(ctx)
	defer t.running.Wait()
	defer t.abort(nil)
	if t.ledger, err = openLedger(t.ctx, s.engine.Archive(), held); err != nil {
		return err
	}
	if err := t.load(); err != nil {
		return err
	}
	s.current.Store(t)
	defer s.current.Store(nil)
	version, known := uint64(0), false
	for ticks := time.Tick(catalogInterval); ; {
		snapshot := s.engine.Archive().Stored()
		if snapshot.Release(); !known || version != snapshot.CatalogVersion() {
			if err := t.reconcile(snapshot); err != nil {
				return err
			}
			version, known = snapshot.CatalogVersion(), true
		}
		select {
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		case <-ticks:
		}
	}
}

// load takes up what the last term stored.
func (t *term) load() error {
	instances, queue, err := t.ledger.load(t.ctx)
	if err != nil {
		return err
	}
	standing := map[catalog.ID][]*message{}
	for _, in := range instances {
		if t.rules[in.Alert] == nil {
			t.rules[in.Alert] = newRule(t, in.Alert)
		}
		t.rules[in.Alert].restore(in)
		for _, sent := range in.Sent {
			standing[sent.Receiver] = append(standing[sent.Receiver], in.message(sent))
		}
	}
	queued := byReceiver(queue)
	for receiver := range queued {
		t.outbox(receiver, standing[receiver], queued[receiver])
	}
	for receiver := range standing {
		t.outbox(receiver, standing[receiver], nil)
	}
	return nil
}

// reconcile closes the instances of dropped alerts before it starts new ones, which may have the same labels.
func (t *term) reconcile(declared archive.Catalog) error {
	for id, r := range t.rules {
		relation := declared.RelationByID(id)
		if relation == nil || relation.Alert.Zone != r.zone {
			r.stop()
		}
		if relation != nil {
			continue
		}
		if err := r.drop(); err != nil {
			return err
		}
		t.mu.Lock()
		delete(t.rules, id)
		t.mu.Unlock()
	}
	for _, relation := range declared.Tagged(catalog.Standing) {
		if relation.Alert == nil {
			continue
		}
		t.mu.Lock()
		if t.rules[relation.ID] == nil {
			t.rules[relation.ID] = newRule(t, relation.ID)
		}
		t.mu.Unlock()
		t.rules[relation.ID].start(relation)
	}
	return nil
}

// outbox returns a receiver's, which it starts with some messages if there is none.
func (t *term) outbox(receiver catalog.ID, told, queue []*message) *outbox {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outboxes[receiver] == nil {
		o := newOutbox(t, receiver, told, queue)
		t.outboxes[receiver] = o
		t.running.Go(o.run)
	}
	return t.outboxes[receiver]
}

// post queues messages that have been stored.
func (t *term) post(messages []*message) {
	for receiver, own := range byReceiver(messages) {
		t.outbox(receiver, nil, nil).push(own)
	}
}

func byReceiver(messages []*message) map[catalog.ID][]*message {
	each := map[catalog.ID][]*message{}
	for _, m := range messages {
		each[m.Receiver] = append(each[m.Receiver], m)
	}
	return each
}
