package threeval

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// candidates is the right rows that may match one left row.
type candidates struct {
	sure         *vector.Batch
	sureRows     []int32
	doubtful     []nullsem.Row
	doubtfulRows []int32
}

func (c candidates) len() int { return len(c.sureRows) + len(c.doubtfulRows) }

func (c candidates) at(i int) nullsem.Row {
	if i < len(c.sureRows) {
		return rowAt(c.sure, int(c.sureRows[i]))
	}
	return c.doubtful[c.doubtfulRows[i-len(c.sureRows)]]
}

// pairing judges pairs of rows one at a time.
type pairing struct {
	*builder
	kind       plan.JoinKind
	on         *program
	rightWidth int
	// phantoms is whether anything above has a use for them.
	phantoms bool
}

// judged is what the right rows make of one part of a left row.
type judged struct {
	pairs []nullsem.Row
	found nullsem.MarkedMatches
}

// match emits what the join makes of a left row. Matched says that it has met a sure row already.
func (p pairing) match(left nullsem.Row, right candidates, matched bool, emit rowSink) error {
	return nullsem.Cut(left, func(part nullsem.Row) (result judged, varies bool, err error) {
		result.found.Certain, result.found.Solid = matched, matched
		for i := 0; i < right.len() && !varies && err == nil && !p.isSettled(&result.found, i < len(right.sureRows)); i++ {
			varies, err = p.judge(part, right.at(i), &result)
		}
		return result, varies, err
	}, func(part nullsem.Row, result judged) error {
		for _, pair := range result.pairs {
			if err := emit(pair); err != nil {
				return err
			}
		}
		return p.emitAlone(part, &result.found, emit)
	})
}

func (p pairing) wantsPairs() bool { return p.kind == plan.InnerJoin || p.kind == plan.LeftJoin }

// isSettled reports whether more right rows would change nothing. A left row that
// many sure rows may match has an unknown in the condition; it is left in doubt.
func (p pairing) isSettled(found *nullsem.MarkedMatches, amongSure bool) bool {
	return !p.wantsPairs() && (found.Solid || found.Many && amongSure)
}

// judge adds the pairs of two rows to the result, or reports that the left row must be cut.
func (p pairing) judge(left, right nullsem.Row, result *judged) (cutLeft bool, err error) {
	condition := func(part nullsem.Row) (computed, bool, error) {
		on, _, err := p.on.compute(left.Pair(part))
		return on, err == nil && on.values[0].Varies(), err
	}
	use := func(part nullsem.Row, on computed) error {
		part.Blame = part.Blame.Union(on.blame)
		if left.Unwatched != nil || part.Unwatched != nil || on.wider != nil {
			return p.judgeUnwatched(left, part, on, result)
		}
		if p.kind != plan.InnerJoin {
			result.found.Add(part, on.values[0])
		}
		if p.wantsPairs() && on.values[0].MayBeTrue() {
			if pair, ok := left.Pair(part).Where(on.values[0]); ok {
				result.pairs = append(result.pairs, pair)
			}
		}
		return nil
	}
	if left.Slots == 1 {
		return false, nullsem.Cut(right, condition, use)
	}
	on, varies, err := condition(right)
	if err != nil || varies || right.Slots > 1 && p.wantsPairs() && on.values[0].MayBeTrue() {
		return true, err
	}
	return false, use(right, on)
}

// judgeUnwatched is for a pair that readings in unwatched time could change.
func (p pairing) judgeUnwatched(left, right nullsem.Row, on computed, result *judged) error {
	keep := func(pair nullsem.Row) error {
		result.pairs = append(result.pairs, pair)
		return nil
	}
	if left.IsStranger() && p.kind == plan.SemiJoin {
		// Each right row may ask for another channel.
		return on.where(left, true, keep)
	}
	if p.kind != plan.InnerJoin {
		if on.wider == nil && !right.IsStranger() {
			result.found.Add(right, on.values[0])
		} else if err := on.where(right, true, func(row nullsem.Row) error {
			result.found.Add(row, nullsem.True)
			return nil
		}); err != nil {
			return err
		}
	}
	if !p.wantsPairs() || !p.phantoms && right.IsPhantom() {
		return nil
	}
	return on.where(left.Pair(right), p.phantoms, keep)
}

// emitAlone emits the left row without a partner, where the kind of join asks for that.
func (p pairing) emitAlone(left nullsem.Row, found *nullsem.MarkedMatches, emit rowSink) error {
	if p.kind == plan.InnerJoin {
		return nil
	}
	cond, blame := found.Result()
	mayGo, mayCome := found.MayLose(), found.MayGain()
	if p.kind != plan.SemiJoin {
		cond, mayGo, mayCome = nullsem.Not(cond), mayCome, mayGo
	}
	if mayCome = mayCome && p.phantoms; !cond.MayBeTrue() && !mayCome {
		return nil
	}
	if p.kind == plan.LeftJoin {
		left.Values = slices.Concat(left.Values, make([]nullsem.Value, p.rightWidth))
	}
	if mayCome {
		if err := emit(left.AsPhantom(found.Unwatched)); err != nil {
			return err
		}
	}
	left, ok := left.Where(cond)
	if !ok {
		return nil
	}
	if left.Blame = left.Blame.Union(blame); mayGo {
		left = left.AsFrail(found.Unwatched)
	}
	return emit(left)
}
