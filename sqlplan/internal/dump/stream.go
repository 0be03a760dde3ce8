package dump

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/parse"
	"lacuna/sqlplan/internal/pgcatalog"
)

// stream writes all that must come before a stream's readings. Its limits on time come last, since stored readings may lie outside them.
func (d *dumper) stream(relation *catalog.Relation, body string) {
	name, s := names.Qualified(relation), relation.Stream
	options := slices.DeleteFunc(pgcatalog.StreamOptions(relation), func(o ast.Option) bool { return o.Qualifier == "" && o.Name == "retention" })
	options.Add(s.Sequence >= 0, "repeat_window", pgcatalog.Duration(s.RepeatWindow))
	origin, _ := json.Marshal(relation.Origin) // a string and flags always encode
	options.Add(relation.Origin != catalog.Origin{}, "origin", string(origin))
	options.Add(true, "earliest", "-infinity")
	options.Add(true, "max_future", "200 years")
	d.statement("\nCREATE STREAM %s %s%s", name, body, optionList("WITH", options))

	var limits pgcatalog.Options
	limits.Add(true, "earliest", instant(s.Earliest))
	limits.Add(true, "max_future", pgcatalog.Duration(s.MaxFuture))
	limits.AddDuration("retention", s.Retention)
	d.atEnd("ALTER STREAM %s%s", name, optionList("SET", limits))

	for _, p := range s.Producers.All() {
		options := pgcatalog.ProducerOptions(relation, p)
		options.Add(p.Starts != catalog.Always, "starts", instant(p.Starts))
		options.Add(p.Ends != catalog.Forever, "ends", instant(p.Ends))
		options.Add(true, "declared", instant(p.Declared))
		d.statement("CREATE PRODUCER %s ON %s%s%s", ast.QuoteIdent(p.Name), name, where(relation, p.View), optionList("WITH", options))
		if p.Lease != 0 {
			d.step(Note, fmt.Sprintf("The lease of producer %q is left out. It is not live until it next writes or renews.", p.Name))
		}
	}
	for _, e := range s.Expectations.All() {
		what := map[bool]string{false: "NOTHING", true: "READINGS"}[e.Readings]
		d.statement("ALTER STREAM %s EXPECT %s%s %s", name, what, where(relation, e.Channels), times(*e))
	}
	d.removals(relation)
}

func times(e catalog.Expectation) string {
	if e.Every == 0 {
		return fmt.Sprintf("FROM '%s' UNTIL '%s'", instant(e.From), instant(e.Until))
	}
	weekly := e.Every.Hours() > 24
	return fmt.Sprintf("%s FROM '%s' UNTIL '%s'", map[bool]string{false: "DAILY", true: "WEEKLY"}[weekly], pgcatalog.ClockTime(e.From, weekly), pgcatalog.ClockTime(e.Until, weekly))
}

// where returns a clause that selects, and pins, the channels that a declaration did when it was made.
func where(stream *catalog.Relation, set catalog.ChannelSet) string {
	if set.Condition == "" {
		return ""
	}
	condition, _ := parse.Expression(set.Condition)
	key := stream.Stream.Key
	switch {
	case len(set.Pinned) > 0 && !set.Open && (len(ast.All[*ast.Query](condition)) > 0 || len(ast.All[*ast.FuncCall](condition)) > 0):
		// It was read once, and might now give other keys.
		rows := lists.Map(set.Pinned, func(values []types.Value) string {
			literals := make([]string, len(values))
			for i, value := range values {
				t := stream.Columns[key[i]].Type
				literals[i] = ast.QuoteString(textOf(t, value)) + "::" + typeName(t)
			}
			return "(" + strings.Join(literals, ", ") + ")"
		})
		return fmt.Sprintf(" WHERE (%s) IN (VALUES %s)", columnList(stream, key), strings.Join(rows, ", "))
	case set.Pinned == nil && slices.Contains(key, stream.ColumnIndex("other_tags")) && !strings.HasSuffix(set.Condition, " IS TRUE"):
		// Without the channels that the stream had then, it might be taken to name every tag.
		return " WHERE (" + set.Condition + ") IS TRUE"
	}
	return " WHERE " + set.Condition
}

// removals keeps the evidence of deleted, rejected and discarded readings, without which their slots would get bounds that they don't deserve.
func (d *dumper) removals(stream *catalog.Relation) {
	const rowsAStatement = 1000
	var rows []string
	for _, channel := range d.snapshot.Channels(stream) {
		record, err := d.snapshot.Removals(stream, channel.ID)
		if d.err = cmp.Or(d.err, err); d.err != nil {
			return
		} else if record == nil {
			continue
		}
		key := make([]types.Value, len(channel.Key))
		for i, value := range channel.Key {
			key[i] = types.NewString(textOf(stream.Columns[stream.Stream.Key[i]].Type, value))
		}
		rows = append(rows, fmt.Sprintf(`(%s, '\x%x')`, ast.QuoteString(textOf(types.Text.Info().Array, types.NewObject(types.NewArray(types.Text, key)))), record))
	}
	slices.Sort(rows)
	for some := range slices.Chunk(rows, rowsAStatement) {
		d.statement("SELECT count(lacuna.restore_removals(%s, channel::text[], record::bytea)) AS channels FROM (VALUES\n    %s\n) removed (channel, record)",
			ast.QuoteString(names.Qualified(stream)), strings.Join(some, ",\n    "))
	}
}

// hasOutlived reports whether a roll-up has stored a bucket from a time whose readings have been discarded.
func (d *dumper) hasOutlived(rollup *catalog.Rollup) (outlived bool) {
	root, store := d.snapshot.RelationByID(rollup.Root), d.snapshot.RelationByID(rollup.Store)
	spec := archive.ScanSpec{Channels: d.snapshot.Channels(store), From: catalog.Always, To: -archive.Horizon}
	for _, channel := range d.snapshot.Channels(root) {
		outline, err := d.snapshot.Outline(root, channel.ID)
		d.err, spec.To = cmp.Or(d.err, err), max(spec.To, outline.Discarded)
	}
	d.err = cmp.Or(d.err, archive.ScanEach(d.snapshot, store, spec, func(buckets *vector.Batch) error {
		outlived = outlived || buckets.Len > 0
		return nil
	}))
	return outlived
}

// keepBuckets writes a roll-up's rows as a table.
func (d *dumper) keepBuckets(rollup *catalog.Relation) {
	const longestStem = 48
	stem := strings.ToValidUTF8(rollup.Name[:min(len(rollup.Name), longestStem)], "")
	table := ast.Name{Schema: rollup.Schema, Name: stem + "_buckets"}
	for n := 2; d.snapshot.Relation(table.Schema, table.Name) != nil; n++ {
		table.Name = fmt.Sprint(stem, "_buckets", n)
	}
	d.step(Outlived, names.Qualified(rollup))
	d.step(Note, fmt.Sprintf("Roll-up %s will lack the buckets whose readings are gone. Table %s has all its rows, without their bounds.", names.Qualified(rollup), table.SQL()))
	d.statement("CREATE TABLE %s (%s)", table.SQL(), strings.Join(lists.Map(names.Visible(rollup), func(i int) string { return d.column(rollup, i) }), ", "))
	d.rows(rollup, table.SQL())
}
