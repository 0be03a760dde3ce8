package access

import (
	"net/http"
	"sync"
	"testing"
	"time"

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

func TestFailedLoginsLockNobodyOut(t *testing.T) {
	const failures = 20
	f := start(t, "--max-connections", "5")
	var failing sync.WaitGroup
	for range failures {
		failing.Go(func() { f.expectLogin(f.urlWith("rita", "wrong"), "28P01") })
	}
	defer failing.Wait()
	// A failure is counted before it is delayed, and reading the count is rita's own login over HTTP.
	harness.Eventually(t, "the failures to be counted", func() bool {
		return f.metrics()[`lacuna_failed_logins_total{protocol="postgres"}`] == failures
	})
	f.expectLogin(f.url("rita"), "")
}
