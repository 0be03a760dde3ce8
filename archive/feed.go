package archive

import (
	"context"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/store"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Feed gives commits in order. What retention discards is not among them.
type Feed struct {
	archive *Archive
	commits chan Commit
	// err is set before commits is closed.
	err error
	// polled is set in a cluster, in place of commits.
	polled *snap
}

// Commit is one transaction's effect. Its catalog changed if the CatalogVersions differ.
type Commit struct {
	Before, After *snap
}

// Follow returns a feed of the commits after the snapshot that it also returns. The feed
// never slows a writer: it fails once more than backlog commits are waiting. In a cluster
// it gives as one the commits since it last looked.
func (a *Archive) Follow(backlog int) (*Feed, *snap) {
	if a.member != nil {
		start := a.pinnedSnapshot()
		return &Feed{archive: a, polled: start.variant(start.data.Load(), false)}, start
	}
	feed := &Feed{archive: a, commits: make(chan Commit, max(backlog, 1))}
	a.commitMu.Lock()
	defer a.commitMu.Unlock()
	a.feeds[feed] = struct{}{}
	select {
	case <-a.closing:
		feed.end(store.ErrClosed())
	default:
	}
	return feed, a.Snapshot()
}

// Next waits for the next commit. Every commit is in the feed before it is acknowledged.
func (f *Feed) Next(ctx context.Context) (Commit, error) {
	if f.polled != nil {
		return f.poll(ctx)
	}
	select {
	case commit, ok := <-f.commits:
		if !ok {
			return Commit{}, f.err
		}
		return commit, nil
	case <-ctx.Done():
		return Commit{}, ctx.Err()
	}
}

// Close ends the feed.
func (f *Feed) Close() {
	f.archive.commitMu.Lock()
	defer f.archive.commitMu.Unlock()
	f.end(sqlerr.New(sqlerr.QueryCanceled, "the feed of commits is closed"))
}

// end needs commitMu.
func (f *Feed) end(why error) {
	if _, open := f.archive.feeds[f]; open {
		delete(f.archive.feeds, f)
		f.err = why
		close(f.commits)
	}
}

func (a *Archive) endFeeds() {
	a.commitMu.Lock()
	defer a.commitMu.Unlock()
	for feed := range a.feeds {
		feed.end(store.ErrClosed())
	}
}

func (a *Archive) announce(before, after *state) {
	for feed := range a.feeds {
		select {
		case feed.commits <- Commit{a.snapshotOf(before), a.snapshotOf(after)}:
		default:
			feed.end(sqlerr.New(sqlerr.InsufficientResources, "the reader of commits fell more than %d behind", cap(feed.commits)))
		}
	}
}

// Changes emits the rows or readings, whole, that the commit removed from a relation and
// added to it, by channel and then in order. An update is both. The batches are the
// caller's to keep.
func (c Commit) Changes(relation *catalog.Relation, emit func(deleted, inserted *vector.Batch) error) error {
	if c.spreads(relation) {
		return c.spreadChanges(relation, emit)
	} else if relation.Stream != nil && c.After.Spread() {
		return lostTrack(relation)
	}
	before, err := c.Before.state()
	if err != nil {
		return err
	}
	after, err := c.After.state()
	if err != nil {
		return err
	}
	old, current := before.content(relation.ID), after.content(relation.ID)
	if old != nil && (current == nil || old.def.registry != current.def.registry) {
		if err := emitChanges(old.def, old, nil, emit); err != nil {
			return err
		}
		old = nil
	}
	if current == nil {
		return nil
	}
	return emitChanges(current.def, old, current, emit)
}

func emitChanges(def *definition, before, after *content, emit func(deleted, inserted *vector.Batch) error) error {
	columns := columnTypes(def.relation)
	deleted, inserted := vector.NewBatch(columns), vector.NewBatch(columns)
	for diff := range trie.Diff(before.allParts(), after.allParts()) {
		if diff.Old.sameVersion(diff.New) || (def.stream == nil && diff.Key != tableRows) {
			continue
		}
		key, _ := def.registry.key(ChannelID(diff.Key))
		err := eachDifference(def.visibleLayout(), diff.Old.series(), diff.New.series(), func(removed, added *vector.Batch) error {
			def.appendWhole(deleted, removed, key)
			def.appendWhole(inserted, added, key)
			if deleted.Len+inserted.Len < partRows {
				return nil
			}
			gone, come := deleted, inserted
			deleted, inserted = vector.NewBatch(columns), vector.NewBatch(columns)
			return emit(gone, come)
		})
		if err != nil {
			return err
		}
	}
	if deleted.Len+inserted.Len == 0 {
		return nil
	}
	return emit(deleted, inserted)
}

// appendWhole adds stored rows to dst, which has the relation's columns.
func (d *definition) appendWhole(dst, rows *vector.Batch, key []types.Value) {
	if rows.Len == 0 {
		return
	}
	for column, place := range d.stored {
		if place < 0 {
			block.AppendRepeated(dst.Cols[column], key[^place], rows.Len)
		} else {
			series.AppendRange(dst.Cols[column], rows.Cols[place], 0, rows.Len)
		}
	}
	dst.Len += rows.Len
}
