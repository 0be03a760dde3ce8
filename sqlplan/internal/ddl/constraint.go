package ddl

import (
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/write"
)

func (d definer) addConstraint(relation *catalog.Relation, c *ast.Constraint) error {
	switch {
	case c.Name != "" && hasConstraint(relation, c.Name):
		return duplicateConstraint(relation, c.Name)
	case c.Kind == ast.Check:
		return d.addCheck(relation, c)
	case c.Kind == ast.ForeignKey:
		return d.addForeignKey(relation, c)
	}
	return d.addKey(relation, c)
}

func duplicateConstraint(relation *catalog.Relation, name string) error {
	return sqlerr.New(sqlerr.DuplicateObject, "constraint %q for relation %q already exists", name, relation.Name)
}

func noConstraint(relation *catalog.Relation, name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "constraint %q of relation %q does not exist", name, relation.Name)
}

func (d definer) addCheck(relation *catalog.Relation, c *ast.Constraint) error {
	condition, bound, err := d.freezeExpr(relation, c.Check, write.CheckPlace(relation))
	if err != nil {
		return err
	}
	name := c.Name
	if name == "" {
		var columns []string
		if len(bound.Uses) == 1 {
			columns = relation.ColumnNames(bound.Uses)
		}
		name = d.chooseName(relation, columns, "check")
	}
	relation.Checks = append(relation.Checks, catalog.Check{ID: d.NewID(), Name: name, Condition: condition})
	return nil
}

func keyColumns(relation *catalog.Relation, key []ast.Ident, role string) ([]int, error) {
	var columns []int
	for _, ident := range key {
		column := relation.ColumnIndex(ident.Name)
		switch {
		case column < 0:
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q %s does not exist", ident.Name, role).At(ident.Offset())
		case slices.Contains(columns, column):
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q appears twice in a key", ident.Name).At(ident.Offset())
		case !builtin.Comparable(relation.Columns[column].Type):
			return nil, sqlerr.New(sqlerr.UndefinedObject, "data type %s has no default operator class for access method \"btree\"", relation.Columns[column].Type)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func primaryKey(relation *catalog.Relation) int {
	return slices.IndexFunc(relation.Indexes, func(index catalog.Index) bool { return index.Primary })
}

func (d definer) addKey(relation *catalog.Relation, c *ast.Constraint) error {
	columns, err := keyColumns(relation, c.Columns, "named in key")
	if err != nil {
		return err
	}
	index := catalog.Index{Name: c.Name, Columns: columns, Descending: make([]bool, len(columns)),
		Unique: true, Primary: c.Kind == ast.PrimaryKey, Constraint: true}
	switch {
	case c.NullsNotDistinct:
		return sqlerr.Unsupported("NULLS NOT DISTINCT").At(c.Offset())
	case index.Primary && primaryKey(relation) >= 0:
		return sqlerr.New(sqlerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", relation.Name).At(c.Offset())
	case index.Primary && relation.Stream != nil:
		return fixedIdentity(relation)
	case index.Primary:
		for _, column := range columns {
			relation.Columns[column].NotNull = true
		}
	}
	return d.addIndex(relation, index)
}

func (d definer) addIndex(relation *catalog.Relation, index catalog.Index) error {
	switch {
	case index.Name == "" && index.Primary:
		index.Name = d.chooseName(relation, nil, "pkey")
	case index.Name == "" && index.Constraint:
		index.Name = d.chooseName(relation, relation.ColumnNames(index.Columns), "key")
	case index.Name == "":
		index.Name = d.chooseName(relation, relation.ColumnNames(index.Columns), "idx")
	case index.Name == relation.Name || d.taken(relation.Schema, index.Name):
		return duplicateRelation(index.Name)
	}
	index.ID = d.NewID()
	relation.Indexes = append(relation.Indexes, index)
	return nil
}

func (d definer) createIndex(s *ast.CreateIndex) error {
	table, err := d.Names().Stored(s.Table)
	switch {
	case err != nil:
		return err
	case table.Kind != catalog.KindTable && table.Kind != catalog.KindStream:
		return sqlerr.New(sqlerr.WrongObjectType, "cannot create index on relation %q", table.Name)
	case !slices.Contains([]string{"", "btree", "hash", "gin", "gist", "spgist", "brin"}, s.Method):
		return sqlerr.Unsupported("index method %q", s.Method)
	case s.Unique && s.Where != nil:
		return sqlerr.Unsupported("a partial unique index").At(ast.Start(s.Where.Expr))
	case s.NullsNotDistinct:
		return sqlerr.Unsupported("NULLS NOT DISTINCT")
	case s.Name.Name != "" && d.taken(table.Schema, s.Name.Name):
		return d.skip(s.IfNotExists, duplicateRelation(s.Name.Name))
	}
	index := catalog.Index{Name: s.Name.Name, Unique: s.Unique}
	plain := s.Where == nil && (s.Method == "" || s.Method == "btree" || s.Method == "hash")
	for _, key := range s.Keys {
		if key.Expr != nil {
			if s.Unique {
				return sqlerr.Unsupported("a unique index on an expression").WithHint("Index a generated column instead.").At(key.Offset())
			}
			bound, err := bind.Expr(key.Expr.Expr, bind.Standalone{Clause: "index expressions", Relation: table}, d.BindOptions())
			if err != nil {
				return err
			}
			plain, index.Columns, index.Descending = false, append(index.Columns, bound.Uses...), append(index.Descending, make([]bool, len(bound.Uses))...)
			continue
		}
		column, err := keyColumns(table, []ast.Ident{{Pos: key.Pos, Name: key.Column}}, "named in index")
		if err != nil {
			return err
		}
		index.Columns, index.Descending = append(index.Columns, column...), append(index.Descending, key.Desc)
	}
	if _, err := keyColumns(table, s.Include, "named in index"); err != nil {
		return err
	}
	if len(index.Columns) == 0 {
		return sqlerr.Unsupported("an index that uses no column")
	}
	if !plain {
		d.notify("only unique indexes are built, so this one is listed as a plain index on %s", strings.Join(table.ColumnNames(index.Columns), ", "))
	} else if err := checkTableOptions(s.Options); err != nil {
		return err
	}
	if table.Stream != nil && s.Unique {
		return d.addUniqueIndexToStream(table, index)
	}
	return d.edit(table, func(table *catalog.Relation) error { return d.addIndex(table, index) })
}

var referentialActions = map[string]byte{"": 'a', "RESTRICT": 'r', "CASCADE": 'c', "SET NULL": 'n', "SET DEFAULT": 'd'}

func (d definer) addForeignKey(child *catalog.Relation, c *ast.Constraint) error {
	parent, err := d.referencedTable(child, c.References.Table)
	if err != nil {
		return err
	}
	const role = "referenced in foreign key constraint"
	key := catalog.ForeignKey{Name: c.Name, Parent: parent.ID, Deferrable: c.Deferrable, Deferred: c.Deferred,
		OnDelete: referentialActions[c.References.OnDelete], OnUpdate: referentialActions[c.References.OnUpdate]}
	if key.Columns, err = keyColumns(child, c.Columns, role); err != nil {
		return err
	}
	if key.ParentColumns, err = keyColumns(parent, c.References.Columns, role); err != nil {
		return err
	}
	if key.ParentColumns == nil {
		if primaryKey(parent) < 0 {
			return sqlerr.New(sqlerr.UndefinedObject, "there is no primary key for referenced table %q", parent.Name)
		}
		key.ParentColumns = parent.Indexes[primaryKey(parent)].Columns
	}
	if key.Name == "" {
		key.Name = d.chooseName(child, child.ColumnNames(key.Columns), "fkey")
	}
	switch {
	case write.UniqueIndexOn(parent, key.ParentColumns) == nil:
		return sqlerr.New(sqlerr.InvalidForeignKey, "there is no unique constraint matching given keys for referenced table %q", parent.Name)
	case len(key.Columns) != len(key.ParentColumns):
		return sqlerr.New(sqlerr.InvalidForeignKey, "number of referencing and referenced columns for foreign key disagree")
	case c.References.MatchFull && len(key.Columns) > 1:
		return sqlerr.Unsupported("MATCH FULL").At(c.Offset())
	}
	if err := checkKeyTypes(child, parent, key); err != nil {
		return err
	}
	key.ID = d.NewID()
	child.ForeignKeys = append(child.ForeignKeys, key)
	return nil
}

func (d definer) referencedTable(child *catalog.Relation, name ast.Name) (*catalog.Relation, error) {
	if child.Kind == catalog.KindStream {
		return nil, sqlerr.Unsupported("a foreign key on a stream").At(name.Offset()).
			WithHint("To expect the channels that a table lists, use CREATE PRODUCER ... WHERE key IN (SELECT ...).")
	}
	if name.Name == child.Name && (name.Schema == "" || name.Schema == child.Schema) {
		return child, nil
	}
	parent, err := d.Names().Stored(name)
	if err == nil {
		err = d.checkHolds(parent, catalog.References)
	}
	switch {
	case err != nil:
		return nil, err
	case parent.Kind != catalog.KindTable:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "referenced relation %q is not a table", parent.Name)
	case names.IsTemporary(child.Schema) != names.IsTemporary(parent.Schema):
		return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "a foreign key cannot link a temporary table and a permanent one")
	}
	return parent, nil
}

// checkKeyTypes requires each pair of columns to hold equal values alike.
func checkKeyTypes(child, parent *catalog.Relation, key catalog.ForeignKey) error {
	for i, column := range key.Columns {
		from, to := child.Columns[column], parent.Columns[key.ParentColumns[i]]
		if from.Type.Is(to.Type) || from.Type.IsInteger() && to.Type.IsInteger() || isText(from.Type) && isText(to.Type) {
			continue
		}
		return sqlerr.New(sqlerr.DatatypeMismatch, "foreign key constraint %q cannot be implemented", key.Name).
			WithDetail("Key columns %q and %q are of incompatible types: %s and %s.", from.Name, to.Name, from.Type, to.Type)
	}
	return nil
}

func isText(t types.Type) bool { return t.Is(types.Text) || t.Is(types.Varchar) }
