package ddl

import (
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/parse"
	"lacuna/sqlplan/internal/write"
)

// maxPinned bounds the channels that one declaration lists.
const maxPinned = 10_000_000

func channelPlace(stream *catalog.Relation) bind.Standalone {
	place := write.ChannelPlace(stream)
	place.Subqueries = true
	return place
}

// channelSet turns a WHERE clause on key columns into what the catalog keeps.
// Parameters and subqueries are read now, once.
func (d definer) channelSet(stream *catalog.Relation, where *ast.SourceExpr) (set catalog.ChannelSet, err error) {
	if where == nil {
		if len(stream.Stream.Key) == 0 {
			set.Pinned = [][]types.Value{{}}
		}
		return set, nil
	}
	text, err := d.checkChannelCondition(stream, where)
	if err != nil {
		return set, err
	}
	condition, found, _, err := d.reopen(text, channelPlace(stream))
	if err != nil {
		return set, err
	}
	d.freezeLiterals(&catalog.Relation{}, found)
	dropQualifiers(condition)
	set.Condition = ast.Format(condition)

	keys, err := pinner{definer: d, stream: stream}.pins(condition)
	if err != nil {
		return set, err
	}
	if !slices.ContainsFunc(keys, partialKey.incomplete) && len(stream.Stream.Key) > 0 {
		if set.Pinned, err = d.satisfying(stream, condition, keys); err == nil && len(set.Pinned) == 0 {
			d.notify("the condition selects no channel")
			set.Condition = "false"
		}
		return set, err
	}
	if condition, err = d.inlineSubqueries(condition); err != nil {
		return set, err
	}
	set.Condition = ast.Format(condition)
	bound, err := write.BindText(set.Condition, write.ChannelPlace(stream), d.BindOptions())
	if err == nil && !write.IsImmutable(bound.Expr) {
		err = sqlerr.New(sqlerr.InvalidObjectDefinition, "functions in a condition on channels must be marked IMMUTABLE").
			WithHint("A channel is either in the set or not, whenever and by whomever it is asked.")
	}
	return set, err
}

// checkChannelCondition returns the condition's text, with its parameters' values written in.
func (d definer) checkChannelCondition(stream *catalog.Relation, where *ast.SourceExpr) (string, error) {
	bound, err := bind.Expr(where.Expr, channelPlace(stream), d.BindOptions())
	if err != nil {
		return "", err
	}
	key := stream.Stream.Key
	for _, column := range bound.Uses {
		if slices.Contains(key, column) {
			continue
		}
		err := sqlerr.New(sqlerr.InvalidColumnReference, "column %q is not a key column of stream %q", stream.Columns[column].Name, stream.Name).At(ast.Start(where.Expr))
		if len(key) == 0 {
			return "", err.WithHint("The stream has one channel, so leave out WHERE.")
		}
		return "", err.WithHint("Channels are chosen by their key: %s.", strings.Join(stream.ColumnNames(key), ", "))
	}
	return d.inlineParams(where.Text, bound.ParamTypes)
}

func (d definer) inlineParams(text string, paramTypes []types.Type) (string, error) {
	expr, err := parse.Expression(text)
	if err != nil {
		return "", err
	}
	params := ast.All[*ast.Param](expr)
	slices.SortFunc(params, func(a, b *ast.Param) int { return b.Offset() - a.Offset() })
	for _, param := range params {
		t := paramTypes[param.Number-1]
		value, err := d.evaluate(&ast.Param{Pos: ast.NoPos, Number: param.Number}, t)
		if err != nil {
			return "", err
		}
		text = text[:param.Offset()] + d.literalText(t, value) + strings.TrimLeft(text[param.Offset()+1:], "0123456789")
	}
	return text, nil
}

func (d definer) literalText(t types.Type, value types.Value) string {
	if value.IsNull() {
		return "NULL::" + t.String()
	}
	return ast.QuoteString(string(types.AppendText(nil, t, value, d.BindOptions().Style.Portable()))) + "::" + t.String()
}

func (d definer) rowsOf(query *ast.Query) (*vector.Batch, error) {
	bound, err := bind.Query(query, d.recording(literals{}))
	if err != nil {
		return nil, err
	}
	rows := vector.NewBatch(lists.Map(bound.Fields, func(f bind.Field) types.Type { return f.Type }))
	return rows, d.RunPlan(bound.Plan, bound.Facts, func(batch *vector.Batch) error {
		rows.AppendRange(batch, 0, batch.Len)
		return checkPinned(rows.Len)
	})
}

func checkPinned(count int) error {
	if count > maxPinned {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a declaration can list at most %d channels", maxPinned)
	}
	return nil
}

// inlineSubqueries replaces each IN (SELECT ...) with the list that it gives now.
func (d definer) inlineSubqueries(condition ast.Expr) (ast.Expr, error) {
	var err error
	ast.WalkExpr(condition, func(e ast.Expr) bool {
		if in, ok := e.(*ast.In); ok && in.Query != nil && err == nil {
			err = d.inlineList(in)
		}
		return true
	})
	return condition, err
}

func (d definer) inlineList(in *ast.In) error {
	rows, err := d.rowsOf(in.Query)
	if err != nil {
		return err
	}
	in.Query = nil
	if rows.Len == 0 {
		// No list is empty, so this becomes true IN (false).
		in.Arg, in.List = &ast.Literal{Kind: ast.BoolLiteral, Text: "true"}, []ast.Expr{&ast.Literal{Kind: ast.BoolLiteral, Text: "false"}}
	}
	for i := range rows.Len {
		fields := lists.Map(rows.Cols, func(column *vector.Vector) string { return d.literalText(column.Type, column.Value(i)) })
		item, err := parse.Expression("(" + strings.Join(fields, ", ") + ")")
		if err != nil {
			return err
		}
		in.List = append(in.List, item)
	}
	return nil
}

// satisfying returns, in order and once each, the keys for which the whole condition is true.
func (d definer) satisfying(stream *catalog.Relation, condition ast.Expr, keys []partialKey) (pinned [][]types.Value, err error) {
	bound, err := bind.Expr(condition, channelPlace(stream), d.recording(literals{}))
	if err != nil {
		return nil, err
	}
	values := &plan.Values{Output: lists.Pick(nil, bound.Row, stream.Stream.Key)}
	for _, key := range keys {
		row := make([]plan.Expr, len(key))
		for i, value := range key {
			row[i] = &plan.Const{Value: value, Of: values.Output[i].Type}
		}
		values.Rows = append(values.Rows, row)
	}
	err = d.RunPlan(&plan.Filter{Input: values, Cond: bound.Expr}, bound.Facts, func(batch *vector.Batch) error {
		for i := range batch.Len {
			pinned = append(pinned, batch.Row(i, nil))
		}
		return nil
	})
	compare := func(a, b []types.Value) int { return slices.CompareFunc(a, b, types.Compare) }
	slices.SortFunc(pinned, compare)
	return slices.CompactFunc(pinned, func(a, b []types.Value) bool { return compare(a, b) == 0 }), err
}
