// Package kmon runs continuous queries, subscriptions and alerts. docs/internals/continuous.md and alerts.md describe them.
//
// A continuous query is stored in the catalog as a view, and nothing else of it is durable:
// its state is built from the archive when it starts.
package kmon

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/kmon/internal/alert"
	"lacuna/kmon/internal/duty"
	"lacuna/kmon/internal/watch"
	"lacuna/sqlplan"
)

// wakeBacklog is how many commits may wait to be noticed. Missing some does no harm.
const wakeBacklog = 1024

// Manager keeps an engine's continuous queries running. It is a sqlplan.Extension.
type Manager struct {
	engine    *sqlplan.Engine
	log       zerolog.Logger
	ctx       context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
	clustered bool
	hub       *watch.Hub
	alerts    *alert.Service

	mu      sync.Mutex // guards the fields below
	runners map[catalog.ID]*runner
	// version is that of the catalog that runners agrees with.
	version uint64
}

// Start adds continuous queries, SUBSCRIBE and alerts to an engine that has no sessions yet.
func Start(engine *sqlplan.Engine, log zerolog.Logger) *Manager {
	m := &Manager{engine: engine, log: log}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.hub = watch.NewHub(engine.Archive(), log)
	m.alerts = alert.NewService(engine, m.hub, log)
	engine.Extend(m)
	m.running.Go(func() { m.alerts.Run(m.ctx) })
	m.running.Go(func() { duty.Run(m.ctx, engine.Archive(), "rollups", log, m.hasRollups, m.fillRollups) })
	if _, slots := engine.Archive().Slot(); slots > 1 {
		m.clustered = true
		m.running.Go(m.wakeRegularly)
	} else {
		m.running.Go(m.follow)
	}
	return m
}

// Close stops the continuous queries. Call it after closing the sessions, and before the engine.
func (m *Manager) Close() {
	m.stop()
	m.running.Wait()
	m.hub.Close()
}

// Metrics returns those of the alerts.
func (m *Manager) Metrics() prometheus.Collector { return m.alerts }

// follow wakes the runners at each commit.
func (m *Manager) follow() {
	for m.ctx.Err() == nil {
		feed, start := m.engine.Archive().Follow(m.ctx, wakeBacklog)
		start.Release()
		for err := error(nil); err == nil; _, err = feed.Next(m.ctx) {
			for _, r := range m.currentRunners() {
				r.wake()
			}
		}
		feed.Close()
	}
}

// currentRunners returns a runner for each committed continuous query that has state. Don't change the map.
func (m *Manager) currentRunners() map[catalog.ID]*runner {
	m.mu.Lock()
	defer m.mu.Unlock()
	snapshot := m.engine.Archive().Stored()
	defer snapshot.Release()
	if m.runners == nil || m.version != snapshot.CatalogVersion() {
		m.reconcile(snapshot)
	}
	return m.runners
}

func (m *Manager) reconcile(snapshot archive.Snapshot) {
	runners := map[catalog.ID]*runner{}
	for _, relation := range snapshot.Tagged(catalog.Standing) {
		if relation.Continuous == nil || relation.Continuous.Stateless {
			continue
		}
		if runners[relation.ID] = m.runners[relation.ID]; runners[relation.ID] == nil {
			r := m.newRunner(m.ctx, relation.ID)
			runners[relation.ID] = r
			m.running.Go(r.run)
		}
	}
	for id, r := range m.runners {
		if runners[id] == nil {
			r.stop()
		}
	}
	m.runners, m.version = runners, snapshot.CatalogVersion()
}
