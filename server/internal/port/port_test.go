package port

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoginDelayIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var delay loginDelay
		expectWait := func(ctx context.Context, who string, want time.Duration) {
			began := time.Now()
			if delay.wait(ctx); time.Since(began) != want {
				t.Errorf("%s waited %v, want %v", who, time.Since(began), want)
			}
		}
		for range maxDelayedLogins {
			go expectWait(t.Context(), "one within the limit", failedLoginDelay)
		}
		synctest.Wait()
		expectWait(t.Context(), "one past the limit", 0)

		time.Sleep(2 * failedLoginDelay)
		expectWait(t.Context(), "one after the crowd", failedLoginDelay)

		stopping, stop := context.WithTimeout(t.Context(), time.Millisecond)
		defer stop()
		expectWait(stopping, "one at shutdown", time.Millisecond)
	})
}
