// Package eval computes expressions over batches, a column at a time.
//
// An expression compiles to a tree of nodes. A node is asked for some rows of a
// batch, so CASE, COALESCE, AND and OR never evaluate a row that does not need
// it, and so never raise its errors. Nodes reuse their buffers.
package eval

import (
	"lacuna/internal/builtin"
	"lacuna/internal/memory"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Node is a compiled expression.
type Node interface {
	// Eval returns a value for each of rows, which ascend. Nil means every row
	// of the batch; there is always at least one. The result is read-only, and
	// valid until the next call.
	Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error)
}

// Program is a compiled expression. It belongs to one goroutine.
type Program struct {
	root   Node
	filter picker
	empty  vector.Vector
	env    *builtin.Env
	*workspace
	// joined holds a result that was made a few rows at a time.
	joined *memory.Holder
}

// Compile prepares e for batches of the input columns. Any other column must be
// an outer column of the scope.
func Compile(e plan.Expr, input []plan.Column, scope *Scope) (*Program, error) {
	c := compiler{input: input, scope: scope, space: &workspace{}}
	root, err := c.compile(e)
	if err != nil {
		return nil, err
	}
	switch root.(type) {
	case *column, *uniform:
		c.space.idle = true
	}
	return &Program{root: root, filter: pickerOf(root), empty: vector.Vector{Type: e.Type()}, env: scope.Env, workspace: c.space, joined: scope.memory().NewHolder()}, nil
}

// Eval returns the value for each row. The result is read-only, may share the
// batch's memory, and is valid until the next call.
func (p *Program) Eval(batch *vector.Batch) (*vector.Vector, error) {
	if batch.Len == 0 {
		return &p.empty, nil
	}
	return p.eval(batch, nil)
}

// EvalRows is Eval for the listed rows alone, which ascend. It returns len(rows) values.
func (p *Program) EvalRows(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	if len(rows) == 0 {
		return &p.empty, nil
	}
	return p.eval(batch, rows)
}

// Select returns the rows for which a condition is true, in order. The result
// is read-only, and valid until the next call.
func (p *Program) Select(batch *vector.Batch) ([]int32, error) {
	if batch.Len == 0 {
		return nil, nil
	}
	return p.pick(batch)
}

// Value returns the value of a program that has no input columns.
func (p *Program) Value() (types.Value, error) {
	p.begin(1)
	return scalar(p.root)
}

// Value computes an expression that has no columns but the scope's.
func Value(e plan.Expr, scope *Scope) (types.Value, error) {
	if constant, ok := e.(*plan.Const); ok {
		return constant.Value, nil
	}
	c := compiler{scope: scope, space: &workspace{}}
	defer c.space.release(true)
	root, err := c.compile(e)
	if err != nil {
		return types.Null, err
	}
	return scalar(root)
}

var oneRow = &vector.Batch{Len: 1}

func scalar(n Node) (types.Value, error) {
	if u, ok := n.(*uniform); ok {
		return u.get()
	}
	v, err := n.Eval(oneRow, nil)
	if err != nil {
		return types.Null, err
	}
	return v.Value(0), nil
}
