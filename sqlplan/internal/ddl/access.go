package ddl

import (
	"cmp"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/sqlplan/internal/access"
	"lacuna/sqlplan/internal/names"
)

// Authorize refuses a statement on an object that the user does not own. One that it does not
// know needs an admin. What a statement creates, empties or refers to is checked on the way.
func Authorize(host Host, statement ast.Statement) error {
	d, rights := definer{host}, host.Rights()
	if rights.Has(access.Admin) {
		return nil
	}
	switch s := statement.(type) {
	case *ast.CreateTable, *ast.CreateTableAs, *ast.CreateView, *ast.CreateSequence, *ast.Truncate, *ast.Grant:
		return nil
	case *ast.CreateIndex:
		return d.checkOwns(ast.TableObject, s.Table)
	case *ast.CreateProducer:
		return d.checkOwns(ast.StreamObject, s.Stream)
	case *ast.Comment:
		if s.Kind == ast.ColumnObject || s.Kind == ast.ConstraintObject {
			return d.checkOwns(ast.TableObject, s.Object)
		}
		return d.checkOwns(s.Kind, s.Object)
	case *ast.Drop:
		return d.checkOwns(s.Kind, s.Names...)
	case *ast.Alter:
		if !onlyRenews(s) {
			return d.checkOwns(s.Kind, s.Name)
		} else if stream, _ := d.findProducer(s.Name.Name); stream != nil && s.Kind == ast.ProducerObject {
			return rights.Check(stream, catalog.Insert)
		}
		return rights.Require(access.Writer)
	}
	return rights.Require(access.Admin)
}

func onlyRenews(alter *ast.Alter) bool {
	return !slices.ContainsFunc(alter.Actions, func(action ast.AlterAction) bool {
		_, renews := action.(*ast.Renew)
		return !renews
	})
}

// checkOwns leaves a name that finds nothing for the statement to report.
func (d definer) checkOwns(kind ast.ObjectKind, objects ...ast.Name) error {
	rights := d.Rights()
	for _, name := range objects {
		var relation *catalog.Relation
		switch _, isRelation := relationKinds[kind]; {
		case isRelation:
			relation, _ = d.Names().Relation(name.Schema, name.Name)
		case kind == ast.IndexObject:
			relation, _ = d.Names().Index(name.Schema, name.Name)
		case kind == ast.ProducerObject:
			relation, _ = d.findProducer(name.Name)
		default:
			return rights.Require(access.Admin)
		}
		if relation == nil {
			continue
		}
		if err := cmp.Or(rights.CheckOwns(relation), rights.CheckSchema(relation.Schema, catalog.Usage)); err != nil {
			return err
		}
	}
	return nil
}

func (d definer) checkHolds(relation *catalog.Relation, privileges catalog.Privileges) error {
	rights := d.Rights()
	return cmp.Or(rights.CheckSchema(relation.Schema, catalog.Usage), rights.Check(relation, privileges))
}

// claim gives a new relation its owner. What an admin creates is the role admin's, and has the schema's default grants.
func (d definer) claim(relation *catalog.Relation) error {
	rights := d.Rights()
	if !rights.Has(access.Admin) {
		if !names.IsTemporary(relation.Schema) {
			relation.Access.Owner = rights.ID
		}
		return rights.CheckSchema(relation.Schema, catalog.Create)
	}
	schema := access.OfSchema(d.snapshot(), relation.Schema)
	if relation.Access.Grants = schema.Tables; relation.Kind == catalog.KindSequence {
		relation.Access.Grants = schema.Sequences
	}
	return nil
}

// role finds the role that a statement names. An empty name is the current user's.
func (d definer) role(name ast.Ident) (access.User, error) {
	if role, found := access.Named(d.Users(), cmp.Or(name.Name, d.Rights().Name)); found {
		return role, nil
	} else if name.Name == "" {
		return d.Rights().User, nil
	}
	return access.User{}, access.NoRole(name.Name).At(name.Offset())
}
