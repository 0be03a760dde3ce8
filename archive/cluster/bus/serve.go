package bus

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"lacuna/internal/bug"
)

type handler = func(ctx context.Context, request []byte, reply func(frame []byte) error) error

// incoming is the calls that this process is serving.
type incoming struct {
	mu       sync.Mutex
	handle   handler
	calls    map[callID]*served
	callers  map[callerID]*caller
	stopped  bool
	handlers sync.WaitGroup
}

// caller keeps a call from being served twice, however late a copy of its first packet arrives.
// A call may be opened only if its number is at least floor, and is not among used.
type caller struct {
	floor uint64
	used  map[uint64]bool
}

type served struct {
	ctx     context.Context
	cancel  context.CancelFunc
	request []byte
	started bool
	// idle counts the ticks since the caller's last packet.
	idle int
	// long is whether the caller may have had an answer that was not the last.
	long  atomic.Bool
	reply *outbox
}

func (in *incoming) init() {
	in.calls, in.callers = map[callID]*served{}, map[callerID]*caller{}
}

// Serve has handle answer the calls made to this instance, each on its own goroutine, until
// Close. handle may reuse a frame once reply returns. Its ctx ends when the caller has gone.
func (b *Bus) Serve(handle func(ctx context.Context, request []byte, reply func(frame []byte) error) error) error {
	in := &b.incoming
	in.mu.Lock()
	serving := in.handle != nil
	if !serving {
		in.handle = handle
	}
	in.mu.Unlock()
	if serving {
		return errors.New("the bus is already serving calls")
	}
	_, err := b.conn.Subscribe(b.subject("call.%s", b.options.Instance), b.receive)
	return err
}

// receive must not block: every caller's packets wait behind it.
func (b *Bus) receive(m *nats.Msg) {
	s, ok := decodePacket(m.Data)
	if !ok {
		return
	}
	c := b.admit(s)
	answer := func(data []byte) {
		if data[0] == more {
			c.long.Store(true)
		}
		_ = m.Respond(data) // if it is lost, the packet comes again
	}
	switch {
	case s.kind == keepOpen || s.kind == hangUp:
	case c == nil:
		go answer([]byte{forgotten})
	case s.kind == push:
		go answer([]byte{more})
	case s.kind == pushLast:
		go func() { answer(c.reply.pull(0)) }()
	default:
		go func() { answer(c.reply.pull(s.offset)) }()
	}
}

// admit applies a packet to its call. It returns nil if there is no such call.
func (b *Bus) admit(s packet) *served {
	in := &b.incoming
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.stopped {
		return nil
	}
	pushes := s.kind == push || s.kind == pushLast
	c := in.calls[s.call]
	if s.kind == hangUp || pushes && s.offset == 0 {
		if in.claim(s) && pushes {
			c = &served{}
			c.ctx, c.cancel = context.WithCancel(b.life)
			c.reply = newOutbox(c.ctx, b.chunk, &b.sent)
			in.calls[s.call] = c
		}
	}
	if c == nil {
		return nil
	}
	c.idle = 0
	if s.kind == hangUp && in.calls[s.call] != nil { // its floor may have done the job
		in.forget(s.call)
	}
	if pushes && !c.started && s.offset == uint64(len(c.request)) {
		c.request = append(c.request, s.data...)
		b.received.Add(uint64(len(s.data)))
		if c.started = s.kind == pushLast; c.started {
			request := c.request
			c.request = nil
			in.handlers.Go(func() { b.run(c, request) })
		}
	}
	return c
}

// claim reports whether this is the first that has been heard of a call.
func (in *incoming) claim(s packet) bool {
	from := in.callers[s.call.caller]
	if from == nil {
		from = &caller{used: map[uint64]bool{}}
		in.callers[s.call.caller] = from
	}
	if s.floor > from.floor {
		from.floor = s.floor
		for number := range from.used {
			if number >= from.floor {
				continue
			}
			delete(from.used, number)
			// Its caller has had an answer or has given up, and so wants no more unless the call is long.
			if id := (callID{s.call.caller, number}); in.calls[id] != nil && !in.calls[id].long.Load() {
				in.forget(id)
			}
		}
	}
	if s.call.number < from.floor || from.used[s.call.number] {
		return false
	}
	from.used[s.call.number] = true
	return true
}

func (b *Bus) run(c *served, request []byte) {
	var err error
	defer func() {
		if recovered := recover(); recovered != nil {
			err = bug.Error(recovered)
			bug.Log(b.options.Log, err)
		}
		c.reply.finish(err)
	}()
	err = b.incoming.handle(c.ctx, request, c.reply.add)
}

func (in *incoming) forget(id callID) {
	in.calls[id].cancel()
	delete(in.calls, id)
}

// forgetAbandonedCalls counts ticks rather than time, so as not to blame a caller for our own absence.
func (b *Bus) forgetAbandonedCalls() {
	if _, attentive := b.presence.lastSeen(b.options.Instance); attentive == 0 {
		return
	}
	limit := int(max(b.options.Lease, 3*time.Second) / b.presence.interval)
	in := &b.incoming
	in.mu.Lock()
	defer in.mu.Unlock()
	for id, c := range in.calls {
		if c.idle++; c.idle > limit {
			in.forget(id)
		}
	}
}

// stop refuses further packets, and gives the handlers, already cancelled, a moment to return.
func (in *incoming) stop() {
	in.mu.Lock()
	in.stopped = true
	in.mu.Unlock()
	returned := make(chan struct{})
	go func() {
		in.handlers.Wait()
		close(returned)
	}()
	select {
	case <-returned:
	case <-time.After(closeGrace):
	}
}
