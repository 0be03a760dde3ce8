package writes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/reads"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
)

// Coordinator runs a node's commits that span logs. Those that are waiting go in one round, and share its syncs.
// A round takes a turn at each owner, in a fixed order so that two never wait for each other; has the owners
// stage their records; decides them in the catalog's log; and ends the turns.
type Coordinator struct {
	*reads.Node
	waiting group.Queue[*commit]
	// running is the number of the round under way, or 0.
	running atomic.Uint64
	rounds  uint64
}

// NewCoordinator returns one that works while Run does.
func NewCoordinator(node *reads.Node) *Coordinator {
	return &Coordinator{Node: node, waiting: group.NewQueue[*commit](node.Lifetime.Done())}
}

// Run returns when the node stops.
func (n *Coordinator) Run() {
	n.waiting.Serve(func(all batch) {
		var plain batch
		for _, c := range all {
			if len(c.Value.pending) > 0 {
				n.commitAll(batch{c})
			} else {
				plain = append(plain, c)
			}
		}
		n.commitAll(plain)
	})
}

// Running returns an error unless a round is still under way.
func (n *Coordinator) Running(round uint64) error {
	if n.running.Load() != round {
		return replication.Expired(n.Replica.Node)
	}
	return nil
}

type batch = []*group.Request[*commit]

// refusal is a round's failure that is due to one commit, coming after those before it.
type refusal struct {
	error
	index int
}

// outage is a round's failure that is due to one owner.
type outage struct {
	error
	instance string
}

var errRedeclared = errors.New("a stream was declared anew during the round")

// commitAll runs rounds until each commit has an outcome. A round that fails has changed nothing, unless its outcome is unknown.
func (n *Coordinator) commitAll(all batch) {
	for {
		all = slices.DeleteFunc(slices.Clone(all), func(c *group.Request[*commit]) bool {
			c.Err = cmp.Or(c.Err, context.Cause(c.Value.awaited))
			return c.Err != nil
		})
		if len(all) == 0 {
			return
		}
		err := group.Guard(n.Log, func() error { return n.round(all) })
		refused, isRefusal := errors.AsType[refusal](err)
		lost, isOutage := errors.AsType[outage](err)
		switch {
		case errors.Is(err, errRedeclared):
		case isRefusal && refused.index == 0:
			all[0].Err = refused.error
		case isRefusal:
			// It may have clashed with an earlier one that is yet to fail.
			n.commitAll(all[:refused.index])
			all = all[refused.index:]
		case isOutage:
			for _, c := range all {
				if _, needs := c.Value.at(lost.instance); needs {
					c.Err = lost.error
				}
			}
		default:
			for _, c := range all {
				c.Err = err
			}
			return
		}
	}
}

func (n *Coordinator) round(all batch) error {
	n.rounds++
	n.running.Store(n.rounds)
	var owners, taken replication.Participants
	defer func() {
		// An owner that doesn't hear this asks, or learns it from a statement that needs the commit.
		group.Parallel(n.Log, taken, func(_ int, owner replication.Participant) error {
			return n.call(owner, &rpc.Request{Body: &rpc.Request_EndTurn{EndTurn: n.rounds}}, rpc.Discard)
		})
		n.running.Store(0)
	}()
	for _, c := range all {
		owners = append(owners, c.Value.participants...)
	}
	slices.SortFunc(owners, func(a, b replication.Participant) int { return cmp.Compare(a.Instance, b.Instance) })
	owners = slices.CompactFunc(owners, func(a, b replication.Participant) bool { return a.Instance == b.Instance })
	for _, owner := range owners {
		if err := n.call(owner, &rpc.Request{Body: &rpc.Request_BeginTurn{BeginTurn: n.rounds}}, rpc.Discard); err != nil {
			return err
		}
		taken = append(taken, owner)
	}
	declared := n.Latest()
	places, err := n.stage(all, owners)
	if err != nil {
		return err
	}
	return n.Decide(places, func(u *local.Update) error {
		for i, c := range all {
			if err := c.Value.decide(u, declared); errors.Is(err, errRedeclared) {
				return err
			} else if err != nil {
				return refusal{err, i}
			}
		}
		return nil
	})
}

// stage returns the first refusal, if no owner has failed outright.
func (n *Coordinator) stage(all batch, owners replication.Participants) (replication.Places, error) {
	results := make([]*rpc.Staged, len(owners))
	errs := group.Parallel(n.Log, owners, func(i int, owner replication.Participant) error {
		stage := &rpc.Stage{Round: n.rounds}
		for _, c := range all {
			handle, _ := c.Value.at(owner.Instance)
			stage.WriteSets = append(stage.WriteSets, handle)
		}
		request := &rpc.Request{Body: &rpc.Request_Stage{Stage: stage}, Planned: all[0].Value.planned, Pending: all[0].Value.pending}
		return n.call(owner, request, func(reply *rpc.Reply) error {
			results[i] = reply.Staged
			return nil
		})
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	places, first := replication.Places{}, refusal{index: len(all)}
	for _, result := range results {
		if maps.Copy(places, result.GetPlaces()); result.GetRefusal() != nil && int(result.Refused) < first.index {
			first = refusal{result.Refusal.Decode(), int(result.Refused)}
		}
	}
	if first.error != nil {
		return nil, first
	}
	return places, nil
}

func (n *Coordinator) call(owner replication.Participant, request *rpc.Request, reply rpc.Sink) error {
	switch err := n.Call(n.Lifetime, owner.Instance, request, reply); {
	case errors.Is(err, network.ErrUnreachable):
		return outage{replication.SilentOwner(owner.Partitions[0], owner.Node), owner.Instance}
	case err != nil:
		return outage{err, owner.Instance}
	}
	return nil
}

// at returns the commit's write set at an instance.
func (c *commit) at(instance string) (handle uint64, has bool) {
	for _, p := range c.participants {
		if p.Instance == instance {
			return p.ID, true
		}
	}
	return 0, false
}

// decide adds the commit's own part to the record that decides a round. Its readings were checked against at least what declared has.
func (c *commit) decide(u *local.Update, declared *mvcc.State) error {
	for _, stream := range c.streams {
		if replication.VersionsOf(u.Before, stream) != replication.VersionsOf(declared, stream) {
			return errRedeclared
		}
		if key := replication.PauseKey(stream); u.Before.Entries.Get(key) != nil && c.own.Expected[key] == nil {
			return replication.ErrPaused
		}
	}
	if !c.own.Empty() {
		if err := u.Merge(c.own, (*mvcc.State).WithoutReadings); err != nil {
			return err
		}
	}
	return c.beginWriting()
}
