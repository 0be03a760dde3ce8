package ddl

import (
	"fmt"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/write"
)

func (d definer) alterAddColumn(relation *catalog.Relation, action *ast.AddColumn) error {
	def, index := action.Column, len(relation.Columns)
	if relation.ColumnIndex(def.Name) >= 0 {
		return d.skip(action.IfNotExists, duplicateColumn(relation, def.Name))
	}
	if err := d.hideNewColumn(relation, def.Name); err != nil {
		return err
	}
	err := d.edit(relation, func(relation *catalog.Relation) error {
		if err := d.addColumn(relation, def); err != nil {
			return err
		}
		return d.setGenerated(relation, def)
	})
	if err != nil {
		return err
	}
	relation = d.current(relation)
	if err := d.fillNewColumn(relation, index); err != nil {
		return err
	}
	if err := d.checkViewsOn(relation); err != nil || !relation.Columns[index].NotNull && len(action.Constraints) == 0 {
		return err
	}
	return d.tighten(relation, func(relation *catalog.Relation) error {
		for _, constraint := range action.Constraints {
			if err := d.addConstraint(relation, constraint); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d definer) fillNewColumn(relation *catalog.Relation, index int) error {
	column := relation.Columns[index]
	if column.Default == "" {
		return nil
	}
	if count, err := d.snapshot().Count(relation); err != nil {
		return err
	} else if count == 0 && column.Generated {
		return d.Txn().RequireEmpty(relation)
	} else if count == 0 {
		return nil
	}
	if relation.Stream != nil && !column.Generated {
		// Filling it in would invent measurements that nobody took.
		d.notify("column %q is NULL in the readings that are already stored; its default applies to new ones", column.Name)
		return nil
	}
	value, err := write.BindText(column.Default, write.DefaultPlace(relation, index), d.BindOptions())
	if err != nil {
		return err
	}
	defer d.Refresh()
	return d.Writes().Fill(relation, index, value)
}

func (d definer) alterDefault(relation *catalog.Relation, action *ast.SetColumnDefault) error {
	index, err := columnOf(relation, action.Column.Name)
	switch {
	case err != nil:
		return err
	case relation.Columns[index].Identity != 0:
		return sqlerr.New(sqlerr.SyntaxError, "column %q of relation %q is an identity column", action.Column.Name, relation.Name)
	case relation.Columns[index].Generated:
		return sqlerr.New(sqlerr.SyntaxError, "column %q of relation %q is a generated column", action.Column.Name, relation.Name)
	}
	if err := d.setDefault(relation, index, action.Default); err != nil {
		return err
	}
	return d.listDependencies(relation)
}

func setNotNull(relation *catalog.Relation, action *ast.SetColumnNotNull) error {
	index, err := columnOf(relation, action.Column.Name)
	switch key := primaryKey(relation); {
	case err != nil:
		return err
	case action.NotNull:
	case key >= 0 && slices.Contains(relation.Indexes[key].Columns, index):
		return sqlerr.New(sqlerr.InvalidTableDefinition, "column %q is in a primary key", action.Column.Name)
	case relation.Stream != nil && !relation.Stream.IsMeasure(index):
		return sqlerr.New(sqlerr.InvalidTableDefinition, "column %q is part of a reading's identity", action.Column.Name)
	case relation.Columns[index].Identity != 0:
		return sqlerr.New(sqlerr.SyntaxError, "column %q of relation %q is an identity column", action.Column.Name, relation.Name)
	}
	relation.Columns[index].NotNull = action.NotNull
	return nil
}

// checkMeasure refuses to change a stream's column that tells one reading from another.
func checkMeasure(relation *catalog.Relation, index int) error {
	if stream := relation.Stream; stream != nil && (!stream.IsMeasure(index) || !stream.Keyed && stream.Sequence < 0) {
		return sqlerr.Unsupported("changing column %q of stream %q", relation.Columns[index].Name, relation.Name).
			WithDetail("It is part of a reading's identity.").WithHint("Create a new stream, and fill it with INSERT ... SELECT.")
	}
	return nil
}

// checkNotGeneratedFrom refuses to change a column from which another is computed.
func (d definer) checkNotGeneratedFrom(relation *catalog.Relation, index int, code sqlerr.Code) error {
	for i, column := range relation.Columns {
		if !column.Generated {
			continue
		}
		bound, err := write.BindText(column.Default, write.DefaultPlace(relation, i), d.BindOptions())
		if err != nil {
			return err
		}
		if slices.Contains(bound.Uses, index) {
			return sqlerr.New(code, "column %q is used by generated column %q", relation.Columns[index].Name, column.Name).
				WithHint("Drop column %q first.", column.Name)
		}
	}
	return nil
}

func (d definer) dropColumn(relation *catalog.Relation, action *ast.DropColumn) error {
	index := relation.ColumnIndex(action.Column.Name)
	if index < 0 {
		return d.skip(action.IfExists, names.NoColumn(relation, action.Column.Name))
	}
	if err := checkMeasure(relation, index); err != nil {
		return err
	}
	if err := d.checkNotGeneratedFrom(relation, index, sqlerr.DependentObjectsStillExist); err != nil {
		return err
	}
	if err := d.checkMarksNoUnknowns(relation, index); err != nil {
		return err
	}
	views, err := d.viewsUsing(relation, index)
	if err != nil {
		return err
	}
	r := removal{subject: fmt.Sprintf("column %s of %s", action.Column.Name, d.describe(relation))}
	for _, view := range views {
		d.loseView(&r, view, r.subject)
	}
	for _, reference := range write.ReferencesTo(d.snapshot(), relation.ID) {
		if slices.Contains(reference.Key.ParentColumns, index) {
			d.loseForeignKey(&r, reference, r.subject)
		}
	}
	if err := d.remove(r, action.Cascade); err != nil {
		return err
	}
	position := slices.Index(names.Visible(relation), index)
	err = d.editViewsOn(relation, nil, func(_ *ast.Query, use tableUse) {
		if alias := use.ref.Alias; alias != nil && position < len(alias.Columns) {
			alias.Columns = slices.Delete(alias.Columns, position, position+1)
		}
	})
	if err != nil {
		return err
	}
	if err := d.edit(relation, func(relation *catalog.Relation) error { return d.markDropped(relation, index) }); err != nil {
		return err
	}
	owned := slices.DeleteFunc(d.ownedSequences(relation), func(s *catalog.Relation) bool { return s.Counter.OwnerColumn != index })
	if err := d.remove(removal{subject: r.subject, relations: owned}, action.Cascade); err != nil {
		return err
	}
	return d.checkViewsOn(relation)
}

// markDropped takes a column out of use, with the relation's constraints and indexes on it.
func (d definer) markDropped(relation *catalog.Relation, index int) error {
	var kept []catalog.Check
	for _, check := range relation.Checks {
		bound, err := write.BindText(check.Condition, write.CheckPlace(relation), d.BindOptions())
		if err != nil {
			return err
		}
		if !slices.Contains(bound.Uses, index) {
			kept = append(kept, check)
		}
	}
	relation.Checks = kept
	relation.Indexes = slices.DeleteFunc(relation.Indexes, func(i catalog.Index) bool { return slices.Contains(i.Columns, index) })
	relation.ForeignKeys = slices.DeleteFunc(relation.ForeignKeys, func(k catalog.ForeignKey) bool { return slices.Contains(k.Columns, index) })
	if relation.Stream != nil {
		delete(relation.Stream.Measures, index)
		for place, producer := range relation.Stream.Producers.All() {
			if _, declared := producer.Measures[index]; declared {
				producer = cloneProducer(producer)
				delete(producer.Measures, index)
				relation.Stream.Producers = relation.Stream.Producers.With(place, producer)
			}
		}
	}
	name := fmt.Sprintf("........pg.dropped.%d........", index+1)
	relation.Columns[index] = catalog.Column{Name: name, Type: relation.Columns[index].Type, Dropped: true}
	return d.listDependencies(relation)
}

func (d definer) setColumnType(relation *catalog.Relation, action *ast.SetColumnType) error {
	index, err := columnOf(relation, action.Column.Name)
	if err != nil {
		return err
	}
	t, err := bind.Type(action.Type)
	if err != nil {
		return err
	}
	if err := d.checkRetypable(relation, index, t, action.Using != nil); err != nil {
		return err
	}
	var using ast.Expr = &ast.ColumnRef{Pos: ast.NoPos, Parts: []string{action.Column.Name}}
	if action.Using != nil {
		using = action.Using.Expr
	}
	place := bind.Standalone{Clause: "transform expressions", Relation: relation, Type: t, Column: action.Column.Name}
	value, err := bind.Expr(using, place, d.BindOptions())
	if err != nil {
		return err
	}
	if err := d.Writes().LockAll(relation); err != nil {
		return err
	}
	before := d.snapshot()
	if err := d.Txn().RequireEmpty(relation); err != nil {
		return err
	}
	if err := d.Txn().Truncate(relation); err != nil {
		return err
	}
	err = d.edit(relation, func(relation *catalog.Relation) error {
		relation.Columns[index].Type = t
		if err := d.checkMeasureOptions(relation); err != nil {
			return err
		}
		return d.listDependencies(relation)
	})
	if err != nil {
		return err
	}
	if err := d.checkForeignKeyTypes(d.current(relation)); err != nil {
		return err
	}
	if err := d.Writes().Convert(before, d.current(relation), index, value); err != nil {
		return err
	}
	d.Refresh()
	for _, reference := range write.ReferencesTo(d.snapshot(), relation.ID) {
		if err := d.Writes().Verify(reference.Child); err != nil {
			return err
		}
	}
	return nil
}

func (d definer) checkRetypable(relation *catalog.Relation, index int, t types.Type, using bool) error {
	column := relation.Columns[index]
	if count, err := d.snapshot().Count(relation); err != nil {
		return err
	} else if relation.Stream != nil && count > 0 {
		// Rewriting would forget which readings were deleted or discarded, and so hide gaps.
		return sqlerr.Unsupported("changing the type of a column of a stream that has readings").
			WithHint("Add a column of the new type, and fill it with UPDATE.")
	}
	if err := checkMeasure(relation, index); err != nil {
		return err
	}
	if err := d.checkNotGeneratedFrom(relation, index, sqlerr.FeatureNotSupported); err != nil {
		return err
	}
	views, err := d.viewsUsing(relation, index)
	switch {
	case err != nil:
		return err
	case len(views) > 0:
		return sqlerr.New(sqlerr.FeatureNotSupported, "cannot alter type of a column used by a view or rule").
			WithDetail("%s depends on column %q", d.describe(views[0]), column.Name)
	case !using && !builtin.CanCast(column.Type, t, builtin.Assignment):
		return sqlerr.New(sqlerr.DatatypeMismatch, "column %q cannot be cast automatically to type %s", column.Name, t).
			WithHint("You might need to specify \"USING %s::%s\".", ast.QuoteIdent(column.Name), t)
	}
	return appendColumn(&catalog.Relation{}, catalog.Column{Name: column.Name, Type: t})
}

func (d definer) checkForeignKeyTypes(table *catalog.Relation) error {
	for _, key := range table.ForeignKeys {
		if err := checkKeyTypes(table, d.snapshot().RelationByID(key.Parent), key); err != nil {
			return err
		}
	}
	for _, reference := range write.ReferencesTo(d.snapshot(), table.ID) {
		if err := checkKeyTypes(reference.Child, table, reference.Key); err != nil {
			return err
		}
	}
	return nil
}
