package cluster

import (
	"context"
	"time"

	"lacuna/archive"
	"lacuna/archive/cluster/reads"
	"lacuna/archive/internal/store"
)

// pollInterval is how often a feed looks for commits. It gives those that it finds as one.
const pollInterval = 100 * time.Millisecond

type feed struct {
	archive *Archive
	// before and after are the snapshots of the last commit that it gave. Before may be nil.
	before, after *reads.Snapshot
}

func (a *Archive) Follow(ctx context.Context, _ int) (archive.Feed, archive.Snapshot) {
	f := &feed{archive: a, after: a.reads.Snapshot(ctx)}
	f.after.Pin()
	return f, f.after.Retain(ctx)
}

func (f *feed) Next(ctx context.Context) (archive.Commit, error) {
	if f.before != nil {
		f.before.Release()
	}
	for {
		select {
		case <-time.After(pollInterval):
		case <-f.archive.Lifetime.Done():
			return archive.Commit{}, store.ErrClosed()
		case <-ctx.Done():
			return archive.Commit{}, ctx.Err()
		}
		if err := f.archive.Sync(ctx); err != nil {
			return archive.Commit{}, err
		}
		next := f.archive.reads.Snapshot(ctx)
		if next.Pin(); f.after.Differs(next) {
			f.before, f.after = f.after, next
			return archive.Commit{Before: f.before, After: f.after}, nil
		}
		next.Release()
	}
}

func (f *feed) Lossless() bool { return false }

func (f *feed) Close() {
	if f.after.Release(); f.before != nil {
		f.before.Release()
	}
}
