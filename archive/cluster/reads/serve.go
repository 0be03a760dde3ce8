package reads

import (
	"cmp"
	"context"
	"slices"

	"lacuna/archive"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// newPin holds the state at a cut as a request's transaction sees it, and returns the partitions that it serves.
func (n *Node) newPin(ctx context.Context, request *rpc.Request) (*local.Hold, []int, error) {
	committed, served, err := n.Partitions.At(ctx, request.GetPin(), rpc.Ints[int](request.Partitions))
	if err != nil {
		return nil, nil, err
	}
	defer committed.Release()
	view, err := n.View(request, committed.State)
	return view, served, err
}

// Serve answers a request to make a pin, or to read one. Worker runs those that are parts of a query.
func (n *Node) Serve(ctx context.Context, request *rpc.Request, worker archive.Worker, reply rpc.Sink) error {
	if _, pins := request.Body.(*rpc.Request_Pin); pins {
		hold, served, err := n.newPin(ctx, request)
		if err != nil {
			return err
		}
		return reply(&rpc.Reply{Pinned: &rpc.Pinned{Served: rpc.Ints[uint32](served), Commit: hold.State.Commit, Epoch: n.Pins.Put(request, served, hold)}})
	}
	served, hold := n.Pins.Get(request.Caller, request.Handle, false)
	if hold == nil {
		return replication.Expired(n.Node)
	}
	defer hold.Release()
	return n.readPin(ctx, hold.State, served, request, worker, reply)
}

func (n *Node) readPin(ctx context.Context, state *mvcc.State, served []int, request *rpc.Request, worker archive.Worker, reply rpc.Sink) error {
	c, err := replication.StreamFor(state, request)
	if err != nil {
		return err
	}
	if body, ok := request.Body.(*rpc.Request_Stats); ok {
		return reply(&rpc.Reply{Stats: n.statsOf(state, served, c, body.Stats)})
	}
	channels, err := decodeKeys(c, request.Keys)
	if err != nil {
		return err
	}
	snapshot, stream := n.Local.View(state.With(c.Only(channels))), c.Def.Relation
	switch body := request.Body.(type) {
	case *rpc.Request_Question:
		return answerAll(snapshot, stream, channels, body.Question, reply)
	case *rpc.Request_Scan:
		spec := archive.ScanSpec{Columns: rpc.Ints[int](body.Scan.Columns), Channels: channels, From: body.Scan.From, To: body.Scan.To}
		if len(body.Scan.Starts) == len(channels) {
			starts := make(map[archive.ChannelID]int64, len(channels))
			for i, channel := range channels {
				starts[channel.ID] = body.Scan.Starts[i]
			}
			spec.Start = func(channel archive.Channel) int64 { return starts[channel.ID] }
		}
		return archive.ScanEach(snapshot, stream, spec, func(batch *vector.Batch) error { return reply(&rpc.Reply{Data: archive.AppendBatch(nil, batch)}) })
	case *rpc.Request_Newest:
		times, err := snapshot.NewestTimes(stream, body.Newest)
		return cmp.Or(err, reply(&rpc.Reply{Times: times}))
	case *rpc.Request_Changes:
		_, earlier := n.Pins.Get(request.Caller, body.Changes.Earlier, false)
		if earlier == nil {
			return replication.Expired(n.Node)
		}
		defer earlier.Release()
		had, err := decodeKeys(c, body.Changes.Keys)
		if err != nil {
			return err
		}
		return changesBetween(earlier.State, c, had, channels, func(deleted, inserted *vector.Batch) error {
			return reply(&rpc.Reply{Deleted: archive.AppendBatch(nil, deleted), Data: archive.AppendBatch(nil, inserted)})
		})
	case *rpc.Request_Work:
		if worker != nil {
			return worker(ctx, snapshot, stream, body.Work, func(frame []byte) error { return reply(&rpc.Reply{Data: frame}) })
		}
	}
	return sqlerr.New(sqlerr.InternalError, "node %q does not serve requests of the kind %T", n.Node, request.Body)
}

// statsOf describes the part of a stream that is in some partitions.
func (n *Node) statsOf(state *mvcc.State, served []int, c *mvcc.Content, sized bool) *rpc.Stats {
	stats, holdsOthers := &rpc.Stats{Version: uint64(c.Version)}, false
	for partition, progress := range replication.PositionOf(state).Partitions {
		holdsOthers = holdsOthers || progress != replication.Progress{} && !slices.Contains(served, partition)
	}
	if !sized && !holdsOthers {
		stats.Count = c.Count
		return stats
	}
	for _, part := range c.Parts.All() {
		if part.Rows.Count() > 0 && slices.Contains(served, n.PartitionOf(c.Def.Relation.ID, part.Channel.Key)) {
			stats.Count, stats.Bytes = stats.Count+part.Rows.Count(), stats.Bytes+part.Size(c.Def.Relation)
		}
	}
	return stats
}

func encodeKeys(channels []archive.Channel) [][]byte {
	keys := make([][]byte, len(channels))
	for i, channel := range channels {
		keys[i] = mvcc.AppendValues(nil, channel.Key)
	}
	return keys
}

// decodeKeys gives another node's channels this one's ids.
func decodeKeys(c *mvcc.Content, keys [][]byte) ([]archive.Channel, error) {
	channels := make([]archive.Channel, len(keys))
	for i, key := range keys {
		in := block.Input{Data: key}
		if channels[i].Key = mvcc.ReadKey(&in, c.Def.Relation); in.Err() != nil {
			return nil, in.Err()
		}
	}
	return c.Translate(channels), nil
}
