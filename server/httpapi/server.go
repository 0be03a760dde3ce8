// Package httpapi serves an engine over HTTP: readings from each kind of sender, queries, health, metrics and the web page.
package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"lacuna/ingest/intake"
	"lacuna/ingest/points"
	"lacuna/internal/memory"
	"lacuna/server/internal/port"
	"lacuna/server/page"
	"lacuna/sqlplan"
)

const (
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// Server is the HTTP port.
type Server struct {
	*port.Port
	requests *prometheus.CounterVec
	// Writes have a class of memory of their own, so that queries cannot keep readings out.
	writes, queries uploads
	maxBody         int64
	points          points.Store
	sessions        *pageSessions
	// importing is full while a file is imported.
	importing chan struct{}
	// hijacked counts the WebSockets, for which net/http's Shutdown does not wait.
	hijacked sync.WaitGroup
	// The tallies count readings by source. MQTT's is here because it shares lacuna.rejects and the metrics with the others.
	documents, lines, remoteWrite, otlp, MQTT intake.Tally
}

// New returns a server that takes bodies of up to maxBody bytes, or DefaultMaxBody if that is 0, as far as its memory allows.
func New(p *port.Port, maxBody int64, sessionLifetime time.Duration) *Server {
	add, rejects := promauto.With(p.Metrics), p.Engine.NewRejectLog()
	s := &Server{Port: p, requests: add.NewCounterVec(prometheus.CounterOpts{Name: "lacuna_http_requests_total",
		Help: "HTTP requests. The route is empty for those that reached none."}, []string{"route", "status"})}
	s.sessions, s.importing = newPageSessions(sessionLifetime), make(chan struct{}, 1)
	budget := p.Engine.Memory()
	s.maxBody = min(cmp.Or(maxBody, DefaultMaxBody), bodyRoom(budget))
	for class, u := range map[memory.Class]*uploads{memory.Writes: &s.writes, memory.Requests: &s.queries} {
		u.budget, u.class, u.most, u.arriving = budget, class, int(p.MaxSockets/4), map[*share]bool{}
	}
	for source, tally := range map[string]*intake.Tally{"ingest": &s.documents, "line_protocol": &s.lines, "remote_write": &s.remoteWrite, "otlp": &s.otlp, "mqtt": &s.MQTT} {
		tally.Log = rejects
		addTally(add, source, tally)
	}
	add.NewCounterFunc(prometheus.CounterOpts{Name: "lacuna_rejects_dropped_total", Help: "Rows of lacuna.rejects that have made way for newer ones."},
		func() float64 { return float64(rejects.Dropped()) })
	return s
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

// routes lists everything that is served over HTTP.
func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	metrics := promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if err := s.Engine.CheckRole(requestLogin(r).user, sqlplan.RoleReader); err != nil { // they tell of every stream
			s.refuse(w, r, err)
			return
		}
		metrics.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /healthz", s.handleHealth)
	mux.HandleFunc("GET /health", s.handleInfluxHealth)
	mux.HandleFunc("GET /ping", handlePing)
	mux.HandleFunc("GET /session", s.handleSession)
	mux.HandleFunc("POST /session", s.handleLogin)
	mux.HandleFunc("DELETE /session", s.handleLogout)
	mux.HandleFunc("GET "+socketPath, s.handleSocket)
	for pattern, each := range s.dataRoutes() {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serveRoute(each, w, r) })
	}
	page.Register(mux)
	return mux
}

// health returns why the server cannot take readings, or nil.
func (s *Server) health(ctx context.Context) error {
	return cmp.Or(s.Engine.Archive().ReadOnly(), s.Engine.Archive().Sync(ctx))
}

func (s *Server) handleHealth(w http.ResponseWriter, r *http.Request) {
	if err := s.health(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, "ok")
}

func (s *Server) countSocket(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.Sockets.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.Sockets.Add(-1)
	default:
	}
}

// Serve serves until ctx ends, which also ends every request's context.
func (s *Server) Serve(ctx context.Context) error {
	web := &http.Server{
		Handler:           s.guard(s.routes()),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: s.LoginTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         s.countSocket,
		IdleTimeout:       idleTimeout,
		ErrorLog:          log.New(s.Log, "", 0),
	}
	listener := s.Listener
	if s.Certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.Certificate.Current(), nil }})
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, web.Close())
	case <-ctx.Done():
	}
	defer s.hijacked.Wait()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), port.ShutdownGrace)
	defer cancel()
	if err := web.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return web.Close()
}
