package membership

import (
	"context"
	"slices"
	"time"

	"lacuna/archive/cluster/bus"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/internal/mvcc"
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

// holdings is how many rows and readings a node has, and under which declarations.
type holdings struct {
	rows     int64
	declared *mvcc.Catalog
}

func (n *Node) holdings() holdings {
	s := n.replica.Latest()
	h := holdings{declared: s.Catalog}
	for _, c := range s.Contents.All() {
		h.rows += c.Count
	}
	return h
}

// keepCompacting looks after the logs of the node's partitions, and with partition 0 the catalog's.
// While the store is nearly full, each gets a new image whenever rows may have gone: a DROP frees them without touching a partition's log.
func (n *Node) keepCompacting(ctx context.Context) {
	seen, mayShrink := map[network.Log]uint64{}, map[network.Log]bool{}
	var failures failureLog
	last, wasShort := n.holdings(), false
	every(ctx, compactInterval, 0, func() bool {
		applied, now, short := n.replica.Status(), n.holdings(), n.bus.ShortOfRoom()
		shrunk := !wasShort || now.rows < last.rows || now.declared != last.declared
		last, wasShort = now, short
		logs := slices.Clone(applied.Partitions)
		logs = append(logs, replication.PartitionStatus{Serving: logs[0].Serving, Applied: applied.Catalog})
		for i, held := range logs {
			log := network.Log(i)
			if i == len(applied.Partitions) {
				log = network.CatalogLog
			}
			mayShrink[log] = short && (shrunk || mayShrink[log])
			if !held.Serving || held.Applied == seen[log] && !mayShrink[log] {
				continue
			}
			extent, err := n.bus.Extent(ctx, log)
			if err == nil && (mayShrink[log] || isWorthCompacting(extent)) {
				err = n.replica.Partitions.Compact(ctx, log)
			}
			if failures.note(ctx, n.log, err, "could not compact a log"); err == nil {
				seen[log], mayShrink[log] = held.Applied, false
			}
		}
		return true
	})
}
