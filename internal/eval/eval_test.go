package eval

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

var (
	x     = plan.Column{ID: 1, Type: types.Float8}
	y     = plan.Column{ID: 2, Type: types.Float8}
	outer = plan.Column{ID: 3, Type: types.Float8}
	// samples has every kind of float that comparisons treat apart.
	samples = []types.Value{
		types.Null, types.NewFloat(math.NaN()), types.NewFloat(math.Inf(1)), types.NewFloat(math.Copysign(0, -1)),
		types.NewFloat(0), types.NewFloat(1), types.NewFloat(-2),
	}
)

func function(volatility builtin.Volatility, body func(types.Value) (types.Value, error), arg plan.Expr) plan.Expr {
	f := &builtin.Function{Name: "f", Volatility: volatility, Scalar: func(_ *builtin.Call, args []types.Value) (types.Value, error) { return body(args[0]) }}
	return &plan.Call{Func: builtin.Resolved{Function: f, ResultType: types.Float8}, Args: []plan.Expr{arg}}
}

func inverse(v types.Value) (types.Value, error) {
	if v.Float() == 0 {
		return types.Null, sqlerr.New(sqlerr.DivisionByZero, "division by zero")
	}
	return types.NewFloat(1 / v.Float()), nil
}

func constant(v types.Value) plan.Expr { return &plan.Const{Value: v, Of: types.Float8} }

func allPairs() *vector.Batch {
	batch := vector.NewBatch([]types.Type{types.Float8, types.Float8})
	for _, a := range samples {
		for _, b := range samples {
			batch.AppendRow([]types.Value{a, b})
		}
	}
	return batch
}

func randomNumber(r *rand.Rand, depth int) plan.Expr {
	switch choice := r.IntN(4 + min(depth, 3)); choice {
	case 0, 1, 2:
		return []plan.Column{x, y, outer}[choice].Ref()
	case 3:
		return constant(samples[r.IntN(len(samples))])
	case 4:
		return &plan.Coalesce{Args: []plan.Expr{randomNumber(r, depth-1), randomNumber(r, depth-1)}}
	case 5:
		when := func() plan.When { return plan.When{Cond: randomCondition(r, depth-1), Then: randomNumber(r, depth-1)} }
		return &plan.Case{Whens: []plan.When{when(), when()}, Else: randomNumber(r, depth-1)}
	}
	// This fails unless the guard keeps the zeros away.
	arg := randomNumber(r, depth-1)
	guard := &plan.Compare{Op: plan.Ne, Left: arg, Right: constant(types.NewFloat(0))}
	return &plan.Case{Whens: []plan.When{{Cond: guard, Then: function(builtin.Immutable, inverse, arg)}}, Else: arg}
}

func randomCondition(r *rand.Rand, depth int) plan.Expr {
	terms := func() []plan.Expr {
		return []plan.Expr{randomCondition(r, depth-1), randomCondition(r, depth-1), randomCondition(r, depth-1)}
	}
	switch r.IntN(4 + min(depth, 1)*3) {
	case 0:
		return &plan.IsNull{Arg: randomNumber(r, depth)}
	case 1:
		in := &plan.In{Arg: randomNumber(r, depth)}
		for range 1 + r.IntN(2*shortList) {
			in.List = append(in.List, []plan.Expr{constant(samples[r.IntN(len(samples))]), randomNumber(r, 0)}[r.IntN(5)/4])
		}
		return in
	case 4:
		return &plan.And{Terms: terms()}
	case 5:
		return &plan.Or{Terms: terms()}
	case 6:
		return &plan.Not{Arg: randomCondition(r, depth-1)}
	}
	return &plan.Compare{Op: plan.CompareOp(r.IntN(7)), Left: randomNumber(r, depth), Right: randomNumber(r, depth)}
}

// byDefinition evaluates one row, straight from SQL's rules.
func byDefinition(e plan.Expr, row []types.Value) types.Value {
	of := func(e plan.Expr) types.Value { return byDefinition(e, row) }
	junction := func(terms []plan.Expr, decisive bool) types.Value {
		result := types.NewBool(!decisive)
		for _, term := range terms {
			if v := of(term); v.IsNull() {
				result = v
			} else if v.Bool() == decisive {
				return v
			}
		}
		return result
	}
	switch e := e.(type) {
	case *plan.Const:
		return e.Value
	case *plan.Ref:
		return row[e.Column.ID-1]
	case *plan.Call:
		return types.NewFloat(1 / of(e.Args[0]).Float())
	case *plan.IsNull:
		return types.NewBool(of(e.Arg).IsNull())
	case *plan.And:
		return junction(e.Terms, false)
	case *plan.Or:
		return junction(e.Terms, true)
	case *plan.Not:
		if v := of(e.Arg); !v.IsNull() {
			return types.NewBool(!v.Bool())
		}
	case *plan.In:
		var terms []plan.Expr
		for _, item := range e.List {
			terms = append(terms, &plan.Compare{Left: e.Arg, Right: item})
		}
		return junction(terms, true)
	case *plan.Compare:
		if l, r := of(e.Left), of(e.Right); e.Op == plan.Same || !l.IsNull() && !r.IsNull() {
			c := types.Compare(l, r)
			return types.NewBool([]bool{c == 0, c != 0, c < 0, c <= 0, c > 0, c >= 0, c == 0}[e.Op])
		}
	case *plan.Coalesce:
		if v := of(e.Args[0]); !v.IsNull() {
			return v
		}
		return of(e.Args[1])
	case *plan.Case:
		for _, when := range e.Whens {
			if of(when.Cond).Bool() {
				return of(when.Then)
			}
		}
		return of(e.Else)
	}
	return types.Null
}

func TestProgramsFollowTheDefinition(t *testing.T) {
	r, pairs := rand.New(rand.NewPCG(1, 2)), allPairs()
	for round := range 1500 {
		e, scope := randomCondition(r, 3), (&Scope{}).Nest([]plan.Column{outer})
		program, err := Compile(e, []plan.Column{x, y}, scope)
		if err != nil {
			t.Fatal(err)
		}
		for range 3 { // buffers are reused for batches of other sizes
			outerValue := samples[r.IntN(len(samples))]
			scope.Set(0, outerValue)
			batch := pairs.Slice(r.IntN(pairs.Len), pairs.Len)
			values, err := program.Eval(batch)
			if err != nil {
				t.Fatalf("round %d: %v", round, err)
			}
			var truths []int32
			for i := range batch.Len {
				want := byDefinition(e, append(batch.Row(i, nil), outerValue))
				if got := values.Value(i); got != want {
					t.Fatalf("round %d, row %d: got %v, want %v", round, i, got, want)
				}
				if want.Bool() {
					truths = append(truths, int32(i))
				}
			}
			if rows, err := program.Select(batch); err != nil || !slices.Equal(rows, truths) {
				t.Fatalf("round %d: selected %v (%v), want %v", round, rows, err, truths)
			}
		}
	}
}

func TestOuterExpressionsAreComputedOncePerOuterRow(t *testing.T) {
	batch := allPairs()
	for volatility, want := range map[builtin.Volatility]int{builtin.Stable: 2, builtin.Volatile: 4 * batch.Len} {
		calls, scope := 0, (&Scope{}).Nest([]plan.Column{outer})
		counted := function(volatility, func(v types.Value) (types.Value, error) { calls++; return v, nil }, outer.Ref())
		program, err := Compile(&plan.Compare{Left: x.Ref(), Right: counted}, []plan.Column{x, y}, scope)
		if err != nil {
			t.Fatal(err)
		}
		for i := range 4 {
			if i%2 == 0 {
				scope.Set(0, types.NewFloat(float64(i)))
			}
			if _, err := program.Select(batch); err != nil {
				t.Fatal(err)
			}
		}
		if calls != want {
			t.Errorf("volatility %d: %d calls, want %d", volatility, calls, want)
		}
	}
}

func TestEvaluationAllocatesNothing(t *testing.T) {
	r, batch := rand.New(rand.NewPCG(3, 4)), allPairs()
	for round := range 50 {
		program, err := Compile(randomCondition(r, 3), []plan.Column{x, y}, (&Scope{}).Nest([]plan.Column{outer}))
		if err != nil {
			t.Fatal(err)
		}
		if allocations := testing.AllocsPerRun(2, func() { _, err = program.Select(batch) }); allocations > 0 || err != nil {
			t.Errorf("round %d: %v allocations, error %v", round, allocations, err)
		}
	}
}
