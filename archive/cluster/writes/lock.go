package writes

import (
	"context"
	"sync"
	"time"

	"lacuna/archive/cluster/rpc"
)

// Two updates of the same readings on several nodes could each commit at one owner and fail at
// another. So such a transaction takes a lock at each owner, in a fixed order, from its prepare to
// its commit; other updates wait, and the loser fails whole. Nothing else waits, and nothing
// relies on it for safety: a lock that is held too long simply expires.
const longestLock = 5 * time.Second

// holder names a write set.
type holder struct {
	caller string
	handle uint64
}

func holderOf(request *rpc.Request) holder { return holder{request.Caller, request.Handle} }

type updateLock struct {
	mu     sync.Mutex
	holder holder
	ends   time.Time
	// committing counts the updates that are being committed.
	committing int
}

// await waits until ready, which runs under mu, returns true.
func (l *updateLock) await(ctx context.Context, ready func() bool) error {
	for {
		l.mu.Lock()
		done := ready()
		l.mu.Unlock()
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

func (l *updateLock) isOpenTo(h holder) bool { return l.holder == h || time.Now().After(l.ends) }

func (l *updateLock) acquire(ctx context.Context, h holder) error {
	return l.await(ctx, func() bool {
		if l.isOpenTo(h) {
			l.holder, l.ends = h, time.Now().Add(longestLock)
		}
		return l.holder == h && l.committing == 0
	})
}

func (l *updateLock) release(h holder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holder == h {
		l.holder, l.ends = holder{}, time.Time{}
	}
}

// commit runs an update's commit once no other has the lock, and then releases its own.
func (l *updateLock) commit(ctx context.Context, h holder, commit func() error) error {
	err := l.await(ctx, func() bool {
		open := l.isOpenTo(h)
		if open {
			l.committing++
		}
		return open
	})
	if err != nil {
		return err
	}
	defer func() {
		l.release(h)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.committing--
	}()
	return commit()
}
