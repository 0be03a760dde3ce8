package replication

import (
	"math"
	"slices"

	"lacuna/archive/cluster/network"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/ordered"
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
func encodeCatalog(before, next *mvcc.State, lastID int64) (record []byte, err error) {
	var lineage, schemas []byte
	if before == nil {
		before, lineage = &mvcc.State{Catalog: &mvcc.Catalog{}}, []byte(PositionOf(next).lineage)
	}
	record = mvcc.AppendInts(block.AppendBytes(nil, lineage), lastID)
	changed := lineage != nil || !slices.Equal(before.Catalog.Schemas, next.Catalog.Schemas)
	if changed {
		schemas = mvcc.EncodeSchemas(next.Catalog.Schemas)
	}
	record = block.AppendBytes(mvcc.AppendFlag(record, changed), schemas)

	var entries, leases []byte
	for diff := range ordered.Diff(before.Entries, next.Entries) {
		entries = block.AppendBytes(mvcc.AppendFlag(block.AppendBytes(entries, []byte(diff.Key)), diff.New != nil), diff.New)
	}
	for diff := range trie.Diff(before.Leases, next.Leases) {
		leases = mvcc.AppendInts(leases, int64(diff.Key), diff.New.Renewed, diff.New.Written)
	}
	record = block.AppendBytes(block.AppendBytes(record, entries), leases)
	for diff := range trie.Diff(before.Contents, next.Contents) {
		if record, err = appendRelationChange(block.AppendCount(record, int(diff.Key)), diff.Old, diff.New); err != nil {
			return nil, err
		}
	}
	return record, nil
}

func appendRelationChange(dst []byte, old, current *mvcc.Content) (_ []byte, err error) {
	if current == nil {
		return append(dst, relationDropped), nil
	}
	form := byte(relationKept)
	if old == nil || old.Def.Registry != current.Def.Registry {
		form, old = relationEmptied, nil
	}
	var declared, data []byte
	if earlier := relationOf(old); earlier != current.Def.Relation {
		if declared, err = mvcc.EncodeRelation(earlier, current.Def.Relation); err != nil {
			return nil, err
		}
	}
	if current.Def.Stream != nil {
		for diff := range trie.Diff(old.AllParts(), current.Parts) {
			if diff.Old == nil {
				data = block.AppendBytes(data, mvcc.AppendValues(nil, diff.New.Channel.Key))
			}
		}
	} else {
		w := mvcc.NewRecordWriter(current.Def, func(section []byte) { data = block.AppendBytes(data, section) })
		defer w.Release()
		err = w.Add(mvcc.TableRows, nil, old.AllParts().Get(mvcc.TableRows).Series(), current.Rows(mvcc.TableRows))
		w.Cut()
	}
	return block.AppendBytes(block.AppendBytes(append(dst, form), declared), data), err
}

func relationOf(c *mvcc.Content) *catalog.Relation {
	if c == nil {
		return nil
	}
	return c.Def.Relation
}

// applyCatalog applies those of the records after a number that it has not applied yet.
func (r *Replica) applyCatalog(after uint64, records [][]byte) error {
	return r.follow(func(next *mvcc.State, grown map[catalog.ID]mvcc.Growth) error {
		for i, record := range records {
			number := after + uint64(i) + 1
			if number <= PositionOf(next).Catalog {
				continue
			}
			if err := r.applyRecord(next, record, grown); err != nil {
				return badRecord(network.CatalogLog, number, err)
			}
			position := *PositionOf(next)
			if position.Catalog = number; len(position.Partitions) == 0 {
				position.Partitions = make([]Progress, len(r.RosterOf(next).Owners))
			}
			next.Position = &position
		}
		return nil
	})
}

func badRecord(log network.Log, number uint64, cause error) error {
	return sqlerr.New(sqlerr.DataCorrupted, "could not apply record %d of the log of %s: %w", number, log, cause)
}

func (r *Replica) applyRecord(next *mvcc.State, record []byte, grown map[catalog.ID]mvcc.Growth) error {
	before, in := *next, block.Input{Data: record}
	isImage := len(in.Bytes()) > 0
	r.Local.IDs.Skip(in.Int())
	schemas, altered := next.Catalog.Schemas, mvcc.ReadFlag(&in)
	if listed := (block.Input{Data: in.Bytes()}); altered {
		schemas = mvcc.ReadSchemas(&listed)
	}
	if isImage {
		next.Entries, next.Contents = mvcc.Entries{}, trie.Map[mvcc.Content]{}
		for id := range before.Contents.All() {
			grown[catalog.ID(id)] = mvcc.Growth{MustSeal: true}
		}
	}
	for entries := (block.Input{Data: in.Bytes()}); len(entries.Data) > 0; {
		if key, present, value := string(entries.Bytes()), mvcc.ReadFlag(&entries), entries.Bytes(); present {
			next.Entries = next.Entries.Set(key, append([]byte{}, value...))
		} else {
			next.Entries = next.Entries.Delete(key)
		}
	}
	for leases := (block.Input{Data: in.Bytes()}); len(leases.Data) > 0; {
		next.Leases = next.Leases.Set(nil, uint32(leases.Int()), &mvcc.Lease{Renewed: leases.Int(), Written: leases.Int()})
	}
	for len(in.Data) > 0 {
		id, form := catalog.ID(in.Uint()), in.Count(relationEmptied)
		old := before.Content(id)
		// An image doesn't empty a stream that is still the one whose readings are here.
		if form != relationKept && (!isImage || old == nil || old.Def.Stream == nil || VersionsOf(&before, id).Created != VersionsOf(next, id).Created) {
			old = nil
		}
		var current *mvcc.Content
		g := mvcc.Growth{MustSeal: old == nil}
		if form != relationDropped {
			d, err := changeRelation(old, in.Bytes(), in.Bytes())
			if err != nil {
				return err
			}
			current, g.Bytes = d.Finish(), max(d.Memory, d.Volume, 1)
			g.MustSeal = g.MustSeal || !slices.EqualFunc(old.Def.Unique, d.Def.Unique, mvcc.SameIndex)
		}
		next.Contents, grown[id] = next.Contents.Set(nil, uint32(id), current), grown[id].Plus(g)
	}
	if err := in.Err(); err != nil {
		return err
	}
	var err error
	next.Catalog, err = before.Catalog.Revised(schemas, before.Contents, next.Contents)
	return err
}

// changeRelation applies what appendRelationChange wrote to a relation, which is nil if it starts empty.
func changeRelation(old *mvcc.Content, declared, data []byte) (*mvcc.Draft, error) {
	var relation *catalog.Relation
	if len(declared) > 0 || old == nil {
		var err error
		if relation, err = mvcc.DecodeRelation(relationOf(old), declared); err != nil {
			return nil, err
		}
	}
	if old == nil {
		old, relation = mvcc.NewContent(mvcc.NewDefinition(relation, mvcc.NewRegistry())), nil
	}
	d, in := old.Draft(), block.Input{Data: data}
	if relation != nil {
		d.Def, d.Listing = old.Def.Altered(relation), &mvcc.Listing{}
	}
	if d.Def.Stream != nil {
		for len(in.Data) > 0 {
			key := block.Input{Data: in.Bytes()}
			if d.AddChannel(d.Def.Registry.Register(mvcc.ReadKey(&key, d.Def.Relation), math.MaxInt)); key.Err() != nil {
				return nil, key.Err()
			}
		}
		return d, in.Err()
	}
	return d, d.ReplayTable(old.Def.Unique, &in)
}

// recordVersions records, in the entries of next, what a record of some number does to streams.
func recordVersions(before, next *mvcc.State, number uint64) {
	if before.Catalog == next.Catalog {
		return
	}
	for diff := range trie.Diff(before.Contents, next.Contents) {
		id, old, current := catalog.ID(diff.Key), diff.Old, diff.New
		switch key := mvcc.IDKey(id); {
		case current == nil:
			for _, prefix := range []string{versionsPrefix, sequencePrefix, pausePrefix} {
				next.Entries = next.Entries.Delete(prefix + key)
			}
		case current.Def.Stream == nil:
		case old == nil || old.Def.Registry != current.Def.Registry:
			next.Entries = next.Entries.Set(versionsPrefix+key, Versions{Created: number, Narrowed: number, Altered: number}.encode())
		case old.Def != current.Def:
			next.Entries = next.Entries.Set(versionsPrefix+key, VersionsOf(before, id).after(old.Def, current.Def, number).encode())
		}
	}
}

func (s Versions) after(old, current *mvcc.Definition, number uint64) Versions {
	if !old.PassesTo(current) || !slices.Equal(old.Layout.Dropped, current.Layout.Dropped[:len(old.Layout.Dropped)]) {
		s.Narrowed = number
	}
	if !current.PassesTo(old) {
		s.Loosened = number
	}
	s.Altered = number
	return s
}
