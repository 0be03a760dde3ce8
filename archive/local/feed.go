package local

import (
	"context"
	"sync"

	"lacuna/archive"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/store"
	"lacuna/internal/sqlerr"
)

// feeds lists the open feeds.
type feeds struct {
	mu     sync.Mutex
	open   map[*feed]struct{}
	closed bool
}

type feed struct {
	archive *Archive
	// commits has a hold on the states before and after each commit. Err is set before it is closed.
	commits chan *Hold
	err     error
	current *Hold
}

func (a *Archive) Follow(_ context.Context, backlog int) (archive.Feed, archive.Snapshot) {
	f := &feed{archive: a, commits: make(chan *Hold, max(backlog, 1))}
	a.commitMu.Lock()
	defer a.commitMu.Unlock()
	a.feeds.mu.Lock()
	defer a.feeds.mu.Unlock()
	if a.feeds.open == nil {
		a.feeds.open = map[*feed]struct{}{}
	}
	if a.feeds.open[f] = struct{}{}; a.feeds.closed {
		a.feeds.end(f, store.ErrClosed())
	}
	return f, a.Stored()
}

func (f *feed) Next(ctx context.Context) (archive.Commit, error) {
	f.current.Release()
	f.current = nil
	select {
	case f.current = <-f.commits:
		if f.current == nil {
			return archive.Commit{}, f.err
		}
		return archive.Commit{Before: f.archive.View(f.current.Earlier), After: f.archive.View(f.current.State)}, nil
	case <-ctx.Done():
		return archive.Commit{}, ctx.Err()
	}
}

func (f *feed) Lossless() bool { return true }

func (f *feed) Close() {
	f.archive.feeds.mu.Lock()
	defer f.archive.feeds.mu.Unlock()
	f.archive.feeds.end(f, sqlerr.New(sqlerr.QueryCanceled, "the feed of commits is closed"))
	for unread := range f.commits {
		unread.Release()
	}
	f.current.Release()
	f.current = nil
}

// end needs mu.
func (all *feeds) end(f *feed, why error) {
	if _, open := all.open[f]; open {
		delete(all.open, f)
		f.err = why
		close(f.commits)
	}
}

func (all *feeds) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.closed = true
	for f := range all.open {
		all.end(f, store.ErrClosed())
	}
}

// announce needs commitMu, which keeps a sweep from running before the states are held.
func (all *feeds) announce(holds *Holds, before, after *mvcc.State) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for f := range all.open {
		if len(f.commits) < cap(f.commits) {
			f.commits <- holds.New(Roots{State: after, Earlier: before})
		} else {
			all.end(f, sqlerr.New(sqlerr.InsufficientResources, "the reader of commits fell more than %d behind", cap(f.commits)))
		}
	}
}
