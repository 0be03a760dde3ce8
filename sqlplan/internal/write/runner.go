// Package write stores rows and readings. Every one of them, whether from INSERT,
// UPDATE, COPY or an ingest endpoint, passes the one validator here.
//
// A "row" has a value for each of its relation's columns, dropped ones included.
package write

import (
	"context"
	"slices"
	"strings"
	"sync"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/parse"
)

// Runner does the writing of one statement. After an error, roll the statement back.
type Runner struct {
	Txn archive.Txn
	// Query has the statement's snapshot, parameters and limits.
	Query *exec.Query
	Bind  bind.Options
	Rules *RuleCache
	Locks *Locks
	// Producer is the one in whose name readings are written, or empty.
	Producer string

	// parts is set while Together runs.
	parts *parts
}

// CheckPlace is where a CHECK of the relation is bound.
func CheckPlace(relation *catalog.Relation) bind.Standalone {
	return bind.Standalone{Clause: "check constraints", Relation: relation, Type: types.Bool}
}

// UnknownPlace is where a measure's unknown_when is bound.
func UnknownPlace(stream *catalog.Relation) bind.Standalone {
	return bind.Standalone{Clause: "unknown_when", Relation: stream, Type: types.Bool}
}

// ChannelPlace is where a condition on a stream's channels is bound.
func ChannelPlace(stream *catalog.Relation) bind.Standalone {
	return bind.Standalone{Clause: "conditions on channels", Relation: stream, Type: types.Bool}
}

// DefaultPlace is where a column's default, or the expression that generates it, is bound.
func DefaultPlace(relation *catalog.Relation, index int) bind.Standalone {
	column := relation.Columns[index]
	if column.Generated {
		return bind.Standalone{Clause: "column generation expressions", Relation: relation, Type: column.Type, Column: column.Name}
	}
	return bind.Standalone{Clause: "DEFAULT expressions", Type: column.Type, Column: column.Name}
}

// BindText binds an expression that the catalog holds.
func BindText(text string, place bind.Standalone, options bind.Options) (*bind.Expression, error) {
	expr, err := parse.Expression(text)
	if err != nil {
		return nil, err
	}
	options.NoParams, options.ParamTypes = true, nil
	return bind.Expr(expr, place, options)
}

// rules is a relation's stored expressions, bound.
type rules struct {
	relation *catalog.Relation
	checks   []check
	// defaults has, by column, those that defaultOf has bound.
	defaults []*bind.Expression
}

type check struct {
	name string
	// column is the one to blame, or -1.
	column int
	*bind.Expression
	// broken is true for the rows that fail it.
	broken plan.Expr
	// program computes broken in any statement. It is nil unless the check is immutable.
	program *eval.Program
}

// RuleCache saves a session from binding a relation's expressions at every write.
// The zero value is ready for use.
type RuleCache struct{ byID map[catalog.ID]*rules }

const maxCachedRules = 4096

// idleRules has the immutable checks of sessions that have ended, since each request of a sender is a session of its own.
// One session takes them at a time, as a program belongs to one goroutine.
var idleRules struct {
	sync.Mutex
	RuleCache
}

// Release ends the use of the cache, and of all that came from it.
func (c *RuleCache) Release() {
	idleRules.Lock()
	defer idleRules.Unlock()
	for _, bound := range c.byID {
		if len(bound.checks) > 0 && !slices.ContainsFunc(bound.checks, func(c check) bool { return c.program == nil }) {
			bound.defaults = nil
			idleRules.keep(bound)
		}
	}
	c.byID = nil
}

func takeIdleRules(relation *catalog.Relation) *rules {
	idleRules.Lock()
	defer idleRules.Unlock()
	bound := idleRules.byID[relation.ID]
	if delete(idleRules.byID, relation.ID); bound == nil || bound.relation != relation {
		return nil
	}
	return bound
}

func (r *Runner) rulesOf(relation *catalog.Relation) (*rules, error) {
	if cached := r.Rules.byID[relation.ID]; cached != nil && cached.relation == relation {
		return cached, nil
	}
	bound := &rules{relation: relation}
	if len(relation.Checks) == 0 {
		return bound, nil
	} else if idle := takeIdleRules(relation); idle != nil {
		r.Rules.keep(idle)
		return idle, nil
	}
	for _, c := range relation.Checks {
		expression, err := BindText(c.Condition, CheckPlace(relation), r.Bind)
		if err != nil {
			return nil, err
		}
		next := check{name: c.Name, column: -1}
		if len(expression.Uses) == 1 {
			next.column = expression.Uses[0]
		}
		if excused := ExcuseUnknowns(relation, c.Condition); excused != c.Condition {
			if expression, err = BindText(excused, CheckPlace(relation), r.Bind); err != nil {
				return nil, err
			}
		}
		next.Expression, next.broken = expression, &plan.Not{Arg: expression.Expr}
		if IsImmutable(next.broken) {
			if next.program, err = eval.Compile(next.broken, next.Row, timelessScope()); err != nil {
				return nil, err
			}
		}
		bound.checks = append(bound.checks, next)
	}
	slices.SortFunc(bound.checks, func(a, b check) int { return strings.Compare(a.name, b.name) })
	r.Rules.keep(bound)
	return bound, nil
}

func (c *RuleCache) keep(bound *rules) {
	if c.byID == nil || len(c.byID) >= maxCachedRules {
		c.byID = map[catalog.ID]*rules{}
	}
	c.byID[bound.relation.ID] = bound
}

// defaultOf returns a column's default, or nil. Most writes need none.
func (r *Runner) defaultOf(of *rules, column int) (_ *bind.Expression, err error) {
	if of.defaults == nil {
		of.defaults = make([]*bind.Expression, len(of.relation.Columns))
		r.Rules.keep(of)
	}
	if text := of.relation.Columns[column].Default; text != "" && of.defaults[column] == nil {
		of.defaults[column], err = BindText(text, DefaultPlace(of.relation, column), r.Bind)
	}
	return of.defaults[column], err
}

// IsImmutable reports whether an expression's value follows from its columns alone.
func IsImmutable(expr plan.Expr) bool { return !plan.Holds(expr, plan.IsMutableCall) }

// timelessScope is for immutable expressions, whose programs outlive any statement.
func timelessScope() *eval.Scope {
	return &eval.Scope{Env: &builtin.Env{Context: context.Background(), Style: types.DefaultStyle()}}
}

func (r *Runner) compile(expr plan.Expr, input []plan.Column) (*eval.Program, error) {
	return eval.Compile(expr, input, r.Query.Builder().Scope)
}

// columnsOf returns a batch that shares columns [from, to) of another.
func columnsOf(batch *vector.Batch, from, to int) *vector.Batch {
	return &vector.Batch{Cols: batch.Cols[from:to:to], Len: batch.Len}
}

// withColumn returns a batch that shares all but one of another's columns.
func withColumn(batch *vector.Batch, index int, values *vector.Vector) *vector.Batch {
	cols := slices.Clone(batch.Cols)
	cols[index] = values
	return &vector.Batch{Cols: cols, Len: batch.Len}
}

func pickRows(batch *vector.Batch, rows []int32) *vector.Batch {
	if len(rows) == batch.Len {
		return batch
	}
	return new(exec.Gatherer).Rows(batch, rows)
}

func nulls(t types.Type, n int) *vector.Vector {
	v := vector.New(t)
	v.Resize(n)
	v.Nulls = slices.Repeat([]bool{true}, n)
	return v
}

// keyAt returns the given columns of a row, or nil if one is NULL.
func keyAt(batch *vector.Batch, row int, columns []int, buffer []types.Value) []types.Value {
	buffer = slices.Grow(buffer[:0], 1)
	for _, column := range columns {
		if batch.Cols[column].IsNull(row) {
			return nil
		}
		buffer = append(buffer, batch.Cols[column].Value(row))
	}
	return buffer
}

func appendKey(encoded []byte, key []types.Value) []byte {
	for _, value := range key {
		encoded = value.AppendKey(encoded)
	}
	return encoded
}

// scanRows gives every row of a table or stream to visit, a table's with its row ids.
func scanRows(snapshot archive.Snapshot, relation *catalog.Relation, visit func(rows *vector.Batch, ids []archive.RowID) error) error {
	width := len(relation.Columns)
	spec := archive.ScanSpec{Columns: lists.Positions[int](width), From: catalog.Always, To: catalog.Forever}
	if relation.Stream != nil {
		spec.Channels = snapshot.Channels(relation)
	} else {
		spec.Columns = append(spec.Columns, archive.RowIDColumn)
	}
	scan, err := snapshot.Scan(relation, spec)
	if err != nil {
		return err
	}
	reader := scan.NewCursor()
	for part := range scan.Parts() {
		err := reader.Read(part, nil, func(batch *vector.Batch) error {
			if relation.Stream != nil {
				return visit(batch, nil)
			}
			return visit(columnsOf(batch, 0, width), batch.Cols[width].Ints)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
