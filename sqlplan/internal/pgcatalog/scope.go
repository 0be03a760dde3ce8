package pgcatalog

import (
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/access"
)

// scope is the catalog as one statement sees it. It belongs to one goroutine.
type scope struct {
	conn   Connection
	rights access.Rights
	// snapshot lists only the relations on which the user has a privilege. Whole has them all.
	snapshot, whole archive.Snapshot
	// portable is whether those are Connection.Portable, and the schema lacuna is left out.
	portable bool
	// env is nil where only names are resolved.
	env  *builtin.Env
	only selection
}

func scopeOf(env *builtin.Env) (*scope, error) {
	conn, ok := env.Session.(Connection)
	if !ok {
		return nil, sqlerr.Unsupported("reading the catalog from this expression")
	}
	s := newScope(conn, env)
	if portable := conn.Portable(); portable != nil {
		s.whole, s.snapshot, s.portable = portable, s.rights.Visible(portable, ^catalog.Privileges(0)), true
	}
	return s, nil
}

func newScope(conn Connection, env *builtin.Env) *scope {
	s := &scope{conn: conn, rights: conn.Rights(), whole: conn.Snapshot(), env: env}
	s.snapshot = s.rights.Visible(s.whole, ^catalog.Privileges(0))
	return s
}

func isTemporary(schema string) bool { return strings.HasPrefix(schema, "pg_temp") }

// shows reports whether a schema is neither another connection's temporary one nor the server's own.
func (s *scope) shows(schema string) bool {
	return !isTemporary(schema) && schema != catalog.HiddenSchema && (!s.portable || schema != lacunaSchema) || schema == s.conn.TempSchema()
}

func (s *scope) schemas() []archive.Schema {
	return slices.DeleteFunc(slices.Concat(systemSchemas, s.snapshot.Schemas()),
		func(schema archive.Schema) bool { return !s.shows(schema.Name) })
}

// schemaID returns 0 if there is no such schema.
func (s *scope) schemaID(name string) catalog.ID {
	schema, ok := lists.Find(systemSchemas, func(schema archive.Schema) bool { return schema.Name == name })
	if !ok {
		schema, _ = s.snapshot.Schema(name)
	}
	return schema.ID
}

// stored lists the relations that users have declared.
func (s *scope) stored() []*catalog.Relation {
	return slices.DeleteFunc(s.selected(),
		func(relation *catalog.Relation) bool { return !s.shows(relation.Schema) })
}

// relations lists the stored relations and the system's, or only those of the given kinds.
func (s *scope) relations(kinds ...catalog.Kind) []*catalog.Relation {
	return slices.DeleteFunc(slices.Concat(s.stored(), s.selectedOfSystem()),
		func(relation *catalog.Relation) bool {
			return !s.shows(relation.Schema) || len(kinds) > 0 && !slices.Contains(kinds, relation.Kind)
		})
}

func (s *scope) relation(id catalog.ID) *catalog.Relation {
	if found := systemByID[id]; found != nil {
		return found.relation
	}
	return s.snapshot.RelationByID(id)
}

// owner returns the relation that has the given index or constraint, or nil.
func (s *scope) owner(id catalog.ID) *catalog.Relation {
	if owners := s.snapshot.Tagged(catalog.HasPart(id)); len(owners) > 0 {
		return owners[0]
	}
	return nil
}

// class is a row of pg_class: a relation, or one of its indexes.
type class struct {
	relation *catalog.Relation
	index    *catalog.Index
}

func (c class) id() catalog.ID {
	if c.index != nil {
		return c.index.ID
	}
	return c.relation.ID
}

func (c class) name() string {
	if c.index != nil {
		return c.index.Name
	}
	return c.relation.Name
}

func (c class) columns() []catalog.Column {
	if c.index == nil {
		return c.relation.Columns
	}
	return lists.Map(c.index.Columns, func(i int) catalog.Column {
		return catalog.Column{Name: c.relation.Columns[i].Name, Type: c.relation.Columns[i].Type}
	})
}

func (s *scope) classes() []class {
	var classes []class
	for _, relation := range s.relations() {
		classes = append(classes, class{relation: relation})
		for i := range relation.Indexes {
			classes = append(classes, class{relation, &relation.Indexes[i]})
		}
	}
	return classes
}

func (s *scope) class(id catalog.ID) (class, bool) {
	if relation := s.relation(id); relation != nil {
		return class{relation: relation}, true
	}
	if relation := s.owner(id); relation != nil {
		if i := slices.IndexFunc(relation.Indexes, func(index catalog.Index) bool { return index.ID == id }); i >= 0 {
			return class{relation, &relation.Indexes[i]}, true
		}
	}
	return class{}, false
}

// searchPath includes the schemas that are searched without being listed.
func (s *scope) searchPath() []string {
	path := s.conn.SearchPath()
	for _, implicit := range []string{pgCatalog, s.conn.TempSchema()} {
		if implicit != "" && !slices.Contains(path, implicit) {
			path = slices.Concat([]string{implicit}, path)
		}
	}
	return path
}

// classNamed finds a relation or index; an empty schema stands for the search path.
func (s *scope) classNamed(schema, name string) (class, bool) {
	path := []string{either(schema == "pg_temp", s.conn.TempSchema(), schema)}
	if schema == "" {
		path = s.searchPath()
	}
	for _, schema := range path {
		if found := systemByName[qualified{schema, name}]; found != nil {
			return class{relation: found.relation}, true
		}
		if relation := s.snapshot.Relation(schema, name); relation != nil {
			return class{relation: relation}, true
		}
	}
	for _, schema := range path {
		for _, relation := range s.snapshot.Tagged(catalog.HasIndex(name)) {
			for i, index := range relation.Indexes {
				if index.Name == name && relation.Schema == schema {
					return class{relation, &relation.Indexes[i]}, true
				}
			}
		}
	}
	return class{}, false
}

// visible reports whether a class can be named without its schema.
func (s *scope) visible(c class) bool {
	found, ok := s.classNamed("", c.name())
	return ok && found.id() == c.id()
}

// shortName returns a class's name as SQL, with its schema only if that is needed.
func (s *scope) shortName(c class) string {
	return ast.Name{Schema: either(s.visible(c), "", c.relation.Schema), Name: c.name()}.SQL()
}

func fullName(relation *catalog.Relation) string {
	return ast.Name{Schema: relation.Schema, Name: relation.Name}.SQL()
}

func (s *scope) database() string { return s.conn.Database() }
