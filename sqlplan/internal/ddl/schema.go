package ddl

import (
	"cmp"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/access"
	"lacuna/sqlplan/internal/names"
)

func (d definer) createSchema(s *ast.CreateSchema) error {
	name := s.Name.Name
	if strings.HasPrefix(name, "pg_") {
		return sqlerr.New(sqlerr.ReservedName, "unacceptable schema name %q", name).
			WithDetail("The prefix \"pg_\" is reserved for system schemas.")
	}
	if _, exists := d.snapshot().Schema(name); exists || names.IsSystem(name) {
		return d.skip(s.IfNotExists, sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", name))
	}
	err := d.Txn().CreateSchema(name)
	if d.Refresh(); err != nil || s.Owner == nil {
		return err
	}
	return d.changeSchemaOwner(name, *s.Owner)
}

func (d definer) changeSchemaOwner(schema string, to ast.Ident) error {
	if owner, found := d.newOwner(to); found {
		return d.setSchemaOwner(schema, owner)
	}
	return nil
}

// schemaExists reports whether a schema that users may change exists.
func (d definer) schemaExists(name string, ifExists bool) (bool, error) {
	if names.IsSystem(name) || names.IsTemporary(name) || name == catalog.HiddenSchema {
		return false, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %q is a system schema", name)
	}
	if _, exists := d.snapshot().Schema(name); !exists {
		return false, d.skip(ifExists, names.NoSchema(name))
	}
	return true, nil
}

func (d definer) members(schema string) (list []*catalog.Relation) {
	return d.snapshot().Tagged(catalog.InSchema(schema))
}

func (d definer) alterSchema(s *ast.Alter) error {
	from := s.Name.Name
	if exists, err := d.schemaExists(from, s.IfExists); !exists {
		return err
	}
	if set, ok := s.Actions[0].(*ast.SetOwner); ok {
		return d.changeSchemaOwner(from, set.Owner)
	}
	rename, ok := s.Actions[0].(*ast.Rename)
	if !ok {
		return misplacedAction(s.Actions[0], "schema", from)
	}
	if err := d.createSchema(&ast.CreateSchema{Name: rename.To}); err != nil {
		return err
	}
	for _, member := range d.members(from) {
		if err := d.move(d.current(member), rename.To.Name, member.Name); err != nil {
			return err
		}
	}
	old, _ := d.snapshot().Schema(from)
	if err := d.Txn().CommentSchema(rename.To.Name, old.Comment); err != nil {
		return err
	}
	if err := access.PutSchema(d.Txn(), d.snapshot(), rename.To.Name, new(access.OfSchema(d.snapshot(), from))); err != nil {
		return err
	}
	return d.removeSchema(from)
}

func (d definer) removeSchema(name string) error {
	defer d.Refresh()
	return cmp.Or(access.PutSchema(d.Txn(), d.snapshot(), name, nil), d.Txn().DropSchema(name))
}

func (d definer) dropSchema(name string, s *ast.Drop) error {
	if exists, err := d.schemaExists(name, s.IfExists); !exists {
		return err
	}
	removal := removal{subject: "schema " + name}
	for _, member := range d.members(name) {
		if member.Counter == nil || member.Counter.Owner == 0 {
			removal.casualties = append(removal.casualties, casualty{d.describe(member), removal.subject})
		}
		removal.relations = append(removal.relations, member)
	}
	if err := d.remove(removal, s.Cascade); err != nil {
		return err
	}
	return d.removeSchema(name)
}

// DropTemporary drops a temporary schema, if it exists, and all that is in it.
func DropTemporary(host Host, schema string) error {
	d := definer{host}
	if _, exists := d.snapshot().Schema(schema); !exists {
		return nil
	}
	if err := d.remove(removal{relations: d.members(schema)}, true); err != nil {
		return err
	}
	defer d.Refresh()
	return d.Txn().DropSchema(schema)
}

// BeforeCommit does what the ON COMMIT clauses of a temporary schema's tables say.
func BeforeCommit(host Host, schema string) error {
	d := definer{host}
	var dropped []*catalog.Relation
	for _, table := range d.members(schema) {
		switch {
		case table.OnCommit == "DROP":
			dropped = append(dropped, table)
		case table.OnCommit != "" && d.snapshot().RowCount(table) > 0:
			if err := d.Txn().Truncate(table); err != nil {
				return err
			}
		}
	}
	return d.remove(removal{relations: dropped}, true)
}

func (d definer) comment(s *ast.Comment) error {
	switch s.Kind {
	case ast.SchemaObject:
		if exists, err := d.schemaExists(s.Object.Name, false); !exists {
			return err
		}
		return d.Txn().CommentSchema(s.Object.Name, s.Comment)
	case ast.IndexObject:
		table, i := d.Names().Index(s.Object.Schema, s.Object.Name)
		if table == nil {
			return names.NoRelation(s.Object)
		}
		return d.edit(table, func(table *catalog.Relation) error { table.Indexes[i].Comment = s.Comment; return nil })
	case ast.ProducerObject, ast.ReceiverObject, ast.RoleObject:
		return sqlerr.Unsupported("a comment on a %s", noun(s.Kind))
	}
	relation, err := d.Names().Stored(s.Object)
	if err != nil {
		return err
	}
	return d.edit(relation, func(relation *catalog.Relation) error {
		comment, err := commentOf(relation, s)
		if err == nil {
			*comment = s.Comment
		}
		return err
	})
}

func commentOf(relation *catalog.Relation, s *ast.Comment) (*string, error) {
	switch {
	case s.Kind == ast.ColumnObject:
		column, err := columnOf(relation, s.Member)
		if err != nil {
			return nil, err
		}
		return &relation.Columns[column].Comment, nil
	case s.Kind != ast.ConstraintObject && !fitsKind(relation, s.Kind):
		return nil, wrongKind(relation.Name, s.Kind)
	case s.Kind != ast.ConstraintObject:
		return &relation.Comment, nil
	}
	if i := checkNamed(relation, s.Member); i >= 0 {
		return &relation.Checks[i].Comment, nil
	}
	if i := keyNamed(relation, s.Member); i >= 0 {
		return &relation.Indexes[i].Comment, nil
	}
	if i := foreignKeyNamed(relation, s.Member); i >= 0 {
		return &relation.ForeignKeys[i].Comment, nil
	}
	return nil, noConstraint(relation, s.Member)
}

// fitsKind lets tools that take a stream for a table call it one.
func fitsKind(relation *catalog.Relation, kind ast.ObjectKind) bool {
	return isKind(relation, kind) || relation.Kind == catalog.KindStream && kind == ast.TableObject
}
