package builtin

import (
	"math"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func init() {
	for _, s := range []spread{
		{"var_pop", 0, false}, {"var_samp", 1, false}, {"variance", 1, false},
		{"stddev_pop", 0, true}, {"stddev_samp", 1, true}, {"stddev", 1, true},
	} {
		for _, t := range floatTypes {
			DefineAggregate(s.name, types.Float8, newMomentSums(s.ofFloats), t)
		}
		for _, t := range append([]types.Type{types.Numeric}, integerTypes...) {
			DefineAggregate(s.name, types.Numeric, powerSumsFold(s.ofDecimals).New, t)
		}
	}
	float8 := types.Float8
	pair := func(name string, final func(m *moments) (value float64, defined bool)) {
		DefineAggregate(name, float8, newMomentSums(final), float8, float8)
	}
	pair("covar_pop", func(m *moments) (float64, bool) { return m.xy / m.n, true })
	pair("covar_samp", func(m *moments) (float64, bool) { return m.xy / (m.n - 1), m.n > 1 })
	pair("corr", func(m *moments) (float64, bool) { return m.xy / math.Sqrt(m.xx*m.yy), m.xx != 0 && m.yy != 0 })
	pair("regr_avgx", func(m *moments) (float64, bool) { return m.x / m.n, true })
	pair("regr_avgy", func(m *moments) (float64, bool) { return m.y / m.n, true })
	pair("regr_sxx", func(m *moments) (float64, bool) { return m.xx, true })
	pair("regr_syy", func(m *moments) (float64, bool) { return m.yy, true })
	pair("regr_sxy", func(m *moments) (float64, bool) { return m.xy, true })
	pair("regr_slope", func(m *moments) (float64, bool) { return m.xy / m.xx, m.xx != 0 })
	pair("regr_intercept", func(m *moments) (float64, bool) { return (m.y - m.x*m.xy/m.xx) / m.n, m.xx != 0 })
	pair("regr_r2", func(m *moments) (float64, bool) {
		if m.yy == 0 {
			return 1, m.xx != 0
		}
		return m.xy * m.xy / (m.xx * m.yy), m.xx != 0
	})
	DefineAggregate("regr_count", types.Int8, Fold[int64]{
		Step:  func(_ *Call, n *int64, _ []types.Value) error { *n++; return nil },
		Merge: func(_ *Call, n, other *int64) error { *n += *other; return nil },
		Final: func(_ *Call, n *int64) (types.Value, error) { return types.NewInt(*n), nil },
	}.New, float8, float8)
}

// spread is a variance, or its root, over n - lostDegrees.
type spread struct {
	name        string
	lostDegrees int64
	root        bool
}

// moments holds the sums of x and y, and of the products of their deviations from their means.
// Updating the deviations (Youngs and Cramer) avoids subtracting two huge sums of squares.
type moments struct{ n, x, y, xx, yy, xy float64 }

func (m *moments) add(x, y float64, single bool) error {
	finite := isFinite(m.x) && isFinite(x) && isFinite(m.y) && isFinite(y)
	m.n, m.x, m.y = m.n+1, m.x+x, m.y+y
	dx, dy := float64(x*m.n)-m.x, float64(y*m.n)-m.y
	switch weight := m.n * (m.n - 1); {
	case m.n == 1: // zero, or NaN for a value that is not finite
		m.xx, m.yy, m.xy = dx*dx, dy*dy, dx*dy
	case single: // the two cases round as PostgreSQL's do
		m.xx += dx * dx / weight
	default:
		scale := 1 / weight
		m.xx, m.yy, m.xy = m.xx+float64(dx*dx*scale), m.yy+float64(dy*dy*scale), m.xy+float64(dx*dy*scale)
	}
	return m.settle(finite)
}

func (m *moments) merge(o *moments) error {
	if m.n == 0 {
		*m = *o
		return nil
	}
	if o.n == 0 {
		return nil
	}
	finite := isFinite(m.x) && isFinite(o.x) && isFinite(m.y) && isFinite(o.y)
	dx, dy, weight := m.x/m.n-o.x/o.n, m.y/m.n-o.y/o.n, m.n*o.n/(m.n+o.n)
	m.n, m.x, m.y = m.n+o.n, m.x+o.x, m.y+o.y
	m.xx, m.yy, m.xy = m.xx+o.xx+weight*dx*dx, m.yy+o.yy+weight*dy*dy, m.xy+o.xy+weight*dx*dy
	return m.settle(finite)
}

// settle refuses an infinity that finite inputs gave. Infinite inputs have no defined spread.
func (m *moments) settle(finiteInputs bool) error {
	if !isInf(m.x) && !isInf(m.y) && !isInf(m.xx) && !isInf(m.yy) && !isInf(m.xy) {
		return nil
	}
	if finiteInputs {
		return floatOverflow()
	}
	for _, sum := range []*float64{&m.xx, &m.yy, &m.xy} {
		if isInf(*sum) {
			*sum = math.NaN()
		}
	}
	return nil
}

// momentSums aggregates (x) or (y, x).
type momentSums struct {
	final  func(m *moments) (value float64, defined bool)
	states []moments
}

func newMomentSums(final func(m *moments) (value float64, defined bool)) func(*Call) Accumulator {
	return func(*Call) Accumulator { return &momentSums{final: final} }
}

func (a *momentSums) Grow(groups int) { a.states = grown(a.states, groups) }

func (a *momentSums) Add(groups []int32, args []*vector.Vector) (err error) {
	xs, ys := args[len(args)-1], args[0]
	for i, group := range groups {
		switch {
		case xs.IsNull(i) || ys.IsNull(i):
		case len(args) == 1:
			err = a.states[group].add(xs.Floats[i], 0, true)
		default:
			err = a.states[group].add(xs.Floats[i], ys.Floats[i], false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *momentSums) Merge(other Accumulator, groups []int32) error {
	for i, group := range groups {
		if err := a.states[group].merge(&other.(*momentSums).states[i]); err != nil {
			return err
		}
	}
	return nil
}

func (a *momentSums) Result(group int) (types.Value, error) {
	if value, defined := a.final(&a.states[group]); defined && a.states[group].n > 0 {
		return types.NewFloat(value), nil
	}
	return types.Null, nil
}

func (s spread) ofFloats(m *moments) (float64, bool) {
	degrees := m.n - float64(s.lostDegrees)
	if s.root {
		return math.Sqrt(m.xx / degrees), degrees > 0
	}
	return m.xx / degrees, degrees > 0
}

// powerSums is exact, so the textbook formula is safe.
type powerSums struct {
	n            int64
	sum, squares decimal
}

func powerSumsFold(final func(*Call, *powerSums) (types.Value, error)) Fold[powerSums] {
	return Fold[powerSums]{
		Step: func(_ *Call, p *powerSums, args []types.Value) error {
			x := types.DecimalFromInt(args[0].Int())
			if args[0].Rep() == types.RepObject {
				x = args[0].Decimal()
			}
			p.n, p.sum, p.squares = p.n+1, p.sum.Add(x), p.squares.Add(x.Mul(x))
			return nil
		},
		Merge: func(_ *Call, p, other *powerSums) error {
			p.n, p.sum, p.squares = p.n+other.n, p.sum.Add(other.sum), p.squares.Add(other.squares)
			return nil
		},
		Final: final,
	}
}

func (s spread) ofDecimals(_ *Call, p *powerSums) (types.Value, error) {
	if p.n <= s.lostDegrees {
		return types.Null, nil
	}
	if !p.sum.IsFinite() {
		return types.NewObject(types.DecimalNaN()), nil
	}
	n := types.DecimalFromInt(p.n)
	numerator := n.Mul(p.squares).Sub(p.sum.Mul(p.sum))
	if numerator.IsZero() {
		return types.NewObject(decimal{}), nil
	}
	variance, err := numerator.Div(n.Mul(types.DecimalFromInt(p.n - s.lostDegrees)))
	if err == nil && s.root {
		variance = sqrtAt(variance, variance.Scale())
	}
	return decimalResult(variance, err)
}
