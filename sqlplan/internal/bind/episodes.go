package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

const episodesHint = "Give a stream, a condition and perhaps the value whose peak you want, as in FROM episodes(temps, temp > 8, temp)."

// EpisodesCall returns the call of episodes that an item of FROM is, or nil.
func EpisodesCall(item *ast.FunctionRef) *ast.FuncCall {
	call, ok := item.Calls[0].(*ast.FuncCall)
	if !ok || len(item.Calls) > 1 || call.Name != "episodes" || call.Schema != "" && call.Schema != "pg_catalog" {
		return nil
	}
	return call
}

// episodes binds episodes(stream, condition [, peak]), whose last arguments see the stream's columns.
func (b *binder) episodes(call *ast.FuncCall, item *ast.FunctionRef, sc *scope) (plan.Node, *source) {
	from := &source{name: call.Name}
	name, ok := RelationName(call.Args)
	if !ok || len(call.Args) < 2 || len(call.Args) > 3 || len(call.ArgNames) > 0 || call.Distinct || call.Filter != nil || call.Over != nil ||
		len(call.OrderBy) > 0 || item.Ordinality || len(item.ColumnTypes) > 0 {
		b.fail(call, sqlerr.New(sqlerr.UndefinedFunction, "episodes cannot be called in this way").WithHint(episodesHint))
		return plan.OneRow(), from
	}
	inner := sc.in(functionsInFrom).newLevel()
	scan, ok := b.from([]ast.TableExpr{&ast.TableRef{Name: name}}, nil, inner).(*plan.Scan)
	if !ok || scan.Relation.Stream == nil || scan.Rollup != nil {
		b.fail(call.Args[0], sqlerr.New(sqlerr.WrongObjectType, `"%s" is not a stream`, name).WithHint(episodesHint))
		return plan.OneRow(), from
	}
	volatile, time := b.volatile, scan.ColumnOf(scan.Relation.Stream.Time).Type
	node := &plan.OverTime{Input: scan, Episodes: true, Conds: []plan.Expr{b.condition(call.Args[1], inner.in(clause{name: "episodes"}), "episodes")}}
	node.Output = slices.Concat(scan.KeyColumns(), []plan.Column{b.newColumn("started", time), b.newColumn("ended", time), b.newColumn("duration", types.Interval)})
	if len(call.Args) == 3 {
		node.Peak = b.comparable(start{call.Args[2]}, b.typed(b.expr(call.Args[2], inner)), "ordering")
		node.Output = append(node.Output, b.newColumn("peak", node.Peak.Type()))
	}
	if b.volatile > volatile {
		b.fail(call, sqlerr.Unsupported("episodes of a volatile function"))
	}
	// The columns are the query's own, and not those of the level that the arguments saw.
	result := &plan.Project{Input: node, Exprs: plan.Refs(node.Output)}
	for _, c := range node.Output {
		own := b.newColumn(c.Name, c.Type)
		result.Output, from.columns = append(result.Output, own), append(from.columns, column{Column: own})
	}
	b.alias(from, item.Alias)
	return result, from
}

// RelationName reads the first of some arguments as the name of a relation.
func RelationName(args []ast.Expr) (ast.Name, bool) {
	if len(args) == 0 {
		return ast.Name{}, false
	}
	ref, ok := args[0].(*ast.ColumnRef)
	if !ok || ref.Star || len(ref.Parts) > 2 {
		return ast.Name{}, false
	}
	name := ast.Name{Pos: ref.Pos, Name: ref.Parts[len(ref.Parts)-1]}
	if len(ref.Parts) == 2 {
		name.Schema = ref.Parts[0]
	}
	return name, true
}
