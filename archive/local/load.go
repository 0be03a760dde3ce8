package local

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/store"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
)

var errNoRelation = errors.New("its relation is not in the catalog")

// loader rebuilds the latest state from the store: the catalog, then the blocks'
// directories, then the log.
type loader struct {
	*Storage
	decode  func(*block.Input) mvcc.Position
	state   mvcc.State
	schemas []archive.Schema
	drafts  map[uint32]*mvcc.Draft
}

func (s *Storage) load(decode func(*block.Input) mvcc.Position) error {
	l := loader{Storage: s, decode: decode, drafts: map[uint32]*mvcc.Draft{}}
	s.IDs.Skip(int64(firstObjectID - 1))
	for _, step := range []func() error{l.loadEntries, l.loadChannels, l.loadBlocks, l.replayLog} {
		if err := step(); err != nil {
			return err
		}
	}
	for id, d := range l.drafts {
		d.NoteLastRow()
		l.state.Contents = l.state.Contents.Set(nil, id, d.Finish())
	}
	var err error
	l.state.Catalog, err = mvcc.NewCatalog(l.schemas, l.state.Contents)
	s.latest.Store(new(l.state))
	return err
}

func (l *loader) loadEntries() error {
	declarations := map[string][][]byte{}
	return cmp.Or(
		l.store.Entries(kindMeta, func(key string, value []byte) error {
			in := block.Input{Data: value}
			switch key {
			case progressKey:
				l.state.Commit = uint64(in.Int())
				l.IDs.Skip(in.Int())
			case positionKey:
				if l.decode != nil {
					l.state.Position = l.decode(&in)
				}
			case schemasKey:
				l.schemas = mvcc.ReadSchemas(&in)
			}
			return in.Err()
		}),
		l.store.Entries(kindDeclaration, func(key string, value []byte) error {
			stream, _, _ := strings.Cut(key, "/")
			declarations[stream] = append(declarations[stream], value)
			return nil
		}),
		l.store.Entries(kindRelation, func(key string, value []byte) error {
			relation, err := mvcc.DecodeRelation(nil, value, declarations[key]...)
			if err != nil {
				return err
			}
			if declarations[key] == nil && mvcc.HasDeclarations(relation) {
				l.inline[relation.ID] = true
			}
			l.drafts[uint32(relation.ID)] = mvcc.NewContent(mvcc.NewDefinition(relation, mvcc.NewRegistry())).Draft()
			return nil
		}),
		l.store.Entries(kindUser, func(key string, value []byte) error {
			l.state.Entries = l.state.Entries.Set(key, value)
			return nil
		}),
		l.loadPairs(kindLease, func(id catalog.ID, renewed, written int64) {
			l.state.Leases = l.state.Leases.Set(nil, uint32(id), &mvcc.Lease{Renewed: renewed, Written: written})
		}),
		l.loadPairs(kindCounter, func(id catalog.ID, value, called int64) {
			l.Counters.restore(id, Counter{value, called != 0})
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
		return l.drafts[relation].RestoreChannel(channel, state)
	})
}

// loadedRun is a run or a page of a series.
type loadedRun struct {
	part  uint32
	first int64
	run   *series.Run
}

func (l *loader) loadBlocks() error {
	found := map[uint32][]loadedRun{}
	err := l.store.Manifest(func(b *store.Block, relation uint32, entries []block.Entry, stored store.Live) error {
		d := l.drafts[relation]
		if d == nil {
			return errNoRelation
		}
		b.Owner = d.Def.Relation.Name
		live, runs := &liveBlock{block: b}, found[relation]
		add := func(run *series.Run, part uint32) {
			live.add(placedRun{run, part, run.Place()})
			runs = append(runs, loadedRun{part, run.First, run})
		}
		offset := 0
		for slot, entry := range entries {
			if stored.Has(slot) {
				add(series.Stored(entry, &series.Place{Block: b, Slot: int32(slot), Offset: int32(offset), Length: int32(entry.Length)}), entry.Series)
			}
			offset += entry.Length
		}
		for _, page := range stored.Pages {
			add(series.StoredPage(b, page), page.Series)
		}
		l.manifest.set(live)
		found[relation] = runs
		return nil
	})
	for id, d := range l.drafts {
		if err == nil {
			err = restoreRuns(d, found[id])
		}
		sealed := d.Finish()
		l.head(catalog.ID(id)).sealed, l.drafts[id] = sealed, sealed.Draft()
	}
	return err
}

func restoreRuns(d *mvcc.Draft, all []loadedRun) error {
	slices.SortFunc(all, func(a, b loadedRun) int {
		if a.part != b.part {
			return cmp.Compare(a.part, b.part)
		}
		return cmp.Compare(a.first, b.first)
	})
	for len(all) > 0 {
		count := 1
		for count < len(all) && all[count].part == all[0].part {
			count++
		}
		rows, ordered := series.Of(lists.Map(all[:count], func(r loadedRun) *series.Run { return r.run }))
		channel := d.Parts.Get(all[0].part).State()
		if !ordered || (channel == nil) != (d.Def.Stream == nil) {
			return sqlerr.New(sqlerr.DataCorrupted, "the blocks of %q overlap, or hold a channel that it lacks", d.Def.Relation.Name)
		}
		d.Set(all[0].part, rows, channel)
		all = all[count:]
	}
	return nil
}

func (l *loader) replayLog() error {
	return l.store.Log(func(commit uint64, key store.LogKey, record []byte) error {
		d := l.drafts[key.Relation()]
		if d == nil {
			return errNoRelation
		}
		l.state.Commit = max(l.state.Commit, commit)
		memory, volume := d.Memory, d.Volume
		err := d.Replay(record)
		l.head(catalog.ID(key.Relation())).grow(mvcc.Slice(key.Slice()), max(1, d.Memory-memory, d.Volume-volume))
		return err
	})
}
