package builtin

import (
	"lacuna/internal/types"
)

// CastContext is where a cast may be applied. Each allows the casts of those before it.
type CastContext uint8

// The contexts of a cast.
const (
	Implicit CastContext = iota
	Assignment
	Explicit
)

type castKey struct{ from, to uint32 }

type castEntry struct {
	function *Function
	context  CastContext
}

var casts = map[castKey]castEntry{}

// DefineCast registers a conversion that ignores modifiers. Casts through text, between
// arrays and to a modifier need no definition.
func DefineCast(from, to types.Type, context CastContext, body Body) *Function {
	f := newCast(from, to, body)
	casts[castKey{from.OID, to.OID}] = castEntry{function: f, context: context}
	return f
}

func newCast(from, to types.Type, body Body) *Function {
	return &Function{Name: to.Name(), Kind: KindCast, Args: []types.Type{from.Base()}, Result: to.Base(), Scalar: body, Shape: castShape(from, to)}
}

func asRelabel(f *Function) *Function {
	f.Relabel, f.Scalar, f.Kernel = true, firstArgument, copyKernel
	return f
}

type castPath uint8

const (
	noPath castPath = iota
	sameType
	defined
	byElement
	throughText
)

func findPath(from, to types.Type, context CastContext) castPath {
	if from.Is(to) {
		return sameType
	}
	if entry, ok := casts[castKey{from.OID, to.OID}]; ok {
		if entry.context > context {
			return noPath
		}
		return defined
	}
	switch {
	case from.IsArray() && to.IsArray() && to.Is(types.ArrayOf(to.Elem())) && CanCast(from.Elem(), to.Elem(), context):
		return byElement
	case from.Is(types.Unknown), context >= Assignment && isString(to), context == Explicit && isString(from):
		return throughText
	}
	return noPath
}

// CanCast reports whether FindCast would succeed.
func CanCast(from, to types.Type, context CastContext) bool {
	return findPath(from, to, context) != noPath
}

// FindCast returns the function that converts from one type to another and applies the
// target's modifier, truncating strings only if the context is Explicit.
func FindCast(from, to types.Type, context CastContext) (Resolved, bool) {
	var f *Function
	switch findPath(from, to, context) {
	case noPath:
		return Resolved{}, false
	case sameType:
		f = asRelabel(newCast(from, to, nil))
	case defined:
		f = casts[castKey{from.OID, to.OID}].function
	case byElement:
		f = elementCast(from, to, context)
	case throughText:
		f = textCast(from, to)
	}
	if to.Mod != 0 && to != from {
		f = withModifier(f, to, context == Explicit)
	}
	return Resolved{Function: f, ArgTypes: []types.Type{from}, ResultType: to}, true
}
