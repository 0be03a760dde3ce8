package access

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

const failedLoginDelay = 500 * time.Millisecond

// Only the least time is checked, which a busy machine cannot break.
func TestFailedLoginsAreDelayed(t *testing.T) {
	f := start(t)
	for _, user := range []string{"rita", "stranger"} {
		began := time.Now()
		if f.expectLogin(f.urlWith(user, "wrong"), "28P01"); time.Since(began) < failedLoginDelay {
			t.Errorf("%s was refused after only %v", user, time.Since(began))
		}
		request := f.request("", "GET /metrics", "")
		request.SetBasicAuth(user, "wrong")
		began = time.Now()
		if status, _ := send(t, f.web, request); status != http.StatusUnauthorized || time.Since(began) < failedLoginDelay {
			t.Errorf("%s got HTTP %d after %v", user, status, time.Since(began))
		}
	}
}

func TestParallelGuessesAreLimitedAndLockNoOtherUserOut(t *testing.T) {
	const guessesOnEachPort, burst = 40, 20
	f := start(t, "--max-connections", "5")
	var judged, turnedAway atomic.Int64
	count := func(wrong, tooMany bool, answer string) {
		if wrong {
			judged.Add(1)
		} else if turnedAway.Add(1); !tooMany {
			t.Errorf("a guess got %s", answer)
		}
	}
	began := time.Now()
	var guessing sync.WaitGroup
	for i := range guessesOnEachPort {
		guessing.Go(func() {
			_, err := pgx.Connect(t.Context(), f.urlWith("walt", fmt.Sprint("guess", i)))
			count(codeOf(err) == "28P01", codeOf(err) == "53300", codeOf(err))
		})
		guessing.Go(func() {
			request := f.request("", "GET /metrics", "")
			request.SetBasicAuth("walt", fmt.Sprint("guess", i))
			status, body := send(t, f.web, request)
			count(status == http.StatusUnauthorized, status == http.StatusServiceUnavailable && strings.Contains(body, "too many failed logins"), body)
		})
	}
	// A failure is counted before it is delayed, and reading the count is rita's own login over HTTP.
	harness.Eventually(t, "the failures to be counted", func() bool {
		return f.metrics()[`lacuna_failed_logins_total{protocol="postgres"}`] == guessesOnEachPort
	})
	f.expectLogin(f.url("rita"), "")
	guessing.Wait()
	if most := burst + int64(time.Since(began)/failedLoginDelay); judged.Load() < burst || judged.Load() > most {
		t.Errorf("%d guesses were judged and %d turned away, want %d to %d judged", judged.Load(), turnedAway.Load(), burst, most)
	}
	time.Sleep(failedLoginDelay)
	f.expectLogin(f.url("walt"), "")
}
