package history

import (
	"hash/crc32"
	"math"
	"slices"
	"strconv"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/overtime"
	"lacuna/sqlplan/internal/parse"
)

// RollupPlans returns the two queries that fill a roll-up, as the binder would leave them.
func RollupPlans(rollup *plan.Rollup, ids *plan.IDs) (plans plan.RollupPlans, err error) {
	columns, stream := rollup.Definition.Columns(), rollup.Relation.Stream
	var place []plan.Column
	for _, column := range append(slices.Clip(stream.Key), stream.Time) {
		place = append(place, columns[column])
	}
	var values, parts []computed
	add := func(list *[]computed, exprs ...plan.Expr) {
		for _, e := range exprs {
			*list = append(*list, computed{ids.NewColumn("part", e.Type()), e})
		}
	}
	for _, value := range rollup.Values {
		column := columns[value.Column]
		if add(&parts, functions.Parts(column.Ref())...); value.HistoryOnly {
			add(&values, &plan.Const{Of: column.Type})
		} else {
			add(&values, column.Ref())
		}
	}
	sure := &sureResults{ids: ids, meaning: map[plan.ColumnID]plan.Expr{}}
	definition := rollup.Definition
	if add(&parts, functions.Parts(columns[stream.Time].Ref())[3]); rollup.Source != nil {
		add(&parts, &plan.Const{Of: types.Int8})
	} else {
		// HAVING may drop a row from every world though the plain query has it, and a plain query holds values for longer.
		plans.GivesPlain = !rollup.Frail && !rollup.OverTime
		definition = sure.addTo(definition)
		add(&parts, sure.of(columns[rollup.Tally()].Ref()))
	}
	param := func(index int, t types.Type) plan.Expr { return &plan.Param{Index: index, Of: t} }
	for i := 0; plans.GivesPlain && i < len(values); i++ {
		result := sure.of(values[i].value)
		if _, bare := result.(*plan.Ref); !bare {
			// Where the plain query has no such row, it raises no error either.
			hasRow := &plan.Compare{Op: plan.Gt, Left: sure.of(columns[rollup.Tally()].Ref()), Right: &plan.Const{Value: types.NewInt(0), Of: types.Int8}}
			when := plan.When{Cond: &plan.And{Terms: []plan.Expr{param(plan.RollupWantsPlain, types.Bool), hasRow}}, Then: result}
			result = &plan.Case{Whens: []plan.When{when}, Else: &plan.Const{Of: result.Type()}}
		}
		add(&parts, result)
	}
	plain, err := overtime.Lower(withinParams(rollup.Definition), ids)
	if err != nil {
		return plans, err
	}
	plans.Plain = project(asPiece(plain), place, values...)

	bounded := &plan.History{
		Input: project(definition, place, parts...), Visible: len(place) + len(parts),
		Class: ids.NewColumn("class", types.Text), Bounds: ids.NewColumn("bounds", types.JSONB), Stats: ids.NewColumn("stats", types.JSONB),
		Window: plan.HistoryWindow{
			Kind: plan.Buckets, From: param(plan.RollupFrom, types.Int8), End: param(plan.RollupUntil, types.Int8),
			Present: param(plan.RollupPresent, types.Bool), Open: param(plan.RollupOpen, types.Bool),
		},
	}
	plans.Bounded = project(bounded, bounded.Columns()[:bounded.Visible+1])
	plans.Limits, err = limitsOf(rollup)
	return plans, err
}

// sureResults gives a roll-up's query, as a history query, its results over the sure rows alone.
// Those cost next to nothing, since bounds are found by widening them.
type sureResults struct {
	ids *plan.IDs
	// added are the grouping's keys and its new calls, which each projection above it passes on.
	added []plan.Column
	// meaning has the result over the sure rows of each column above the grouping.
	meaning map[plan.ColumnID]plan.Expr
}

func (s *sureResults) addTo(node plan.Node) plan.Node {
	if n, ok := node.(*plan.Aggregate); ok {
		grouping := plan.Edit(n, func(c *plan.Aggregate) { c.Calls = slices.Clone(n.Calls) })
		s.added = slices.Clone(n.Keys)
		for _, call := range n.Calls {
			if functions.Of(call.Func).OverTime != nil {
				continue
			}
			twin := call
			if twin.Output, twin.Filter = s.ids.NewColumn("sure", call.Output.Type), functions.IsSure(); call.Filter != nil {
				twin.Filter = plan.AllOf([]plan.Expr{twin.Filter, call.Filter})
			}
			grouping.Calls, s.added, s.meaning[call.Output.ID] = append(grouping.Calls, twin), append(s.added, twin.Output), twin.Output.Ref()
		}
		return grouping
	}
	node = plan.MapInputs(node, s.addTo)
	n, ok := node.(*plan.Project)
	if !ok {
		return node
	}
	for i, e := range lists.Map(n.Exprs, s.of) {
		s.meaning[n.Output[i].ID] = e
	}
	more := slices.DeleteFunc(slices.Clone(s.added), func(c plan.Column) bool { return plan.Position(n.Output, c.ID) >= 0 })
	return &plan.Project{Input: n.Input, Output: slices.Concat(n.Output, more), Exprs: slices.Concat(n.Exprs, plan.Refs(more))}
}

func (s *sureResults) of(e plan.Expr) plan.Expr {
	if ref, ok := e.(*plan.Ref); ok && s.meaning[ref.Column.ID] != nil {
		return s.meaning[ref.Column.ID]
	}
	return plan.MapArgs(e, s.of)
}

// withinParams makes a plan's scan read only the times that its parameters give.
func withinParams(node plan.Node) plan.Node {
	scan, ok := node.(*plan.Scan)
	if !ok {
		return plan.MapInputs(node, withinParams)
	}
	time := scan.Output[slices.Index(scan.Source, scan.Relation.Stream.Time)]
	return &plan.Filter{Input: scan, Cond: &plan.And{Terms: []plan.Expr{
		&plan.Compare{Op: plan.Ge, Left: time.Ref(), Right: &plan.Param{Index: plan.RollupReadFrom, Of: time.Type}},
		&plan.Compare{Op: plan.Lt, Left: time.Ref(), Right: &plan.Param{Index: plan.RollupReadUntil, Of: time.Type}},
	}}}
}

// asPiece keeps a channel's last reading from holding to the end of whichever buckets are computed.
func asPiece(node plan.Node) plan.Node {
	if n, ok := node.(*plan.OverTime); ok {
		return plan.Edit(n, func(c *plan.OverTime) { c.Piece = true })
	}
	return plan.MapInputs(node, asPiece)
}

func limitsOf(rollup *plan.Rollup) (list []plan.MeasureLimits, _ error) {
	r, root := &rewriter{}, rollup.Root
	ranges := r.checkRanges(root)
	for _, column := range rollup.Measures {
		limits := plan.MeasureLimits{}
		limits.Low, limits.High = NumericRange(root.Columns[column].Type, ranges[column])
		if text := root.Stream.Measures[column].UnknownWhen; text != "" {
			cond, err := parse.Expression(text)
			if err != nil {
				return nil, err
			}
			ast.Walk(cond, func(node ast.Node) bool {
				if ref, ok := node.(*ast.ColumnRef); ok {
					ref.Parts = []string{strconv.Itoa(root.ColumnIndex(ref.Parts[len(ref.Parts)-1]))}
				}
				return true
			})
			limits.UnknownWhen = ast.Format(cond)
		}
		list = append(list, limits)
	}
	return list, r.err
}

// NumericRange returns bounds as two numbers, infinite where there is none. For a type that is no number it
// returns a point, which differs for other bounds.
func NumericRange(t types.Type, bounds nullsem.Bounds) (low, high float64) {
	if !t.IsNumber() && bounds != (nullsem.Bounds{}) {
		point := float64(crc32.ChecksumIEEE(bounds.AppendKey(nil)))
		return point, point
	}
	if low, high = math.Inf(-1), math.Inf(1); !bounds.Low.IsNull() {
		low = bounds.Low.AsFloat()
	}
	if !bounds.High.IsNull() && bounds.High.IsFinite() {
		high = bounds.High.AsFloat()
	}
	return low, high
}
