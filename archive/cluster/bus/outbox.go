package bus

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// hold is how long a pull waits for data before it is told to ask again.
	hold = 200 * time.Millisecond
	// linger is how long a pull that has some data waits for more, or for the end.
	linger = 2 * time.Millisecond
	// chunksAhead is how far a handler may get ahead of its caller.
	chunksAhead = 4
)

// outbox holds the part of a reply that the caller is not yet known to have.
type outbox struct {
	ctx   context.Context
	chunk int
	sent  *atomic.Uint64

	// adding keeps a frame whole, if a handler replies from several goroutines.
	adding sync.Mutex

	mu sync.Mutex
	// data begins at offset start of the reply. Up to counted, the reply is in the traffic figures.
	data           []byte
	start, counted uint64
	finished       bool
	err            error
	// changed is closed and replaced to wake those who wait.
	changed chan struct{}
}

func newOutbox(ctx context.Context, chunk int, sent *atomic.Uint64) *outbox {
	return &outbox{ctx: ctx, chunk: chunk, sent: sent, changed: make(chan struct{})}
}

func (o *outbox) wake() {
	close(o.changed)
	o.changed = make(chan struct{})
}

// wait lets go of mu until ready is true, the call is over, or timeout fires.
func (o *outbox) wait(timeout <-chan time.Time, ready func() bool) {
	for late := false; !late && !ready() && o.ctx.Err() == nil; {
		changed := o.changed
		o.mu.Unlock()
		select {
		case <-changed:
		case <-o.ctx.Done():
		case <-timeout:
			late = true
		}
		o.mu.Lock()
	}
}

func (o *outbox) add(frame []byte) error {
	o.adding.Lock()
	defer o.adding.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	limit := chunksAhead * o.chunk
	for _, part := range [][]byte{binary.AppendUvarint(nil, uint64(len(frame))), frame} {
		for len(part) > 0 {
			o.wait(nil, func() bool { return len(o.data) < limit })
			if err := o.ctx.Err(); err != nil {
				return err
			}
			if o.finished {
				return errors.New("a reply came after its handler returned")
			}
			had, n := len(o.data), min(len(part), limit-len(o.data))
			o.data, part = append(o.data, part[:n]...), part[n:]
			if had == 0 || had < o.chunk && len(o.data) >= o.chunk {
				o.wake()
			}
		}
	}
	return nil
}

func (o *outbox) finish(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.finished, o.err = true, err
	o.wake()
}

// pull answers a caller that has the reply up to offset.
func (o *outbox) pull(offset uint64) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if offset > o.start && offset-o.start <= uint64(len(o.data)) {
		o.data, o.start = o.data[offset-o.start:], offset
		o.wake()
	}
	o.wait(time.After(hold), func() bool { return o.finished || len(o.data) > 0 })
	o.wait(time.After(linger), func() bool { return o.finished || len(o.data) >= o.chunk })
	switch {
	case o.ctx.Err() != nil, offset != o.start: // nobody awaits the answer to an overtaken copy of a packet
		return []byte{forgotten}
	case o.err != nil && len(o.data) == 0:
		text := o.err.Error()
		return append([]byte{failed}, text[:min(len(text), o.chunk)]...)
	}
	status, n := more, min(len(o.data), o.chunk)
	if o.finished && o.err == nil && n == len(o.data) {
		status = done
	}
	if end := offset + uint64(n); end > o.counted {
		o.sent.Add(end - o.counted)
		o.counted = end
	}
	return append([]byte{status}, o.data[:n]...)
}
