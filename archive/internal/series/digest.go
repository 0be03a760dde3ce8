package series

import (
	"math"
	"slices"
	"strings"

	"lacuna/archive/internal/block"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Digest describes the values of a column over consecutive readings, and how they move.
// It knows of no declaration, so one digest checks them all.
type Digest struct {
	block.Summary
	// First and Last are the outermost values, at FirstAt and LastAt, unless Count is 0.
	First, Last     types.Value
	FirstAt, LastAt int64
	Steps
}

// Steps describes the changes from each number to the next.
type Steps struct {
	// Steepest is the greatest change in a microsecond, less what rounding explains. It ends at SteepestAt.
	Steepest   float64
	SteepestAt int64
	// Falls is whether a number is less than the one before. The last such is at FallsAt.
	Falls   bool
	FallsAt int64
}

// NewDigest describes rows [from, to) of a column, passing over its NULLs.
func NewDigest(times []int64, values *vector.Vector, from, to int) Digest {
	d := Digest{Summary: block.Summarize(values, from, to)}
	previous, rounding := -1, roundingOf(values.Type)
	for i := from; i < to; i++ {
		switch {
		case values.IsNull(i):
			continue
		case previous < 0:
			d.First, d.FirstAt = values.Value(i), times[i]
		case len(values.Floats) > 0:
			a, b := values.Floats[previous], values.Floats[i]
			d.step(a, b, b < a, times[previous], times[i], rounding)
		case len(values.Ints) > 0:
			a, b := values.Ints[previous], values.Ints[i]
			d.step(float64(a), float64(b), b < a, times[previous], times[i], rounding)
		default:
			d.stepBetween(values.Value(previous), values.Value(i), times[previous], times[i], rounding)
		}
		previous = i
	}
	if previous >= 0 {
		d.Last, d.LastAt = values.Value(previous), times[previous]
	}
	return d
}

// Append adds the readings that follow, of a column of type t.
func (d *Digest) Append(next Digest, t types.Type) {
	switch {
	case next.Count == 0:
		d.Nulls += next.Nulls
		return
	case d.Count == 0:
		d.First, d.FirstAt = next.First, next.FirstAt
	default:
		d.stepBetween(d.Last, next.First, d.LastAt, next.FirstAt, roundingOf(t))
	}
	if next.Steepest > d.Steepest {
		d.Steepest, d.SteepestAt = next.Steepest, next.SteepestAt
	}
	if next.Falls {
		d.Falls, d.FallsAt = true, next.FallsAt
	}
	d.Last, d.LastAt = next.Last, next.LastAt
	d.Merge(next.Summary)
}

// roundingOf is the share of a number that it may have lost on its way to a float64.
func roundingOf(t types.Type) float64 {
	if t.Is(types.Float4) {
		return 0x1p-24
	}
	return 0x1p-51
}

func (s *Steps) stepBetween(a, b types.Value, from, to int64, rounding float64) {
	switch x, isDecimal := a.Object().(types.Decimal); {
	case isDecimal:
		s.step(x.Float64(), b.Decimal().Float64(), types.Compare(b, a) < 0, from, to, rounding)
	case a.Rep() == types.RepFloat:
		s.step(a.Float(), b.Float(), b.Float() < a.Float(), from, to, rounding)
	case a.Rep() == types.RepInt:
		s.step(float64(a.Int()), float64(b.Int()), b.Int() < a.Int(), from, to, rounding)
	}
}

func (s *Steps) step(a, b float64, falls bool, from, to int64, rounding float64) {
	if falls {
		s.Falls, s.FallsAt = true, to
	}
	change := math.Abs(b - a)
	if change <= math.MaxFloat64 {
		change -= math.Abs(a)*rounding + math.Abs(b)*rounding
	}
	if elapsed := float64(to - from); change > s.Steepest*elapsed {
		s.Steepest, s.SteepestAt = change/elapsed, to
	}
}

// DigestKey says which values of a run a digest describes: those of a column that
// a condition, over the columns that it Uses, does not rule out.
type DigestKey struct {
	Column    int
	Condition string
	Uses      []int
}

type keptDigest struct {
	key    DigestKey
	digest Digest
}

// Digest returns the digest that the run keeps under a key, which it computes the first time.
func (r *Run) Digest(key DigestKey, compute func() (Digest, error)) (Digest, error) {
	var kept []keptDigest
	if list := r.digests.Load(); list != nil {
		kept = *list
	}
	for i := range kept {
		if k := &kept[i].key; k.Column == key.Column && k.Condition == key.Condition && slices.Equal(k.Uses, key.Uses) {
			return kept[i].digest, nil
		}
	}
	d, err := compute()
	if err != nil {
		return d, err
	}
	// A string would keep all of the run's text in memory.
	for _, v := range []*types.Value{&d.Min, &d.Max, &d.First, &d.Last} {
		if v.Rep() == types.RepString {
			*v = types.NewString(strings.Clone(v.Str()))
		}
	}
	// If two readers race, one's digest is lost and is computed again.
	others := slices.DeleteFunc(slices.Clone(kept), func(old keptDigest) bool { return old.key.Column == key.Column })
	r.digests.Store(new(append(others, keptDigest{key, d})))
	return d, nil
}
