// Package clustertest has a cluster's network in memory, for tests of what stands on it. It
// lets a test choose just which append or call goes wrong, as real NATS servers do not.
package clustertest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"lacuna/archive/cluster"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
	"lacuna/internal/sqlerr"
)

// recordsAtOnce is small, so that tests meet logs that take several reads.
const recordsAtOnce = 5

// Handler is rpc.Handler.Serve.
type Handler func(ctx context.Context, request []byte, reply func([]byte) error) error

// Fate is what becomes of an append.
type Fate int

// The fates.
const (
	Acknowledged Fate = iota
	Refused
	// Lost and Unacknowledged both give 08007, but the second is in the log.
	Lost
	Unacknowledged
)

// Network is an network.Network that all nodes share. The zero Network is ready for use.
type Network struct {
	mu       sync.Mutex
	logs     map[network.Log]*log
	handlers map[string]Handler
	fate     func(network.Log) Fate
	traffic  int64
}

type log struct {
	records [][]byte
	image   []byte
	imageAt uint64
}

func (n *Network) log(name network.Log) *log {
	if n.logs == nil {
		n.logs = map[network.Log]*log{}
	}
	if n.logs[name] == nil {
		n.logs[name] = &log{}
	}
	return n.logs[name]
}

// Config returns what a new process needs to join as a node.
func (n *Network) Config(node string, partitions int) replication.Config {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.handlers == nil {
		n.handlers = map[string]Handler{}
	}
	instance := fmt.Sprintf("%s-%d", node, len(n.handlers))
	n.handlers[instance] = nil
	return replication.Config{Network: n, Node: node, Instance: instance, PartitionCount: partitions,
		CreateLogs: func(context.Context, int) error { return nil }, TakeRoom: func(context.Context, int64, bool) error { return nil }}
}

// Serve says what answers an instance's calls. With nil, it is unreachable.
func (n *Network) Serve(instance string, handler Handler) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handlers[instance] = handler
}

// Decide has fate choose what becomes of each later append. With nil, all are acknowledged.
func (n *Network) Decide(fate func(network.Log) Fate) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.fate = fate
}

// Traffic returns the bytes of all calls so far.
func (n *Network) Traffic() int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.traffic
}

// Append implements network.Network.
func (n *Network) Append(_ context.Context, name network.Log, after uint64, record []byte) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	l, fate := n.log(name), Acknowledged
	if uint64(len(l.records)) != after {
		return network.ErrOvertaken
	}
	if n.fate != nil {
		fate = n.fate(name)
	}
	if fate == Acknowledged || fate == Unacknowledged {
		l.records = append(l.records, slices.Clone(record))
	}
	switch fate {
	case Acknowledged:
		return nil
	case Refused:
		return sqlerr.New(sqlerr.DiskFull, "the log of %s is full", name)
	}
	return sqlerr.New(sqlerr.TransactionResolutionUnknown, "the log of %s does not answer", name)
}

// Read implements network.Network.
func (n *Network) Read(_ context.Context, name network.Log, after uint64) ([][]byte, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.log(name)
	if after < l.imageAt {
		return nil, network.ErrPurged
	}
	rest := l.records[min(after, uint64(len(l.records))):]
	return slices.Clone(rest[:min(len(rest), recordsAtOnce)]), nil
}

// End implements network.Network.
func (n *Network) End(_ context.Context, name network.Log) (uint64, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return uint64(len(n.log(name).records)), nil
}

// PutImage implements network.Network.
func (n *Network) PutImage(_ context.Context, name network.Log, at uint64, write func(io.Writer) error) error {
	var image bytes.Buffer
	if err := write(&image); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if l := n.log(name); at >= l.imageAt {
		l.image, l.imageAt = image.Bytes(), at
	}
	return nil
}

// OpenImage implements network.Network.
func (n *Network) OpenImage(_ context.Context, name network.Log) (io.ReadCloser, uint64, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.log(name)
	if l.image == nil {
		return nil, 0, network.ErrNoImage
	}
	return io.NopCloser(bytes.NewReader(l.image)), l.imageAt, nil
}

// Call implements network.Network.
func (n *Network) Call(ctx context.Context, instance string, request []byte, reply func([]byte) error) (err error) {
	reach := func(bytes int) Handler {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.traffic += int64(bytes)
		return n.handlers[instance]
	}
	handler := reach(len(request))
	if handler == nil {
		return network.ErrUnsent
	}
	served := handler(ctx, slices.Clone(request), func(frame []byte) error {
		if err == nil && reach(len(frame)) == nil {
			err = network.ErrUnreachable
		} else if err == nil {
			err = reply(slices.Clone(frame))
		}
		return err
	})
	if err != nil {
		return err
	}
	return served
}

// Assign gives partitions to the node of an archive, and has it serve them.
func Assign(ctx context.Context, a *cluster.Archive, partitions ...int) error {
	err := a.ChangeRoster(ctx, func(r *replication.Roster) error {
		for _, partition := range partitions {
			r.Give(partition, a.Node)
		}
		return nil
	})
	for i := 0; i < len(partitions) && err == nil; i++ {
		err = a.Partitions.Claim(ctx, partitions[i])
	}
	return err
}
