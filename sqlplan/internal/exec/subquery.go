package exec

import (
	"maps"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// subquery is the eval.Node of a plan.Subquery.
type subquery struct {
	expr *plan.Subquery
	// inner has, as outer columns, those at the positions used of the enclosing row.
	inner *Builder
	used  []int
	input Operator
	test  *eval.Program
	stop  error
	// shared is set if the input does not depend on the enclosing row.
	shared *sharedRows
	// probe and keys are set if the test is an equality that can be hashed.
	probe, keys *Programs
	keyTypes    []types.Type
	finder      *GroupFinder
	// memo is set if a correlated subquery must give equal rows the same value.
	memo *memo
	out  vector.Vector
}

// planned returns a subquery with a physical plan. One comes with a logical plan if it
// is not part of any plan, as in RETURNING, or is part of a label's.
func (q *Query) planned(e *plan.Subquery) *plan.Subquery {
	if _, ok := e.Input.(*physical.Subplan); ok {
		return e
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.subqueries == nil {
		q.subqueries = map[*plan.Subquery]*plan.Subquery{}
	}
	if q.subqueries[e] == nil {
		q.subqueries[e] = plan.Edit(e, func(c *plan.Subquery) { c.Input = &physical.Subplan{Input: q.Plan(e.Input)} })
	}
	return q.subqueries[e]
}

func (b *Builder) subquery(e *plan.Subquery, row []plan.Column) (_ eval.Node, err error) {
	e = b.planned(e)
	outer := plan.OuterColumns(e.Input)
	correlated := len(eval.Among(outer, row)) > 0
	maps.Copy(outer, plan.FreeColumns(e))
	s := &subquery{expr: e, used: eval.Among(outer, row), stop: NewStop(), out: vector.Vector{Type: e.Of}}
	s.inner = b.Nest(lists.Pick(nil, row, s.used))
	if correlated {
		s.memo = b.newMemo(e, lists.Pick(nil, row, s.used))
		s.input, err = s.inner.Build(e.Input)
	} else {
		s.input, err = b.Build(e.Input)
	}
	if err != nil {
		return nil, err
	}
	var hashed []plan.Expr
	if e.Kind == plan.Any {
		columns := e.Input.Columns()
		keys := physical.SplitJoin([]plan.Expr{e.Test}, row, columns)
		if !correlated && len(keys.Residual) == 0 && !slices.Contains(keys.NullSafe, true) {
			hashed, s.keyTypes = keys.Right, TypesOfExprs(keys.Right)
			if s.probe, err = b.CompileAll(keys.Left, row); err != nil {
				return nil, err
			}
			if s.keys, err = b.CompileAll(keys.Right, columns); err != nil {
				return nil, err
			}
		}
	}
	if !correlated {
		s.shared = b.share(sharedKey{subquery: e, scope: b.ownerOf(e.Input, hashed...)})
	}
	return s, nil
}

// Eval implements eval.Node.
func (s *subquery) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	size := batch.Len
	if rows != nil {
		size = len(rows)
	}
	input := s.input
	var settled func(i int) (types.Value, bool)
	if s.shared != nil {
		result, err := s.shared.get(s.computeShared)
		if err != nil {
			return nil, err
		}
		if s.expr.Kind != plan.Any {
			eval.Fill(&s.out, result.value, size)
			return &s.out, nil
		}
		input = OperatorFunc(func(sinks []Sink) error { return s.inner.Emit(result.rows, sinks[0]) })
		if result.keys != nil && result.rows.Len > 0 {
			if settled, err = s.lookUp(result, batch, rows); err != nil {
				return nil, err
			}
		}
	}
	if s.memo != nil {
		settled = s.memo.start(batch, rows, s.used)
	}
	s.out.Resize(size)
	for i := range size {
		if settled != nil {
			if value, ok := settled(i); ok {
				s.out.Set(i, value)
				continue
			}
		}
		row := i
		if rows != nil {
			row = int(rows[i])
		}
		for column, position := range s.used {
			s.inner.Scope.Set(column, batch.Cols[position].Value(row))
		}
		value, err := s.compute(input)
		if err != nil {
			return nil, err
		}
		if s.out.Set(i, value); s.memo != nil {
			s.memo.values = append(s.memo.values, value)
		}
	}
	return &s.out, nil
}

// lookUp returns a function that gives a row's result from the hashed values. It
// can't if a key of several columns is absent and NULLs are involved.
func (s *subquery) lookUp(result *sharedResult, batch *vector.Batch, rows []int32) (_ func(int) (types.Value, bool), err error) {
	var keys *vector.Batch
	if rows == nil {
		keys, err = s.probe.Eval(batch)
	} else {
		keys, err = s.probe.EvalRows(batch, rows)
	}
	if err != nil {
		return nil, err
	}
	if s.finder == nil || s.finder.table != result.keys {
		s.finder = result.keys.NewFinder()
	}
	groups := s.finder.Find(keys)
	return func(i int) (types.Value, bool) {
		hasNull := slices.ContainsFunc(keys.Cols, func(v *vector.Vector) bool { return v.IsNull(i) })
		if !hasNull && (groups[i] >= 0 || !result.hasNull) {
			return types.NewBool(groups[i] >= 0), true
		}
		return types.Null, len(keys.Cols) == 1
	}, nil
}

func (s *subquery) computeShared(memory *Memory) (_ *sharedResult, err error) {
	result := &sharedResult{}
	if s.expr.Kind != plan.Any {
		result.value, err = s.compute(s.input)
		return result, err
	}
	if result.rows, err = Collect(s.input, s.expr.Input.Columns(), memory); err != nil || s.keys == nil {
		return result, err
	}
	result.keys = NewGroupTable(s.keyTypes)
	err = s.inner.Emit(result.rows, func(batch *vector.Batch) error {
		keys, err := s.keys.Eval(batch)
		if err != nil {
			return err
		}
		before := result.keys.Bytes()
		result.keys.Insert(keys)
		for _, v := range keys.Cols {
			result.hasNull = result.hasNull || slices.Contains(v.Nulls, true)
		}
		return memory.Grow(result.keys.Bytes() - before)
	})
	return result, err
}

// compute runs the input for the current outer row.
func (s *subquery) compute(input Operator) (value types.Value, err error) {
	if err := s.inner.Err(); err != nil {
		return types.Null, err
	}
	switch s.expr.Kind {
	case plan.Exists:
		value = types.NewBool(false)
		err = RunUntil(input, s.stop, func(*vector.Batch) error {
			value = types.NewBool(true)
			return s.stop
		})
	case plan.Scalar:
		rows := 0
		err = input.Run([]Sink{func(batch *vector.Batch) error {
			if rows += batch.Len; rows > 1 {
				return sqlerr.New(sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression")
			}
			value = batch.Cols[0].Value(0)
			return nil
		}})
	case plan.Array:
		return s.array(input)
	case plan.Any:
		value = types.NewBool(false)
		err = RunUntil(input, s.stop, func(batch *vector.Batch) error {
			if s.test == nil { // most tests are hashed, and never get here
				if s.test, err = s.inner.Compile(s.expr.Test, s.expr.Input.Columns()); err != nil {
					return err
				}
			}
			truths, err := s.test.Eval(batch)
			if err != nil {
				return err
			}
			for i, truth := range truths.Ints {
				if truths.IsNull(i) {
					value = types.Null
				} else if truth != 0 {
					value = types.NewBool(true)
					return s.stop
				}
			}
			return nil
		})
	}
	return value, err
}

func (s *subquery) array(input Operator) (types.Value, error) {
	memory := s.inner.NewMemory()
	defer memory.Release()
	columns := s.expr.Input.Columns()
	rows, err := Collect(input, columns, memory)
	if err != nil {
		return types.Null, err
	}
	elements := make([]types.Value, rows.Len)
	for i := range elements {
		elements[i] = rows.Cols[0].Value(i)
	}
	constructor, err := builtin.ArrayConstructor(columns[0].Type, 0)
	if err != nil {
		return types.Null, err
	}
	return constructor.Scalar(&builtin.Call{Resolved: constructor, Env: s.inner.Env}, elements)
}
