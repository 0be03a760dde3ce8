package mvcc

import (
	"maps"

	"lacuna/archive"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
)

// WithEntry returns the entries with a key's value replaced, or removed if it is nil.
func WithEntry(entries Entries, key string, value []byte) Entries {
	if value == nil {
		return entries.Delete(key)
	}
	return entries.Set(key, value)
}

// Growth is what some commits add to the part of a relation that is not yet in blocks.
type Growth struct {
	Bytes    int64
	MustSeal bool
	// Append may be all of it, which its contents tell.
	Append *Append
}

func (g Growth) Plus(more Growth) Growth {
	return Growth{g.Bytes + more.Bytes, g.MustSeal || more.MustSeal, more.Append}
}

// rebaseKeys is rebase for a stream of which the transaction has only the declaration and the keys.
func (c *Change) rebaseKeys(base, mine, theirs *Content) error {
	switch {
	case theirs.Def.Registry != base.Def.Registry, mine.Def != base.Def && theirs.Def != base.Def:
		return ConcurrentChange(mine.Def.Relation)
	case base.Def.Stream == nil && theirs.Version != base.Version:
		return ConcurrentChange(mine.Def.Relation) // it was a table, and has gained rows
	case mine.Def.Registry != base.Def.Registry:
		return nil
	}
	d := theirs.Draft()
	if mine.Def != base.Def {
		d.Def, d.Listing = mine.Def, &Listing{}
	}
	for diff := range trie.Diff(base.Parts, mine.Parts) {
		d.AddChannel(archive.ChannelID(diff.Key))
	}
	c.Mine = d.Finish()
	return nil
}

// WriteSet is a transaction's changes so far. It is immutable, so a savepoint is a copy of it.
type WriteSet struct {
	Relations trie.Map[Change]
	Schemas   map[string]SchemaChange
	Entries   map[string][]byte
	Leases    trie.Map[Lease]
	Checks    []func(archive.Snapshot) error
	// Expected has the values that some entries must still have.
	Expected map[string][]byte
}

func (w *WriteSet) Empty() bool {
	return w.Relations.Empty() && w.Leases.Empty() && len(w.Schemas)+len(w.Entries) == 0
}

// Change is a transaction's version of a relation.
type Change struct {
	// Base is nil for a relation that it created, and Mine for one that it dropped.
	Base, Mine *Content
	// Conflicts has a bit for each Conflict that it has inserted with.
	Conflicts uint8
	// Exact is whether it has updated or deleted rows that it had read, or would have if they were there.
	Exact bool
	// Adds is whether it needs more disk.
	Adds bool
	// MustSeal is whether the log can't express it, or it lies in blocks already.
	MustSeal bool
	// KeysOnly is whether it is to a stream whose readings are kept elsewhere, and so has only its declaration and keys.
	KeysOnly bool
	// Memory and Volume sum those of its drafts; memory since it was last spilled.
	Memory, Volume int64
	// Append may be all of it, which its contents tell.
	Append *Append
}

// SchemaChange has the id of the committed schema of some name, or 0, and what replaces it.
type SchemaChange struct {
	Base catalog.ID
	Mine *archive.Schema
}

func With[V any](m map[string]V, key string, value V) map[string]V {
	copied := make(map[string]V, len(m)+1)
	maps.Copy(copied, m)
	copied[key] = value
	return copied
}

func WithRenewal(leases trie.Map[Lease], producer uint32, renewal Lease) trie.Map[Lease] {
	if old := leases.Get(producer); old != nil {
		renewal = Lease{max(old.Renewed, renewal.Renewed), max(old.Written, renewal.Written)}
	}
	return leases.Set(nil, producer, &renewal)
}

// Alters reports whether the change is one to the catalog.
func (c *Change) Alters() bool { return c.Base == nil || c.Mine == nil || c.Base.Def != c.Mine.Def }

// Check runs the write set's checks on the state that it would make.
func (w *WriteSet) Check(after archive.Snapshot) error {
	for _, check := range w.Checks {
		if err := check(after); err != nil {
			return err
		}
	}
	return nil
}
