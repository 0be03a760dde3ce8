package eval

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// call applies a function: its kernel if it has one, else its body row by row.
type call struct {
	call    builtin.Call
	args    []Node
	vectors []*vector.Vector
	values  []types.Value
	out     vector.Vector
	space   *workspace
	// once is whether the result is the same for all rows, and so is kept from batch to batch.
	once bool
}

func newCall(f builtin.Resolved, env *builtin.Env, args []Node, space *workspace) *call {
	n := &call{
		call: builtin.Call{Resolved: f, Env: env, Uniform: lists.Map(args, isUniform)}, args: args, space: space,
		vectors: make([]*vector.Vector, len(args)), out: vector.Vector{Type: f.ResultType},
	}
	space.calls = append(space.calls, n)
	space.volatile = space.volatile || f.Volatility == builtin.Volatile
	return n
}

func (n *call) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	size := count(batch, rows)
	n.out.Resize(size)
	for i, arg := range n.args {
		v, err := arg.Eval(batch, rows)
		if err != nil {
			return nil, err
		}
		if n.call.ShortTexts && v.Type.Is(types.Text) {
			if err := checkShort(v, n.call.Uniform[i]); err != nil {
				return nil, err
			}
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

func checkShort(texts *vector.Vector, uniform bool) error {
	for row, text := range texts.Strings {
		if uniform && row > 0 {
			break
		}
		if len(text) > types.MaxShortText && !texts.IsNull(row) {
			return types.TextTooLong()
		}
	}
	return nil
}

func (n *call) eachRow(size int) error {
	n.values = lists.Sized(n.values, len(n.args))
	defer clear(n.values)
	n.dropResults()
	n.call.Renew()
	wide := int64(wideBytes)
	if env := n.call.Env; env != nil {
		wide = min(wide, env.Memory.Limit()/8)
	}
	for row := range size {
		if n.out.IsNull(row) {
			continue
		}
		for i, v := range n.vectors {
			n.values[i] = v.Value(row)
		}
		value, err := n.call.Apply(n.values)
		if err != nil {
			return err
		}
		n.out.Set(row, value)
		if n.space.mayRestart && !n.once && n.call.Made() > wide {
			return errTooWide
		}
	}
	return nil
}

// dropResults lets the last results be collected, if they are worth it.
func (n *call) dropResults() {
	if n.call.Made() > wideBytes/16 {
		clear(n.out.Strings[:cap(n.out.Strings)])
		clear(n.out.Objects[:cap(n.out.Objects)])
	}
}

func (n *call) release() {
	n.dropResults()
	n.call.Forget()
}
