package ddl

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/settings"
)

const (
	day = 24 * time.Hour
	// maxDuration keeps a declared length of time well inside what time.Duration holds.
	maxDuration = 200 * 366 * day
)

func optionName(option ast.Option) string {
	if option.Qualifier != "" {
		return option.Qualifier + "." + option.Name
	}
	return option.Name
}

func invalidOption(option ast.Option, format string, args ...any) *sqlerr.Error {
	err := sqlerr.New(sqlerr.InvalidParameterValue, "option %q "+format, append([]any{optionName(option)}, args...)...)
	if option.HasValue {
		return err.At(option.ValuePos.Offset())
	}
	return err.At(option.Offset())
}

func unknownOption(option ast.Option, owner string, known []string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized %s option %q", owner, optionName(option)).
		WithHint("The options are %s.", strings.Join(known, ", ")).At(option.Offset())
}

func checkDistinct(options []ast.Option) error {
	for i, option := range options {
		if slices.ContainsFunc(options[:i], func(o ast.Option) bool { return optionName(o) == optionName(option) }) {
			return sqlerr.New(sqlerr.InvalidParameterValue, "option %q specified more than once", optionName(option)).At(option.Offset())
		}
	}
	return nil
}

// optionType is the type of an option's value, where that is an expression.
func optionType(option ast.Option) types.Type {
	// A stream's measure may be named labels too.
	if option.Qualifier == "labels" && option.Name != "optional" && option.Name != "nondecreasing" {
		return types.Text
	}
	switch option.Name {
	case "starts", "ends", "earliest", "declared":
		return types.TimestampTZ
	case "sequence_modulus":
		return types.Int8
	case "trust_silence", "complete", "optional", "nondecreasing", "possible", "hypertable":
		return types.Bool
	case "time", "sequence", "key", "origin", "partition_column", "segmentby", "compress_segmentby", "zone", "max_change", "unknown_when", "range", "notify", "alertmanager", "webhook", "token", "secret":
		return types.Text
	}
	return types.Interval
}

func valuePlace(t types.Type) bind.Standalone {
	return bind.Standalone{Clause: "declarations", Type: t, Subqueries: true}
}

func valuePlan(bound *bind.Expression) plan.Node {
	output := bound.IDs.NewColumn("value", bound.Expr.Type())
	return &plan.Project{Input: plan.OneRow(), Output: []plan.Column{output}, Exprs: []plan.Expr{bound.Expr}}
}

// evaluate computes an expression that has no columns.
func (d definer) evaluate(expr ast.Expr, t types.Type) (value types.Value, err error) {
	bound, err := bind.Expr(expr, valuePlace(t), d.BindOptions())
	if err != nil {
		return types.Null, err
	}
	err = d.RunPlan(valuePlan(bound), bound.Facts, func(batch *vector.Batch) error {
		value = batch.Cols[0].Value(0)
		return nil
	})
	return value, err
}

// optionValue reads an option as its type. The example shows a good value in an error.
func (d definer) optionValue(option ast.Option, example string) (types.Value, error) {
	hint := "Write it as in " + optionName(option) + " = " + example + "."
	if option.Expr != nil {
		value, err := d.evaluate(option.Expr, optionType(option))
		if err == nil && value.IsNull() {
			return value, invalidOption(option, "cannot be NULL").WithHint("%s", hint)
		}
		return value, err
	}
	if !option.HasValue || option.List != nil {
		return types.Null, invalidOption(option, "needs a value").WithHint("%s", hint)
	}
	value, err := types.Parse(optionType(option), option.Value, d.BindOptions().Style)
	if err != nil {
		return value, invalidOption(option, "is not a valid %s: %q", optionType(option), option.Value).WithHint("%s", hint)
	}
	return value, nil
}

func (d definer) boolOption(option ast.Option) (bool, error) {
	if option.Expr == nil && option.List == nil {
		if on, ok := settings.ParseBool(option.Value); ok || !option.HasValue {
			return on || !option.HasValue, nil
		}
	}
	value, err := d.optionValue(option, "true")
	return value.Bool(), err
}

func (d definer) timeOption(stream *catalog.Relation, option ast.Option) (int64, error) {
	value, err := d.optionValue(option, "'2026-01-01 00:00:00+00'")
	if err != nil {
		return 0, err
	}
	expr := option.Expr
	if expr == nil {
		expr = &ast.Literal{Pos: option.ValuePos, Kind: ast.StringLiteral, Text: option.Value}
	}
	return d.onStreamClock(stream, expr, value.Int())
}

// onStreamClock corrects the instant that an expression gave in the session's zone. Where
// the time column has no zone, a time with none means what it would in that column.
func (d definer) onStreamClock(stream *catalog.Relation, expr ast.Expr, instant int64) (int64, error) {
	if !stream.Columns[stream.Stream.Time].Type.Is(types.Timestamp) {
		return instant, nil
	}
	if literal, ok := expr.(*ast.Literal); ok {
		style := *d.BindOptions().Style
		style.Zone = stream.StoredZone()
		value, err := types.Parse(types.TimestampTZ, literal.Text, &style)
		return value.Int(), err
	}
	bound, err := bind.Expr(expr, valuePlace(types.Type{}), d.BindOptions())
	if err != nil || !bound.Expr.Type().Is(types.Timestamp) && !bound.Expr.Type().Is(types.Date) {
		return instant, err
	}
	value, err := d.evaluate(expr, types.Timestamp)
	return stream.FromStored(value.Int()), err
}

// durationOption reads a length of time, which must be at least least.
func (d definer) durationOption(option ast.Option, least time.Duration) (time.Duration, error) {
	value, err := d.optionValue(option, "'10s'")
	if err != nil {
		return 0, err
	}
	return toDuration(option, value.Object().(types.Duration), least)
}

// toDuration takes a month and a year at their longest, so that a retention of '1 year' keeps a whole one.
func toDuration(option ast.Option, interval types.Duration, least time.Duration) (time.Duration, error) {
	if interval.Months != 0 && option.Name == "max_change" {
		return 0, invalidOption(option, "cannot be in months or years").WithHint("Months differ in length: give it in days.")
	}
	days := int64(interval.Months/12)*366 + int64(interval.Months%12)*31 + int64(interval.Days)
	if math.Abs(float64(days))*float64(day)+math.Abs(float64(interval.Micros))*1000 > float64(maxDuration) {
		return 0, invalidOption(option, "cannot be more than 200 years")
	}
	duration := time.Duration(days)*day + time.Duration(interval.Micros)*time.Microsecond
	switch {
	case duration >= least:
		return duration, nil
	case least > 0:
		return 0, invalidOption(option, "must be longer than zero")
	}
	return 0, invalidOption(option, "cannot be negative")
}

// rateOption reads max_change, as in '0.5 per 1 min' or '3 per hour'.
func (d definer) rateOption(option ast.Option) (float64, time.Duration, error) {
	const example = "'0.5 per 1 min'"
	value, err := d.optionValue(option, example)
	if err != nil {
		return 0, 0, err
	}
	amount, per, _ := strings.Cut(strings.ToLower(value.Str()), " per ")
	if per = strings.TrimSpace(per); per != "" && per[0] >= 'a' {
		per = "1 " + per
	}
	change, amountErr := strconv.ParseFloat(strings.TrimSpace(amount), 64)
	interval, perErr := types.Parse(types.Interval, per, d.BindOptions().Style)
	if amountErr != nil || perErr != nil || math.IsNaN(change) || math.IsInf(change, 0) || change < 0 {
		return 0, 0, invalidOption(option, "is not a rate: %q", value.Str()).WithHint("Give an amount that is not negative and a time, as in %s.", example)
	}
	duration, err := toDuration(option, interval.Object().(types.Duration), time.Microsecond)
	return change, duration, err
}
