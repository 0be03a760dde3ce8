package builtin

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/types"
)

// The registry is filled by init functions and only read afterwards.
var (
	registered []*Function
	functions  = map[string][]*Function{}
	operators  = map[string][]*Function{}
)

// Register adds overloads. Call it only from an init function.
func Register(overloads ...*Function) {
	for _, f := range overloads {
		f.ShortTexts = f.ShortTexts || slices.Contains(f.Args, types.Text) && (isTime(f.Result) || slices.ContainsFunc(f.Args, isTime))
		registered = append(registered, f)
		if f.Kind == KindOperator {
			operators[f.Name] = append(operators[f.Name], f)
		} else {
			functions[f.Name] = append(functions[f.Name], f)
		}
	}
}

func isTime(t types.Type) bool { return t.Category() == types.CategoryDateTime || t.Is(types.Interval) }

// All returns every function and operator, in a fixed order.
func All() []*Function { return slices.Clone(registered) }

// Named returns the overloads of a function; an empty schema means pg_catalog.
func Named(schema, name string) []*Function {
	if schema == "pg_catalog" {
		schema = ""
	}
	return lists.Filter(functions[name], func(f *Function) bool { return f.Schema == schema })
}

// Body computes one value. It must not keep args.
type Body = func(c *Call, args []types.Value) (types.Value, error)

// RowsBody emits the rows of a set-returning function. It may reuse a row's memory.
type RowsBody = func(c *Call, args []types.Value, emit func(row []types.Value) error) error

func define(f *Function) *Function {
	Register(f)
	return f
}

// Define registers an immutable scalar function that gives NULL for a NULL argument.
func Define(name string, result types.Type, body Body, args ...types.Type) *Function {
	return define(&Function{Name: name, Args: args, Result: result, Scalar: body})
}

// DefineOperator registers a prefix operator (one argument) or an infix one (two).
func DefineOperator(symbol string, result types.Type, body Body, args ...types.Type) *Function {
	return define(&Function{Name: symbol, Kind: KindOperator, Args: args, Result: result, Scalar: body})
}

// DefineSet registers a set-returning function.
func DefineSet(name string, result types.Type, rows RowsBody, args ...types.Type) *Function {
	return define(&Function{Name: name, Kind: KindSet, Args: args, Result: result, Rows: rows})
}

// AsStable marks f as depending on more than its arguments.
func (f *Function) AsStable(uses Uses) *Function {
	f.Volatility, f.Uses = Stable, uses
	return f
}

// AsVolatile marks f as needing a call for every row.
func (f *Function) AsVolatile() *Function {
	f.Volatility = Volatile
	return f
}

// AsVariadic lets f's last argument appear one or more times.
func (f *Function) AsVariadic() *Function {
	f.Variadic = true
	return f
}

// WithShortTexts sets ShortTexts, which Register does for every function of times.
func (f *Function) WithShortTexts() *Function {
	f.ShortTexts = true
	return f
}

// AsExtracting marks f as returning a part of its first argument.
func (f *Function) AsExtracting() *Function {
	f.Extracts = true
	return f
}

// WithNulls passes NULL arguments to f's body.
func (f *Function) WithNulls() *Function {
	f.TakesNull = true
	return f
}

// WithKernel gives f a body for whole columns.
func (f *Function) WithKernel(kernel Kernel) *Function {
	f.Kernel = kernel
	return f
}

// WithColumns names the columns of f's rows.
func (f *Function) WithColumns(columns ...Column) *Function {
	f.Columns = columns
	return f
}

// WithNames names f's arguments.
func (f *Function) WithNames(names ...string) *Function {
	f.ArgNames = names
	return f
}

// WithDefaults makes f's last arguments optional.
func (f *Function) WithDefaults(values ...types.Value) *Function {
	f.Defaults = values
	return f
}

// Alias registers f, as it is now, under more names. An operator's aliases are functions.
func (f *Function) Alias(names ...string) *Function {
	for _, name := range names {
		alias := *f
		alias.Name = name
		if alias.Kind == KindOperator {
			alias.Kind = KindScalar
		}
		Register(&alias)
	}
	return f
}
