package archive

import (
	"bytes"
	"maps"
	"math"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// A record of the catalog's log holds what some commits did to everything but readings. One that
// begins with the cluster's lineage is an image: it holds all there is. docs/internals/storage.md draws it.

// What a record does to a relation.
const (
	relationDropped = iota
	relationKept
	relationEmptied
)

// encodeCatalog returns the record that turns before into next, or with no before an image of next.
func (m *member) encodeCatalog(before, next *state) (record []byte, err error) {
	var lineage, schemas []byte
	if before == nil {
		before, lineage = &state{catalog: &catalogState{}}, []byte(next.place.lineage)
	}
	record = appendInts(block.AppendBytes(nil, lineage), int64(m.archive.lastID.Load()))
	changed := lineage != nil || !slices.Equal(before.catalog.schemas, next.catalog.schemas)
	if changed {
		schemas = encodeSchemas(next.catalog.schemas)
	}
	record = block.AppendBytes(appendFlag(record, changed), schemas)

	var entries, leases []byte
	for key, value := range changedEntries(before.entries, next.entries) {
		entries = block.AppendBytes(appendFlag(block.AppendBytes(entries, []byte(key)), value != nil), value)
	}
	for diff := range trie.Diff(before.leases, next.leases) {
		leases = appendInts(leases, int64(diff.Key), diff.New.renewed, diff.New.written)
	}
	record = block.AppendBytes(block.AppendBytes(record, entries), leases)
	for diff := range trie.Diff(before.contents, next.contents) {
		if record, err = appendRelationChange(block.AppendCount(record, int(diff.Key)), diff.Old, diff.New); err != nil {
			return nil, err
		}
	}
	return record, nil
}

func appendRelationChange(dst []byte, old, current *content) (_ []byte, err error) {
	if current == nil {
		return append(dst, relationDropped), nil
	}
	form := byte(relationKept)
	if old == nil || old.def.registry != current.def.registry {
		form, old = relationEmptied, nil
	}
	var declared, data []byte
	if old == nil || old.def.relation != current.def.relation {
		if declared, err = encodeRelation(current.def.relation); err != nil {
			return nil, err
		}
	}
	if current.def.stream != nil {
		for diff := range trie.Diff(old.allParts(), current.parts) {
			if diff.Old == nil {
				data = block.AppendBytes(data, appendValues(nil, diff.New.channel.key))
			}
		}
	} else {
		w := newRecordWriter(current.def, func(section []byte) { data = block.AppendBytes(data, section) })
		defer w.release()
		err = w.add(tableRows, nil, old.allParts().Get(tableRows).series(), current.rows(tableRows))
		w.cut()
	}
	return block.AppendBytes(block.AppendBytes(append(dst, form), declared), data), err
}

// applyCatalog applies those of the records after a number that are news.
func (m *member) applyCatalog(after uint64, records [][]byte) error {
	return m.archive.revise(func(next *state, grown map[catalog.ID]growth) error {
		for i, record := range records {
			number := after + uint64(i) + 1
			if number <= next.place.catalog {
				continue
			}
			if err := m.applyRecord(next, record, grown); err != nil {
				return badRecord(CatalogLog, number, err)
			}
			place := *next.place
			if place.catalog = number; len(place.partitions) == 0 {
				place.partitions = make([]holding, len(m.rosterOf(next).Owners))
			}
			next.place = &place
		}
		return nil
	})
}

func badRecord(log Log, number uint64, cause error) error {
	return sqlerr.New(sqlerr.DataCorrupted, "could not apply record %d of the log of %s: %w", number, log, cause)
}

func (m *member) applyRecord(next *state, record []byte, grown map[catalog.ID]growth) error {
	before, in := *next, block.Input{Data: record}
	isImage := len(in.Bytes()) > 0
	m.archive.sawID(uint32(in.Int()))
	schemas, altered := slices.Clone(next.catalog.schemas), readFlag(&in)
	if listed := (block.Input{Data: in.Bytes()}); altered {
		schemas = readSchemas(&listed)
	}
	if isImage {
		next.entries, next.contents = nil, trie.Map[content]{}
		for id := range before.contents.All() {
			grown[catalog.ID(id)] = growth{mustSeal: true}
		}
	}
	if entries := (block.Input{Data: in.Bytes()}); len(entries.Data) > 0 {
		next.entries = readEntries(&entries, next.entries)
	}
	for leases := (block.Input{Data: in.Bytes()}); len(leases.Data) > 0; {
		next.leases = next.leases.Set(nil, uint32(leases.Int()), &lease{leases.Int(), leases.Int()})
	}
	for len(in.Data) > 0 {
		id, form := catalog.ID(in.Uint()), in.Count(relationEmptied)
		old := before.content(id)
		// An image doesn't empty a stream that is still the one whose readings are here.
		if form != relationKept && (!isImage || old == nil || old.def.stream == nil || before.stamp(id).born != next.stamp(id).born) {
			old = nil
		}
		var current *content
		g := growth{mustSeal: old == nil}
		if form != relationDropped {
			d, err := changeRelation(old, in.Bytes(), in.Bytes())
			if err != nil {
				return err
			}
			current, g.bytes = d.finish(), max(d.memory, d.volume, 1)
			g.mustSeal = g.mustSeal || !slices.EqualFunc(old.def.unique, d.def.unique, sameIndex)
		}
		altered = altered || old == nil || old.def != current.def
		next.contents, grown[id] = next.contents.Set(nil, uint32(id), current), grown[id].plus(g)
	}
	if err := in.Err(); err != nil || !altered {
		return err
	}
	var err error
	next.catalog, err = newCatalog(schemas, next.contents)
	return err
}

func readEntries(in *block.Input, old map[string][]byte) map[string][]byte {
	entries := map[string][]byte{}
	maps.Copy(entries, old)
	for len(in.Data) > 0 {
		if key, present, value := string(in.Bytes()), readFlag(in), in.Bytes(); present {
			entries[key] = append([]byte{}, value...)
		} else {
			delete(entries, key)
		}
	}
	return entries
}

// changeRelation applies what appendRelationChange wrote to a relation, which is nil if it starts empty.
func changeRelation(old *content, declared, data []byte) (*draft, error) {
	var relation *catalog.Relation
	if len(declared) > 0 || old == nil {
		var err error
		if relation, err = decodeRelation(declared); err != nil {
			return nil, err
		}
	}
	if old == nil {
		old, relation = newContent(newDefinition(relation, newRegistry())), nil
	}
	d, in := old.draft(), block.Input{Data: data}
	if relation != nil {
		d.def, d.listing = newDefinition(relation, old.def.registry), &listing{}
	}
	if d.def.stream != nil {
		for len(in.Data) > 0 {
			key := block.Input{Data: in.Bytes()}
			if d.list(d.def.registry.register(readKey(&key, d.def.relation), math.MaxInt)); key.Err() != nil {
				return nil, key.Err()
			}
		}
		return d, in.Err()
	}
	return d, d.replayTable(old.def.unique, &in)
}

// list makes a channel one that has been seen, if it isn't.
func (d *draft) list(id ChannelID) {
	if d.parts.Get(uint32(id)) == nil {
		key, _ := d.def.registry.key(id)
		d.set(uint32(id), series.Series{}, &channelState{key: key})
		d.volume += bytesPerChannel
	}
}

// replayTable applies changes to rows, and then builds the unique indexes that are new.
func (d *draft) replayTable(had []catalog.Index, sections *block.Input) error {
	def := d.def
	d.def = newDefinition(def.relation, def.registry)
	d.def.unique = slices.DeleteFunc(d.def.unique, func(index catalog.Index) bool {
		return !slices.ContainsFunc(had, func(other catalog.Index) bool { return sameIndex(index, other) })
	})
	for len(sections.Data) > 0 {
		if err := d.replay(sections.Bytes()); err != nil {
			return err
		}
	}
	d.def = def
	d.noteLastRow()
	if err := sections.Err(); err != nil {
		return err
	}
	return d.rebuildIndexes(had)
}

// changedEntries returns the pairs that differ, with nil for a key that is gone.
func changedEntries(before, next map[string][]byte) (changed map[string][]byte) {
	note := func(key string, value []byte) {
		if changed == nil {
			changed = map[string][]byte{}
		}
		changed[key] = value
	}
	for key, value := range next {
		if old, had := before[key]; !had || !bytes.Equal(old, value) {
			note(key, value)
		}
	}
	for key := range before {
		if next[key] == nil {
			note(key, nil)
		}
	}
	return changed
}

// restamp records, in the entries of next, what a record of some number does to streams.
func restamp(before, next *state, number uint64) {
	if before.catalog == next.catalog {
		return
	}
	next.entries = maps.Clone(next.entries)
	for diff := range trie.Diff(before.contents, next.contents) {
		id, old, current := catalog.ID(diff.Key), diff.Old, diff.New
		switch key := idKey(id); {
		case current == nil:
			for _, prefix := range []string{stampPrefix, sequencePrefix, pausePrefix} {
				delete(next.entries, prefix+key)
			}
		case current.def.stream == nil:
		case old == nil || old.def.registry != current.def.registry:
			next.entries[stampPrefix+key] = stamp{born: number, narrowed: number, altered: number}.encode()
		case old.def != current.def:
			next.entries[stampPrefix+key] = before.stamp(id).after(old.def, current.def, number).encode()
		}
	}
}

func (s stamp) after(old, current *definition, number uint64) stamp {
	if !old.passesTo(current) || !slices.Equal(old.layout.Dropped, current.layout.Dropped[:len(old.layout.Dropped)]) {
		s.narrowed = number
	}
	if !current.passesTo(old) {
		s.loosened = number
	}
	s.altered = number
	return s
}
