package ddl

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/names"
)

func (d definer) alter(s *ast.Alter) error {
	switch s.Kind {
	case ast.ProducerObject:
		return d.alterProducer(s)
	case ast.ReceiverObject:
		return d.alterReceiver(s)
	case ast.SchemaObject:
		return d.alterSchema(s)
	case ast.IndexObject:
		return d.alterIndex(s)
	}
	relation, err := d.Names().Stored(s.Name)
	switch {
	case sqlerr.Is(err, sqlerr.UndefinedTable):
		return d.skip(s.IfExists, names.NoRelation(s.Name))
	case err != nil:
		return err
	case s.Kind != ast.TableObject && !fitsKind(relation, s.Kind):
		return wrongKind(relation.Name, s.Kind)
	}
	for _, action := range s.Actions {
		if err := d.alterRelation(d.current(relation), action); err != nil {
			return err
		}
	}
	return nil
}

func misplacedAction(action ast.AlterAction, kind, name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.WrongObjectType, "this action cannot be performed on %s %q", kind, name).At(action.Offset())
}

func (d definer) alterRelation(relation *catalog.Relation, action ast.AlterAction) error {
	switch action := action.(type) {
	case *ast.Rename:
		return d.move(relation, relation.Schema, action.To.Name)
	case *ast.SetSchema:
		return d.setSchema(relation, action.Schema)
	case *ast.SetOwner:
		if owner, found := d.newOwner(action.Owner); found {
			return d.setRelationOwner(relation, owner)
		}
		return nil
	case *ast.RenameColumn:
		if relation.Kind != catalog.KindSequence && relation.Alert == nil {
			return d.renameColumn(relation, action.From.Name, action.To.Name)
		}
	case *ast.SetSequenceOptions:
		if relation.Kind == catalog.KindSequence {
			return d.alterSequence(relation, action.Options)
		}
	case *ast.Expect:
		if relation.Kind == catalog.KindStream {
			return d.edit(relation, func(stream *catalog.Relation) error { return d.expect(stream, action) })
		}
	case *ast.Renew:
	default:
		if set, ok := action.(*ast.SetOptions); ok && relation.Alert != nil {
			return d.edit(relation, func(alert *catalog.Relation) error { return d.setAlertOptions(alert, set.Options, set.Reset) })
		} else if ok && relation.Rollup() != nil {
			return d.setRollupOptions(relation, set)
		} else if ok && isKind(relation, ast.ViewObject) {
			return d.edit(relation, func(view *catalog.Relation) error { return setViewOptions(view, set.Options, set.Reset) })
		}
		if relation.Kind == catalog.KindTable || relation.Kind == catalog.KindStream {
			return d.alterStored(relation, action)
		}
	}
	return misplacedAction(action, names.KindName(relation), relation.Name)
}

// alterStored performs the actions that tables and streams share.
func (d definer) alterStored(relation *catalog.Relation, action ast.AlterAction) error {
	switch action := action.(type) {
	case *ast.AddColumn:
		return d.alterAddColumn(relation, action)
	case *ast.DropColumn:
		return d.dropColumn(relation, action)
	case *ast.SetColumnType:
		return d.setColumnType(relation, action)
	case *ast.SetColumnDefault:
		return d.edit(relation, func(relation *catalog.Relation) error { return d.alterDefault(relation, action) })
	case *ast.SetColumnIdentity:
		return d.alterIdentity(relation, action)
	case *ast.Tune:
		return checkTuned(relation, action)
	case *ast.SetColumnNotNull:
		return d.tighten(relation, func(relation *catalog.Relation) error { return setNotNull(relation, action) })
	case *ast.AddConstraint:
		return d.tighten(relation, func(relation *catalog.Relation) error { return d.addConstraint(relation, action.Constraint) })
	case *ast.DropConstraint:
		return d.dropConstraint(relation, action)
	case *ast.RenameConstraint:
		return d.edit(relation, func(relation *catalog.Relation) error {
			return d.renameConstraint(relation, action.From.Name, action.To.Name)
		})
	case *ast.SetOptions:
		if relation.Stream == nil {
			return checkTableOptions(action.Options)
		}
		if slices.ContainsFunc(action.Options, isTimescaleOption) {
			return d.setTimescaleOptions(relation, action)
		}
		change := func(stream *catalog.Relation) error { return d.setStreamOptions(stream, action.Options, action.Reset) }
		if changesExcuse(relation, action.Options) {
			return d.tighten(relation, change)
		}
		return d.edit(relation, change)
	}
	return misplacedAction(action, names.KindName(relation), relation.Name)
}

func checkTuned(relation *catalog.Relation, action *ast.Tune) (err error) {
	if name := action.Constraint.Name; name != "" && !hasConstraint(relation, name) {
		return noConstraint(relation, name)
	}
	if action.Column.Name != "" {
		_, err = columnOf(relation, action.Column.Name)
	}
	return err
}

// tighten is edit for a change that stored rows may violate.
func (d definer) tighten(relation *catalog.Relation, change func(*catalog.Relation) error) error {
	if err := d.edit(relation, change); err != nil {
		return err
	}
	return d.Writes().Verify(d.current(relation))
}
