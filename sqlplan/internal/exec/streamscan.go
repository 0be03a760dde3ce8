package exec

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// Extent is the channels and the times, inclusive, that a stream's scan covers.
type Extent struct {
	Channels []archive.Channel
	From, To int64
	// Start is as in archive.ScanSpec. A channel that would never start is not among Channels.
	Start func(archive.Channel) int64
}

// Within returns the part of the extent in [from, to].
func (e Extent) Within(from, to int64) Extent {
	e.From, e.To = max(e.From, from), min(e.To, to)
	return e
}

func (e Extent) spec(columns []int) archive.ScanSpec {
	return archive.ScanSpec{Columns: columns, Channels: e.Channels, From: e.From, To: e.To, Start: e.Start}
}

// Empty reports whether the extent has no channel or no time.
func (e Extent) Empty() bool { return len(e.Channels) == 0 || e.From > e.To }

// StreamScan reads a stream's readings. It ignores Scan.Window.
type StreamScan struct {
	*scanner
	times []timeLimit
	// channelTest is over keyColumns, which are at keyAt in a channel's key.
	channelTest *eval.Program
	keyColumns  []plan.Column
	keyAt       []int
	// key is set if the conditions fix every key column.
	key *Programs
	// allKeys holds keyColumns of every channel, once needed.
	allKeys *vector.Batch
}

type timeLimit struct {
	op    plan.CompareOp
	value *eval.Program
}

// NewStreamScan prepares the scan of a stream, with the node's columns and conditions.
func (b *Builder) NewStreamScan(n *physical.Scan) (*StreamScan, error) {
	return b.newStreamScan(n, nil)
}

func (b *Builder) newStreamScan(n *physical.Scan, summarize summarizeFunc) (_ *StreamScan, err error) {
	s := &StreamScan{}
	for _, cond := range n.Times {
		bound, _ := physical.BoundOf(n.Scan, cond)
		value, err := b.Compile(bound.Value, nil)
		if err != nil {
			return nil, err
		}
		s.times = append(s.times, timeLimit{op: bound.Op, value: value})
	}
	if n.Key != nil {
		if s.key, err = b.CompileAll(n.Key, nil); err != nil {
			return nil, err
		}
	}
	if len(n.Channels) > 0 {
		s.keyColumns = plan.UsedColumns(n.Output, n.Channels)
		for _, c := range s.keyColumns {
			s.keyAt = append(s.keyAt, physical.KeyPosition(n.Scan, c.Ref()))
		}
		if s.channelTest, err = b.Compile(plan.AllOf(n.Channels), s.keyColumns); err != nil {
			return nil, err
		}
	}
	s.scanner, err = b.newScanner(n, summarize)
	return s, err
}

// Newest returns how many of each channel's last readings are enough in this run, or 0 if all are needed.
func (s *StreamScan) Newest() int {
	if s.filters.newest != nil {
		return *s.filters.newest
	}
	return s.node.Newest
}

// Extent returns what the conditions leave, for the current outer rows.
func (s *StreamScan) Extent() (_ Extent, err error) {
	extent := Extent{From: catalog.Always, To: catalog.Forever}
	if extent.Channels, err = s.channels(); err != nil || len(extent.Channels) == 0 {
		return extent, err
	}
	if start := s.node.Start; start != nil {
		extent.Start = func(channel archive.Channel) int64 { return start(uint32(channel.ID)) }
		if never := func(channel archive.Channel) bool { return start(uint32(channel.ID)) == catalog.Forever }; slices.ContainsFunc(extent.Channels, never) {
			extent.Channels = slices.DeleteFunc(slices.Clone(extent.Channels), never)
		}
	}
	for _, limit := range s.times {
		value, err := limit.value.Value()
		t := value.Int()
		if err != nil || value.IsNull() || limit.op == plan.Lt && t == catalog.Always || limit.op == plan.Gt && t == catalog.Forever {
			return Extent{From: catalog.Forever, To: catalog.Always}, err
		}
		switch limit.op {
		case plan.Lt:
			extent.To = min(extent.To, t-1)
		case plan.Le:
			extent.To = min(extent.To, t)
		case plan.Gt:
			extent.From = max(extent.From, t+1)
		case plan.Ge:
			extent.From = max(extent.From, t)
		default:
			extent = extent.Within(t, t)
		}
	}
	for _, narrow := range s.filters.narrow {
		extent = narrow(extent)
	}
	return extent, nil
}

func (s *StreamScan) channels() ([]archive.Channel, error) {
	var (
		snapshot, stream = s.b.Snapshot, s.node.Relation
		channels         []archive.Channel
		keys             *vector.Batch
	)
	some := s.b.slice
	if some == nil && s.b.Only != nil {
		some = &s.b.Only
	}
	switch {
	case s.filters.channels != nil:
		return s.filters.channels(), nil
	case some != nil && s.channelTest == nil:
		return *some, nil
	case some != nil:
		channels = *some
		keys = ChannelKeys(channels, s.keyColumns, s.keyAt)
	case s.channelTest == nil:
		return snapshot.Channels(stream), nil
	case s.key != nil:
		key, err := keyValues(s.key)
		if key == nil {
			return nil, err
		}
		if channel, ok := snapshot.Channel(stream, key); ok {
			channels = []archive.Channel{channel}
		}
		keys = ChannelKeys(channels, s.keyColumns, s.keyAt)
	default:
		if channels = snapshot.Channels(stream); s.allKeys == nil {
			s.allKeys = ChannelKeys(channels, s.keyColumns, s.keyAt)
		}
		keys = s.allKeys
	}
	rows, err := s.channelTest.Select(keys)
	return lists.Pick(nil, channels, rows), err
}

// ChannelKeys returns a batch of the columns at the given places in the channels' keys.
func ChannelKeys(channels []archive.Channel, columns []plan.Column, at []int) *vector.Batch {
	keys := NewBatch(columns)
	for i, v := range keys.Cols {
		v.Resize(len(channels))
		for row, channel := range channels {
			v.Set(row, channel.Key[at[i]])
		}
	}
	keys.Len = len(channels)
	return keys
}

// Run implements Operator.
func (s *StreamScan) Run(sinks []Sink) error {
	extent, err := s.Extent()
	if err != nil || extent.Empty() {
		return err
	}
	if newest := s.Newest(); newest > 0 && (len(s.conds) == 0 || s.assumptionHolds() && s.workers[0].lean == nil) &&
		int64(newest) <= s.b.Snapshot.RowCount(s.node.Relation)/int64(4*len(s.b.Snapshot.Channels(s.node.Relation))) {
		return s.readNewest(extent, newest, sinks[0])
	}
	scan, err := s.b.Snapshot.Scan(s.node.Relation, extent.spec(s.source))
	if err != nil {
		return err
	}
	return s.run(scan, sinks)
}

// readNewest gives each channel's last n readings in the extent.
func (s *StreamScan) readNewest(extent Extent, n int, sink Sink) error {
	stream := s.node.Relation
	columns, spec := append(slices.Clone(s.source), stream.Stream.Time), extent.spec(nil)
	readings := NewBatch(append(slices.Clip(s.read), plan.Column{Type: stream.Columns[stream.Stream.Time].Type}))
	var kept []int32
	var gatherer Gatherer
	for i, channel := range extent.Channels {
		first, from := readings.Len, spec.FromOf(channel)
		if err := s.b.Snapshot.AppendLast(readings, stream, channel.ID, extent.To, int64(n), columns); err != nil {
			return err
		}
		for row := first; row < readings.Len; row++ {
			if readings.Cols[len(s.source)].Ints[row] >= from {
				kept = append(kept, int32(row))
			}
		}
		if readings.Len < vector.BatchRows && i+1 < len(extent.Channels) {
			continue
		}
		out := &vector.Batch{Cols: readings.Cols[:len(s.node.Emit)], Len: readings.Len}
		if err := gatherer.Pass(out, kept, func(batch *vector.Batch) error { return s.b.Emit(batch, sink) }); err != nil {
			return err
		}
		readings.Reset()
		kept = kept[:0]
	}
	return s.b.Err()
}
