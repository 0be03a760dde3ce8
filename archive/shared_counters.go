package archive

import (
	"sync"
	"time"

	"lacuna/archive/internal/block"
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
	counter
	// settings counts the calls of setval, each of which voids the blocks that nodes hold.
	settings int64
}

func (c sharedCounter) encode() []byte { return appendInts(c.counter.encode(), c.settings) }

func (s *state) sharedCounter(sequence *catalog.Relation) sharedCounter {
	encoded := s.entries[sequencePrefix+idKey(sequence.ID)]
	if encoded == nil && sequence.Counter != nil {
		return sharedCounter{counter: counter{value: sequence.Counter.Start}}
	}
	in := block.Input{Data: encoded}
	return sharedCounter{counter{in.Int(), in.Int() != 0}, in.Int()}
}

type sequenceBlocks struct {
	mu     sync.Mutex
	blocks map[catalog.ID]sequenceBlock
}

// sequenceBlock is the left values that follow a state.
type sequenceBlock struct {
	sharedCounter
	declared    catalog.Counter
	left, burst int
	taken       time.Time
}

func (m *member) nextValue(sequence *catalog.Relation) (int64, error) {
	all := &m.sequences
	all.mu.Lock()
	defer all.mu.Unlock()
	b := all.blocks[sequence.ID]
	if b.left == 0 || b.declared != *sequence.Counter || b.settings != m.latest().sharedCounter(sequence).settings {
		if time.Since(b.taken) > burstPause {
			b.burst = 0
		}
		if err := m.takeBlock(sequence, &b); sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
			// At worst some values are skipped. The statement has certainly failed.
			return 0, sqlerr.New(sqlerr.SystemError, "could not take values from sequence %q: %s", sequence.Name, sqlerr.From(err).Message)
		} else if err != nil {
			return 0, err
		}
	}
	var err error
	b.counter, err = b.next(sequence)
	b.left, b.burst = b.left-1, b.burst+1
	if all.blocks == nil {
		all.blocks = map[catalog.ID]sequenceBlock{}
	}
	all.blocks[sequence.ID] = b
	return b.value, err
}

func (m *member) takeBlock(sequence *catalog.Relation, b *sequenceBlock) error {
	return m.update(sequencePrefix+idKey(sequence.ID), func(s *state) ([]byte, error) {
		end := s.sharedCounter(sequence)
		b.sharedCounter, b.declared, b.taken = end, *sequence.Counter, time.Now()
		var exhausted error
		for b.left = 0; b.left < min(max(1, b.burst/burstShare), longestBlock); b.left++ {
			if end.counter, exhausted = end.next(sequence); exhausted != nil {
				break
			}
		}
		if b.left > 0 {
			exhausted = nil
		}
		return end.encode(), exhausted
	})
}

func (m *member) setValue(sequence *catalog.Relation, value counter) error {
	return m.update(sequencePrefix+idKey(sequence.ID), func(s *state) ([]byte, error) {
		return sharedCounter{value, s.sharedCounter(sequence).settings + 1}.encode(), nil
	})
}
