package replication

import (
	"math"
	"slices"
	"sync"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
)

// A record of a partition's log holds a header, which decision.go describes,
// and then sections like the records of the local log. Channel ids differ from node to
// node, so in place of one a section says which of these follows.
const (
	channelKeyFollows = iota
	channelStateFollows
)

// recordEncoder has the buffers of encodePartitions.
type recordEncoder struct {
	Placer
	// changed has one stream's channels, by partition.
	changed [][]trie.Change[mvcc.Part]
	key     []byte
}

var recordEncoders = sync.Pool{New: func() any { return new(recordEncoder) }}

// encodePartitions returns, by partition, the records that turn the readings of before into those of next.
func encodePartitions(before, next *mvcc.State, header []byte) (map[int][]byte, error) {
	e, records := recordEncoders.Get().(*recordEncoder), map[int][]byte{}
	if e.Partitions = len(PositionOf(before).Partitions); len(e.changed) != e.Partitions {
		e.changed = make([][]trie.Change[mvcc.Part], e.Partitions)
	}
	for stream := range trie.Diff(before.Contents, next.Contents) {
		id := catalog.ID(stream.Key)
		for diff := range trie.Diff(stream.Old.Parts, stream.New.Parts) {
			if !diff.Old.SameVersion(diff.New) {
				partition := e.PartitionOf(id, diff.New.Channel.Key)
				e.changed[partition] = append(e.changed[partition], diff)
			}
		}
		for partition, diffs := range e.changed {
			if len(diffs) == 0 {
				continue
			}
			record := records[partition]
			if record == nil {
				record = slices.Clone(header)
			}
			err := e.encodeChannels(stream.New.Def, diffs, func(section []byte) {
				record = block.AppendBytes(block.AppendCount(record, int(id)), section)
			})
			if err != nil {
				return nil, err
			}
			clear(diffs)
			records[partition], e.changed[partition] = record, diffs[:0]
		}
	}
	recordEncoders.Put(e) // only now is it empty again
	return records, nil
}

// fenceRecord changes nothing. It moves the log's end, so that a former owner can add no more.
func fenceRecord(s *mvcc.State) []byte { return mvcc.EncodeInts(int64(PositionOf(s).Catalog)) }

func (e *recordEncoder) encodeChannels(def *mvcc.Definition, diffs []trie.Change[mvcc.Part], emit func(section []byte)) (err error) {
	w := mvcc.NewRecordWriter(def, emit)
	defer w.Release()
	for _, diff := range diffs {
		old, channel := diff.Old.Series(), diff.New.Channel
		if channel == diff.Old.State() {
			e.key = mvcc.AppendValues(e.key[:0], channel.Key)
			err = w.Add(channelKeyFollows, e.key, old, diff.New.Rows)
		} else if old, err = retained(channel, w.Worker, old); err == nil {
			err = w.Add(channelStateFollows, channel.Encode(), old, diff.New.Rows)
		}
		if err != nil {
			return err
		}
	}
	w.Cut()
	return nil
}

// retained drops the rows that the channel has discarded, which are not worth listing in a record.
func retained(c *mvcc.ChannelState, w *series.Worker, rows series.Series) (series.Series, error) {
	if c.Discarded == nil {
		return rows, nil
	}
	return w.DropThrough(rows, c.Discarded.Last.Time)
}

// drafts is changes to several streams of a state.
type drafts struct {
	state *mvcc.State
	open  map[catalog.ID]*mvcc.Draft
}

// of returns nil for a stream that has been dropped or emptied since a record of the catalog's log.
func (all *drafts) of(stream catalog.ID, since uint64) *mvcc.Draft {
	c := all.state.Content(stream)
	if c == nil || c.Def.Stream == nil || VersionsOf(all.state, stream).Created > since {
		return nil
	}
	if all.open[stream] == nil {
		all.open[stream] = c.Draft()
	}
	return all.open[stream]
}

// reviseReadings commits a change to what the node has of a partition, which it then holds as told.
func (r *Partitions) reviseReadings(partition int, after Progress, mustSeal bool, change func(*drafts) error) error {
	return r.revise(mustSeal, func(all *drafts) error {
		all.state.Position = PositionOf(all.state).with(partition, after)
		return change(all)
	})
}

func (r *Replica) revise(mustSeal bool, change func(*drafts) error) error {
	return r.follow(func(next *mvcc.State, grown map[catalog.ID]mvcc.Growth) error {
		all := drafts{next, map[catalog.ID]*mvcc.Draft{}}
		if err := change(&all); err != nil {
			return err
		}
		for id, d := range all.open {
			next.Contents, grown[id] = next.Contents.Set(nil, uint32(id), d.Finish()), mvcc.Growth{Bytes: max(d.Memory, d.Volume, 1), MustSeal: mustSeal}
		}
		return nil
	})
}

// catalogOf returns the number of the catalog's record that a partition's image needs.
func catalogOf(record []byte) uint64 { return uint64((&block.Input{Data: record}).Int()) }

func (all *drafts) replay(c change) error {
	in := block.Input{Data: c.sections}
	for len(in.Data) > 0 {
		d, section := all.of(catalog.ID(in.Uint()), c.since), in.Bytes()
		if d == nil {
			continue
		}
		if err := d.EachPart(section, channelReplay{d}.apply); err != nil {
			return err
		}
	}
	return in.Err()
}

type channelReplay struct{ *mvcc.Draft }

func (d channelReplay) apply(w *series.Worker, follows uint32, encoded []byte, removed, added series.Rows) error {
	in := block.Input{Data: encoded}
	var channel *mvcc.ChannelState
	if follows == channelStateFollows {
		channel = mvcc.ReadChannelState(&in, d.Def.Relation)
	} else {
		channel = &mvcc.ChannelState{Key: mvcc.ReadKey(&in, d.Def.Relation)}
	}
	if err := in.Err(); err != nil {
		return err
	}
	id := d.Def.Registry.Register(channel.Key, math.MaxInt)
	if d.AddChannel(id); follows == channelKeyFollows {
		return d.Apply(w, uint32(id), removed, added, d.Parts.Get(uint32(id)).Channel)
	}
	rows, err := retained(channel, w, d.Rows(uint32(id)))
	if err != nil {
		return err
	}
	d.Set(uint32(id), rows, channel)
	return d.Apply(w, uint32(id), removed, added, channel)
}
