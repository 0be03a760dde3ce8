package bus

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// Peer is an instance that has announced itself.
type Peer struct {
	Instance string
	// Status is what it last announced. It must not be changed.
	Status []byte
	// Silent is the time since its last heartbeat.
	Silent time.Duration
	// Gone is set once it has said goodbye.
	Gone bool
}

// A beat is its kind, whether its sender has announced itself, and the status. Before
// that, an instance beats only to learn whether it can hear.
const (
	heartbeat byte = 'b'
	// hello asks everyone for a heartbeat now.
	hello   byte = 'h'
	goodbye byte = 'g'
)

// presence is who has been heard, and how well this process has been listening.
type presence struct {
	interval time.Duration

	// speaking keeps beats in the order of their statuses.
	speaking         sync.Mutex
	status           []byte
	announced, ended bool

	mu    sync.Mutex
	heard map[string]sighting
	// Our own beats have come back without a break from firstEcho to lastEcho.
	firstEcho, lastEcho time.Time
}

type sighting struct {
	at     time.Time
	status []byte
	gone   bool
}

func (p *presence) init(interval time.Duration) {
	p.interval, p.heard = interval, map[string]sighting{}
}

func (b *Bus) listenForPeers() error {
	prefix := b.subject("beat.")
	_, err := b.conn.Subscribe(prefix+"*", func(m *nats.Msg) {
		if len(m.Data) < 2 {
			return
		}
		instance := strings.TrimPrefix(m.Subject, prefix)
		own := instance == b.options.Instance
		if own {
			b.presence.echo()
		} else if m.Data[1] == 1 {
			b.presence.note(instance, m.Data[2:], m.Data[0] == goodbye)
		}
		if m.Data[0] == hello && !own {
			b.beat(heartbeat)
		}
	})
	b.beat(hello)
	return err
}

// Announce sets what this instance's heartbeats carry, and sends one now.
func (b *Bus) Announce(status []byte) {
	p := &b.presence
	p.speaking.Lock()
	kind := heartbeat
	if !p.announced {
		kind = hello
	}
	p.status, p.announced = bytes.Clone(status), true
	p.note(b.options.Instance, p.status, false)
	p.speaking.Unlock()
	b.beat(kind)
}

func (b *Bus) beat(kind byte) {
	p := &b.presence
	p.speaking.Lock()
	defer p.speaking.Unlock()
	if p.ended {
		return
	}
	p.ended = kind == goodbye
	data := append([]byte{kind, 0}, p.status...)
	if p.announced {
		data[1] = 1
		p.note(b.options.Instance, p.status, p.ended)
	}
	_ = b.conn.Publish(b.subject("beat.%s", b.options.Instance), data) // the missing echo tells
}

// Peers returns the instances heard lately, this one included, in order of name. attentive is
// how long this process has been able to hear: any silence longer than that proves nothing.
func (b *Bus) Peers() (peers []Peer, attentive time.Duration) {
	p := &b.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, instance := range slices.Sorted(maps.Keys(p.heard)) {
		s := p.heard[instance]
		peers = append(peers, Peer{instance, s.status, now.Sub(s.at), s.gone})
	}
	return peers, p.attentive(now)
}

// lastSeen returns the zero sighting for an instance never heard.
func (p *presence) lastSeen(instance string) (s sighting, attentive time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heard[instance], p.attentive(time.Now())
}

func (p *presence) attentive(now time.Time) time.Duration {
	if p.deaf(now) {
		return 0
	}
	return now.Sub(p.firstEcho)
}

func (p *presence) deaf(now time.Time) bool { return now.Sub(p.lastEcho) > 3*p.interval }

func (p *presence) echo() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.deaf(now) {
		p.firstEcho = now
	}
	p.lastEcho = now
}

func (p *presence) distract() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastEcho = time.Time{}
}

func (p *presence) note(instance string, status []byte, gone bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard[instance] = sighting{time.Now(), status, gone || p.heard[instance].gone}
}

func (p *presence) forgetSilent(limit time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := time.Now(); p.attentive(now) > limit {
		maps.DeleteFunc(p.heard, func(_ string, s sighting) bool { return now.Sub(s.at) > limit })
	}
}
