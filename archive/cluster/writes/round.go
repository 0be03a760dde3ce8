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
// A round takes a turn at each owner, which checks its part; has the owners stage their records; decides
// them in the catalog's log; and ends the turns.
type Coordinator struct {
	*reads.Node
	waiting, forwarded group.Queue[*commit]
	// running is the number of the round under way, or 0.
	running atomic.Uint64
	rounds  uint64
	// contended is whether the last round found a turn taken.
	contended bool
}

// NewCoordinator returns one that works while Run and Forward do.
func NewCoordinator(node *reads.Node) *Coordinator {
	stop := node.Lifetime.Done()
	return &Coordinator{Node: node, waiting: group.NewQueue[*commit](stop), forwarded: group.NewQueue[*commit](stop)}
}

// Run returns when the node stops.
func (n *Coordinator) Run() {
	n.waiting.Gather(func(c *commit) int { return max(1, int(c.bundle.GetTransactions())) }, func(all batch) {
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
	silent   bool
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
		case isRefusal && all[refused.index].Value.bundle != nil:
			all[refused.index].Err = errUnchecked()
		case isRefusal && refused.index == 0:
			all[0].Err = refused.error
		case isRefusal:
			// It may have clashed with an earlier one that is yet to fail.
			n.commitAll(all[:refused.index])
			all = all[refused.index:]
		case isOutage:
			for _, c := range all {
				if c.Value.partAt(lost.instance) == nil {
					continue
				}
				// The partition may just have changed hands, which a write that is not deferred sees to.
				if c.Err = lost.error; c.Value.bundle != nil && lost.silent {
					c.Err = errUnchecked()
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
	var owners replication.Participants
	for _, c := range all {
		owners = append(owners, c.Value.participants...)
	}
	slices.SortFunc(owners, func(a, b replication.Participant) int { return cmp.Compare(a.Instance, b.Instance) })
	owners = slices.CompactFunc(owners, func(a, b replication.Participant) bool { return a.Instance == b.Instance })
	turns := make([]*turn, len(owners))
	for i, owner := range owners {
		turns[i] = &turn{owner: owner}
	}
	defer n.running.Store(0)
	// An owner that doesn't hear this asks, or learns it from a statement that needs the commit.
	defer func() { _ = n.endTurns(turns) }()
	declared := n.Latest()
	if err := n.takeTurns(all, turns); err != nil {
		return err
	}
	if err := collectVerdicts(all, turns); err != nil {
		return err
	}
	places, err := n.stage(turns)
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

// turn is a round's turn at one owner. Its answer is set while it is held.
type turn struct {
	owner  replication.Participant
	answer *rpc.Reply
}

// takeTurns asks all the owners at once, unless they are likely to be busy. So that two rounds never
// wait for each other, it waits for a turn only while it holds none that comes later in their order.
func (n *Coordinator) takeTurns(all batch, turns []*turn) error {
	var busy atomic.Bool
	defer func() { n.contended = busy.Load() }()
	take := func(t *turn, waits bool) error {
		begin := &rpc.BeginTurn{Round: n.rounds, Waits: waits}
		for _, c := range all {
			begin.Parts = append(begin.Parts, cmp.Or(c.Value.partAt(t.owner.Instance), &rpc.Part{}))
		}
		request := &rpc.Request{Body: &rpc.Request_BeginTurn{BeginTurn: begin}, Planned: all[0].Value.planned, Pending: all[0].Value.pending}
		return n.call(t.owner, request, func(reply *rpc.Reply) error {
			if reply.Prepared.GetBusy() {
				busy.Store(true)
			}
			if waits || !reply.Prepared.GetBusy() {
				t.answer = reply
			}
			return nil
		})
	}
	if !n.contended {
		if err := cmp.Or(group.Parallel(n.Log, turns, func(_ int, t *turn) error { return take(t, false) })...); err != nil {
			return err
		}
	}
	first := slices.IndexFunc(turns, func(t *turn) bool { return t.answer == nil })
	if first < 0 {
		return nil
	}
	// An owner that has not heard keeps its turn for as long as the round runs.
	if err := n.endTurns(turns[first:]); err != nil {
		return err
	}
	for _, t := range turns[first:] {
		if err := take(t, true); err != nil {
			return err
		}
	}
	return nil
}

func (n *Coordinator) endTurns(turns []*turn) error {
	held := slices.DeleteFunc(slices.Clone(turns), func(t *turn) bool { return t.answer == nil })
	return cmp.Or(group.Parallel(n.Log, held, func(_ int, t *turn) error {
		t.answer = nil
		return n.call(t.owner, &rpc.Request{Body: &rpc.Request_EndTurn{EndTurn: n.rounds}}, rpc.Discard)
	})...)
}

// collectVerdicts gives each commit its tallies, and returns the first refusal.
func collectVerdicts(all batch, turns []*turn) error {
	for _, c := range all {
		c.Value.tallies = nil
	}
	first := refusal{index: len(all)}
	for _, t := range turns {
		for _, tally := range t.answer.Tallies {
			c := all[tally.Commit].Value
			c.tallies = append(c.tallies, tally)
		}
		if prepared := t.answer.Prepared; prepared.GetRefusal() != nil && int(prepared.Refused) < first.index {
			first = refusal{prepared.Refusal.Decode(), int(prepared.Refused)}
		}
	}
	if first.error != nil {
		return first
	}
	return nil
}

func (n *Coordinator) stage(turns []*turn) (replication.Places, error) {
	each := make([]replication.Places, len(turns))
	errs := group.Parallel(n.Log, turns, func(i int, t *turn) error {
		return n.call(t.owner, &rpc.Request{Body: &rpc.Request_Stage{Stage: n.rounds}}, func(reply *rpc.Reply) error {
			each[i] = reply.Places
			return nil
		})
	})
	places := replication.Places{}
	for _, some := range each {
		maps.Copy(places, some)
	}
	return places, cmp.Or(errs...)
}

func (n *Coordinator) call(owner replication.Participant, request *rpc.Request, reply rpc.Sink) error {
	switch err := n.Call(n.Lifetime, owner.Instance, request, reply); {
	case errors.Is(err, network.ErrUnreachable):
		return outage{replication.SilentOwner(owner.Partitions[0], owner.Node), owner.Instance, true}
	case err != nil:
		return outage{err, owner.Instance, false}
	}
	return nil
}

// partAt returns what the commit has at an instance, or nil.
func (c *commit) partAt(instance string) *rpc.Part {
	for i, p := range c.participants {
		if p.Instance == instance && c.bundle != nil {
			return &rpc.Part{Rows: c.bundle.Shares[i].Rows}
		} else if p.Instance == instance {
			return &rpc.Part{WriteSet: p.ID}
		}
	}
	return nil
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
