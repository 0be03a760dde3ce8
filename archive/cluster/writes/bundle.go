package writes

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"lacuna/archive"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// Rounds that share an owner can't overlap, and each costs a sync of every log that it touches. So a node
// makes one bundle of all its waiting commits that have only deferred writes, and forwards it to the
// first of its owners. Other nodes mostly choose the same one, which commits their bundles in one round.

// Forward returns when the node stops.
func (n *Coordinator) Forward() {
	n.forwarded.Gather(func(*commit) int { return 1 }, func(all batch) {
		for _, c := range all {
			c.Err = c.Value.beginWriting()
		}
		for again := true; again; {
			all = slices.DeleteFunc(slices.Clone(all), func(c *group.Request[*commit]) bool { return c.Err != nil })
			again = len(all) > 0 && !n.forward(all)
		}
	})
}

// forward reports whether every commit has its outcome. If not, some have failed, and nothing was stored.
func (n *Coordinator) forward(all batch) (settled bool) {
	commits := make([]*commit, len(all))
	for i, c := range all {
		commits[i], c.Value.tallies = c.Value, nil
	}
	settled = true
	err := group.Guard(n.Log, func() error {
		bundle, err := makeBundle(n.Roster(), commits)
		if err != nil {
			return err
		}
		return n.entrust(ownerOf(bundle.Shares[0]), &rpc.Request{Body: &rpc.Request_Forward{Forward: bundle}}, func(reply *rpc.Reply) error {
			for _, tally := range reply.Tallies {
				c := all[tally.Transaction]
				if c.Value.tallies = append(c.Value.tallies, tally); isRejection(tally) {
					c.Err, settled = errUnchecked(), false
				}
			}
			return nil
		})
	})
	for _, c := range all {
		c.Err = cmp.Or(c.Err, err)
	}
	return settled
}

func isRejection(tally *rpc.Tally) bool { return archive.Outcome(tally.Outcome) == archive.Rejected }

// CommitBundle serves another node's Forward, or this one's.
func (n *Coordinator) CommitBundle(ctx context.Context, bundle *rpc.Bundle, reply rpc.Sink) error {
	c := &commit{Txn: Begin(n), awaited: ctx}
	defer c.Rollback()
	if c.unpack(bundle) != nil {
		return errUnchecked()
	}
	switch err := n.waiting.Submit(context.Background(), c); {
	case err == nil, sqlerr.Is(err, sqlerr.SerializationFailure) && slices.ContainsFunc(c.tallies, isRejection):
		return reply(&rpc.Reply{Tallies: c.tallies})
	case errors.Is(err, context.Canceled), sqlerr.Is(err, sqlerr.AdminShutdown):
		return errUnchecked() // the caller's client need not know that this node is stopping
	default:
		return err
	}
}

// unpack makes a commit that of a bundle.
func (c *commit) unpack(bundle *rpc.Bundle) error {
	for _, channels := range bundle.NewChannels {
		change, err := c.Open(&catalog.Relation{ID: catalog.ID(channels.Stream)})
		if err != nil || change.Mine.Def.Stream == nil {
			return errUnchecked()
		}
		d := change.Mine.Draft()
		for in := (block.Input{Data: channels.Keys}); len(in.Data) > 0; {
			encoded := block.Input{Data: in.Bytes()}
			key := mvcc.ReadKey(&encoded, d.Def.Relation)
			if err := cmp.Or(in.Err(), encoded.Err()); err != nil {
				return err
			}
			id := d.Def.Registry.Register(key, c.node.Local.Env.MaxChannels)
			if id == mvcc.SkipRow {
				return errUnchecked()
			}
			d.AddChannel(id)
		}
		if err := c.Record(d.Def.Relation.ID, change, d); err != nil {
			return err
		}
	}
	c.bundle, c.own = bundle, c.Writes()
	for _, share := range bundle.Shares {
		c.participants = append(c.participants, ownerOf(share))
		for _, rows := range share.Rows {
			c.streams = append(c.streams, catalog.ID(rows.Stream))
		}
	}
	c.streams = union(c.streams, nil)
	return nil
}

// ownerOf lists just some of the partitions, which is enough to name one in an error.
func ownerOf(share *rpc.Share) replication.Participant {
	return replication.Participant{Handle: rpc.Handle{Instance: share.Instance}, Node: share.Node, Partitions: rpc.Ints[int](share.Rows[0].Partitions)}
}

// parcel is an rpc.Rows that is being filled.
type parcel struct {
	*rpc.Rows
	def   *mvcc.Definition
	batch *vector.Batch
}

// packer fills one owner's share.
type packer struct {
	*rpc.Share
	// open has the last parcel of each stream, which is the only one that may grow, so that writes keep their order.
	open   map[catalog.ID]*parcel
	all    []*parcel
	picked []int32
}

// makeBundle divides the deferred writes of some commits by owner, and joins those that are alike.
func makeBundle(roster *replication.Roster, commits []*commit) (*rpc.Bundle, error) {
	byNode, byPartition := map[string]*packer{}, make([]*packer, len(roster.Owners))
	var packers []*packer
	for partition, owner := range roster.Owners {
		if byNode[owner.Node] == nil {
			byNode[owner.Node] = &packer{Share: &rpc.Share{Instance: roster.Nodes[owner.Node].Instance, Node: owner.Node}, open: map[catalog.ID]*parcel{}}
			packers = append(packers, byNode[owner.Node])
		}
		byPartition[partition] = byNode[owner.Node]
	}
	bundle := &rpc.Bundle{Transactions: uint32(len(commits))}
	for transaction, c := range commits {
		bundle.NewChannels = append(bundle.NewChannels, c.newChannels()...)
		for _, d := range c.deferred {
			for row, partition := range d.partitions {
				byPartition[partition].picked = append(byPartition[partition].picked, int32(row))
			}
			for _, p := range packers {
				p.pack(transaction, d)
			}
		}
	}
	for _, p := range packers {
		if len(p.all) == 0 {
			continue
		} else if p.Instance == "" {
			return nil, errUnchecked()
		}
		for _, full := range p.all {
			full.Data, p.Rows = archive.AppendBatch(nil, full.batch), append(p.Rows, full.Rows)
			batches.Put(full.batch)
		}
		bundle.Shares = append(bundle.Shares, p.Share)
	}
	slices.SortFunc(bundle.Shares, func(a, b *rpc.Share) int { return cmp.Compare(a.Instance, b.Instance) })
	return bundle, nil
}

func (c *commit) newChannels() (all []*rpc.NewChannels) {
	for stream, change := range c.own.Relations.All() {
		channels := &rpc.NewChannels{Stream: stream}
		for diff := range trie.Diff(change.Base.Parts, change.Mine.Parts) {
			channels.Keys = block.AppendBytes(channels.Keys, mvcc.AppendValues(nil, diff.New.Channel.Key))
		}
		all = append(all, channels)
	}
	return all
}

// pack adds the rows that have been picked of a write.
func (p *packer) pack(transaction int, d *deferredWrite) {
	if len(p.picked) == 0 {
		return
	}
	stream, conflict, producer := d.def.Relation, uint32(d.options.Conflict), uint32(d.options.Producer)
	to := p.open[stream.ID]
	if to == nil || to.def != d.def || to.Conflict != conflict || to.Producer != producer {
		to = &parcel{&rpc.Rows{Stream: uint32(stream.ID), Planned: d.planned, Conflict: conflict, Producer: producer}, d.def, emptyBatch(stream)}
		p.open[stream.ID], p.all = to, append(p.all, to)
	}
	to.Planned, to.Transactions, to.Lengths = min(to.Planned, d.planned), append(to.Transactions, uint32(transaction)), append(to.Lengths, uint32(len(p.picked)))
	for _, row := range p.picked {
		if partition := uint32(d.partitions[row]); !slices.Contains(to.Partitions, partition) {
			to.Partitions = append(to.Partitions, partition)
		}
	}
	pickRows(to.batch, stream, d.rows, p.picked)
	p.picked = p.picked[:0]
}
