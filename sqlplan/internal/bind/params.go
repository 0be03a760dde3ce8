package bind

import (
	"math"

	"lacuna/internal/ast"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// maxParams is as many as the wire protocol can count.
const maxParams = math.MaxUint16

func (b *binder) param(param *ast.Param) plan.Expr {
	if b.options.NoParams || b.storedText > 0 || param.Number < 1 || param.Number > maxParams {
		return b.failf(param, sqlerr.UndefinedParameter, "there is no parameter $%d", param.Number)
	}
	for len(b.facts.ParamTypes) < param.Number {
		b.facts.ParamTypes = append(b.facts.ParamTypes, types.Unknown)
	}
	bound := &plan.Param{Index: param.Number - 1, Of: b.facts.ParamTypes[param.Number-1]}
	if undecided(bound.Of) {
		bound.Of = types.Unknown
		b.params = append(b.params, bound)
		b.positions[bound] = param.Offset()
	}
	return bound
}

// inferParam gives a parameter the type that its first cast asks for.
func (b *binder) inferParam(param *plan.Param, t types.Type) plan.Expr {
	t = t.Base()
	switch known := b.facts.ParamTypes[param.Index]; {
	case undecided(known):
		b.facts.ParamTypes[param.Index] = t
	case !known.Is(t):
		return b.fail(b.placeOf(param, nil), sqlerr.New(sqlerr.AmbiguousParameter,
			"inconsistent types deduced for parameter $%d", param.Index+1).WithDetail("%s versus %s", known, t))
	}
	return &plan.Param{Index: param.Index, Of: t}
}

// settleParams types the uses that no cast reached, as in `$1 IS NULL OR a = $1`.
func (b *binder) settleParams() {
	for _, fields := range b.records.written {
		for _, value := range fields {
			if param, ok := value.(*plan.Param); ok && param.Of.Is(types.Unknown) {
				b.inferParam(param, types.Text)
			}
		}
	}
	for i, t := range b.facts.ParamTypes {
		if undecided(t) {
			b.failf(nil, sqlerr.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1)
		}
	}
	for _, param := range b.params {
		param.Of = b.facts.ParamTypes[param.Index]
	}
}

func undecided(t types.Type) bool { return t.OID == 0 || t.Is(types.Unknown) }
