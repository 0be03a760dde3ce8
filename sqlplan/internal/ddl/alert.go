package ddl

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
)

const (
	maxAlertLabels = 64
	maxOptionBytes = 4096
)

// labelName is what every version of Alertmanager takes.
var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// createAlert stores an alert as a view, so that it follows what it reads as a view does.
func (d definer) createAlert(s *ast.CreateAlert) error {
	if s.Query.History == nil {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "an alert's query must end in a history clause").
			WithHint("Add a window, as in WITH HISTORY '5 min' or WITH LATEST.").At(s.Query.Offset())
	}
	bound, err := bind.Query(s.Query, d.recording(literals{}))
	if err != nil {
		return err
	}
	schema, err := d.Names().CreationSchema(s.Name, false)
	if err != nil {
		return err
	}
	if names.IsTemporary(schema) || slices.ContainsFunc(bound.Reads, func(r *catalog.Relation) bool { return names.IsTemporary(r.Schema) }) {
		return sqlerr.Unsupported("an alert that is temporary or reads a temporary relation")
	}
	var alert *catalog.Relation
	switch old := d.snapshot().Relation(schema, s.Name.Name); {
	case old == nil || !s.Replace:
		if alert, err = d.newRelation(s.Name, catalog.KindView, false, s.IfNotExists); alert == nil {
			return err
		}
	case old.Alert == nil:
		return wrongKind(old.Name, ast.AlertObject)
	case slices.ContainsFunc(bound.Reads, func(r *catalog.Relation) bool { return r.ID == old.ID }):
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "alert %q would depend on itself", old.Name)
	default:
		alert = clone(old)
	}
	zone, _ := d.Writes().Query.Env.Session.Setting("TimeZone")
	created := d.Now()
	if alert.Alert != nil {
		created = alert.Alert.Created
	}
	alert.Alert = &catalog.Alert{Zone: zone, Created: created, Possible: s.Query.History.Answers != ast.AnswersCertain}
	if err := d.setAlertOptions(alert, s.Options, false); err != nil {
		return err
	}
	if err := d.defineView(alert, &ast.CreateView{QueryText: s.QueryText}, bound); err != nil {
		return err
	}
	// What cannot be labelled is refused as the operators are built. An error that turns on the data is the alert's to report.
	unread := &plan.Limit{Input: bound.Plan, Count: &plan.Const{Value: types.NewInt(0), Of: types.Int8}}
	if err := d.RunPlan(unread, bound.Facts, func(*vector.Batch) error { return nil }); err != nil {
		return err
	}
	if d.current(alert) == nil {
		return d.create(alert)
	}
	if err := d.edit(alert, func(stored *catalog.Relation) error { *stored = *alert; return nil }); err != nil {
		return err
	}
	return d.checkViewsOn(alert)
}

func (d definer) setAlertOptions(relation *catalog.Relation, options []ast.Option, reset bool) (err error) {
	if err := checkDistinct(options); err != nil {
		return err
	}
	alert := *relation.Alert
	alert.Labels = maps.Collect(maps.All(alert.Labels))
	for _, option := range options {
		switch name := optionName(option); {
		case option.Qualifier == "labels" && reset:
			delete(alert.Labels, option.Name)
		case option.Qualifier == "labels":
			alert.Labels[option.Name], err = d.labelOption(option, len(alert.Labels))
		case name == "notify" && reset:
			alert.Notify = nil
		case name == "notify":
			alert.Notify, err = d.notifyOption(option)
		case name == "for" && reset:
			alert.For = 0
		case name == "for":
			alert.For, err = d.durationOption(option, 0)
		case name == "possible" && reset:
			alert.Possible = true
		case name == "possible":
			alert.Possible, err = d.boolOption(option)
		default:
			err = unknownOption(option, "alert", []string{"for", "labels.NAME", "notify", "possible"})
		}
		if err != nil {
			return err
		}
	}
	relation.Alert = &alert
	d.Txn().BeforeCommit(checkReceivers)
	return nil
}

// textOption never quotes the value in an error, since it may be a secret.
func (d definer) textOption(option ast.Option, example string) (string, error) {
	value, err := d.optionValue(option, example)
	switch {
	case err != nil:
		return "", err
	case value.Str() == "" || len(value.Str()) > maxOptionBytes:
		return "", invalidOption(option, "must have from 1 to %d bytes", maxOptionBytes)
	}
	return value.Str(), nil
}

func (d definer) labelOption(option ast.Option, others int) (string, error) {
	switch {
	case !labelName.MatchString(option.Name) || strings.HasPrefix(option.Name, "__"):
		return "", invalidOption(option, "is not a valid label").WithHint("A label's name has letters, digits and underscores, and begins with no digit.")
	case option.Name == "alertname" || option.Name == "certainty":
		return "", invalidOption(option, "is a label that Lacuna sets")
	case others >= maxAlertLabels:
		return "", invalidOption(option, "is one more than the %d labels that an alert may add", maxAlertLabels)
	}
	return d.textOption(option, "'page'")
}

func (d definer) notifyOption(option ast.Option) (ids []catalog.ID, _ error) {
	list, err := d.textOption(option, "'ops'")
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(list, ",") {
		receiver, missing := d.receiver(strings.TrimSpace(name))
		if missing != nil {
			return nil, missing.WithHint("CREATE RECEIVER makes one.").At(option.ValuePos.Offset())
		}
		if !slices.Contains(ids, receiver.ID) {
			ids = append(ids, receiver.ID)
		}
	}
	return ids, nil
}
