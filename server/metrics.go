package server

import (
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"lacuna/archive"
	"lacuna/ingest/intake"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

// The values of the label protocol.
const (
	protocolPostgres = "postgres"
	protocolHTTP     = "http"
)

// metrics is what /metrics shows. No label's value is a client's to choose, but for the names of streams.
type metrics struct {
	registry                       *prometheus.Registry
	statements                     prometheus.Histogram
	errors, failedLogins, requests *prometheus.CounterVec
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), engineCollector{s.engine})
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		registry: registry,
		statements: add.NewHistogram(prometheus.HistogramOpts{Name: "lacuna_statement_duration_seconds",
			Help: "How long statements ran, sending their rows included.", Buckets: prometheus.ExponentialBuckets(0.0001, 4, 11)}),
		errors:       counter("lacuna_errors_total", "Statements that failed, by SQLSTATE.", "code"),
		failedLogins: counter("lacuna_failed_logins_total", "Logins with a wrong name or password.", "protocol"),
		requests:     counter("lacuna_http_requests_total", "HTTP requests. The route is empty for those that reached none.", "route", "status"),
	}
	for protocol, sockets := range map[string]*atomic.Int64{protocolPostgres: &s.sockets, protocolHTTP: &s.httpSockets} {
		m.failedLogins.WithLabelValues(protocol)
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: "lacuna_connections", Help: "Open connections.", ConstLabels: prometheus.Labels{"protocol": protocol}},
			func() float64 { return float64(sockets.Load()) })
	}
	for source, tally := range s.data.tallies() {
		addTally(add, source, tally)
	}
	add.NewCounterFunc(prometheus.CounterOpts{Name: "lacuna_rejects_dropped_total", Help: "Rows of lacuna.rejects that have made way for newer ones."},
		func() float64 { return float64(s.data.rejects.Dropped()) })
	return m
}

func addTally(add promauto.Factory, source string, tally *intake.Tally) {
	follow := func(name, help string, labels prometheus.Labels, count *atomic.Int64) {
		add.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return float64(count.Load()) })
	}
	for outcome, count := range map[string]*atomic.Int64{"stored": &tally.Stored, "repeated": &tally.Repeated, "rejected": &tally.Rejected} {
		follow("lacuna_ingest_readings_total", "Readings that came over HTTP or MQTT.", prometheus.Labels{"source": source, "outcome": outcome}, count)
	}
	follow("lacuna_ingest_refusals_total", "Requests and messages that were turned down whole.", prometheus.Labels{"source": source}, &tally.Refused)
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// These make metrics a sqlplan.Observer.

func (m *metrics) StatementRan(seconds float64)     { m.statements.Observe(seconds) }
func (m *metrics) StatementFailed(code sqlerr.Code) { m.errors.WithLabelValues(string(code)).Inc() }

var (
	sessionsDesc = prometheus.NewDesc("lacuna_sessions", "Open sessions, by their state in pg_stat_activity.", []string{"state"}, nil)
	commitsDesc  = prometheus.NewDesc("lacuna_commits_total", "The number of the latest commit.", nil, nil)
	readOnlyDesc = prometheus.NewDesc("lacuna_read_only", "1 if a failed write has made the archive read-only.", nil, nil)
	readingsDesc = prometheus.NewDesc("lacuna_stream_readings", "Readings that a stream holds.", []string{"schema", "stream"}, nil)
	bytesDesc    = prometheus.NewDesc("lacuna_stream_bytes", "The size of a stream's data.", []string{"schema", "stream"}, nil)

	partitionsDesc = prometheus.NewDesc("lacuna_partitions", "The cluster's partitions.", nil, nil)
	servedDesc     = prometheus.NewDesc("lacuna_partitions_served", "The partitions that this node serves.", nil, nil)
)

// engineCollector reads the engine's state at each scrape.
type engineCollector struct{ engine *sqlplan.Engine }

func (engineCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{sessionsDesc, commitsDesc, readOnlyDesc, readingsDesc, bytesDesc, partitionsDesc, servedDesc} {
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
	var readOnly int64
	if c.engine.Archive().ReadOnly() != nil {
		readOnly = 1
	}
	gauge(readOnlyDesc, readOnly)
	if store := c.engine.Archive(); store.Clustered() {
		partitions := store.Standing().Partitions
		gauge(partitionsDesc, int64(len(partitions)))
		gauge(servedDesc, int64(len(slices.DeleteFunc(partitions, func(h archive.Holding) bool { return !h.Serving }))))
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
