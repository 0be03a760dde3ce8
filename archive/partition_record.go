package archive

import (
	"math"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
)

// A record of a partition's log holds the number of the catalog's record under which it was
// written, and then sections like the records of the local log. Channel ids differ from node to
// node, so in place of one a section says which of these follows.
const (
	channelKeyFollows = iota
	channelStateFollows
)

// encodePartitions returns, by partition, the records that turn the readings of before into those of next.
func (m *member) encodePartitions(before, next *state) (map[int][]byte, error) {
	records := map[int][]byte{}
	for stream := range trie.Diff(before.contents, next.contents) {
		id, changed := catalog.ID(stream.Key), map[int][]trie.Change[part]{}
		for diff := range trie.Diff(stream.Old.parts, stream.New.parts) {
			if !diff.Old.sameVersion(diff.New) {
				partition := m.partitionOf(id, diff.New.channel)
				changed[partition] = append(changed[partition], diff)
			}
		}
		for partition, diffs := range changed {
			record := records[partition]
			if record == nil {
				record = claimRecord(before)
			}
			err := encodeChannels(stream.New.def, diffs, func(section []byte) {
				record = block.AppendBytes(block.AppendCount(record, int(id)), section)
			})
			if err != nil {
				return nil, err
			}
			records[partition] = record
		}
	}
	return records, nil
}

// claimRecord changes nothing. It moves the log's end, so that a former owner can add no more.
func claimRecord(s *state) []byte { return encodeInts(int64(s.place.catalog)) }

func encodeChannels(def *definition, diffs []trie.Change[part], emit func(section []byte)) (err error) {
	w := newRecordWriter(def, emit)
	defer w.release()
	for _, diff := range diffs {
		old, channel := diff.Old.series(), diff.New.channel
		if channel == diff.Old.state() {
			err = w.add(channelKeyFollows, appendValues(nil, channel.key), old, diff.New.rows)
		} else if old, err = channel.retained(w.worker, old); err == nil {
			err = w.add(channelStateFollows, channel.encode(), old, diff.New.rows)
		}
		if err != nil {
			return err
		}
	}
	w.cut()
	return nil
}

// retained drops the rows that the channel has discarded, which are not worth listing in a record.
func (c *channelState) retained(w *series.Worker, rows series.Series) (series.Series, error) {
	if c.discarded == nil {
		return rows, nil
	}
	return w.DropThrough(rows, c.discarded.Last.Time)
}

// drafts is changes to several streams of a state.
type drafts struct {
	state *state
	open  map[catalog.ID]*draft
}

// of returns nil for a stream that has been dropped or emptied since a record of the catalog's log.
func (all *drafts) of(stream catalog.ID, since uint64) *draft {
	c := all.state.content(stream)
	if c == nil || c.def.stream == nil || all.state.stamp(stream).born > since {
		return nil
	}
	if all.open[stream] == nil {
		all.open[stream] = c.draft()
	}
	return all.open[stream]
}

// reviseReadings commits a change to what the node has of a partition, which it then holds as told.
func (m *member) reviseReadings(partition int, after holding, mustSeal bool, change func(*drafts) error) error {
	return m.archive.revise(func(next *state, grown map[catalog.ID]growth) error {
		all := drafts{next, map[catalog.ID]*draft{}}
		if err := change(&all); err != nil {
			return err
		}
		for id, d := range all.open {
			next.contents, grown[id] = next.contents.Set(nil, uint32(id), d.finish()), growth{max(d.memory, d.volume, 1), mustSeal}
		}
		next.place = next.place.with(partition, after)
		return nil
	})
}

// catalogOf returns the number of the catalog's record that a partition's record needs.
func catalogOf(record []byte) uint64 { return uint64((&block.Input{Data: record}).Int()) }

func (all *drafts) replay(record []byte) error {
	in := block.Input{Data: record}
	for since := uint64(in.Int()); len(in.Data) > 0; {
		d, section := all.of(catalog.ID(in.Uint()), since), in.Bytes()
		if d == nil {
			continue
		}
		if err := d.eachPart(section, d.replayChannel); err != nil {
			return err
		}
	}
	return in.Err()
}

func (d *draft) replayChannel(w *series.Worker, follows uint32, encoded []byte, removed, added series.Rows) error {
	in := block.Input{Data: encoded}
	var channel *channelState
	if follows == channelStateFollows {
		channel = readChannelState(&in, d.def.relation)
	} else {
		channel = &channelState{key: readKey(&in, d.def.relation)}
	}
	if err := in.Err(); err != nil {
		return err
	}
	id := d.def.registry.register(channel.key, math.MaxInt)
	if d.list(id); follows == channelKeyFollows {
		return d.apply(w, uint32(id), removed, added, d.parts.Get(uint32(id)).channel)
	}
	rows, err := channel.retained(w, d.rows(uint32(id)))
	if err != nil {
		return err
	}
	d.set(uint32(id), rows, channel)
	return d.apply(w, uint32(id), removed, added, channel)
}
