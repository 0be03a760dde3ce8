package builtin

import (
	"slices"
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// candidate is an overload with its parameters lined up against a call's arguments.
type candidate struct {
	function *Function
	params   []types.Type
	// positions maps each argument to its parameter, if names or defaults are in play.
	positions []int
}

// ResolveFunction chooses the overload for a call. A type's name with one argument is a cast.
func ResolveFunction(schema, name string, args []types.Type) (Resolved, error) {
	return ResolveNamed(schema, name, args, nil)
}

// ResolveNamed is ResolveFunction for named notation: names has an entry an argument,
// empty for a positional one. The result takes its arguments in the order written.
func ResolveNamed(schema, name string, args []types.Type, names []string) (Resolved, error) {
	var candidates []candidate
	for _, f := range Named(schema, name) {
		if c, ok := lineUp(f, len(args), names); ok {
			candidates = append(candidates, c)
		}
	}
	if c, ok := exactMatch(candidates, args); ok {
		return c.resolve(args)
	}
	best := bestMatches(candidates, args)
	if len(best) == 1 {
		return best[0].resolve(args)
	}
	if cast, ok := castByName(schema, name, args); ok {
		return cast, nil
	}
	if schema != "" {
		name = schema + "." + name
	}
	if len(best) == 0 {
		return Resolved{}, sqlerr.New(sqlerr.UndefinedFunction, "function %s(%s) does not exist", name, signature(args, names)).
			WithHint("No function matches the given name and argument types. You might need to add explicit type casts.")
	}
	return Resolved{}, sqlerr.New(sqlerr.AmbiguousFunction, "function %s(%s) is not unique", name, signature(args, names)).
		WithHint("Could not choose a best candidate function. You might need to add explicit type casts.")
}

// ResolveOperator chooses a prefix operator (one argument) or an infix one (two).
func ResolveOperator(symbol string, args []types.Type) (Resolved, error) {
	var candidates []candidate
	for _, f := range operators[symbol] {
		if len(f.Args) == len(args) {
			candidates = append(candidates, candidate{function: f, params: f.Args})
		}
	}
	assumed := args
	if len(args) == 2 && args[0].Is(types.Unknown) {
		assumed = []types.Type{args[1], args[1]}
	} else if len(args) == 2 && args[1].Is(types.Unknown) {
		assumed = []types.Type{args[0], args[0]}
	}
	if c, ok := exactMatch(candidates, assumed); ok {
		return c.resolve(args)
	}
	switch best := bestMatches(candidates, args); len(best) {
	case 0:
		return Resolved{}, NoOperator(symbol, args...)
	case 1:
		return best[0].resolve(args)
	}
	return Resolved{}, sqlerr.New(sqlerr.AmbiguousFunction, "operator is not unique: %s", operatorSignature(symbol, args)).
		WithHint("Could not choose a best candidate operator. You might need to add explicit type casts.")
}

// NoOperator is the error for operands that an operator does not take.
func NoOperator(symbol string, args ...types.Type) *sqlerr.Error {
	err := sqlerr.New(sqlerr.UndefinedFunction, "operator does not exist: %s", operatorSignature(symbol, args))
	if len(args) == 1 {
		return err.WithHint("No operator matches the given name and argument type. You might need to add an explicit type cast.")
	}
	return err.WithHint("No operator matches the given name and argument types. You might need to add explicit type casts.")
}

func operatorSignature(symbol string, args []types.Type) string {
	if len(args) == 1 {
		return symbol + " " + args[0].Base().String()
	}
	return args[0].Base().String() + " " + symbol + " " + args[1].Base().String()
}

func signature(args []types.Type, names []string) string {
	parts := make([]string, len(args))
	for i, t := range args {
		parts[i] = t.Base().String()
		if i < len(names) && names[i] != "" {
			parts[i] = names[i] + " => " + parts[i]
		}
	}
	return strings.Join(parts, ", ")
}

func lineUp(f *Function, count int, names []string) (candidate, bool) {
	named := slices.ContainsFunc(names, func(name string) bool { return name != "" })
	c := candidate{function: f, params: f.Args}
	switch {
	case !named && count == len(f.Args):
		return c, true
	case !named && f.Variadic && count > len(f.Args):
		c.params = slices.Concat(f.Args, slices.Repeat(f.Args[len(f.Args)-1:], count-len(f.Args)))
		return c, true
	case f.Scalar == nil && f.Rows == nil || count > len(f.Args) || count < len(f.Args)-len(f.Defaults):
		return c, false
	}
	c.params, c.positions = nil, []int{}
	for i := range count {
		position := i
		if named && names[i] != "" {
			position = slices.Index(f.ArgNames, names[i])
		}
		if position < 0 || slices.Contains(c.positions, position) {
			return c, false
		}
		c.params, c.positions = append(c.params, f.Args[position]), append(c.positions, position)
	}
	for required := range len(f.Args) - len(f.Defaults) {
		if !slices.Contains(c.positions, required) {
			return c, false
		}
	}
	return c, true
}

func (c candidate) resolve(args []types.Type) (Resolved, error) {
	resolved, err := instantiate(c.function, c.params, args)
	if err != nil || c.positions == nil {
		return resolved, err
	}
	full, adapted := c.function, *c.function
	adapted.Args, adapted.Kernel = c.params, nil
	complete := func(given []types.Value) []types.Value {
		all := make([]types.Value, len(full.Args))
		copy(all[len(all)-len(full.Defaults):], full.Defaults)
		for i, position := range c.positions {
			all[position] = given[i]
		}
		return all
	}
	if full.Rows != nil {
		adapted.Rows = func(call *Call, given []types.Value, emit func([]types.Value) error) error {
			return full.Rows(call, complete(given), emit)
		}
	} else {
		adapted.Scalar = func(call *Call, given []types.Value) (types.Value, error) { return full.Scalar(call, complete(given)) }
	}
	resolved.Function = &adapted
	return resolved, nil
}

func castByName(schema, name string, args []types.Type) (Resolved, bool) {
	if len(args) != 1 || schema != "" && schema != "pg_catalog" {
		return Resolved{}, false
	}
	to, err := types.Lookup(name, nil)
	if err != nil || to.Name() != name {
		return Resolved{}, false
	}
	return FindCast(args[0], to.Base(), Explicit)
}
