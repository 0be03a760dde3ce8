package sqlplan

import (
	"fmt"
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/explain"
	"lacuna/sqlplan/internal/settings"
)

// explainOptions returns EXPLAIN's columns, and whether it runs the statement.
func explainOptions(statement *ast.Explain) (columns []Column, analyze bool, err error) {
	for _, option := range statement.Options {
		switch {
		case option.Name == "analyze" || option.Name == "analyse":
			analyze, err = settings.BoolOption(option)
		case option.Name == "format" && !strings.EqualFold(option.Value, "text"):
			err = sqlerr.Unsupported("EXPLAIN's format %q", option.Value).WithHint("Use FORMAT TEXT.").At(option.Offset())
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
	return textColumns("QUERY PLAN"), analyze, nil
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
	node := p.Plan
	if p.Modify != nil {
		node = p.Modify.Source
	}
	lines, err := explain.Lines(x.newQuery(), node, analyze && p.Modify == nil)
	if err == nil && p.Modify != nil {
		lines, err = x.explainModify(p, lines, analyze)
	}
	if err == nil && !p.HasHistory {
		lines, err = x.explainComputed(p, lines)
	}
	return textResult("EXPLAIN", columns, lines), err
}

// explainModify puts the write above the plan of its rows, and with analyze performs it.
func (x *execution) explainModify(p *cachedPlan, source []string, analyze bool) ([]string, error) {
	command := commands[p.Modify.Action]
	lines := []string{fmt.Sprintf("%s%s on %s", command[:1], strings.ToLower(command[1:]), x.Names().Display(p.Modify.Relation))}
	indent := "  ->  "
	for _, line := range source {
		lines, indent = append(lines, indent+line), "      "
	}
	if !analyze {
		return lines, nil
	}
	result, err := x.runModify(p)
	return append(lines, "Result: "+result.Tag), err
}
