package exec

import (
	"math/bits"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// leafRows is how many rows a leaf of the segment tree covers.
const leafRows = 32

// frameAggregate computes an aggregate over each row's frame.
//
// A frame that extends the last one only adds its new rows, so running totals
// take linear time. Any other starts afresh, from a segment tree of partial
// aggregates and the few rows at its ends, in logarithmic time. Nothing is ever
// subtracted, which would lose precision, and rows are always fed in order.
type frameAggregate struct {
	frame *framer
	call  builtin.Call
	// args holds the rows that pass FILTER; with one, passed[r] counts those before row r.
	args   []*vector.Vector
	passed []int32
	// tree[level][i] covers block i of leafRows<<level rows. It is built on demand.
	tree    [][]builtin.Accumulator
	rows    int
	useTree bool
	// before, if set, is the state of the rows before these, which every frame has too.
	before builtin.Accumulator

	// The last frame is in a group of current. Later frames take the groups after it.
	last    frameRows
	result  types.Value
	current builtin.Accumulator
	group   int32

	views  []*vector.Vector
	groups []int32
}

func (f *windowFunction) newFrameAggregate(l *windowLayout) (_ *frameAggregate, err error) {
	if f.call.Func.NewAccumulator == nil {
		return nil, sqlerr.Unsupported("%s as a window function", f.call.Func.Name)
	}
	a := &frameAggregate{frame: f.frame, call: builtin.Call{Resolved: f.call.Func, Env: f.b.Env}, useTree: !f.call.Func.KeepsRows()}
	if l.piece != nil {
		a.before = l.piece.states[f]
	}
	var args *vector.Batch
	if f.filter == nil {
		args, err = f.args.Eval(l.rows)
	} else {
		var rows []int32
		if rows, err = f.filter.Select(l.rows); err != nil {
			return nil, err
		}
		a.passed = make([]int32, l.rows.Len+1)
		for _, row := range rows {
			a.passed[row+1] = 1
		}
		for row := range l.rows.Len {
			a.passed[row+1] += a.passed[row]
		}
		args, err = f.args.EvalRows(l.rows, rows)
	}
	if err != nil {
		return nil, err
	}
	a.args, a.rows, a.views = args.Cols, args.Len, args.Slice(0, 0).Cols
	return a, nil
}

func (a *frameAggregate) value(p *place) (types.Value, error) {
	frame, err := a.frame.at(p)
	if err != nil {
		return types.Null, err
	}
	if a.passed != nil {
		for i, part := range frame {
			frame[i] = span{int(a.passed[part.from]), int(a.passed[part.to])}
		}
	}
	last, started := a.last, a.current != nil
	switch a.last = frame; {
	case started && frame == last:
		return a.result, nil
	case started && frame[0].from == last[0].from && frame[0].to >= last[0].to &&
		frame[1].size()+frame[2].size()+last[1].size()+last[2].size() == 0:
		err = a.addRows(a.current, a.group, span{last[0].to, frame[0].to})
	default:
		if a.nextGroup(); a.before != nil {
			err = a.current.Merge(a.before, []int32{a.group})
		}
		for _, part := range frame {
			if err == nil {
				err = a.addSpan(part, p.row == p.partition.from || !started)
			}
		}
	}
	if err == nil {
		a.result, err = a.current.Result(int(a.group))
	}
	return a.result, err
}

// nextGroup starts an empty state. Small states share an accumulator, to save allocations.
func (a *frameAggregate) nextGroup() {
	if a.group++; a.current == nil || !a.useTree || a.group == vector.BatchRows {
		a.current, a.group = a.call.NewAccumulator(&a.call), 0
	}
	a.current.Grow(int(a.group) + 1)
}

// addSpan feeds rows to the current group. A partition's first frame is fed directly:
// that is linear in all, and spares whole-partition frames the tree.
func (a *frameAggregate) addSpan(rows span, direct bool) error {
	if direct || !a.useTree || rows.size() < 4*leafRows {
		return a.addRows(a.current, a.group, rows)
	}
	leaf, end := (rows.from+leafRows-1)/leafRows, rows.to/leafRows
	if err := a.addRows(a.current, a.group, span{rows.from, leaf * leafRows}); err != nil {
		return err
	}
	for leaf < end {
		level := min(bits.TrailingZeros(uint(leaf)), bits.Len(uint(end-leaf))-1)
		if err := a.mergeNode(a.current, a.group, level, leaf>>level); err != nil {
			return err
		}
		leaf += 1 << level
	}
	return a.addRows(a.current, a.group, span{end * leafRows, rows.to})
}

func (a *frameAggregate) mergeNode(into builtin.Accumulator, group int32, level, index int) error {
	for len(a.tree) <= level {
		a.tree = append(a.tree, make([]builtin.Accumulator, a.rows/leafRows>>len(a.tree)))
	}
	node := a.tree[level][index]
	if node == nil {
		node = a.call.NewAccumulator(&a.call)
		node.Grow(1)
		var err error
		if level == 0 {
			err = a.addRows(node, 0, span{index * leafRows, (index + 1) * leafRows})
		} else if err = a.mergeNode(node, 0, level-1, 2*index); err == nil {
			err = a.mergeNode(node, 0, level-1, 2*index+1)
		}
		if err != nil {
			return err
		}
		a.tree[level][index] = node
	}
	a.groups = append(a.groups[:0], group)
	return into.Merge(node, a.groups)
}

func (a *frameAggregate) addRows(into builtin.Accumulator, group int32, rows span) error {
	if rows.size() == 0 {
		return nil
	}
	for i, v := range a.args {
		*a.views[i] = vector.Vector{
			Type: v.Type, Ints: within(v.Ints, rows), Floats: within(v.Floats, rows),
			Strings: within(v.Strings, rows), Objects: within(v.Objects, rows), Nulls: within(v.Nulls, rows),
		}
	}
	a.groups = lists.Sized(a.groups, rows.size())
	lists.Fill(a.groups, group)
	return into.Add(a.groups, a.views)
}

func within[T any](values []T, rows span) []T {
	if len(values) == 0 {
		return nil
	}
	return values[rows.from:rows.to]
}
