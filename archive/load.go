package archive

import (
	"cmp"
	"errors"
	"strconv"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/store"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

var errNoRelation = errors.New("its relation is not in the catalog")

// loader rebuilds the latest state from the store: the catalog, then the blocks'
// directories, then the log.
type loader struct {
	*Archive
	state   state
	schemas []Schema
	drafts  map[uint32]*draft
}

func (a *Archive) load() error {
	l := loader{Archive: a, drafts: map[uint32]*draft{}}
	a.lastID.Store(uint32(firstObjectID - 1))
	for _, step := range []func() error{l.loadEntries, l.loadChannels, l.loadBlocks, l.replayLog} {
		if err := step(); err != nil {
			return err
		}
	}
	for id, d := range l.drafts {
		d.noteLastRow()
		l.state.contents = l.state.contents.Set(nil, id, d.finish())
	}
	var err error
	l.state.catalog, err = newCatalog(l.schemas, l.state.contents)
	a.latest.Store(new(l.state))
	return err
}

func (l *loader) loadEntries() error {
	l.state.entries = map[string][]byte{}
	return cmp.Or(
		l.store.Entries(kindMeta, func(key string, value []byte) error {
			in := block.Input{Data: value}
			switch key {
			case progressKey:
				l.state.commit = uint64(in.Int())
				l.lastID.Store(uint32(in.Int()))
			case placementKey:
				l.state.place = readPlacement(&in)
			case schemasKey:
				l.schemas = readSchemas(&in)
			}
			return in.Err()
		}),
		l.store.Entries(kindRelation, func(_ string, value []byte) error {
			relation, err := decodeRelation(value)
			if err == nil {
				l.drafts[uint32(relation.ID)] = newContent(newDefinition(relation, newRegistry())).draft()
			}
			return err
		}),
		l.store.Entries(kindUser, func(key string, value []byte) error {
			l.state.entries[key] = value
			return nil
		}),
		l.loadPairs(kindLease, func(id catalog.ID, renewed, written int64) {
			l.state.leases = l.state.leases.Set(nil, uint32(id), &lease{renewed, written})
		}),
		l.loadPairs(kindCounter, func(id catalog.ID, value, called int64) {
			l.counters.restore(id, counter{value, called != 0})
		}),
	)
}

func (l *loader) loadPairs(kind string, visit func(id catalog.ID, first, second int64)) error {
	return l.store.Entries(kind, func(key string, value []byte) error {
		id, err := strconv.ParseUint(key, 10, 32)
		in := block.Input{Data: value}
		visit(catalog.ID(id), in.Int(), in.Int())
		return cmp.Or(err, in.Err())
	})
}

func (l *loader) loadChannels() error {
	return l.store.Channels(func(relation, channel uint32, state []byte) error {
		if l.drafts[relation] == nil {
			return errNoRelation
		}
		return l.drafts[relation].restoreChannel(channel, state)
	})
}

func (l *loader) loadBlocks() error {
	type seriesID struct{ relation, part uint32 }
	found := map[seriesID][]*series.Run{}
	err := l.store.Manifest(func(b *store.Block, relation uint32, entries []block.Entry, bitmap []byte) error {
		d := l.drafts[relation]
		if d == nil {
			return errNoRelation
		}
		b.Owner = d.def.relation.Name
		live, places := &liveBlock{b, make([]ownedRun, len(entries))}, placesOf(b, entries)
		for slot, entry := range entries {
			if bitmap[slot/8]&(1<<(slot%8)) != 0 {
				id := seriesID{relation, entry.Series}
				live.runs[slot] = ownedRun{series.Stored(entry, &places[slot]), entry.Series}
				found[id] = append(found[id], live.runs[slot].Run)
			}
		}
		l.manifest[b.ID] = live
		return nil
	})
	if err != nil {
		return err
	}
	for id, runs := range found {
		d := l.drafts[id.relation]
		series.SortRuns(runs)
		rows, ordered := series.Of(runs)
		channel := d.parts.Get(id.part).state()
		if !ordered || (channel == nil) != (d.def.stream == nil) {
			return sqlerr.New(sqlerr.DataCorrupted, "the blocks of %q overlap, or hold a channel that it lacks", d.def.relation.Name)
		}
		d.set(id.part, rows, channel)
	}
	for id, d := range l.drafts {
		sealed := d.finish()
		l.head(catalog.ID(id)).sealed, l.drafts[id] = sealed, sealed.draft()
	}
	return nil
}

func (l *loader) replayLog() error {
	return l.store.Log(func(commit uint64, relation uint32, record []byte) error {
		d := l.drafts[relation]
		if d == nil {
			return errNoRelation
		}
		l.state.commit = max(l.state.commit, commit)
		err := d.replay(record)
		l.head(catalog.ID(relation)).bytes = max(1, d.memory, d.volume)
		return err
	})
}
