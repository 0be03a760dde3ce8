package eval

import (
	"context"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// cancelCheckRows is how many calls of a function's body may pass between looks at the context.
const cancelCheckRows = 64

// call applies a function: its kernel if it has one, else its body row by row.
type call struct {
	call    builtin.Call
	args    []Node
	vectors []*vector.Vector
	values  []types.Value
	out     vector.Vector
}

func newCall(f builtin.Resolved, env *builtin.Env, args []Node) *call {
	return &call{
		call: builtin.Call{Resolved: f, Env: env}, args: args,
		vectors: make([]*vector.Vector, len(args)), out: vector.Vector{Type: f.ResultType},
	}
}

func (n *call) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	size := count(batch, rows)
	n.out.Resize(size)
	for i, arg := range n.args {
		v, err := arg.Eval(batch, rows)
		if err != nil {
			return nil, err
		}
		n.vectors[i] = v
		if !n.call.TakesNull {
			addNulls(&n.out, v)
		}
	}
	if len(n.out.Nulls) > 0 {
		if !slices.Contains(n.out.Nulls, false) {
			return &n.out, nil
		}
		if !slices.Contains(n.out.Nulls, true) {
			n.out.Nulls = n.out.Nulls[:0]
		}
	}
	if n.call.Kernel != nil {
		return &n.out, n.call.Kernel(&n.call, n.vectors, &n.out)
	}
	return &n.out, n.eachRow(size)
}

func (n *call) eachRow(size int) error {
	n.values = lists.Sized(n.values, len(n.args))
	for row := range size {
		if n.out.IsNull(row) {
			continue
		}
		if env := n.call.Env; row%cancelCheckRows == cancelCheckRows-1 && env != nil && env.Context != nil {
			if env.Context.Err() != nil {
				return context.Cause(env.Context)
			}
		}
		for i, v := range n.vectors {
			n.values[i] = v.Value(row)
		}
		value, err := n.call.Scalar(&n.call, n.values)
		if err != nil {
			return err
		}
		n.out.Set(row, value)
	}
	return nil
}
