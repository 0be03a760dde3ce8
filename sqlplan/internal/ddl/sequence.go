package ddl

import (
	"cmp"
	"context"
	"math"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
)

func (d definer) createSequence(s *ast.CreateSequence) error {
	sequence, err := d.newRelation(s.Name, catalog.KindSequence, s.Temp, s.IfNotExists)
	if sequence == nil {
		return err
	}
	if err := d.declareSequence(sequence, types.Int8, s.Options); err != nil {
		return err
	}
	return d.create(sequence)
}

// attachSequence creates the sequence of a serial column, or of an identity column if that is not nil.
func (d definer) attachSequence(table *catalog.Relation, index int, identity *ast.Identity) error {
	column := &table.Columns[index]
	var options ast.SequenceOptions
	if identity != nil {
		if !column.Type.IsInteger() {
			return sqlerr.New(sqlerr.InvalidParameterValue, "identity column type must be smallint, integer, or bigint")
		}
		options, column.Identity = identity.Options, 'd'
		if identity.Always {
			column.Identity = 'a'
		}
	}
	sequence := &catalog.Relation{ID: d.NewID(), Schema: table.Schema, Kind: catalog.KindSequence,
		Name: d.chooseName(table, []string{column.Name}, "seq")}
	if name := options.Name; name != nil {
		if sequence.Schema, sequence.Name = cmp.Or(name.Schema, table.Schema), name.Name; d.taken(sequence.Schema, sequence.Name) {
			return duplicateRelation(name.Name)
		} else if _, err := d.Names().CreationSchema(ast.Name{Pos: name.Pos, Schema: sequence.Schema}, false); err != nil {
			return err
		}
		options.Name = nil
	}
	if err := d.declareSequence(sequence, column.Type, options); err != nil {
		return err
	}
	sequence.Counter.Owner, sequence.Counter.OwnerColumn = table.ID, index
	column.NotNull = true
	column.Default = "nextval(" + ast.QuoteString(names.Qualified(sequence)) + "::regclass)"
	dependOn(table, sequence.ID)
	return d.create(sequence)
}

func (d definer) alterIdentity(table *catalog.Relation, action *ast.SetColumnIdentity) error {
	index, err := columnOf(table, action.Column.Name)
	if err != nil {
		return err
	}
	refusal := func(why string) *sqlerr.Error {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "column %q of relation %q %s", action.Column.Name, table.Name, why)
	}
	switch column := table.Columns[index]; {
	case action.Identity == nil && column.Identity == 0:
		return d.skip(action.IfExists, refusal("is not an identity column"))
	case action.Identity == nil:
	case !column.NotNull:
		return refusal("must be declared NOT NULL before identity can be added")
	case column.Identity != 0:
		return refusal("is already an identity column")
	case column.Default != "":
		return refusal("already has a default value")
	default:
		return d.edit(table, func(table *catalog.Relation) error { return d.attachSequence(table, index, action.Identity) })
	}
	err = d.edit(table, func(table *catalog.Relation) error {
		table.Columns[index].Identity, table.Columns[index].Default = 0, ""
		return d.listDependencies(table)
	})
	if err != nil {
		return err
	}
	owned := lists.Filter(d.ownedSequences(table), func(r *catalog.Relation) bool { return r.Counter.OwnerColumn == index })
	return d.remove(removal{subject: "the identity of column " + action.Column.Name, relations: owned}, false)
}

func (d definer) declareSequence(sequence *catalog.Relation, t types.Type, options ast.SequenceOptions) error {
	sequence.Columns = []catalog.Column{
		{Name: "last_value", Type: types.Int8, NotNull: true},
		{Name: "log_cnt", Type: types.Int8, NotNull: true},
		{Name: "is_called", Type: types.Bool, NotNull: true},
	}
	sequence.Counter = &catalog.Counter{Increment: 1}
	options.NoMin, options.NoMax = options.Min == nil, options.Max == nil
	return d.setSequenceOptions(sequence.Counter, t, options, true)
}

func integerRange(t types.Type) (low, high int64) {
	switch t.Base() {
	case types.Int2:
		return math.MinInt16, math.MaxInt16
	case types.Int4:
		return math.MinInt32, math.MaxInt32
	}
	return math.MinInt64, math.MaxInt64
}

func assignIfGiven[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

func (d definer) setSequenceOptions(c *catalog.Counter, t types.Type, options ast.SequenceOptions, isNew bool) (err error) {
	if options.Name != nil {
		return sqlerr.New(sqlerr.SyntaxError, "invalid sequence option SEQUENCE NAME").At(options.Name.Offset())
	}
	if options.Type != nil {
		if t, err = bind.Type(options.Type); err != nil {
			return err
		}
		if !t.IsInteger() {
			return sqlerr.New(sqlerr.InvalidParameterValue, "sequence type must be smallint, integer, or bigint")
		}
		options.NoMax = options.NoMax || c.Max == math.MaxInt16 || c.Max == math.MaxInt32 || c.Max == math.MaxInt64
	}
	assignIfGiven(&c.Increment, options.Increment)
	assignIfGiven(&c.Cycle, options.Cycle)
	low, high := integerRange(t)
	defaultMin, defaultMax := int64(1), high
	if c.Increment < 0 {
		defaultMin, defaultMax = low, -1
	}
	if options.NoMin {
		c.Min = defaultMin
	}
	if options.NoMax {
		c.Max = defaultMax
	}
	assignIfGiven(&c.Min, options.Min)
	assignIfGiven(&c.Max, options.Max)
	if isNew {
		if c.Start = c.Min; c.Increment < 0 {
			c.Start = c.Max
		}
	}
	assignIfGiven(&c.Start, options.Start)
	switch {
	case c.Increment == 0:
		return sqlerr.New(sqlerr.InvalidParameterValue, "INCREMENT must not be zero")
	case c.Max > high:
		return sqlerr.New(sqlerr.InvalidParameterValue, "MAXVALUE (%d) is out of range for sequence data type %s", c.Max, t)
	case c.Min < low:
		return sqlerr.New(sqlerr.InvalidParameterValue, "MINVALUE (%d) is out of range for sequence data type %s", c.Min, t)
	case c.Min >= c.Max:
		return sqlerr.New(sqlerr.InvalidParameterValue, "MINVALUE (%d) must be less than MAXVALUE (%d)", c.Min, c.Max)
	}
	if err := checkInRange(c, "START", c.Start); err != nil {
		return err
	}
	return d.setOwner(c, options.OwnedBy)
}

func checkInRange(c *catalog.Counter, clause string, value int64) error {
	switch {
	case value < c.Min:
		return sqlerr.New(sqlerr.InvalidParameterValue, "%s value (%d) cannot be less than MINVALUE (%d)", clause, value, c.Min)
	case value > c.Max:
		return sqlerr.New(sqlerr.InvalidParameterValue, "%s value (%d) cannot be greater than MAXVALUE (%d)", clause, value, c.Max)
	}
	return nil
}

func (d definer) setOwner(c *catalog.Counter, path []string) error {
	last := len(path) - 1
	switch {
	case last < 0:
		return nil
	case last == 0 && path[0] == "none":
		c.Owner, c.OwnerColumn = 0, 0
		return nil
	case last == 0:
		return sqlerr.New(sqlerr.SyntaxError, "invalid OWNED BY option").WithHint("Specify OWNED BY table.column or OWNED BY NONE.")
	}
	name := ast.Name{Pos: ast.NoPos, Name: path[last-1]}
	if last > 1 {
		name.Schema = path[last-2]
	}
	owner, err := d.Names().Stored(name)
	if err == nil {
		err = d.Rights().CheckOwns(owner)
	}
	if err != nil {
		return err
	}
	c.Owner = owner.ID
	c.OwnerColumn, err = columnOf(owner, path[last])
	return err
}

func (d definer) alterSequence(sequence *catalog.Relation, options ast.SequenceOptions) error {
	err := d.edit(sequence, func(sequence *catalog.Relation) error {
		return d.setSequenceOptions(sequence.Counter, types.Int8, options, false)
	})
	if err != nil || !options.Restart && options.RestartWith == nil {
		return err
	}
	sequence = d.current(sequence)
	next := sequence.Counter.Start
	assignIfGiven(&next, options.RestartWith)
	return d.restart(sequence, next)
}

// restart gives a sequence its next value. A counter survives rollback, and
// TRUNCATE ... RESTART IDENTITY must not, so the old one is put back in that case.
func (d definer) restart(sequence *catalog.Relation, next int64) error {
	if err := checkInRange(sequence.Counter, "RESTART", next); err != nil {
		return err
	}
	txn := d.Txn()
	value, called := d.snapshot().LastValue(sequence)
	d.OnRollback(func() error { return txn.SetValue(context.Background(), sequence, value, called) })
	return txn.SetValue(d.Context(), sequence, next, false)
}

func (d definer) ownedSequences(owner *catalog.Relation) (owned []*catalog.Relation) {
	return lists.Filter(d.snapshot().Tagged(catalog.RefersTo(owner.ID)), func(r *catalog.Relation) bool { return r.Counter != nil && r.Counter.Owner == owner.ID })
}
