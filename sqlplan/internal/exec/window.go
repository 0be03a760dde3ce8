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

func (b *Builder) window(n *plan.Window) (Operator, error) {
	var side *slicedSide
	if len(n.Partition) > 0 {
		side = sideOf(n.Input, n.Partition[0].Ref())
	}
	return b.sliced(n.Columns(), heldSliceRows, func(b *Builder) (Operator, error) {
		return b.over(n.Input, func(input Operator) (Operator, error) {
			return b.Window(input, n.Input.Columns(), n.Partition, n.Order, n.Calls)
		})
	}, side)
}

// Window returns an operator that sorts the rows of input, which has the given
// columns, by partition and order, and appends a column for each call.
func (b *Builder) Window(input Operator, columns, partition []plan.Column, order []plan.SortKey, calls []plan.WindowCall) (Operator, error) {
	var keys []plan.SortKey
	for _, c := range partition {
		keys = append(keys, plan.SortKey{Column: c})
	}
	sortBy, err := orderOf(append(keys, order...), columns)
	if err != nil {
		return nil, err
	}
	functions := make([]*windowFunction, len(calls))
	for i := range calls {
		if functions[i], err = b.newWindowFunction(&calls[i], columns); err != nil {
			return nil, err
		}
	}
	return OperatorFunc(func(sinks []Sink) error {
		memory := b.NewMemory()
		defer memory.Release()
		rows, err := Collect(input, columns, memory)
		if err != nil || rows.Len == 0 {
			return err
		}
		sorted, err := b.sortedRows(rows, sortBy)
		if err != nil {
			return err
		}
		if !slices.IsSorted(sorted) {
			rows = new(Gatherer).Rows(rows, sorted)
		}
		layout := newWindowLayout(rows, sortBy, len(partition))
		out := &vector.Batch{Cols: slices.Clone(rows.Cols), Len: rows.Len}
		for _, f := range functions {
			v, err := f.compute(layout, memory)
			if err != nil {
				return err
			}
			out.Cols = append(out.Cols, v)
		}
		return b.Emit(out, sinks[0])
	}), nil
}

// span is the rows [from, to).
type span struct{ from, to int }

func (s span) size() int { return s.to - s.from }

// windowLayout is sorted rows, cut into partitions and groups of peers.
type windowLayout struct {
	rows  *vector.Batch
	order []orderKey
	// peers holds the first row of each group, and partitions the first group of
	// each partition. Both end with their total.
	peers, partitions []int32
}

func newWindowLayout(rows *vector.Batch, sortBy []orderKey, partitionKeys int) *windowLayout {
	l := &windowLayout{rows: rows, order: sortBy[partitionKeys:]}
	for row := range rows.Len {
		opens := row == 0 || compareRows(sortBy[:partitionKeys], rows, row-1, rows, row) != 0
		if opens {
			l.partitions = append(l.partitions, int32(len(l.peers)))
		}
		if opens || compareRows(l.order, rows, row-1, rows, row) != 0 {
			l.peers = append(l.peers, int32(row))
		}
	}
	l.partitions = append(l.partitions, int32(len(l.peers)))
	l.peers = append(l.peers, int32(rows.Len))
	return l
}

// place is where a row stands.
type place struct {
	row, group int
	// partition and peers are rows; groups are the partition's groups.
	partition, peers, groups span
}

// each visits the rows in order.
func (l *windowLayout) each(q *Query, visit func(*place) error) error {
	var p place
	for i, first := range l.partitions[:len(l.partitions)-1] {
		p.groups = span{int(first), int(l.partitions[i+1])}
		p.partition = span{int(l.peers[p.groups.from]), int(l.peers[p.groups.to])}
		for p.group = p.groups.from; p.group < p.groups.to; p.group++ {
			p.peers = span{int(l.peers[p.group]), int(l.peers[p.group+1])}
			for p.row = p.peers.from; p.row < p.peers.to; p.row++ {
				if err := q.Err(); err != nil {
					return err
				}
				if err := visit(&p); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// windowFunction computes one call.
type windowFunction struct {
	b      *Builder
	call   *plan.WindowCall
	args   *Programs
	filter *eval.Program
	frame  *framer
}

func (b *Builder) newWindowFunction(call *plan.WindowCall, columns []plan.Column) (_ *windowFunction, err error) {
	f := &windowFunction{b: b, call: call}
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

func (f *windowFunction) compute(l *windowLayout, memory *Memory) (*vector.Vector, error) {
	if err := f.frame.start(l); err != nil {
		return nil, err
	}
	var value func(*place) (types.Value, error)
	if f.call.Func.Kind == builtin.KindWindow {
		args, err := f.args.Eval(l.rows)
		if err != nil {
			return nil, err
		}
		if value, err = f.named(args.Cols); err != nil {
			return nil, err
		}
	} else {
		aggregate, err := f.newFrameAggregate(l)
		if err != nil {
			return nil, err
		}
		value = aggregate.value
	}
	out := vector.New(f.call.Output.Type)
	out.Resize(l.rows.Len)
	columns := []*vector.Vector{out}
	return out, l.each(f.b.Query, func(p *place) error {
		v, err := value(p)
		if out.Set(p.row, v); err != nil || p.row%vector.BatchRows != vector.BatchRows-1 {
			return err
		}
		return memory.Grow(columnBytes(columns, p.row+1-vector.BatchRows, p.row+1))
	})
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
	case "lag":
		return func(p *place) (types.Value, error) { return neighbour(p, args, -1), nil }, nil
	case "lead":
		return func(p *place) (types.Value, error) { return neighbour(p, args, 1), nil }, nil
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

func neighbour(p *place, args []*vector.Vector, direction int) types.Value {
	distance := 1
	if len(args) > 1 {
		if args[1].IsNull(p.row) {
			return types.Null
		}
		distance = int(args[1].Ints[p.row])
	}
	if row := p.row + direction*distance; p.partition.from <= row && row < p.partition.to {
		return args[0].Value(row)
	}
	if len(args) > 2 {
		return args[2].Value(p.row)
	}
	return types.Null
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
