package distribute

import (
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// maxDepth keeps a fragment well within the nesting that its decoder allows.
const maxDepth = 1000

// expr is a plan.Expr. Args are its operands, in the order in which plan.MapArgs visits them.
type expr struct {
	Op       string
	Args     []*expr     `json:",omitempty"`
	Type     types.Type  `json:",omitzero"`
	Value    wireValue   `json:",omitempty"`
	Number   int         `json:",omitempty"`
	Column   plan.Column `json:",omitzero"`
	Function *function   `json:",omitempty"`
}

// wireValue is an encoded value of any type that can be sent.
type wireValue []byte

// newWireValue encodes v.
func newWireValue(v types.Value) wireValue { return types.AppendStored(nil, v) }

// as decodes a value of type t.
func (v wireValue) as(t types.Type) (types.Value, error) {
	value, _, err := types.ReadStored(t, v)
	return value, err
}

// canSend reports whether another node would compute e just as this one does.
func canSend(e plan.Expr) bool {
	var enc encoder
	enc.expr(e)
	return !enc.refused
}

func (enc *encoder) expr(e plan.Expr) *expr {
	if e == nil || enc.refused {
		return nil
	}
	enc.depth++
	defer func() { enc.depth-- }()
	enc.require(enc.depth <= maxDepth && canSendType(e.Type()))
	x := &expr{}
	switch e := e.(type) {
	case *plan.Const:
		x.Op, x.Type, x.Value = "const", e.Of, newWireValue(e.Value)
	case *plan.Param:
		x.Op, x.Type, x.Number = "param", e.Of, e.Index
	case *plan.Ref:
		x.Op, x.Column = "ref", e.Column
	case *plan.Call:
		x.Op, x.Function = "call", enc.function(e.Func)
	case *plan.Compare:
		x.Op, x.Number = "compare", int(e.Op)
	case *plan.And:
		x.Op = "and"
	case *plan.Or:
		x.Op = "or"
	case *plan.Not:
		x.Op = "not"
	case *plan.IsNull:
		x.Op = "null"
	case *plan.Case:
		x.Op = "case"
	case *plan.Coalesce:
		x.Op = "coalesce"
	case *plan.In:
		x.Op = "in"
	case *plan.AnyElement:
		x.Op, x.Column = "any", e.Element
	default:
		enc.require(false)
	}
	plan.MapArgs(e, func(arg plan.Expr) plan.Expr {
		x.Args = append(x.Args, enc.expr(arg))
		return arg
	})
	return x
}

func (dec *decoder) expr(x *expr) plan.Expr {
	if x == nil {
		return nil
	}
	args := lists.Map(x.Args, dec.expr)
	switch n := len(args); {
	case x.Op == "const":
		value, err := x.Value.as(x.Type)
		if err != nil {
			dec.fail("a constant of type " + x.Type.String())
		}
		return &plan.Const{Value: value, Of: x.Type}
	case x.Op == "param":
		return &plan.Param{Index: x.Number, Of: x.Type}
	case x.Op == "ref":
		return x.Column.Ref()
	case x.Op == "call":
		return &plan.Call{Func: dec.function(x.Function), Args: args}
	case x.Op == "compare" && n == 2:
		return &plan.Compare{Op: plan.CompareOp(x.Number), Left: args[0], Right: args[1]}
	case x.Op == "and":
		return &plan.And{Terms: args}
	case x.Op == "or":
		return &plan.Or{Terms: args}
	case x.Op == "not" && n == 1:
		return &plan.Not{Arg: args[0]}
	case x.Op == "null" && n == 1:
		return &plan.IsNull{Arg: args[0]}
	case x.Op == "case" && n%2 == 1:
		choice := &plan.Case{Else: args[n-1]}
		for i := 0; i < n-1; i += 2 {
			choice.Whens = append(choice.Whens, plan.When{Cond: args[i], Then: args[i+1]})
		}
		return choice
	case x.Op == "coalesce" && n > 0:
		return &plan.Coalesce{Args: args}
	case x.Op == "in" && n > 0:
		return &plan.In{Arg: args[0], List: args[1:]}
	case x.Op == "any" && n == 2:
		return &plan.AnyElement{Array: args[0], Element: x.Column, Test: args[1]}
	}
	dec.fail("the expression " + x.Op)
	return nil
}
