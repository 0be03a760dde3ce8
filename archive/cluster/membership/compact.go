package membership

import (
	"context"
	"slices"
	"time"

	"lacuna/archive/cluster/bus"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
)

// A log is compacted when replaying it would cost half as much as loading its image, which
// bounds both the time to take a partition over and how often each reading is written again.
const (
	compactInterval = 5 * time.Second
	leastTailBytes  = 4 << 20
	// recordBytes is what replaying a record costs besides its own bytes.
	recordBytes = 1 << 10
)

func isWorthCompacting(e bus.Extent) bool {
	return e.Bytes+recordBytes*(e.Last-e.ImageAt) >= max(leastTailBytes, e.ImageBytes/2)
}

// keepCompacting looks after the logs of the node's partitions, and with partition 0 the catalog's.
// While the store is nearly full, any change may have freed space: a DROP does so without touching a partition's log.
func (n *Node) keepCompacting(ctx context.Context) {
	type position struct{ own, catalog uint64 }
	seen, compacted := map[network.Log]uint64{}, map[network.Log]position{}
	var failures failureLog
	every(ctx, compactInterval, 0, func() bool {
		applied, full := n.replica.Status(), n.bus.ShortOfRoom()
		logs := slices.Clone(applied.Partitions)
		logs = append(logs, replication.PartitionStatus{Serving: logs[0].Serving, Applied: applied.Catalog})
		for i, held := range logs {
			log := network.Log(i)
			if i == len(applied.Partitions) {
				log = network.CatalogLog
			}
			now := position{held.Applied, applied.Catalog}
			mayFree := full && compacted[log] != now
			if !held.Serving || held.Applied == seen[log] && !mayFree {
				continue
			}
			extent, err := n.bus.Extent(ctx, log)
			if err == nil && (mayFree || isWorthCompacting(extent)) {
				if err = n.replica.Partitions.Compact(ctx, log); err == nil {
					compacted[log] = now
				}
			}
			if failures.note(ctx, n.log, err, "could not compact a log"); err == nil {
				seen[log] = held.Applied
			}
		}
		return true
	})
}
