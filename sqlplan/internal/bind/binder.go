package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// binder is the state of one statement.
//
// The first error sticks. After it, methods return harmless placeholders (a NULL,
// a relation with no columns) so that callers need not check at each step, and
// the entry point throws the half-made plan away.
type binder struct {
	options Options
	env     *builtin.Env
	facts   Facts
	err     *sqlerr.Error

	params []*plan.Param
	// positions holds the place of each reference and parameter, and literals the
	// syntax of each untyped one: they may be found at fault long after they were bound.
	positions map[plan.Expr]int
	literals  map[*plan.Const]*ast.Literal
	origins   map[plan.ColumnID]origin
	records   records
	variants  map[*builtin.Function]string
	// subqueries holds the syntax behind each expression's subquery, to compare them by.
	subqueries map[plan.Node]*ast.Query

	mysql     mysqlState
	writes    []*Write
	inHistory bool
	// definer is the view with whose owner's rights names are read, or nil for the user's.
	definer *catalog.Relation
	// storedText counts the views and defaults that binding is inside.
	storedText int
	// repeating counts the copies that binding is inside, and repeated the terms in all copies.
	repeating, repeated int
	// queries counts the queries bound, and volatile the volatile calls.
	queries, volatile int
}

func newBinder(options Options) *binder {
	if options.Style == nil {
		options.Style = types.DefaultStyle()
	}
	b := &binder{
		options:    options,
		inHistory:  options.InHistory,
		records:    newRecords(),
		variants:   map[*builtin.Function]string{},
		env:        builtin.FoldingEnv(options.Context, options.Style),
		literals:   map[*plan.Const]*ast.Literal{},
		subqueries: map[plan.Node]*ast.Query{},
		facts:      Facts{IDs: &plan.IDs{}, ParamTypes: slices.Clone(options.ParamTypes)},
		positions:  map[plan.Expr]int{},
		origins:    map[plan.ColumnID]origin{},
	}
	b.inDialect(options.MySQL)
	return b
}

// fail records an error at a node, which may be nil, and returns a placeholder.
func (b *binder) fail(at ast.Node, err error) plan.Expr {
	if b.err == nil {
		b.err = sqlerr.From(err)
		if at != nil {
			b.err = b.err.At(at.Offset())
		}
	}
	return null(types.Unknown)
}

// failed reports whether there is an error, as there is once the statement is cancelled.
func (b *binder) failed() bool {
	if err := b.env.Err(); err != nil {
		b.fail(nil, err)
	}
	return b.err != nil
}

func (b *binder) failf(at ast.Node, code sqlerr.Code, format string, args ...any) plan.Expr {
	return b.fail(at, sqlerr.New(code, format, args...))
}

// start is the place at which an expression's text begins, found only if an error needs it.
type start struct{ expr ast.Expr }

func (s start) Offset() int { return ast.Start(s.expr) }

// placeOf returns where a reference, parameter or literal stands, or else the fallback.
func (b *binder) placeOf(e plan.Expr, fallback ast.Node) ast.Node {
	if offset, ok := b.positions[e]; ok {
		return ast.Pos(offset)
	}
	if constant, ok := e.(*plan.Const); ok && b.literals[constant] != nil {
		return b.literals[constant]
	}
	return fallback
}

// within runs bind on text from the catalog, whose offsets mean nothing to the
// client: an error in it is placed at the node that led there.
func (b *binder) within(at ast.Node, bind func()) {
	if b.err != nil {
		return
	}
	defer b.inDialect(false)()
	b.storedText++
	bind()
	b.storedText--
	if b.err != nil {
		b.err.Offset = 0
		b.err = b.err.At(at.Offset())
	}
}

func (b *binder) newColumn(name string, t types.Type) plan.Column {
	return b.facts.IDs.NewColumn(name, t)
}

func (b *binder) noteRead(relation *catalog.Relation) {
	same := func(other *catalog.Relation) bool { return other.ID == relation.ID && other.Name == relation.Name }
	if !slices.ContainsFunc(b.facts.Reads, same) {
		b.facts.Reads = append(b.facts.Reads, relation)
	}
	if b.storedText == 0 && !slices.ContainsFunc(b.facts.Named, same) {
		b.facts.Named = append(b.facts.Named, relation)
	}
}

func (b *binder) statement(query *ast.Query) (*Statement, error) {
	result := b.query(query, nil, queryUse{outermost: !b.options.Nested})
	fields := fieldsOf(result.columns)
	if b.mysql.on && !b.options.Nested {
		b.mysqlFields(fields, result.columns)
	}
	return b.finish(&Statement{Plan: result.node, Fields: fields})
}

func (b *binder) finish(statement *Statement) (*Statement, error) {
	b.settleParams()
	b.checkUpserts(statement.Modify)
	if b.err != nil {
		return nil, b.err
	}
	statement.Facts, statement.Writes = b.facts, b.writes
	return statement, nil
}

func fieldsOf(columns []column) []Field {
	return lists.Map(columns, func(c column) Field {
		return Field{Name: c.Name, Type: c.Type, Table: c.table, Column: c.number}
	})
}

func null(t types.Type) *plan.Const { return &plan.Const{Of: t} }

func integer(value int) *plan.Const {
	return &plan.Const{Value: types.NewInt(int64(value)), Of: types.Int4}
}

func bigint(value int64) *plan.Const { return &plan.Const{Value: types.NewInt(value), Of: types.Int8} }
