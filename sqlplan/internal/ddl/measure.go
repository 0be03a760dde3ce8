package ddl

import (
	"maps"
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/parse"
	"lacuna/sqlplan/internal/write"
)

var (
	measureOptions         = []string{"max_change", "nondecreasing", "optional", "unknown_when"}
	producerMeasureOptions = []string{"max_change", "nondecreasing", "range"}
)

func needsMeasure(option ast.Option) error {
	return invalidOption(option, "belongs to a measure").WithHint("Put the column's name first, as in temp.%s.", option.Name)
}

// setMeasureOption applies an option of a producer's measure, or with no producer of the stream's.
func (d definer) setMeasureOption(relation *catalog.Relation, producer *catalog.Producer, option ast.Option, reset bool) (err error) {
	column, err := measureOf(relation, producer, option)
	if err != nil {
		return err
	}
	measures := &relation.Stream.Measures
	if producer != nil {
		measures = &producer.Measures
	}
	measure := (*measures)[column]
	switch name := option.Name; {
	case name == "max_change" && reset:
		measure.MaxChange, measure.MaxChangePer = 0, 0
	case name == "max_change":
		measure.MaxChange, measure.MaxChangePer, err = d.rateOption(option)
	case name == "unknown_when" && reset:
		measure.UnknownWhen = ""
	case name == "unknown_when":
		measure.UnknownWhen, err = d.conditionOption(relation, option)
	case name == "range" && reset:
		measure.Low, measure.High = "", ""
	case name == "range":
		measure.Low, measure.High, err = d.rangeOption(option, relation.Columns[column].Type)
	case name == "optional":
		measure.Optional, err = d.boolOption(option)
		measure.Optional = measure.Optional && !reset
	case reset:
		measure.Nondecreasing = false
	default:
		measure.Nondecreasing, err = d.boolOption(option)
		if err == nil && producer != nil && !measure.Nondecreasing && relation.Stream.Measures[column].Nondecreasing {
			err = invalidOption(option, "is declared for the whole stream").WithHint("RESET it there, and declare it on the producers of which it is true.")
		}
	}
	if *measures == nil {
		*measures = map[int]catalog.Measure{}
	}
	if (*measures)[column] = measure; measure == (catalog.Measure{}) {
		delete(*measures, column)
	}
	return err
}

// measureOf returns the column of an option, if the option can be set there.
func measureOf(relation *catalog.Relation, producer *catalog.Producer, option ast.Option) (int, error) {
	column := relation.ColumnIndex(option.Qualifier)
	switch {
	case column < 0:
		return 0, names.NoColumn(relation, option.Qualifier).At(option.Offset())
	case producer != nil && !slices.Contains(producerMeasureOptions, option.Name):
		return 0, unknownOption(option, "producer", producerMeasureOptions)
	case producer == nil && option.Name == "range":
		return 0, invalidOption(option, "belongs to a producer").
			WithHint("A stream's range is a constraint, as in CHECK (%s BETWEEN -40 AND 85).", ast.QuoteIdent(option.Qualifier))
	case producer == nil && !slices.Contains(measureOptions, option.Name):
		return 0, unknownOption(option, "measure", measureOptions)
	case !relation.Stream.IsMeasure(column):
		return 0, invalidOption(option, "applies only to a measure").WithDetail("Column %q is part of a reading's identity.", option.Qualifier)
	case slices.Contains(producerMeasureOptions, option.Name) && relation.Columns[column].Type.Category() != 'N':
		return 0, invalidOption(option, "applies only to numbers").WithDetail("Column %q is of type %s.", option.Qualifier, relation.Columns[column].Type)
	}
	return column, nil
}

// conditionOption reads unknown_when, and returns the text to store.
func (d definer) conditionOption(relation *catalog.Relation, option ast.Option) (string, error) {
	const example = "'temp = -999'"
	if len(ast.ColumnRefs(option.Expr)) > 0 {
		return "", invalidOption(option, "must be in quotes").WithHint("Write it as in %s = %s.", optionName(option), example)
	}
	value, err := d.optionValue(option, example)
	if err != nil {
		return "", err
	}
	// The error's own place is in the quoted text, not in the statement.
	invalid := func(err error) error {
		cause := sqlerr.From(err)
		located := invalidOption(option, "is not a valid condition: %s", cause.Message)
		located.Code, located.Hint = cause.Code, cause.Hint
		return located
	}
	expr, err := parse.Expression(value.Str())
	if err != nil {
		return "", invalid(err)
	}
	var named catalog.Relation
	text, bound, err := d.freezeExpr(&named, &ast.SourceExpr{Expr: expr, Text: value.Str()}, write.UnknownPlace(relation))
	if err != nil {
		return "", invalid(err)
	}
	if !write.IsImmutable(bound.Expr) || len(named.DependsOn) > 0 {
		return "", sqlerr.New(sqlerr.InvalidObjectDefinition, "functions in option %q must be marked IMMUTABLE", optionName(option)).
			WithHint("A reading is either unknown or not, whenever and by whomever it is asked.").At(option.ValuePos.Offset())
	}
	return text, nil
}

// rangeOption reads '-40 to 85' or '0 to infinity', and returns each end as text, which is empty for no bound.
func (d definer) rangeOption(option ast.Option, t types.Type) (low, high string, err error) {
	const example = "'-40 to 85'"
	value, err := d.optionValue(option, example)
	if err != nil {
		return "", "", err
	}
	var ends [2]types.Value
	var texts [2]string
	words := strings.Fields(strings.ToLower(value.Str()))
	valid := len(words) == 3 && words[1] == "to"
	for i, unbounded := range []string{"-infinity", "infinity"} {
		if !valid || words[2*i] == unbounded {
			continue
		}
		if ends[i], err = types.Parse(t, words[2*i], d.BindOptions().Style); err == nil {
			texts[i] = string(types.AppendText(nil, t, ends[i], types.DefaultStyle()))
		}
		valid = err == nil && texts[i] != "NaN" && !strings.HasSuffix(texts[i], "Infinity")
	}
	if !valid || texts[0] != "" && texts[1] != "" && types.Compare(ends[0], ends[1]) > 0 {
		return "", "", invalidOption(option, "is not a range of type %s: %q", t, value.Str()).
			WithHint("Give the least value and then the greatest, as in %s or '0 to infinity'.", example)
	}
	return texts[0], texts[1], nil
}

// changesExcuse reports whether options replace an unknown_when by which stored readings may have passed a CHECK.
func changesExcuse(relation *catalog.Relation, options []ast.Option) bool {
	return len(relation.Checks) > 0 && slices.ContainsFunc(options, func(option ast.Option) bool {
		return option.Name == "unknown_when" && relation.Stream.Measures[relation.ColumnIndex(option.Qualifier)].UnknownWhen != ""
	})
}

// checkMarksNoUnknowns refuses to drop a column that says when another is unknown.
func (d definer) checkMarksNoUnknowns(relation *catalog.Relation, index int) error {
	if relation.Stream == nil {
		return nil
	}
	for _, column := range slices.Sorted(maps.Keys(relation.Stream.Measures)) {
		condition, name := relation.Stream.Measures[column].UnknownWhen, relation.Columns[column].Name
		if condition == "" || column == index {
			continue
		}
		bound, err := write.BindText(condition, write.UnknownPlace(relation), d.BindOptions())
		if err != nil {
			return err
		}
		if slices.Contains(bound.Uses, index) {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "column %q is used by option %q", relation.Columns[index].Name, name+".unknown_when").
				WithHint("Change or RESET the option first.")
		}
	}
	return nil
}

// checkMeasureOptions requires what is declared about measures to hold for their types, after a change of one.
func (d definer) checkMeasureOptions(relation *catalog.Relation) error {
	if relation.Stream == nil {
		return nil
	}
	declared := []map[int]catalog.Measure{relation.Stream.Measures}
	for _, producer := range relation.Stream.Producers.All() {
		declared = append(declared, producer.Measures)
	}
	for _, measures := range declared {
		for index, measure := range measures {
			if column := relation.Columns[index]; !d.suits(relation, column.Type, measure) {
				return sqlerr.New(sqlerr.DatatypeMismatch, "the options of measure %q do not suit the new type", column.Name).WithHint("RESET them first.")
			}
		}
	}
	return nil
}

func (d definer) suits(relation *catalog.Relation, t types.Type, measure catalog.Measure) bool {
	for _, end := range []string{measure.Low, measure.High} {
		if _, err := types.Parse(t, end, types.DefaultStyle()); end != "" && (err != nil || t.Category() != 'N') {
			return false
		}
	}
	if measure.UnknownWhen != "" {
		bound, err := write.BindText(measure.UnknownWhen, write.UnknownPlace(relation), d.BindOptions())
		if err != nil || !write.IsImmutable(bound.Expr) {
			return false
		}
	}
	return t.Category() == 'N' || !measure.Nondecreasing && measure.MaxChangePer == 0
}
