package builtin

import (
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Fold is an aggregate written a row at a time. A group starts as the zero S.
type Fold[S any] struct {
	// Step adds a row, and must not keep args. Unless the function TakesNull,
	// it sees no row that has a NULL.
	Step func(c *Call, state *S, args []types.Value) error
	// Merge adds the rows of other, after state's own, and must not share its memory.
	Merge func(c *Call, state, other *S) error
	// Final must leave state fit for more rows.
	Final func(c *Call, state *S) (types.Value, error)
}

// New is a Function's NewAccumulator.
func (f Fold[S]) New(c *Call) Accumulator { return &folder[S]{fold: f, call: c} }

type folder[S any] struct {
	fold   Fold[S]
	call   *Call
	states []S
	row    []types.Value
}

func grown[S any](states []S, groups int) []S {
	if missing := groups - len(states); missing > 0 {
		return append(states, make([]S, missing)...)
	}
	return states
}

func (f *folder[S]) Grow(groups int) { f.states = grown(f.states, groups) }

func (f *folder[S]) Add(groups []int32, args []*vector.Vector) error {
	f.row = grown(f.row, len(args))
rows:
	for i, group := range groups {
		for j, arg := range args {
			if f.row[j] = arg.Value(i); f.row[j].IsNull() && !f.call.TakesNull {
				continue rows
			}
		}
		if err := f.fold.Step(f.call, &f.states[group], f.row); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder[S]) Merge(other Accumulator, groups []int32) error {
	theirs := other.(*folder[S]).states
	for i, group := range groups {
		if err := f.fold.Merge(f.call, &f.states[group], &theirs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder[S]) Result(group int) (types.Value, error) {
	return f.fold.Final(f.call, &f.states[group])
}
