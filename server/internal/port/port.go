// Package port holds what the wire protocol's port and the HTTP port have in common:
// where they may listen, their certificate, their limit on connections, and failed logins.
package port

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"lacuna/internal/sqlerr"
	"lacuna/internal/wait"
	"lacuna/server/users"
	"lacuna/sqlplan"
)

const (
	// ShutdownGrace is how long a client gets to take its last bytes at shutdown.
	ShutdownGrace = 2 * time.Second
	// SpareSockets is the room on each port, beyond that for sessions, for clients that are logging in or cancelling.
	SpareSockets     = 256
	failedLoginDelay = 500 * time.Millisecond
	// maxDelayedLogins leaves most of the spare sockets to clients that know their password.
	maxDelayedLogins = SpareSockets / 4
)

// Shared is the state that both ports use.
type Shared struct {
	Engine       *sqlplan.Engine
	Users        *users.Directory
	Certificate  *Certificate // nil without TLS
	Metrics      *prometheus.Registry
	Log          zerolog.Logger
	LoginTimeout time.Duration
	MaxSockets   int64 // for each port
	guesses      guesses
	loginDelay   loginDelay
}

// Port is one listening address.
type Port struct {
	*Shared
	Listener     net.Listener
	Sockets      atomic.Int64 // the open connections, which the protocol's package counts
	failedLogins prometheus.Counter
}

// Listen refuses any address but a loopback one while every client is trusted. The protocol labels the port's metrics.
func (s *Shared) Listen(protocol, address string) (*Port, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	switch {
	case resolved.IP.IsLoopback():
	case !s.Users.Exist():
		return nil, fmt.Errorf("refusing to listen on %q: with no users set up, every client is trusted, "+
			"so only a loopback address such as 127.0.0.1 is allowed; set LACUNA_ADMIN_PASSWORD to make the first user", address)
	case s.Certificate == nil:
		s.Log.Warn().Str("address", address).Msg("without --tls-cert, data and HTTP passwords cross the network unencrypted")
	}
	p, add, labels := &Port{Shared: s}, promauto.With(s.Metrics), prometheus.Labels{"protocol": protocol}
	p.failedLogins = add.NewCounter(prometheus.CounterOpts{Name: "lacuna_failed_logins_total", Help: "Logins refused for a wrong name or password, or after too many of them.", ConstLabels: labels})
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "lacuna_connections", Help: "Open connections.", ConstLabels: labels},
		func() float64 { return float64(p.Sockets.Load()) })
	p.Listener, err = net.Listen("tcp", resolved.String())
	return p, err
}

// CheckRoom returns an error if too many connections are open.
func (p *Port) CheckRoom() error {
	if p.Sockets.Load() > p.MaxSockets {
		return sqlerr.New(sqlerr.TooManyConnections, "sorry, too many clients already")
	}
	return nil
}

// Login has isRight judge a password, unless the client's address or name has had too many wrong
// ones. The password is empty where the server never sees it. A refusal is counted, and delayed.
func (p *Port) Login(ctx context.Context, address, name, password string, isRight func() bool) error {
	judged := p.guesses.judge(address, name, password, isRight)
	if judged == right {
		return nil
	}
	p.failedLogins.Inc()
	if p.loginDelay.wait(ctx); judged == wrong {
		return users.Refusal(name)
	}
	return sqlerr.New(sqlerr.TooManyConnections, "too many failed logins from this address or for this user").
		WithDetail("The password was not checked.").WithHint("Try again in a few seconds.")
}

// loginDelay holds back a refusal, which slows down a client that tries again at once.
type loginDelay struct{ waiting atomic.Int64 }

// wait returns at once if too many are waiting, since each of them keeps a socket.
func (d *loginDelay) wait(ctx context.Context) {
	defer d.waiting.Add(-1)
	if d.waiting.Add(1) <= maxDelayedLogins {
		wait.Sleep(ctx, failedLoginDelay)
	}
}

// LogLevel keeps a client's own mistakes out of the operator's log.
func LogLevel(code sqlerr.Code) zerolog.Level {
	switch code {
	case sqlerr.InternalError, sqlerr.DataCorrupted, sqlerr.IOError, sqlerr.DiskFull:
		return zerolog.ErrorLevel
	}
	return zerolog.DebugLevel
}

// Terminated is why a session ends at pg_terminate_backend or, with a detail that says so, at shutdown.
func Terminated() *sqlerr.Error {
	return sqlerr.New(sqlerr.AdminShutdown, "terminating connection due to administrator command")
}
