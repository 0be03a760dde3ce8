package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"lacuna/archive/cluster/network"
	"lacuna/internal/sqlerr"
)

const (
	// A packet is sent again after a timeout that doubles between these two.
	minPacketTimeout, maxPacketTimeout = 2 * hold, 2 * time.Second
	// reconnectGrace is how long a live peer may be without a subscription, between two NATS servers.
	reconnectGrace = 750 * time.Millisecond
)

// outgoing is the calls that this process is making.
type outgoing struct {
	id callerID

	mu   sync.Mutex
	last uint64
	// subjects has every call, and unopened those that have had no answer yet.
	subjects map[uint64]string
	unopened map[uint64]bool
	floor    uint64
}

func (o *outgoing) init() {
	_, _ = rand.Read(o.id[:]) // never fails
	o.subjects, o.unopened = map[uint64]string{}, map[uint64]bool{}
}

func (o *outgoing) begin(subject string) callID {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last++
	o.subjects[o.last], o.unopened[o.last] = subject, true
	return callID{o.id, o.last}
}

func (o *outgoing) opened(id callID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.unopened, id.number)
}

func (o *outgoing) end(id callID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.unopened, id.number)
	delete(o.subjects, id.number)
}

func (o *outgoing) lowestUnopened() uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.floor <= o.last && !o.unopened[o.floor] {
		o.floor++
	}
	return o.floor
}

// keepCallsOpen speaks for callers that are busy with a frame.
func (b *Bus) keepCallsOpen() {
	o := &b.outgoing
	var messages []*nats.Msg
	o.mu.Lock()
	for number, subject := range o.subjects {
		messages = append(messages, &nats.Msg{Subject: subject, Data: packet{kind: keepOpen, call: callID{o.id, number}}.encode()})
	}
	o.mu.Unlock()
	for _, message := range messages {
		_ = b.conn.PublishMsg(message) // another follows soon
	}
}

type call struct {
	bus               *Bus
	id                callID
	instance, subject string
	// answered is when the peer last answered a packet.
	answered time.Time
	// sent is whether any packet may have reached it.
	sent bool
	// brief is whether it took one packet and one answer. The next call's floor then stands for hanging up.
	brief bool
}

// Call implements network.Network. A handler's error arrives as its text, after the frames sent before it.
func (b *Bus) Call(ctx context.Context, instance string, request []byte, reply func(frame []byte) error) error {
	c := call{bus: b, instance: instance, subject: b.subject("call.%s", instance)}
	if !validName.MatchString(instance) {
		return c.unreachable("no node has such a name")
	}
	c.id = b.outgoing.begin(c.subject)
	defer c.hangUp()

	next := packet{kind: push}
	for ; len(request) > b.chunk; request = request[b.chunk:] {
		next.data = request[:b.chunk]
		if _, _, err := c.take(ctx, next); err != nil {
			return err
		}
		next.offset += uint64(b.chunk)
	}
	next.kind, next.data = pushLast, request
	var partial frames
	for received := uint64(0); ; next = (packet{kind: pull, offset: received}) {
		status, data, err := c.take(ctx, next)
		if err != nil {
			return err
		}
		if status == failed {
			return errors.New(string(data))
		}
		received += uint64(len(data))
		b.received.Add(uint64(len(data)))
		c.brief = status == done && next.kind == pushLast && next.offset == 0
		if err := partial.add(data, reply); err != nil || status == done {
			return err
		}
	}
}

func (c *call) hangUp() {
	b := c.bus
	if b.outgoing.end(c.id); c.brief {
		return
	}
	_ = b.conn.Publish(c.subject, packet{kind: hangUp, call: c.id, floor: b.outgoing.lowestUnopened()}.encode()) // or the peer tires of the silence
}

// take sends a packet until it is answered, or until there is no hope of that.
func (c *call) take(ctx context.Context, s packet) (status byte, data []byte, err error) {
	b := c.bus
	s.call, s.floor = c.id, b.outgoing.lowestUnopened()
	message := &nats.Msg{Subject: c.subject, Data: s.encode()}
	start, timeout := time.Now(), minPacketTimeout
	var refusedSince time.Time
	for n := 1; ; n++ {
		why, left := c.hopeless(start, refusedSince)
		if why != "" {
			return 0, nil, c.unreachable(why)
		}
		data, err := attempt{ctx, b.conn, min(timeout, max(left, minPacketTimeout))}.request(message)
		c.sent = c.sent || !unsent(err)
		switch {
		case ctx.Err() != nil:
			return 0, nil, sqlerr.From(ctx.Err())
		case err == nil && (len(data) == 0 || data[0] == forgotten):
			return 0, nil, c.unreachable("it has given up the call")
		case err == nil:
			c.answered = time.Now()
			b.outgoing.opened(c.id)
			b.sent.Add(uint64(len(s.data)))
			return data[0], data[1:], nil
		case !mayPass(err), n >= minAttempts && time.Since(start) > patience:
			return 0, nil, c.unreachable(err.Error())
		}
		if !errors.Is(err, errNoResponders) {
			refusedSince = time.Time{}
		} else if refusedSince.IsZero() {
			refusedSince = time.Now()
		}
		if errors.Is(err, errTimeout) {
			timeout = min(2*timeout, maxPacketTimeout)
		} else {
			_ = sleep(ctx, 20*time.Millisecond) // the next request notices ctx
		}
	}
}

// hopeless says why a packet begun at start should not be sent again, or else how much more
// silence that would take. It counts only the time in which this process could hear.
func (c *call) hopeless(start, refusedSince time.Time) (why string, left time.Duration) {
	p := &c.bus.presence
	seen, attentive := p.lastSeen(c.instance)
	if seen.at.IsZero() {
		seen.at = start
	}
	silent := min(time.Since(seen.at), time.Since(c.answered), attentive)
	refused := !refusedSince.IsZero()
	switch left = max(c.bus.options.Lease/2, minPacketTimeout) - silent; {
	case seen.gone:
		why = "it has stopped"
	case refused && (min(time.Since(refusedSince), attentive) > reconnectGrace || silent > p.interval+reconnectGrace):
		why = "it is not connected to NATS"
	case left < 0:
		why = fmt.Sprintf("it has been silent for %v", silent.Round(100*time.Millisecond))
	}
	return why, left
}

func (c *call) unreachable(why string) error {
	cause := network.ErrUnsent
	if c.sent {
		cause = network.ErrUnreachable
	}
	return sqlerr.New(sqlerr.SystemError, "node %s: %w: %s", c.instance, cause, why)
}
