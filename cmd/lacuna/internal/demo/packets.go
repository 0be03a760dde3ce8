package demo

import (
	"math/rand/v2"
	"time"

	"lacuna/internal/types"
)

// Packets cross an ISP's three links in turn. Each hop takes a few seconds, and loses some.
const (
	packetHistory    = 12 * time.Minute
	packetsPerSecond = 10
	longestHop       = 3 // seconds
	lostPerHundred   = 3
)

// packetsAt returns the readings function of the link that is so many hops from the customer.
func packetsAt(hops int) func(slot time.Time) [][]types.Value {
	return func(slot time.Time) (rows [][]types.Value) {
		now := slot.Unix()
		for pid := (now - int64(hops*longestHop)) * packetsPerSecond; pid < (now+1)*packetsPerSecond; pid++ {
			random := rand.New(rand.NewPCG(uint64(pid), 0))
			size, seen, lost := 40+random.Int64N(1461), pid/packetsPerSecond, false
			for range hops {
				seen += random.Int64N(longestHop + 1)
				lost = lost || random.IntN(100) < lostPerHundred
			}
			if seen == now && !lost {
				rows = append(rows, []types.Value{types.NewInt(slot.UnixMicro()), types.NewInt(pid), types.NewInt(size)})
			}
		}
		return rows
	}
}
