package answer

import (
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
)

// Projection is a condition, and expressions of the rows that meet it.
type Projection struct {
	condition *eval.Program
	programs  []*eval.Program
	output    vector.Batch
}

// NewProjection compiles a projection. The condition may be nil.
func NewProjection(condition plan.Expr, exprs []plan.Expr, input []plan.Column, scope *eval.Scope) (p *Projection, err error) {
	p = &Projection{output: vector.Batch{Cols: make([]*vector.Vector, len(exprs))}}
	if condition != nil {
		if p.condition, err = eval.Compile(condition, input, scope); err != nil {
			return nil, err
		}
	}
	p.programs, err = lists.TryMap(exprs, func(e plan.Expr) (*eval.Program, error) { return eval.Compile(e, input, scope) })
	return p, err
}

// Apply returns the projected rows, and which rows of the batch they are, or nil if they
// are all. Both are read-only, and valid until the next call or a change to the batch.
func (p *Projection) Apply(batch *vector.Batch) (output *vector.Batch, rows []int32, err error) {
	p.output.Len = batch.Len
	if p.condition != nil {
		if rows, err = p.condition.Select(batch); err != nil {
			return nil, nil, err
		}
		if p.output.Len = len(rows); len(rows) == batch.Len {
			rows = nil
		}
	}
	for i, program := range p.programs {
		if p.output.Len == batch.Len {
			p.output.Cols[i], err = program.Eval(batch)
		} else {
			p.output.Cols[i], err = program.EvalRows(batch, rows)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return &p.output, rows, nil
}
