package server

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"lacuna/internal/catalog"
	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

// observe returns a registry of the process's and the engine's metrics, to which each port adds its own.
// No label's value is a client's to choose, but for the names of streams.
func observe(engine *sqlplan.Engine, partitions func() (all, served int)) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), engineCollector{engine, partitions})
	add := promauto.With(registry)
	statements := add.NewHistogram(prometheus.HistogramOpts{Name: "lacuna_statement_duration_seconds",
		Help: "How long statements ran, sending their rows included.", Buckets: prometheus.ExponentialBuckets(0.0001, 4, 11)})
	failures := add.NewCounterVec(prometheus.CounterOpts{Name: "lacuna_errors_total", Help: "Statements that failed, by SQLSTATE."}, []string{"code"})
	engine.Observe(sqlplan.Observer{Ran: statements.Observe, Failed: func(code sqlerr.Code) { failures.WithLabelValues(string(code)).Inc() }})
	return registry
}

var (
	sessionsDesc = prometheus.NewDesc("lacuna_sessions", "Open sessions, by their state in pg_stat_activity.", []string{"state"}, nil)
	commitsDesc  = prometheus.NewDesc("lacuna_commits_total", "The number of the latest commit.", nil, nil)
	readOnlyDesc = prometheus.NewDesc("lacuna_read_only", "1 if a failed write has made the archive read-only.", nil, nil)
	readingsDesc = prometheus.NewDesc("lacuna_stream_readings", "Readings that a stream holds.", []string{"schema", "stream"}, nil)
	bytesDesc    = prometheus.NewDesc("lacuna_stream_bytes", "The size of a stream's data.", []string{"schema", "stream"}, nil)

	budgetDesc  = prometheus.NewDesc("lacuna_memory_budget_bytes", "The server's budget, which is --memory.", nil, nil)
	heldDesc    = prometheus.NewDesc("lacuna_memory_bytes", "Memory that counts against the budget, by what holds it.", []string{"class"}, nil)
	waitingDesc = prometheus.NewDesc("lacuna_memory_waiting_statements", "Statements that are queued for memory.", nil, nil)

	partitionsDesc = prometheus.NewDesc("lacuna_partitions", "The cluster's partitions.", nil, nil)
	servedDesc     = prometheus.NewDesc("lacuna_partitions_served", "The partitions that this node serves.", nil, nil)
)

// engineCollector reads the engine's state at each scrape.
type engineCollector struct {
	engine     *sqlplan.Engine
	partitions func() (all, served int)
}

func (engineCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{sessionsDesc, commitsDesc, readOnlyDesc, readingsDesc, bytesDesc, budgetDesc, heldDesc, waitingDesc, partitionsDesc, servedDesc} {
		out <- desc
	}
}

func (c engineCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for state, count := range c.engine.SessionStates() {
		gauge(sessionsDesc, count, state)
	}
	usage := c.engine.Memory().Usage()
	gauge(budgetDesc, c.engine.Memory().Size())
	gauge(waitingDesc, int64(usage.Waiting))
	for class := range memory.Classes {
		gauge(heldDesc, usage.Bytes[class], class.String())
	}
	var readOnly int64
	if c.engine.Archive().ReadOnly() != nil {
		readOnly = 1
	}
	gauge(readOnlyDesc, readOnly)
	if c.partitions != nil {
		all, served := c.partitions()
		gauge(partitionsDesc, int64(all))
		gauge(servedDesc, int64(served))
	}
	snapshot := c.engine.Archive().Stored()
	defer snapshot.Release()
	out <- prometheus.MustNewConstMetric(commitsDesc, prometheus.CounterValue, float64(snapshot.Commit()))
	for _, relation := range snapshot.Relations() {
		if relation.Kind == catalog.KindStream {
			gauge(readingsDesc, snapshot.RowCount(relation), relation.Schema, relation.Name)
			gauge(bytesDesc, snapshot.Size(relation), relation.Schema, relation.Name)
		}
	}
}
