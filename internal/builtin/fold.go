package builtin

import (
	"reflect"
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Fold is an aggregate written as operations on one group's state.
type Fold[S any] struct {
	// Start is the state of no rows. All groups begin as copies of it.
	Start S
	// Step adds a row, and must not keep args. Unless the function TakesNull,
	// it sees no row that has a NULL.
	Step func(c *Call, state *S, args []types.Value) error
	// Kernel takes the place of Step: it adds row i, NULL or not, to states[groups[i]].
	Kernel func(c *Call, states []S, groups []int32, args []*vector.Vector) error
	// Total is Accumulator.AddTotal, for an aggregate whose Summary is ByCount or ByTotal, or of KindOrderedSet.
	Total func(c *Call, state *S, count int64, sum types.Value) error
	// Merge adds the rows of other, after state's own, and must not share its memory.
	Merge func(c *Call, state, other *S) error
	// Fields passes each part of the state to a codec, which saves or loads it.
	Fields func(c *Call, state *S, codec *Codec)
	// Final must leave state fit for more rows.
	Final func(c *Call, state *S) (types.Value, error)
	// Finals, if set, is Final for many states. It is called with out sized, and no row NULL.
	Finals func(states []S, out *vector.Vector)
}

// New is an Aggregate's NewAccumulator.
func (f Fold[S]) New(c *Call) Accumulator { return &folder[S]{fold: f, call: c} }

// Reduce is the aggregate that combines its values, in order, and is NULL of none.
func Reduce(combine func(a, b types.Value) types.Value) Fold[types.Value] {
	add := func(state *types.Value, v types.Value) error {
		if state.IsNull() {
			*state = v
		} else if !v.IsNull() {
			*state = combine(*state, v)
		}
		return nil
	}
	return Fold[types.Value]{
		Step:   func(_ *Call, state *types.Value, args []types.Value) error { return add(state, args[0]) },
		Merge:  func(_ *Call, state, other *types.Value) error { return add(state, *other) },
		Fields: func(c *Call, state *types.Value, codec *Codec) { codec.Value(c.ResultType, state) },
		Final:  func(_ *Call, state *types.Value) (types.Value, error) { return *state, nil },
	}
}

type folder[S any] struct {
	fold   Fold[S]
	call   *Call
	states []S
	// The rest are buffers.
	row    []types.Value
	codec  Codec
	loaded S
}

func (f *folder[S]) Grow(groups int) {
	if before := len(f.states); groups > before {
		f.states = slices.Grow(f.states, groups-before)[:groups]
		lists.Fill(f.states[before:], f.fold.Start)
	}
}

func (f *folder[S]) StateBytes() int64 { return int64(reflect.TypeFor[S]().Size()) }

func (f *folder[S]) Add(groups []int32, args []*vector.Vector) error {
	if f.fold.Kernel != nil {
		return f.fold.Kernel(f.call, f.states, groups, args)
	}
	f.row = slices.Grow(f.row[:0], len(args))[:len(args)]
rows:
	for i, group := range groups {
		for j, arg := range args {
			if f.row[j] = arg.Value(i); f.row[j].IsNull() && !f.call.TakesNull {
				continue rows
			}
		}
		if err := f.call.Env.Err(); err != nil {
			return err
		}
		if err := f.fold.Step(f.call, &f.states[group], f.row); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder[S]) AddTotal(group int, count int64, sum types.Value) error {
	return f.fold.Total(f.call, &f.states[group], count, sum)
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

func (f *folder[S]) Save(dst []byte, group int) []byte {
	f.codec = Codec{data: dst}
	f.fold.Fields(f.call, &f.states[group], &f.codec)
	return f.codec.data
}

func (f *folder[S]) Load(group int, saved []byte) error {
	f.codec, f.loaded = Codec{data: saved, loading: true}, f.fold.Start
	if f.fold.Fields(f.call, &f.loaded, &f.codec); f.codec.failed || len(f.codec.data) > 0 {
		return sqlerr.New(sqlerr.DataCorrupted, "a saved state of %s is damaged", f.call.Name)
	}
	return f.fold.Merge(f.call, &f.states[group], &f.loaded)
}

func (f *folder[S]) Result(group int) (types.Value, error) {
	return f.fold.Final(f.call, &f.states[group])
}

func (f *folder[S]) Results(out *vector.Vector, from, to int) error {
	if f.fold.Finals == nil {
		return eachResult(f, out, from, to)
	}
	out.Resize(to - from)
	f.fold.Finals(f.states[from:to], out)
	return nil
}

func (f *folder[S]) Reset() {
	clear(f.states)
	f.states = f.states[:0]
}

// Codec either saves or loads the fields that it is given, so that one list of them serves both ways.
type Codec struct {
	data            []byte
	loading, failed bool
}

// Value takes a value of type t, or NULL.
func (c *Codec) Value(t types.Type, v *types.Value) {
	var err error
	if !c.loading {
		c.data = types.AppendStored(c.data, *v)
	} else if *v, c.data, err = types.ReadStored(t, c.data); err != nil {
		c.failed = true
	}
}

func (c *Codec) through(t types.Type, v types.Value) types.Value {
	c.Value(t, &v)
	c.failed = c.failed || v.IsNull()
	return v
}

// Ints takes integers.
func (c *Codec) Ints(fields ...*int64) {
	for _, n := range fields {
		ok := true
		if c.loading {
			*n, c.data, ok = types.ReadStoredInt(c.data)
		} else {
			c.data = types.AppendStoredInt(c.data, *n)
		}
		c.failed = c.failed || !ok
	}
}

// Floats takes floats.
func (c *Codec) Floats(fields ...*float64) {
	for _, x := range fields {
		ok := true
		if c.loading {
			*x, c.data, ok = types.ReadStoredFloat(c.data)
		} else {
			c.data = types.AppendStoredFloat(c.data, *x)
		}
		c.failed = c.failed || !ok
	}
}

// Bool takes a flag.
func (c *Codec) Bool(b *bool) { *b = c.through(types.Bool, types.NewBool(*b)).Bool() }

// Bytes takes a string of bytes.
func (c *Codec) Bytes(b *[]byte) {
	*b = append((*b)[:0], c.through(types.Bytea, types.NewString(string(*b))).Str()...)
}

// CodeObject takes an object of type t, such as a types.Decimal.
func CodeObject[T types.Object](c *Codec, t types.Type, field *T) {
	*field, _ = c.through(t, types.NewObject(*field)).Object().(T)
}

// Values takes a list of values of type t.
func (c *Codec) Values(t types.Type, list *[]types.Value) {
	count := int64(len(*list))
	c.Ints(&count)
	for i := 0; int64(i) < count && !c.failed; i++ {
		if c.loading {
			*list = append(*list, types.Null)
		}
		c.Value(t, &(*list)[i])
	}
}
