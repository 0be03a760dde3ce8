package threeval

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/rollup"
	"lacuna/sqlplan/internal/streamview"
	"lacuna/sqlplan/internal/witness"
)

// rollupScan reads the buckets of a roll-up that start in the window, each with the bounds that it was stored with.
//
// Unwatched time is not stored, since a channel that joins a group changes it for all earlier buckets.
// It comes from the root stream, as if that were scanned over the same buckets.
type rollupScan struct {
	*builder
	*rollup.Reader
	node *plan.Scan
	view *streamview.View
	// chooser says which channels and times the conditions leave.
	chooser *exec.StreamScan
	// columns are the store's that are read: the key, the time, the state, and then the parts of
	// each value. Places has, for each of node's, where it or its estimate is among them.
	columns, places []int

	// root makes the rows of unwatched time. Its last columns are the key and the time.
	root *unwatchedScan
	// inTime applies the conditions on time to those rows.
	inTime rowFunc
	// groups is what this run knows of each group beyond its buckets, by key. Group is the last row's.
	groups map[string]*rollupGroup
	group  *rollupGroup
	// marked is whether any group has unwatched time.
	marked bool
	key    []byte
	// merger, if set, is given the buckets first.
	merger *bucketMerger
}

type rollupGroup struct {
	key       []types.Value
	channel   *streamview.Channel // nil unless channel_stats is read
	unwatched []unwatchedBuckets
}

// unwatchedBuckets are those that start in [first, last].
type unwatchedBuckets struct {
	first, last int64
	blame       nullsem.Blame
}

func (b unwatchedBuckets) holds(start int64) bool { return b.first <= start && start <= b.last }

func (b *builder) rollupScan(n *plan.Scan) (relation, error) {
	_, rel, err := b.newRollupScan(n)
	return rel, err
}

func (b *builder) newRollupScan(n *plan.Scan) (_ *rollupScan, _ relation, err error) {
	rest, plain := lists.Split(plan.Conjuncts(n.Filter...), func(cond plan.Expr) bool { return b.isDoubtful(cond) || plan.CallsHistory(cond) })
	s := &rollupScan{builder: b, node: plan.Edit(n, func(c *plan.Scan) { c.Filter = plain })}
	access := physical.NewRollupScan(s.node)
	if s.Reader, err = rollup.NewReader(b.Builder, n.Rollup); err != nil {
		return nil, relation{}, err
	}
	if s.view, err = b.state.views.Of(b.Builder, n); err != nil {
		return nil, relation{}, err
	}
	if s.chooser, err = b.NewStreamScan(access.Chosen); err != nil {
		return nil, relation{}, err
	}
	if err := s.planRoot(access, len(rest) > 0); err != nil {
		return nil, relation{}, err
	}
	s.planColumns()
	rel := b.serial(n.Output, s.run)
	if rest = append(access.Residual, rest...); len(rest) > 0 {
		rel, err = b.filter(rel, plan.AllOf(rest))
	}
	return s, rel, err
}

func (s *rollupScan) planColumns() {
	for column := range s.State() + 1 {
		s.columns = append(s.columns, column)
	}
	for _, source := range s.node.Source {
		if s.ValueOf(source) < 0 {
			s.places = append(s.places, s.Column(source, 0))
			continue
		}
		s.places = append(s.places, len(s.columns))
		for part := rollup.Estimate; part <= rollup.Flags; part++ {
			s.columns = append(s.columns, s.Column(source, part))
		}
	}
}

// planRoot prepares root. If more conditions are to come, they may yet ask for a stranger.
func (s *rollupScan) planRoot(access *physical.RollupScan, moreConditions bool) (err error) {
	b, n := s.builder, physical.RootScan(s.node)
	n.Filter, n.Window = access.Chosen.Channels, new(*n.Window)
	for _, source := range append(slices.Clip(s.RootKey), s.Root.Stream.Time) {
		n.Output, n.Source = append(n.Output, b.state.ids.NewColumn("place", s.Root.Columns[source].Type)), append(n.Source, source)
	}
	scan := &streamScan{builder: b, node: n}
	if scan.View, err = b.state.views.Of(b.Builder, n); err != nil {
		return err
	}
	// Buckets are chosen by their starts, alike on all channels.
	scan.Slack = 0
	if scan.From, scan.To = s.Times(s.view.From, s.view.To); s.view.Open {
		scan.To = s.view.To
	}
	if scan.From > s.view.To && s.view.From <= s.view.To && !s.view.Buckets {
		// With no row, it would look like an all-clear.
		return sqlerr.Unsupported("a history window in which no bucket of %q starts", s.Relation.Name).
			WithHint("Make the window at least a bucket long, or ask the stream %s.", ast.QuoteIdent(s.Root.Name))
	}
	if scan.extent, err = b.NewStreamScan(physical.NewScan(n)); err != nil {
		return err
	}
	judged, aboutKey := s.Frail, len(s.Channels.Filter) > 0
	for i, source := range s.node.Source {
		tested := b.state.tested.Any(s.node.Output[i])
		if value := s.ValueOf(source); value >= 0 {
			judged = judged || tested || s.Values[value].Decided
		} else if source != s.Relation.Stream.Time {
			aboutKey = aboutKey || tested
		}
	}
	s.root = &unwatchedScan{
		streamScan: scan, above: wants{phantoms: b.wants.phantoms || judged, strangers: b.wants.strangers || b.wants.phantoms && moreConditions},
		conds: n.Filter, named: witness.NamedBy(n, b.Value), aboutChannels: aboutKey || judged && len(s.RootKey) > 0,
		pinsChannel: physical.PartitioningOf(n).DeterminesChannel(nil),
	}
	wanted := b.wants.phantoms
	inTime, err := b.filterFunc(plan.AllOf(access.Chosen.Times), s.node.Output)
	s.inTime = func(row nullsem.Row, emit rowSink) error {
		if row.IsPhantom() && !wanted {
			return nil
		}
		return inTime(row, emit)
	}
	return err
}

func (s *rollupScan) run(out *writer) error {
	s.groups, s.group, s.marked = map[string]*rollupGroup{}, nil, false
	extent, err := s.chooser.Extent()
	if extent = extent.Within(s.view.From, s.view.To); err != nil || s.root.From > s.view.To {
		return err
	}
	if err := s.root.emitUnwatched(func(row nullsem.Row) error { return s.emitLoose(row, out) }); err != nil || extent.Empty() {
		return err
	}
	groups, err := s.Assess(extent.Channels)
	if err != nil {
		return err
	}
	for _, g := range groups {
		if err := s.emitUnserved(g, out); err != nil {
			return err
		}
	}
	request := rollup.Request{From: extent.From, To: extent.To, Columns: s.columns, History: true, Present: s.view.Present, Open: s.view.Open, End: s.view.To}
	if s.state.WantsStats {
		request.Covered = func(g *rollup.Group, readings rollup.Coverage) {
			expected := nullsem.Exactly(readings.Due)
			if !readings.Known {
				expected.Max = nullsem.Unbounded
			}
			s.groupOf(g.Key).channel = s.view.Summed(g.Key, s.root.Channel(g.Members[0]), readings.Received, expected)
		}
	}
	return s.Read(groups, request, func(batch *vector.Batch) error { return s.emitBuckets(batch, out) })
}

func (s *rollupScan) groupOf(key []types.Value) *rollupGroup {
	s.key = s.key[:0]
	for _, v := range key {
		s.key = v.AppendKey(s.key)
	}
	g := s.groups[string(s.key)]
	if g == nil {
		g = &rollupGroup{key: slices.Clone(key)}
		s.groups[string(s.key)] = g
	}
	return g
}

// groupAt returns the group of a batch's row.
func (s *rollupScan) groupAt(batch *vector.Batch, i int) *rollupGroup {
	same := s.group != nil
	for part := 0; part < s.Time() && same; part++ {
		same = types.Compare(s.group.key[part], batch.Cols[part].Value(i)) == 0
	}
	if !same {
		s.group = s.groupOf((&vector.Batch{Cols: batch.Cols[:s.Time()]}).Row(i, nil))
	}
	return s.group
}

// emitLoose turns any number of the root's readings, at unknown times, into any number of buckets of which nothing is known.
func (s *rollupScan) emitLoose(readings nullsem.Row, out *writer) error {
	place := readings.Values[len(readings.Values)-s.State():]
	key, times := place[:s.Time()], nullsem.Narrow(place[s.Time()], readings.Present)
	buckets := unwatchedBuckets{first: catalog.Always, last: min(s.view.To, times.High.Int()), blame: readings.UnwatchedBlame()}
	starts := nullsem.Range(types.Null, types.NewInt(buckets.last))
	if !times.Low.IsNull() {
		buckets.first = max(s.view.From, s.Start(times.Low.Int()))
		starts.Low = types.NewInt(buckets.first)
	}
	if buckets.first > buckets.last {
		return nil
	}
	if readings.IsPhantom() && !readings.IsStranger() && nullsem.AllExact(key) {
		g := s.groupOf(nullsem.ShownValues(key, nil))
		g.unwatched, s.marked = append(g.unwatched, buckets), true
	}
	values := make([]nullsem.Value, len(s.places))
	for c, at := range s.places {
		switch {
		case at < s.Time():
			values[c] = key[at]
		case at == s.Time():
			values[c] = nullsem.Unknown(starts)
		default:
			values[c] = nullsem.AnyValue(s.node.Output[c].Type)
		}
	}
	return s.inTime(readings.WithValues(values), func(row nullsem.Row) error {
		if s.merger != nil {
			s.merger.allMixed = true
		}
		return out.row(row)
	})
}

func (s *rollupScan) emitUnserved(g *rollup.Group, out *writer) error {
	for i := 0; g.Unserved && i < len(g.Members); i++ {
		if s.builder.Snapshot.Unserved(s.Root, g.Members[i].ID) == nil {
			continue
		}
		channel, gap := s.root.Channel(g.Members[i]), archive.Gap{Max: nullsem.Unbounded, First: s.root.From, Last: s.root.To, Reason: archive.GapUnserved}
		if err := s.root.checkServed(channel, gap); err != nil {
			return err
		}
		row := s.root.unwatchedRow(nullsem.ExactValues(channel.Key), timeIn(gap), gap)
		row.Blame = channel.Blame(gap.First)
		return s.emitLoose(row, out)
	}
	return nil
}

func isSure(state int64) bool { return state&^rollup.Received == rollup.Possible }

func (s *rollupScan) emitBuckets(batch *vector.Batch, out *writer) error {
	sure := &vector.Batch{Len: batch.Len, Cols: make([]*vector.Vector, len(s.places))}
	for c, at := range s.places {
		sure.Cols[c] = batch.Cols[at]
	}
	states := batch.Cols[s.State()].Ints
	if s.merger != nil {
		return s.merger.take(batch, sure, out)
	} else if !s.marked && !slices.ContainsFunc(states, func(state int64) bool { return !isSure(state) }) {
		return out.rows(sure)
	}
	defer out.settle()
	for i, state := range states {
		var err error
		switch {
		case state&rollup.Possible == 0:
		case isSure(state) && !s.marked:
			err = out.rowOf(sure, i)
		default:
			err = out.row(s.bucketAt(batch, i))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *rollupScan) bucketAt(batch *vector.Batch, i int) nullsem.Row {
	row, start := nullsem.SureRow(make([]nullsem.Value, len(s.places))), batch.Cols[s.Time()].Ints[i]
	for c, at := range s.places {
		if parts := batch.Cols[at:]; at > s.State() {
			row.Values[c] = functions.FromParts(parts[0].Value(i), parts[1].Value(i), parts[2].Value(i), parts[3].Ints[i])
		} else {
			row.Values[c] = nullsem.Exact(parts[0].Value(i))
		}
	}
	if batch.Cols[s.State()].Ints[i]&rollup.Perhaps != 0 {
		row.Present = nullsem.Perhaps()
	}
	g := s.groupAt(batch, i)
	if g.channel != nil && !row.IsSure() {
		row.Blame = g.channel.Blame(start)
	}
	for _, buckets := range g.unwatched {
		if buckets.holds(start) {
			row = s.withMarks(row, buckets.blame)
		}
	}
	return row
}

// withMarks adds to a bucket what readings in unwatched time could make of it.
func (s *rollupScan) withMarks(row nullsem.Row, blame nullsem.Blame) nullsem.Row {
	var wider []nullsem.Wider
	for c, source := range s.node.Source {
		value := s.ValueOf(source)
		if value < 0 {
			continue
		}
		t, known := s.node.Output[c].Type, row.Values[c].Bounds()
		bounds := nullsem.Anything().UpToNaN(t)
		switch trend := s.Values[value].WithReadings; {
		case known.OrNull:
		case trend == builtin.Rises:
			bounds.Low, bounds.OrNull = known.Low, false
		case trend == builtin.Falls:
			bounds.High, bounds.OrNull = known.High, false
		}
		if t.Is(types.Bool) {
			bounds = bounds.Intersect(nullsem.AnyTruth())
		}
		if v := nullsem.Unknown(bounds); nullsem.Differs(v, row.Values[c]) {
			wider = append(wider, nullsem.Wider{At: c, Value: v, Decided: s.Values[value].Decided})
		}
	}
	if row = row.WithWider(wider, blame); s.Frail {
		return row.AsFrail(blame)
	}
	return row
}
