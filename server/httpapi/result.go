package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

const (
	// heldResultBytes of a result are held back, so that most errors still get their own status.
	heldResultBytes = 1 << 20
	// sendTimeout is how long a client may take over one part of a result.
	sendTimeout = time.Minute
	// partingTimeout takes its place once the statement is cancelled.
	partingTimeout = 500 * time.Millisecond
	// keepAliveInterval is shorter than the time after which proxies drop a quiet connection.
	keepAliveInterval = 15 * time.Second
)

// resultWriter sends what statements produce as a reply. It is a sqlplan.Client.
type resultWriter struct {
	noCopy
	x       *exchange
	format  resultFormat
	control *http.ResponseController
	columns []sqlplan.Column
	tag     string
	row     []types.Value

	// keepAlive is set once events are flowing.
	keepAlive *time.Timer

	mu      sync.Mutex // guards the fields below and the reply, against keepAlive
	pending []byte
	started bool
	ended   bool
}

func (r *resultWriter) isLive() bool {
	_, live := r.format.(*eventsFormat)
	return live
}

func (r *resultWriter) Columns(columns []sqlplan.Column) error {
	if r.columns != nil {
		return sqlerr.Unsupported("more than one result in a request").WithHint("Send each query in a request of its own.")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.columns, r.pending = columns, r.format.begin(r.pending, columns)
	if r.isLive() {
		r.keepAlive = time.AfterFunc(keepAliveInterval, r.sendKeepAlive)
	}
	return r.sendIfDue()
}

func (r *resultWriter) Rows(batch *vector.Batch) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	style, ctx := r.x.session.Style(), r.x.session.Sending()
	// A client that does not read must not keep a statement from stopping, though it then misses the reason.
	defer context.AfterFunc(ctx, func() { _ = r.control.SetWriteDeadline(time.Now().Add(partingTimeout)) })()
	for i := range batch.Len {
		if ctx.Err() != nil {
			return sqlerr.From(context.Cause(ctx))
		}
		r.row = batch.Row(i, r.row)
		if r.pending = r.format.row(r.pending, r.columns, r.row, style); len(r.pending) >= heldResultBytes {
			if err := r.send(); err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
		}
	}
	return r.sendIfDue()
}

func (r *resultWriter) Complete(tag string) error {
	r.tag = tag
	return nil
}

func (r *resultWriter) notice(notice sqlplan.Notice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.x.problem(notice.Error)
	p.Severity = notice.Severity
	if r.pending = r.format.notice(r.pending, p); r.started {
		_ = r.sendIfDue() // the next rows meet the same failure
	}
}

func (r *resultWriter) sendIfDue() error {
	if file, ok := r.format.(*parquetFormat); ok {
		return file.err
	}
	if r.isLive() {
		return r.send()
	}
	return nil
}

func (r *resultWriter) send() error {
	if !r.started {
		r.started = true
		r.x.w.Header().Set("Cache-Control", "no-store")
		r.x.writeHeader(http.StatusOK, r.format.contentType())
	}
	_ = r.control.SetWriteDeadline(time.Now().Add(sendTimeout)) // if the socket is closed, the write says so
	_, err := r.x.w.Write(r.pending)
	if r.pending = r.pending[:0]; err == nil && !r.ended {
		err = r.control.Flush()
	}
	if err != nil {
		return sqlerr.New(sqlerr.ConnectionFailure, "could not send data to client: %w", err)
	}
	return r.control.SetWriteDeadline(time.Time{})
}

func (r *resultWriter) sendKeepAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return
	}
	if r.pending = append(r.pending, ":\n\n"...); r.send() == nil {
		r.keepAlive.Reset(keepAliveInterval)
	}
}

func (r *resultWriter) stopKeepingAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended = true; r.keepAlive != nil {
		r.keepAlive.Stop()
	}
}

// finish ends the reply. It returns the statements' error if that can still be the whole reply.
func (r *resultWriter) finish(err error) error {
	r.stopKeepingAlive()
	if err != nil && !r.started {
		return err
	}
	var failure *problem
	if err != nil {
		r.x.log(err)
		failure = new(r.x.problem(err))
	}
	var told bool
	if r.pending, told = r.format.end(r.pending, r.tag, failure); !told {
		// Only a broken connection can keep the client from taking a part for the whole.
		_ = r.control.SetWriteDeadline(time.Unix(1, 0))
		_, _ = r.x.w.Write([]byte("\n"))
		_ = r.control.Flush()
		return nil
	}
	_ = r.send() // a client that has gone cannot be told
	return nil
}
