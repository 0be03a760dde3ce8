package archive

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// servePrepare says whether a step would commit.
func (m *member) servePrepare(message *message) error {
	s, _, clash, err := m.stepOf(message, m.latest())
	err = cmp.Or(err, clash, m.admits(&request{terms: s.terms}, m.latest()), m.archive.store.Failure())
	for _, c := range s.writes.relations.All() {
		if err == nil && c.adds {
			err = m.archive.checkSpace(0)
		}
	}
	return err
}

func (m *member) serveTurn(ctx context.Context, message *message) error {
	err := m.turn.take(ctx, message.used())
	if err == nil {
		err = m.servePrepare(message)
	}
	if err != nil {
		m.turn.yield(message.used())
	}
	return err
}

func (m *member) serveCommit(ctx context.Context, message *message) error {
	if contends := readFlag(&block.Input{Data: message.body}); contends {
		return m.turn.commit(ctx, message.used(), func() error { return m.commitStep(ctx, message) })
	}
	return m.commitStep(ctx, message)
}

func (m *member) commitStep(ctx context.Context, message *message) error {
	s, _, clash, err := m.stepOf(message, m.latest())
	if err = cmp.Or(err, clash); err != nil {
		return err
	}
	if err := s.settle(m.latest(), message.planned); err != nil {
		return err
	}
	for {
		if err := m.archive.submit(&request{writes: s.writes, terms: s.terms}); !errors.Is(err, errPaused) {
			return err
		}
		if err := m.awaitResumption(ctx, s.writes.relations); err != nil {
			return err
		}
	}
}

// settle moves the writes to streams that the transaction emptied into the streams as it has now committed them.
func (s *step) settle(committed *state, at uint64) error {
	for id, declared := range s.declared {
		c, target := s.writes.relations.Get(uint32(id)), committed.content(id)
		if c == nil || declared.emptied == 0 {
			continue
		}
		if target == nil || committed.stamp(id).born > at {
			return concurrentChange(declared.def.relation)
		}
		moved := *c
		moved.base = newContent(newDefinition(declared.def.relation, target.def.registry))
		d := moved.base.draft()
		for _, p := range c.mine.parts.All() {
			// A block names its runs' channels by id, and the ids change here.
			rows, err := p.rows.Detached()
			if err != nil {
				return err
			}
			d.set(uint32(d.def.registry.register(p.channel.key, math.MaxInt)), rows, p.channel)
		}
		moved.mine = d.finish()
		s.writes.relations = s.writes.relations.Set(nil, uint32(id), &moved)
	}
	return nil
}

// A stream's writes are paused while a new constraint is held against its readings. The
// entry has the time, and a pause that has lasted longestPause is ended by those who wait.
const longestPause = 30 * time.Second

var errPaused = sqlerr.New(sqlerr.LockNotAvailable, "the stream is being altered")

func (m *member) awaitResumption(ctx context.Context, relations trie.Map[change]) error {
	for id := range relations.All() {
		key := pausePrefix + idKey(catalog.ID(id))
		for m.latest().entries[key] != nil {
			time.Sleep(glance)
			if err := m.sync(ctx); err != nil {
				return err
			}
			err := m.update(key, func(s *state) ([]byte, error) {
				if began := (&block.Input{Data: s.entries[key]}).Int(); time.Since(time.UnixMicro(began)).Abs() > longestPause {
					return nil, nil
				}
				return s.entries[key], nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
