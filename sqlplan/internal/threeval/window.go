package threeval

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/exec"
)

// windowing runs window functions. The plain executor works on what the rows print as,
// and says which rows each result comes from. Results that reach an unknown are redone,
// and those that reach a row which may be absent or elsewhere are left open.
type windowing struct {
	*builder
	node  *plan.Window
	input source
	// width is the number of the node's input columns; the calls' arguments follow them.
	width int
	calls []windowCall
	// partitions gives the input in batches of whole partitions, each of which then goes through plain.
	partitions, plain exec.Operator
	// afterBatch is called once all rows of such a batch are out.
	afterBatch func() error

	// For one run: the doubtful rows, a member each.
	members []windowMember
	memory  *exec.Memory
	// unordered is whether the rows are ranked by unknowns.
	unordered bool

	// For one batch: the rows in the window's order, the doubtful ones by place, and
	// for each call how many rows before each place have inexact arguments.
	sorted   *vector.Batch
	doubtful map[int]nullsem.Row
	inexact  [][]int32
	doubts   placeDoubts
}

type windowCall struct {
	plan.WindowCall
	// filter and args are places in an input row. Own is the place of the plain
	// result, which is followed by the places that it comes from.
	filter, args, end, own int
	bounder                *functions.Bounder
	// running holds the last frame, which the next often extends.
	running    nullsem.Accumulator
	blame      nullsem.Blame
	from, upTo int
	// groups and bridged are for a lag whose steps are only summed: see window_steps.go.
	groups  *program
	bridged map[int]int
}

func (b *builder) window(input relation, n *plan.Window, afterBatch func() error) (_ relation, err error) {
	output := slices.Clone(n.Input.Columns())
	exprs := plan.Refs(output)
	add := func(e plan.Expr) plan.Expr {
		output, exprs = append(output, b.state.ids.NewColumn("argument", e.Type())), append(exprs, e)
		return output[len(output)-1].Ref()
	}
	w := &windowing{builder: b, node: n, width: len(output), afterBatch: afterBatch, memory: b.NewMemory()}
	for _, call := range n.Calls {
		if b.isDoubtful(call.Frame.Start.Offset) || b.isDoubtful(call.Frame.End.Offset) {
			return relation{}, refuse(call.Func.Name + " over this window")
		}
		c := windowCall{WindowCall: call, filter: len(output), args: len(output) + 1}
		if c.Args = nil; call.Filter != nil {
			c.Filter = add(call.Filter)
		} else {
			add(plan.AllOf(nil))
		}
		for _, arg := range call.Args {
			c.Args = append(c.Args, add(arg))
		}
		c.end = len(output)
		if groups, summed := b.state.steps[call.Output.ID]; summed {
			if c.groups, err = b.compile(groups, n.Input.Columns()); err != nil {
				return relation{}, err
			}
		}
		w.calls = append(w.calls, c)
	}
	if input, err = b.project(input, output, exprs); err != nil {
		return relation{}, err
	}
	if w.input, err = b.source(input); err != nil {
		return relation{}, err
	}
	return b.serial(n.Columns(), w.run), w.planPlain(output)
}

func (w *windowing) planPlain(columns []plan.Column) (err error) {
	place := w.state.ids.NewColumn("place", types.Int8)
	columns = append(slices.Clone(columns), place)
	var calls []plan.WindowCall
	placeBy := func(name string, frame plan.Frame, more ...plan.Expr) {
		args, argTypes := append([]plan.Expr{place.Ref()}, more...), []types.Type{types.Int8, types.Int4}
		// These take any type.
		f, _ := builtin.ResolveFunction("", name, argTypes[:len(args)])
		calls = append(calls, plan.WindowCall{Output: w.state.ids.NewColumn("place", types.Int8), Func: f, Args: args, Frame: frame})
	}
	for i := range w.calls {
		c := &w.calls[i]
		c.own, calls = len(columns)+len(calls), append(calls, c.WindowCall)
		if c.Func.PicksRow() {
			placeBy(c.Func.Name, c.Frame, c.Args[1:min(2, len(c.Args))]...)
		} else if c.Func.Kind != builtin.KindWindow {
			placeBy("first_value", c.Frame)
			placeBy("last_value", c.Frame)
			if c.Frame.Exclude == plan.ExcludeNone {
				c.bounder = w.bounderOf(plan.AggregateCall{Output: c.Output, Func: c.Func, Args: c.Args})
			}
		}
	}
	if w.partitions, err = w.InPartitions(exec.OperatorFunc(w.read), columns, w.node.Partition, w.node.Order, 4*int64(len(w.calls)+1)); err != nil {
		return err
	}
	sorted := exec.OperatorFunc(func(sinks []exec.Sink) error { return w.Emit(w.sorted, sinks[0]) })
	w.plain, err = w.Window(sorted, columns, w.node.Partition, w.node.Order, calls)
	return err
}

func (w *windowing) run(out *writer) error {
	defer w.memory.Release()
	defer func() { w.members, w.sorted, w.unordered = nil, nil, false }()
	return w.partitions.Run([]exec.Sink{func(rows *vector.Batch) error {
		w.sorted = rows
		w.numberPlaces()
		var err error
		if w.unordered {
			err = w.rank(out)
		} else {
			err = w.plain.Run([]exec.Sink{func(batch *vector.Batch) error { return w.emit(batch, out) }})
		}
		if err == nil {
			err = out.flush()
		}
		if err != nil {
			return err
		}
		return w.afterBatch()
	}})
}

// emit writes the output for some rows of the plain window.
func (w *windowing) emit(batch *vector.Batch, out *writer) error {
	results := &vector.Batch{Cols: slices.Clone(batch.Cols[:w.width]), Len: batch.Len}
	for _, call := range w.calls {
		results.Cols = append(results.Cols, batch.Cols[call.own])
	}
	if len(w.doubtful) == 0 {
		return out.rows(results)
	}
	defer out.settle()
	var row []types.Value
	for i := range batch.Len {
		if row = batch.Row(i, row); w.isSure(row) {
			if err := out.rowOf(results, i); err != nil {
				return err
			}
			continue
		}
		result, err := w.result(row)
		if err == nil {
			err = out.row(result)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ranks returns the partition's keys, and then the order's.
func (w *windowing) ranks() []nullsem.SortKey {
	return rankKeys(exec.WindowOrder(w.node.Partition, w.node.Order), w.input.sure.Columns())
}

// read gives the input, with each member of a doubtful row as a row of its own. A last column has 0 for
// a sure row, and otherwise counts the members from 1.
func (w *windowing) read(sinks []exec.Sink) error {
	var doubtful []nullsem.Row
	zeros := vector.New(types.Int8)
	err := w.input.run(keepIn(&doubtful, w.memory), func(batch *vector.Batch) error {
		zeros.Resize(batch.Len)
		return sinks[0](&vector.Batch{Cols: append(slices.Clip(batch.Cols), zeros), Len: batch.Len})
	})
	if err != nil || len(doubtful) == 0 {
		return err
	}
	ranks := w.ranks()
	w.unordered = ranksByUnknowns(w.node, doubtful...)
	if w.members, err = w.membersOf(doubtful, ranks, w.memory); err != nil {
		return err
	}
	out := &writer{query: w.Query, batch: vector.NewBatch(append(plan.TypesOf(w.input.sure.Columns()), types.Int8)), sink: sinks[0]}
	for i, member := range w.members {
		if err := out.values(append(member.sortsAs(ranks), types.NewInt(int64(i+1)))); err != nil {
			return err
		}
	}
	return out.flush()
}

func (w *windowing) membersOf(rows []nullsem.Row, keys []nullsem.SortKey, memory *exec.Memory) (members []windowMember, err error) {
	partition, order := keys[:len(w.node.Partition)], keys[len(w.node.Partition):]
	if w.unordered {
		order = nil
	}
	add := func(slot nullsem.Row) error {
		member, err := newWindowMember(slot, partition, order)
		count := slot.Count()
		for n := int64(0); err == nil && n < count.Min; n++ {
			slot.Copies = nullsem.Exactly(1)
			member.Row = slot.Detach()
			members, err = append(members, member), memory.Grow(rowBytes(len(slot.Values)))
		}
		if err != nil || count.IsExact() {
			return err
		}
		if count.Min > 0 {
			slot.Copies = count.Minus(nullsem.Exactly(count.Min))
		}
		member.Row = slot.Detach()
		members = append(members, member)
		return memory.Grow(rowBytes(len(slot.Values)))
	}
	places := lists.Map(partition, func(key nullsem.SortKey) int { return key.Column })
	for i := 0; err == nil && i < len(rows); i++ {
		err = w.eachSlot(rows[i], func(slot nullsem.Row) error { return nullsem.SplitByTime(slot, places, add) })
	}
	return members, err
}

func notKnown(what string) error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "a window function is not supported where missing readings decide %s", what).
		WithHint("Partition and order by key and time, and filter on measures in a query around the window. Or use estimate(x) to turn an unknown value into a plain one.")
}

// numberPlaces turns the last column from each row's origin into its place.
func (w *windowing) numberPlaces() {
	keys := w.ranks()
	var placed []windowMember
	w.doubtful, w.inexact = map[int]nullsem.Row{}, make([][]int32, len(w.calls))
	places := w.sorted.Cols[len(w.sorted.Cols)-1].Ints
	for c := range w.calls {
		w.inexact[c], w.calls[c].running = make([]int32, len(places)+1), nil
	}
	for place, origin := range places {
		var row nullsem.Row
		if places[place] = int64(place); origin > 0 {
			member := w.members[origin-1]
			member.place, row = place, member.Row
			w.doubtful[place], placed = row, append(placed, member)
		}
		for c, call := range w.calls {
			w.inexact[c][place+1] = w.inexact[c][place]
			if row.Values != nil && (!row.Count().IsExact() || !nullsem.AllExact(row.Values[call.filter:call.end])) {
				w.inexact[c][place+1]++
			}
		}
	}
	w.doubts = newPlaceDoubts(w.sorted, placed, keys[:len(w.node.Partition)], keys[len(w.node.Partition):])
	for c := range w.calls {
		if w.calls[c].bridged = nil; w.calls[c].groups != nil && w.doubts.starts != nil {
			w.bridge(&w.calls[c])
		}
	}
}

func (w *windowing) rowAt(place int) nullsem.Row {
	if row, ok := w.doubtful[place]; ok {
		return row
	}
	return rowAt(w.sorted, place)
}

// isSure reports whether no doubtful row has a part in a row of the plain window.
func (w *windowing) isSure(plain []types.Value) bool {
	place := int(plain[len(w.sorted.Cols)-1].Int())
	if _, doubtful := w.doubtful[place]; doubtful {
		return false
	}
	for i := range w.calls {
		call := &w.calls[i]
		_, doubtful := call.bridged[place]
		switch {
		case doubtful:
		case call.Func.PicksRow():
			_, doubtful = w.doubtful[int(plain[call.own+1].Int())]
		case call.Func.Kind != builtin.KindWindow && !plain[call.own+1].IsNull():
			doubtful = w.inexact[i][plain[call.own+2].Int()+1] > w.inexact[i][plain[call.own+1].Int()]
		}
		if _, reached := w.doubts.reaching(call, place, plain); doubtful || reached {
			return false
		}
	}
	return true
}

// result returns the output for one row of the plain window.
func (w *windowing) result(plain []types.Value) (nullsem.Row, error) {
	place := int(plain[len(w.sorted.Cols)-1].Int())
	current := w.rowAt(place)
	row := current
	row.Values = slices.Clone(current.Values[:w.width])
	for i := range w.calls {
		call := &w.calls[i]
		args, v := current.Values[call.args:call.end], nullsem.Exact(plain[call.own])
		var blame nullsem.Blame
		switch picks := call.Func.PicksRow(); {
		case picks && len(args) > 1 && !args[1].IsExact(), !picks && call.Func.Kind == builtin.KindWindow && !nullsem.AllExact(args):
			return row, notKnown("its offset")
		case picks && !plain[call.own+1].IsNull():
			other := w.rowAt(int(plain[call.own+1].Int()))
			v, blame = other.Values[call.args], other.Blame
		case picks && len(args) == 3 && !args[1].MustBeNull():
			v = args[2]
		case call.Func.Kind != builtin.KindWindow && !plain[call.own+1].IsNull():
			if from, to := int(plain[call.own+1].Int()), int(plain[call.own+2].Int())+1; w.inexact[i][to] > w.inexact[i][from] {
				v, blame = w.overFrame(call, from, to, v.Shown())
			}
		}
		if from, ok := call.bridged[place]; ok {
			v = w.rowAt(from).Values[call.args]
		} else if unsure, ok := w.doubts.reaching(call, place, plain); ok {
			v, blame = w.open(call, place, plain).WithEstimate(v.Shown()), blame.Union(w.doubtful[unsure].Blame)
		}
		row.Values, row.Blame = append(row.Values, v), row.Blame.Union(blame)
	}
	return row, w.state.tick()
}

// maxNeighbours is how many rows are looked at to bound a lag or a lead.
const maxNeighbours = 64

// open returns what is known of a call's result where it may see other rows in other worlds.
func (w *windowing) open(call *windowCall, place int, plain []types.Value) nullsem.Value {
	switch start, end := w.doubts.partitionOf(place); {
	case call.Func.Numbering == builtin.EachRow:
		return nullsem.Unknown(nullsem.Range(types.NewInt(w.doubts.sureIn(start, place-1)+1), types.Null))
	case call.Func.Numbering != builtin.NoNumbering:
		return nullsem.Unknown(nullsem.Range(types.NewInt(1), types.Null))
	case call.Func.Reach == builtin.ReachOffset:
		// It is the value of one of the rows up to the last that surely counts towards its offset.
		hull, offset := nullsem.Bounds{NoValue: true}, offsetOf(call, plain)
		step, left := 1, offset
		if offset < 0 {
			step, left = -1, -offset
		}
		for at := place; start <= at && at <= end && (at-place)*step <= maxNeighbours && !w.doubts.isSwapped(at); at += step {
			if row := w.rowAt(at); at != place || row.Members().Max > 1 || left == 0 {
				hull = hull.Hull(row.Values[call.args].Bounds())
			}
			if at != place {
				left -= int(w.doubts.sureIn(at, at))
			}
			if left == 0 {
				return nullsem.Unknown(hull)
			}
		}
	}
	return nullsem.AnyValue(call.Output.Type)
}

// overFrame bounds an aggregate over the places [from, to), of which some are inexact.
func (w *windowing) overFrame(call *windowCall, from, to int, estimate types.Value) (nullsem.Value, nullsem.Blame) {
	if call.running == nil || from != call.from || to < call.upTo {
		call.running, call.from, call.upTo, call.blame = newAccumulator(call.bounder, call.Output.Type), from, from, nil
		if call.bounder != nil {
			call.running.Reset(types.Null, make([]types.Value, len(call.bounder.Helpers)))
		}
	}
	for ; call.upTo < to; call.upTo++ {
		row := w.rowAt(call.upTo)
		if row, ok := row.Where(row.Values[call.filter]); ok {
			call.running.Add(row, row.Values[call.args:call.end])
			call.blame = call.blame.Union(row.Blame)
		}
	}
	if call.bounder == nil {
		return call.running.Result().WithEstimate(estimate), call.blame
	}
	return call.running.Result(), call.blame
}
