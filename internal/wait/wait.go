// Package wait has the ways of waiting and waking that the standard library lacks.
package wait

import (
	"context"
	"time"
)

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Signal wakes the reader of a channel that has room for one, unless it has yet to take an earlier signal.
func Signal(ready chan<- struct{}) {
	select {
	case ready <- struct{}{}:
	default:
	}
}
