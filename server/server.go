// Package server serves an engine over PostgreSQL's wire protocol and HTTP.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"lacuna/sqlplan"
)

const (
	// shutdownGrace is how long a client gets to take its last bytes at shutdown.
	shutdownGrace = 2 * time.Second
	// acceptPause spaces out attempts to accept while, say, file descriptors are used up.
	acceptPause = 100 * time.Millisecond
)

// Options configure a Server.
type Options struct {
	// Address and HTTPAddress are host:port; port 0 takes any that is free.
	Address, HTTPAddress string
	Logger               zerolog.Logger
	// MaxBody is the most bytes in an HTTP request's body, or 0 for DefaultMaxBody.
	MaxBody int64
}

// Server holds the listeners and the open connections.
type Server struct {
	engine       *sqlplan.Engine
	log          zerolog.Logger
	listener     net.Listener
	httpListener net.Listener
	cancelKeys   cancelKeys
	data         dataState
}

// Listen binds both addresses. Clients wait until Serve is called.
func Listen(engine *sqlplan.Engine, options Options) (*Server, error) {
	listener, err := listenOnLoopback(options.Address)
	if err != nil {
		return nil, err
	}
	httpListener, err := listenOnLoopback(options.HTTPAddress)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return &Server{engine: engine, log: options.Logger, listener: listener, httpListener: httpListener,
		data: dataState{budget: bodyBudget{maxBody: options.MaxBody}}}, nil
}

// listenOnLoopback refuses any other address, because every client is trusted.
func listenOnLoopback(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	if !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("refusing to listen on %q: with no users set up, every client is trusted, "+
			"so only a loopback address such as 127.0.0.1 is allowed", address)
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
