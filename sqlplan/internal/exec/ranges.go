package exec

import (
	"math"
	"slices"
	"time"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/physical"
)

// RunAnalyzer reasons about expressions over a scan's columns from a run's summary
// alone. Whatever it can't tell, errors included, it leaves to the rows. It
// belongs to one goroutine.
type RunAnalyzer struct {
	b    *Builder
	scan *plan.Scan
}

// NewRunAnalyzer returns an analyzer for the runs of a scan.
func (b *Builder) NewRunAnalyzer(scan *plan.Scan) *RunAnalyzer { return &RunAnalyzer{b: b, scan: scan} }

// passes reports whether some of a run's rows may pass, and whether all do.
func passes(conds []RunPredicate, run *Run) (some, all bool) {
	all = true
	for _, predicate := range conds {
		truths := predicate(run)
		if truths&MayBeTrue == 0 {
			return false, false
		}
		all = all && truths == MayBeTrue
	}
	return true, all
}

// Truths is a superset of the values that a condition takes over a run.
type Truths uint8

// The members of Truths.
const (
	MayBeTrue Truths = 1 << iota
	MayBeFalse
	MayBeNull
	anyTruth = MayBeTrue | MayBeFalse | MayBeNull
)

func (t Truths) not() Truths { return t&MayBeNull | t&MayBeTrue<<1 | t&MayBeFalse>>1 }

func (t Truths) and(u Truths) Truths {
	result := t&u&MayBeTrue | (t|u)&MayBeFalse
	if (t|u)&MayBeNull != 0 && t != MayBeFalse && u != MayBeFalse {
		result |= MayBeNull
	}
	return result
}

// RunPredicate returns the values that a condition may take over a run.
type RunPredicate func(*Run) Truths

// Condition prepares the analysis of a condition.
func (a *RunAnalyzer) Condition(e plan.Expr) RunPredicate {
	switch e := e.(type) {
	case *plan.And:
		terms := lists.Map(e.Terms, a.Condition)
		return func(run *Run) Truths {
			truths := MayBeTrue
			for i := 0; i < len(terms) && truths != MayBeFalse; i++ {
				truths = truths.and(terms[i](run))
			}
			return truths
		}
	case *plan.Or:
		none := &plan.And{}
		for _, term := range e.Terms {
			none.Terms = append(none.Terms, &plan.Not{Arg: term})
		}
		return a.Condition(&plan.Not{Arg: none})
	case *plan.Not:
		arg := a.Condition(e.Arg)
		return func(run *Run) Truths { return arg(run).not() }
	case *plan.In:
		if len(e.List) > maxAnalyzedList {
			break
		}
		either := &plan.Or{}
		for _, item := range e.List {
			either.Terms = append(either.Terms, &plan.Compare{Op: plan.Eq, Left: e.Arg, Right: item})
		}
		return a.Condition(either)
	case *plan.IsNull:
		arg := a.Range(e.Arg)
		return func(run *Run) (truths Truths) {
			r := arg(run)
			if r == nil {
				return anyTruth
			}
			if r.HasNull {
				truths |= MayBeTrue
			}
			if !r.Low.IsNull() {
				truths |= MayBeFalse
			}
			return truths
		}
	case *plan.Compare:
		if e.Op != plan.Same {
			return comparisonPredicate(e.Op, a.Range(e.Left), a.Range(e.Right))
		}
	default:
		return comparisonPredicate(plan.Eq, a.Range(e), a.Range(&plan.Const{Value: types.NewBool(true), Of: types.Bool}))
	}
	return func(*Run) Truths { return anyTruth }
}

// maxAnalyzedList is the longest IN list that is worth comparing with each summary.
const maxAnalyzedList = 32

func comparisonPredicate(op plan.CompareOp, left, right Ranger) RunPredicate {
	var byOrder [3]Truths
	for i := range byOrder {
		if byOrder[i] = MayBeFalse; eval.Holds(op, i-1) {
			byOrder[i] = MayBeTrue
		}
	}
	return func(run *Run) (truths Truths) {
		l := left(run)
		if l == nil {
			return anyTruth
		}
		r := right(run)
		if r == nil {
			return anyTruth
		}
		if l.HasNull || r.HasNull {
			truths = MayBeNull
		}
		if l.Low.IsNull() || r.Low.IsNull() {
			return truths
		}
		least, greatest := types.Compare(l.Low, r.High), types.Compare(l.High, r.Low)
		if least < 0 {
			truths |= byOrder[0]
		}
		if least <= 0 && greatest >= 0 {
			truths |= byOrder[1]
		}
		if greatest > 0 {
			truths |= byOrder[2]
		}
		return truths
	}
}

// Range holds the values that an expression takes over a run. Low and High are
// NULL if all the values are.
type Range struct {
	Low, High types.Value
	HasNull   bool
}

// Single reports whether the expression is Low in every row.
func (r *Range) Single() bool {
	return r.Low.IsNull() || !r.HasNull && types.Compare(r.Low, r.High) == 0
}

// Ranger returns an expression's range over a run, or nil if it cannot tell. The range is valid until the next call.
type Ranger func(*Run) *Range

func unknownRange(*Run) *Range { return nil }

func (r *Range) exactly(value types.Value) *Range {
	r.Low, r.High, r.HasNull = value, value, value.IsNull()
	return r
}

// Range prepares the bounding of e.
func (a *RunAnalyzer) Range(e plan.Expr) Ranger {
	var r Range
	if c, ok := e.(*plan.Const); ok {
		r.exactly(c.Value)
		return func(*Run) *Range { return &r }
	}
	if physical.IsUniform(a.scan, e) {
		program, err := a.b.Compile(e, nil)
		if err != nil {
			return unknownRange
		}
		return func(*Run) *Range {
			value, err := program.Value()
			if err != nil {
				return nil
			}
			return r.exactly(value)
		}
	}
	if column, ok := physical.SourceOf(a.scan, e); ok {
		return a.columnRange(column)
	}
	if call, ok := e.(*plan.Call); ok && call.Func.Scalar != nil && call.Func.Volatility != builtin.Volatile {
		return a.remembering(call, a.callRange(call))
	}
	return unknownRange
}

func (a *RunAnalyzer) columnRange(column int) Ranger {
	if column == plan.RowID {
		return unknownRange
	}
	var r Range
	if stream := a.scan.Relation.Stream; stream != nil {
		if at := slices.Index(stream.Key, column); at >= 0 {
			return func(run *Run) *Range { return r.exactly(run.Channel.Key[at]) }
		}
		if column == stream.Time {
			return func(run *Run) *Range {
				r.Low, r.High = types.NewInt(run.First), types.NewInt(run.Last)
				return &r
			}
		}
	}
	return func(run *Run) *Range {
		summary, ok := run.summary(column)
		if !ok {
			return nil
		}
		r.Low = summary.Min
		r.High, r.HasNull = summary.Max, summary.Nulls > 0
		return &r
	}
}

// callRange bounds a call whose arguments are each one value, but for one in which it is monotone.
func (a *RunAnalyzer) callRange(e *plan.Call) Ranger {
	var (
		call      = builtin.Call{Resolved: e.Func, Env: a.b.Env}
		rising    = risingArgument(e)
		args      = make([]Ranger, len(e.Args))
		low, high = make([]types.Value, len(args)), make([]types.Value, len(args))
		zones     = zoneCache{session: a.b.Env.Style.Zone}
		result    Range
	)
	for i, arg := range e.Args {
		args[i] = a.Range(arg)
	}
	return func(run *Run) *Range {
		single := true
		result.HasNull = false
		for i, arg := range args {
			r := arg(run)
			// Floats that compare equal may differ, as 0 and -0 do.
			if r == nil || r.Low.IsNull() || i != rising && (!r.Single() || r.Low.Rep() == types.RepFloat && r.Low.Float() == 0) {
				return nil
			}
			low[i], high[i], result.HasNull = r.Low, r.High, result.HasNull || r.HasNull
			single = single && i != rising
		}
		if !single && e.Args[rising].Type().Is(types.TimestampTZ) && !zones.steady(low, high, rising) {
			return nil
		}
		var err error
		if result.Low, err = call.Scalar(&call, low); err != nil {
			return nil
		} else if single {
			return result.exactly(result.Low)
		}
		if result.High, err = call.Scalar(&call, high); err != nil || result.Low.IsNull() || result.High.IsNull() {
			return nil
		}
		return &result
	}
}

// risingArgument returns the argument in which a call never falls, or -1. For a
// timestamptz that holds only while the zone's offset stays the same.
func risingArgument(e *plan.Call) int {
	switch f := e.Func; {
	case f.Kind == builtin.KindCast && (f.Shape == builtin.ToLocal || f.Shape == builtin.Rising && !f.ResultType.Is(types.TimestampTZ)):
		return 0
	case f.Shape == builtin.Bin || f.Shape == builtin.Bucket:
		return 1
	}
	return -1
}

// zoneCache finds the zone that a call works in.
type zoneCache struct {
	session *time.Location
	name    string
	named   *time.Location
}

// steady reports whether the offset of the call's zone, which is a text after
// the time or else the session's, is the same from the low time to the high.
func (z *zoneCache) steady(low, high []types.Value, at int) bool {
	zone := z.session
	if at+1 < len(low) && low[at+1].Rep() == types.RepString {
		name := low[at+1].Str()
		if z.named == nil || z.name != name {
			named, err := types.LoadZone(name)
			if err != nil {
				return false
			}
			z.name, z.named = name, named
		}
		zone = z.named
	}
	from, to := low[at].Int(), high[at].Int()
	if from == math.MinInt64 || to == math.MaxInt64 {
		return false
	}
	_, change := time.UnixMicro(from).In(zone).ZoneBounds()
	return change.IsZero() || change.After(time.UnixMicro(to))
}
