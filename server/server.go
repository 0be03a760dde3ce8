// Package server starts and stops an engine's two ports. Package pgwire serves one, and package httpapi the other.
package server

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"lacuna/ingest/intake"
	"lacuna/server/httpapi"
	"lacuna/server/internal/port"
	"lacuna/server/pgwire"
	"lacuna/server/users"
	"lacuna/sqlplan"
)

// Options configure a Server.
type Options struct {
	// Users is attached to the engine.
	Users *users.Directory
	// CertFile and KeyFile are PEM files. With them both ports require TLS.
	CertFile, KeyFile string
	// MaxConnections is the engine's MaxSessions.
	MaxConnections int
	// LoginTimeout is how long a new connection may take to become a session, or to send a request's headers.
	LoginTimeout time.Duration
	// Address and HTTPAddress are host:port; port 0 takes any that is free.
	Address, HTTPAddress string
	Logger               zerolog.Logger
	// Metrics, if set, are served beside the engine's.
	Metrics prometheus.Collector
	// MaxBody is the most bytes in an HTTP request's body, or 0 for httpapi.DefaultMaxBody.
	MaxBody int64
	// SessionLifetime is how long a login to the web page lasts.
	SessionLifetime time.Duration
	// Partitions counts a cluster's, and those that this node serves. It is nil on a single server.
	Partitions func() (all, served int)
}

// Server is the two ports.
type Server struct {
	postgres *port.Port
	http     *httpapi.Server
}

// Listen binds both addresses. Clients wait until Serve is called.
func Listen(engine *sqlplan.Engine, options Options) (*Server, error) {
	certificate, err := port.LoadCertificate(options.CertFile, options.KeyFile, options.Logger)
	if err != nil {
		return nil, err
	}
	shared := &port.Shared{Engine: engine, Users: options.Users, Certificate: certificate, Metrics: observe(engine, options.Partitions), Log: options.Logger,
		LoginTimeout: options.LoginTimeout, MaxSockets: int64(options.MaxConnections) + port.SpareSockets}
	if options.Metrics != nil {
		shared.Metrics.MustRegister(options.Metrics)
	}
	postgres, err := shared.Listen("postgres", options.Address)
	if err != nil {
		return nil, err
	}
	http, err := shared.Listen("http", options.HTTPAddress)
	if err != nil {
		return nil, errors.Join(err, postgres.Listener.Close())
	}
	return &Server{postgres, httpapi.New(http, options.MaxBody, options.SessionLifetime)}, nil
}

// MQTTTally returns where readings from MQTT are counted, beside those from HTTP.
func (s *Server) MQTTTally() *intake.Tally { return &s.http.MQTT }

// Address returns where the wire protocol listens.
func (s *Server) Address() *net.TCPAddr { return s.postgres.Listener.Addr().(*net.TCPAddr) }

// HTTPAddress returns where HTTP listens.
func (s *Server) HTTPAddress() *net.TCPAddr { return s.http.Listener.Addr().(*net.TCPAddr) }

// Serve answers clients until ctx ends. It then cancels their statements, rolls
// back their transactions, and returns once every session is closed.
func (s *Server) Serve(ctx context.Context) error {
	serving, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := func() { cancel(port.Terminated().WithDetail("The server is shutting down.")) }
	defer context.AfterFunc(ctx, stop)()
	var running sync.WaitGroup
	running.Go(func() { pgwire.Serve(serving, s.postgres) })
	err := s.http.Serve(serving)
	stop()
	err = errors.Join(err, s.postgres.Listener.Close())
	running.Wait()
	return err
}
