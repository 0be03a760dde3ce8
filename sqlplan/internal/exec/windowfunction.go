package exec

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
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

// compute leaves the function's values in f.out.
func (f *windowFunction) compute(l *windowLayout, memory *Memory) error {
	if err := f.frame.start(l); err != nil {
		return err
	}
	var value func(*place) (types.Value, error)
	if f.call.Func.Kind == builtin.KindWindow {
		args, err := f.args.Eval(l.rows)
		if err != nil {
			return err
		}
		if direction := map[string]int{"lag": -1, "lead": 1}[f.call.Func.Name]; direction != 0 {
			f.shift(l, args.Cols, direction)
			return memory.Grow(columnBytes([]*vector.Vector{&f.out}, 0, l.rows.Len))
		}
		if value, err = f.named(args.Cols); err != nil {
			return err
		}
	} else {
		aggregate, err := f.newFrameAggregate(l)
		if err != nil {
			return err
		}
		value = aggregate.value
	}
	f.out.Resize(l.rows.Len)
	columns := []*vector.Vector{&f.out}
	// One row of string_agg and its kin can be as large as the whole partition.
	step := vector.BatchRows
	if keepsArguments(f.call.Func) {
		step = 1
	}
	uncounted := 0
	return l.each(f.b.Query, func(p *place) error {
		v, err := value(p)
		if f.out.Set(p.row, v); err != nil || p.row+1-uncounted < step {
			return err
		}
		from := uncounted
		uncounted = p.row + 1
		return memory.Grow(columnBytes(columns, from, uncounted))
	})
}

// shift is lag and lead, whose arguments are the value, perhaps a distance, and perhaps a default.
func (f *windowFunction) shift(l *windowLayout, args []*vector.Vector, direction int) {
	f.sources = sized(f.sources, l.rows.Len)
	var outside []int
	for i, group := range l.partitions[:len(l.partitions)-1] {
		from, to := int(l.peers[group]), int(l.peers[l.partitions[i+1]])
		for row := from; row < to; row++ {
			source := row + direction
			if len(args) > 1 {
				source = row + direction*int(args[1].Ints[row])
			}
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

// named returns the body of a function that is not an aggregate.
func (f *windowFunction) named(args []*vector.Vector) (func(*place) (types.Value, error), error) {
	integer := func(of func(*place) int) func(*place) (types.Value, error) {
		return func(p *place) (types.Value, error) { return types.NewInt(int64(of(p))), nil }
	}
	share := func(of func(*place) (part, whole int)) func(*place) (types.Value, error) {
		return func(p *place) (types.Value, error) {
			part, whole := of(p)
			return types.NewFloat(float64(part) / float64(max(whole, 1))), nil
		}
	}
	switch name := f.call.Func.Name; name {
	case "row_number":
		return integer(func(p *place) int { return p.row - p.partition.from + 1 }), nil
	case "rank":
		return integer(func(p *place) int { return p.peers.from - p.partition.from + 1 }), nil
	case "dense_rank":
		return integer(func(p *place) int { return p.group - p.groups.from + 1 }), nil
	case "percent_rank":
		return share(func(p *place) (int, int) { return p.peers.from - p.partition.from, p.partition.size() - 1 }), nil
	case "cume_dist":
		return share(func(p *place) (int, int) { return p.peers.to - p.partition.from, p.partition.size() }), nil
	case "ntile":
		return func(p *place) (types.Value, error) { return ntile(p, args[0].Value(p.partition.from)) }, nil
	case "first_value":
		return func(p *place) (types.Value, error) { return f.nth(p, args[0], types.NewInt(1)) }, nil
	case "nth_value":
		return func(p *place) (types.Value, error) { return f.nth(p, args[0], args[1].Value(p.row)) }, nil
	case "last_value":
		return func(p *place) (types.Value, error) {
			frame, err := f.frame.at(p)
			for _, part := range slices.Backward(frame[:]) {
				if part.size() > 0 {
					return args[0].Value(part.to - 1), nil
				}
			}
			return types.Null, err
		}, nil
	default:
		return nil, sqlerr.Unsupported("window function %s", name)
	}
}

func ntile(p *place, buckets types.Value) (types.Value, error) {
	if buckets.IsNull() {
		return types.Null, nil
	}
	if buckets.Int() <= 0 {
		return types.Null, sqlerr.New(sqlerr.InvalidArgumentForNtileFunction, "argument of ntile must be greater than zero")
	}
	// The first buckets take one more row each.
	rows, index := int64(p.partition.size()), int64(p.row-p.partition.from)
	size, larger := rows/buckets.Int(), rows%buckets.Int()
	if index < larger*(size+1) {
		return types.NewInt(index/(size+1) + 1), nil
	}
	return types.NewInt((index-larger)/size + 1), nil
}

func (f *windowFunction) nth(p *place, values *vector.Vector, n types.Value) (types.Value, error) {
	if n.IsNull() {
		return types.Null, nil
	}
	if n.Int() <= 0 {
		return types.Null, sqlerr.New(sqlerr.InvalidArgumentForNthValueFunction, "argument of nth_value must be greater than zero")
	}
	frame, err := f.frame.at(p)
	skip := int(n.Int()) - 1
	for _, part := range frame {
		if skip < part.size() {
			return values.Value(part.from + skip), nil
		}
		skip -= part.size()
	}
	return types.Null, err
}
