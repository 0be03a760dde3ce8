package physical

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/history"
)

// Label is a history.Label with its fast paths.
//
// Its Input stays logical. Package threeval splits each operator into one for doubtful rows and a
// plain plan for sure rows, and Options.Plan is applied to those plans as they are made: a correlated
// subquery splits differently for each choice of which outer values are exact.
type Label struct {
	*history.Label
	// Scan is the only scan, if the label can be computed for each partition of the channels alone.
	Scan *plan.Scan
	// Sliced is whether to do so on all workers, if there turn out to be many channels.
	Sliced bool
	// Apart, if set, is some places in the key, as of host beside other_tags. Scan and Sliced hold only if no two channels are equal there.
	Apart []int
	// Printed, if set, is an aggregate whose groups a slice prints as they come, without making
	// rows of them. Places has the position among its columns of each column of Input.
	Printed *plan.Aggregate
	Places  []int
	// Folds has the aggregates that may take gaps straight from the scan below them.
	Folds map[*plan.Aggregate]GapFold
	// Merges has those that may add up the bounds of a roll-up's buckets. One of them may be Printed, with no slices.
	Merges map[*plan.Aggregate]BucketMerge
}

// GapFold is the scan below an aggregate, whose gaps' groups follow from their channel and their times.
type GapFold struct {
	Scan *plan.Scan
	// Inline rewrites an expression over the aggregate's input to be over the scan.
	Inline func(plan.Expr) plan.Expr
}

func (o Options) label(node plan.Node) plan.Node {
	logical, ok := node.(*history.Label)
	if !ok {
		return node
	}
	l := &Label{Label: logical, Scan: PartitionedScan(logical), Folds: map[*plan.Aggregate]GapFold{}, Merges: map[*plan.Aggregate]BucketMerge{}}
	if !o.FastPaths {
		return l
	}
	if !l.Guarded { // a guard must see each doubtful row
		l.foldGaps(l.Input)
	}
	if o.Distribute == nil {
		l.planSlices()
	}
	printed, places := printedAggregate(l.Input)
	if _, merges := l.Merges[printed]; (l.Sliced || merges) && !l.Guarded && l.Answers == plan.AnswersPossible {
		l.Printed, l.Places = printed, places
	}
	return l
}

// PartitionedScan returns a label's scan, if its rows are the union of its rows over each partition of the channels.
// A label compares rows, to drop a candidate that repeats a certain row and to promote equal ones,
// so rows that print alike must be of one channel.
func PartitionedScan(l *history.Label) *plan.Scan {
	if p := PartitioningOf(l.Input); p != nil && p.DeterminesChannel(l.Input.Columns()[:l.Visible]) {
		return p.Scan
	}
	return nil
}

func (l *Label) planSlices() {
	p := mergingOf(l.Input)
	if p == nil || !l.paysToSlice(p.Scan) {
		return
	}
	if p.groupBy(l.Input.Columns()[:l.Visible]); l.Scan == nil {
		l.Apart = lists.Filter(lists.Positions[int](len(p.merged)), func(at int) bool { return !p.merged[at] && !p.fixed[at] })
	}
	if l.Scan != nil || len(l.Apart) > 0 {
		l.Scan, l.Sliced = p.Scan, true
	}
}

// paysToSlice is true only with an aggregate or a window, since other doubtful rows cost too little.
func (l *Label) paysToSlice(scan *plan.Scan) bool {
	if l.Count != nil || scan.ReadsSlotsInOrder() {
		return false
	}
	aggregates := false
	inexact := plan.Contains(l.Input, func(node plan.Node) bool {
		n, ok := node.(*plan.Aggregate)
		_, isWindow := node.(*plan.Window)
		aggregates = aggregates || ok || isWindow
		return ok && slices.ContainsFunc(n.Keys, func(key plan.Column) bool { return !followsFromSlot(n.Input, key.Ref()) })
	})
	return aggregates && !inexact && !eval.HasVolatile(l.Input)
}

// followsFromSlot reports whether an expression over node depends only on a slot's channel and time.
func followsFromSlot(node plan.Node, e plan.Expr) bool {
	return !slices.ContainsFunc(eval.Among(plan.FreeColumns(e), node.Columns()), func(at int) bool {
		switch n := node.(type) {
		case *plan.Scan:
			return !slices.Contains(n.Relation.Stream.Key, n.Source[at]) && n.Source[at] != n.Relation.Stream.Time
		case *plan.Project:
			return !followsFromSlot(n.Input, n.Exprs[at])
		case *plan.OverTime:
			// The channel's key comes first, then its identity, then the keys.
			at -= len(plan.UsedColumns(n.Output, plan.Refs(n.Input.Columns()))) + 1
			return at >= len(n.Keys) || at == -1 || at >= 0 && !followsFromSlot(n.Input, n.Keys[at])
		case *plan.Filter:
			return !followsFromSlot(n.Input, n.Columns()[at].Ref())
		case *plan.Aggregate:
			return at >= len(n.Keys) || !followsFromSlot(n.Input, n.Keys[at].Ref())
		}
		return true
	})
}

// printedAggregate returns the aggregate whose columns node only selects from, and where each is there.
func printedAggregate(node plan.Node) (aggregate *plan.Aggregate, places []int) {
	switch n := node.(type) {
	case *plan.Aggregate:
		for place := range n.Columns() {
			places = append(places, place)
		}
		return n, places
	case *plan.Project:
		aggregate, below := printedAggregate(n.Input)
		for _, e := range n.Exprs {
			ref, ok := e.(*plan.Ref)
			if aggregate == nil || !ok || plan.Position(n.Input.Columns(), ref.Column.ID) < 0 {
				return nil, nil
			}
			places = append(places, below[plan.Position(n.Input.Columns(), ref.Column.ID)])
		}
		return aggregate, places
	}
	return nil, nil
}

// foldGaps fills in Folds and Merges. It leaves out what runs again for each row, whose outer values may be inexact.
func (l *Label) foldGaps(node plan.Node) {
	switch n := node.(type) {
	case *plan.Aggregate:
		if scan, inline := logicalStreamBelow(n.Input); scan != nil && canFold(n, scan, inline) {
			l.Folds[n] = GapFold{Scan: scan, Inline: inline}
		} else if merge, ok := bucketMerge(n); ok {
			l.Merges[n] = merge
		}
	case *plan.Join:
		if n.Lateral {
			l.foldGaps(n.Left)
			return
		}
	}
	plan.Visit(node, l.foldGaps, func(e plan.Expr) {
		for _, subquery := range plan.Subqueries(e) {
			if len(plan.OuterColumns(subquery.Input)) == 0 {
				l.foldGaps(subquery.Input)
			}
		}
	})
}

// canFold reports whether the conditions and the keys use no measure, and the calls have bounds and use no time.
func canFold(n *plan.Aggregate, scan *plan.Scan, inline inliner) bool {
	stream := scan.Relation.Stream
	placing := &plan.And{Terms: append(slices.Clone(scan.Filter), inline(&plan.And{Terms: plan.Refs(n.Keys)}))}
	values := &plan.And{}
	for _, call := range n.Calls {
		if functions.Of(call.Func).Bound == nil {
			return false
		}
		if values.Terms = append(values.Terms, call.Args...); call.Filter != nil {
			values.Terms = append(values.Terms, call.Filter)
		}
	}
	return !scan.ReadsSlotsInOrder() && !plan.CallsHistory(placing) && !eval.IsVolatile(placing) && !Uses(scan, placing, stream.IsMeasure) &&
		!eval.IsVolatile(values) && !Uses(scan, inline(values), func(source int) bool { return source == stream.Time })
}

// ChannelKeysOf returns the scan whose channels' keys the expressions over node are parts of, and their places there.
// It returns nil unless leaving out a channel would only leave out the rows of node that have its values.
func ChannelKeysOf(node plan.Node, exprs []plan.Expr) (scan *plan.Scan, places []int) {
	for _, e := range exprs {
		own, at := channelKeyOf(node, e)
		if own == nil || scan != nil && own != scan {
			return nil, nil
		}
		scan, places = own, append(places, at)
	}
	return scan, places
}

func channelKeyOf(node plan.Node, e plan.Expr) (*plan.Scan, int) {
	if call, ok := e.(*plan.Call); ok && call.Func.Relabel {
		return channelKeyOf(node, call.Args[0])
	}
	ref, ok := e.(*plan.Ref)
	if !ok || plan.Position(node.Columns(), ref.Column.ID) < 0 {
		return nil, 0
	}
	switch n := node.(type) {
	case *plan.Scan:
		if n.Relation.Stream != nil && n.Rollup == nil && KeyPosition(n, e) >= 0 {
			return n, KeyPosition(n, e)
		}
	case *plan.Filter:
		return channelKeyOf(n.Input, e)
	case *plan.Project:
		return channelKeyOf(n.Input, n.Exprs[plan.Position(n.Output, ref.Column.ID)])
	case *plan.Aggregate:
		// Any other key may be unknown, and how such rows are merged depends on how many there are.
		if scan, _ := ChannelKeysOf(n.Input, plan.Refs(n.Keys)); scan != nil {
			return channelKeyOf(n.Input, e)
		}
	case *plan.Join:
		if n.Kind != plan.FullJoin && !n.Lateral {
			return channelKeyOf(n.Left, e)
		}
	}
	return nil, 0
}
