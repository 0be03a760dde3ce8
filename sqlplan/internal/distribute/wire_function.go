package distribute

import (
	"slices"
	"sync"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
)

// origin is how a function is found again.
type origin uint8

const (
	// registered is an overload in the registry, under its declared arguments.
	registered origin = iota
	// defaulted is a registered one with its last arguments left out.
	defaulted
	cast
	// syntax is GREATEST, LEAST or ARRAY, which are made for each use.
	syntax
)

// function names a builtin.Resolved.
type function struct {
	Origin       origin `json:",omitempty"`
	Schema, Name string `json:",omitempty"`
	Kind         builtin.Kind
	Declared     []types.Type
	Args         []types.Type
	Result       types.Type
	// Partial asks for builtin.Partial of the aggregate.
	Partial bool `json:",omitempty"`
}

var overloads = sync.OnceValue(func() map[string][]*builtin.Function {
	byName := map[string][]*builtin.Function{}
	for _, f := range builtin.All() {
		byName[f.Name] = append(byName[f.Name], f)
	}
	return byName
})

// nameOf returns the name under which another node finds f, if there is one.
func nameOf(f builtin.Resolved) (*function, bool) {
	switch {
	case f.PartOf != nil:
		name, ok := nameOf(*f.PartOf)
		if ok {
			name.Partial = true
		}
		return name, ok
	case f.Volatility == builtin.Volatile, f.Uses&builtin.UsesSession != 0, !canSendType(f.ResultType), !canSendTypes(f.ArgTypes):
		return nil, false
	}
	name := &function{Schema: f.Schema, Name: f.Name, Kind: f.Kind, Declared: f.Args, Args: f.ArgTypes, Result: f.ResultType}
	switch {
	case slices.Contains(overloads()[f.Name], f.Function):
		found, _ := name.resolve()
		return name, found.Function == f.Function
	case f.Kind == builtin.KindCast && !mayTruncate(f.ResultType):
		name.Origin = cast
	case len(f.Defaults) > 0 && f.ArgNames == nil: // with names, the arguments may be in any order
		name.Origin = defaulted
	case f.Kind == builtin.KindScalar && len(f.Defaults) == 0:
		name.Origin = syntax
	default:
		return nil, false
	}
	// These are made anew by the call that made f, so only their signatures can be compared.
	found, ok := name.resolve()
	return name, ok && found.Name == f.Name && found.Kind == f.Kind && found.Relabel == f.Relabel && found.Volatility == f.Volatility &&
		found.TakesNull == f.TakesNull && found.Result == f.Result && slices.Equal(found.Args, f.Args)
}

// mayTruncate reports whether a cast to t depends on being explicit, which a plan does not record.
func mayTruncate(t types.Type) bool {
	element := t.ElemOrSelf()
	return t.Mod != 0 && (element.Is(types.Varchar) || element.Is(types.BPChar))
}

func (f *function) resolve() (builtin.Resolved, bool) {
	found, err := builtin.Resolved{}, error(nil)
	switch {
	case f.Origin == registered:
		for _, overload := range overloads()[f.Name] {
			if overload.Schema == f.Schema && overload.Kind == f.Kind && slices.Equal(overload.Args, f.Declared) {
				found.Function = overload
			}
		}
	case len(f.Args) == 0:
	case f.Origin == defaulted:
		found, err = builtin.ResolveFunction(f.Schema, f.Name, f.Args)
	case f.Origin == cast:
		found, _ = builtin.FindCast(f.Args[0], f.Result, builtin.Explicit)
	default:
		found, _ = builtin.Syntax(f.Name, f.Args)
	}
	found.ArgTypes, found.ResultType = f.Args, f.Result
	ok := err == nil && found.Function != nil
	if ok && f.Partial {
		return builtin.Partial(found), found.NewAccumulator != nil
	}
	return found, ok
}

// canSendType is false for the types whose text needs the session's catalog: regclass
// and its kin, and records, which may hold them.
func canSendType(t types.Type) bool {
	t = t.ElemOrSelf()
	return !t.IsObjectName() && !t.Is(types.Record)
}

func canSendTypes(list []types.Type) bool {
	return !slices.ContainsFunc(list, func(t types.Type) bool { return !canSendType(t) })
}
