package cluster

import (
	"context"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/server/cluster/bus"
)

// A log is condensed when replaying it would cost half as much as loading its image, which
// bounds both the time to take a partition over and how often each reading is written again.
const (
	condenseInterval = 5 * time.Second
	leastTailBytes   = 4 << 20
	// recordBytes is what replaying a record costs besides its own bytes.
	recordBytes = 1 << 10
)

func isWorthCondensing(e bus.Extent) bool {
	return e.Bytes+recordBytes*(e.Last-e.ImageAt) >= max(leastTailBytes, e.ImageBytes/2)
}

// keepCondensing looks after the logs of the node's partitions, and with partition 0 the catalog's.
func (n *Node) keepCondensing(ctx context.Context) {
	seen := map[archive.Log]uint64{}
	var trouble complaints
	every(ctx, condenseInterval, 0, func() bool {
		standing := n.archive.Standing()
		logs := slices.Clone(standing.Partitions)
		logs = append(logs, archive.Holding{Serving: logs[0].Serving, Applied: standing.Catalog})
		for i, holding := range logs {
			log := archive.Log(i)
			if i == len(standing.Partitions) {
				log = archive.CatalogLog
			}
			if !holding.Serving || holding.Applied == seen[log] {
				continue
			}
			extent, err := n.bus.Extent(ctx, log)
			if err == nil && isWorthCondensing(extent) {
				err = n.archive.Condense(ctx, log)
			}
			if trouble.note(ctx, n.log, err, "could not condense a log"); err == nil {
				seen[log] = holding.Applied
			}
		}
		return true
	})
}
