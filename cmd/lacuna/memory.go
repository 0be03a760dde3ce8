package main

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"lacuna/internal/memory"
)

const (
	leastMemory = 64 * humanize.MByte
	// heapFloor is how much a server with a small heap may allocate between
	// collections. Without it, one query's short-lived rows start several.
	heapFloor = 64 << 20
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

// limitHeap has the collector keep the process within the budget, or a lower GOMEMLIMIT. It returns a block
// to keep alive. That is never touched, so it takes no real memory, but the collector counts it as live.
func limitHeap(budget *memory.Budget) []byte {
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), budget.Size()+heapFloor))
	return make([]byte, heapFloor)
}
