package membership

import (
	"context"

	"lacuna/archive/cluster/bus"
	"lacuna/internal/sqlerr"
)

// keepMeasuring follows how full NATS's store is.
func (n *Node) keepMeasuring(ctx context.Context) {
	var failures failureLog
	every(ctx, bus.MeasureInterval, 0, func() bool {
		failures.note(ctx, n.log, n.bus.MeasureRoom(ctx, n.replica.StoreSize()), "could not learn how full NATS's store is")
		return true
	})
}

// unstated returns an error unless the operator has stated the two settings that a cluster
// relies on. NATS shows them only to its system account, and a stream cannot demand them.
func (o Options) unstated() error {
	if o.SyncAlways && o.StoreSize > 0 {
		return nil
	}
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, `the cluster must be told --nats-sync-always and --nats-store once, since a node cannot see how NATS is configured.
By default NATS syncs its disk every two minutes, so a power cut could lose acknowledged writes; and once its store is full, nothing can be read or deleted.
Give every NATS server this, with a size that its disk has room for, and restart it:

  jetstream {
    store_dir: /var/lib/nats
    sync_interval: always
    max_file_store: 100GB
  }

Then start this node again with: --nats-sync-always --nats-store 100GB`)
}
