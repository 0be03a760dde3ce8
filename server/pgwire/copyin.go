package pgwire

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgproto3/v2"

	"lacuna/ingest"
	"lacuna/internal/sqlerr"
	"lacuna/server/pgwire/internal/wire"
	"lacuna/sqlplan"
)

func (r *results) CopyIn(w *sqlplan.Writer, format sqlplan.CopyFormat) error {
	code := copyFormatCode(format)
	r.conn.out.Send(&pgproto3.CopyInResponse{
		OverallFormat:     byte(code),
		ColumnFormatCodes: slices.Repeat([]uint16{code}, len(w.Columns())),
	})
	r.conn.out.Flush()
	if err := r.sendFailure(); err != nil {
		return err
	}
	statement, stop := context.WithCancel(w.Context())
	defer stop()
	return ingest.Copy(&copyReader{conn: r.conn, statement: statement, stop: stop}, format, w)
}

// copyReader is the data of COPY FROM. Only the client's CopyDone gives io.EOF.
type copyReader struct {
	conn      *conn
	statement context.Context
	stop      context.CancelFunc
	unread    []byte
	err       error
}

func (r *copyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 && r.err == nil {
		r.unread, r.err = r.next()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, r.err
}

// Close ends a Read that waits for a message.
func (r *copyReader) Close() error {
	r.stop()
	return nil
}

func (r *copyReader) next() ([]byte, error) {
	if err := r.await(); err != nil {
		return nil, err
	}
	message, err := r.conn.in.Receive()
	if err != nil {
		return nil, r.receiveFailure(err)
	}
	switch message := message.(type) {
	case *pgproto3.CopyData:
		return message.Data, nil
	case *pgproto3.CopyDone:
		return nil, io.EOF
	case *pgproto3.CopyFail:
		return nil, sqlerr.New(sqlerr.QueryCanceled, "COPY from stdin failed: %s", message.Message)
	case *pgproto3.Flush, *pgproto3.Sync:
		return nil, nil // sent behind an Execute, by a client that didn't know it was a COPY
	}
	r.conn.broken = sqlerr.New(sqlerr.ProtocolViolation, "unexpected message during COPY from stdin")
	return nil, r.conn.broken
}

// await waits for a message, unless the statement is cancelled or times out first.
func (r *copyReader) await() error {
	if r.conn.in.Arrived() {
		return r.statement.Err()
	}
	woken := make(chan struct{})
	stop := context.AfterFunc(r.statement, func() {
		_ = r.conn.socket.SetReadDeadline(time.Now())
		close(woken)
	})
	err := r.conn.in.Await()
	if !stop() {
		<-woken
		_ = r.conn.socket.SetReadDeadline(time.Time{})
		return r.statement.Err()
	}
	if err != nil {
		return r.receiveFailure(err)
	}
	return nil
}

func (r *copyReader) receiveFailure(err error) error {
	var malformed *wire.BodyError
	if errors.As(err, &malformed) {
		return sqlerr.New(sqlerr.ProtocolViolation, "%w", malformed)
	}
	r.conn.broken = err
	return sqlerr.New(sqlerr.ConnectionFailure, "could not receive COPY data from client: %w", err)
}
