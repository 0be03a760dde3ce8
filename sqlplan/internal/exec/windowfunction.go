package exec

import (
	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// windowFunction computes one call.
type windowFunction struct {
	b      *Builder
	call   *plan.WindowCall
	args   *Programs
	filter *eval.Program
	frame  *framer
	out    vector.Vector
	// sources lists, for lag and lead, the row that each row takes its value from.
	sources []int32
}

func (b *Builder) newWindowFunction(call *plan.WindowCall, columns []plan.Column) (_ *windowFunction, err error) {
	f := &windowFunction{b: b, call: call, out: vector.Vector{Type: call.Output.Type}}
	if f.args, err = b.CompileAll(call.Args, columns); err != nil {
		return nil, err
	}
	if call.Filter != nil {
		if f.filter, err = b.Compile(call.Filter, columns); err != nil {
			return nil, err
		}
	}
	f.frame, err = b.newFramer(call.Frame, columns)
	return f, err
}

// rowBytes is about what the function takes for each row, unless it keeps rows.
func (f *windowFunction) rowBytes() int64 {
	bytes := int64(wordBytes)
	for _, t := range append(TypesOfExprs(f.call.Args), f.out.Type) {
		if bytes += wordBytes; t.Rep() == types.RepString || t.Rep() == types.RepObject {
			bytes += valueBytes
		}
	}
	return bytes
}

// compute leaves the function's values in f.out. It charges memory for those that rowBytes does not cover.
func (f *windowFunction) compute(l *windowLayout, memory *Memory) error {
	if l.piece != nil {
		if result, whole := l.piece.results[f]; whole {
			eval.Fill(&f.out, result, l.rows.Len)
			return nil
		}
	}
	if err := f.frame.start(l); err != nil {
		return err
	}
	var value func(*place) (types.Value, error)
	if f.call.Func.Kind == builtin.KindWindow {
		args, err := f.args.Eval(l.rows)
		if err != nil {
			return err
		}
		if f.call.Func.Reach == builtin.ReachOffset {
			f.shift(l, args.Cols, f.call.Func.Direction)
			return nil
		}
		value = f.body(args.Cols, l.piece)
	} else {
		aggregate, err := f.newFrameAggregate(l)
		if err != nil {
			return err
		}
		value = aggregate.value
	}
	f.out.Resize(l.rows.Len)
	keeps := f.call.Func.KeepsRows()
	return l.each(f.b.Query, func(p *place) error {
		v, err := value(p)
		if f.out.Set(p.row, v); err != nil || !keeps {
			return err
		}
		// One row of string_agg and its kin can be as large as the whole partition.
		return memory.Grow(int64(v.Bytes()))
	})
}

// sourceOf returns the row that lag or lead looks at.
func sourceOf(row int, args []*vector.Vector, direction int) int {
	switch {
	case len(args) == 1:
		return row + direction
	case args[1].IsNull(row):
		return row
	}
	return row + direction*int(args[1].Ints[row])
}

// shift is lag and lead, whose arguments are the value, perhaps a distance, and perhaps a default.
func (f *windowFunction) shift(l *windowLayout, args []*vector.Vector, direction int) {
	f.sources = lists.Sized(f.sources, l.rows.Len)
	var outside []int
	for i, group := range l.partitions[:len(l.partitions)-1] {
		from, to := int(l.peers[group]), int(l.peers[l.partitions[i+1]])
		for row := from; row < to; row++ {
			source := sourceOf(row, args, direction)
			if source < from || source >= to || len(args) > 1 && args[1].IsNull(row) {
				source, outside = row, append(outside, row)
			}
			f.sources[row] = int32(source)
		}
	}
	f.out.Resize(0)
	f.out.AppendRows(args[0], f.sources)
	for _, row := range outside {
		if len(args) > 2 && !args[1].IsNull(row) {
			f.out.Set(row, args[2].Value(row))
		} else {
			f.out.Set(row, types.Null)
		}
	}
}

// body returns the values of a function that is not an aggregate.
func (f *windowFunction) body(args []*vector.Vector, at *piece) func(*place) (types.Value, error) {
	var current *place
	row := &builtin.WindowRow{InFrame: func(column *vector.Vector, n int) (types.Value, error) {
		frame, err := f.frame.at(current)
		if n < 0 {
			n += frame[0].size() + frame[1].size() + frame[2].size()
		}
		for _, part := range frame {
			if n >= 0 && n < part.size() {
				return column.Value(part.from + n), nil
			}
			n -= part.size()
		}
		return types.Null, err
	}}
	return func(p *place) (types.Value, error) {
		start := p.partition.from
		current, row.Start, row.Rows, row.Index = p, start, p.partition.size(), p.row-start
		row.PeersFrom, row.PeersTo, row.Group = p.peers.from-start, p.peers.to-start, p.group-p.groups.from
		if at != nil && f.call.Func.Reach != builtin.ReachFrame {
			at.locate(row)
		}
		return f.call.Func.AtRow(row, args)
	}
}
