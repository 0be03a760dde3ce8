package pgcatalog

import (
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/parse"
)

func init() {
	defineTable(pgConstraintID, "pg_constraint", `oid oid, conname name, connamespace oid, contype char,
		condeferrable bool, condeferred bool, convalidated bool = t, conrelid oid, contypid oid = 0, conindid oid,
		conparentid oid = 0, confrelid oid, confupdtype char, confdeltype char, confmatchtype char, conislocal bool = t,
		coninhcount int4 = 0, connoinherit bool, conkey _int2, confkey _int2, conpfeqop _oid = null, conppeqop _oid = null,
		conffeqop _oid = null, confdelsetcols _int2 = null, conexclop _oid = null, conbin pg_node_tree`, constraintRows)
}

// constraintKind is pg_constraint.contype.
type constraintKind string

const (
	primaryKey constraintKind = "p"
	unique     constraintKind = "u"
	foreignKey constraintKind = "f"
	check      constraintKind = "c"
)

var constraintWords = map[constraintKind]string{primaryKey: "PRIMARY KEY", unique: "UNIQUE", foreignKey: "FOREIGN KEY", check: "CHECK"}

var referentialActions = map[byte]string{'r': "RESTRICT", 'c': "CASCADE", 'n': "SET NULL", 'd': "SET DEFAULT"}

// constraint is any of a relation's constraints. A key shares its id with its index.
type constraint struct {
	id      catalog.ID
	name    string
	comment string
	kind    constraintKind
	columns []int
	// condition is set for a check, and reference for a foreign key.
	condition string
	reference *catalog.ForeignKey
}

func isConstraint(index catalog.Index) bool { return index.Constraint || index.Primary }

func constraintsOf(relation *catalog.Relation) []constraint {
	var all []constraint
	for _, index := range relation.Indexes {
		if isConstraint(index) {
			all = append(all, constraint{id: index.ID, name: index.Name, comment: index.Comment,
				kind: either(index.Primary, primaryKey, unique), columns: index.Columns})
		}
	}
	for _, c := range relation.Checks {
		all = append(all, constraint{id: c.ID, name: c.Name, comment: c.Comment,
			kind: check, columns: columnsIn(relation, c.Condition), condition: c.Condition})
	}
	for i, key := range relation.ForeignKeys {
		all = append(all, constraint{id: key.ID, name: key.Name, comment: key.Comment,
			kind: foreignKey, columns: key.Columns, reference: &relation.ForeignKeys[i]})
	}
	return all
}

// constraint finds a constraint and its relation, which is nil if there is none.
func (s *scope) constraint(id catalog.ID) (*catalog.Relation, constraint) {
	if relation := s.owner(id); relation != nil {
		if c, ok := lists.Find(constraintsOf(relation), func(c constraint) bool { return c.id == id }); ok {
			return relation, c
		}
	}
	return nil, constraint{}
}

// columnsIn lists the columns that a stored condition names.
func columnsIn(relation *catalog.Relation, condition string) []int {
	var columns []int
	expr, _ := parse.Expression(condition)
	for _, ref := range ast.ColumnRefs(expr) {
		if i := relation.ColumnIndex(ref.Parts[len(ref.Parts)-1]); i >= 0 && !slices.Contains(columns, i) {
			columns = append(columns, i)
		}
	}
	return columns
}

// parentKey returns the relation that a foreign key refers to, and the unique index that it uses there.
func (s *scope) parentKey(key *catalog.ForeignKey) (*catalog.Relation, catalog.Index) {
	parent := s.whole.RelationByID(key.Parent)
	wanted := slices.Sorted(slices.Values(key.ParentColumns))
	for _, index := range parent.Indexes {
		if (index.Unique || index.Primary) && slices.Equal(slices.Sorted(slices.Values(index.Columns)), wanted) {
			return parent, index
		}
	}
	return parent, catalog.Index{}
}

func constraintRows(s *scope, out *output) {
	attnums := func(columns []int) types.Value {
		return when(len(columns) > 0, array(types.Int2, lists.Map(columns, attnum)))
	}
	for _, relation := range s.stored() {
		for _, c := range constraintsOf(relation) {
			index, match := either(c.kind == check, 0, c.id), " "
			key := &catalog.ForeignKey{OnUpdate: ' ', OnDelete: ' '}
			if c.reference != nil {
				_, used := s.parentKey(c.reference)
				key, index, match = c.reference, used.ID, "s"
			}
			out.add(number(c.id), text(c.name), number(s.schemaID(relation.Schema)), text(string(c.kind)),
				flag(key.Deferrable), flag(key.Deferred), number(relation.ID),
				number(index), number(key.Parent), text(string(key.OnUpdate)), text(string(key.OnDelete)), text(match),
				flag(c.kind != check), attnums(c.columns), attnums(key.ParentColumns), textOrNull(c.condition))
		}
	}
}

func quotedColumns(relation *catalog.Relation, columns []int) string {
	return "(" + strings.Join(lists.Map(relation.ColumnNames(columns), ast.QuoteIdent), ", ") + ")"
}

func (s *scope) constraintDefinition(relation *catalog.Relation, c constraint, pretty bool) string {
	if c.kind == check {
		return "CHECK (" + either(pretty, c.condition, "("+c.condition+")") + ")"
	}
	definition := constraintWords[c.kind] + " " + quotedColumns(relation, c.columns)
	if key := c.reference; key != nil {
		parent := s.whole.RelationByID(key.Parent)
		definition += " REFERENCES " + s.shortName(class{relation: parent}) + quotedColumns(parent, key.ParentColumns)
		if action := referentialActions[key.OnUpdate]; action != "" {
			definition += " ON UPDATE " + action
		}
		if action := referentialActions[key.OnDelete]; action != "" {
			definition += " ON DELETE " + action
		}
		definition += either(key.Deferrable, " DEFERRABLE", "") + either(key.Deferred, " INITIALLY DEFERRED", "")
	}
	return definition
}

func (s *scope) indexDefinition(c class, pretty bool) string {
	keys := lists.Map(c.relation.ColumnNames(c.index.Columns), ast.QuoteIdent)
	for key := range keys {
		keys[key] += either(descending(c.index, key), " DESC", "")
	}
	table := either(pretty, s.shortName(class{relation: c.relation}), fullName(c.relation))
	return "CREATE " + either(c.index.Unique || c.index.Primary, "UNIQUE ", "") + "INDEX " + ast.QuoteIdent(c.index.Name) +
		" ON " + table + " USING btree (" + strings.Join(keys, ", ") + ")"
}

// viewDefinition is the query as it was written, framed as PostgreSQL frames it.
func viewDefinition(view *catalog.Relation) types.Value {
	return when(view.Query != "", text(" "+view.Query+";"))
}

// Part is a constraint or an index, for a dump.
type Part struct {
	Name, Comment string
	// Definition follows CONSTRAINT and its name, or for an index is a whole statement.
	Definition         string
	IsIndex, IsForeign bool
}

// Parts lists a relation's constraints and its other indexes. Names are as the connection's search path needs them.
func Parts(conn Connection, relation *catalog.Relation) (parts []Part) {
	s := newScope(conn, nil)
	for _, c := range constraintsOf(relation) {
		parts = append(parts, Part{Name: c.name, Comment: c.comment, Definition: s.constraintDefinition(relation, c, true), IsForeign: c.kind == foreignKey})
	}
	for i, index := range relation.Indexes {
		if !isConstraint(index) {
			parts = append(parts, Part{Name: index.Name, Comment: index.Comment, Definition: s.indexDefinition(class{relation, &relation.Indexes[i]}, false), IsIndex: true})
		}
	}
	return parts
}
