package port

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// These addresses are only keys: nothing connects to them.
const home, away = "192.0.2.1:1000", "192.0.2.2:1000"

// guessAll sends wrong passwords all at once, and counts those that were judged.
func guessAll(g *guesses, count int, from func(i int) (address, name string)) int {
	var judged atomic.Int64
	var all sync.WaitGroup
	for i := range count {
		address, name := from(i)
		all.Go(func() { g.judge(address, name, "", func() bool { return judged.Add(1) < 0 }) })
	}
	all.Wait()
	return int(judged.Load())
}

func expectVerdict(t *testing.T, g *guesses, address, name string, want verdict) {
	t.Helper()
	if got := g.judge(address, name, "right", func() bool { return true }); got != want {
		t.Errorf("%s at %s got verdict %d, want %d", name, address, got, want)
	}
}

func TestGuessingIsLimitedAndHoldsUpFewOthers(t *testing.T) {
	for _, c := range []struct {
		name             string
		from             func(i int) (address, name string)
		burst, perSecond int
		heldUp, newcomer [2]string
	}{
		{"many ports", func(i int) (string, string) { return fmt.Sprint("192.0.2.2:", i), "rita" },
			20, 2, [2]string{away, "rita"}, [2]string{away, "walt"}},
		{"one subnet", func(i int) (string, string) { return fmt.Sprintf("[2001:db8::%x]:1", i), "rita" },
			20, 2, [2]string{"[2001:db8::ffff]:1", "rita"}, [2]string{"[2001:db8:1::1]:1", "rita"}},
		{"many names", func(i int) (string, string) { return home, fmt.Sprint("name", i) },
			100, 10, [2]string{home, "walt"}, [2]string{away, "walt"}},
		{"many addresses", func(i int) (string, string) { return fmt.Sprintf("[2001:db8:%x::1]:1", i), "rita" },
			100, 10, [2]string{away, "rita"}, [2]string{away, "walt"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var g guesses
			expectVerdict(t, &g, home, "rita", right)
			burst := guessAll(&g, 500, c.from)
			time.Sleep(time.Second)
			if later := guessAll(&g, 500, c.from); burst != c.burst || later != c.perSecond {
				t.Errorf("%s: %d guesses were judged at once, and %d a second later", c.name, burst, later)
			}
			expectVerdict(t, &g, c.heldUp[0], c.heldUp[1], notJudged)
			expectVerdict(t, &g, c.newcomer[0], c.newcomer[1], right)
			expectVerdict(t, &g, home, "rita", right)
			time.Sleep(failedLoginDelay)
			expectVerdict(t, &g, c.heldUp[0], c.heldUp[1], right)
		})
	}
}

func TestRightAndStalePasswordsUseNothingUp(t *testing.T) {
	var g guesses
	var all sync.WaitGroup
	for range 500 {
		all.Go(func() { expectVerdict(t, &g, home, "rita", right) })
		all.Go(func() {
			if got := g.judge(home, "rita", "stale", func() bool { return false }); got != wrong {
				t.Errorf("the stale password got verdict %d", got)
			}
		})
	}
	all.Wait()
}

func TestOldFailuresAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g guesses
		for i := range 20_000 {
			g.judge(fmt.Sprintf("[2001:db8:%x::1]:1", i), fmt.Sprint(i), "", func() bool { return false })
			time.Sleep(10 * time.Millisecond)
		}
		if len(g.accounts) > 2000 {
			t.Errorf("%d accounts are kept", len(g.accounts))
		}
	})
}
