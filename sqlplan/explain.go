package sqlplan

import (
	"fmt"
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/explain"
	"lacuna/sqlplan/internal/settings"
)

// explainOptions returns EXPLAIN's columns, and whether it runs the statement.
func explainOptions(statement *ast.Explain) (columns []Column, analyze bool, err error) {
	columns = textColumns("QUERY PLAN")
	for _, option := range statement.Options {
		switch {
		case option.Name == "analyze" || option.Name == "analyse":
			analyze, err = settings.BoolOption(option)
		case option.Name == "format" && strings.EqualFold(option.Value, "json"):
			columns[0].Type = types.JSON
		case option.Name == "format" && !strings.EqualFold(option.Value, "text"):
			err = sqlerr.Unsupported("EXPLAIN's format %q", option.Value).WithHint("Use FORMAT TEXT or FORMAT JSON.").At(option.Offset())
		case option.Name == "format":
		case slices.Contains([]string{"verbose", "costs", "buffers", "timing", "summary", "settings", "wal"}, option.Name):
			// These choose among PostgreSQL's details; ours are always the same.
			_, err = settings.BoolOption(option)
		default:
			err = sqlerr.New(sqlerr.SyntaxError, "unrecognized EXPLAIN option %q", option.Name).At(option.Offset())
		}
		if err != nil {
			return nil, false, err
		}
	}
	return columns, analyze, nil
}

func (x *execution) runExplain(statement *ast.Explain) (Result, error) {
	columns, analyze, err := explainOptions(statement)
	if err != nil {
		return Result{}, err
	}
	inner := &parsed{syntax: statement.Statement}
	if execute, ok := statement.Statement.(*ast.Execute); ok {
		prepared, err := x.enter(execute)
		if err != nil {
			return Result{}, err
		}
		inner = prepared.parsed
	}
	p, err := x.planOf(inner)
	if err != nil {
		return Result{}, err
	}
	if p.Guarded && !x.Rights().Has(RoleReader) {
		return Result{}, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for EXPLAIN of a view").
			WithDetail("A plan tells of the rows that the view hides, so this needs SELECT on all that the view reads.")
	}
	report, err := x.explainPlan(p, analyze)
	if err == nil && !p.HasHistory {
		report.Notes, err = x.explainComputed(p)
	}
	switch {
	case err != nil:
		return Result{}, err
	case columns[0].Type == types.JSON:
		text, err := report.JSON()
		return textResult("EXPLAIN", columns, []string{text}), err
	}
	return textResult("EXPLAIN", columns, report.Lines()), nil
}

// explainPlan, with analyze, measures a query's nodes, and performs a statement that writes.
func (x *execution) explainPlan(p *cachedPlan, analyze bool) (report *explain.Report, err error) {
	writes := p.Modify != nil || p.Writes != nil || p.Locks != nil
	if p.Modify == nil {
		report, err = explain.Describe(x.newQuery(), p.Plan, analyze && !writes)
	} else {
		report, err = x.explainModify(p.Modify)
	}
	for i := 0; i < len(p.Writes) && err == nil; i++ {
		var part *explain.Report
		if part, err = x.explainModify(p.Writes[i].Modify); err == nil {
			report.AddSubplan(p.Writes[i].Name, part)
		}
	}
	if err != nil || !analyze || !writes {
		return report, err
	}
	result, err := x.runWrites(p)
	report.AddSummary("Result", result.Tag)
	return report, err
}

func (x *execution) explainModify(modify *plan.Modify) (*explain.Report, error) {
	report, err := explain.Describe(x.newQuery(), modify.Source, false)
	if command := commands[modify.Action]; err == nil {
		report.PutUnder(fmt.Sprintf("%s%s on %s", command[:1], strings.ToLower(command[1:]), x.Names().Display(modify.Relation)))
	}
	return report, err
}
