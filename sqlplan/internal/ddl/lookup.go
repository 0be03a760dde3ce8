package ddl

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/names"
)

const maxNameBytes = 63

var relationKinds = map[ast.ObjectKind]catalog.Kind{
	ast.ContinuousQueryObject: catalog.KindView, ast.AlertObject: catalog.KindView,
	ast.TableObject: catalog.KindTable, ast.StreamObject: catalog.KindStream,
	ast.ViewObject: catalog.KindView, ast.SequenceObject: catalog.KindSequence,
}

func noun(kind ast.ObjectKind) string { return strings.ToLower(string(kind)) }

func wrongKind(name string, kind ast.ObjectKind) *sqlerr.Error {
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not %s", name, kind.WithArticle())
}

// stream returns the named stream.
func (d definer) stream(name ast.Name) (*catalog.Relation, error) {
	relation, err := d.Names().Stored(name)
	if err == nil && relation.Kind != catalog.KindStream {
		return nil, wrongKind(name.Name, ast.StreamObject).WithHint("Declare it with CREATE STREAM.").At(name.Offset())
	}
	return relation, err
}

// newRelation returns an empty relation with a free name, or nil if IF NOT EXISTS applies.
func (d definer) newRelation(name ast.Name, kind catalog.Kind, temp, ifNotExists bool) (*catalog.Relation, error) {
	schema, err := d.Names().CreationSchema(name, temp)
	if err == nil {
		err = d.Rights().CheckSchema(schema, catalog.Create)
	}
	if err != nil {
		return nil, err
	}
	if _, exists := d.snapshot().Schema(schema); !exists {
		if err := d.Txn().CreateSchema(schema); err != nil {
			return nil, err
		}
		d.Refresh()
	}
	if d.taken(schema, name.Name) {
		return nil, d.skip(ifNotExists, duplicateRelation(name.Name))
	}
	return &catalog.Relation{ID: d.NewID(), Schema: schema, Name: name.Name, Kind: kind}, nil
}

func duplicateRelation(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name)
}

// taken reports whether a relation or an index of the schema has the name.
func (d definer) taken(schema, name string) bool {
	owner, _ := d.Names().Index(schema, name)
	return owner != nil || d.snapshot().Relation(schema, name) != nil
}

func hasConstraint(relation *catalog.Relation, name string) bool {
	return checkNamed(relation, name) >= 0 || keyNamed(relation, name) >= 0 || foreignKeyNamed(relation, name) >= 0
}

func checkNamed(relation *catalog.Relation, name string) int {
	return slices.IndexFunc(relation.Checks, func(c catalog.Check) bool { return c.Name == name })
}

func keyNamed(relation *catalog.Relation, name string) int {
	return slices.IndexFunc(relation.Indexes, func(i catalog.Index) bool { return i.Constraint && i.Name == name })
}

func foreignKeyNamed(relation *catalog.Relation, name string) int {
	return slices.IndexFunc(relation.ForeignKeys, func(k catalog.ForeignKey) bool { return k.Name == name })
}

// chooseName makes a name such as orders_customer_fkey that is free in the relation and its schema.
func (d definer) chooseName(relation *catalog.Relation, columns []string, label string) string {
	for attempt := 0; ; attempt++ {
		suffix := "_" + label
		if attempt > 0 {
			suffix += strconv.Itoa(attempt)
		}
		first, second := relation.Name, strings.Join(append([]string{""}, columns...), "_")
		for len(first)+len(second)+len(suffix) > maxNameBytes {
			if len(first) >= len(second) {
				first = dropLastRune(first)
			} else {
				second = dropLastRune(second)
			}
		}
		if name := first + second + suffix; !d.taken(relation.Schema, name) && !hasConstraint(relation, name) {
			return name
		}
	}
}

func dropLastRune(s string) string {
	_, size := utf8.DecodeLastRuneInString(s)
	return s[:len(s)-size]
}

func columnOf(relation *catalog.Relation, name string) (int, error) {
	if i := relation.ColumnIndex(name); i >= 0 {
		return i, nil
	}
	return -1, names.NoColumn(relation, name)
}

// describe names a relation as dependency messages do: "view public.v" without the schema if it is visible.
func (d definer) describe(relation *catalog.Relation) string {
	return names.KindName(relation) + " " + d.Names().Display(relation)
}
