package bind

import (
	"math"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// window is the calls that share a partition and an order, which are not yet columns.
type window struct {
	partition []plan.Expr
	order     []orderTerm
	calls     []plan.WindowCall
}

var frameUnits = map[ast.FrameMode]plan.FrameUnit{ast.FrameRange: plan.FrameRange, ast.FrameRows: plan.FrameRows, ast.FrameGroups: plan.FrameGroups}

var edgeKinds = map[ast.BoundKind]plan.EdgeKind{
	ast.UnboundedPreceding: plan.UnboundedPreceding, ast.Preceding: plan.Preceding, ast.CurrentRow: plan.CurrentRow,
	ast.Following: plan.Following, ast.UnboundedFollowing: plan.UnboundedFollowing,
}

var exclusions = map[ast.FrameExclusion]plan.Exclusion{
	ast.ExcludeNoOthers: plan.ExcludeNone, ast.ExcludeCurrentRow: plan.ExcludeCurrentRow,
	ast.ExcludeGroup: plan.ExcludeGroup, ast.ExcludeTies: plan.ExcludeTies,
}

func (b *binder) declareWindows(definitions []*ast.Window, query *level) {
	for _, definition := range definitions {
		if query.namedWindow(definition.Name) != nil {
			b.failf(definition, sqlerr.WindowingError, `window "%s" is already defined`, definition.Name)
		}
		query.namedWindows = append(query.namedWindows, b.inherit(definition, query))
	}
}

func (l *level) namedWindow(name string) *ast.Window {
	definition, _ := lists.Find(l.namedWindows, func(w *ast.Window) bool { return w.Name == name })
	return definition
}

// inherit fills in what a window takes from the one that it names.
func (b *binder) inherit(syntax *ast.Window, query *level) *ast.Window {
	if syntax.Base == "" {
		return syntax
	}
	base := query.namedWindow(syntax.Base)
	switch {
	case base == nil:
		b.failf(syntax, sqlerr.UndefinedObject, `window "%s" does not exist`, syntax.Base)
		return syntax
	case syntax.Bare:
		return base
	case len(syntax.PartitionBy) > 0:
		b.failf(syntax, sqlerr.WindowingError, `cannot override PARTITION BY clause of window "%s"`, syntax.Base)
	case len(syntax.OrderBy) > 0 && len(base.OrderBy) > 0:
		b.failf(syntax, sqlerr.WindowingError, `cannot override ORDER BY clause of window "%s"`, syntax.Base)
	case base.Frame != nil:
		b.failf(syntax, sqlerr.WindowingError, `cannot copy window "%s" because it has a frame clause`, syntax.Base)
	}
	whole := *syntax
	whole.PartitionBy, whole.OrderBy = base.PartitionBy, slices.Concat(base.OrderBy, syntax.OrderBy)
	return &whole
}

func (b *binder) windowCall(syntax *ast.FuncCall, call *plan.Call, sc *scope) plan.Expr {
	query := sc.level
	switch {
	case syntax.Distinct:
		return b.failf(syntax, sqlerr.FeatureNotSupported, "DISTINCT is not implemented for window functions")
	case len(syntax.OrderBy) > 0:
		return b.failf(syntax, sqlerr.FeatureNotSupported, "aggregate ORDER BY is not implemented for window functions")
	case syntax.Filter != nil && call.Func.Kind == builtin.KindWindow:
		return b.failf(syntax, sqlerr.FeatureNotSupported, "FILTER is not implemented for non-aggregate window functions")
	case !query.clause.windows:
		return b.failf(syntax, sqlerr.WindowingError, "window functions are not allowed in %s", query.clause.name)
	}
	if ref := b.findRef(query, fromWindow, call); ref != nil {
		return b.failf(b.placeOf(ref, syntax), sqlerr.WindowingError, "window function calls cannot be nested")
	}
	if ref := b.findRef(query, fromSet, call); ref != nil {
		return b.fail(b.placeOf(ref, syntax), sqlerr.New(sqlerr.FeatureNotSupported, "window function calls cannot contain set-returning function calls").WithHint(lateralHint))
	}
	bound := plan.WindowCall{Func: call.Func, Args: call.Args, Filter: b.filter(syntax, sc)}

	defer sc.in(query.clause)
	sc.in(clause{name: "window definitions", aggregates: true})
	over := b.inherit(syntax.Over, query)
	w := &window{order: b.orderTerms(over.OrderBy, sc)}
	w.partition = lists.Map(over.PartitionBy, func(e ast.Expr) plan.Expr { return b.keyOf(b.comparable(start{e}, b.expr(e, sc), "equality")) })
	bound.Frame = b.frame(over, w, sc)

	w = b.shareWindow(w, query)
	for _, known := range w.calls {
		if b.equalWindowCalls(known, bound) {
			return b.result(syntax, known.Output, fromWindow, query)
		}
	}
	bound.Output = b.columnFor(syntax.Name, call)
	w.calls = append(w.calls, bound)
	return b.result(syntax, bound.Output, fromWindow, query)
}

func (b *binder) shareWindow(w *window, query *level) *window {
	for _, known := range query.windows {
		if b.equalLists(known.partition, w.partition) && b.equalOrders(known.order, w.order) {
			return known
		}
	}
	query.windows = append(query.windows, w)
	return w
}

func (b *binder) equalWindowCalls(x, y plan.WindowCall) bool {
	sameEdge := func(x, y plan.Edge) bool { return x.Kind == y.Kind && b.equal(x.Offset, y.Offset) }
	return b.sameFunction(x.Func, y.Func) && b.equalLists(x.Args, y.Args) && b.equal(x.Filter, y.Filter) &&
		x.Frame.Unit == y.Frame.Unit && x.Frame.Exclude == y.Frame.Exclude && sameEdge(x.Frame.Start, y.Frame.Start) && sameEdge(x.Frame.End, y.Frame.End)
}

func (b *binder) frame(over *ast.Window, w *window, sc *scope) plan.Frame {
	syntax := over.Frame
	if syntax == nil {
		return plan.Frame{End: plan.Edge{Kind: plan.CurrentRow}}
	}
	if syntax.Mode == ast.FrameGroups && len(w.order) == 0 {
		b.failf(over, sqlerr.WindowingError, "GROUPS mode requires an ORDER BY clause")
	}
	edge := func(bound ast.FrameBound, isStart bool) plan.Edge {
		result := plan.Edge{Kind: edgeKinds[bound.Kind]}
		switch {
		case bound.Offset == nil:
		case syntax.Mode != ast.FrameRange:
			result.Offset = b.rowCount(bound.Offset, sc, string(syntax.Mode))
		case len(w.order) != 1:
			b.failf(over, sqlerr.WindowingError, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
		default:
			result.Offset = b.rangeEdge(bound, isStart, &w.order[0], sc)
		}
		return result
	}
	return plan.Frame{Unit: frameUnits[syntax.Mode], Start: edge(syntax.Start, true), End: edge(syntax.End, false), Exclude: exclusions[syntax.Exclude]}
}

// rangeEdge is the sort key moved by a RANGE offset. It may widen the key, so that the two compare.
func (b *binder) rangeEdge(bound ast.FrameBound, isStart bool, key *orderTerm, sc *scope) plan.Expr {
	at, offset := start{bound.Offset}, b.rowless(bound.Offset, sc, "RANGE")
	keyType := key.expr.Type().Base()
	from, step := keyType, types.Interval
	switch {
	case keyType.IsInteger():
		from, step = types.Int8, types.Int8
	case isFloat(keyType):
		from, step = types.Float8, types.Float8
	case keyType == types.Numeric:
		step = types.Numeric
	case keyType == types.Date:
		from = types.Timestamp
		key.expr = b.coerce(key.expr, from)
	case keyType == types.Time: // as an interval, so that it does not wrap round midnight
		from = types.Interval
		key.expr = b.coerce(key.expr, from)
	case keyType != types.Timestamp && keyType != types.TimestampTZ && keyType != types.Interval:
		return b.failf(at, sqlerr.FeatureNotSupported, "RANGE with offset PRECEDING/FOLLOWING is not supported for column type %s", keyType)
	}
	size, ok := b.convert(offset, step, builtin.Implicit)
	if !ok {
		return b.fail(at, sqlerr.New(sqlerr.FeatureNotSupported, "RANGE with offset PRECEDING/FOLLOWING is not supported for column type %s and offset type %s",
			keyType, offset.Type().Base()).WithHint("Cast the offset value to an appropriate type."))
	}
	symbol := "+"
	if (bound.Kind == ast.Preceding) != key.descending {
		symbol = "-"
	}
	base, size := b.coerce(key.expr, from), b.checkedOffset(size)
	edge := b.builtinOperator(at, symbol, base, size)
	if constant, ok := size.(*plan.Const); step != types.Float8 && step != types.Numeric || ok && constant.Value.IsFinite() {
		return edge
	}
	// An infinite offset that leads back from an infinite key leaves this end of the frame open.
	open, _ := types.Parse(step, map[bool]string{true: "-Infinity", false: "Infinity"}[isStart != key.descending], nil)
	return adHoc("frame_edge", step, []plan.Expr{base, edge}, func(values []types.Value) (types.Value, error) {
		if isNaN(values[1]) && !isNaN(values[0]) {
			return open, nil
		}
		return values[1], nil
	})
}

func isNaN(v types.Value) bool { return !v.IsFinite() && math.IsNaN(v.AsFloat()) }

// checkedOffset raises an error, when the statement runs, if a RANGE offset is NULL, negative or NaN.
func (b *binder) checkedOffset(size plan.Expr) plan.Expr {
	zero, err := types.Parse(size.Type(), "0", b.options.Style)
	if err != nil {
		return b.fail(nil, err)
	}
	return b.fold(adHoc("frame_offset", size.Type(), []plan.Expr{size}, func(values []types.Value) (types.Value, error) {
		if values[0].IsNull() {
			return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "frame offset must not be null")
		}
		if types.Compare(values[0], zero) < 0 || isNaN(values[0]) {
			return types.Null, sqlerr.New(sqlerr.InvalidPrecedingOrFollowingSize, "invalid preceding or following size in window function")
		}
		return values[0], nil
	}))
}

// rewrite replaces each of the window's expressions. Some are nil.
func (w *window) rewrite(f func(plan.Expr) plan.Expr) {
	w.partition = lists.Map(w.partition, f)
	for i := range w.order {
		w.order[i].expr = f(w.order[i].expr)
	}
	for i := range w.calls {
		call := &w.calls[i]
		call.Args, call.Filter = lists.Map(call.Args, f), f(call.Filter)
		call.Frame.Start.Offset, call.Frame.End.Offset = f(call.Frame.Start.Offset), f(call.Frame.End.Offset)
	}
}

func (b *binder) applyWindows(node plan.Node, query *level) plan.Node {
	for _, w := range query.windows {
		if b.failed() {
			break
		}
		input := b.extend(node)
		partition, order := lists.Map(w.partition, input.column), input.sortKeys(w.order)
		node = &plan.Window{Input: input.node(), Partition: partition, Order: order, Calls: w.calls}
	}
	return node
}
