package bind

import (
	"regexp"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

const lateralHint = "You might be able to move the set-returning function into a LATERAL FROM item."

var functionsInFrom = clause{name: "functions in FROM"}

// setCall is a set-returning call in a select list. Those of one depth run in step.
type setCall struct {
	plan.SetCall
	// depth counts the set-returning calls nested in its arguments.
	depth int
}

func (b *binder) setCall(at ast.Node, call *plan.Call, sc *scope) plan.Expr {
	query := sc.level
	if query.clause == functionsInFrom {
		return b.failf(at, sqlerr.FeatureNotSupported, "set-returning functions must appear at top level of FROM")
	}
	if !query.clause.sets {
		return b.failf(at, sqlerr.FeatureNotSupported, "set-returning functions are not allowed in %s", query.clause.name)
	}
	index := slices.IndexFunc(query.sets, func(known *setCall) bool { return b.equal(known.Call, call) })
	if index < 0 {
		bound := &setCall{SetCall: plan.SetCall{Call: call, Output: b.setColumns(call)}}
		for _, inner := range query.sets {
			if inner.feeds(call) {
				bound.depth = max(bound.depth, inner.depth+1)
			}
		}
		index, query.sets = len(query.sets), append(query.sets, bound)
	}
	output := query.sets[index].Output
	values := lists.Map(output, func(c plan.Column) plan.Expr { return b.result(at, c, fromSet, query) })
	if len(values) == 1 {
		return values[0]
	}
	return b.record(lists.Map(output, func(c plan.Column) string { return c.Name }), values)
}

func (b *binder) setColumns(call *plan.Call) []plan.Column {
	if len(call.Func.Columns) == 0 {
		return []plan.Column{b.columnFor(call.Func.Name, call)}
	}
	return lists.Map(call.Func.Columns, func(c builtin.Column) plan.Column { return b.newColumn(c.Name, c.Type) })
}

func (s *setCall) feeds(e plan.Expr) bool {
	used := plan.FreeColumns(e)
	return slices.ContainsFunc(s.Output, func(c plan.Column) bool { return used.Has(c.ID) })
}

// takeSetsUnder removes from a query the calls that grouping keys need, whose
// columns from then on count as the input's.
func (b *binder) takeSetsUnder(query *level, keys []plan.Expr) (taken []*setCall) {
	needs := slices.Clone(keys)
	for _, set := range slices.Backward(query.sets) {
		if slices.ContainsFunc(needs, set.feeds) {
			taken, needs = append(taken, set), append(needs, set.Call)
			for _, c := range set.Output {
				b.origins[c.ID] = origin{level: query}
			}
		}
	}
	query.sets = slices.DeleteFunc(query.sets, func(set *setCall) bool { return slices.Contains(taken, set) })
	return taken
}

func applySets(node plan.Node, sets []*setCall) plan.Node {
	for depth, left := 0, len(sets); left > 0; depth++ {
		step := &plan.ProjectSet{Input: node}
		for _, set := range sets {
			if set.depth == depth {
				step.Calls = append(step.Calls, set.SetCall)
			}
		}
		if left -= len(step.Calls); len(step.Calls) > 0 {
			node = step
		}
	}
	return node
}

// functionRef binds the functions of a FROM item, which run in step.
func (b *binder) functionRef(syntax *ast.FunctionRef, sc *scope) (plan.Node, *source) {
	sc.in(functionsInFrom)
	node := &plan.ProjectSet{Input: plan.OneRow()}
	from := &source{name: outputName(syntax.Calls[0], null(types.Unknown))}
	for _, e := range splitUnnest(syntax.Calls) {
		call := b.rowsOf(e, syntax, sc)
		if b.err != nil {
			return node, from
		}
		node.Calls = append(node.Calls, plan.SetCall{Call: call, Output: b.setColumns(call)})
	}
	if first := node.Calls[0]; len(node.Calls) == 1 && len(first.Output) == 1 {
		from.scalar = !syntax.Ordinality
		if len(first.Call.Func.Columns) == 0 && syntax.Alias != nil {
			first.Output[0].Name = syntax.Alias.Name
		}
	}
	if syntax.Ordinality {
		node.Ordinality = b.newColumn("ordinality", types.Int8)
	}
	from.columns = lists.Map(node.Columns(), func(c plan.Column) column { return column{Column: c} })
	b.alias(from, syntax.Alias)
	return node, from
}

// splitUnnest turns unnest(a, b) into unnest(a), unnest(b).
func splitUnnest(calls []ast.Expr) (split []ast.Expr) {
	for _, e := range calls {
		call, ok := e.(*ast.FuncCall)
		if !ok || call.Name != "unnest" || len(call.Args) < 2 {
			split = append(split, e)
			continue
		}
		for _, arg := range call.Args {
			split = append(split, &ast.FuncCall{Pos: call.Pos, Schema: call.Schema, Name: call.Name, Args: []ast.Expr{arg}})
		}
	}
	return split
}

// rowsOf binds one function of a FROM item as a set-returning call, whether or not it is one.
func (b *binder) rowsOf(e ast.Expr, item *ast.FunctionRef, sc *scope) *plan.Call {
	var call *plan.Call
	if syntax, ok := e.(*ast.FuncCall); ok && syntax.Over == nil {
		if call = b.populate(syntax, sc); call != nil {
			return call
		}
		call = b.resolveCall(syntax, sc)
	}
	if call == nil || call.Func.Kind != builtin.KindSet {
		value := b.typed(b.expr(e, sc))
		call = adHoc(outputName(e, value), value.Type(), []plan.Expr{value}, nil)
		call.Func.Kind, call.Func.Scalar = builtin.KindSet, nil
		call.Func.Rows = func(_ *builtin.Call, args []types.Value, emit func([]types.Value) error) error { return emit(args) }
	}
	if !call.Type().Is(types.Record) || len(call.Func.Columns) > 0 {
		if len(item.ColumnTypes) > 0 {
			b.failf(item.Alias.Columns[0], sqlerr.SyntaxError, `a column definition list is only allowed for functions returning "record"`)
		}
		return call
	}
	columns := lists.Map(b.records.shape(call), func(f field) builtin.Column { return builtin.Column{Name: f.name, Type: f.of} })
	if len(item.ColumnTypes) > 0 {
		columns = nil
		for i, name := range item.ColumnTypes {
			columns = append(columns, builtin.Column{Name: item.Alias.Columns[i].Name, Type: b.typeNamed(name)})
		}
	}
	if len(columns) == 0 {
		b.failf(e, sqlerr.SyntaxError, `a column definition list is required for functions returning "record"`)
	}
	call.Func.Function = spread(call.Func.Function, columns)
	return call
}

var populators = regexp.MustCompile(`^(jsonb?)_populate_(record|recordset)$`)

// populate binds json_populate_record(NULL::t, document) and its kin, or returns nil.
// Relations have no row types, so that is json_to_record(document) with t's columns.
func (b *binder) populate(syntax *ast.FuncCall, sc *scope) *plan.Call {
	if !populators.MatchString(syntax.Name) || len(syntax.Args) != 2 {
		return nil
	}
	row, ok := syntax.Args[0].(*ast.Cast)
	if !ok {
		return nil
	}
	if literal, ok := row.Arg.(*ast.Literal); !ok || literal.Kind != ast.NullLiteral || b.options.Nested {
		return nil // a view's text would not follow the relation's name
	}
	stored, _ := b.lookUp(ast.Name{Pos: row.Type.Pos, Schema: row.Type.Schema, Name: row.Type.Name}, catalog.Select)
	plain := &ast.FuncCall{Pos: syntax.Pos, Name: populators.ReplaceAllString(syntax.Name, "${1}_to_$2"), Args: syntax.Args[1:]}
	call := b.resolveCall(plain, sc)
	if b.err != nil {
		return nil
	}
	columns := lists.Map(visibleColumns(stored, b.rowOf(stored)), func(c column) builtin.Column { return builtin.Column{Name: c.Name, Type: c.Type} })
	call.Func.Function = spread(call.Func.Function, columns)
	return call
}

// spread turns a function whose rows are each one record into one with those columns.
func spread(records *builtin.Function, columns []builtin.Column) *builtin.Function {
	function := *records
	function.Columns = columns
	function.Rows = func(c *builtin.Call, args []types.Value, emit func([]types.Value) error) error {
		return records.Rows(c, args, func(row []types.Value) error {
			if row[0].IsNull() {
				return emit(make([]types.Value, len(columns)))
			}
			tuple := row[0].Tuple()
			if !slices.EqualFunc(tuple.Types, columns, func(t types.Type, c builtin.Column) bool { return t.Is(c.Type) }) {
				return sqlerr.New(sqlerr.DatatypeMismatch, "function return row and query-specified return row do not match")
			}
			return emit(tuple.Values)
		})
	}
	return &function
}
