// Package dump writes a snapshot's catalog as SQL that builds it again, with places for the rows.
package dump

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/ddl"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/pgcatalog"
)

// Kind says what a client does with the text of a step.
type Kind string

// The kinds of step.
const (
	// Script is written out, for psql.
	Script Kind = "script"
	// Access is a part of the script that deals with roles, owners and privileges.
	Access Kind = "access"
	// Rows is a COPY TO, whose rows are written out.
	Rows Kind = "rows"
	// Note tells the user of something that the dump does not have.
	Note Kind = "note"
	// Outlived names a roll-up that has buckets whose readings are gone. The script keeps its rows in a table.
	Outlived Kind = "outlived"
)

// dumper writes one dump. Its first error sticks.
type dumper struct {
	conn     pgcatalog.Connection
	snapshot archive.Snapshot
	emit     func(Kind, string) error
	err      error
	// later has the statements that must follow all the rows and views.
	later []string
}

// Write gives the steps of a dump, in order. The connection's search path must be empty.
func Write(conn pgcatalog.Connection, emit func(Kind, string) error) error {
	d := &dumper{conn: conn, snapshot: conn.Snapshot(), emit: emit}
	d.step(Script, preamble)
	d.receivers()
	for _, schema := range d.snapshot.Schemas() {
		if !isDumped(schema.Name) {
			continue
		}
		if schema.Name != "public" {
			d.statement("CREATE SCHEMA %s", ast.QuoteIdent(schema.Name))
		}
		d.comment("SCHEMA "+ast.QuoteIdent(schema.Name), schema.Comment)
	}
	for _, relation := range inOrder(d.snapshot) {
		switch relation.Kind {
		case catalog.KindSequence:
			d.sequence(relation)
		case catalog.KindView:
			d.view(relation)
		default:
			d.stored(relation)
		}
	}
	d.step(Script, "")
	for _, statement := range d.later {
		d.statement("%s", statement)
	}
	d.access()
	d.statement("COMMIT")
	d.notes()
	return d.err
}

// It is one transaction, so that a dump that was cut short loads nothing, and retention and alerts wait for all of it.
const preamble = `-- A dump of Lacuna. Load it into an empty one with psql -f.
\set ON_ERROR_STOP on
SET lacuna.dialect = postgresql;
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL client_encoding = UTF8;
SET LOCAL DateStyle = ISO, MDY;
SET LOCAL IntervalStyle = postgres;
SET LOCAL search_path = '';
SET LOCAL statement_timeout = 0;`

func isDumped(schema string) bool {
	return !names.IsTemporary(schema) && schema != catalog.HiddenSchema
}

// inOrder lists the relations that are dumped, each after those that it names. An identity column's sequence comes after its table.
func inOrder(snapshot archive.Snapshot) (ordered []*catalog.Relation) {
	seen := map[catalog.ID]bool{}
	var visit func(id catalog.ID)
	visit = func(id catalog.ID) {
		relation := snapshot.RelationByID(id)
		if relation == nil || seen[id] || !isDumped(relation.Schema) {
			return
		}
		if owner := identityOwner(snapshot, relation); owner != nil && !seen[owner.ID] {
			visit(owner.ID)
			visit(id)
			return
		}
		seen[id] = true
		for _, needed := range relation.DependsOn {
			visit(needed)
		}
		ordered = append(ordered, relation)
	}
	for _, relation := range snapshot.Relations() {
		visit(relation.ID)
	}
	return ordered
}

// identityOwner returns the table whose identity column a relation fills, or nil.
func identityOwner(snapshot archive.Snapshot, relation *catalog.Relation) *catalog.Relation {
	if c := relation.Counter; c != nil {
		if owner := snapshot.RelationByID(c.Owner); owner != nil && owner.Columns[c.OwnerColumn].Identity != 0 {
			return owner
		}
	}
	return nil
}

func (d *dumper) step(kind Kind, text string) {
	if d.err == nil {
		d.err = d.emit(kind, text)
	}
}

func (d *dumper) statement(format string, args ...any) {
	d.step(Script, fmt.Sprintf(format, args...)+";")
}

func (d *dumper) atEnd(format string, args ...any) {
	d.later = append(d.later, fmt.Sprintf(format, args...))
}

func (d *dumper) comment(object, comment string) {
	if comment != "" {
		d.atEnd("COMMENT ON %s IS %s", object, ast.QuoteString(comment))
	}
}

func (d *dumper) commentRelation(relation *catalog.Relation) {
	name := names.Qualified(relation)
	d.comment(strings.ToUpper(names.KindName(relation))+" "+name, relation.Comment)
	for _, column := range relation.Columns {
		d.comment("COLUMN "+name+"."+ast.QuoteIdent(column.Name), column.Comment)
	}
}

func columnList(relation *catalog.Relation, columns []int) string {
	return strings.Join(lists.Map(relation.ColumnNames(columns), ast.QuoteIdent), ", ")
}

func textOf(t types.Type, value types.Value) string {
	return string(types.AppendText(nil, t, value, types.DefaultStyle()))
}

func instant(micros int64) string { return textOf(types.TimestampTZ, types.NewInt(micros)) }

// optionList returns the options in parentheses after a word, or nothing.
func optionList(word string, options pgcatalog.Options) string {
	if len(options) == 0 {
		return ""
	}
	return " " + word + " (" + strings.Join(lists.Map(options, func(o ast.Option) string {
		return ast.Name{Schema: o.Qualifier, Name: o.Name}.SQL() + " = " + ast.QuoteString(o.Value)
	}), ", ") + ")"
}

var notInVariable = regexp.MustCompile(`\W`)

// receivers leaves URLs, tokens and secrets to psql's variables.
func (d *dumper) receivers() {
	taken := map[string]bool{}
	for _, r := range ddl.Receivers(d.snapshot) {
		prefix := notInVariable.ReplaceAllString(r.Name, "_")
		for taken[prefix] {
			prefix += "_"
		}
		taken[prefix] = true
		var options []string
		for _, o := range [][3]string{{string(r.Kind), "url", r.URL}, {"token", "token", r.Token}, {"secret", "secret", r.Secret}} {
			if variable := prefix + "_" + o[1]; o[2] != "" {
				options = append(options, fmt.Sprintf("%s = :'%s'", o[0], variable))
				d.step(Note, fmt.Sprintf("The %s of receiver %q is left out. To load the dump, give psql -v %s=...", o[1], r.Name, variable))
				d.step(Script, fmt.Sprintf("\\if :{?%[1]s} \\else \\warn 'Give psql -v %[1]s=..., which the dump leaves out.' \\endif", variable))
			}
		}
		d.statement("CREATE RECEIVER %s WITH (%s)", ast.QuoteIdent(r.Name), strings.Join(options, ", "))
	}
}

func sequenceOptions(c *catalog.Counter) string {
	options := fmt.Sprintf("AS bigint INCREMENT %d MINVALUE %d MAXVALUE %d START %d", c.Increment, c.Min, c.Max, c.Start)
	if c.Cycle {
		options += " CYCLE"
	}
	return options
}

func (d *dumper) sequence(sequence *catalog.Relation) {
	name, c := names.Qualified(sequence), sequence.Counter
	if identityOwner(d.snapshot, sequence) == nil {
		d.statement("\nCREATE SEQUENCE %s %s", name, sequenceOptions(c))
		if owner := d.snapshot.RelationByID(c.Owner); owner != nil && isDumped(owner.Schema) {
			d.atEnd("ALTER SEQUENCE %s OWNED BY %s.%s", name, names.Qualified(owner), ast.QuoteIdent(owner.Columns[c.OwnerColumn].Name))
		}
	}
	value, called := d.snapshot.LastValue(sequence)
	d.atEnd("SELECT pg_catalog.setval(%s, %d, %t)", ast.QuoteString(name), value, called)
	d.commentRelation(sequence)
}

var collations = map[types.Collation]string{types.Caseless: " COLLATE utf8mb4_general_ci", types.Padded: " COLLATE utf8mb4_bin", types.Bytewise: ` COLLATE "C"`}

func (d *dumper) column(relation *catalog.Relation, index int) string {
	c := relation.Columns[index]
	text := ast.QuoteIdent(c.Name) + " " + typeName(c.Type) + collations[c.Collation]
	switch {
	case c.Identity != 0:
		sequence, _ := lists.Find(lists.Map(relation.DependsOn, d.snapshot.RelationByID), func(r *catalog.Relation) bool {
			return r.Counter != nil && r.Counter.Owner == relation.ID && r.Counter.OwnerColumn == index
		})
		when := map[byte]string{'a': "ALWAYS", 'd': "BY DEFAULT"}[c.Identity]
		text += " GENERATED " + when + " AS IDENTITY"
		if sequence != nil {
			text += fmt.Sprintf(" (SEQUENCE NAME %s %s)", names.Qualified(sequence), sequenceOptions(sequence.Counter))
		}
	case c.Generated:
		text += " GENERATED ALWAYS AS (" + c.Default + ") STORED"
	case c.Default != "":
		text += " DEFAULT (" + c.Default + ")"
	}
	if c.NotNull {
		text += " NOT NULL"
	}
	return text
}

// typeName does not let a bpchar of any length pass for character, which has one.
func typeName(t types.Type) string {
	if t.Typmod() < 0 && (t.Is(types.BPChar) || t.Elem().Is(types.BPChar)) {
		return strings.Replace(t.String(), "character", "bpchar", 1)
	}
	return t.String()
}

// stored writes a table or a stream, with its rows.
func (d *dumper) stored(relation *catalog.Relation) {
	name := names.Qualified(relation)
	elements := lists.Map(names.Visible(relation), func(i int) string { return d.column(relation, i) })
	var indexes []string
	for _, part := range pgcatalog.Parts(d.conn, relation) {
		object, definition := "CONSTRAINT "+ast.QuoteIdent(part.Name)+" ON "+name, "CONSTRAINT "+ast.QuoteIdent(part.Name)+" "+part.Definition
		switch {
		case part.IsIndex:
			object, indexes = "INDEX "+ast.Name{Schema: relation.Schema, Name: part.Name}.SQL(), append(indexes, part.Definition)
		case part.IsForeign:
			d.atEnd("ALTER TABLE %s ADD %s", name, definition)
		default:
			elements = append(elements, definition)
		}
		d.comment(object, part.Comment)
	}
	d.commentRelation(relation)
	body := "(\n    " + strings.Join(elements, ",\n    ") + "\n)"
	if relation.Stream == nil {
		d.statement("\nCREATE TABLE %s %s", name, body)
	} else {
		d.stream(relation, body)
	}
	d.rows(relation, name)
	for _, index := range indexes {
		d.statement("%s", index)
	}
}

func (d *dumper) rows(relation *catalog.Relation, into string) {
	columns := columnList(relation, lists.Filter(names.Visible(relation), func(i int) bool { return !relation.Columns[i].Generated }))
	if columns != "" {
		columns = " (" + columns + ")"
	}
	d.statement("COPY %s%s FROM STDIN", into, columns)
	d.step(Rows, "COPY "+names.Qualified(relation)+columns+" TO STDOUT")
	d.step(Script, `\.`)
}

func (d *dumper) view(view *catalog.Relation) {
	name, columns := names.Qualified(view), columnList(view, names.Visible(view))
	if columns != "" {
		columns = " (" + columns + ")"
	}
	var options pgcatalog.Options
	switch alert, continuous := view.Alert, view.Continuous; {
	case alert != nil:
		receivers := lists.Map(alert.Notify, func(id catalog.ID) string {
			receiver, _ := lists.Find(ddl.Receivers(d.snapshot), func(r catalog.Receiver) bool { return r.ID == id })
			return receiver.Name
		})
		options.Add(len(receivers) > 0, "notify", strings.Join(receivers, ", "))
		options.AddDuration("for", alert.For)
		options.Add(true, "possible", fmt.Sprint(alert.Possible))
		for _, label := range slices.Sorted(maps.Keys(alert.Labels)) {
			options = append(options, ast.Option{Qualifier: "labels", Name: label, Value: alert.Labels[label]})
		}
		d.statement("\nSET LOCAL TimeZone = %s", ast.QuoteString(alert.Zone))
		d.statement("CREATE ALERT %s%s AS %s", name, optionList("WITH", options), view.Query)
	case continuous != nil:
		options.Add(len(continuous.Sources) > 0, "constraints", cmp.Or(strings.Join(continuous.Constraints, ", "), "none"))
		options.AddDuration("retention", continuous.Retention)
		d.statement("\nSET LOCAL TimeZone = %s", ast.QuoteString(continuous.Zone))
		d.statement("SET LOCAL lacuna.query_memory = '%dkB'", continuous.MemoryLimit>>10)
		d.statement("CREATE CONTINUOUS QUERY %s%s%s AS %s", name, columns, optionList("WITH", options), view.Query)
		d.statement("SET LOCAL lacuna.query_memory TO DEFAULT")
		if view.Rollup() != nil && d.hasOutlived(view.Rollup()) {
			d.keepBuckets(view)
		}
	default:
		options.Add(view.Invoker, "security_invoker", "true")
		d.statement("\nCREATE VIEW %s%s%s AS %s", name, columns, optionList("WITH", options), view.Query)
	}
	d.commentRelation(view)
}

func (d *dumper) notes() {
	if len(d.conn.Users()) > 0 {
		d.step(Note, "Passwords are left out. Load the dump into a server that has an admin, and set the others again.")
	}
	if slices.ContainsFunc(d.snapshot.Relations(), func(r *catalog.Relation) bool { return r.Alert != nil }) {
		d.step(Note, "The states and the history of alerts are left out. Each alert starts again when it is loaded.")
	}
	if len(d.snapshot.Entries("rejects/"))+len(d.snapshot.Entries("unsupported/")) > 0 {
		d.step(Note, "The rows of lacuna.rejects are left out.")
	}
}
