package reads

import (
	"context"
	"math"

	"lacuna/archive"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// share is those of a stream's channels that have one source.
type share struct {
	*source
	stream   catalog.ID
	channels []archive.Channel
}

// Shares implements archive.Owners.
func (s *Snapshot) Shares(stream *catalog.Relation, channels []archive.Channel) ([]archive.Share, error) {
	divided, err := s.divide(stream, channels)
	shares := make([]archive.Share, len(divided))
	for i, share := range divided {
		shares[i] = archive.Share{Node: share.node, Channels: share.channels, Unserved: share.isUnserved(), Run: share.run}
		if store := s.pins.node.Local; share.isUnserved() {
			state, err := s.State()
			if err != nil {
				return nil, err
			}
			view := store.View(state.With(state.Content(stream.ID).Only(share.channels)))
			shares[i].Here = &Snapshot{view, view, channelReader{&reference{ctx: s.ctx, local: view, pins: s.pins}, true}}
		} else if share.here != nil {
			c, err := share.content()
			if err != nil {
				return nil, err
			}
			shares[i].Here = store.View(share.here.State.With(c.Only(c.Translate(share.channels))))
		}
	}
	return shares, err
}

// divide groups channels by source, in a fixed order.
func (s *channelReader) divide(stream *catalog.Relation, channels []archive.Channel) (shares []share, err error) {
	if _, err := s.local.Stream(stream); err != nil {
		return nil, err
	}
	partitions, index := make([]int, len(channels)), map[*source]int{}
	for i, channel := range channels {
		partitions[i] = s.pins.node.PartitionOf(stream.ID, channel.Key)
	}
	for i, from := range s.sourcesOf(partitions) {
		if err := s.refusal(from); err != nil {
			return nil, err
		}
		at, seen := index[from]
		if !seen {
			at, index[from] = len(shares), len(shares)
			shares = append(shares, share{source: from, stream: stream.ID})
		}
		shares[at].channels = append(shares[at].channels, channels[i])
	}
	return shares, nil
}

// refusal returns a source's failure, unless the reader tolerates it. None tolerates a cancel.
func (s *channelReader) refusal(from *source) error {
	if from.failure == nil || s.tolerant && from.failure.Code != sqlerr.QueryCanceled {
		return nil
	}
	return new(*from.failure)
}

// content returns the stream as this node has pinned it.
func (s share) content() (*mvcc.Content, error) {
	return replication.StreamFor(s.here.State, s.address(&rpc.Request{}, s.stream))
}

func (s share) read(ctx context.Context, request *rpc.Request, reply rpc.Sink) error {
	request.Keys = encodeKeys(s.channels)
	return s.call(ctx, s.stream, request, reply)
}

func (s share) run(ctx context.Context, work []byte, reply func(frame []byte) error) error {
	return s.read(ctx, &rpc.Request{Body: &rpc.Request_Work{Work: work}}, func(frame *rpc.Reply) error { return reply(frame.Data) })
}

// scan has the parts of this node's channels, and then a part for each other node.
type scan struct {
	here   *mvcc.Scan
	ctx    context.Context
	spec   archive.ScanSpec
	remote []share
}

func (s *Snapshot) Scan(relation *catalog.Relation, spec archive.ScanSpec) (archive.Scan, error) {
	if !s.isPartitioned(relation) {
		return s.local.Scan(relation, spec)
	}
	here, err := s.local.Peek(relation).Def.NewScan(spec)
	if err != nil {
		return nil, err
	}
	shares, err := s.divide(relation, spec.Channels)
	if err != nil {
		return nil, err
	}
	planned := &scan{here: here, ctx: s.ctx, spec: spec}
	for _, share := range shares {
		if share.here != nil {
			c, err := share.content()
			if err != nil {
				return nil, err
			}
			here.Add(c, share.channels, c.Translate(share.channels))
		} else if share.failure == nil {
			planned.remote = append(planned.remote, share)
		}
	}
	return planned, nil
}

func (s *scan) Parts() int                { return s.here.Parts() + len(s.remote) }
func (s *scan) Rows() int64               { return s.here.Rows() + int64(len(s.remote))*math.MaxInt32 }
func (s *scan) NewCursor() archive.Cursor { return cursor{s.here.NewCursor(), s} }

type cursor struct {
	archive.Cursor
	*scan
}

func (c cursor) HasRuns(part int) bool { return part < c.here.Parts() }

func (c cursor) Read(part int, want func(*archive.Run) bool, emit func(*vector.Batch) error) error {
	if c.HasRuns(part) {
		return c.Cursor.Read(part, want, emit)
	} else if want != nil {
		return sqlerr.New(sqlerr.InternalError, "another node's runs can't be chosen from")
	}
	share, spec := c.remote[part-c.here.Parts()], &rpc.Scan{Columns: rpc.Ints[int32](c.spec.Columns), From: c.spec.From, To: c.spec.To}
	if c.spec.Start != nil {
		spec.Starts = lists.Map(share.channels, c.spec.FromOf)
	}
	return share.read(c.ctx, &rpc.Request{Body: &rpc.Request_Scan{Scan: spec}}, func(reply *rpc.Reply) error {
		batch, err := archive.ReadBatch(reply.Data, c.here.Types())
		if err != nil {
			return err
		}
		return emit(batch)
	})
}
