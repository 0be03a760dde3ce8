package builtin

import (
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func isPolymorphic(t types.Type) bool {
	switch t {
	case types.AnyElement, types.AnyNonArray, types.AnyArray, types.AnyCompatible, types.AnyCompatibleArray:
		return true
	}
	return false
}

// binding is what the two families of pseudo-types stand for in one call. A type that the
// arguments don't settle is Unknown.
type binding struct{ element, array, compatible types.Type }

func bindPolymorphic(params, args []types.Type) (binding, bool) {
	b := binding{element: types.Unknown, array: types.Unknown}
	var compatible []types.Type
	for i, param := range params {
		arg := args[i].Base()
		if !isPolymorphic(param) || arg.Is(types.Unknown) {
			continue
		}
		element, isArray := arg.Elem(), arg.IsArray()
		switch {
		case param == types.AnyNonArray && isArray:
			return b, false
		case param != types.AnyArray && param != types.AnyCompatibleArray:
			element = arg
		case !isArray:
			return b, false
		case param == types.AnyArray:
			b.array = arg
		}
		switch {
		case param == types.AnyCompatible || param == types.AnyCompatibleArray:
			compatible = append(compatible, element)
		case b.element.Is(types.Unknown):
			b.element = element
		case !b.element.Is(element):
			return b, false
		}
	}
	var err error
	b.compatible, err = CommonType(compatible)
	return b, err == nil
}

func (b binding) substitute(t types.Type) (types.Type, error) {
	switch t {
	case types.AnyCompatible:
		return b.compatible, nil
	case types.AnyCompatibleArray:
		return ArrayType(b.compatible)
	case types.AnyElement, types.AnyNonArray, types.AnyArray:
		switch {
		case b.element.Is(types.Unknown):
			return t, sqlerr.New(sqlerr.DatatypeMismatch, "could not determine polymorphic type because input has type unknown")
		case t != types.AnyArray:
			return b.element, nil
		case !b.array.Is(types.Unknown):
			return b.array, nil
		}
		return ArrayType(b.element)
	}
	return t, nil
}

// instantiate gives a function that accepts the arguments the concrete types of this call.
func instantiate(f *Function, params, args []types.Type) (Resolved, error) {
	b, _ := bindPolymorphic(params, args)
	resolved := Resolved{Function: f, ArgTypes: make([]types.Type, len(args))}
	var err error
	for i, param := range params {
		switch {
		case param == types.BPChar && args[i].Is(param):
			resolved.ArgTypes[i] = args[i] // the modifier says how far to pad
		case param != types.Any:
			resolved.ArgTypes[i], err = b.substitute(param)
		case args[i].Is(types.Unknown) && !f.keepsUnknown:
			resolved.ArgTypes[i] = types.Text
		default:
			resolved.ArgTypes[i] = args[i]
		}
		if err != nil {
			return Resolved{}, err
		}
	}
	if resolved.ResultType, err = b.substitute(f.Result); err != nil {
		return Resolved{}, err
	}
	if len(f.Columns) > 0 {
		concrete := *f
		concrete.Columns = make([]Column, len(f.Columns))
		for i, column := range f.Columns {
			if column.Type, err = b.substitute(column.Type); err != nil {
				return Resolved{}, err
			}
			concrete.Columns[i] = column
		}
		resolved.Function = &concrete
	}
	return resolved, nil
}
