package threeval

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// DISTINCT ON and window functions refuse rows whose place is not known. Unwatched time
// must not make a query fail, so its rows go around them.

// witnessedDistinctOn sets aside the rows of unwatched time that have no exact key. Any of them may come first.
func (b *builder) witnessedDistinctOn(n *plan.DistinctOn) (relation, error) {
	below, order := n.Input, orderOf(n.Input)
	if sort, ok := below.(*plan.Sort); ok {
		below = sort.Input
	}
	keys, memory := placesOf(n.Keys, n.Columns()), b.NewMemory()
	ranks := slices.DeleteFunc(rankKeys(order, n.Columns()), func(key nullsem.SortKey) bool { return slices.Contains(keys, key.Column) })
	input, err := b.buildWanting(b.wants.orPhantoms(len(ranks) > 0), below)
	if err != nil {
		return relation{}, err
	}
	var aside rivals
	kept := input.then(input.sure, func(row nullsem.Row, emit rowSink) error {
		switch key := valuesOf(row, keys); {
		case row.IsWiderAt(keys...) && !row.IsPhantom():
			aside.addUnder(valuesOf(row.Widened(), keys), row.AsPhantom(nil))
			return emit(row.AsFrail(nil))
		case nullsem.AllExact(key) || !row.IsPhantom() && !isAbsent(row):
			return emit(row)
		default:
			aside.addUnder(key, row)
			return memory.Grow(rowBytes(len(row.Values)))
		}
	})
	firsts, err := b.distinctOn(&plan.DistinctOn{Input: &plan.Sort{Input: &built{kept}, Keys: order}, Keys: n.Keys})
	if err != nil {
		return relation{}, err
	}
	rel, err := b.around(firsts, &aside, memory, func(held stored, out *writer) error {
		rows, err := held.all(memory)
		for i := 0; err == nil && i < len(rows); i++ {
			row := rows[i]
			for _, rival := range aside.sameAs(valuesOf(row, keys)) {
				if len(ranks) > 0 && !nullsem.MustPrecede(row.Values, rival.Values, ranks) {
					row = row.AsFrail(rival.UnwatchedBlame())
				}
			}
			err = out.row(row)
		}
		if err != nil {
			return err
		}
		return emitAll(aside.rows, out.row)
	})
	return rel.sortedBy(order), err
}

// around runs an operator that reads all its input before it gives a row. If some of that
// input was set aside, its rows are held and given to amend.
func (b *builder) around(rel relation, aside *rivals, memory *exec.Memory, amend func(stored, *writer) error) (relation, error) {
	rows, err := b.source(rel)
	columns := rel.sure.Columns()
	return b.serial(columns, func(out *writer) error {
		defer memory.Release()
		*aside = rivals{}
		var held stored
		err := rows.run(func(row nullsem.Row) error {
			if len(aside.rows) == 0 {
				return out.emit(row)
			}
			return keepIn(&held.doubtful, memory)(row)
		}, func(batch *vector.Batch) error {
			if len(aside.rows) == 0 {
				return out.rows(batch)
			}
			if held.sure == nil {
				held.sure = exec.NewBatch(columns)
			}
			held.sure.AppendRange(batch, 0, batch.Len)
			return memory.Grow(exec.BatchBytes(batch))
		})
		if err != nil || len(aside.rows) == 0 {
			return err
		}
		if held.sure == nil {
			held.sure = exec.NewBatch(columns)
		}
		return amend(held, out)
	}), err
}

// witnessedWindow runs a window over the rows that need no unwatched time. A call's result
// is then open wherever a row that such time could add, take away or change is within its reach.
func (b *builder) witnessedWindow(n *plan.Window) (relation, error) {
	if slices.ContainsFunc(n.Calls, func(c plan.WindowCall) bool {
		return slices.ContainsFunc(c.Args, QueriesStream) || c.Filter != nil && QueriesStream(c.Filter)
	}) {
		return b.build(b.withSubqueriesBelow(n))
	}
	input, err := b.buildWanting(b.wants.orPhantoms(b.witness.judges(n)), n.Input)
	if err != nil {
		return relation{}, err
	}
	w := &windowWitness{builder: b, node: n, partition: placesOf(n.Partition, n.Input.Columns())}
	memory := b.NewMemory()
	rel, err := b.window(input.then(input.sure, func(row nullsem.Row, emit rowSink) error {
		if row.Unwatched != nil || hasNoPlace(row) {
			w.aside.addUnder(valuesOf(row.Widened(), w.partition), row)
		}
		if hasNoPlace(row) {
			return memory.Grow(rowBytes(len(row.Values)))
		}
		return emit(row)
	}), n)
	if err != nil {
		return relation{}, err
	}
	return b.around(rel, &w.aside, memory, w.amend)
}

func hasNoPlace(row nullsem.Row) bool {
	return row.IsPhantom() || isAbsent(row) && !row.Count().IsExact()
}

// withSubqueriesBelow computes first the arguments that have subqueries, so that their marks are on the input's rows.
func (b *builder) withSubqueriesBelow(n *plan.Window) plan.Node {
	below := &plan.Project{Input: n.Input, Output: slices.Clone(n.Input.Columns()), Exprs: plan.Refs(n.Input.Columns())}
	lower := func(e plan.Expr) plan.Expr {
		if e == nil || !QueriesStream(e) {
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
	aside     rivals

	// The rest is set when first needed.
	held  stored
	edged source
	order []nullsem.SortKey
	calls []callReach
}

type callReach struct {
	// reads lists the places of the values that it depends on.
	reads []int
	// low and high are where its edges' sort keys begin in a row of edged, or 0 if it has none.
	low, high int
}

func (w *windowWitness) amend(held stored, out *writer) error {
	if w.held = held; w.edged.op == nil {
		if err := w.planEdges(); err != nil {
			return err
		}
	}
	if err := w.edged.eachRow(func(row nullsem.Row) error { return out.row(w.marked(row)) }); err != nil {
		return err
	}
	for _, row := range w.aside.rows {
		if hasNoPlace(row) {
			if err := out.row(withUnknowns(row, w.node.Columns())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *windowWitness) planEdges() error {
	n, columns := w.node, w.node.Columns()
	replay := relation{
		sure: &feed{columns: columns, run: func(sinks []exec.Sink) error { return w.Emit(w.held.sure, sinks[0]) }},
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
		terms := &plan.And{Terms: slices.Concat(call.Args, plan.Refs(n.Partition), plan.Refs(sortColumns(n.Order)))}
		if call.Filter != nil {
			terms.Terms = append(terms.Terms, call.Filter)
		}
		reach, frame := callReach{reads: eval.Among(plan.FreeColumns(terms), columns)}, reachOf(call)
		if frame.Start.Kind != plan.UnboundedPreceding {
			reach.low = edge("last_value", plan.Frame{Unit: frame.Unit, End: frame.Start})
		}
		if frame.End.Kind != plan.UnboundedFollowing {
			reach.high = edge("first_value", plan.Frame{Unit: frame.Unit, Start: frame.End, End: plan.Edge{Kind: plan.UnboundedFollowing}})
		}
		w.calls = append(w.calls, reach)
	}
	rel, err := w.window(replay, edges)
	if err == nil {
		w.edged, err = w.source(rel)
	}
	return err
}

// reachOf returns a frame that holds the current row, and every row that a call depends on.
func reachOf(call plan.WindowCall) plan.Frame {
	current, all := plan.Edge{Kind: plan.CurrentRow}, plan.Frame{End: plan.Edge{Kind: plan.UnboundedFollowing}}
	switch name := call.Func.Name; name {
	case "lag", "lead":
		offset, ok := constant(types.NewInt(1), types.Int8), true
		if len(call.Args) > 1 {
			offset, ok = call.Args[1].(*plan.Const)
		}
		switch {
		case !ok || offset.Value.IsNull() || offset.Value.Int() < 0:
			return all
		case name == "lag":
			return plan.Frame{Unit: plan.FrameRows, Start: plan.Edge{Kind: plan.Preceding, Offset: constant(offset.Value, types.Int8)}, End: current}
		}
		return plan.Frame{Unit: plan.FrameRows, Start: current, End: plan.Edge{Kind: plan.Following, Offset: constant(offset.Value, types.Int8)}}
	case "row_number", "rank", "dense_rank":
		return plan.Frame{Unit: plan.FrameRows, End: current}
	case "percent_rank", "cume_dist", "ntile":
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
	var blame nullsem.Blame
	rivals := w.aside.sameAs(valuesOf(row, w.partition))
	for i, call := range w.calls {
		output := w.node.Calls[i].Output
		open, decided := false, output.Type.Is(types.Bool)
		for _, rival := range rivals {
			moves := rival.IsWiderAt(call.reads...)
			if (moves || rival.IsFrail() || hasNoPlace(rival)) && (row.IsWiderAt(call.reads...) || w.reaches(row, call, rival)) {
				open, blame = true, blame.Union(rival.UnwatchedBlame())
				decided = decided || !rival.IsPhantom() && (!moves || rival.IsFrail() || slices.ContainsFunc(rival.Wider(), func(v nullsem.Wider) bool { return v.Decided }))
			}
		}
		if open {
			wider = append(wider, nullsem.Wider{At: width + i, Value: w.widest(row, i, rivals), Decided: decided})
		}
	}
	return row.WithValues(row.Values[:width+len(w.calls)]).WithWider(wider, blame)
}

// reaches reports whether a rival may lie between the edges of a row's call.
func (w *windowWitness) reaches(row nullsem.Row, call callReach, rival nullsem.Row) bool {
	edge := func(at int) []nullsem.Value {
		values := slices.Clone(row.Values)
		for k, key := range w.order {
			values[key.Column] = row.Values[at+k]
		}
		return values
	}
	// An edge is NULL where the partition ends before it.
	has := func(at int) bool { return at > 0 && len(w.order) > 0 && !isNull(row.Values[at]) }
	values := rival.Widened().Values
	return !(has(call.low) && nullsem.MustPrecede(values, edge(call.low), w.order)) &&
		!(has(call.high) && nullsem.MustPrecede(edge(call.high), values, w.order))
}

// widest bounds call i over all worlds. Rows that come can only raise a count or a maximum, and lower a minimum.
func (w *windowWitness) widest(row nullsem.Row, i int, rivals []nullsem.Row) nullsem.Value {
	call := w.node.Calls[i]
	own := row.Values[len(w.node.Input.Columns())+i].Bounds()
	slides := call.Func.Kind != builtin.KindWindow && call.Frame.Unit != plan.FrameRange &&
		(call.Frame.Start.Offset != nil || call.Frame.End.Offset != nil)
	if slides || own.OrNull || slices.ContainsFunc(rivals, func(rival nullsem.Row) bool { return !hasNoPlace(rival) }) {
		return anyValue(call.Output.Type)
	}
	switch call.Func.Name {
	case "count", "max", "bool_or", "row_number", "rank", "dense_rank":
		return nullsem.Unknown(nullsem.Range(own.Low, typeBounds(call.Output.Type).High))
	case "min", "bool_and", "every":
		return nullsem.Unknown(nullsem.Range(typeBounds(call.Output.Type).Low, own.High))
	}
	return anyValue(call.Output.Type)
}

func placesOf(columns, among []plan.Column) []int {
	places := make([]int, len(columns))
	for i, column := range columns {
		places[i] = plan.Position(among, column.ID)
	}
	return places
}

func valuesOf(row nullsem.Row, places []int) []nullsem.Value {
	values := make([]nullsem.Value, len(places))
	for i, at := range places {
		values[i] = row.Values[at]
	}
	return values
}
