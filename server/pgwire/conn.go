package pgwire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"

	"github.com/jackc/pgproto3/v2"
	"github.com/rs/zerolog"
	"github.com/xdg-go/scram"

	"lacuna/internal/bug"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/server/internal/port"
	"lacuna/server/pgwire/internal/wire"
	"lacuna/sqlplan"
)

// conn is one client. It belongs to the goroutine that runs serve.
type conn struct {
	server  *server
	socket  net.Conn
	log     zerolog.Logger
	in      *wire.Reader
	out     *wire.Writer
	session *sqlplan.Session
	results results

	// admitted is nil for a client that must log in.
	admitted *admission
	// encrypted is nil without TLS. It runs over socket.
	encrypted *tls.Conn
	binding   scram.ChannelBinding
	// terminate ends the connection, from any goroutine.
	terminate func()

	// text is the query that the offsets of errors and notices refer to.
	text string
	// skipping is set from an error in the extended protocol until the next Sync.
	skipping bool
	// idle is set while ReadyForQuery is the last thing that happened.
	idle bool
	// broken is why no further message can be read, if that came to light inside a statement.
	broken error
}

func newConn(s *server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, in: wire.NewReader(socket), out: wire.NewWriter(socket)}
	c.log = s.Log.With().Stringer("client", socket.RemoteAddr()).Logger()
	c.results.conn = c
	return c
}

// serve runs the connection to its end, and closes it.
func (c *conn) serve(ctx context.Context) {
	c.server.Sockets.Add(1)
	defer c.hangUp()
	ctx, cancel := context.WithCancelCause(ctx)
	c.terminate = func() { cancel(port.Terminated()) }
	defer c.terminate()
	defer context.AfterFunc(ctx, c.interrupt)()

	err := c.guard(func() error { return c.run(ctx) })
	var reason *sqlerr.Error
	switch {
	case ctx.Err() != nil:
		reason = sqlerr.From(context.Cause(ctx))
	case errors.As(err, &reason):
		c.log.Warn().Str("code", string(reason.Code)).Err(reason).Msg("connection ended by the server")
	default:
		c.log.Debug().Err(err).Msg("connection closed")
		return
	}
	c.out.Send(c.errorResponse("FATAL", reason))
	c.out.Flush()
}

func (c *conn) hangUp() {
	if c.encrypted != nil && c.out.Err() == nil {
		_ = c.encrypted.CloseWrite() // a courtesy: the client may have gone
	}
	_ = c.socket.Close()
	c.server.Sockets.Add(-1)
}

// interrupt wakes the connection from a read, and soon from a write, when it must end.
func (c *conn) interrupt() {
	_ = c.socket.SetReadDeadline(time.Now())
	_ = c.socket.SetWriteDeadline(time.Now().Add(port.ShutdownGrace))
}

// setReadTimeout limits reads from now on, or lifts the limit if timeout is 0.
func (c *conn) setReadTimeout(ctx context.Context, timeout time.Duration) {
	var deadline time.Time
	if timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	_ = c.socket.SetReadDeadline(deadline)
	if ctx.Err() != nil {
		c.interrupt() // its deadline may just have been overwritten
	}
}

// guard turns a panic into an error, so that a bug costs one statement or one connection.
func (c *conn) guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = bug.Error(cause)
			bug.Log(c.log, err)
		}
	}()
	return work()
}

// run returns why the connection must end, or nil if the client said goodbye.
func (c *conn) run(ctx context.Context) error {
	if err := c.start(ctx); err != nil {
		return err
	}
	defer c.session.Close()
	key := c.server.cancelKeys.add(c.session)
	defer c.server.cancelKeys.remove(key)
	c.log.Debug().Msg("session started")
	c.sendChangedSettings()
	c.out.Send(&key)
	c.ready()

	for c.broken == nil && c.out.Err() == nil && ctx.Err() == nil {
		message, err := c.receive(ctx)
		var malformed *wire.BodyError
		if errors.As(err, &malformed) {
			c.refuse(malformed)
			continue
		}
		if _, goodbye := message.(*pgproto3.Terminate); goodbye || err != nil {
			return err
		}
		c.handle(ctx, message)
	}
	return errors.Join(c.broken, c.out.Err())
}

// receive waits for the next message, for as long as the session may be idle.
func (c *conn) receive(ctx context.Context) (pgproto3.FrontendMessage, error) {
	c.text = ""
	wasIdle := c.idle
	c.idle = false
	if !wasIdle || c.session.IdleTimeout() == 0 {
		return c.in.Receive()
	}
	c.setReadTimeout(ctx, c.session.IdleTimeout())
	defer c.setReadTimeout(ctx, 0)
	message, err := c.in.Receive()
	switch {
	case !errors.Is(err, os.ErrDeadlineExceeded):
		return message, err
	case c.session.Status() == sqlplan.Idle:
		return nil, sqlerr.New(sqlerr.IdleSessionTimeout, "terminating connection due to idle-session timeout")
	}
	return nil, sqlerr.New(sqlerr.IdleInTransactionSessionTimeout, "terminating connection due to idle-in-transaction timeout")
}

// handle answers one message. An error in the extended protocol discards what
// the client has pipelined behind it, up to its Sync.
func (c *conn) handle(ctx context.Context, message pgproto3.FrontendMessage) {
	var endsCycle bool
	switch message.(type) {
	case *pgproto3.Sync:
		c.skipping, endsCycle = false, true
	case *pgproto3.Query, *pgproto3.FunctionCall:
		endsCycle = true
	}
	if c.skipping {
		return
	}
	err := c.guard(func() error { return c.dispatch(ctx, message) })
	if c.broken == nil && sqlerr.Is(err, sqlerr.ConnectionFailure) && hungUp(c.socket) {
		c.broken = err // what it sent next must not run
	}
	if err != nil && (c.broken != nil || ctx.Err() != nil) {
		return // serve has the last word
	}
	c.conclude(err, endsCycle)
}

// refuse answers a message that could not be decoded.
func (c *conn) refuse(malformed *wire.BodyError) {
	if malformed.Type == 'S' {
		c.skipping = false
	}
	if !c.skipping {
		c.conclude(sqlerr.New(sqlerr.ProtocolViolation, "%w", malformed), malformed.Type == 'Q' || malformed.Type == 'S')
	}
}

func (c *conn) conclude(err error, endsCycle bool) {
	if err != nil {
		c.session.Fail()
		c.sendError(err)
		c.skipping = !endsCycle
	}
	if endsCycle {
		c.ready()
	} else if err != nil {
		c.out.Flush() // the client's own Flush is about to be skipped
	}
}

func (c *conn) dispatch(ctx context.Context, message pgproto3.FrontendMessage) error {
	switch message := message.(type) {
	case *pgproto3.Query:
		return c.query(ctx, message.String)
	case *pgproto3.Parse:
		return c.parse(message)
	case *pgproto3.Bind:
		return c.bind(message)
	case *pgproto3.Describe:
		return c.describe(message)
	case *pgproto3.Execute:
		return c.execute(ctx, message)
	case *pgproto3.Close:
		return c.close(message)
	case *pgproto3.Sync:
		return c.session.Sync(ctx)
	case *pgproto3.Flush:
		c.out.Flush()
	case *pgproto3.FunctionCall:
		return sqlerr.Unsupported("the fast-path function call")
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail:
		// The client has not yet seen that its COPY failed.
	}
	return nil
}

func (c *conn) query(ctx context.Context, text string) error {
	if err := types.CheckEncoding(text); err != nil {
		return err
	}
	c.text = text
	return c.session.Query(ctx, text, &c.results)
}

func (c *conn) ready() {
	c.sendChangedSettings()
	c.out.Send(&pgproto3.ReadyForQuery{TxStatus: byte(c.session.Status())})
	c.out.Flush()
	c.idle = true
}

func (c *conn) sendChangedSettings() {
	for _, setting := range c.session.ChangedSettings() {
		c.out.Send(&pgproto3.ParameterStatus{Name: setting.Name, Value: fieldText(setting.Value)})
	}
}
