package testshared

import (
	"syscall"
	"testing"
	"time"
)

// CPUTime returns what the process has used so far. It counts every worker, and holds up on a busy machine.
func CPUTime(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		tb.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
