package write

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// fault is why a row is refused.
type fault struct {
	row int32
	// column is the one to blame, or -1.
	column int
	cause  *sqlerr.Error
	// misplaced is whether the fault is in what says which reading it is, and outOfRange
	// whether a measure broke a CHECK.
	misplaced, outOfRange bool
}

// validator tests batches of a relation's rows, a rule at a time over whole columns.
type validator struct {
	*rules
	style     *types.Style
	generated map[int]*eval.Program
	broken    []*eval.Program
	// view is nil unless the write is in a producer's name.
	view   *producerView
	faults []fault
}

func (v *validator) open(r *Runner, relation *catalog.Relation) error {
	rules, err := r.rulesOf(relation)
	if err != nil {
		return err
	}
	*v = validator{rules: rules, style: r.Query.Env.Style, broken: make([]*eval.Program, len(rules.checks))}
	for i, check := range rules.checks {
		if v.broken[i] = check.program; check.program != nil {
			continue
		}
		if v.broken[i], err = r.compile(check.broken, check.Row); err != nil {
			return err
		}
	}
	for i, column := range relation.Columns {
		if !column.Generated {
			continue
		}
		if v.generated == nil {
			v.generated = map[int]*eval.Program{}
		}
		value, err := r.defaultOf(rules, i)
		if err != nil {
			return err
		}
		if v.generated[i], err = r.compile(value.Expr, value.Row); err != nil {
			return err
		}
	}
	return nil
}

// examine returns the rows with their generated columns filled in, and the first
// fault of each bad row, in order. Both are valid until the next call.
func (v *validator) examine(rows *vector.Batch) (*vector.Batch, []fault) {
	v.faults = v.faults[:0]
	for column, program := range v.generated {
		rows = withColumn(rows, column, v.generate(program, column, rows))
	}
	v.testNotNull(rows)
	if v.relation.Stream != nil {
		v.testTimes(rows)
	}
	v.testChecks(rows)
	if v.view != nil {
		v.testView(rows)
	}
	if len(v.faults) == 0 {
		return rows, nil
	}
	slices.SortStableFunc(v.faults, func(a, b fault) int { return cmp.Compare(a.row, b.row) })
	firsts := v.faults[:1]
	for _, f := range v.faults[1:] {
		if first := &firsts[len(firsts)-1]; first.row == f.row {
			first.misplaced, first.outOfRange = first.misplaced || f.misplaced, first.outOfRange || f.outOfRange
		} else {
			firsts = append(firsts, f)
		}
	}
	return rows, firsts
}

// require is examine for a write that any bad row fails.
func (v *validator) require(rows *vector.Batch) (*vector.Batch, error) {
	rows, faults := v.examine(rows)
	if len(faults) > 0 {
		return nil, faults[0].cause
	}
	return rows, nil
}

func (v *validator) refuse(row, column int, cause *sqlerr.Error) *fault {
	cause.Table = v.relation.Name
	stream := v.relation.Stream
	v.faults = append(v.faults, fault{row: int32(row), column: column, cause: cause, misplaced: stream == nil || column < 0 || !stream.IsMeasure(column)})
	return &v.faults[len(v.faults)-1]
}

func (v *validator) generate(program *eval.Program, column int, rows *vector.Batch) *vector.Vector {
	values, err := program.Eval(rows)
	if err == nil {
		return values
	}
	// Some row raised an error; only one at a time tells which.
	values = vector.New(v.relation.Columns[column].Type)
	for row := range rows.Len {
		if one, err := program.Eval(rows.Slice(row, row+1)); err != nil {
			v.refuse(row, -1, sqlerr.From(err))
			values.Append(types.Null)
		} else {
			values.Append(one.Value(0))
		}
	}
	return values
}

func (v *validator) testNotNull(rows *vector.Batch) {
	for i := range v.relation.Columns {
		column := &v.relation.Columns[i]
		if !column.NotNull {
			continue
		}
		for row, null := range rows.Cols[i].Nulls {
			if null {
				err := sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", column.Name, v.relation.Name)
				err.Column = column.Name
				v.refuse(row, i, v.showRow(err, rows, row))
			}
		}
	}
}

func (v *validator) testChecks(rows *vector.Batch) {
	for i, check := range v.checks {
		broken, err := v.broken[i].Select(rows)
		if err != nil {
			broken = v.selectSingly(v.broken[i], check.column, rows)
		}
		for _, row := range broken {
			err := sqlerr.New(sqlerr.CheckViolation, "new row for relation %q violates check constraint %q", v.relation.Name, check.name)
			err.Constraint = check.name
			f := v.refuse(int(row), check.column, v.showRow(err, rows, int(row)))
			f.outOfRange = v.relation.Stream != nil && slices.ContainsFunc(check.Uses, v.relation.Stream.IsMeasure)
			f.misplaced = !f.outOfRange
		}
	}
}

// selectSingly is Select a row at a time, refusing each row that raises an error.
func (v *validator) selectSingly(program *eval.Program, column int, rows *vector.Batch) (selected []int32) {
	for row := range rows.Len {
		if one, err := program.Select(rows.Slice(row, row+1)); err != nil {
			v.refuse(row, column, sqlerr.From(err))
		} else if len(one) > 0 {
			selected = append(selected, int32(row))
		}
	}
	return selected
}

// testTimes reads the clock for each batch, since one COPY may go on for days.
func (v *validator) testTimes(rows *vector.Batch) {
	stream, now := v.relation.Stream, time.Now().UnixMicro()
	earliest, latest := stream.Earliest, now+stream.MaxFuture.Microseconds()
	if stream.Retention > 0 {
		earliest = max(earliest, now-stream.Retention.Microseconds())
	}
	earliest, latest = max(v.relation.ToStored(earliest), catalog.Always+1), v.relation.ToStored(latest)
	times := rows.Cols[stream.Time]
	for row, t := range times.Ints {
		if (t < earliest || t > latest) && !times.IsNull(row) {
			v.refuse(row, stream.Time, v.timeError(t, t > latest))
		}
	}
}

func (v *validator) timeError(t int64, future bool) *sqlerr.Error {
	stream := v.relation.Stream
	column := v.relation.Columns[stream.Time]
	show := func(t int64) string { return string(types.AppendText(nil, column.Type, types.NewInt(t), v.style)) }
	refusal := func(why string) *sqlerr.Error {
		err := sqlerr.New(sqlerr.DatetimeFieldOverflow, "time %s is %s stream %q", show(t), why, v.relation.Name)
		err.Column = column.Name
		return err
	}
	earliest := v.relation.ToStored(stream.Earliest)
	switch {
	case future && column.Type.Is(types.Timestamp):
		return refusal("too far in the future for").WithDetail("Its max_future is %s, and its zone is %s.", showDuration(stream.MaxFuture), v.relation.StoredZone()).
			WithHint("Check the source's clock, or set zone or max_future with ALTER STREAM.")
	case future:
		return refusal("too far in the future for").WithDetail("Its max_future is %s.", showDuration(stream.MaxFuture)).
			WithHint("Check the source's clock and time zone, or raise max_future with ALTER STREAM.")
	case t < earliest || stream.Retention == 0:
		return refusal("too early for").WithDetail("Its earliest time is %s.", show(earliest)).
			WithHint("Check the source's clock, or lower earliest with ALTER STREAM.")
	}
	return refusal("older than the retention of").WithDetail("It keeps readings for %s.", showDuration(stream.Retention))
}

func showDuration(d time.Duration) string {
	const day = 24 * time.Hour
	interval := types.Duration{Days: int32(d / day), Micros: (d % day).Microseconds()}
	return string(types.AppendText(nil, types.Interval, types.NewObject(interval), types.DefaultStyle()))
}

func (v *validator) testView(rows *vector.Batch) {
	outside, err := v.view.outside(rows)
	if err != nil {
		outside = v.selectSingly(v.view.program, -1, rows)
	}
	key, column := v.relation.Stream.Key, -1
	if len(key) == 1 {
		column = key[0]
	}
	for _, row := range outside {
		v.refuse(int(row), column, sqlerr.New(sqlerr.CheckViolation, "reading is outside the view of producer %q", v.view.producer.Name).
			WithDetail("Channel %s does not satisfy %s.", showKey(v.relation, key, keyAt(rows, int(row), key, nil), v.style), v.view.producer.View.Condition))
	}
}

func (v *validator) showRow(err *sqlerr.Error, rows *vector.Batch, row int) *sqlerr.Error {
	var values []string
	for i, column := range v.relation.Columns {
		if !column.Dropped {
			values = append(values, showValue(column.Type, rows.Cols[i].Value(row), v.style))
		}
	}
	return err.WithDetail("Failing row contains (%s).", strings.Join(values, ", "))
}

func showValue(t types.Type, value types.Value, style *types.Style) string {
	if value.IsNull() {
		return "null"
	}
	return types.Shorten(string(types.AppendText(nil, t, value, style)), 64)
}

// showKey prints a key as in (a, b)=(1, 2).
func showKey(relation *catalog.Relation, columns []int, key []types.Value, style *types.Style) string {
	names, values := make([]string, len(key)), make([]string, len(key))
	for i, value := range key {
		column := relation.Columns[columns[i]]
		names[i], values[i] = column.Name, showValue(column.Type, value, style)
	}
	return "(" + strings.Join(names, ", ") + ")=(" + strings.Join(values, ", ") + ")"
}
