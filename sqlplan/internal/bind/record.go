package bind

import (
	"fmt"
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// field is one field of a record. A record's own fields are known only to the
// binder, since every record has the same type.
type field struct {
	name   string
	of     types.Type
	fields []field
}

// records holds the fields of the expressions and columns that are records, or arrays of them.
type records struct {
	ofExpr   map[plan.Expr][]field
	ofColumn map[plan.ColumnID][]field
	// written holds the values of each ROW(...), still untyped, until a comparison takes it apart.
	written map[plan.Expr][]plan.Expr
}

func newRecords() records {
	return records{ofExpr: map[plan.Expr][]field{}, ofColumn: map[plan.ColumnID][]field{}, written: map[plan.Expr][]plan.Expr{}}
}

// shape returns the fields of e or of its elements, or nil if they are not known.
func (r records) shape(e plan.Expr) []field {
	if t := e.Type(); !t.Is(types.Record) && !t.Elem().Is(types.Record) {
		return nil
	}
	if known := r.ofExpr[e]; known != nil {
		return known
	}
	var carriers []plan.Expr
	switch e := e.(type) {
	case *plan.Ref:
		return r.ofColumn[e.Column.ID]
	case *plan.Subquery:
		return r.ofColumn[e.Input.Columns()[0].ID]
	case *plan.Call: // such as unnest, lag and array_agg
		carriers = e.Args
	case *plan.Coalesce:
		carriers = e.Args
	case *plan.Case:
		carriers = append(lists.Map(e.Whens, func(when plan.When) plan.Expr { return when.Then }), e.Else)
	}
	for _, carrier := range carriers {
		if fields := r.shape(carrier); fields != nil {
			return fields
		}
	}
	return nil
}

func (r records) copy(from, to plan.Expr) {
	if fields := r.ofExpr[from]; fields != nil {
		r.ofExpr[to] = fields
	}
}

// columnFor makes a column to hold e.
func (b *binder) columnFor(name string, e plan.Expr) plan.Column {
	c := b.newColumn(name, e.Type())
	if fields := b.records.shape(e); fields != nil {
		b.records.ofColumn[c.ID] = fields
	}
	b.noteColumn(c, e)
	return c
}

func (b *binder) record(names []string, values []plan.Expr) plan.Expr {
	call := &plan.Call{Func: b.variant(builtin.RowConstructor(names, typesOf(values)), strings.Join(names, ",")), Args: values}
	fields := make([]field, len(values))
	for i, value := range values {
		fields[i] = field{name: names[i], of: value.Type(), fields: b.records.shape(value)}
	}
	b.records.ofExpr[call] = fields
	return call
}

func (b *binder) rowExpr(syntax *ast.Row, sc *scope) plan.Expr {
	written := lists.Map(b.exprList(syntax.Fields, sc), func(t target) plan.Expr { return t.expr })
	names, values := make([]string, len(written)), slices.Clone(written)
	for i, value := range written {
		names[i] = fmt.Sprintf("f%d", i+1)
		if !value.Type().Is(types.Unknown) {
			continue
		}
		switch value := value.(type) {
		case *plan.Const:
			values[i] = &plan.Const{Value: value.Value, Of: types.Text}
		case *plan.Param: // settleParams holds it to this, if the row is kept whole
			values[i] = &plan.Param{Index: value.Index, Of: types.Text}
		}
	}
	row := b.record(names, values)
	b.records.written[row] = written
	return row
}

// writtenFields takes e apart, if it is a ROW(...).
func (b *binder) writtenFields(e plan.Expr) ([]plan.Expr, bool) {
	fields, ok := b.records.written[e]
	delete(b.records.written, e)
	return fields, ok
}

// bothWritten takes two expressions apart, if each is a ROW(...).
func (b *binder) bothWritten(left, right plan.Expr) (l, r []plan.Expr, ok bool) {
	if _, ok := b.records.written[left]; !ok {
		return nil, nil, false
	}
	if r, ok = b.writtenFields(right); ok {
		l, ok = b.writtenFields(left)
	}
	return l, r, ok
}

func (b *binder) wholeRow(at ast.Node, from *source, owner *level) plan.Expr {
	targets := b.expandSource(at, from, owner)
	if from.scalar {
		return targets[0].expr
	}
	row := b.record(lists.Map(targets, func(t target) string { return t.name }), lists.Map(targets, func(t target) plan.Expr { return t.expr }))
	return b.unlessPadded(at, from, owner, row)
}

// unlessPadded makes a value NULL where an outer join has no row of a source.
func (b *binder) unlessPadded(at ast.Node, from *source, owner *level, value plan.Expr) plan.Expr {
	if from.padding.side == nil {
		return value
	}
	marker := b.refer(at, column{Column: b.marker(&from.padding)}, from, owner)
	return &plan.Case{Whens: []plan.When{{Cond: &plan.IsNull{Arg: marker}, Then: null(value.Type())}}, Else: value}
}

// fieldsOf returns the value of each field, if e is a record whose fields are known.
func (b *binder) fieldsOf(e plan.Expr) ([]plan.Expr, bool) {
	if values, ok := b.writtenFields(e); ok {
		return values, true
	}
	fields := b.records.shape(e)
	if fields == nil || !e.Type().Is(types.Record) {
		return nil, false
	}
	if call, ok := e.(*plan.Call); ok && call.Func.Name == "row" {
		return call.Args, true
	}
	values := make([]plan.Expr, len(fields))
	for i, f := range fields {
		values[i] = &plan.Call{Func: b.variant(builtin.Field(i, f.of), f.name), Args: []plan.Expr{e}}
		if f.fields != nil {
			b.records.ofExpr[values[i]] = f.fields
		}
	}
	return values, true
}

func (b *binder) fieldSelect(syntax *ast.FieldSelect, sc *scope) plan.Expr {
	if syntax.Star {
		return b.failf(syntax, sqlerr.FeatureNotSupported, `row expansion via "*" is not supported here`)
	}
	record := b.expr(syntax.Arg, sc)
	if !record.Type().Is(types.Record) {
		return b.failf(start{syntax.Arg}, sqlerr.WrongObjectType, "column notation .%s applied to type %s, which is not a composite type", syntax.Field, record.Type().Base())
	}
	index := slices.IndexFunc(b.records.shape(record), func(f field) bool { return f.name == syntax.Field })
	if index < 0 {
		return b.failf(start{syntax.Arg}, sqlerr.UndefinedColumn, `could not identify column "%s" in record data type`, syntax.Field)
	}
	values, _ := b.fieldsOf(record)
	return values[index]
}

func (b *binder) expandRecord(at ast.Node, record plan.Expr) []target {
	values, ok := b.fieldsOf(record)
	switch {
	case !record.Type().Is(types.Record):
		b.failf(nil, sqlerr.WrongObjectType, "type %s is not composite", record.Type().Base())
	case !ok:
		b.failf(nil, sqlerr.WrongObjectType, "record type has not been registered")
	}
	targets := make([]target, len(values))
	for i, value := range values {
		targets[i] = target{name: b.records.shape(record)[i].name, expr: value, at: at}
	}
	return targets
}

// checkSameShape refuses to compare whole records whose fields cannot be compared one by one.
func (b *binder) checkSameShape(at ast.Node, left, right plan.Expr) {
	l, r := b.records.shape(left), b.records.shape(right)
	if l == nil || r == nil {
		return
	}
	if len(l) != len(r) {
		b.failf(at, sqlerr.DatatypeMismatch, "cannot compare record types with different numbers of columns")
		return
	}
	for i := range l {
		if !l[i].of.Is(r[i].of) {
			b.failf(at, sqlerr.DatatypeMismatch, "cannot compare dissimilar column types %s and %s at record column %d", l[i].of.Base(), r[i].of.Base(), i+1)
		}
	}
}
