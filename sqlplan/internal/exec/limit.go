package exec

import (
	"errors"
	"math"

	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// NewStop returns an error with which a sink can end a run that has given it
// enough. Each is distinct, so that it passes through other operators' stops.
func NewStop() error { return &stopError{"enough rows"} }

type stopError struct{ text string }

func (e *stopError) Error() string { return e.text }

// IsStop reports whether a run ended because a sink had enough.
func IsStop(err error) bool {
	_, ok := errors.AsType[*stopError](err)
	return ok
}

// RunUntil runs op on one sink, which may return stop to end the run without an error.
func RunUntil(op Operator, stop error, sink Sink) error {
	if err := op.Run([]Sink{sink}); !errors.Is(err, stop) {
		return err
	}
	return nil
}

// LimitValues computes LIMIT and OFFSET, either of which may be nil. With no
// limit, count is math.MaxInt64.
func (b *Builder) LimitValues(countExpr, offsetExpr plan.Expr) (count, offset int64, err error) {
	value := func(e plan.Expr, absent int64, clause string, code sqlerr.Code) (int64, error) {
		if e == nil {
			return absent, nil
		}
		v, err := b.Value(e)
		switch {
		case err != nil || v.IsNull():
			return absent, err
		case v.Int() < 0:
			return 0, sqlerr.New(code, "%s must not be negative", clause)
		}
		return v.Int(), nil
	}
	if offset, err = value(offsetExpr, 0, "OFFSET", sqlerr.InvalidRowCountInResultOffsetClause); err != nil {
		return 0, 0, err
	}
	count, err = value(countExpr, math.MaxInt64, "LIMIT", sqlerr.InvalidRowCountInLimitClause)
	return count, offset, err
}

func (b *Builder) limit(n *plan.Limit) (Operator, error) {
	ties, err := orderOf(n.Ties, n.Columns())
	if err != nil {
		return nil, err
	}
	wanted := new(int)
	var input Operator
	if len(ties) == 0 && n.Count != nil {
		input, err = b.firstRows(n.Input, wanted)
	} else {
		input, err = b.Build(n.Input)
	}
	if err != nil {
		return nil, err
	}
	stop, last := NewStop(), NewBatch(n.Columns())
	return OperatorFunc(func(sinks []Sink) error {
		count, offset, err := b.LimitValues(n.Count, n.Offset)
		if err != nil || count == 0 {
			return err
		}
		*wanted = int(count + min(offset, math.MaxInt64-count))
		return RunUntil(input, stop, func(batch *vector.Batch) error {
			from := int(min(offset, int64(batch.Len)))
			to := from + int(min(count, int64(batch.Len-from)))
			offset, count = offset-int64(from), count-int64(to-from)
			if count == 0 && len(ties) > 0 {
				if to > from {
					last.Reset()
					last.AppendRange(batch, to-1, to)
				}
				for to < batch.Len && compareRows(ties, batch, to, last, 0) == 0 {
					to++
				}
			}
			if to > from {
				if err := sinks[0](batch.Slice(from, to)); err != nil {
					return err
				}
			}
			if count == 0 && (len(ties) == 0 || to < batch.Len) {
				return stop
			}
			return nil
		})
	}), nil
}

// firstRows builds a node of which only the first *wanted rows will be read.
// It computes nothing for later rows, which might raise errors.
func (b *Builder) firstRows(node plan.Node, wanted *int) (op Operator, err error) {
	switch n := node.(type) {
	case *plan.Project:
		if op, err = b.firstRows(n.Input, wanted); err == nil {
			op, err = b.project(cut(op, wanted), n)
		}
	case *physical.TopN:
		op, err = b.charging(n).topN(n, wanted)
	default:
		return b.Build(node)
	}
	return b.profiled(node, op), err
}

// cut shortens the batch that holds row *wanted, after which the reader stops.
func cut(input Operator, wanted *int) Operator {
	return OperatorFunc(func(sinks []Sink) error {
		left := *wanted
		return input.Run([]Sink{func(batch *vector.Batch) error {
			if 0 < left && left < batch.Len {
				batch = batch.Slice(0, left)
			}
			left -= batch.Len
			return sinks[0](batch)
		}})
	})
}
