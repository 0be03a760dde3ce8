package builtin

import (
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// ResolveVariadic chooses the overload for a call whose last argument is marked VARIADIC:
// an array, whose elements stand for that many arguments.
func ResolveVariadic(schema, name string, args []types.Type) (Resolved, error) {
	last := len(args) - 1
	element := args[last].Elem()
	if args[last].Is(types.Unknown) {
		element = types.Unknown
	}
	if element.OID == 0 {
		return Resolved{}, sqlerr.New(sqlerr.DatatypeMismatch, "VARIADIC argument must be an array")
	}
	one, err := ResolveFunction(schema, name, append(slices.Clone(args[:last]), element))
	switch {
	case err != nil:
		return Resolved{}, err
	case !one.Variadic || len(one.Args) != len(args):
		return Resolved{}, sqlerr.New(sqlerr.UndefinedFunction, "function %s(%s) does not exist", name, signature(args, nil))
	case one.Args[last].Is(types.Any) && element.Is(types.Unknown):
		return Resolved{}, sqlerr.New(sqlerr.DatatypeMismatch, "VARIADIC argument must be an array")
	}
	spread := *one.Function
	spread.Args = append(slices.Clone(one.ArgTypes[:last]), types.ArrayOf(one.ArgTypes[last]))
	spread.Variadic, spread.Kernel = false, nil
	spread.Scalar = func(c *Call, args []types.Value) (types.Value, error) {
		if args[last].IsNull() && !one.nullIsNoArguments {
			return types.Null, nil
		}
		elements := arrayOrEmpty(args[last]).Values
		if !one.TakesNull && hasNull(elements) {
			return types.Null, nil
		}
		inner := Call{Resolved: one, Env: c.Env}
		inner.ArgTypes = slices.Concat(one.ArgTypes[:last], repeated(one.ArgTypes[last], len(elements)))
		return one.Scalar(&inner, slices.Concat(args[:last], elements))
	}
	return Resolved{Function: &spread, ArgTypes: spread.Args, ResultType: one.ResultType}, nil
}
