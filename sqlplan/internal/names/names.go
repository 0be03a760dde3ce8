// Package names finds relations as a session sees them: along its search path,
// with its temporary schema and the system's schemas first.
package names

import (
	"slices"
	"strconv"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/pgcatalog"
)

const temporary = "pg_temp"

// Resolver looks up names in one snapshot.
type Resolver struct {
	Snapshot archive.Snapshot
	// Path is search_path, and User what "$user" stands for in it.
	Path []string
	User string
	// Temp is the session's temporary schema, whether or not it exists yet.
	Temp string
	// Computed, if set, supplies relations ahead of the stored ones.
	Computed func(snapshot archive.Snapshot, schema, name string) (*catalog.Relation, plan.Virtual)
}

// TempSchema names the temporary schema of a session.
func TempSchema(session int32) string { return temporary + "_" + strconv.Itoa(int(session)) }

// TempOwner returns the session whose temporary schema it is, if it is one.
func TempOwner(schema string) (session int32, ok bool) {
	number, _ := strconv.ParseInt(strings.TrimPrefix(schema, temporary+"_"), 10, 32) // 0 is no session's
	return int32(number), IsTemporary(schema)
}

// IsTemporary reports whether a schema is some session's temporary one.
func IsTemporary(schema string) bool { return strings.HasPrefix(schema, temporary) }

// IsSystem reports whether a schema is one of the system's.
func IsSystem(schema string) bool { return pgcatalog.IsSchema(schema) }

func (r *Resolver) expand(schema string) string {
	switch {
	case schema == temporary:
		return r.Temp
	case schema == "$user" && !IsSystem(r.User): // a user named lacuna must not find our views first
		return r.User
	}
	return schema
}

func (r *Resolver) exists(schema string) bool {
	_, stored := r.Snapshot.Schema(schema)
	return IsSystem(schema) || stored && schema != catalog.HiddenSchema && (schema == r.Temp || !IsTemporary(schema))
}

// SearchPath lists the schemas on the path that exist.
func (r *Resolver) SearchPath() (schemas []string) {
	for _, schema := range r.Path {
		if schema = r.expand(schema); r.exists(schema) && !slices.Contains(schemas, schema) {
			schemas = append(schemas, schema)
		}
	}
	return schemas
}

// candidates lists where to look for a name with the given schema, which may be empty.
func (r *Resolver) candidates(schema string) []string {
	if schema != "" {
		if schema = r.expand(schema); r.exists(schema) {
			return []string{schema}
		}
		return nil
	}
	schemas := make([]string, 0, len(r.Path)+2)
	if !slices.Contains(r.Path, temporary) {
		schemas = append(schemas, r.Temp)
	}
	if !slices.Contains(r.Path, "pg_catalog") {
		schemas = append(schemas, "pg_catalog")
	}
	return append(schemas, r.SearchPath()...)
}

// Relation returns the named relation, or nil, with its rows if they are computed.
func (r *Resolver) Relation(schema, name string) (*catalog.Relation, plan.Virtual) {
	for _, schema := range r.candidates(schema) {
		if r.Computed != nil {
			if relation, rows := r.Computed(r.Snapshot, schema, name); relation != nil {
				return relation, rows
			}
		}
		if relation, rows := pgcatalog.Lookup(schema, name); relation != nil {
			return relation, rows
		}
		if relation := r.Snapshot.Relation(schema, name); relation != nil && relation.Kind == catalog.KindSequence {
			return relation, sequenceState{relation}
		} else if relation != nil {
			return relation, nil
		}
	}
	return nil, nil
}

// sequenceState is the one row that SELECT reads from a sequence.
type sequenceState struct{ sequence *catalog.Relation }

func (s sequenceState) Rows(env *builtin.Env, emit func([]types.Value) error) error {
	value, called := env.Session.(pgcatalog.Connection).Snapshot().LastValue(s.sequence)
	return emit([]types.Value{types.NewInt(value), types.NewInt(0), types.NewBool(called)})
}

// Stored returns a relation that users may change.
func (r *Resolver) Stored(name ast.Name) (*catalog.Relation, error) {
	relation, _ := r.Relation(name.Schema, name.Name)
	switch {
	case relation == nil:
		return nil, NoRelation(name)
	case IsSystem(relation.Schema):
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %q is a system catalog", name.Name)
	}
	return relation, nil
}

// Index returns the relation that has the named index, or nil, and the index's place in it.
func (r *Resolver) Index(schema, name string) (*catalog.Relation, int) {
	for _, schema := range r.candidates(schema) {
		for _, relation := range r.Snapshot.Tagged(catalog.HasIndex(name)) {
			if relation.Schema != schema {
				continue
			}
			if i := slices.IndexFunc(relation.Indexes, func(index catalog.Index) bool { return index.Name == name }); i >= 0 {
				return relation, i
			}
		}
	}
	return nil, -1
}

// CreationSchema returns the schema in which a new relation goes. Only the temporary one may not exist yet.
func (r *Resolver) CreationSchema(name ast.Name, temp bool) (string, error) {
	schema := r.expand(name.Schema)
	switch path := r.SearchPath(); {
	case schema == r.Temp || schema == "" && (temp || len(r.Path) > 0 && r.Path[0] == temporary):
		return r.Temp, nil
	case temp:
		return "", sqlerr.New(sqlerr.InvalidTableDefinition, "cannot create temporary relation in non-temporary schema").At(name.Offset())
	case schema == "" && len(path) == 0:
		return "", sqlerr.New(sqlerr.InvalidSchemaName, "no schema has been selected to create in").At(name.Offset())
	case schema == "":
		schema = path[0]
	case !r.exists(schema):
		return "", NoSchema(schema).At(name.Offset())
	}
	if IsSystem(schema) {
		return "", sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to create \"%s.%s\"", schema, name.Name).
			WithDetail("Schema %q is the system's.", schema)
	}
	return schema, nil
}

// Display returns a relation's name, with its schema only if the name alone would not find it.
func (r *Resolver) Display(relation *catalog.Relation) string {
	if found, _ := r.Relation("", relation.Name); found != nil && found.ID == relation.ID {
		return ast.QuoteIdent(relation.Name)
	}
	return Qualified(relation)
}

// Qualified returns a relation's name with its schema, as SQL.
func Qualified(relation *catalog.Relation) string {
	return ast.QuoteIdent(relation.Schema) + "." + ast.QuoteIdent(relation.Name)
}

var kindNames = map[catalog.Kind]string{
	catalog.KindTable: "table", catalog.KindStream: "stream", catalog.KindView: "view", catalog.KindSequence: "sequence",
}

// KindName returns what messages call a relation.
func KindName(relation *catalog.Relation) string {
	if relation.Continuous != nil {
		return "continuous query"
	}
	if relation.Alert != nil {
		return "alert"
	}
	if name, known := kindNames[relation.Kind]; known {
		return name
	}
	return "relation"
}

// Visible lists the columns that are not dropped.
func Visible(relation *catalog.Relation) []int {
	columns := make([]int, 0, len(relation.Columns))
	for i, column := range relation.Columns {
		if !column.Dropped {
			columns = append(columns, i)
		}
	}
	return columns
}

// NoRelation is the error for a name that finds no relation.
func NoRelation(name ast.Name) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name.String())
}

// NoColumn is the error for a name that finds no column.
func NoColumn(relation *catalog.Relation, name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, relation.Name)
}

// NoSchema is the error for a name that finds no schema.
func NoSchema(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name)
}
