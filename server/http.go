package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"lacuna/server/internal/page"
)

const (
	httpIdleTimeout = 2 * time.Minute
	maxHeaderBytes  = 64 << 10
)

// routes lists everything that is served over HTTP.
func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.metrics.handler())
	mux.HandleFunc("GET /healthz", s.handleHealth)
	mux.HandleFunc("GET /health", s.handleInfluxHealth)
	mux.HandleFunc("GET /ping", handlePing)
	for pattern, each := range s.data.routes() {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serveRoute(each, w, r) })
	}
	page.Register(mux)
	return mux
}

// health returns why the server cannot take readings, or nil.
func (s *Server) health(ctx context.Context) error {
	return cmp.Or(s.engine.Archive().ReadOnly(), s.engine.Archive().Sync(ctx))
}

func (s *Server) handleHealth(w http.ResponseWriter, r *http.Request) {
	if err := s.health(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, "ok")
}

func (s *Server) countHTTPSocket(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.httpSockets.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.httpSockets.Add(-1)
	default:
	}
}

// serveHTTP serves until ctx ends, which also ends every request's context.
func (s *Server) serveHTTP(ctx context.Context) error {
	web := &http.Server{
		Handler:           s.guardHTTP(s.routes()),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: s.loginTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         s.countHTTPSocket,
		IdleTimeout:       httpIdleTimeout,
		ErrorLog:          log.New(s.log, "", 0),
	}
	listener := s.httpListener
	if s.certificate != nil {
		listener = tls.NewListener(listener, s.certificate.httpConfig())
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, web.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := web.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return web.Close()
}
