package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// step is a transaction's writes so far to the partitions of one node, held by that node. Each
// write makes a new step of an old one, so savepoints and failed writes need no undoing.
type step struct {
	writes writes
	// terms has the term in which each partition was written.
	terms map[int]uint64
	// declared has the streams that the transaction has declared anew.
	declared map[catalog.ID]declaredStream
}

type declaredStream struct {
	pendingStream
	def *definition
}

// stepOf returns a request's step, brought up to a state, and that state as the transaction has declared it.
func (m *member) stepOf(request *message, committed *state) (s step, base *state, clash, err error) {
	if request.uses != 0 {
		found := m.lent.get(request.caller, request.uses, request.op == opCommit).step
		if found == nil {
			return s, nil, nil, m.forgotten()
		}
		s = *found
	}
	if base = committed; len(request.pending) > 0 {
		base, s.declared = new(*committed), maps.Collect(maps.All(s.declared))
		for _, pending := range request.pending {
			if err := s.declare(pending, base); err != nil {
				return s, nil, nil, err
			}
		}
		base.catalog, _ = newCatalog(slices.Clone(committed.catalog.schemas), base.contents) // names are the caller's concern
	}
	s.writes, clash = s.writes.rebase(base)
	return s, base, clash, nil
}

// declare puts a pending declaration in base, and under the step's writes.
func (s *step) declare(pending pendingStream, base *state) error {
	id, old, committed := uint32(pending.id), s.declared[pending.id], base.content(pending.id)
	if len(pending.declared) == 0 || pending.emptied != old.emptied {
		s.writes.relations, old.def = s.writes.relations.Set(nil, id, nil), nil
		delete(s.declared, pending.id)
	}
	if len(pending.declared) == 0 {
		return nil
	}
	def := old.def
	if def == nil || !bytes.Equal(pending.declared, old.declared) {
		relation, err := decodeRelation(pending.declared)
		if err != nil {
			return err
		}
		switch c := s.writes.relations.Get(id); {
		case c != nil:
			def = newDefinition(relation, c.mine.def.registry)
			redeclared := *c
			redeclared.base, redeclared.mine = c.base.under(def), c.mine.under(def)
			s.writes.relations = s.writes.relations.Set(nil, id, &redeclared)
		case pending.emptied == 0 && committed != nil:
			def = newDefinition(relation, committed.def.registry)
		default:
			def = newDefinition(relation, newRegistry())
		}
		s.declared[pending.id] = declaredStream{pending, def}
	}
	if pending.emptied != 0 {
		committed = &content{def: def}
	}
	if committed == nil || committed.def.registry != def.registry {
		return concurrentChange(def.relation)
	}
	base.contents = base.contents.Set(nil, id, committed.under(def))
	return nil
}

// under returns the same rows under another declaration.
func (c *content) under(def *definition) *content {
	redeclared := *c
	redeclared.def, redeclared.listing = def, &listing{}
	return &redeclared
}

// streamFor returns the stream that a request names, unless it has changed too much since the caller saw it.
func (s *state) streamFor(request *message) (*content, error) {
	c := s.content(request.stream)
	if c == nil || c.def.stream == nil {
		return nil, concurrentUpdate().WithDetail("Another transaction dropped the stream.")
	}
	own := slices.ContainsFunc(request.pending, func(p pendingStream) bool { return p.id == request.stream && p.emptied != 0 })
	if !own && s.stamp(request.stream).narrowed > request.planned {
		return nil, concurrentChange(c.def.relation)
	}
	return c, nil
}

func (m *member) serveWrite(ctx context.Context, request *message, reply func([]byte) error) error {
	committed, served := m.served(ctx, request.partitions)
	if len(served) < len(request.partitions) {
		return reply(writeResult{unserved: slices.DeleteFunc(slices.Clone(request.partitions), func(p int) bool { return slices.Contains(served, p) })}.encode())
	}
	s, base, _, err := m.stepOf(request, committed)
	if err != nil {
		return err
	}
	c, err := base.streamFor(request)
	if err != nil {
		return err
	}
	write, err := decodeWrite(request.body, c.def.relation)
	if err != nil {
		return err
	}
	t := &Txn{archive: m.archive, local: true, seen: base, writes: s.writes}
	result, err := write.run(t, c.def.relation)
	if err != nil {
		return err
	}
	if result.changed = t.writes.relations != s.writes.relations; result.changed {
		terms := map[int]uint64{}
		for _, partition := range served {
			terms[partition] = committed.place.partitions[partition].term
		}
		maps.Copy(terms, s.terms)
		s.writes, s.terms = writes{relations: t.writes.relations}, terms
		m.lent.put(request, loan{step: &s})
	}
	return reply(result.encode())
}

// serveCommit commits a step, or to prepare says whether it would.
func (m *member) serveCommit(ctx context.Context, message *message) error {
	s, _, clash, err := m.stepOf(message, m.latest())
	if err = cmp.Or(err, clash); err != nil {
		return err
	}
	if message.op == opPrepare {
		err = cmp.Or(m.admits(&request{terms: s.terms}, m.latest()), m.archive.store.Failure())
		for _, c := range s.writes.relations.All() {
			if err == nil && c.adds {
				err = m.archive.checkSpace(0)
			}
		}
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
