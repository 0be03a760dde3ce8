package threeval

import (
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

func (b *builder) setOp(n *plan.SetOp) (relation, error) {
	switch n.Kind {
	case plan.UnionAll:
		return b.unionAll(n)
	case plan.IntersectAll, plan.ExceptAll:
		return b.bagOp(n)
	}
	left, right := n.Inputs[0], n.Inputs[1]
	join := &plan.Join{Kind: plan.SemiJoin, Left: left, Right: right}
	if n.Kind == plan.Except {
		join.Kind = plan.AntiJoin
	}
	for i, column := range left.Columns() {
		join.On = append(join.On, &plan.Compare{Op: plan.Same, Left: column.Ref(), Right: right.Columns()[i].Ref()})
	}
	return b.build(&plan.Aggregate{Input: &plan.Project{Input: join, Output: n.Output, Exprs: plan.Refs(left.Columns())}, Keys: n.Output})
}

func (b *builder) unionAll(n *plan.SetOp) (relation, error) {
	inputs, err := lists.TryMap(n.Inputs, b.build)
	if err != nil {
		return relation{}, err
	}
	union, upfront := &plan.SetOp{Kind: plan.UnionAll, Output: n.Output}, true
	for _, input := range inputs {
		union.Inputs, upfront = append(union.Inputs, input.sure), upfront && input.upfront
	}
	return relation{sure: union, upfront: upfront, open: func(emit rowSink) error {
		for _, input := range inputs {
			if err := input.open(emit); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

// bag is one side of INTERSECT ALL or EXCEPT ALL, with equal exact rows merged.
type bag struct {
	rows  []nullsem.Row
	index *nullsem.KeyIndex
	// gained is the rows that readings in unwatched time could add, and lost those that they could take away.
	gained, lost nullsem.RowIndex
}

// loadBag loads the doubtful rows, and the sure ones that may be the same as a rival.
func (b *builder) loadBag(rows spooled, rivals *rivals, memory *exec.Memory) (bag, error) {
	var loaded bag
	var keys [][]nullsem.Value
	places, keep := map[string]int{}, keepIn(&loaded.rows, memory)
	near := source{relation: relation{open: func(emit rowSink) error { return emitAll(rows.doubtful, emit) }}, op: b.sureAmong(rows.sure, rivals, true)}
	err := near.eachRow(func(row nullsem.Row) error {
		return b.eachSlot(row, func(slot nullsem.Row) error {
			if slot = slot.Pinned(len(slot.Values), nil); slot.Unwatched != nil {
				if slot = loaded.noteUnwatched(slot); slot.IsPhantom() {
					return memory.Grow(rowBytes(len(slot.Values)))
				}
			} else if slot.Present.MustBeTrue() && nullsem.AllExact(slot.Values) {
				hash := string(nullsem.AppendKey(nil, slot.Values))
				if at, seen := places[hash]; seen {
					same := &loaded.rows[at]
					same.Copies, same.Blame = same.Copies.Plus(slot.Copies), same.Blame.Union(slot.Blame)
					return nil
				}
				places[hash] = len(loaded.rows)
			}
			slot = slot.Detach()
			keys = append(keys, slot.Values)
			return keep(slot)
		})
	})
	loaded.index = nullsem.IndexKeys(keys)
	return loaded, err
}

// rivals are the doubtful rows of both sides.
type rivals struct{ known, strangers nullsem.RowIndex }

func (r *rivals) add(row nullsem.Row) {
	if row.IsStranger() {
		r.strangers.Add(row.Widened().Values, row)
	} else {
		r.known.Add(row.Widened().Values, row)
	}
}

func (r *rivals) mayBe(values []nullsem.Value) bool {
	return r.known.MayHave(values) || len(r.strangers.WithKey(values)) > 0
}

// sureAmong returns the rows that may be the same as a rival, or else the others.
func (b *builder) sureAmong(rows exec.Operator, rivals *rivals, near bool) exec.Operator {
	var gatherer exec.Gatherer
	var kept []int32
	var values []nullsem.Value
	return exec.OperatorFunc(func(sinks []exec.Sink) error {
		return rows.Run([]exec.Sink{func(batch *vector.Batch) error {
			kept = kept[:0]
			for i := range batch.Len {
				values = values[:0]
				for _, column := range batch.Cols {
					values = append(values, nullsem.Exact(column.Value(i)))
				}
				if rivals.mayBe(values) == near {
					kept = append(kept, int32(i))
				}
				if err := b.state.tick(); err != nil {
					return err
				}
			}
			return gatherer.Pass(batch, kept, sinks[0])
		}})
	})
}

// loadBags gives out the plain result of the sure rows that no doubtful row can be the same as, and returns the rest.
func (b *builder) loadBags(n *plan.SetOp, inputs [2]source, memory *exec.Memory, out *writer) (bags [2]bag, err error) {
	var sides [2]spooled
	var rivals rivals
	plain := &plan.SetOp{Kind: n.Kind, Output: n.Output}
	for i, input := range inputs {
		sides[i], err = b.spool(input, memory)
		defer sides[i].sure.Reset()
		if err != nil {
			return bags, err
		}
		for _, row := range sides[i].doubtful {
			rivals.add(row)
		}
		plain.Inputs = append(plain.Inputs, &exec.Feed{Output: n.Output, Run: b.sureAmong(sides[i].sure, &rivals, false).Run})
	}
	op, err := b.Build(plain)
	if err == nil {
		err = op.Run([]exec.Sink{out.rows})
	}
	for i := 0; err == nil && i < len(bags); i++ {
		bags[i], err = b.loadBag(sides[i], &rivals, memory)
	}
	return bags, err
}

// noteUnwatched returns the row, as a frail one if its values could change.
func (g *bag) noteUnwatched(row nullsem.Row) nullsem.Row {
	if row.IsPhantom() || len(row.Wider()) > 0 {
		phantom := row.AsPhantom(nil)
		g.gained.Add(phantom.Values, phantom)
	}
	if !row.IsPhantom() {
		row = row.AsFrail(nil)
		g.lost.Add(row.Values, row)
	}
	return row
}

// maxJudgedRows is how many rows that may be the same as one are judged by more than their bounds.
const maxJudgedRows = 64

// countSame counts the members that are the same as a row, among the bag's first rows.
func (g bag) countSame(row nullsem.Row, first int) (nullsem.Value, nullsem.Blame) {
	var same nullsem.Input
	var blame nullsem.Blame
	var unjudged nullsem.Count
	alike, exact := g.index.Find(row.Values), nullsem.AllExact(row.Values)
	for _, i := range alike {
		if int(i) >= first {
			continue
		}
		if other := &g.rows[i]; len(alike) > maxJudgedRows && (!exact || !nullsem.AllExact(other.Values)) {
			if nullsem.MayBeSame(other.Values, row.Values) {
				unjudged, blame = unjudged.Plus(nullsem.Count{Max: other.Count().Max}), blame.Union(other.Blame)
			}
		} else if other, ok := g.rows[i].Where(nullsem.AllSame(g.rows[i].Values, row.Values)); ok {
			same.Add(other, nullsem.True)
			blame = blame.Union(other.Blame)
		}
	}
	same.AddShare(nullsem.Share{Bounds: nullsem.True.Bounds(), Count: unjudged})
	return same.Unestimated(nullsem.CountRule), blame
}

// bagOp lets each right row cancel the first left row that is the same as it.
// INTERSECT ALL keeps the cancelled rows, and EXCEPT ALL the others.
func (b *builder) bagOp(n *plan.SetOp) (relation, error) {
	leftRows, err := b.sourceOf(n.Inputs[0])
	if err != nil {
		return relation{}, err
	}
	cancelled, phantoms := n.Kind == plan.IntersectAll, b.wants.phantoms
	if !cancelled {
		defer b.want(b.wants.rightOf(plan.AntiJoin))()
	}
	rightRows, err := b.sourceOf(n.Inputs[1])
	return b.serial(n.Output, func(out *writer) error {
		memory := b.NewMemory()
		defer memory.Release()
		bags, err := b.loadBags(n, [2]source{leftRows, rightRows}, memory, out)
		left, right := &bags[0], &bags[1]
		takers, givers := &right.gained, &right.lost
		if cancelled {
			takers, givers = givers, takers
		}
		for i := 0; err == nil && phantoms && i < len(left.gained.Rows); i++ {
			err = out.row(left.gained.Rows[i])
		}
		for i := 0; err == nil && i < len(left.rows); i++ {
			row := left.rows[i]
			if blame, ok := givers.BlameFor(row.Values); ok && phantoms {
				if err := out.row(row.AsPhantom(blame)); err != nil {
					return err
				}
			}
			for _, rows := range []*nullsem.RowIndex{takers, &left.lost} {
				if blame, ok := rows.BlameFor(row.Values); ok {
					row = row.AsFrail(blame)
				}
			}
			earlier, earlierBlame := left.countSame(row, i)
			others, otherBlame := right.countSame(row, len(right.rows))
			row.Blame = row.Blame.Union(earlierBlame).Union(otherBlame)
			if err = b.Err(); err == nil {
				err = keepOfBag(row, earlier, others, cancelled, out)
			}
		}
		return err
	}), err
}

// maxJudgedCopies is how many copies of a row a bag operation judges one by one.
const maxJudgedCopies = 8

func keepOfBag(row nullsem.Row, earlier, others nullsem.Value, cancelled bool, out *writer) error {
	own := row.Count()
	if exact := nullsem.AllExact(row.Values); row.IsSingle() || exact && own.IsExact() && own.Max <= maxJudgedCopies {
		row.Copies, row.Generic = nullsem.Exactly(1), false
		for copy := range own.Max {
			cond := nullsem.Compare(nullsem.Less, nullsem.Plus(earlier, copy), others)
			if !cancelled {
				cond = nullsem.Not(cond)
			}
			if kept, ok := row.Where(cond); ok {
				if err := out.row(kept); err != nil {
					return err
				}
			}
		}
		return nil
	}
	room := nullsem.CountWithin(others.Bounds()).Minus(nullsem.CountWithin(earlier.Bounds()))
	if !nullsem.AllExact(row.Values) && room.Max > 0 {
		// Its members may differ, and each may meet other right rows.
		room = nullsem.Count{Max: nullsem.Unbounded}
	}
	copies := own.Minus(room)
	if cancelled {
		copies = own.AtMost(room)
	}
	row.Present = nullsem.True
	if kept, ok := row.WithCopies(copies); ok {
		return out.row(kept)
	}
	return nil
}
