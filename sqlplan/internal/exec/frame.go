package exec

import (
	"sort"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// frameRows is a frame: in order, the rows before what EXCLUDE removes, the
// current row if it is kept, and the rows after.
type frameRows [3]span

// framer finds each row's frame.
type framer struct {
	frame  plan.Frame
	edges  [2]frameEdge
	layout *windowLayout
}

type frameEdge struct {
	plan.Edge
	name    string
	program *eval.Program
	// distance is in rows or groups, and negative if preceding. RANGE has values instead.
	distance int
	values   *vector.Vector
}

func (b *Builder) newFramer(frame plan.Frame, columns []plan.Column) (_ *framer, err error) {
	f := &framer{frame: frame, edges: [2]frameEdge{{Edge: frame.Start, name: "starting"}, {Edge: frame.End, name: "ending"}}}
	for i := range f.edges {
		if edge := &f.edges[i]; edge.Kind == plan.Preceding || edge.Kind == plan.Following {
			if edge.program, err = b.Compile(edge.Offset, columns); err != nil {
				return nil, err
			}
		}
	}
	return f, nil
}

func (e *frameEdge) nullOffset() error {
	return sqlerr.New(sqlerr.NullValueNotAllowed, "frame %s offset must not be null", e.name)
}

func (f *framer) start(l *windowLayout) (err error) {
	f.layout = l
	for i := range f.edges {
		edge := &f.edges[i]
		if edge.program == nil {
			continue
		}
		if f.frame.Unit == plan.FrameRange {
			if edge.values, err = edge.program.Eval(l.rows); err != nil {
				return err
			}
			continue
		}
		offsets, err := edge.program.EvalRows(l.rows, []int32{0})
		switch {
		case err != nil:
			return err
		case offsets.IsNull(0):
			return edge.nullOffset()
		case offsets.Ints[0] < 0:
			return sqlerr.New(sqlerr.InvalidPrecedingOrFollowingSize, "frame %s offset must not be negative", edge.name)
		}
		if edge.distance = int(min(offsets.Ints[0], int64(l.rows.Len))); edge.Kind == plan.Preceding {
			edge.distance = -edge.distance
		}
	}
	return nil
}

func (f *framer) at(p *place) (frameRows, error) {
	from, err := f.edge(p, 0)
	if err != nil {
		return frameRows{}, err
	}
	to, err := f.edge(p, 1)
	if err != nil {
		return frameRows{}, err
	}
	to = max(from, to)
	if f.frame.Exclude == plan.ExcludeNone {
		return frameRows{{from, to}}, nil
	}
	within := func(a, b int) span { return span{min(max(a, from), to), min(max(b, from), to)} }
	removed, kept := p.peers, span{}
	switch f.frame.Exclude {
	case plan.ExcludeCurrentRow:
		removed = span{p.row, p.row + 1}
	case plan.ExcludeTies:
		kept = within(p.row, p.row+1)
	}
	return frameRows{within(from, removed.from), kept, within(removed.to, to)}, nil
}

// edge returns the frame's first row if side is 0, and the row after its last if side is 1.
func (f *framer) edge(p *place, side int) (int, error) {
	edge, l := &f.edges[side], f.layout
	switch {
	case edge.Kind == plan.UnboundedPreceding:
		return p.partition.from, nil
	case edge.Kind == plan.UnboundedFollowing:
		return p.partition.to, nil
	case f.frame.Unit == plan.FrameRows:
		return min(max(p.row+edge.distance+side, p.partition.from), p.partition.to), nil
	case f.frame.Unit == plan.FrameGroups || edge.Kind == plan.CurrentRow:
		return int(l.peers[min(max(p.group+edge.distance+side, p.groups.from), p.groups.to)]), nil
	}
	key := l.order[0]
	column := l.rows.Cols[key.position]
	if edge.values.IsNull(p.row) && !column.IsNull(p.row) {
		return 0, edge.nullOffset()
	}
	return p.partition.from + sort.Search(p.partition.size(), func(i int) bool {
		return key.compare(column, p.partition.from+i, edge.values, p.row) >= side
	}), nil
}
