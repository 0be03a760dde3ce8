package memory

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"lacuna/internal/sqlerr"
)

// A budget of 1,000 MB has a pool of 500 MB, of which all but the leader share 250.
const mb = 1 << 20

func hold(t *testing.T, b *Budget, class Class, bytes int64) (*Account, *Holder) {
	t.Helper()
	a := b.Open(t.Context(), class, 0)
	h := a.NewHolder()
	if err := h.Grow(bytes); err != nil {
		t.Fatal(err)
	}
	return a, h
}

// ask grows a holder in the background, and returns once it has its answer or waits for it.
func ask(h *Holder, bytes int64) chan error {
	answer := make(chan error, 1)
	go func() { answer <- h.Grow(bytes) }()
	synctest.Wait()
	return answer
}

func TestLimits(t *testing.T) {
	b := New(1000 * mb)
	for class, limit := range map[Class]int64{Statements: 501 * mb, Cursors: 250 * mb, Writes: 400 * mb} {
		a, h := hold(t, b, class, limit-2*mb)
		if err := h.Grow(3 * mb); !sqlerr.Is(err, sqlerr.OutOfMemory) || h.Held() != limit-2*mb {
			t.Errorf("%s past the limit: %v, with %d bytes held", class, err, h.Held())
		}
		a.Close()
		h.Release()
	}
	h := b.Open(t.Context(), Statements, mb).NewHolder()
	if h.Grow(mb) != nil || !sqlerr.Is(h.Grow(1), sqlerr.OutOfMemory) {
		t.Error("an account's limit is not exact")
	}
	if h.Release(); b.Usage() != (Usage{}) {
		t.Errorf("left over: %v", b.Usage())
	}
}

func TestQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(1000 * mb)
		hold(t, b, Statements, 200*mb)
		leader, _ := hold(t, b, Statements, 200*mb)
		ctx, cancel := context.WithCancel(t.Context())
		cancelled := ask(b.Open(ctx, Statements, 0).NewHolder(), 100*mb)
		large := ask(b.Open(t.Context(), Statements, 0).NewHolder(), 100*mb)
		medium := ask(b.Open(t.Context(), Statements, 0).NewHolder(), 10*mb)
		if waiting := b.Usage().Waiting; waiting != 3 {
			t.Fatalf("%d wait, want 3: the last would fit, but must not pass the others", waiting)
		}
		hold(t, b, Statements, 100<<10)
		writes, _ := hold(t, b, Writes, 390*mb)
		writes.Close()
		if cancel(); !sqlerr.Is(<-cancelled, sqlerr.QueryCanceled) {
			t.Error("a wait was not cancelled")
		}
		if leader.Close(); <-large != nil || <-medium != nil {
			t.Error("the queue was refused")
		}
	})
}

func TestLeaderThatCannotBeServedIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(1000 * mb)
		_, other := hold(t, b, Statements, 240*mb)
		account, leader := hold(t, b, Statements, 240*mb)
		leads := ask(leader, 100*mb)
		if len(leads) > 0 {
			t.Fatal("the leader did not wait for a statement that is running")
		}
		follows := ask(other, 100*mb)
		if err := <-leads; !sqlerr.Is(err, sqlerr.OutOfMemory) {
			t.Errorf("the leader got %v", err)
		}
		if account.Close(); <-follows != nil {
			t.Error("both were refused")
		}
	})
}

func TestStatementsWithinHalfThePoolAllFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(1000 * mb)
		var group sync.WaitGroup
		for seed := range uint64(200) {
			group.Go(func() {
				random, a := rand.New(rand.NewPCG(seed, 0)), b.Open(t.Context(), Statements, 0)
				defer a.Close()
				h := a.NewHolder()
				for range 20 {
					time.Sleep(time.Duration(random.IntN(100)))
					if err := h.Resize(min(h.Held()*random.Int64N(3)+random.Int64N(30*mb), 249*mb)); err != nil {
						t.Error(err)
					}
					if held := b.Usage().Bytes[Statements]; held > 500*mb+200*b.allowance {
						t.Errorf("statements hold %d MB", held/mb)
					}
				}
			})
		}
		group.Wait()
	})
}

func TestShareShrinksUnderPressure(t *testing.T) {
	b := New(1000 * mb)
	_, first := hold(t, b, Statements, 100*mb)
	if ok, _ := first.TryResize(first.Held() + mb); !ok {
		t.Error("refused while alone")
	}
	_, second := hold(t, b, Statements, mb)
	if ok, err := first.TryResize(first.Held() + mb); ok || err != nil {
		t.Errorf("past its half of the room: %v, %v", ok, err)
	}
	if ok, _ := second.TryResize(second.Held() + 50*mb); !ok {
		t.Error("refused within its share")
	}
	if ok, _ := first.account.NewHolder().TryResize(mb); !ok {
		t.Error("a holder with nothing to spill was told to")
	}
}

func TestMoveTo(t *testing.T) {
	b := New(1000 * mb)
	first, _ := hold(t, b, Statements, 200*mb)
	second, _ := hold(t, b, Statements, 200*mb)
	if first.MoveTo(Cursors) != nil || !sqlerr.Is(second.MoveTo(Cursors), sqlerr.OutOfMemory) {
		t.Error("there is room for just one")
	}
	if used := b.Usage().Bytes; used[Cursors]/mb != 200 || used[Statements]/mb != 200 {
		t.Errorf("held: %v", used)
	}
}
