package threeval

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/streamview"
)

// An all-clear needs a witness: a row is a candidate if readings in unwatched time could
// make it fail a condition. Those readings must do nothing else. Taken as one more gap,
// they would add rows and widen aggregates, and every new sensor would raise an alarm.
//
// So each row is worked out as if there were none, and carries marks (nullsem.Unwatched)
// that say what they could change:
//
//	phantom  a row that only they could bring about; scans make the first ones
//	frail    a row that they could take away
//	wider    a value that they could change, such as max(temp)
//
// A condition on a wider value makes a row frail, and makes a phantom of one that failed.
// A phantom that may match makes an anti join's row frail. At the top, phantoms are dropped,
// frail rows become candidates, and wider values are forgotten unless a condition decided them.

// wants is what the operators above a node have a use for. Nothing else need be made.
type wants struct {
	phantoms, strangers bool
	// folder, if set, is to be offered each gap of the scan below before it becomes a row.
	folder *gapFolder
}

// below is what an operator wants of an input whose rows it brings together by key. Only
// after a union can such a key be that of a channel which never reported.
func (w wants) below(input plan.Node, judged bool) wants {
	return wants{phantoms: w.phantoms || judged, strangers: w.strangers || judged && hasUnion(input)}
}

func hasUnion(node plan.Node) bool {
	return plan.HasNode(node, func(n plan.Node) bool {
		union, ok := n.(*plan.SetOp)
		return ok && union.Kind == plan.UnionAll && !union.SameChannels
	})
}

// rightOf is what a join wants of its right side.
func (w wants) rightOf(kind plan.JoinKind) wants {
	if kind == plan.AntiJoin || kind == plan.LeftJoin {
		return wants{phantoms: true, strangers: true}
	}
	return w
}

// want sets what is wanted of the nodes built next, and returns a function that undoes that.
func (b *builder) want(w wants) (undo func()) {
	before := b.wants
	b.wants = w
	return func() { b.wants = before }
}

func (b *builder) buildWanting(w wants, node plan.Node) (relation, error) {
	defer b.want(w)()
	return b.build(node)
}

// buildTop builds a label's whole input, whose rows have no marks.
func (b *builder) buildTop(node plan.Node) (source, error) {
	rel, err := b.build(node)
	if err != nil {
		return source{}, err
	}
	printed := b.state.Visible
	if b.state.Answers == plan.AnswersWithImpossible {
		printed = len(node.Columns())
	}
	return b.source(rel.then(rel.sure, func(row nullsem.Row, emit rowSink) error {
		marks := row.Unwatched
		switch row.Unwatched = nil; {
		case marks == nil:
		case marks.Phantom:
			return nil
		case marks.Frail || slices.ContainsFunc(marks.Wider, func(w nullsem.Wider) bool { return w.Decided && w.At < printed }):
			row.Present, row.Blame = nullsem.And(row.Present, nullsem.Perhaps()), streamview.Unwatched(marks.Blame).Union(row.Blame)
			if b.state.Guarded {
				row.Blame = row.Blame.Union(unlabelled)
			}
		}
		return emit(row)
	}))
}

// wantsOf is what a subquery wants of its plan.
func (s *state) wantsOf(e *plan.Subquery) wants {
	if e.Kind != plan.Exists && !s.tested.Any(e.Input.Columns()...) {
		return wants{}
	}
	return wants{phantoms: true, strangers: e.Kind == plan.Any || len(plan.OuterColumns(e.Input)) > 0}
}
