package builtin

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Dates, times and JSON have tests of their own.
func isTimeOrJSON(f *Function) bool {
	return slices.ContainsFunc(append([]types.Type{f.Result}, f.Args...), func(t types.Type) bool {
		return t.Category() == types.CategoryDateTime || t.Is(types.Interval) || strings.Contains(t.Name(), "json")
	})
}

// roughFunctions may differ from the C library in the last digits.
var roughFunctions = []string{
	"sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "cbrt", "||/", "log", "log10",
	"sin", "cos", "tan", "cot", "sind", "cosd", "tand", "cotd", "asind", "acosd", "atand", "atan2d",
}

func nearlyEqual(got, want string) bool {
	number := func(s string) float64 {
		x, err := strconv.ParseFloat(strings.Trim(s[strings.LastIndexByte(s, ' ')+1:], `["]`), 64)
		if err != nil || strings.HasPrefix(s, "error") {
			return math.NaN()
		}
		return x
	}
	return math.Abs(number(got)-number(want)) <= 1e-14*math.Abs(number(want))
}

func (o *oracle) run(r Resolved, args []types.Value) string {
	call := &Call{Resolved: r, Env: o.env}
	skipped := hasNull(args) && !r.TakesNull
	values, err := []types.Value{types.Null}, error(nil)
	if r.Kind == KindSet {
		values = nil
	}
	switch {
	case skipped:
	case r.Kind == KindSet:
		err = r.Rows(call, args, func(row []types.Value) error { values = append(values, row[0]); return nil })
	default:
		values[0], err = r.Scalar(call, args)
	}
	scalar := o.show(r.ResultType, values, err)
	if r.Kernel != nil && !skipped {
		out := vector.New(r.ResultType)
		out.Resize(1)
		err := r.Kernel(call, columnsOf(r.ArgTypes, [][]types.Value{args}), out)
		if kernel := o.show(r.ResultType, []types.Value{out.Value(0)}, err); kernel != scalar {
			return scalar + ", but from the kernel " + kernel
		}
	}
	return scalar
}

func TestFunctionsAgreeWithPostgreSQL(t *testing.T) {
	o := newOracle(t)
	for _, f := range All() {
		_, isOfConnection := map[string]bool{"version": true, "current_setting": true, "current_schemas": true, "pg_typeof": true}[f.Name]
		if f.Scalar == nil && f.Rows == nil || f.Volatility == Volatile || isTimeOrJSON(f) || isOfConnection || len(f.Args) == 0 || f.Name == "to_char" || f.Name == "time_bucket" || f.Schema != "" {
			continue
		}
		random := seededBy(f)
		for range *callsPerOverload * len(f.Args) {
			argTypes, ok := o.concreteTypes(random, f)
			if !ok {
				continue
			}
			args, sql := make([]types.Value, len(argTypes)), make([]string, len(argTypes))
			for i, t := range argTypes {
				args[i], sql[i] = o.sample(random, f.Name, i, t)
			}
			r, err := resolveLike(f, argTypes)
			got := o.show(types.Void, nil, err)
			if err == nil {
				got = o.run(r, args)
			}
			query := "SELECT " + callSQL(f, sql)
			if want := o.ask(query); got != want && (!slices.Contains(roughFunctions, f.Name) || !nearlyEqual(got, want)) {
				o.report(f.Name, query, got, want)
			}
		}
	}
}

func (o *oracle) sampledTypes() (sampled []types.Type) {
	for _, info := range types.All() {
		if o.byType[info.Name] != nil {
			sampled = append(sampled, info.Type)
		}
	}
	return sampled
}

func TestCastsAgreeWithPostgreSQL(t *testing.T) {
	o := newOracle(t)
	targets := o.sampledTypes()
	for name, modifiers := range map[string][]int{"varchar": {2}, "bpchar": {3}, "numeric": {5, 2}, "numeric[]": {3, 1}} {
		modified, err := types.Lookup(name, modifiers)
		if err != nil {
			t.Fatal(err)
		}
		targets = append(targets, modified)
	}
	for _, from := range o.sampledTypes() {
		for _, to := range targets {
			cast, ok := FindCast(from, to, Explicit)
			for _, text := range o.byType[from.Name()] {
				value, err := types.Parse(from, text, nil)
				if err != nil {
					t.Fatal(err)
				}
				target, got := to.String(), "error 42846"
				if to == types.BPChar {
					target = "bpchar"
				}
				if ok {
					got = o.run(cast, []types.Value{value})
				}
				query := "SELECT " + QuoteLiteral(text) + "::" + ast.QuoteIdent(from.Name()) + "::" + target
				// A bpchar with no length does not keep trailing spaces, and PostgreSQL forgets to pad a "char".
				paddingDiffers := to == types.BPChar && strings.HasSuffix(text, " ") || from == types.Char && to.Is(types.BPChar)
				if want := o.ask(query); got != want && !paddingDiffers {
					o.report(from.Name()+to.Name(), query, got, want)
				}
				if !ok {
					break
				}
			}
		}
	}
}

func TestKernelsIgnoreWhatLiesUnderNull(t *testing.T) {
	hazards := map[types.Rep][]types.Value{
		types.RepInt:   {types.NewInt(0), types.NewInt(-1), types.NewInt(math.MinInt64), types.NewInt(math.MaxInt64)},
		types.RepFloat: {types.NewFloat(0), types.NewFloat(1e-300), types.NewFloat(math.MaxFloat64), types.NewFloat(math.NaN())},
	}
	two := map[types.Rep]types.Value{types.RepInt: types.NewInt(2), types.RepFloat: types.NewFloat(2)}
	all := All()
	for _, entry := range casts {
		all = append(all, entry.function)
	}
	for _, f := range all {
		if f.Kernel == nil || isTimeOrJSON(f) || f.Args[0].Category() != types.CategoryNumeric {
			continue
		}
		call, rep := &Call{Resolved: Resolved{Function: f, ArgTypes: f.Args, ResultType: f.Result}}, f.Args[0].Rep()
		plain := []types.Value{two[rep], two[rep]}[:len(f.Args)]
		want, _ := f.Scalar(call, plain)
		for _, x := range hazards[rep] {
			for _, y := range hazards[rep] {
				out := vector.New(f.Result)
				out.Resize(2)
				out.Set(0, types.Null)
				err := f.Kernel(call, columnsOf(f.Args, [][]types.Value{{x, y}, plain}), out)
				if err != nil || !out.IsNull(0) || out.Value(1) != want {
					t.Errorf("%s%v with %v and %v under a NULL: got %v, %v; want %v", f.Name, f.Args, x, y, out, err, want)
				}
			}
		}
	}
}

// Long columns go through vector instructions, which must stop before whatever is an error.
func TestLongColumnsAgreeWithScalars(t *testing.T) {
	hazards := map[types.Rep][]types.Value{
		types.RepInt:   lists.Map([]int64{0, -1, math.MinInt16, math.MaxInt16, math.MinInt32, math.MaxInt32, 1 << 51, math.MinInt64, math.MaxInt64}, types.NewInt),
		types.RepFloat: lists.Map([]float64{0, math.Copysign(0, -1), 1e-300, math.MaxFloat64, math.Inf(-1), math.NaN()}, types.NewFloat),
	}
	random, all := rand.New(rand.NewPCG(1, 7)), All()
	for _, entry := range casts {
		all = append(all, entry.function)
	}
	for _, f := range all {
		if f.Kernel == nil || f.Kind == KindScalar || isTimeOrJSON(f) || f.Args[0].Category() != types.CategoryNumeric {
			continue
		}
		call := &Call{Resolved: Resolved{Function: f, ArgTypes: f.Args, ResultType: f.Result}}
		for range 100 {
			rows, out := make([][]types.Value, 1+random.IntN(40)), vector.New(f.Result)
			out.Resize(len(rows))
			want := make([]types.Value, len(rows))
			var wantErr error
			for i := range rows {
				rare := random.IntN(20) == 0
				for _, arg := range f.Args {
					n := random.Int64N(200) - 100 | 1
					value := map[types.Rep]types.Value{types.RepInt: types.NewInt(n), types.RepFloat: types.NewFloat(float64(n) / 8)}[arg.Rep()]
					if listed := hazards[arg.Rep()]; rare && random.IntN(4) > 0 {
						if value = listed[random.IntN(len(listed))]; arg.Rep() == types.RepInt {
							value = types.NewInt(wrapInt(arg, value.Int()))
						}
					}
					rows[i] = append(rows[i], value)
				}
				if rare && random.IntN(2) == 0 {
					out.Set(i, types.Null)
				} else if wantErr == nil {
					want[i], wantErr = f.Scalar(call, rows[i])
				}
			}
			err := f.Kernel(call, columnsOf(f.Args, rows), out)
			if fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("%s%v of %v: got the error %v, want %v", f.Name, f.Args, rows, err, wantErr)
			}
			for i := 0; err == nil && i < len(rows); i++ {
				if out.Value(i) != want[i] {
					t.Fatalf("%s%v of %v = %v, want %v", f.Name, f.Args, rows[i], out.Value(i), want[i])
				}
			}
		}
	}
}
