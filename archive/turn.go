package archive

import (
	"context"
	"sync"
	"time"
)

// Two updates of the same readings on several nodes could each commit at one owner and fail at
// another. So such a transaction takes a turn at each owner, in a fixed order, from its prepare to
// its commit; other updates wait, and the loser fails whole. Nothing else waits, and nothing
// relies on it for safety: a turn that lasts too long is simply taken away.
const longestTurn = 5 * time.Second

type turn struct {
	mu sync.Mutex
	// holder names a step, by its caller and handle.
	holder handle
	ends   time.Time
	// committing counts the updates that are being committed.
	committing int
}

// await waits until ready, which runs under mu, returns true.
func (t *turn) await(ctx context.Context, ready func() bool) error {
	for {
		t.mu.Lock()
		done := ready()
		t.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (t *turn) isOpenTo(step handle) bool { return t.holder == step || time.Now().After(t.ends) }

func (t *turn) take(ctx context.Context, step handle) error {
	return t.await(ctx, func() bool {
		if t.isOpenTo(step) {
			t.holder, t.ends = step, time.Now().Add(longestTurn)
		}
		return t.holder == step && t.committing == 0
	})
}

func (t *turn) yield(step handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder == step {
		t.holder, t.ends = handle{}, time.Time{}
	}
}

// commit runs an update's commit once it is nobody else's turn, and ends its own.
func (t *turn) commit(ctx context.Context, step handle, commit func() error) error {
	err := t.await(ctx, func() bool {
		open := t.isOpenTo(step)
		if open {
			t.committing++
		}
		return open
	})
	if err != nil {
		return err
	}
	defer func() {
		t.yield(step)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.committing--
	}()
	return commit()
}
