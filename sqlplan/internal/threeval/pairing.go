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
	meet := func(part nullsem.Row, found *nullsem.MarkedMatches, keep rowSink) (varies bool, err error) {
		found.Certain, found.Solid = matched, matched
		for i := 0; i < right.len() && !varies && err == nil && !p.isSettled(found, i < len(right.sureRows)); i++ {
			varies, err = p.judge(part, right.at(i), found, keep)
		}
		return varies, err
	}
	if left.Slots == 1 {
		// It is never cut, so its pairs need not wait.
		var found nullsem.MarkedMatches
		if _, err := meet(left, &found, emit); err != nil {
			return err
		}
		return p.emitAlone(left, &found, emit)
	}
	return nullsem.Cut(left, func(part nullsem.Row) (result judged, varies bool, err error) {
		varies, err = meet(part, &result.found, func(pair nullsem.Row) error {
			result.pairs = append(result.pairs, pair)
			return nil
		})
		return result, varies, err
	}, func(part nullsem.Row, result judged) error {
		if err := emitAll(result.pairs, emit); err != nil {
			return err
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

// judge gives keep the pairs of two rows, or reports that the left row must be cut.
func (p pairing) judge(left, right nullsem.Row, found *nullsem.MarkedMatches, keep rowSink) (cutLeft bool, err error) {
	if left.Slots == 1 && right.Slots > 1 {
		return false, nullsem.Cut(right, func(part nullsem.Row) (computed, bool, error) {
			on, _, err := p.on.compute(left.Pair(part))
			return on, err == nil && on.values[0].Varies(), err
		}, func(part nullsem.Row, on computed) error { return p.add(&left, &part, nil, &on, found, keep) })
	}
	pair := left.Pair(right)
	on, _, err := p.on.compute(pair)
	if err != nil || left.Slots > 1 && (on.values[0].Varies() || right.Slots > 1 && p.wantsPairs() && on.values[0].MayBeTrue()) {
		return true, err
	}
	return false, p.add(&left, &right, &pair, &on, found, keep)
}

// add takes two rows whose condition is known. Pair is theirs, or nil if it has not been made.
func (p pairing) add(left, right, pair *nullsem.Row, on *computed, found *nullsem.MarkedMatches, keep rowSink) error {
	if on.blame != nil {
		right.Blame, pair = right.Blame.Union(on.blame), nil
	}
	if left.Unwatched != nil || right.Unwatched != nil || on.wider != nil {
		return p.judgeUnwatched(*left, *right, *on, found, keep)
	}
	if p.kind != plan.InnerJoin {
		found.Add(*right, on.values[0])
	}
	if !p.wantsPairs() || !on.values[0].MayBeTrue() {
		return nil
	}
	if pair == nil {
		pair = new(left.Pair(*right))
	}
	if present, ok := pair.Where(on.values[0]); ok {
		return keep(present)
	}
	return nil
}

// judgeUnwatched is for a pair that readings in unwatched time could change.
func (p pairing) judgeUnwatched(left, right nullsem.Row, on computed, found *nullsem.MarkedMatches, keep rowSink) error {
	if left.IsStranger() && p.kind == plan.SemiJoin {
		// Each right row may ask for another channel.
		return on.where(left, true, keep)
	}
	if p.kind != plan.InnerJoin {
		if on.wider == nil && !right.IsStranger() {
			found.Add(right, on.values[0])
		} else if err := on.where(right, true, func(row nullsem.Row) error {
			found.Add(row, nullsem.True)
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
