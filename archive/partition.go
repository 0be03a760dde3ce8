package archive

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Standing is where a node stands.
type Standing struct {
	// Catalog is the number of the last record of the catalog's log that it has applied.
	Catalog    uint64
	Partitions []Holding
	// Readings counts those that it stores, and Bytes is the size of its files.
	Readings, Bytes int64
}

// Holding is what a node has of a partition.
type Holding struct {
	// Applied is how far it has the log, if Held.
	Applied       uint64
	Held, Serving bool
}

// Standing returns where this node stands.
func (a *Archive) Standing() Standing {
	s := a.latest.Load()
	standing := Standing{Catalog: s.place.catalog}
	for partition := range s.place.partitions {
		standing.Partitions = append(standing.Partitions, a.member.holding(s, partition))
	}
	for _, c := range s.contents.All() {
		if c.def.stream != nil {
			standing.Readings += c.count
		}
	}
	for _, name := range []string{databaseFile, databaseFile + "-wal"} {
		if info, err := os.Stat(filepath.Join(a.dir, name)); err == nil {
			standing.Bytes += info.Size()
		}
	}
	return standing
}

// Holding returns what this node has of a partition.
func (a *Archive) Holding(partition int) Holding { return a.member.holding(a.latest.Load(), partition) }

func (m *member) holding(s *state, partition int) Holding {
	h := s.place.partitions[partition]
	return Holding{h.applied, h.whole || h.partial, m.serves(s, partition)}
}

// Fetch brings this node's copy of a partition up to where its log now ends.
func (a *Archive) Fetch(ctx context.Context, partition int) error {
	a.member.tending[partition].Lock()
	defer a.member.tending[partition].Unlock()
	return a.member.fetch(ctx, partition)
}

func (m *member) fetch(ctx context.Context, partition int) error {
	if m.rosterOf(m.latest()).Moving {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "a single server's readings are still being moved into the cluster")
	}
	end, err := m.Network.End(ctx, Log(partition))
	if err != nil {
		return err
	}
	for lastLoaded := (holding{}); !m.serves(m.latest(), partition); {
		h := m.latest().place.partitions[partition]
		if h.whole && h.applied >= end {
			return nil
		}
		var records [][]byte
		err := ErrPurged
		if h.whole {
			records, err = m.Network.Read(ctx, Log(partition), h.applied)
		}
		switch {
		case errors.Is(err, ErrPurged) && h.whole && h == lastLoaded:
			return lostRecords(Log(partition), h.applied+1)
		case errors.Is(err, ErrPurged):
			err = m.loadImage(ctx, partition)
			lastLoaded = m.latest().place.partitions[partition]
		case err == nil && len(records) == 0:
			return nil
		case err == nil:
			err = m.replay(ctx, partition, h.applied, records)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *member) replay(ctx context.Context, partition int, after uint64, records [][]byte) error {
	for _, record := range records {
		if err := m.reach(ctx, catalogOf(record)); err != nil {
			return err
		}
	}
	return m.reviseReadings(partition, holding{whole: true, applied: after + uint64(len(records))}, false, func(all *drafts) error {
		for i, record := range records {
			if err := all.replay(record); err != nil {
				return badRecord(Log(partition), after+uint64(i)+1, err)
			}
		}
		return nil
	})
}

// Claim starts serving a partition, if the roster gives it to this node.
//
// The roster is read after the log's end is. So a later owner has either not fenced the log
// yet, and will do so after this node, or is seen in the roster.
func (a *Archive) Claim(ctx context.Context, partition int) error {
	m := a.member
	m.tending[partition].Lock()
	defer m.tending[partition].Unlock()
	for overtaken := uint64(0); ; {
		if err := m.fetch(ctx, partition); err != nil {
			return err
		}
		if err := m.sync(ctx); err != nil {
			return err
		}
		s := m.latest()
		owner, h := m.rosterOf(s).Owners[partition], s.place.partitions[partition]
		if owner.Node != m.Node || m.serves(s, partition) || m.replaced(s) != nil {
			return m.replaced(s)
		}
		if overtaken > h.applied {
			return lostRecords(Log(partition), h.applied)
		}
		if err := m.Network.Append(ctx, Log(partition), h.applied, claimRecord(s)); errors.Is(err, ErrOvertaken) {
			overtaken = h.applied + 1
			continue
		} else if err != nil {
			return err
		}
		return m.reviseReadings(partition, holding{whole: true, applied: h.applied + 1, term: owner.Term}, false, func(*drafts) error { return nil })
	}
}

// Drop discards this node's copy of a partition, unless it owns it.
func (a *Archive) Drop(partition int) error {
	a.member.tending[partition].Lock()
	defer a.member.tending[partition].Unlock()
	if roster := a.Roster(); roster.Moving || roster.Owners[partition].Node == a.member.Node {
		return nil
	}
	return a.member.drop(partition)
}

// drop leaves each of a partition's channels with its key alone.
func (m *member) drop(partition int) error {
	return m.reviseReadings(partition, holding{}, true, func(all *drafts) error {
		for id, c := range all.state.contents.All() {
			for channel, p := range c.parts.All() {
				if c.def.stream != nil && !p.vacant() && m.partitionOf(catalog.ID(id), p.channel) == partition {
					all.of(catalog.ID(id), all.state.place.catalog).set(channel, series.Series{}, &channelState{key: p.channel.key})
				}
			}
		}
		return nil
	})
}

// vacant reports whether a channel, if it is there at all, has nothing but its key.
func (p *part) vacant() bool {
	return p == nil || p.rows.Count() == 0 && p.channel != nil && p.channel.equal(&channelState{})
}

// served returns those of some partitions that a state serves. It waits a little for any that
// the node owns and is still loading.
func (m *member) served(ctx context.Context, wanted []int) (*state, []int) {
	for deadline := time.Now().Add(patience); ; {
		s := m.latest()
		served := slices.DeleteFunc(slices.Clone(wanted), func(partition int) bool { return !m.serves(s, partition) })
		loading := func(partition int) bool {
			return m.rosterOf(s).Owners[partition].Node == m.Node && !slices.Contains(served, partition)
		}
		if !slices.ContainsFunc(wanted, loading) || !pauseUntil(ctx, deadline) {
			return s, served
		}
	}
}

func unserved(partition int, format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.SystemError, "partition %d is not served: "+format, append([]any{partition}, args...)...).
		WithHint("Try again in a few seconds; lacuna.nodes shows who serves what. A history query answers meanwhile, with candidates.")
}
