package importer

import (
	"context"
	"slices"
	"strings"

	"lacuna/ingest/records"
	"lacuna/ingest/survey"
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

// StreamOption is an option of CREATE STREAM, such as repeat_window or temp.max_change. The server checks it.
type StreamOption struct{ Name, Value string }

func (im *importer) isGiven(name string) bool {
	return slices.ContainsFunc(im.With, func(option StreamOption) bool { return strings.EqualFold(option.Name, name) })
}

func optionList(options []StreamOption, target survey.Target) string {
	texts := make([]string, len(options))
	for i, option := range options {
		column, name := records.CutPath(option.Name)
		texts[i] = ast.QuoteIdent(strings.ToLower(name)) + " = " + ast.QuoteString(option.Value)
		if name == "time" {
			texts[i] = "time = " + ast.QuoteString(option.Value) // It is a keyword, but needs no quotes here.
		}
		if column = strings.TrimSuffix(column, "."); column == "" {
			continue
		}
		if !slices.ContainsFunc(target.Columns, func(c sqlplan.Column) bool { return c.Name == column }) {
			column = records.SnakeCase(column)
		}
		texts[i] = ast.QuoteIdent(column) + "." + texts[i]
	}
	return strings.Join(texts, ", ")
}

// proposedOptions returns those of a new stream. What the user gave stands in for what was inferred.
func (im *importer) proposedOptions(p *survey.Proposal) []StreamOption {
	zone := ""
	if p.ByCalendar && p.Zone != nil && p.Zone.String() != "UTC" {
		zone = p.Zone.String()
	}
	options := []StreamOption{{"time", p.Time}, {"period", p.Period}, {"zone", zone}, {"sequence", p.Sequence}, {"earliest", p.Earliest}}
	return append(slices.DeleteFunc(options, func(option StreamOption) bool { return option.Value == "" || im.isGiven(option.Name) }), im.With...)
}

// checkOptions refuses options that an existing stream does not have already. Only the server
// knows that '60s' is '1 min', so they are set, and the transaction is lost if that changes anything.
func (im *importer) checkOptions(ctx context.Context, target survey.Target) error {
	if len(im.With) == 0 {
		return nil
	}
	const describe = "SELECT to_jsonb(s) - 'channels' - 'readings' FROM lacuna.streams s WHERE stream = $1"
	alter := "ALTER STREAM " + im.quotedStream() + " SET (" + optionList(im.With, target) + ")"
	before, err := im.query(ctx, describe, im.stream)
	if err == nil {
		_, err = im.query(ctx, alter)
	}
	if err != nil {
		return err
	}
	after, err := im.query(ctx, describe, im.stream)
	if err == nil && !slices.EqualFunc(before, after, slices.Equal) {
		return sqlerr.New(sqlerr.DuplicateTable, "the stream %s exists already, with other options than --with gives", im.stream).
			WithHint("Leave out --with, or change the stream with %s.", alter)
	}
	return err
}

// commentStatements keeps the units of new columns with the stream.
func (im *importer) commentStatements(target survey.Target, columns []sqlplan.Column) (statements []string) {
	for _, column := range columns {
		if comment := target.Comments[column.Name]; comment != "" {
			statements = append(statements, "COMMENT ON COLUMN "+im.quotedStream()+"."+ast.QuoteIdent(column.Name)+" IS "+ast.QuoteString(comment))
		}
	}
	return statements
}
