package builtin

import (
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Aggregate is the body of an aggregate function, and the properties that the
// planner, the executor and continuous queries go by. Each zero value is safe.
type Aggregate struct {
	// NewAccumulator is usually a Fold's New.
	NewAccumulator func(c *Call) Accumulator
	// NewRetractor is nil for an aggregate that a continuous query cannot keep.
	NewRetractor func(c *Call) Retractor
	Summary      SummaryUse
	// Idempotent is whether a repeated value changes nothing, so that DISTINCT does not either.
	Idempotent bool
	Keeps      Retention
}

// SummaryUse is what an aggregate needs of a block's summary to do without its rows.
type SummaryUse uint8

// The uses of a summary.
const (
	NoSummary SummaryUse = iota
	// ByCount and ByTotal go to Accumulator.AddTotal: the number of values, and their sum too.
	ByCount
	ByTotal
	// ByLow and ByHigh go to Accumulator.Add: the least or the greatest value.
	ByLow
	ByHigh
)

// Retention is what an aggregate's state keeps of each row.
type Retention uint8

// What a state may keep.
const (
	KeepsNothing Retention = iota
	// KeepsBytes is about what the arguments take in a vector, and KeepsValues a types.Value each.
	KeepsBytes
	KeepsValues
)

// KeepsRows reports whether the state grows with the rows. The result may then depend on their order too.
func (a *Aggregate) KeepsRows() bool { return a.Keeps != KeepsNothing }

// Accumulator is the state of one aggregate for many groups, numbered from 0.
type Accumulator interface {
	// Grow makes room for that many groups in all.
	Grow(groups int)
	// Reset forgets every group, and keeps their memory.
	Reset()
	// StateBytes is the memory of a group's state, less what that points to.
	StateBytes() int64
	// Add feeds row i of args to group groups[i], for every i in groups.
	Add(groups []int32, args []*vector.Vector) error
	// AddTotal feeds a group count values, none NULL, whose sum is an int8 or a float8.
	AddTotal(group int, count int64, sum types.Value) error
	// Merge feeds group i of other, of the same aggregate, to group groups[i].
	Merge(other Accumulator, groups []int32) error
	// Save appends a group's state, and Load merges a state that was saved into a group.
	Save(dst []byte, group int) []byte
	Load(group int, saved []byte) error
	// Result returns a group's value so far. More rows may be added after it.
	Result(group int) (types.Value, error)
	// Results makes out hold those of the groups [from, to).
	Results(out *vector.Vector, from, to int) error
}

// Retractor is one group's state of an aggregate that values can leave. Its result depends
// only on which values it holds, never on those that came and went.
type Retractor interface {
	// Add takes a value that is not NULL in (sign 1) or out (-1). It may go out before it comes in.
	Add(value types.Value, sign int64)
	Result() (types.Value, error)
	// Bytes estimates its memory.
	Bytes() int64
}

// Partial returns the aggregate that takes f's arguments and gives f's saved state, as a bytea.
func Partial(f Resolved) Resolved {
	partial := *f.Function
	partial.Name, partial.Result, partial.PartOf = "partial_"+f.Name, types.Bytea, &f
	partial.NewAccumulator = func(c *Call) Accumulator {
		return &saver{Accumulator: f.NewAccumulator(&Call{Resolved: f, Env: c.Env})}
	}
	return Resolved{Function: &partial, ArgTypes: f.ArgTypes, ResultType: types.Bytea}
}

// Final returns the aggregate that merges the states that Partial(f) gave, and gives f's result.
func Final(f Resolved) Resolved {
	final := &Function{Name: "final_" + f.Name, Kind: KindAggregate, Args: []types.Type{types.Bytea}, Result: f.ResultType}
	final.NewAccumulator = func(c *Call) Accumulator {
		return &loader{Accumulator: f.NewAccumulator(&Call{Resolved: f, Env: c.Env})}
	}
	return Resolved{Function: final, ArgTypes: final.Args, ResultType: f.ResultType}
}

type saver struct {
	Accumulator
	buffer []byte
}

func (s *saver) Merge(other Accumulator, groups []int32) error {
	return s.Accumulator.Merge(other.(*saver).Accumulator, groups)
}

func (s *saver) Result(group int) (types.Value, error) {
	s.buffer = s.Save(s.buffer[:0], group)
	return types.NewString(string(s.buffer)), nil
}

func (s *saver) Results(out *vector.Vector, from, to int) error { return eachResult(s, out, from, to) }

func eachResult(a Accumulator, out *vector.Vector, from, to int) error {
	out.Resize(to - from)
	for group := from; group < to; group++ {
		value, err := a.Result(group)
		if err != nil {
			return err
		}
		out.Set(group-from, value)
	}
	return nil
}

type loader struct {
	Accumulator
	buffer []byte
}

func (l *loader) Merge(other Accumulator, groups []int32) error {
	return l.Accumulator.Merge(other.(*loader).Accumulator, groups)
}

func (l *loader) Add(groups []int32, args []*vector.Vector) (err error) {
	for i := 0; i < len(groups) && err == nil; i++ {
		if !args[0].IsNull(i) {
			l.buffer = append(l.buffer[:0], args[0].Strings[i]...)
			err = l.Load(int(groups[i]), l.buffer)
		}
	}
	return err
}
