package threeval

import (
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/history"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/timewalk"
)

// BuildOverTime returns the operator of a plan.OverTime in a plain query. Only its
// clocks are worked out in three values, to find where they change.
func BuildOverTime(plain *exec.Builder, n *plan.OverTime) (exec.Operator, error) {
	scan, _ := n.Input.(*physical.Scan)
	p, err := timewalk.NewPlan(n, scan.Scan, func(plan.Expr) bool { return false })
	if err != nil {
		return nil, err
	}
	chooser, err := plain.NewStreamScan(scan)
	if err != nil {
		return nil, err
	}
	first, err := newPlainWalker(plain, p)
	walkers := []*timewalk.Walker{first}
	return exec.OperatorFunc(func(sinks []exec.Sink) error {
		extent, err := chooser.Extent()
		if err != nil || extent.Empty() {
			return err
		}
		workers := min(len(sinks), len(extent.Channels))
		for len(walkers) < workers {
			walker, err := newPlainWalker(plain, p)
			if walkers = append(walkers, walker); err != nil {
				return err
			}
		}
		return exec.Parallel(workers, func(worker int, stopped func() bool) error {
			out, walker := &writer{query: plain.Query, batch: exec.NewBatch(n.Output), sink: sinks[worker]}, walkers[worker]
			err := walker.Start()
			var values []types.Value
			for i := worker * len(extent.Channels) / workers; i < (worker+1)*len(extent.Channels)/workers && err == nil && !stopped(); i++ {
				err = walker.Channel(extent.Channels[i], timewalk.Always, func(row timewalk.Row) error {
					values = nullsem.ShownValues(row.Values, values)
					return out.values(values)
				})
			}
			if err != nil {
				return err
			}
			return out.flush()
		})
	}), err
}

func newPlainWalker(plain *exec.Builder, p *timewalk.Plan) (_ *timewalk.Walker, err error) {
	options, stream := timewalk.Options{Builder: plain, Read: p.Scan, Tracks: p.Tracks}, p.Scan.Relation.Stream
	blank := &plan.Or{}
	for i, source := range p.Scan.Source {
		if stream.IsMeasure(source) && !stream.Measures[source].Optional {
			blank.Terms, options.Lacks = append(blank.Terms, &plan.IsNull{Arg: p.Scan.Output[i].Ref()}), blank
		}
	}
	label := &physical.Label{Label: &history.Label{Input: plan.OneRow()}}
	b := &builder{Builder: plain, state: newState(label, plain, nil), outer: map[plan.ColumnID]*nullsem.Value{}, inexact: plan.ColumnSet{}}
	if options.Clock, err = b.clock(p); err != nil {
		return nil, err
	}
	return timewalk.New(p, options)
}
