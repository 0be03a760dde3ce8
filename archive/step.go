package archive

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"lacuna/internal/catalog"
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
			if request.op != opCommit {
				err = s.checkBasis(pending, committed, request.planned)
			}
			if err = cmp.Or(err, s.declare(pending, base)); err != nil {
				return s, nil, nil, err
			}
		}
		base.catalog, _ = newCatalog(slices.Clone(committed.catalog.schemas), base.contents) // names are the caller's concern
	}
	s.writes, clash = s.writes.rebase(m.archive, base)
	// What clashes stays as it was, but the caller plans by the declaration that is committed.
	for id, c := range s.writes.relations.All() {
		if theirs := base.contents.Get(id); theirs == nil || theirs.def != c.mine.def {
			return s, nil, nil, concurrentChange(c.mine.def.relation)
		}
	}
	return s, base, clash, nil
}

// checkBasis refuses an alteration that would hide another transaction's: one that the caller
// has not seen, or one that the step's earlier writes were not checked against.
func (s *step) checkBasis(pending pendingStream, committed *state, planned uint64) error {
	theirs, c := committed.content(pending.id), s.writes.relations.Get(uint32(pending.id))
	if theirs == nil || pending.emptied != 0 || len(pending.declared) == 0 {
		return nil
	}
	if _, declared := s.declared[pending.id]; committed.stamp(pending.id).altered > planned || !declared && c != nil && !c.mine.def.passesTo(theirs.def) {
		return concurrentChange(theirs.def.relation)
	}
	return nil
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
	stamp := s.stamp(request.stream)
	if !own && (stamp.narrowed > request.planned || request.op != opWrite && stamp.loosened > request.planned) {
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
	t := &openTxn{archive: m.archive, local: true, seen: base, writes: s.writes}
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
