// Package bus is a cluster's network, on NATS: replicated logs and their images in
// JetStream, and calls and heartbeats on core NATS.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"lacuna/archive/cluster/network"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

// Options say how to reach NATS, and who is asking.
type Options struct {
	// URLs are separated by commas. Each may hold user:password or a token.
	URLs string
	// Cluster begins the name of every stream and subject. The default is "lacuna".
	Cluster string
	// Instance names this process, and no other before or after it.
	Instance string

	CredentialsFile, CAFile, CertFile, KeyFile string

	// Replicas is how many NATS servers hold each stream. The default is 3.
	Replicas int
	// MustExist is for a reader: Connect then creates nothing, and takes the streams as they are.
	MustExist bool
	// Lease sets the pace of heartbeats, and how long a call waits on silence. The default is 10 s.
	Lease time.Duration
	Log   zerolog.Logger
}

// Bus is one process's connection to its cluster. It is safe for concurrent use.
type Bus struct {
	options Options
	conn    *nats.Conn
	// chunk is the most data that one message carries.
	chunk int
	// fetching bounds the stored messages on their way here: NATS drops a client that falls 64 MB behind.
	fetching chan struct{}

	room     room
	presence presence
	outgoing outgoing
	incoming incoming

	sent, received atomic.Uint64

	life    context.Context
	end     context.CancelFunc
	closing sync.Once
}

var _ network.Network = (*Bus)(nil)

const (
	maxChunk    = 256 << 10
	maxFetching = 48
	// closeGrace is how long Close waits for each thing that it would like to see finished.
	closeGrace = 2 * time.Second
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Connect waits a while for NATS, and creates the streams of the catalog and of the objects
// if they are missing. The connection then mends itself until Close.
func Connect(ctx context.Context, options Options) (*Bus, error) {
	options.Cluster = cmp.Or(options.Cluster, "lacuna")
	options.Replicas = cmp.Or(options.Replicas, 3)
	options.Lease = cmp.Or(options.Lease, 10*time.Second)
	if err := options.check(); err != nil {
		return nil, err
	}
	b := &Bus{options: options, fetching: make(chan struct{}, maxFetching)}
	b.life, b.end = context.WithCancel(context.Background())
	b.presence.init(min(options.Lease/10, 500*time.Millisecond))
	b.outgoing.init()
	b.incoming.init()
	if err := b.dial(ctx); err != nil {
		b.end()
		return nil, err
	}
	b.chunk = min(maxChunk, int(b.conn.MaxPayload()/2))
	err := b.ensure(ctx, b.logStream(network.CatalogLog), b.objectStream())
	if err == nil {
		err = b.listenForPeers()
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	go b.keepTime()
	return b, nil
}

func (o Options) check() error {
	switch {
	case !validName.MatchString(o.Cluster):
		return fmt.Errorf("the cluster's name %q may hold only letters, digits, - and _", o.Cluster)
	case !validName.MatchString(o.Instance):
		return fmt.Errorf("the node's name %q may hold only letters, digits, - and _", o.Instance)
	case o.Replicas < 1 || o.Replicas > 5:
		return fmt.Errorf("NATS keeps from 1 to 5 replicas, not %d", o.Replicas)
	case o.Lease < 100*time.Millisecond:
		return fmt.Errorf("a lease of %v is too short", o.Lease)
	case (o.CertFile == "") != (o.KeyFile == ""):
		return errors.New("a client certificate for NATS and its key must be given together")
	}
	return checkURLs(o.URLs)
}

// keepTime does all that is periodic.
func (b *Bus) keepTime() {
	ticker := time.NewTicker(b.presence.interval)
	defer ticker.Stop()
	for {
		select {
		case <-b.life.Done():
			return
		case <-ticker.C:
			b.beat(heartbeat)
			b.presence.forgetSilent(max(10*b.options.Lease, time.Minute))
			b.keepCallsOpen()
			b.forgetAbandonedCalls()
		}
	}
}

// Traffic returns the bytes of requests and replies that calls have moved, from and to this process.
func (b *Bus) Traffic() (sent, received uint64) { return b.sent.Load(), b.received.Load() }

// Close cancels the calls being served, says goodbye and disconnects.
func (b *Bus) Close() {
	b.closing.Do(func() {
		b.end()
		b.incoming.stop()
		b.beat(goodbye)
		if b.conn.IsConnected() {
			_ = b.conn.FlushTimeout(closeGrace) // without the goodbye, the others wait out the lease
		}
		b.conn.Close()
	})
}

func (b *Bus) subject(format string, args ...any) string {
	return b.options.Cluster + "." + fmt.Sprintf(format, args...)
}
