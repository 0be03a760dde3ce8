// Package cluster is the archive on several machines. It implements the API of package archive over
// a local archive on each node, by putting together the packages under it. docs/internals/cluster.md describes them.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"lacuna/archive"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/reads"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/cluster/writes"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/group"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Archive is one node's way to the whole cluster. It implements archive.Archive and archive.Owners.
type Archive struct {
	*replication.Replica
	reads       reads.Node
	owner       writes.Owner
	coordinator *writes.Coordinator
	background  sync.WaitGroup
}

// Open opens a data directory and joins the cluster, which it founds if there is none. Give Handler to the network next.
func Open(dir string, options local.Options, config replication.Config) (*Archive, error) {
	r, err := replication.Open(dir, options, config)
	if err != nil {
		return nil, err
	}
	a := &Archive{Replica: r}
	a.owner.Replica, a.reads.Replica, a.reads.View, r.Self = r, r, a.owner.View, a.Handler(nil)
	a.coordinator = writes.NewCoordinator(&a.reads)
	a.background.Go(a.coordinator.Run)
	a.background.Go(a.coordinator.Forward)
	a.repeat("could not keep the handles alive", a.keepAlive)
	a.repeat("could not apply retention", func() error {
		if err := r.Local.ReadOnly(); err != nil {
			return err
		}
		return r.ApplyRetention(r.Lifetime, false)
	})
	return a, nil
}

func (a *Archive) HoldWith(holder archive.Holder) { a.Local.HoldWith(holder) }

// OpenAlone is local.Open, but also takes back a directory whose move into a cluster did not finish.
func OpenAlone(dir string, options local.Options) (*local.Archive, error) {
	store, err := local.Open(dir, options)
	if !errors.Is(err, local.ErrFollower) {
		return store, err
	}
	if err := replication.LeaveUnfinishedMove(dir, options); err != nil {
		return nil, err
	}
	return local.Open(dir, options)
}

func (a *Archive) repeat(complaint string, task func() error) {
	a.background.Go(func() {
		group.Repeat(a.Log, a.Lifetime.Done(), complaint, func() error {
			if err := task(); a.Lifetime.Err() == nil {
				return err
			}
			return nil
		})
	})
}

// Stop ends all that the node does by itself, and drops what it holds for others.
func (a *Archive) Stop() {
	a.Replica.Stop()
	a.background.Wait()
	a.expire(true)
}

func (a *Archive) Close() error {
	a.Stop()
	return a.Replica.Close()
}

func (a *Archive) Snapshot(ctx context.Context) archive.Snapshot { return a.reads.Snapshot(ctx) }
func (a *Archive) Stored() archive.Snapshot                      { return a.Local.Stored() }
func (a *Archive) Begin() archive.Txn                            { return writes.Begin(a.coordinator) }
func (a *Archive) NewID() catalog.ID                             { return a.Local.NewID() }
func (a *Archive) ReadOnly() error                               { return a.Local.ReadOnly() }
func (a *Archive) Slot() (slot, slots int) {
	return int(a.Local.Env.Numbering.Offset), archive.MaxSlots
}

// Leads goes by the first partition, which changes hands as any other does.
func (a *Archive) Leads() bool { return a.Partitions.Count() > 0 && a.Partitions.StatusOf(0).Serving }

func (a *Archive) Shares(snapshot archive.Snapshot, stream *catalog.Relation, channels []archive.Channel) ([]archive.Share, error) {
	return snapshot.(*reads.Snapshot).Shares(stream, channels)
}

// Handler serves other nodes' calls, and passes those that are parts of a query to worker.
func (a *Archive) Handler(worker archive.Worker) rpc.Handler {
	return func(ctx context.Context, request *rpc.Request, reply rpc.Sink) error {
		return a.Track(func() error { return a.serve(ctx, request, worker, reply) })
	}
}

func (a *Archive) serve(ctx context.Context, request *rpc.Request, worker archive.Worker, reply rpc.Sink) error {
	switch body := request.Body.(type) {
	case *rpc.Request_Ping:
		return nil
	case *rpc.Request_KeepAlive:
		a.reads.Pins.Keep(request.Caller, body.KeepAlive)
		a.owner.WriteSets.Keep(request.Caller, body.KeepAlive)
		a.Past.Keep(body.KeepAlive.GetCuts())
		return nil
	case *rpc.Request_Running:
		return a.coordinator.Running(body.Running)
	}
	if err := a.CatchUp(ctx, request); err != nil {
		return err
	}
	if slices.ContainsFunc(request.Partitions, func(partition uint32) bool { return int(partition) >= a.Partitions.Count() }) {
		return block.ErrMalformed
	}
	switch body := request.Body.(type) {
	case *rpc.Request_Write:
		result, err := a.owner.Write(ctx, request)
		if err != nil {
			return err
		}
		return reply(&rpc.Reply{Written: result})
	case *rpc.Request_Commit:
		return a.owner.Commit(ctx, request)
	case *rpc.Request_BeginTurn:
		return a.owner.BeginTurn(ctx, request, reply)
	case *rpc.Request_Stage:
		places, err := a.owner.Stage(request.Caller, body.Stage)
		if err != nil {
			return err
		}
		return reply(&rpc.Reply{Places: places})
	case *rpc.Request_Forward:
		return a.coordinator.CommitBundle(ctx, body.Forward, reply)
	case *rpc.Request_EndTurn:
		return a.owner.EndTurn(ctx, request.Caller, body.EndTurn)
	case *rpc.Request_Maintain:
		return a.maintainOwn(a.Lifetime)
	}
	return a.reads.Serve(ctx, request, worker, reply)
}

// keepAlive tells each node which of its pins, write sets and cuts are still in use. One that doesn't hear is told again.
func (a *Archive) keepAlive() error {
	lists := a.Handles.KeepAlives()
	if cuts := a.reads.Cuts(); len(cuts) > 0 {
		for _, node := range a.Roster().Nodes {
			lists[node.Instance] = cmp.Or(lists[node.Instance], &rpc.KeepAlive{})
			lists[node.Instance].Cuts = cuts
		}
	}
	ctx, cancel := context.WithTimeout(a.Lifetime, replication.HandoverWait)
	defer cancel()
	group.Parallel(a.Log, slices.Collect(maps.Keys(lists)), func(_ int, instance string) error {
		return a.Call(ctx, instance, &rpc.Request{Body: &rpc.Request_KeepAlive{KeepAlive: lists[instance]}}, rpc.Discard)
	})
	a.expire(false)
	return nil
}

func (a *Archive) expire(all bool) {
	a.reads.Pins.Expire(all)
	a.owner.WriteSets.Expire(all)
	a.Past.Expire(all)
}

// Maintain has every node maintain what it holds, and compacts the logs. It passes over a node that
// does not answer, whose partitions are about to change hands. After a cancel, the work goes on unwatched.
func (a *Archive) Maintain(ctx context.Context) error {
	done := make(chan error, 1)
	go func() { done <- a.Track(func() error { return a.maintainAll(ctx) }) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return sqlerr.From(context.Cause(ctx))
	}
}

func (a *Archive) maintainAll(ctx context.Context) error {
	errs := group.Parallel(a.Log, slices.Collect(maps.Values(a.Roster().Nodes)), func(_ int, node replication.Node) error {
		if err := a.Call(ctx, node.Instance, &rpc.Request{Body: &rpc.Request_Maintain{}}, rpc.Discard); !errors.Is(err, network.ErrUnreachable) {
			return err
		}
		return nil
	})
	return cmp.Or(a.Partitions.Compact(ctx, network.CatalogLog), cmp.Or(errs...))
}

// maintainOwn leaves out the catalog's log, which all nodes share.
func (a *Archive) maintainOwn(ctx context.Context) error {
	err := a.ApplyRetention(ctx, true)
	if err == nil {
		err = a.Local.Compact()
	}
	for partition := range a.Partitions.Count() {
		if err == nil && a.Partitions.StatusOf(partition).Serving {
			err = a.Partitions.Compact(ctx, network.Log(partition))
		}
	}
	return err
}
