package dump

import (
	"slices"
	"strconv"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/parse"
	"lacuna/sqlplan/internal/write"
)

// Portable is a catalog as PostgreSQL could hold it, for pg_dump. Streams and roll-ups are tables, and a view that only Lacuna can run fails when it is read.
type Portable struct {
	relations []*catalog.Relation
	byID      map[catalog.ID]*catalog.Relation
}

// NewPortable converts a catalog, whose views are bound with the options.
func NewPortable(snapshot archive.Snapshot, options bind.Options) *Portable {
	p := &Portable{byID: map[catalog.ID]*catalog.Relation{}}
	for _, relation := range inOrder(snapshot) {
		converted := relation
		switch {
		case relation.Stream != nil:
			converted = withoutOwnRules(tableOfStream(relation))
		case relation.Kind == catalog.KindTable:
			converted = withoutOwnRules(relation)
		case relation.Rollup() != nil:
			converted = &catalog.Relation{ID: relation.ID, Schema: relation.Schema, Name: relation.Name, Kind: catalog.KindTable, Comment: relation.Comment, Columns: relation.Columns, Access: relation.Access}
		case relation.Kind == catalog.KindView:
			if converted = portableView(relation, options); converted == nil {
				converted = standIn(relation)
			}
		}
		p.byID[relation.ID], p.relations = converted, append(p.relations, converted)
	}
	return p
}

// tableOfStream keeps only constraints that the readings are sure to satisfy.
func tableOfStream(stream *catalog.Relation) *catalog.Relation {
	table := *stream
	table.Kind, table.Stream = catalog.KindTable, nil
	table.Checks = lists.Map(stream.Checks, func(check catalog.Check) catalog.Check {
		check.Condition = write.ExcuseUnknowns(stream, check.Condition)
		return check
	})
	table.Indexes = lists.Map(stream.Indexes, func(index catalog.Index) catalog.Index {
		index.Unique, index.Constraint = index.Primary, index.Primary
		if s := stream.Stream; index.Primary && s.Sequence >= 0 {
			// A number comes again when its counter wraps or restarts.
			index.Columns, index.Descending = append(slices.Clone(s.Key), s.Time, s.Sequence), nil
		}
		return index
	})
	return &table
}

// withoutOwnRules moves to a table's comment the checks and the defaults that PostgreSQL could not compute.
func withoutOwnRules(stored *catalog.Relation) *catalog.Relation {
	table := *stored
	drops := func(what, text string) bool {
		expr, err := parse.Expression(text)
		if text == "" || err == nil && isPortable(expr) {
			return false
		}
		table.Comment = strings.TrimSpace(table.Comment + "\nOnly Lacuna can compute " + what + ": " + text)
		return true
	}
	table.Checks = slices.DeleteFunc(slices.Clone(table.Checks), func(c catalog.Check) bool { return drops("check "+c.Name, c.Condition) })
	table.Columns = lists.Map(table.Columns, func(c catalog.Column) catalog.Column {
		if drops("column "+c.Name, c.Default) {
			c.Default, c.Generated = "", false
		}
		return c
	})
	return &table
}

// standIn has a view's columns, and an error that quotes its query. To leave it out would be to lose it unseen, since pg_dump shows no warnings.
func standIn(view *catalog.Relation) *catalog.Relation {
	columns := lists.Map(view.Columns, func(c catalog.Column) string { return "NULL::" + typeName(c.Type) + " AS " + ast.QuoteIdent(c.Name) })
	refusal := ast.QuoteString("only Lacuna can run this " + names.KindName(view) + ": " + view.Query)
	return &catalog.Relation{ID: view.ID, Schema: view.Schema, Name: view.Name, Kind: catalog.KindView, Comment: view.Comment, Columns: view.Columns, Access: view.Access,
		Query: "SELECT " + strings.Join(columns, ", ") + " WHERE " + refusal + "::text::boolean"}
}

// portableView returns nil for one that PostgreSQL could not run.
func portableView(view *catalog.Relation, options bind.Options) *catalog.Relation {
	query, err := parse.Query(view.Query)
	if err != nil || view.Continuous != nil || view.Alert != nil || !isPortable(query) {
		return nil
	}
	options.Nested, options.NoParams, options.Permit = true, true, nil
	bound, err := bind.Query(query, options)
	if err != nil || bound.HasHistory || slices.ContainsFunc(bound.Named, func(r *catalog.Relation) bool {
		return names.IsSystem(r.Schema) && r.Schema != "pg_catalog" && r.Schema != "information_schema"
	}) {
		return nil
	}
	for i, subquery := range ast.All[*ast.SubqueryRef](query) {
		if subquery.Alias == nil {
			subquery.Alias = &ast.Alias{Name: "unnamed_subquery_" + strconv.Itoa(i+1)}
		}
	}
	converted := *view
	converted.Query = ast.FormatQuery(query)
	// pg_dump takes the names of a view's columns from its query.
	if !slices.EqualFunc(bound.Fields, view.Columns, func(f bind.Field, c catalog.Column) bool { return f.Name == c.Name }) {
		converted.Query = "SELECT * FROM (" + converted.Query + ") renamed (" + columnList(view, names.Visible(view)) + ")"
	}
	return &converted
}

// ownFunctions are those that PostgreSQL lacks, besides the kinds that only Lacuna has.
var ownFunctions = []string{"time_bucket", "time_bucket_gapfill", "first", "last", "histogram", "locf", "interpolate"}

func isPortable(syntax ast.Node) bool {
	portable := true
	ast.Walk(syntax, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.Join:
			portable = portable && n.Kind != ast.AsOfJoin && n.Kind != ast.AsOfLeftJoin
		case *ast.FuncCall:
			portable = portable && (n.Schema == "" || n.Schema == "pg_catalog") && !slices.Contains(ownFunctions, n.Name) &&
				!slices.ContainsFunc(builtin.Named("", n.Name), func(f *builtin.Function) bool { return f.Kind == builtin.KindTimeAggregate })
		}
		return portable
	})
	return portable
}

// Over returns a snapshot with this catalog in place of its own. Only the catalog's rows may be read from it.
func (p *Portable) Over(snapshot archive.Snapshot) archive.Snapshot {
	return portableSnapshot{snapshot, p}
}

type portableSnapshot struct {
	archive.Snapshot
	portable *Portable
}

// Schemas has the comment that pg_dump would otherwise take off the other server's schema public.
func (s portableSnapshot) Schemas() []archive.Schema {
	return lists.Map(s.Snapshot.Schemas(), func(schema archive.Schema) archive.Schema {
		if schema.Name == "public" && schema.Comment == "" {
			schema.Comment = "standard public schema"
		}
		return schema
	})
}

func (s portableSnapshot) Relations() []*catalog.Relation { return s.portable.relations }

func (s portableSnapshot) Tagged(tag catalog.Tag) (relations []*catalog.Relation) {
	for _, relation := range s.Snapshot.Tagged(tag) {
		if converted := s.portable.byID[relation.ID]; slices.Contains(converted.Tags(), tag) {
			relations = append(relations, converted)
		}
	}
	return relations
}

func (s portableSnapshot) RelationByID(id catalog.ID) *catalog.Relation { return s.portable.byID[id] }

func (s portableSnapshot) Relation(schema, name string) *catalog.Relation {
	if relation := s.Snapshot.Relation(schema, name); relation != nil {
		return s.portable.byID[relation.ID]
	}
	return nil
}
