package sqlplan

import (
	"cmp"
	"context"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/access"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/write"
)

// Loading is one statement that writes to any number of relations, one after another. They share its snapshot,
// its user's rights and its buffers, since a sender may bring a few readings for each of thousands of streams.
type Loading struct {
	x      *execution
	rights access.Rights
	writer Writer
}

func (x *execution) newLoading() *Loading {
	return &Loading{x: x, rights: x.Rights(), writer: Writer{x: x}}
}

// LoadMany runs work as one statement, and commits it unless a transaction block is open. Work must return the error of any write.
func (s *Session) LoadMany(ctx context.Context, work func(*Loading) error) (err error) {
	defer s.settle(&err)
	if err := s.checkUsable(&ast.Copy{}); err != nil {
		return err
	}
	x := s.newExecution()
	defer x.close()
	defer x.watch(ctx)()
	s.noteActive("COPY FROM STDIN")
	defer s.noteRan()
	if err := x.catchUp(&ast.Copy{}); err != nil {
		return err
	}
	if err := work(x.newLoading()); err != nil {
		return err
	}
	return s.commitImplicit(ctx)
}

// Load is LoadMany for one relation, which takes what feed hands to the Writer.
func (s *Session) Load(ctx context.Context, options LoadOptions, feed func(*Writer) error) (counts Counts, err error) {
	err = s.LoadMany(ctx, func(l *Loading) error {
		relation, err := l.x.Names().Stored(ast.Name{Schema: options.Schema, Name: options.Relation})
		if err == nil {
			counts, err = l.Load(relation, options, feed)
		}
		return err
	})
	return counts, err
}

// Relation is Session.Relation, in the statement's snapshot.
func (l *Loading) Relation(schema, name string) *catalog.Relation {
	relation, _ := l.x.Names().Relation(schema, name)
	if relation != nil && !names.IsSystem(relation.Schema) && l.rights.On(relation) == 0 {
		return nil
	}
	return relation
}

// Finds reports whether Relation would return a stream that it has returned before, to any statement.
func (l *Loading) Finds(stream *catalog.Relation) bool {
	return l.x.Snapshot().RelationByID(stream.ID) == stream && !names.IsTemporary(stream.Schema) && l.rights.On(stream) != 0
}

// HasSchema reports whether CREATE SCHEMA has made the named schema.
func (l *Loading) HasSchema(name string) bool {
	_, exists := l.x.Snapshot().Schema(name)
	return exists
}

// Refresh makes the statement see its own writes so far, and what others have committed.
func (l *Loading) Refresh() {
	l.x.release()
	l.x.Refresh()
	l.rights = l.x.Rights()
}

// Load writes what feed hands to the Writer, which lasts only for the call. The options' Schema and Relation are not used.
// If the relation's columns are no longer as given, it fails with 40001.
func (l *Loading) Load(relation *catalog.Relation, options LoadOptions, feed func(*Writer) error) (_ Counts, err error) {
	if l.writer.loader == nil {
		l.x.session.noteText("COPY " + ast.QuoteIdent(relation.Name) + " FROM STDIN")
	}
	if l.x.Snapshot().RelationByID(relation.ID) != relation {
		if relation, err = l.successor(relation); err != nil {
			return Counts{}, err
		}
	}
	if err := l.open(relation, options, nil); err != nil {
		return Counts{}, err
	}
	if err := feed(&l.writer); err != nil {
		return Counts{}, err
	}
	return l.writer.loader.Close()
}

// successor returns what a relation has been altered to, if that takes the same rows.
func (l *Loading) successor(old *catalog.Relation) (*catalog.Relation, error) {
	current, err := l.x.Names().Stored(ast.Name{Schema: old.Schema, Name: old.Name})
	if err != nil {
		return nil, err
	}
	alike := func(a, b catalog.Column) bool {
		return a.Type == b.Type && a.Dropped == b.Dropped && a.Generated == b.Generated
	}
	if current.ID != old.ID || !slices.EqualFunc(old.Columns, current.Columns, alike) {
		return nil, sqlerr.New(sqlerr.SerializationFailure, "%q was changed during the write", old.Name)
	}
	return current, nil
}

func (x *execution) newWriter(options LoadOptions, where ast.Expr) (*Writer, error) {
	relation, err := x.Names().Stored(ast.Name{Schema: options.Schema, Name: options.Relation})
	if err != nil {
		return nil, err
	}
	l := x.newLoading()
	return &l.writer, l.open(relation, options, where)
}

// open turns the writer to a relation.
func (l *Loading) open(relation *catalog.Relation, options LoadOptions, where ast.Expr) (err error) {
	x, w := l.x, &l.writer
	need := bind.Need{Relation: relation, Privileges: catalog.Insert}
	if options.OnConflict == ConflictReplace || options.OnConflict == ConflictMerge {
		need.Privileges |= catalog.Select | catalog.Update // as for ON CONFLICT DO UPDATE
	}
	if err := x.check(l.rights, need); err != nil {
		return err
	}
	if relation.Kind != catalog.KindTable && relation.Kind != catalog.KindStream {
		return sqlerr.New(sqlerr.WrongObjectType, "cannot copy to %s %q", names.KindName(relation), relation.Name)
	}
	if err := x.startWriting(AnyUser, "COPY FROM", names.IsTemporary(relation.Schema)); err != nil {
		return err
	}
	load := write.LoadOptions{Conflict: options.OnConflict, IgnoreErrors: options.IgnoreErrors, Lined: true, Blind: x.noteWrite(l.rights, relation)}
	if options.Columns != nil || slices.ContainsFunc(relation.Columns, func(c catalog.Column) bool { return c.Dropped || c.Generated }) {
		if load.Columns, err = copiedColumns(relation, options.Columns); err != nil {
			return err
		}
	}
	if where != nil {
		place := bind.Standalone{Clause: "COPY FROM WHERE conditions", Relation: relation, Type: types.Bool}
		if load.Where, err = bind.Expr(where, place, x.BindOptions()); err != nil {
			return err
		}
	}
	w.relation, w.columns = relation, w.columns[:0]
	describe := func(index int) {
		column := &relation.Columns[index]
		w.columns = append(w.columns, Column{Name: column.Name, Type: column.Type, Table: uint32(relation.ID), Number: int16(index + 1)})
	}
	for _, index := range load.Columns {
		describe(index)
	}
	for index := 0; load.Columns == nil && index < len(relation.Columns); index++ {
		describe(index)
	}
	producer := cmp.Or(options.Producer, x.values.Producer)
	if w.loader != nil {
		w.loader.Producer, w.loader.Query.Snapshot = producer, x.Snapshot()
		return w.loader.Reopen(relation, load)
	}
	runner := x.Writes()
	runner.Producer = producer
	w.loader, err = runner.NewLoader(relation, load)
	return err
}
