package functions

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// An ordered-set aggregate is told how many values a group has, and is then given them in order.
// So it need keep only those at the places that it wants.

// sample is some of a group's sorted values.
type sample struct {
	// direct is the aggregate's first argument.
	direct types.Value
	// count is how many values there are, of which seen have come. Next is the next place that is wanted.
	count, seen, next int64
	places            []int64
	values            vector.Vector
}

// at returns the value at a place that was wanted.
func (s *sample) at(place int64) types.Value {
	i, _ := slices.BinarySearch(s.places, place)
	return s.values.Value(i)
}

// sampled is the aggregate that keeps the places that wanted gives, each the first from some place on.
func sampled(wanted func(s *sample, from int64) int64, final func(*builtin.Call, *sample) (types.Value, error)) Definition {
	return orderedSet(builtin.Fold[sample]{
		Total: func(_ *builtin.Call, s *sample, count int64, _ types.Value) error {
			s.count = count
			return nil
		},
		Kernel: func(_ *builtin.Call, states []sample, groups []int32, args []*vector.Vector) error {
			values := args[len(args)-1]
			for i, group := range groups {
				s := &states[group]
				if values.IsNull(i) {
					continue
				}
				if s.seen == 0 {
					s.direct, s.values.Type = args[0].Value(i), values.Type
					s.next = wanted(s, 0)
				}
				if s.seen++; s.seen > s.next {
					s.places = append(s.places, s.next)
					s.values.Append(values.Value(i))
					s.next = wanted(s, s.seen)
				}
			}
			return nil
		},
		Final: func(c *builtin.Call, s *sample) (types.Value, error) {
			if s.direct.IsNull() {
				return types.Null, nil
			}
			return final(c, s)
		},
	})
}

func orderedSet[S any](fold builtin.Fold[S]) Definition {
	if fold.Total == nil {
		fold.Total = func(*builtin.Call, *S, int64, types.Value) error { return nil }
	}
	d := aggregate(fold)
	d.Kind = builtin.KindOrderedSet
	return d
}

// modeState has the longest run of equal values so far, and the last.
type modeState struct {
	best, last           types.Value
	bestCount, lastCount int64
}

func init() {
	// The mode is the first of the most frequent values.
	orderedSet(builtin.Fold[modeState]{
		Step: func(_ *builtin.Call, s *modeState, args []types.Value) error {
			if s.lastCount == 0 || types.Compare(args[0], s.last) != 0 {
				s.last, s.lastCount = args[0], 0
			}
			if s.lastCount++; s.lastCount > s.bestCount {
				s.best, s.bestCount = s.last, s.lastCount
			}
			return nil
		},
		Final: func(_ *builtin.Call, s *modeState) (types.Value, error) { return s.best, nil },
	}).define("mode", types.AnyElement, types.AnyElement)
}
