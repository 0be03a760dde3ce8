package archive

import (
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// A node commits as a single server does, but between merging a group and publishing it the
// group's effect is appended to the cluster's logs, each of which must end where this node
// thinks it does. So nothing is visible before it is replicated, and of two nodes that both
// think that they may write, one fails.

func (m *member) commitGroup(group []*request) {
	var readings, others []*request
	for _, r := range group {
		if r.terms != nil {
			readings = append(readings, r)
		} else {
			others = append(others, r)
		}
	}
	if len(readings) > 0 {
		m.commitReadings(readings)
	}
	if len(others) > 0 {
		m.commitCatalog(others)
	}
}

// commitCatalog has no owner to rely on: when another node gets in first, it merges again.
func (m *member) commitCatalog(group []*request) {
	original := make([]writes, len(group))
	for i, r := range group {
		original[i] = r.writes
	}
	for attempt := 1; ; attempt++ {
		at := m.latest().place.catalog
		err := m.archive.guard(func() error { return m.offerCatalog(group) })
		overtaken := errors.Is(err, ErrOvertaken)
		if overtaken {
			time.Sleep(rand.N(time.Duration(min(attempt, 8)) * time.Millisecond))
			err = m.reach(m.ctx, at+1)
		}
		for i, r := range group {
			if r.writes = original[i]; overtaken || r.err == nil {
				r.err = err
			}
		}
		if !overtaken || err != nil {
			return
		}
	}
}

func (m *member) offerCatalog(group []*request) error {
	a := m.archive
	a.commitMu.Lock()
	defer a.commitMu.Unlock()
	before := m.latest()
	if err := cmp.Or(a.store.Failure(), m.replaced(before)); err != nil {
		return err
	}
	merged, grown := a.mergeGroup(before, group)
	if merged == before {
		return nil
	}
	next, place := *merged, *before.place
	place.catalog++
	next.place = &place
	restamp(before, &next, place.catalog)
	record, err := m.encodeCatalog(before, &next)
	if err == nil {
		err = m.Network.Append(m.ctx, CatalogLog, before.place.catalog, record)
	}
	if err != nil {
		return err
	}
	for _, r := range group {
		r.number = place.catalog
	}
	m.publishReplicated(&next, grown)
	return nil
}

// publishReplicated reports whether it could. If not, the commit holds all the same.
func (m *member) publishReplicated(next *state, grown map[catalog.ID]growth) bool {
	err := m.archive.guard(func() error { return m.archive.publish(next, grown) })
	if err != nil {
		m.archive.options.Log.Error().Err(err).Msg("a commit is in the cluster's log, but this node could not store it")
	}
	return err == nil
}

// withoutReadings is what a commit's checks see of a state: the readings here are only some.
func (s *state) withoutReadings() *state {
	hollow := *s
	for id, c := range s.contents.All() {
		if c.def.stream != nil {
			hollow.contents = hollow.contents.Set(nil, id, c.only(nil))
		}
	}
	return &hollow
}

func (m *member) commitReadings(group []*request) {
	a := m.archive
	a.commitMu.Lock()
	defer a.commitMu.Unlock()
	before := m.latest()
	next, grown := a.mergeGroup(before, group)
	var outcomes map[int]error
	err := a.guard(func() (err error) {
		outcomes, err = m.replicate(next, grown)
		return err
	})
	for _, r := range group {
		var own []error
		for _, partition := range slices.Sorted(maps.Keys(r.terms)) {
			if outcome, written := outcomes[partition]; written {
				own = append(own, outcome)
			}
		}
		r.err = cmp.Or(r.err, err, outcomeOf(own))
	}
}

// admits refuses readings for a partition that has changed hands since they were checked.
func (m *member) admits(r *request, s *state) error {
	for partition, term := range r.terms {
		if !m.serves(s, partition) || s.place.partitions[partition].term != term {
			return changedHands(partition)
		}
	}
	for id := range r.writes.relations.All() {
		if s.entries[pausePrefix+idKey(catalog.ID(id))] != nil {
			return errPaused
		}
	}
	return nil
}

func changedHands(partition int) error {
	return concurrentUpdate().WithDetail("Partition %d has passed to another node.", partition)
}

// replicate makes a state that differs in readings the latest, and returns what became of each
// partition's record. The caller holds commitMu.
//
// If any record fails, the state is not published. The partitions whose logs may have moved on
// are then not served until they have been claimed again, which applies whatever did arrive.
func (m *member) replicate(merged *state, grown map[catalog.ID]growth) (map[int]error, error) {
	before := m.latest()
	records, err := m.encodePartitions(before, merged)
	if err = cmp.Or(err, m.archive.store.Failure()); err != nil || merged == before {
		return nil, err
	}
	partitions := slices.Sorted(maps.Keys(records))
	errs := inParallel(m.archive, partitions, func(_, partition int) error {
		return m.Network.Append(m.ctx, Log(partition), before.place.partitions[partition].applied, records[partition])
	})
	next, doubtful, outcomes := *merged, *before, map[int]error{}
	for i, partition := range partitions {
		h, err := before.place.partitions[partition], errs[i]
		next.place = next.place.with(partition, holding{whole: true, applied: h.applied + 1, term: h.term})
		if err == nil || errors.Is(err, ErrOvertaken) || sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
			doubtful.place = doubtful.place.with(partition, holding{whole: true, applied: h.applied})
		}
		if outcomes[partition] = err; errors.Is(err, ErrOvertaken) {
			outcomes[partition] = changedHands(partition)
		}
	}
	if cmp.Or(errs...) != nil || !m.publishReplicated(&next, grown) {
		m.archive.latest.Store(&doubtful)
	}
	return outcomes, nil
}

// outcomeOf makes one outcome of those of a commit's parts. A commit that holds in part must
// not look like one that failed, which may be tried again blindly.
func outcomeOf(parts []error) error {
	failure := cmp.Or(parts...)
	if i := slices.IndexFunc(parts, func(err error) bool { return sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) }); i >= 0 {
		return parts[i]
	}
	if failure == nil || !slices.Contains(parts, nil) {
		return failure
	}
	cause := sqlerr.From(failure)
	return inDoubt("the write was committed in some partitions, and not in others").WithDetail("%s. %s", cause.Message, cause.Detail)
}

func inDoubt(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.TransactionResolutionUnknown, format, args...).
		WithHint("Sending the same readings again is safe. Check before repeating an UPDATE.")
}
