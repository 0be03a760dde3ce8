package threeval

import (
	"bytes"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/streamview"
)

// witnessedWindow runs a window over the rows that need no unwatched time. A call's result
// is then open wherever a row that such time could add, take away or change is within its reach.
func (b *builder) witnessedWindow(n *plan.Window) (relation, error) {
	if slices.ContainsFunc(n.Calls, func(c plan.WindowCall) bool {
		return slices.ContainsFunc(c.Args, plan.QueriesStream) || c.Filter != nil && plan.QueriesStream(c.Filter)
	}) {
		return b.build(b.withSubqueriesBelow(n))
	}
	input, err := b.buildWanting(b.wants.below(n.Input, b.state.tested.Judges(n)), n.Input)
	if err != nil {
		return relation{}, err
	}
	w := &windowWitness{builder: b, node: n, partition: placesOf(n.Partition, n.Input.Columns())}
	memory := b.NewMemory()
	rel, err := b.window(input.then(input.sure, func(row nullsem.Row, emit rowSink) error {
		if row.Unwatched != nil || hasNoPlace(row) {
			w.aside.Add(lists.Pick(nil, row.Widened().Values, w.partition), row)
		}
		if hasNoPlace(row) {
			return memory.Grow(rowBytes(len(row.Values)))
		}
		w.unordered = w.unordered || ranksByUnknowns(n, row)
		return emit(row)
	}), n, w.amendHeld)
	if err != nil {
		return relation{}, err
	}
	rows, err := b.source(rel)
	w.held.sure, w.heldMemory = exec.NewBatch(n.Columns()), b.NewMemory()
	return b.serial(n.Columns(), func(out *writer) error {
		defer memory.Release()
		return w.run(rows, out)
	}), err
}

func hasNoPlace(row nullsem.Row) bool {
	return row.IsPhantom() || streamview.BlamesAbsent(row) && !row.Count().IsExact()
}

// withSubqueriesBelow computes first the arguments that have subqueries, so that their marks are on the input's rows.
func (b *builder) withSubqueriesBelow(n *plan.Window) plan.Node {
	below := &plan.Project{Input: n.Input, Output: slices.Clone(n.Input.Columns()), Exprs: plan.Refs(n.Input.Columns())}
	lower := func(e plan.Expr) plan.Expr {
		if e == nil || !plan.QueriesStream(e) {
			return e
		}
		column := b.state.ids.NewColumn("argument", e.Type())
		below.Output, below.Exprs = append(below.Output, column), append(below.Exprs, e)
		return column.Ref()
	}
	window := &plan.Window{Input: below, Partition: n.Partition, Order: n.Order}
	for _, call := range n.Calls {
		call.Args, call.Filter = slices.Clone(call.Args), lower(call.Filter)
		for i, arg := range call.Args {
			call.Args[i] = lower(arg)
		}
		window.Calls = append(window.Calls, call)
	}
	return &plan.Project{Input: window, Output: n.Columns(), Exprs: plan.Refs(n.Columns())}
}

// windowWitness marks the results of a window. A second window over them finds, for
// each call, the sort keys of two rows beyond which it does not look.
type windowWitness struct {
	*builder
	node      *plan.Window
	partition []int
	aside     nullsem.RowIndex
	// unordered is whether the rows are ranked by unknowns. They then have no edges, and every rival reaches them.
	unordered bool

	// held has the window's rows for the current partitions, if any row was set aside.
	held       stored
	heldBytes  int64
	heldMemory *exec.Memory
	out        *writer

	// The rest is set when first needed.
	edged source
	order []nullsem.SortKey
	calls []callReach
	// current is the key of the partition that calls are about, if known.
	current []byte
	known   bool
}

type callReach struct {
	// reads lists the places of the values that it depends on.
	reads []int
	// low and high are where its edges' sort keys begin in a row of edged, or 0 if it has none.
	low, high int

	// For the current partition: the rows that could change it, and what they come to together.
	rivals []nullsem.Row
	all    upset
}

// upset is what some rivals could do to a call.
type upset struct {
	open, decided bool
	// grows is whether they can only add rows.
	grows bool
	blame nullsem.Blame
}

func (c *callReach) upsetBy(rivals []nullsem.Row) upset {
	u := upset{open: len(rivals) > 0, grows: true}
	for _, rival := range rivals {
		u.grows, u.blame = u.grows && hasNoPlace(rival), u.blame.Union(rival.UnwatchedBlame())
		u.decided = u.decided || !rival.IsPhantom() && (rival.IsFrail() || hasNoPlace(rival) ||
			slices.ContainsFunc(rival.Wider(), func(v nullsem.Wider) bool { return v.Decided && slices.Contains(c.reads, v.At) }))
	}
	return u
}

// run relies on the window's reading all its input before it gives a row.
func (w *windowWitness) run(rows source, out *writer) error {
	defer w.dropHeld()
	w.aside, w.out, w.known = nullsem.RowIndex{}, out, false
	err := rows.run(func(row nullsem.Row) error {
		if len(w.aside.Rows) == 0 {
			return out.emit(row)
		}
		w.held.doubtful = append(w.held.doubtful, row)
		return w.grow(rowBytes(len(row.Values)))
	}, func(batch *vector.Batch) error {
		if len(w.aside.Rows) == 0 {
			return out.rows(batch)
		}
		w.held.sure.AppendRange(batch, 0, batch.Len)
		return w.grow(exec.BatchBytes(batch))
	})
	if err != nil {
		return err
	}
	for _, row := range w.aside.Rows {
		if hasNoPlace(row) {
			if err := out.row(withUnknowns(row, w.node.Columns())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *windowWitness) grow(bytes int64) error {
	w.heldBytes += bytes
	return exec.MustFit(w.heldMemory, w.heldBytes)
}

func (w *windowWitness) dropHeld() {
	w.held.sure.Reset()
	w.held.doubtful, w.heldBytes = nil, 0
	w.heldMemory.Release()
}

// amendHeld passes on the rows of some whole partitions.
func (w *windowWitness) amendHeld() error {
	if len(w.aside.Rows) == 0 {
		return nil
	}
	defer w.dropHeld()
	if w.edged.op == nil {
		if err := w.planEdges(); err != nil {
			return err
		}
	}
	return w.edged.eachRow(func(row nullsem.Row) error { return w.out.row(w.marked(row)) })
}

func (w *windowWitness) planEdges() error {
	n, columns := w.node, w.node.Columns()
	replay := relation{
		sure: &exec.Feed{Output: columns, Run: func(sinks []exec.Sink) error { return w.Emit(w.held.sure, sinks[0]) }},
		open: func(emit rowSink) error { return emitAll(w.held.doubtful, emit) }, upfront: true,
	}
	edges := &plan.Window{Input: replay.sure, Partition: n.Partition, Order: n.Order}
	edge := func(name string, frame plan.Frame) int {
		at := len(columns) + len(edges.Calls)
		for _, key := range n.Order {
			// These take any type.
			f, _ := builtin.ResolveFunction("", name, []types.Type{key.Column.Type})
			edges.Calls = append(edges.Calls, plan.WindowCall{Output: w.state.ids.NewColumn("edge", key.Column.Type), Func: f, Args: []plan.Expr{key.Column.Ref()}, Frame: frame})
		}
		return at
	}
	w.order = rankKeys(n.Order, columns)
	for _, call := range n.Calls {
		terms := &plan.And{Terms: slices.Concat(call.Args, plan.Refs(n.Partition), plan.Refs(plan.SortColumns(n.Order)))}
		if call.Filter != nil {
			terms.Terms = append(terms.Terms, call.Filter)
		}
		reach, frame := callReach{reads: eval.Among(plan.FreeColumns(terms), columns)}, reachOf(call)
		if frame.Start.Kind != plan.UnboundedPreceding {
			reach.low = edge("last_value", plan.Frame{Unit: frame.Unit, End: frame.Start})
		}
		if frame.End.Kind != plan.UnboundedFollowing && !w.unordered {
			reach.high = edge("first_value", plan.Frame{Unit: frame.Unit, Start: frame.End, End: plan.Edge{Kind: plan.UnboundedFollowing}})
		}
		w.calls = append(w.calls, reach)
	}
	rel, err := w.window(replay, edges, func() error { return nil })
	if err == nil {
		w.edged, err = w.source(rel)
	}
	return err
}

// reachOf returns a frame that holds the current row, and every row that a call depends on.
func reachOf(call plan.WindowCall) plan.Frame {
	current, all := plan.Edge{Kind: plan.CurrentRow}, plan.Frame{End: plan.Edge{Kind: plan.UnboundedFollowing}}
	switch call.Func.Reach {
	case builtin.ReachOffset:
		offset, ok := constant(types.NewInt(1), types.Int8), true
		if len(call.Args) > 1 {
			offset, ok = call.Args[1].(*plan.Const)
		}
		switch {
		case !ok || offset.Value.IsNull() || offset.Value.Int() < 0:
			return all
		case call.Func.Direction < 0:
			return plan.Frame{Unit: plan.FrameRows, Start: plan.Edge{Kind: plan.Preceding, Offset: constant(offset.Value, types.Int8)}, End: current}
		}
		return plan.Frame{Unit: plan.FrameRows, Start: current, End: plan.Edge{Kind: plan.Following, Offset: constant(offset.Value, types.Int8)}}
	case builtin.ReachPrefix:
		return plan.Frame{Unit: plan.FrameRows, End: current}
	case builtin.ReachPartition:
		return all
	}
	frame := call.Frame
	if frame.Start.Kind == plan.Following {
		frame.Start = current
	}
	if frame.End.Kind == plan.Preceding {
		frame.End = current
	}
	return frame
}

// marked returns a row of edged as one of the window.
func (w *windowWitness) marked(row nullsem.Row) nullsem.Row {
	width := len(w.node.Input.Columns())
	// The windows leave on it the marks of their arguments.
	wider := slices.DeleteFunc(slices.Clone(row.Wider()), func(v nullsem.Wider) bool { return v.At >= width })
	w.enter(lists.Pick(nil, row.Values, w.partition))
	var blame nullsem.Blame
	for i := range w.calls {
		call := &w.calls[i]
		u := call.all
		if len(call.rivals) <= maxCompared && !row.IsWiderAt(call.reads...) {
			near, _ := lists.Split(call.rivals, func(rival nullsem.Row) bool { return w.reaches(row, call, rival) })
			u = call.upsetBy(near)
		}
		if u.open {
			decided := u.decided || w.node.Calls[i].Output.Type.Is(types.Bool)
			wider, blame = append(wider, nullsem.Wider{At: width + i, Value: w.widest(row, i, u.grows), Decided: decided}), blame.Union(u.blame)
		}
	}
	return row.WithValues(row.Values[:width+len(w.calls)]).WithWider(wider, blame)
}

// enter finds each call's rivals in a partition.
func (w *windowWitness) enter(key []nullsem.Value) {
	hash := nullsem.AppendKey(nil, key)
	if w.known && bytes.Equal(hash, w.current) {
		return
	}
	w.current, w.known = hash, true
	rivals := w.aside.WithKey(key)
	for i := range w.calls {
		call := &w.calls[i]
		call.rivals, _ = lists.Split(rivals, func(rival nullsem.Row) bool {
			return rival.IsWiderAt(call.reads...) || rival.IsFrail() || hasNoPlace(rival)
		})
		call.all = call.upsetBy(call.rivals)
	}
}

// reaches reports whether a rival may lie between the edges of a row's call.
func (w *windowWitness) reaches(row nullsem.Row, call *callReach, rival nullsem.Row) bool {
	edge := func(at int) []nullsem.Value {
		values := slices.Clone(row.Values)
		for k, key := range w.order {
			values[key.Column] = row.Values[at+k]
		}
		return values
	}
	// An edge is NULL where the partition ends before it.
	has := func(at int) bool { return at > 0 && len(w.order) > 0 && !row.Values[at].MustBeNull() }
	values := rival.Widened().Values
	before := has(call.low) && nullsem.MustPrecede(values, edge(call.low), w.order)
	after := has(call.high) && nullsem.MustPrecede(edge(call.high), values, w.order)
	return !before && !after
}

// widest bounds call i over all worlds. Rows that come can only raise a count or a maximum, and lower a minimum.
func (w *windowWitness) widest(row nullsem.Row, i int, grows bool) nullsem.Value {
	call := w.node.Calls[i]
	own := row.Values[len(w.node.Input.Columns())+i].Bounds()
	slides := call.Func.Kind != builtin.KindWindow && call.Frame.Unit != plan.FrameRange &&
		(call.Frame.Start.Offset != nil || call.Frame.End.Offset != nil)
	if slides || own.OrNull || !grows {
		return nullsem.AnyValue(call.Output.Type)
	}
	switch call.Func.WithRows {
	case builtin.Rises:
		return nullsem.Unknown(nullsem.Range(own.Low, nullsem.OfType(call.Output.Type).High))
	case builtin.Falls:
		return nullsem.Unknown(nullsem.Range(nullsem.OfType(call.Output.Type).Low, own.High))
	}
	return nullsem.AnyValue(call.Output.Type)
}
