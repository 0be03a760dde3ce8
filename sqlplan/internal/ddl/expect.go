package ddl

import (
	"strings"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

const week = 7 * day

func (d definer) expect(relation *catalog.Relation, action *ast.Expect) (err error) {
	expectation := catalog.Expectation{Readings: action.Readings}
	switch action.Recurs {
	case "DAILY":
		expectation.Every = day
	case "WEEKLY":
		expectation.Every = week
	}
	if expectation.Every == 0 {
		expectation.From, expectation.Until, err = d.expectedOnce(relation, action)
	} else {
		expectation.From, expectation.Until, err = d.expectedEvery(expectation.Every, action)
	}
	if err != nil {
		return err
	}
	if expectation.Channels, err = d.channelSet(relation, action.Where); err != nil {
		return err
	}
	relation.Stream.Expectations = relation.Stream.Expectations.Append(expectation)
	return nil
}

func (d definer) expectedOnce(stream *catalog.Relation, action *ast.Expect) (from, until int64, err error) {
	if from, err = d.instant(stream, action.From, "FROM"); err != nil {
		return 0, 0, err
	}
	if until = catalog.Forever; action.Until != nil {
		until, err = d.instant(stream, action.Until, "UNTIL")
	}
	if err == nil && until <= from {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "UNTIL must be later than FROM").At(action.Offset())
	}
	return from, until, err
}

func (d definer) expectedEvery(every time.Duration, action *ast.Expect) (from, until int64, err error) {
	if from, err = d.clockTime(every, action.From, "FROM"); err != nil {
		return 0, 0, err
	}
	if until, err = d.clockTime(every, action.Until, "UNTIL"); err == nil && until == from {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "FROM and UNTIL must be different times").
			WithHint("For all of the time, write FROM '-infinity' with no %s.", action.Recurs).At(action.Offset())
	}
	return from, until, err
}

func (d definer) clauseValue(expr ast.Expr, t types.Type, clause string) (types.Value, error) {
	value, err := d.evaluate(expr, t)
	if err == nil && value.IsNull() {
		err = sqlerr.New(sqlerr.NullValueNotAllowed, "the time after %s cannot be NULL", clause).At(ast.Start(expr))
	}
	return value, err
}

func (d definer) instant(stream *catalog.Relation, expr ast.Expr, clause string) (int64, error) {
	value, err := d.clauseValue(expr, types.TimestampTZ, clause)
	if err != nil {
		return 0, err
	}
	return d.onStreamClock(stream, expr, value.Int())
}

// clockTime reads '18:00', or for a week 'sat 18:00', as microseconds into the day or week.
func (d definer) clockTime(every time.Duration, expr ast.Expr, clause string) (int64, error) {
	value, err := d.clauseValue(&ast.Cast{Pos: ast.NoPos, Arg: expr, Type: &ast.TypeName{Name: "text"}}, types.Text, clause)
	if err != nil {
		return 0, err
	}
	clock, days, kind, example := strings.ToLower(strings.TrimSpace(value.Str())), 0, "day", "'18:00'"
	if every == week {
		var name string
		name, clock, _ = strings.Cut(clock, " ")
		days, kind, example = daysAfterMonday(name), "week", "'sat 18:00'"
	}
	micros, err := types.Parse(types.Time, clock, d.BindOptions().Style)
	// The type would also take, and ignore, a date or a zone.
	if err != nil || days < 0 || strings.Trim(strings.TrimSuffix(strings.TrimSuffix(clock, "am"), "pm"), "0123456789:. ") != "" {
		return 0, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%q is not a time of the %s", value.Str(), kind).
			WithHint("Write it as in %s. It is read in the stream's zone.", example).At(ast.Start(expr))
	}
	return (int64(days)*types.MicrosPerDay + micros.Int()) % every.Microseconds(), nil
}

// daysAfterMonday returns -1 for a name that is no day's.
func daysAfterMonday(name string) int {
	for days := range 7 {
		if full := strings.ToLower(time.Weekday((days + 1) % 7).String()); len(name) >= 3 && strings.HasPrefix(full, name) {
			return days
		}
	}
	return -1
}
