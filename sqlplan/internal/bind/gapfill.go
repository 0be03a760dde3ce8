package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
)

const gapfillName = "time_bucket_gapfill"

// gapfill is a call of time_bucket_gapfill: a time_bucket to group by, and a row for each bucket that has no group.
type gapfill struct {
	at     ast.Node
	bucket *plan.Call
	// limits are the start and the finish, or nil for one that WHERE is to give.
	limits [2]plan.Expr
}

// gapfillCall binds time_bucket_gapfill, and locf and interpolate beside it. It returns nil for any other call.
func (b *binder) gapfillCall(syntax *ast.FuncCall, sc *scope) plan.Expr {
	fills := (syntax.Name == "locf" || syntax.Name == "interpolate") && sc.level.clause.windows && hasGapfill(sc.level.syntax)
	if !fills && syntax.Name != gapfillName || syntax.Schema != "" && syntax.Schema != "pg_catalog" {
		return nil
	}
	if fills && (b.inHistory || b.facts.HasHistory) && b.findRef(sc.level, fromAggregate, b.exprs(syntax.Args, sc)...) == nil {
		return nil // it fills a lost reading, as in avg(locf(x))
	}
	switch err := b.checkCallForm(syntax, builtin.KindScalar); {
	case err != nil:
		return b.fail(syntax, err)
	case b.isContinuous():
		return b.fail(syntax, sqlerr.Unsupported("%s in a continuous query", gapfillName).
			WithHint("Group by time_bucket, and fill the gaps in the query that reads it."))
	case fills:
		return b.fillCall(syntax, sc)
	case !hasGapfill(sc.level.syntax) || len(sc.level.syntax.GroupBy) == 0:
		return b.fail(syntax, errGapfillNotGrouped())
	}
	g := b.gapfillArguments(syntax, sc)
	if b.err != nil {
		return null(types.Unknown)
	}
	if first := sc.level.gapfill; first == nil {
		sc.level.gapfill = g
	} else if !b.equal(first.bucket, g.bucket) || !b.equalLists(first.limits[:], g.limits[:]) {
		return b.fail(syntax, sqlerr.Unsupported("more than one %s in a query", gapfillName))
	}
	return g.bucket
}

func errGapfillNotGrouped() error {
	return sqlerr.New(sqlerr.GroupingError, "%s must be a whole item of a plain GROUP BY", gapfillName)
}

func hasGapfill(syntax *ast.Select) (found bool) {
	if syntax != nil {
		ast.Walk(syntax, func(node ast.Node) bool {
			call, isCall := node.(*ast.FuncCall)
			_, nested := node.(*ast.Query)
			found = found || isCall && call.Name == gapfillName
			return !found && !nested
		})
	}
	return found
}

func argumentNames(syntax *ast.FuncCall) []string {
	names := make([]string, len(syntax.Args))
	copy(names, syntax.ArgNames)
	return names
}

// gapfillArguments takes out the start and the finish, and leaves the rest to time_bucket.
func (b *binder) gapfillArguments(syntax *ast.FuncCall, sc *scope) *gapfill {
	g, given, names := &gapfill{at: syntax}, b.exprs(syntax.Args, sc), argumentNames(syntax)
	positional := []string{"bucket_width", "ts", "start", "finish"}
	if len(given) > 2 && names[2] == "" && b.isZone(given[2], len(given)) {
		positional = slices.Insert(positional, 2, "timezone")
	}
	var args []plan.Expr
	var argNames []string
	for i, name := range names {
		if name == "" && i < len(positional) {
			name = positional[i]
		}
		if at := slices.Index([]string{"start", "finish"}, name); at >= 0 && g.limits[at] == nil {
			g.limits[at] = given[i]
		} else {
			args, argNames = append(args, given[i]), append(argNames, name)
		}
	}
	resolved, args, err := resolveNamed("", "time_bucket", args, argNames)
	if err != nil || b.err != nil {
		b.fail(syntax, sqlerr.New(sqlerr.UndefinedFunction, "function %s does not take these arguments", gapfillName).
			WithHint("It takes (bucket_width, ts [, timezone] [, start, finish])."))
		return nil
	}
	g.bucket = b.call(resolved, args)
	for i, limit := range g.limits {
		if g.limits[i] = nil; limit != nil && !plan.IsNullConst(limit) {
			g.limits[i] = b.argument(syntax, limit, g.bucket.Type(), gapfillName)
		}
	}
	return g
}

// isZone tells a zone from a start, as the third of so many arguments.
func (b *binder) isZone(e plan.Expr, arguments int) bool {
	if isQuoted(e) {
		_, err := types.Parse(types.TimestampTZ, e.(*plan.Const).Value.Str(), b.options.Style)
		_, notZone := types.LookupZone(e.(*plan.Const).Value.Str())
		return err != nil && (notZone == nil || arguments != 4)
	}
	return isString(e) || e.Type().Is(types.Unknown) && arguments != 4 && !plan.IsNullConst(e)
}

// filled is groups with a row for every bucket.
type filled struct {
	node   plan.Node
	series []plan.Column
	bucket plan.Column
	// real is true in a row that is a group, and false in one that was added.
	real plan.Expr
}

// fillGaps adds to the groups each pair of a series and a bucket that none of them has.
func (g *grouper) fillGaps(groups, input plan.Node) plan.Node {
	gap := g.level.gapfill
	key := g.keyIndex(gap.bucket)
	if key < 0 || len(g.groups.sets) > 1 || len(g.level.groupings) > 0 {
		g.fail(gap.at, errGapfillNotGrouped())
		return groups
	}
	columns, shared := groups.Columns(), &plan.Materialize{Share: &plan.Share{Name: "groups"}, Input: groups}
	renamed := func(columns []plan.Column) *plan.Project {
		return &plan.Project{Input: shared, Exprs: plan.Refs(columns), Output: lists.Map(columns, func(c plan.Column) plan.Column { return g.newColumn(c.Name, c.Type) })}
	}
	f := filled{bucket: g.columns[key], series: slices.Delete(slices.Clone(g.columns), key, key+1)}
	series, bucket := renamed(f.series), g.newColumn(f.bucket.Name, f.bucket.Type)
	buckets := plan.SetCall{Call: functions.Buckets(gap.bucket, g.gapfillLimits(gap, input)), Output: []plan.Column{bucket}}
	var grid plan.Node = &plan.ProjectSet{Input: plan.OneRow(), Calls: []plan.SetCall{buckets}}
	if len(f.series) > 0 { // or else the one series is there even with no groups
		grid = &plan.Join{Left: &plan.Aggregate{Input: series, Keys: series.Output}, Right: grid}
	}
	taken := renamed(g.columns)
	empty := &plan.Join{Kind: plan.AntiJoin, Left: grid, Right: taken}
	real, added := renamed(columns), renamed(columns)
	added.Input, added.Exprs = empty, lists.Map(columns, func(c plan.Column) plan.Expr { return null(c.Type) })
	for i, c := range slices.Insert(slices.Clone(series.Output), key, bucket) {
		empty.On = append(empty.On, &plan.Compare{Op: plan.Same, Left: c.Ref(), Right: taken.Output[i].Ref()})
		added.Exprs[plan.Position(columns, g.columns[i].ID)] = c.Ref()
	}
	for _, arm := range []*plan.Project{real, added} {
		arm.Output, arm.Exprs = append(arm.Output, g.newColumn("real", types.Bool)), append(arm.Exprs, plan.Bool(arm == real))
	}
	marker := g.newColumn("real", types.Bool)
	f.node, f.real = &plan.SetOp{Kind: plan.UnionAll, Inputs: []plan.Node{real, added}, Output: append(slices.Clone(columns), marker)}, marker.Ref()
	for _, call := range g.level.fills {
		f.node = g.fill(f, call)
	}
	return &plan.Sort{Input: f.node, Keys: lists.Map(append(f.series, f.bucket), func(c plan.Column) plan.SortKey { return plan.SortKey{Column: c} })}
}

// gapfillLimits returns the call's start and finish, taking from WHERE what it lacks.
func (g *grouper) gapfillLimits(gap *gapfill, input plan.Node) (limits []functions.Limit) {
	varies := func(e plan.Expr) bool {
		return len(plan.UsedColumns(input.Columns(), []plan.Expr{e})) > 0 || eval.IsVolatile(e) || g.findRef(g.level, fromAggregate, e) != nil ||
			g.findRef(g.level, fromWindow, e) != nil || g.findRef(g.level, fromSet, e) != nil
	}
	var conds []plan.Expr
	if filter, ok := input.(*plan.Filter); ok {
		conds = plan.Conjuncts(filter.Cond)
	}
	for side, ops := range [][]plan.CompareOp{{plan.Ge, plan.Gt}, {plan.Lt, plan.Le}} {
		if given := gap.limits[side]; given != nil {
			limits = append(limits, functions.Limit{Op: ops[0], Value: given})
			continue
		}
		before := len(limits)
		for _, cond := range conds {
			c, ok := cond.(*plan.Compare)
			if ok = ok && c.Op != plan.Ne; ok && g.equal(c.Right, gap.bucket.Args[1]) {
				c = &plan.Compare{Op: eval.Mirror(c.Op), Left: c.Right, Right: c.Left}
			}
			if ok && slices.Contains(ops, c.Op) && g.equal(c.Left, gap.bucket.Args[1]) && !varies(c.Right) && !plan.HasSubquery(c.Right) {
				limits = append(limits, functions.Limit{Op: c.Op, Value: c.Right})
			}
		}
		if len(limits) == before {
			g.fail(gap.at, sqlerr.New(sqlerr.InvalidParameterValue, "%s has no %s", gapfillName, []string{"start", "finish"}[side]).
				WithHint("Compare the time with a start and a finish in WHERE, or give them as arguments."))
		}
	}
	fixed := append(lists.Map(limits, func(l functions.Limit) plan.Expr { return l.Value }), gap.bucket.Args[0])
	if slices.ContainsFunc(append(fixed, gap.bucket.Args[2:]...), varies) {
		g.failf(gap.at, sqlerr.InvalidParameterValue, "only the time may differ from row to row in %s", gapfillName)
	}
	return limits
}

// addWindowCall adds a call over the rows up to the current one, and returns its result.
func (b *binder) addWindowCall(w *plan.Window, filter plan.Expr, name string, args ...plan.Expr) plan.Expr {
	f := b.resolved("", name, typesOf(args)...)
	call := plan.WindowCall{
		Output: b.newColumn(name, f.ResultType), Func: f, Args: args, Filter: filter,
		Frame: plan.Frame{Unit: plan.FrameRows, End: plan.Edge{Kind: plan.CurrentRow}},
	}
	w.Calls = append(w.Calls, call)
	return call.Output.Ref()
}

// fillCall is locf or interpolate of a value of the groups.
type fillCall struct {
	output       plan.Column
	interpolates bool
	// prev and skipsNull may be nil.
	value, prev, skipsNull plan.Expr
}

func (b *binder) fillCall(syntax *ast.FuncCall, sc *scope) plan.Expr {
	call := &fillCall{interpolates: syntax.Name == "interpolate"}
	params, into := []string{"value", "prev", "treat_null_as_missing"}, []*plan.Expr{&call.value, &call.prev, &call.skipsNull}
	args := b.exprs(syntax.Args, sc)
	for i, name := range argumentNames(syntax) {
		at := i
		if name != "" {
			at = slices.Index(params, name)
		}
		if at < 0 || at >= len(into) || *into[at] != nil || call.interpolates && at > 0 {
			call.value = nil
			break
		}
		*into[at] = args[i]
	}
	switch {
	case call.value == nil:
		return b.fail(syntax, sqlerr.Unsupported("%s with these arguments", syntax.Name).
			WithHint("Write interpolate(value) or locf(value [, prev] [, treat_null_as_missing])."))
	case b.findRef(sc.level, fromWindow, args...) != nil || b.findRef(sc.level, fromSet, args...) != nil:
		return b.fail(syntax, sqlerr.Unsupported("a window or set-returning function inside %s", syntax.Name))
	case call.interpolates && !call.value.Type().IsNumber():
		return b.failf(syntax, sqlerr.DatatypeMismatch, "cannot interpolate values of type %s", call.value.Type())
	}
	if call.value = b.typed(call.value); call.prev != nil {
		call.prev = b.argument(syntax, call.prev, call.value.Type().Base(), "locf")
	}
	if call.skipsNull != nil {
		call.skipsNull = b.argument(syntax, call.skipsNull, types.Bool, "locf")
	}
	call.output = b.newColumn(syntax.Name, call.value.Type().Base())
	sc.level.fills = append(sc.level.fills, call)
	return b.result(syntax, call.output, fromAggregate, sc.level)
}

// fill adds a call's column, from the nearest groups on either side of each row.
func (g *grouper) fill(f filled, call *fillCall) plan.Node {
	input := g.extend(f.node)
	own, keeps := input.column(g.rewrite(call.value)).Ref(), f.real
	if call.skipsNull != nil {
		skips := &plan.Coalesce{Args: []plan.Expr{g.rewrite(call.skipsNull), plan.Bool(false)}}
		keeps = &plan.And{Terms: []plan.Expr{keeps, &plan.Not{Arg: &plan.And{Terms: []plan.Expr{skips, &plan.IsNull{Arg: own}}}}}}
	}
	// In a history query the fill is only an estimate, and is made from what the groups print.
	printed, counts := func(e plan.Expr) plan.Expr { return e }, keeps
	inHistory := g.inHistory || readsHistory(f.node)
	if inHistory {
		printed = func(e plan.Expr) plan.Expr { return functions.Call("estimate", e) }
		counts = &plan.Not{Arg: &plan.IsNull{Arg: printed(own)}}
	}
	value, time := printed(own), printed(f.bucket.Ref())
	window := &plan.Window{Input: input.node(), Partition: f.series, Order: []plan.SortKey{{Column: f.bucket}}}
	nearest := func(end string, e plan.Expr) plan.Expr { return printed(g.addWindowCall(window, counts, end, e, time)) }
	result, since := nearest("last", value), nearest("last", time)
	if call.interpolates {
		window = &plan.Window{Input: window, Partition: f.series, Order: []plan.SortKey{{Column: f.bucket, Descending: true}}}
		result = adHoc("interpolate", call.output.Type, []plan.Expr{time, since, result, nearest("first", time), nearest("first", value)}, func(args []types.Value) (types.Value, error) {
			return functions.Between(call.output.Type, args[0], args[1], args[2], args[3], args[4]), nil
		})
	} else if call.prev != nil {
		result = &plan.Case{Whens: []plan.When{{Cond: &plan.IsNull{Arg: since}, Then: g.rewrite(call.prev)}}, Else: result}
	}
	if inHistory {
		result = functions.Filled(own, keeps, result)
	}
	project := keep(window, f.node.Columns())
	project.Output, project.Exprs = append(project.Output, call.output), append(project.Exprs, result)
	return project
}
