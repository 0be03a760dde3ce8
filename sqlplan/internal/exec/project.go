package exec

import (
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// filter keeps the rows of input, which has the given columns, for which cond is true.
func (b *Builder) filter(input Operator, columns []plan.Column, cond plan.Expr) (Operator, error) {
	return Pipe(input, func() (Stage, error) {
		program, err := b.Compile(cond, columns)
		var gatherer Gatherer
		return func(in *vector.Batch, out Sink) error {
			rows, err := program.Select(in)
			if err != nil {
				return err
			}
			return gatherer.Pass(in, rows, out)
		}, err
	})
}

func (b *Builder) project(input Operator, n *plan.Project) (Operator, error) {
	columns := n.Input.Columns()
	return Pipe(input, func() (Stage, error) {
		programs, err := b.CompileAll(n.Exprs, columns)
		return func(in *vector.Batch, out Sink) error {
			batch, err := programs.Eval(in)
			if err != nil {
				return err
			}
			return out(batch)
		}, err
	})
}

func (b *Builder) values(n *plan.Values) Operator {
	batch, row := NewBatch(n.Output), make([]types.Value, len(n.Output))
	return OperatorFunc(func(sinks []Sink) (err error) {
		batch.Reset()
		out := rowWriter{query: b.Query, batch: batch, sink: sinks[0]}
		for _, exprs := range n.Rows {
			for i, e := range exprs {
				if row[i], err = b.Value(e); err != nil {
					return err
				}
			}
			if err := out.write(row); err != nil {
				return err
			}
		}
		return out.flush()
	})
}

func (b *Builder) catalogLookup(n *physical.CatalogLookup) Operator {
	narrowed := func(scan plan.VirtualScan, equalities []physical.Bound) *plan.VirtualScan {
		for _, equal := range equalities {
			// An error is left to the filter above.
			if value, err := b.Value(equal.Value); err == nil {
				scan.Rows = scan.Rows.(plan.Narrowable).WhereEqual(equal.Column, value)
			}
		}
		return &scan
	}
	outer, fixed := lists.Split(n.Equal, func(equal physical.Bound) bool { return len(plan.FreeColumns(equal.Value)) > 0 })
	scan := narrowed(*n.VirtualScan, fixed)
	if outer == nil {
		return b.virtualScan(scan)
	}
	return OperatorFunc(func(sinks []Sink) error { return b.virtualScan(narrowed(*scan, outer)).Run(sinks) })
}

// virtualScan computes the rows once, however often a subquery reads them.
func (b *Builder) virtualScan(n *plan.VirtualScan) Operator {
	var rows *vector.Batch
	return OperatorFunc(func(sinks []Sink) error {
		if rows == nil {
			all := NewBatch(n.Output)
			memory := b.NewMemory()
			var picked []types.Value
			err := n.Rows.Rows(b.Env, func(row []types.Value) error {
				picked = lists.Pick(picked, row, n.Source)
				all.AppendRow(picked)
				if all.Len%vector.BatchRows != 0 {
					return nil
				}
				if err := b.Err(); err != nil {
					return err
				}
				return memory.Grow(all.Bytes(all.Len-vector.BatchRows, all.Len))
			})
			if err != nil {
				return err
			}
			rows = all
		}
		return b.Emit(rows, sinks[0])
	})
}

// setExpander is one worker's ProjectSet. The last call's rows are streamed, so
// that a lone generate_series takes no memory and stops under a LIMIT.
type setExpander struct {
	node    *plan.ProjectSet
	calls   []builtin.Call
	args    []*Programs
	values  []*vector.Batch
	earlier []*vector.Batch
	memory  *Memory
	out     rowWriter
	// row starts with the input row; made counts the rows made from it.
	row, scratch []types.Value
	width, made  int
}

func (b *Builder) projectSet(input Operator, n *plan.ProjectSet) (Operator, error) {
	columns := n.Input.Columns()
	return Pipe(input, func() (Stage, error) {
		x := &setExpander{node: n, width: len(columns), memory: b.NewMemory(), values: make([]*vector.Batch, len(n.Calls))}
		x.out = rowWriter{query: b.Query, batch: NewBatch(n.Columns())}
		for i, call := range n.Calls {
			args, err := b.CompileAll(call.Call.Args, columns)
			if err != nil {
				return nil, err
			}
			x.calls, x.args = append(x.calls, builtin.Call{Resolved: call.Call.Func, Env: b.Env}), append(x.args, args)
			if i < len(n.Calls)-1 {
				x.earlier = append(x.earlier, NewBatch(call.Output))
			}
		}
		return x.expand, nil
	})
}

func (x *setExpander) expand(in *vector.Batch, out Sink) (err error) {
	defer x.memory.Release()
	x.out.sink = out
	x.out.batch.Reset()
	for i, args := range x.args {
		if x.values[i], err = args.Eval(in); err != nil {
			return err
		}
	}
	for row := range in.Len {
		x.row, x.made = in.Row(row, x.row), 0
		if err := x.expandRow(row); err != nil {
			return err
		}
	}
	return x.out.flush()
}

func (x *setExpander) expandRow(row int) error {
	longest := 0
	x.memory.Release()
	for i, rows := range x.earlier {
		rows.Reset()
		err := x.call(i, row, func(values []types.Value) error {
			rows.AppendRow(values)
			if err := x.out.query.Err(); err != nil {
				return err
			}
			return x.memory.Grow(rows.Bytes(rows.Len-1, rows.Len))
		})
		if err != nil {
			return err
		}
		longest = max(longest, rows.Len)
	}
	last := len(x.calls) - 1
	if err := x.call(last, row, x.write); err != nil {
		return err
	}
	for x.made < longest {
		if err := x.write(make([]types.Value, len(x.node.Calls[last].Output))); err != nil {
			return err
		}
	}
	return nil
}

// call runs call i on a row.
func (x *setExpander) call(i, row int, emit func([]types.Value) error) error {
	call := &x.calls[i]
	x.scratch = x.values[i].Row(row, x.scratch)
	for _, arg := range x.scratch {
		if arg.IsNull() && !call.TakesNull {
			return nil
		}
	}
	return call.Rows(call, x.scratch, emit)
}

func (x *setExpander) write(last []types.Value) error {
	x.row = x.row[:x.width]
	for _, rows := range x.earlier {
		for _, v := range rows.Cols {
			value := types.Null
			if x.made < rows.Len {
				value = v.Value(x.made)
			}
			x.row = append(x.row, value)
		}
	}
	x.made++
	x.row = append(x.row, last...)
	if x.node.Ordinality.ID != 0 {
		x.row = append(x.row, types.NewInt(int64(x.made)))
	}
	return x.out.write(x.row)
}
