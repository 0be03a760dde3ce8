package ddl

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/parse"
)

// move gives a relation a new schema or name, and makes the text that names it follow.
func (d definer) move(relation *catalog.Relation, schema, name string) error {
	if d.taken(schema, name) {
		return duplicateRelation(name)
	}
	moved := clone(relation)
	moved.Schema, moved.Name = schema, name
	// All the text is bound under the old name before any of it is stored.
	changed := []*catalog.Relation{moved}
	for _, dependent := range d.dependents(relation) {
		changed = append(changed, clone(dependent))
	}
	for _, dependent := range changed {
		if err := d.followMove(dependent, relation, moved); err != nil {
			return err
		}
	}
	for _, next := range changed {
		if err := d.edit(next, func(stored *catalog.Relation) error { *stored = *next; return nil }); err != nil {
			return err
		}
	}
	return d.checkViewsOn(moved)
}

func (d definer) followMove(dependent, from, to *catalog.Relation) error {
	respell := func(found literals) {
		for literal, value := range found {
			if relationNamed(value) == from.ID {
				literal.Text = names.Qualified(to)
			}
		}
	}
	for _, stored := range storedExprs(dependent) {
		expr, found, _, err := d.reopen(*stored.text, stored.place)
		if err != nil {
			return err
		}
		respell(found)
		*stored.text = ast.Format(expr)
	}
	if dependent.Kind != catalog.KindView {
		return nil
	}
	query, found, _, err := d.reopenQuery(dependent.Query)
	if err != nil {
		return err
	}
	respell(found)
	for _, use := range usesOf(query, from) {
		if use.episodesMention(func(ref *ast.ColumnRef) bool {
			return len(ref.Parts) > 1 && (slices.Contains(ref.Parts[:len(ref.Parts)-1], from.Name) || ref.Parts[0] == to.Name)
		}) {
			return d.wouldBreak(from, dependent)
		} else if use.episodes == nil {
			pinAlias(query, use.ref)
		}
		use.setName(to.Schema, to.Name)
	}
	dependent.Query = ast.FormatQuery(query)
	return nil
}

func (d definer) setSchema(relation *catalog.Relation, to ast.Ident) error {
	schema, err := d.Names().CreationSchema(ast.Name{Pos: to.Pos, Schema: to.Name, Name: relation.Name}, false)
	switch {
	case err != nil || schema == relation.Schema:
		return err
	case names.IsTemporary(schema) || names.IsTemporary(relation.Schema):
		return sqlerr.New(sqlerr.FeatureNotSupported, "cannot move objects into or out of temporary schemas")
	}
	if err := d.Rights().CheckSchema(schema, catalog.Create); err != nil {
		return err
	}
	for _, index := range relation.Indexes {
		if d.taken(schema, index.Name) {
			return duplicateRelation(index.Name)
		}
	}
	for _, member := range append(d.ownedSequences(relation), relation) {
		if err := d.move(d.current(member), schema, member.Name); err != nil {
			return err
		}
	}
	return nil
}

func (d definer) renameColumn(relation *catalog.Relation, from, to string) error {
	column := relation.ColumnIndex(from)
	switch {
	case column < 0:
		return sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist", from)
	case relation.ColumnIndex(to) >= 0:
		return duplicateColumn(relation, to)
	}
	// Views go on calling the column by its old name, through an alias.
	visible := names.Visible(relation)
	err := d.editViewsOn(relation, []string{from, to}, func(query *ast.Query, use tableUse) {
		pinAlias(query, use.ref)
		alias := use.ref.Alias
		for len(alias.Columns) <= slices.Index(visible, column) {
			alias.Columns = append(alias.Columns, ast.Ident{Name: relation.Columns[visible[len(alias.Columns)]].Name})
		}
	})
	if err != nil {
		return err
	}
	err = d.edit(relation, func(relation *catalog.Relation) error {
		relation.Columns[column].Name = to
		return editTextsOverColumns(relation, func(text *string) error {
			expr, err := parse.Expression(*text)
			if err != nil {
				return err
			}
			for _, ref := range ast.ColumnRefs(expr) {
				if ref.Parts[0] == from {
					ref.Parts[0] = to
				}
			}
			*text = ast.Format(expr)
			return nil
		})
	})
	if err != nil {
		return err
	}
	return d.checkViewsOn(relation)
}

// editTextsOverColumns gives each of the relation's own expressions to edit.
func editTextsOverColumns(relation *catalog.Relation, edit func(*string) error) error {
	var texts []*string
	for _, stored := range storedExprs(relation) {
		texts = append(texts, stored.text)
	}
	if stream := relation.Stream; stream != nil {
		for place, producer := range stream.Producers.All() {
			edited := *producer
			if err := editCondition(&edited.View, edit); err != nil {
				return err
			}
			if edited.View.Condition != producer.View.Condition {
				stream.Producers = stream.Producers.With(place, &edited)
			}
		}
		for place, expectation := range stream.Expectations.All() {
			edited := *expectation
			if err := editCondition(&edited.Channels, edit); err != nil {
				return err
			}
			if edited.Channels.Condition != expectation.Channels.Condition {
				stream.Expectations = stream.Expectations.With(place, &edited)
			}
		}
		for column, measure := range stream.Measures {
			if measure.UnknownWhen == "" {
				continue
			}
			if err := edit(&measure.UnknownWhen); err != nil {
				return err
			}
			stream.Measures[column] = measure
		}
	}
	for _, text := range slices.DeleteFunc(texts, func(text *string) bool { return *text == "" }) {
		if err := edit(text); err != nil {
			return err
		}
	}
	return nil
}

func editCondition(set *catalog.ChannelSet, edit func(*string) error) error {
	if set.Condition == "" {
		return nil
	}
	return edit(&set.Condition)
}

func duplicateColumn(relation *catalog.Relation, name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", name, relation.Name)
}

func (d definer) renameConstraint(relation *catalog.Relation, from, to string) error {
	check, key, foreign := checkNamed(relation, from), keyNamed(relation, from), foreignKeyNamed(relation, from)
	switch {
	case hasConstraint(relation, to):
		return duplicateConstraint(relation, to)
	case check >= 0:
		relation.Checks[check].Name = to
	case foreign >= 0:
		relation.ForeignKeys[foreign].Name = to
	case key < 0:
		return noConstraint(relation, from)
	case d.taken(relation.Schema, to):
		return duplicateRelation(to)
	default:
		relation.Indexes[key].Name = to
	}
	return nil
}

func (d definer) alterIndex(s *ast.Alter) error {
	table, i := d.Names().Index(s.Name.Schema, s.Name.Name)
	if table == nil {
		return d.skip(s.IfExists, names.NoRelation(s.Name))
	}
	rename, ok := s.Actions[0].(*ast.Rename)
	if !ok || len(s.Actions) > 1 {
		return misplacedAction(s.Actions[0], "index", s.Name.Name)
	}
	if d.taken(table.Schema, rename.To.Name) {
		return duplicateRelation(rename.To.Name)
	}
	return d.edit(table, func(table *catalog.Relation) error {
		table.Indexes[i].Name = rename.To.Name
		return nil
	})
}
