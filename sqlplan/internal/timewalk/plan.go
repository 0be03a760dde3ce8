// Package timewalk runs a plan.OverTime. It goes through each channel's readings a batch at a time, merges in
// the gaps and idle times, and tells them to one timefold.Fold for each value that it follows.
//
// It holds one batch and a few numbers for each span of one channel, however many readings and gaps there are.
package timewalk

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/overtime"
	"lacuna/sqlplan/internal/physical"
)

// Plan is a node's expressions, sorted by what they depend on.
type Plan struct {
	*plan.OverTime
	Scan *plan.Scan
	// Clocks depend on no measure, and time is cut where one changes. The first is whether the time
	// counts at all, and the next ones whether it does for each call.
	Clocks []plan.Expr
	// Tracks are the values that are followed from slot to slot. The first is whether a slot meets the
	// conditions. Then comes each call's value or the peak, which is NULL unless it does, and then the keys that use measures.
	Tracks []plan.Expr

	// limits are the conditions that give the time a start or an end.
	limits []physical.Bound
	// keys has the place of each key among the tracks if it is followed, and else among the clocks.
	keys []keyPlace
	// timed is whether a track also uses the time, and so has other values after each cut.
	timed    bool
	doubtful func(plan.Expr) bool
}

type keyPlace struct {
	at       int
	followed bool
}

// NewPlan sorts a node's expressions. Doubtful reports whether one may be unknown even where the readings are known.
func NewPlan(n *plan.OverTime, scan *plan.Scan, doubtful func(plan.Expr) bool) (*Plan, error) {
	p := &Plan{OverTime: n, Scan: scan, doubtful: doubtful}
	var conds []plan.Expr
	for _, cond := range plan.Conjuncts(n.Conds...) {
		if bound, ok := physical.BoundOf(scan, cond); ok && bound.Column == scan.Relation.Stream.Time && !plan.CallsHistory(cond) && !doubtful(cond) {
			p.limits = append(p.limits, bound)
		} else {
			conds = append(conds, cond)
		}
	}
	gate := p.split(conds)
	p.Tracks = []plan.Expr{plan.AllOf(gate)}
	for _, call := range n.Calls {
		var filter []plan.Expr
		if call.Filter != nil {
			filter = plan.Conjuncts(call.Filter)
		}
		p.Tracks = append(p.Tracks, gated(call.Args[0], slices.Concat(gate, p.split(filter))))
	}
	if n.Peak != nil {
		p.Tracks = append(p.Tracks, gated(n.Peak, gate))
	}
	for _, key := range n.Keys {
		if overtime.UsesMeasure(scan, key) {
			p.keys, p.Tracks = append(p.keys, keyPlace{at: len(p.Tracks), followed: true}), append(p.Tracks, gated(key, gate))
		} else {
			p.keys, p.Clocks = append(p.keys, keyPlace{at: len(p.Clocks)}), append(p.Clocks, key)
		}
	}
	p.Clocks, p.Tracks = lists.Map(p.Clocks, p.overLengths), lists.Map(p.Tracks, p.overLengths)
	for _, track := range p.Tracks {
		p.addClocksOf(track)
	}
	if slices.ContainsFunc(p.Clocks, plan.CallsHistory) {
		return nil, sqlerr.Unsupported("asking what is known of a reading's time in an aggregate over time")
	}
	return p, nil
}

// overLengths makes a comparison with the time change at an instant, and not a microsecond after it: an instant has no length.
func (p *Plan) overLengths(e plan.Expr) plan.Expr {
	e = plan.MapArgs(e, p.overLengths)
	compare, ok := e.(*plan.Compare)
	if !ok || p.usesTime(compare.Left) == p.usesTime(compare.Right) {
		return e
	}
	time, op, limit := compare.Left, compare.Op, compare.Right
	if p.usesTime(limit) {
		time, op, limit = limit, eval.Mirror(op), time
	}
	if _, bare := time.(*plan.Ref); !bare {
		return e
	}
	before, since := &plan.Compare{Op: plan.Lt, Left: time, Right: limit}, &plan.Compare{Op: plan.Ge, Left: time, Right: limit}
	switch op {
	case plan.Lt, plan.Le:
		return before
	case plan.Gt, plan.Ge:
		return since
	case plan.Eq:
		return &plan.And{Terms: []plan.Expr{before, since}}
	case plan.Ne:
		return &plan.Or{Terms: []plan.Expr{before, since}}
	}
	return &plan.Coalesce{Args: []plan.Expr{&plan.And{Terms: []plan.Expr{before, since}}, plan.Bool(false)}}
}

// split adds as one clock the conditions that use no measure, and returns the others.
func (p *Plan) split(conds []plan.Expr) (rest []plan.Expr) {
	var clock []plan.Expr
	for _, cond := range conds {
		if overtime.UsesMeasure(p.Scan, cond) || !p.usesTime(cond) && p.doubtful(cond) {
			rest = append(rest, cond)
		} else {
			clock = append(clock, cond)
		}
	}
	p.Clocks = append(p.Clocks, plan.AllOf(clock))
	return rest
}

func (p *Plan) usesTime(e plan.Expr) bool {
	return physical.Uses(p.Scan, e, func(source int) bool { return source == p.Scan.Relation.Stream.Time })
}

// addClocksOf adds the largest parts of a track that use the time and no measure.
func (p *Plan) addClocksOf(track plan.Expr) {
	plan.Walk(track, func(e plan.Expr) bool {
		switch {
		case !p.usesTime(e):
			return false
		case !overtime.UsesMeasure(p.Scan, e) && !usesElement(e, track):
			p.Clocks = append(p.Clocks, e)
		case plan.Is[*plan.Subquery](e):
			p.Clocks = append(p.Clocks, p.Scan.ColumnOf(p.Scan.Relation.Stream.Time).Ref())
		default:
			return true
		}
		p.timed = true
		return false
	})
}

// usesElement reports whether a part of an expression needs a column that the expression itself binds, as ANY does.
func usesElement(part, whole plan.Expr) bool {
	free := plan.FreeColumns(whole)
	return len(plan.Union(free, plan.FreeColumns(part))) > len(free)
}

func gated(value plan.Expr, gate []plan.Expr) plan.Expr {
	if len(gate) == 0 {
		return value
	}
	return &plan.Case{Whens: []plan.When{{Cond: plan.AllOf(gate), Then: value}}, Else: &plan.Const{Value: types.Null, Of: value.Type()}}
}

// risesWith reports whether e never falls as long as the columns that pass a test do not.
func risesWith(e plan.Expr, rises func(plan.Column) bool) bool {
	switch e := e.(type) {
	case *plan.Const, *plan.Param:
		return true
	case *plan.Ref:
		return rises(e.Column)
	case *plan.Call:
		positive := func(arg plan.Expr) bool {
			c, ok := arg.(*plan.Const)
			return ok && c.Of.IsNumber() && !c.Value.IsNull() && c.Value.AsFloat() > 0
		}
		switch shape := e.Func.Shape; {
		case shape == builtin.Sum:
			return risesWith(e.Args[0], rises) && risesWith(e.Args[1], rises)
		case shape == builtin.Product && positive(e.Args[0]):
			return risesWith(e.Args[1], rises)
		case (shape == builtin.Product || shape == builtin.Quotient) && positive(e.Args[1]), shape == builtin.Difference && plan.Is[*plan.Const](e.Args[1]),
			len(e.Args) == 1 && (shape == builtin.Rising || e.Func.Relabel):
			return risesWith(e.Args[0], rises)
		}
	}
	return false
}
