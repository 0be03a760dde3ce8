package kmon

import (
	"context"
	"slices"
	"sync"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/wait"
)

const (
	// feedBacklog is for the commits that wait only to be copied into a backlog.
	feedBacklog = 1 << 14
	// commitCost is how many rows a commit counts for besides its own, since it holds a snapshot.
	commitCost = 100
)

// backlog holds the commits that a subscription has yet to see. Writers never wait for
// it: past its limit it lets them all go, and fails. A snapshot that it returns is the caller's to release.
type backlog struct {
	// ready is signalled whenever a commit or the failure is added.
	ready chan struct{}

	mu      sync.Mutex // guards the fields below
	waiting []waitingCommit
	cost    int64
	failure error
	// start is the first state, until it is taken.
	start archive.Snapshot
}

type waitingCommit struct {
	after archive.Snapshot
	cost  int64
}

// fill adds the commits that touch some relations, until ctx ends or the limit is passed.
func (b *backlog) fill(ctx context.Context, feed archive.Feed, relations []*catalog.Relation, limit int64) {
	defer feed.Close()
	for {
		commit, err := feed.Next(ctx)
		if err == nil && !slices.ContainsFunc(relations, commit.Touches) {
			continue
		}
		b.mu.Lock()
		// One commit is never too much, however large.
		if err == nil && len(b.waiting) > 0 && b.cost-b.waiting[0].cost > limit {
			err = sqlerr.New(sqlerr.ConfigurationLimitExceeded, "the subscription was ended because it fell too far behind").
				WithDetail("%d commits were waiting for it.", len(b.waiting)).
				WithHint("Read its rows faster, or raise lacuna.subscription_backlog. Subscribing again starts from the current answer.")
		}
		if b.failure = err; err != nil {
			b.discard(len(b.waiting))
		} else {
			next := waitingCommit{commit.After.Retain(ctx), costOf(commit, relations)}
			b.waiting, b.cost = append(b.waiting, next), b.cost+next.cost
		}
		b.mu.Unlock()
		wait.Signal(b.ready)
		if err != nil {
			return
		}
	}
}

func costOf(commit archive.Commit, relations []*catalog.Relation) int64 {
	cost := int64(commitCost)
	for _, relation := range relations {
		grown := commit.After.RowCount(relation) - commit.Before.RowCount(relation)
		cost += max(grown, -grown)
	}
	return cost
}

// take returns the state after the next commit, or nil if none is waiting. If more than
// patience are, it takes them all as one.
func (b *backlog) take(patience int) (after archive.Snapshot, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) == 0 {
		return nil, b.failure
	}
	if len(b.waiting) > patience {
		b.discard(len(b.waiting) - 1)
	}
	next := &b.waiting[0]
	after, next.after = next.after, nil
	b.discard(1)
	return after, nil
}

// discard drops the first n commits. It needs mu.
func (b *backlog) discard(n int) {
	for _, commit := range b.waiting[:n] {
		release(commit.after)
		b.cost -= commit.cost
	}
	clear(b.waiting[:n])
	b.waiting = b.waiting[n:]
}

// takeStart returns the first state, or nil after close.
func (b *backlog) takeStart() (start archive.Snapshot) {
	b.mu.Lock()
	defer b.mu.Unlock()
	start, b.start = b.start, nil
	return start
}

// close comes after fill, which has discarded the commits.
func (b *backlog) close() { release(b.takeStart()) }

func release(snapshot archive.Snapshot) {
	if snapshot != nil {
		snapshot.Release()
	}
}
