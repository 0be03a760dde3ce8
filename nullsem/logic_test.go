package nullsem

import (
	"math/rand/v2"
	"testing"

	"lacuna/internal/types"
)

func number(n int64) Value { return Exact(types.NewInt(n)) }

func between(low, high int64) Bounds { return Range(types.NewInt(low), types.NewInt(high)) }

func verdict(cond Value) string {
	switch decided := Decide(cond); {
	case decided.MustBeTrue():
		return "certain"
	case decided.MayBeTrue():
		return "candidate"
	}
	return "impossible"
}

func TestReasoning(t *testing.T) {
	x, y, z := Unknown(Bounds{}), Unknown(Bounds{}), Unknown(Bounds{})
	nullable := Unknown(Anything())
	low, lower := Unknown(Below(types.NewInt(5))), Unknown(Below(types.NewInt(0)))
	real := func(f float64) Value { return Exact(types.NewFloat(f)) }
	for name, c := range map[string]struct {
		cond Value
		want string
	}{
		"3 = y = z = 5":            {And(Compare(Equal, number(3), y), Compare(Equal, y, z), Compare(Equal, z, number(5))), "impossible"},
		"3 = y = z = 3":            {And(Compare(Equal, number(3), y), Compare(Equal, y, z), Compare(Equal, z, number(3))), "candidate"},
		"x > 5 and x < 3":          {And(Compare(Greater, x, number(5)), Compare(Less, x, number(3))), "impossible"},
		"5 < x < 6 in integers":    {And(Compare(Greater, x, number(5)), Compare(Less, x, number(6))), "impossible"},
		"5 < x < 6 in floats":      {And(Compare(Greater, x, real(5)), Compare(Less, x, real(6))), "candidate"},
		"x > 5 or x <= 5":          {Or(Compare(Greater, x, real(5)), Compare(Less|Equal, x, real(5))), "certain"},
		"the same, maybe NULL":     {Or(Compare(Greater, nullable, number(5)), Compare(Less|Equal, nullable, number(5))), "candidate"},
		"x < y < z < x":            {And(Compare(Less, x, y), Compare(Less, y, z), Compare(Less, z, x)), "impossible"},
		"x < y < x, bounded above": {And(Compare(Less, low, lower), Compare(Less, lower, low)), "impossible"},
		"x < y or y <= x":          {Or(Compare(Less, x, y), Compare(Less|Equal, y, x)), "certain"},
		"not (x = NULL)":           {Not(Compare(Equal, x, Value{})), "impossible"},
		"false and unknown":        {And(False, Compare(Greater, x, number(5))), "impossible"},
		"a missing value = self":   {Compare(Equal, x, x), "certain"},
	} {
		if got := verdict(c.cond); got != c.want {
			t.Errorf("%s is %s, want %s", name, got, c.want)
		}
	}
}

// square's bounds hold values that it never takes, which only splitting into cases shows.
type square struct{}

func (square) Apply(args []Bounds) Bounds {
	if v, ok := args[0].Exact(); ok {
		return Only(types.NewInt(v.Int() * v.Int()))
	}
	return between(-100, 100)
}

func TestBoundsDoNotDependOnWhatElseIsRunning(t *testing.T) {
	narrowed := func(madeMeanwhile int) Bounds {
		x := Unknown(between(0, 3))
		for range madeMeanwhile {
			Unknown(Bounds{})
		}
		return Narrow(Derive(square{}, x), Compare(Greater, Unknown(between(0, 3)), number(1)))
	}
	alone := narrowed(0)
	for others := range 200 {
		if got := narrowed(others); !got.Covers(alone) || !alone.Covers(got) {
			t.Fatalf("with %d unknowns of other queries between, the bounds are %v; alone they are %v", others, got, alone)
		}
	}
}

// randomCondition builds the same condition over whichever values it is given.
func randomCondition(random *rand.Rand, depth int) func([]Value) Value {
	if depth == 0 {
		relation, i, j, constant := Relation(1+random.IntN(6)), random.IntN(3), random.IntN(5), number(random.Int64N(4))
		return func(values []Value) Value {
			if j < 3 {
				return Compare(relation, values[i], values[j])
			}
			return Compare(relation, values[i], constant)
		}
	}
	a, b, kind := randomCondition(random, depth-1), randomCondition(random, random.IntN(depth)), random.IntN(5)
	return func(values []Value) Value {
		left, right := a(values), b(values)
		return []Value{And(left, right), Or(left, right), Not(left), Or(IsNull(left), right), Same(left, right)}[kind]
	}
}

func TestSolverAgreesWithEveryWorld(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 2000 {
		build := randomCondition(random, 3)
		nullable := between(1, 2)
		nullable.OrNull = true
		unknowns := []Value{Unknown(between(0, 3)), Unknown(between(1, 3)), Unknown(nullable)}
		holds, worlds, firsts := 0, 0, nothing
		for x := range int64(4) {
			for y := range int64(3) {
				for _, z := range []Value{number(1), number(2), {}} {
					worlds++
					if build([]Value{number(x), number(y + 1), z}).MustBeTrue() {
						holds, firsts = holds+1, firsts.Hull(between(x, x))
					}
				}
			}
		}
		want := map[int]string{0: "impossible", worlds: "certain"}[holds]
		if want == "" {
			want = "candidate"
		}
		cond := build(unknowns)
		if got := verdict(cond); got != want {
			t.Fatalf("round %d: %s, want %s", round, got, want)
		}
		if got := Narrow(unknowns[0], IsTrue(cond)); !got.Covers(firsts) {
			t.Fatalf("round %d: narrowed to %v, which leaves out part of %v", round, got, firsts)
		}
	}
}

func TestCutFindsBucketsWithoutVisitingSlots(t *testing.T) {
	const slots, bucket = 10_000_000_000, 3_000_000_000
	row := Row{Values: []Value{NewSeries(func(i int64) int64 { return i }, slots)}, Present: True, Copies: Exactly(1), Slots: slots}
	var sizes []int64
	calls := 0
	err := Cut(row, func(part Row) (bool, bool, error) {
		calls++
		b := part.Values[0].Bounds()
		return true, b.Low.Int()/bucket != b.High.Int()/bucket, nil
	}, func(part Row, _ bool) error {
		sizes = append(sizes, part.Slots)
		return nil
	})
	if err != nil || len(sizes) != 4 || sizes[0] != bucket || sizes[2] != bucket || sizes[3] != slots-3*bucket || calls > 200 {
		t.Fatalf("parts %v after %d calls, error %v", sizes, calls, err)
	}
}
