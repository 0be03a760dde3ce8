package functions

import (
	"math"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func init() {
	for _, s := range []dispersion{
		{"var_pop", 0, false}, {"var_samp", 1, false}, {"variance", 1, false},
		{"stddev_pop", 0, true}, {"stddev_samp", 1, true}, {"stddev", 1, true},
	} {
		for _, t := range []types.Type{types.Float4, types.Float8} {
			d := aggregate(momentsFold(s.ofFloats))
			d.Bound = s.bound
			d.define(s.name, types.Float8, t)
		}
		for _, t := range append([]types.Type{types.Numeric}, integerTypes...) {
			d := aggregate(powerSumsFold(s.ofDecimals))
			d.Bound = s.bound
			d.define(s.name, types.Numeric, t)
		}
	}
	float8 := types.Float8
	pair := func(name string, final func(m *moments) (value float64, defined bool)) {
		aggregate(momentsFold(final)).define(name, float8, float8, float8)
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
}

// dispersion is a variance, or its root, over n - lostDegrees.
type dispersion struct {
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
	return m.checkOverflow(finite)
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
	return m.checkOverflow(finite)
}

// checkOverflow refuses an infinity that finite inputs gave. Infinite inputs have no variance.
func (m *moments) checkOverflow(finiteInputs bool) error {
	if !isInf(m.x) && !isInf(m.y) && !isInf(m.xx) && !isInf(m.yy) && !isInf(m.xy) {
		return nil
	}
	if finiteInputs {
		return builtin.FloatOverflow()
	}
	for _, sum := range []*float64{&m.xx, &m.yy, &m.xy} {
		if isInf(*sum) {
			*sum = math.NaN()
		}
	}
	return nil
}

// momentsFold aggregates (x) or (y, x).
func momentsFold(final func(m *moments) (value float64, defined bool)) builtin.Fold[moments] {
	return builtin.Fold[moments]{
		Kernel: func(_ *builtin.Call, states []moments, groups []int32, args []*vector.Vector) (err error) {
			xs, ys := args[len(args)-1], args[0]
			for i := 0; i < len(groups) && err == nil; i++ {
				switch {
				case xs.IsNull(i) || ys.IsNull(i):
				case len(args) == 1:
					err = states[groups[i]].add(xs.Floats[i], 0, true)
				default:
					err = states[groups[i]].add(xs.Floats[i], ys.Floats[i], false)
				}
			}
			return err
		},
		Merge: func(_ *builtin.Call, m, other *moments) error { return m.merge(other) },
		Fields: func(_ *builtin.Call, m *moments, codec *builtin.Codec) {
			codec.Floats(&m.n, &m.x, &m.y, &m.xx, &m.yy, &m.xy)
		},
		Final: func(_ *builtin.Call, m *moments) (types.Value, error) {
			if value, defined := final(m); defined && m.n > 0 {
				return types.NewFloat(value), nil
			}
			return types.Null, nil
		},
	}
}

func (s dispersion) ofFloats(m *moments) (float64, bool) {
	degrees := m.n - float64(s.lostDegrees)
	if s.root {
		return math.Sqrt(m.xx / degrees), degrees > 0
	}
	return m.xx / degrees, degrees > 0
}

// powerSums is exact, so the textbook formula is safe.
type powerSums struct {
	n            int64
	sum, squares types.Decimal
}

func powerSumsFold(final func(*builtin.Call, *powerSums) (types.Value, error)) builtin.Fold[powerSums] {
	return builtin.Fold[powerSums]{
		Step: func(_ *builtin.Call, p *powerSums, args []types.Value) error {
			x := args[0].AsDecimal()
			p.n, p.sum, p.squares = p.n+1, p.sum.Add(x), p.squares.Add(x.Mul(x))
			return nil
		},
		Merge: func(_ *builtin.Call, p, other *powerSums) error {
			p.n, p.sum, p.squares = p.n+other.n, p.sum.Add(other.sum), p.squares.Add(other.squares)
			return nil
		},
		Fields: func(_ *builtin.Call, p *powerSums, codec *builtin.Codec) {
			codec.Ints(&p.n)
			builtin.CodeObject(codec, types.Numeric, &p.sum)
			builtin.CodeObject(codec, types.Numeric, &p.squares)
		},
		Final: final,
	}
}

func (s dispersion) ofDecimals(_ *builtin.Call, p *powerSums) (types.Value, error) {
	if p.n <= s.lostDegrees {
		return types.Null, nil
	}
	if !p.sum.IsFinite() {
		return types.NewObject(types.DecimalNaN()), nil
	}
	n := types.DecimalFromInt(p.n)
	numerator := n.Mul(p.squares).Sub(p.sum.Mul(p.sum))
	if numerator.IsZero() {
		return types.NewObject(types.Decimal{}), nil
	}
	variance, err := numerator.Div(n.Mul(types.DecimalFromInt(p.n - s.lostDegrees)))
	if err == nil && s.root {
		variance = builtin.SqrtAt(variance, variance.Scale())
	}
	return builtin.DecimalResult(variance, err)
}
