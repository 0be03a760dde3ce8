package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"lacuna/internal/memory"
)

const (
	leastMemory = 64 * humanize.MByte
	// Between collections the heap may grow by heapFloor, and by heapPercent of what is live. Without the floor, one query's
	// short-lived rows start several. With Go's usual 100%, a fleet's channels take twice their memory.
	heapFloor, heapPercent = 32 << 20, 33
)

func parseMemory(text string) (*memory.Budget, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < leastMemory || size > humanize.PByte {
		return nil, errors.New("want a size of 64MB or more, such as 4GB")
	}
	return memory.New(int64(size)), nil
}

func defaultMemory() (*memory.Budget, error) {
	size, err := memlimit.FromSystem()
	if err != nil {
		return nil, fmt.Errorf("cannot tell how much memory the machine has, so give --memory: %w", err)
	}
	// This fails wherever no cgroup sets a limit.
	if limit, err := memlimit.FromCgroup(); err == nil {
		size = min(size, limit)
	}
	return memory.New(int64(max(size/4*3, leastMemory))), nil
}

// limitHeap has the collector keep the process within the budget, or a lower GOMEMLIMIT. It returns a ballast
// to keep alive. That is never touched, so it takes no real memory, but the collector counts it as live.
func limitHeap(budget *memory.Budget) (ballast [][]byte) {
	size := int64(heapFloor)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(-1) // or making the ballast would start a dozen collections
		defer debug.SetGCPercent(heapPercent)
		size = heapFloor * 100 / heapPercent
	}
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), budget.Size()) + size)
	// It comes in pieces, since the runtime clears all of an allocation that has even one used page.
	for range size / humanize.MiByte {
		ballast = append(ballast, make([]byte, humanize.MiByte))
	}
	return ballast
}
