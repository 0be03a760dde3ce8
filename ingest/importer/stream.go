package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lacuna/ingest/survey"
	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

func quoteAll(names []string, separator string) string {
	quoted := lists.Map(names, ast.QuoteIdent)
	return strings.Join(quoted, separator)
}

func (im *importer) quotedStream() string { return quoteAll(strings.SplitN(im.stream, ".", 2), ".") }

// prepareStream finds the stream, or creates it. It returns the statements that it ran.
func (im *importer) prepareStream(ctx context.Context) (target survey.Target, statements []string, err error) {
	rows, err := im.query(ctx, "SELECT key_columns, time_column, sequence_column, period FROM lacuna.streams WHERE stream = $1", im.stream)
	if err != nil {
		return target, nil, err
	}
	if im.created = len(rows) == 0; im.created {
		target, statements, err = im.newStream(ctx)
	} else {
		target, statements, err = im.existingStream(ctx, rows[0])
	}
	for i := 0; i < len(statements) && err == nil; i++ {
		_, err = im.query(ctx, statements[i])
	}
	if err == nil && target.Sequence != "" {
		rows, err = im.query(ctx, "SELECT (extract(epoch FROM repeat_window) * 1000000)::bigint FROM lacuna.streams WHERE stream = $1", im.stream)
		if len(rows) > 0 {
			target.RepeatWindow = number(rows[0][0])
		}
	}
	return target, statements, err
}

func (im *importer) newStream(ctx context.Context) (target survey.Target, statements []string, err error) {
	im.progress.stage = "sampling"
	if im.Wishes.Period == "" && im.isGiven("heartbeat") {
		im.Wishes.Period = survey.None // Such a device reports on change.
	}
	p, err := im.file.Propose(im.stream, im.Wishes)
	if err != nil {
		return target, nil, err
	}
	return p.Target, append([]string{im.createStatement(p, im.proposedOptions(p))}, im.commentStatements(p.Target, p.Columns)...), nil
}

// typeNames are the short names of the types that a survey proposes.
var typeNames = map[types.Type]string{types.Int8: "bigint", types.Bool: "boolean"}

func columnDefinition(column sqlplan.Column) string {
	name, ok := typeNames[column.Type]
	if !ok {
		name = column.Type.Name()
	}
	return ast.QuoteIdent(column.Name) + " " + name
}

func (im *importer) createStatement(p *survey.Proposal, options []StreamOption) string {
	lines := lists.Map(p.Columns, columnDefinition)
	lines = append(lines, "PRIMARY KEY ("+quoteAll(append(slices.Clone(p.Key), cmp.Or(p.Sequence, p.Time)), ", ")+")")
	return fmt.Sprintf("CREATE STREAM %s (\n  %s\n) WITH (%s)", im.quotedStream(), strings.Join(lines, ",\n  "), optionList(options, p.Target))
}

// existingStream takes the stream's row of lacuna.streams.
func (im *importer) existingStream(ctx context.Context, row []string) (target survey.Target, statements []string, err error) {
	target = survey.Target{Name: im.stream, Time: row[1], Sequence: row[2], Comments: map[string]string{}}
	key, err := types.Parse(types.ArrayOf(types.Text), row[0], nil)
	if err != nil {
		return target, nil, err
	}
	for _, name := range key.Array().Values {
		target.Key = append(target.Key, name.Str())
	}
	if err := im.checkWishes(target, row[3]); err != nil {
		return target, nil, err
	}
	described, err := im.conn.Prepare(ctx, "", "SELECT * FROM "+im.quotedStream(), nil)
	if err != nil {
		return target, nil, fromServer(err)
	}
	for _, field := range described.Fields {
		target.Columns = append(target.Columns, sqlplan.Column{Name: field.Name, Type: types.Type{OID: field.DataTypeOID}.WithTypmod(field.TypeModifier)})
	}
	comments, err := im.query(ctx, "SELECT attname, col_description(attrelid, attnum) FROM pg_attribute WHERE attrelid = $1::regclass", im.quotedStream())
	for _, row := range comments {
		target.Comments[row[0]] = row[1]
	}
	if err == nil {
		err = im.checkOptions(ctx, target)
	}
	if err != nil || im.ExtraColumns != "add" {
		return target, nil, err
	}
	extra, err := im.file.Extra(target)
	for _, column := range extra {
		statements = append(statements, "ALTER STREAM "+im.quotedStream()+" ADD COLUMN "+columnDefinition(column))
	}
	target.Columns = append(target.Columns, extra...)
	return target, append(statements, im.commentStatements(target, extra)...), err
}

// checkWishes refuses a key, sequence or period that is not the stream's, rather than pass over it.
func (im *importer) checkWishes(target survey.Target, period string) error {
	differs := func(wished, actual []string) bool {
		if slices.Equal(wished, []string{survey.None}) {
			return len(actual) > 0
		}
		return len(wished) > 0 && (len(wished) != len(actual) || slices.ContainsFunc(wished, func(name string) bool {
			return !slices.ContainsFunc(actual, func(other string) bool { return im.file.SameColumn(name, other) })
		}))
	}
	refuse := func(what, actual string) *sqlerr.Error {
		return sqlerr.New(sqlerr.DuplicateTable, "the stream %s exists already, and its %s is %s", im.stream, what, cmp.Or(actual, survey.None)).
			WithHint("Leave out --%s, or import into a new stream with --stream.", what)
	}
	wished, _ := types.ParseDuration(im.Wishes.Period) // Both "none" and no period give the empty interval.
	actual, _ := types.ParseDuration(period)
	switch {
	case differs(im.Wishes.Key, target.Key):
		return refuse("key", strings.Join(target.Key, ", "))
	case im.Wishes.Sequence != "" && differs([]string{im.Wishes.Sequence}, strings.Fields(target.Sequence)):
		return refuse("sequence", target.Sequence)
	case im.Wishes.Period != "" && wished.Compare(actual) != 0:
		return refuse("period", period).WithHint("Leave out --period, or change it with ALTER STREAM %s SET (period = ...).", im.quotedStream())
	}
	return nil
}
