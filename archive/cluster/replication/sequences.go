package replication

import (
	"context"
	"time"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// In a cluster a sequence's state is an entry of the key-value area, and a node takes values from
// it in blocks: one at a time at first, and more the longer a burst lasts.
const (
	burstPause   = time.Second
	burstShare   = 8
	longestBlock = 1 << 16
)

type sharedCounter struct {
	local.Counter
	// settings counts the calls of setval, each of which voids the blocks that nodes hold.
	settings int64
}

func (c sharedCounter) encode() []byte { return mvcc.AppendInts(c.Encode(), c.settings) }

func sharedCounterOf(s *mvcc.State, sequence *catalog.Relation) sharedCounter {
	encoded := s.Entries.Get(sequencePrefix + mvcc.IDKey(sequence.ID))
	if encoded == nil && sequence.Counter != nil {
		return sharedCounter{Counter: local.Counter{Value: sequence.Counter.Start}}
	}
	in := block.Input{Data: encoded}
	return sharedCounter{local.Counter{Value: in.Int(), Called: in.Int() != 0}, in.Int()}
}

// Sequences gives out the values of a cluster's sequences.
type Sequences struct {
	replica *Replica
	// lock guards blocks. It is a channel so that a wait for it can be cancelled.
	lock   chan struct{}
	blocks map[catalog.ID]sequenceBlock
}

// sequenceBlock is the values that this node has reserved: so many are left after a state.
type sequenceBlock struct {
	sharedCounter
	declared    catalog.Counter
	left, burst int
	taken       time.Time
}

// Last returns a sequence's state, as far as any node has reserved values.
func (r *Sequences) Last(sequence *catalog.Relation) local.Counter {
	return sharedCounterOf(r.replica.Latest(), sequence).Counter
}

// Next is nextval.
func (r *Sequences) Next(ctx context.Context, sequence *catalog.Relation) (int64, error) {
	select {
	case r.lock <- struct{}{}:
		defer func() { <-r.lock }()
	case <-ctx.Done():
		return 0, sqlerr.From(context.Cause(ctx))
	}
	b := r.blocks[sequence.ID]
	if b.left == 0 || sequence.Counter == nil || b.declared != *sequence.Counter || b.settings != sharedCounterOf(r.replica.Latest(), sequence).settings {
		if time.Since(b.taken) > burstPause {
			b.burst = 0
		}
		if err := r.takeBlock(ctx, sequence, &b); sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
			// At worst some values are skipped. The statement has certainly failed.
			return 0, sqlerr.New(sqlerr.SystemError, "could not take values from sequence %q: %s", sequence.Name, sqlerr.From(err).Message)
		} else if err != nil {
			return 0, err
		}
	}
	var err error
	b.Counter, err = b.Next(sequence)
	b.left, b.burst = b.left-1, b.burst+1
	r.blocks[sequence.ID] = b
	return b.Value, err
}

func (r *Sequences) takeBlock(ctx context.Context, sequence *catalog.Relation, b *sequenceBlock) error {
	return r.replica.Update(ctx, sequencePrefix+mvcc.IDKey(sequence.ID), func(s *mvcc.State) ([]byte, error) {
		end := sharedCounterOf(s, sequence)
		b.sharedCounter, b.taken = end, time.Now()
		var exhausted error
		for b.left = 0; b.left < min(max(1, b.burst/burstShare), longestBlock); b.left++ {
			if end.Counter, exhausted = end.Next(sequence); exhausted != nil {
				break
			}
		}
		if b.left > 0 {
			b.declared, exhausted = *sequence.Counter, nil
		}
		return end.encode(), exhausted
	})
}

// Set is setval.
func (r *Sequences) Set(ctx context.Context, sequence *catalog.Relation, value local.Counter) error {
	return r.replica.Update(ctx, sequencePrefix+mvcc.IDKey(sequence.ID), func(s *mvcc.State) ([]byte, error) {
		return sharedCounter{value, sharedCounterOf(s, sequence).settings + 1}.encode(), nil
	})
}
