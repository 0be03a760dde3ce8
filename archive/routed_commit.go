package archive

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// SpansLogs reports whether the transaction has written to more than one of a cluster's logs,
// so that a failure could leave it committed in part.
func (t *openTxn) SpansLogs() bool {
	return len(t.writes.touched) > 1 || len(t.writes.touched) == 1 && t.writes.declaresOrStores()
}

// declaresOrStores reports whether there is more for the catalog's log than new channels and the times of writes.
func (w *writes) declaresOrStores() bool {
	for _, c := range w.relations.All() {
		if c.alters() || c.mine.def.stream == nil {
			return true
		}
	}
	return len(w.schemas)+len(w.entries) > 0 || w.renews()
}

// renews reports whether a producer says RENEW, and so that it has sent all its readings so far.
func (w *writes) renews() bool {
	for _, renewal := range w.leases.All() {
		if renewal.renewed != 0 {
			return true
		}
	}
	return false
}

// commitRouted commits the catalog's part first, so that a channel is known to all before any
// of its readings is; but a RENEW last, since it vouches for them. If there are several parts,
// each owner is first asked whether it would agree.
func (t *openTxn) commitRouted() error {
	own, steps := t.writes, slices.Collect(maps.Values(t.writes.steps))
	var renewals writes
	if own.steps = nil; len(steps) > 0 {
		// An owner that had not heard of a TRUNCATE would acknowledge readings that are void.
		if err := t.archive.Sync(t.archive.member.ctx); err != nil {
			return err
		}
		if own.renews() {
			renewals.leases, own.leases = own.leases, renewals.leases
		}
	}
	pending, err := own.pendingStreams()
	if err == nil && len(steps) > 0 && (len(steps) > 1 || !own.empty()) {
		err = t.prepare(steps, message{planned: own.plannedUnder(t.seen), pending: pending})
	}
	if err != nil {
		return err
	}
	if !own.empty() {
		if err := t.commitOwn(own); err != nil {
			t.yield(steps)
			return err
		}
	}
	outcomes := t.tell(opCommit, steps, message{planned: t.committedAt, pending: pending, body: appendFlag(nil, t.writes.contends)})
	if !renewals.empty() && cmp.Or(outcomes...) == nil {
		outcomes = append(outcomes, t.archive.submit(&request{writes: renewals}))
	}
	if own.declaresOrStores() {
		outcomes = append(outcomes, nil)
	}
	return outcomeOf(outcomes)
}

// prepare asks each owner whether it would agree, and takes the turns that an update on several needs.
func (t *openTxn) prepare(steps []heldStep, request message) error {
	if !t.writes.contends || len(steps) == 1 {
		return cmp.Or(t.tell(opPrepare, steps, request)...)
	}
	slices.SortFunc(steps, func(a, b heldStep) int { return cmp.Compare(a.instance, b.instance) })
	for i := range steps {
		if err := t.tell(opTakeTurn, steps[i:i+1], request)[0]; err != nil {
			t.yield(steps[:i])
			return err
		}
	}
	return nil
}

// yield gives up turns. One that it can't reach runs out.
func (t *openTxn) yield(steps []heldStep) {
	if t.writes.contends {
		t.tell(opYield, steps, message{})
	}
}

func (t *openTxn) tell(what op, steps []heldStep, common message) []error {
	m := t.archive.member
	return inParallel(t.archive, steps, func(_ int, step heldStep) error {
		request := common
		request.op, request.uses = what, step.id
		err := m.call(m.ctx, step.instance, &request, ignoreReply)
		_, told := errors.AsType[*sqlerr.Error](err)
		switch unreachable := errors.Is(err, ErrUnreachable); {
		case what == opCommit && err != nil && (unreachable || !told || m.ctx.Err() != nil):
			return inDoubt("node %q stopped answering while it was committing, so the write may or may not be stored", step.node)
		case unreachable:
			return silentOwner(step.partitions[0], step.node)
		}
		return err
	})
}

// commitOwn commits what goes in the catalog's log. A stream that is given a new constraint has
// its writes paused everywhere, from before its readings are checked until the constraint holds.
func (t *openTxn) commitOwn(own writes) (err error) {
	m := t.archive.member
	var paused []string
	mark := encodeInts(time.Now().UnixMicro(), int64(m.slot), int64(newVersion()))
	defer func() {
		// A pause may be in the log unacknowledged. If any of this fails, those who wait will end it.
		if err == nil || len(paused) == 0 || m.sync(m.ctx) != nil {
			return
		}
		for _, key := range paused {
			_ = m.update(key, func(s *state) ([]byte, error) {
				if slices.Equal(s.entries[key], mark) {
					return nil, nil
				}
				return s.entries[key], nil
			})
		}
	}()
	var narrowed []*change
	for id, c := range own.relations.All() {
		if !c.narrows() {
			continue
		}
		if !c.mustBeEmpty && slices.Contains(own.rewritten, catalog.ID(id)) {
			return rewritesAndNarrows(c.mine.def.relation)
		}
		key := pausePrefix + idKey(catalog.ID(id))
		paused = append(paused, key)
		if err := m.update(key, func(*state) ([]byte, error) { return mark, nil }); err != nil {
			return sqlerr.New(sqlerr.SystemError, "could not pause the writes to %q: %s", c.mine.def.relation.Name, sqlerr.From(err).Message)
		}
		narrowed, own.entries, own.expected = append(narrowed, c), with(own.entries, key, nil), with(own.expected, key, mark)
	}
	if len(narrowed) > 0 {
		if err := t.checkPaused(narrowed); err != nil {
			return err
		}
	}
	r := &request{writes: own}
	err = t.archive.submit(r)
	t.committedAt = r.number
	return err
}

func rewritesAndNarrows(stream *catalog.Relation) error {
	return sqlerr.Unsupported("in a cluster, changing the readings of %q together with its types, constraints or generated columns", stream.Name).
		WithHint("Commit the one before the other.")
}

// narrows reports whether a change to a stream rests on what its readings are.
func (c *change) narrows() bool {
	if !c.routed || c.base == nil || c.mine == nil {
		return false
	}
	return c.mustBeEmpty || c.base.def.registry == c.mine.def.registry && !c.base.def.passesTo(c.mine.def)
}

// checkPaused runs the commit's checks on all the readings. An owner that gives a pin has seen the pause.
func (t *openTxn) checkPaused(narrowed []*change) error {
	committed := t.archive.Snapshot()
	for _, c := range narrowed {
		stream := c.base.def.relation
		count, err := committed.Count(stream)
		if err != nil {
			return err
		}
		if c.mustBeEmpty && count > 0 && slices.Contains(t.writes.rewritten, stream.ID) {
			return rewritesAndNarrows(stream)
		} else if c.mustBeEmpty && count > 0 {
			return concurrentChange(stream)
		}
	}
	final := t.Snapshot()
	for _, check := range t.writes.checks {
		if err := check(final); err != nil {
			return err
		}
	}
	return nil
}

// RequireEmpty makes the commit fail if another transaction has given a stream readings by then.
// Call it before a Truncate that is not meant to lose any.
func (t *openTxn) RequireEmpty(stream *catalog.Relation) error {
	c, err := t.open(stream)
	if err != nil || !t.routes(c) || c.base == nil || c.base.def.registry != c.mine.def.registry {
		return err // on a single server, the rebase finds out
	}
	c.mustBeEmpty = true
	return t.record(stream.ID, c, nil)
}

// rebaseRouted is rebase for a stream of which the transaction has only the declaration and the keys.
func (c *change) rebaseRouted(base, mine, theirs *content) error {
	switch {
	case theirs.def.registry != base.def.registry, mine.def != base.def && theirs.def != base.def:
		return concurrentChange(mine.def.relation)
	case mine.def.registry != base.def.registry:
		return nil
	}
	d := theirs.draft()
	if mine.def != base.def {
		d.def, d.listing = mine.def, &listing{}
	}
	for diff := range trie.Diff(base.parts, mine.parts) {
		d.list(ChannelID(diff.Key))
	}
	c.mine = d.finish()
	return nil
}

// renewsOften reports whether a producer's lease was renewed by a write so lately that one more
// is not worth a record in the catalog's log.
func (t *openTxn) renewsOften(stream *catalog.Stream, producer catalog.ID) bool {
	last, slack := t.archive.latest.Load().leases.Get(uint32(producer)), time.Second
	if i := slices.IndexFunc(stream.Producers, func(p catalog.Producer) bool { return p.ID == producer }); i >= 0 && stream.Producers[i].Lease > 0 {
		slack = min(slack, stream.Producers[i].Lease/16)
	}
	return last != nil && t.archive.now()-last.written < slack.Microseconds()
}
