package membership

import (
	"context"
	"time"

	"lacuna/archive/cluster/replication"
	"lacuna/internal/wait"

	"github.com/rs/zerolog"
)

// reconcile keeps what this node has of one partition in line with the roster and the plan.
func (n *Node) reconcile(ctx context.Context, partition int) {
	log := n.log.With().Int("partition", partition).Logger()
	var failures failureLog
	wanted := time.Now()
	every(ctx, tick, 0, func() bool {
		owner, held := n.replica.Roster().Owners[partition], n.replica.Partitions.StatusOf(partition)
		var err error
		switch planned := n.planned.Load(); {
		case n.replica.Local.ReadOnly() != nil:
		case owner.Node == n.options.Node:
			if wanted = time.Now(); !held.Serving {
				err = n.claim(ctx, partition, log)
			}
		case planned == nil:
			wanted = time.Now()
		case (*planned)[partition] == n.options.Node:
			wanted, err = time.Now(), n.take(ctx, partition, owner, log)
		case held.Held && time.Since(wanted) > n.options.Lease:
			// The wait saves loading it again if it comes straight back.
			err = n.replica.Partitions.Drop(partition)
		}
		failures.note(ctx, log, err, "could not load or drop a partition")
		return true
	})
}

// take loads a partition before it asks for it, so that an owner that is alive serves it until the last moment.
func (n *Node) take(ctx context.Context, partition int, from replication.Owner, log zerolog.Logger) error {
	if err := n.loading(ctx, func() error { return n.replica.Partitions.Fetch(ctx, partition) }); err != nil {
		return err
	}
	err := n.replica.ChangeRoster(ctx, func(r *replication.Roster) error {
		if planned := n.plan(); r.Owners[partition] == from && planned != nil && (*planned)[partition] == n.options.Node {
			r.Give(partition, n.options.Node)
		}
		return nil
	})
	if err != nil || n.replica.Roster().Owners[partition].Node != n.options.Node {
		return err
	}
	return n.claim(ctx, partition, log.With().Str("from", from.Node).Logger())
}

func (n *Node) claim(ctx context.Context, partition int, log zerolog.Logger) error {
	var err error
	if !n.replica.Partitions.StatusOf(partition).Held {
		err = n.loading(ctx, func() error { return n.replica.Partitions.Fetch(ctx, partition) })
	}
	if err == nil {
		err = n.replica.Partitions.Claim(ctx, partition)
	}
	if n.replica.Partitions.StatusOf(partition).Serving {
		log.Info().Msg("serving a partition")
	}
	return err
}

func (n *Node) loading(ctx context.Context, load func() error) error {
	select {
	case n.loads <- struct{}{}:
		defer func() { <-n.loads }()
		return load()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// failureLog logs a failure that is tried again and again only when it changes.
type failureLog struct{ last string }

func (c *failureLog) note(ctx context.Context, log zerolog.Logger, err error, message string) {
	if err == nil || ctx.Err() != nil {
		c.last = ""
		return
	}
	if err.Error() != c.last {
		c.last = err.Error()
		log.Warn().Err(err).Msg(message)
	}
	wait.Sleep(ctx, 5*tick)
}
