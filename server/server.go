// Package server serves an engine over PostgreSQL's wire protocol and HTTP.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"lacuna/internal/sqlerr"
	"lacuna/server/users"
	"lacuna/sqlplan"
)

const (
	// shutdownGrace is how long a client gets to take its last bytes at shutdown.
	shutdownGrace = 2 * time.Second
	// acceptPause spaces out attempts to accept while, say, file descriptors are used up.
	acceptPause = 100 * time.Millisecond
	// spareSockets is the room on each port, beyond that for sessions, for clients that are logging in or cancelling.
	spareSockets = 256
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
	// MaxBody is the most bytes in an HTTP request's body, or 0 for DefaultMaxBody.
	MaxBody int64
}

// Server holds the listeners and the open connections.
type Server struct {
	users *users.Directory
	// certificate is nil without TLS.
	certificate  *certificateFiles
	metrics      *metrics
	loginTimeout time.Duration
	loginDelay   loginDelay
	// sockets and httpSockets count each port's open connections.
	sockets, httpSockets atomic.Int64
	maxSockets           int64

	engine       *sqlplan.Engine
	log          zerolog.Logger
	listener     net.Listener
	httpListener net.Listener
	cancelKeys   cancelKeys
	data         dataState
}

// Listen binds both addresses. Clients wait until Serve is called.
func Listen(engine *sqlplan.Engine, options Options) (*Server, error) {
	s := &Server{engine: engine, log: options.Logger, users: options.Users,
		maxSockets: int64(options.MaxConnections) + spareSockets, loginTimeout: options.LoginTimeout}
	s.data.init(engine, options.MaxBody, s.maxSockets)
	var err error
	if s.certificate, err = loadCertificate(options); err != nil {
		return nil, err
	}
	if s.listener, err = s.listen(options.Address); err != nil {
		return nil, err
	}
	if s.httpListener, err = s.listen(options.HTTPAddress); err != nil {
		return nil, errors.Join(err, s.listener.Close())
	}
	s.metrics = newMetrics(s)
	engine.Observe(s.metrics)
	return s, nil
}

// listen refuses any address but a loopback one while every client is trusted.
func (s *Server) listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	switch {
	case resolved.IP.IsLoopback():
	case !s.users.Exist():
		return nil, fmt.Errorf("refusing to listen on %q: with no users set up, every client is trusted, "+
			"so only a loopback address such as 127.0.0.1 is allowed; set LACUNA_ADMIN_PASSWORD to make the first user", address)
	case s.certificate == nil:
		s.log.Warn().Str("address", address).Msg("without --tls-cert, data and HTTP passwords cross the network unencrypted")
	}
	return net.Listen("tcp", resolved.String())
}

// Address returns where the wire protocol listens.
func (s *Server) Address() *net.TCPAddr { return s.listener.Addr().(*net.TCPAddr) }

// HTTPAddress returns where HTTP listens.
func (s *Server) HTTPAddress() *net.TCPAddr { return s.httpListener.Addr().(*net.TCPAddr) }

// Serve answers clients until ctx ends. It then cancels their statements, rolls
// back their transactions, and returns once every session is closed.
func (s *Server) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var running sync.WaitGroup
	running.Go(func() { s.accept(ctx, &running) })
	err := s.serveHTTP(ctx)
	stop()
	err = errors.Join(err, s.listener.Close())
	running.Wait()
	return err
}

func (s *Server) accept(ctx context.Context, running *sync.WaitGroup) {
	for {
		socket, err := s.listener.Accept()
		switch {
		case err == nil:
			running.Go(func() { newConn(s, socket).serve(ctx) })
		case ctx.Err() != nil:
			return
		default:
			s.log.Warn().Err(err).Msg("cannot accept a connection")
			time.Sleep(acceptPause)
		}
	}
}

func tooManyClients() error {
	return sqlerr.New(sqlerr.TooManyConnections, "sorry, too many clients already")
}
