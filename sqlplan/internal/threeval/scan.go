package threeval

import (
	"slices"
	"sync"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/streamview"
)

// streamScan reads a stream's slots: its readings, and the gaps between them.
type streamScan struct {
	*builder
	*streamview.View
	node *plan.Scan
	// whole is node's stored columns, with the key, time, sequence and what marks need, and
	// only the conditions that no unknown touches.
	whole *plan.Scan
	// extent says which channels and times those conditions leave.
	extent *exec.StreamScan
	// generic holds, by column, the unknown that all generic rows share where their bounds are alike.
	generic      []nullsem.Value
	limits       []nullsem.Limits
	declarations *streamview.Declarations
	// marks has the measures with an unknown_when.
	marks map[int]mark
	// sieve is the scan's filter, if a row with wider bounds passes it wherever a narrower one does.
	sieve rowFunc
	// known has, for each measure, the known values around the last NULL that isSlot met.
	known map[int]knownTimes
	// gapsSeen counts the gaps of this run.
	gapsSeen int
	// lacksNothing is whether the summaries show that each reading of this run has all its values.
	lacksNothing bool
	// held has the starts of this run's channels whose windows are held back.
	held map[archive.ChannelID]int64
	// forgets is whether the view need not keep the channels, since no other scan and no row of unwatched time can meet them.
	forgets bool
	// census is set if the run is of one slice of the channels.
	census *gapCensus
	slice  int
	// folder, if set, is offered each gap before it becomes a row.
	folder *gapFolder
	skips  skipper
}

// scan also returns the operator, if the relation is a stream.
func (b *builder) scan(n *plan.Scan) (rel relation, s *streamScan, err error) {
	doubtful, plain := lists.Split(n.Filter, b.isDoubtful)
	bare := plan.Edit(n, func(c *plan.Scan) { c.Filter = plain })
	if n.Relation.Stream == nil {
		rel, err = b.build(bare)
	} else {
		if s, err = b.newStreamScan(bare); err == nil {
			s.skips.tests = b.state.channelTests[n]
			rel, err = s.slots()
		}
	}
	if err == nil && len(doubtful) > 0 {
		rel, err = b.filter(rel, plan.AllOf(doubtful))
	}
	return rel, s, err
}

func (b *builder) newStreamScan(n *plan.Scan) (s *streamScan, err error) {
	s = &streamScan{builder: b, node: n, generic: make([]nullsem.Value, len(n.Source)), limits: make([]nullsem.Limits, len(n.Source))}
	if s.View, err = b.state.views.Of(b.Builder, n); err != nil {
		return nil, err
	}
	s.planWhole()
	if err := s.bindMarks(); err != nil {
		return nil, err
	}
	if s.declarations = s.Declarations(n.Source); s.hasConstantBounds() {
		s.folder = b.wants.folder
	}
	s.extent, err = b.NewStreamScan(physical.NewScan(s.whole))
	return s, err
}

func (s *streamScan) slots() (relation, error) {
	b, n := s.builder, s.node
	s.forgets = !b.state.RelatesSlots && !b.wants.phantoms
	if !n.ReadsSlotsInOrder() {
		return s.unordered()
	}
	slots := b.serial(n.Output, s.inOrder)
	if len(n.Filter) == 0 {
		return slots, nil
	}
	return b.filter(slots, plan.AllOf(n.Filter))
}

func (s *streamScan) planWhole() {
	whole, known := &plan.Scan{Relation: s.Relation, Output: slices.Clone(s.node.Output), Source: slices.Clone(s.node.Source)}, plan.ColumnSet{}
	s.whole = whole
	for _, source := range append([]int{s.Stream.Time, s.Stream.Sequence}, s.Stream.Key...) {
		if source >= 0 {
			s.read(source)
		}
	}
	for i, column := range whole.Output {
		if !s.Stream.IsMeasure(whole.Source[i]) {
			known[column.ID] = column
		}
	}
	for _, cond := range s.node.Filter {
		free := plan.FreeColumns(cond)
		if !plan.CallsHistory(cond) && !slices.ContainsFunc(s.node.Output, func(c plan.Column) bool { return free.Has(c.ID) && !known.Has(c.ID) }) {
			whole.Filter = append(whole.Filter, cond)
		}
	}
}

// position returns where a column of the relation is among the whole scan's.
func (s *streamScan) position(source int) int { return slices.Index(s.whole.Source, source) }

// unordered reads complete readings with a plain scan. The gaps, and the readings
// that lack a value, are found apart, mostly from summaries.
func (s *streamScan) unordered() (relation, error) {
	time := s.whole.Output[s.position(s.Stream.Time)]
	inWindow := []plan.Expr{
		&plan.Compare{Op: plan.Ge, Left: time.Ref(), Right: constant(types.NewInt(s.Earliest()), time.Type)},
		&plan.Compare{Op: plan.Le, Left: time.Ref(), Right: constant(types.NewInt(s.To), time.Type)},
	}
	complete, lacking := *s.whole, *s.whole
	if s.prepareSkipping() || s.Slack > 0 {
		s.held = map[archive.ChannelID]int64{}
		complete.Start, lacking.Start = s.startOf, s.startOf
	}
	lacks, has := s.lackTests()
	complete.Filter = slices.Concat(inWindow, has, plainExprs(s.node.Filter))
	if len(has) > 0 && s.FastPaths {
		s.Builder = s.Assuming(has, &s.lacksNothing)
	}
	var incomplete exec.Operator
	test, err := s.filterFunc(plan.AllOf(s.node.Filter), s.node.Output)
	if len(s.node.Filter) > len(s.whole.Filter) && !slices.ContainsFunc(s.node.Filter, func(e plan.Expr) bool { return plan.CallsHistory(e) || ownArguments(e, s.node.Output) == nil }) {
		s.sieve = test
	}
	if err == nil && len(lacks) > 0 {
		lacking.Filter = slices.Concat(inWindow, s.whole.Filter, []plan.Expr{&plan.Or{Terms: lacks}})
		// The summaries nearly always show that it need not run.
		build := sync.OnceValues(func() (exec.Operator, error) { return s.buildSure(&lacking) })
		incomplete = exec.OperatorFunc(func(sinks []exec.Sink) error {
			op, err := build()
			if err != nil {
				return err
			}
			return op.Run(sinks)
		})
	}
	return relation{
		sure:    &plan.Project{Input: &complete, Output: s.node.Output, Exprs: plan.Refs(s.node.Output)},
		upfront: true,
		open: func(emit rowSink) error {
			return s.doubtfulRows(incomplete, func(row nullsem.Row) error { return test(row, emit) })
		},
	}, err
}

// startOf is for the readings, which are scanned after the gaps have been found.
func (s *streamScan) startOf(channel uint32) int64 {
	if s.isSkipped(archive.ChannelID(channel)) {
		return catalog.Forever
	}
	if start, ok := s.held[archive.ChannelID(channel)]; ok {
		return start
	}
	return s.From
}

func (s *streamScan) doubtfulRows(incomplete exec.Operator, emit rowSink) error {
	s.lacksNothing = false
	extent, err := s.extent.Extent()
	if extent = extent.Within(s.Earliest(), s.To); err != nil || extent.Empty() {
		return err
	}
	mayLack, err := s.emitGaps(extent, emit)
	if s.lacksNothing = err == nil && !mayLack; err != nil || !mayLack || incomplete == nil {
		return err
	}
	key := make([]types.Value, len(s.Stream.Key))
	return incomplete.Run([]exec.Sink{func(batch *vector.Batch) error {
		for i := range batch.Len {
			for k, source := range s.Stream.Key {
				key[k] = batch.Cols[s.position(source)].Value(i)
			}
			channel, _ := s.Snapshot.Channel(s.Relation, key)
			row, err := s.readingRow(channel, batch, i)
			if err == nil {
				err = emit(row)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}})
}

// readingRow returns reading i of a batch of the whole scan's columns.
func (s *streamScan) readingRow(channel archive.Channel, batch *vector.Batch, i int) (nullsem.Row, error) {
	at := batch.Cols[s.position(s.Stream.Time)].Ints[i]
	row := nullsem.SureRow(make([]nullsem.Value, len(s.node.Source)))
	for c, source := range s.node.Source {
		v := batch.Cols[s.position(source)].Value(i)
		lacks, stored, err := s.lacks(batch, i, source, v)
		if err == nil && lacks && v.IsNull() {
			lacks, err = s.isSlot(channel.ID, source, at)
		}
		if err != nil {
			return row, err
		}
		if row.Values[c] = nullsem.Exact(v); !lacks {
			continue
		}
		viewed := s.Channel(channel)
		if s.ByRows && viewed.From == s.From {
			// With no gap among its last slots, its window starts at the first of these readings.
			viewed.From = batch.Cols[s.position(s.Stream.Time)].Ints[0]
		}
		limits, err := s.declarations.Limits(viewed, source, at, at, "")
		if err != nil {
			return row, err
		}
		s.limits[c] = limits
		var id *slotID
		if s.Stream.Sequence >= 0 {
			id = &slotID{earliest: at, latest: at, number: batch.Cols[s.position(s.Stream.Sequence)].Ints[i], received: true}
		} else if s.Stream.Keyed {
			id = &slotID{earliest: at, latest: at, received: true}
		}
		row.Values[c] = s.identified(viewed, id, source, func() nullsem.Value { return limits.Lacking(at, stored) })
		row.Blame = viewed.Blame(at)
	}
	return row, s.state.memory.Resize(int64(len(s.state.unknowns)) * rowBytes(0))
}

// identified returns the same unknown each time that it is asked for one slot's column.
func (s *streamScan) identified(channel *streamview.Channel, id *slotID, column int, create func() nullsem.Value) nullsem.Value {
	if id == nil || s.state.unknowns == nil {
		return create()
	}
	key := slotColumn{stream: s.Relation.ID, channel: channel.ID, slotID: *id, column: column}
	v, ok := s.state.unknowns[key]
	if !ok {
		v = create()
		s.state.unknowns[key] = v
	}
	return v
}
