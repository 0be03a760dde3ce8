package ddl

import (
	"fmt"
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/write"
)

const maxColumns = 1600

func (d definer) createTable(s *ast.CreateTable) error {
	kind := catalog.KindTable
	if s.Stream {
		kind = catalog.KindStream
	}
	relation, err := d.newRelation(s.Name, kind, s.Temp, s.IfNotExists)
	if relation == nil {
		return err
	}
	for _, def := range s.Columns {
		if err := d.addColumn(relation, def); err != nil {
			return err
		}
	}
	for _, def := range s.Columns {
		if err := d.setGenerated(relation, def); err != nil {
			return err
		}
	}
	// Foreign keys go last, since one may refer to a key of this table that is written after it.
	for _, foreign := range []bool{false, true} {
		for _, constraint := range s.Constraints {
			if (constraint.Kind == ast.ForeignKey) != foreign || isRedundant(constraint, s.Constraints) {
				continue
			}
			if err := d.addConstraint(relation, constraint); err != nil {
				return err
			}
		}
	}
	switch {
	case s.Stream:
		err = d.declareStream(relation, s.Options)
	case slices.ContainsFunc(s.Options, isTimescaleOption):
		err = d.declareHypertableWith(relation, s.Options)
	default:
		err = checkTableOptions(s.Options)
	}
	if err != nil {
		return err
	}
	if err := setOnCommit(relation, s.OnCommit); err != nil {
		return err
	}
	return d.create(relation)
}

// isRedundant reports whether an unnamed UNIQUE repeats the primary key or an earlier one.
func isRedundant(unique *ast.Constraint, all []*ast.Constraint) bool {
	earlier := all[:slices.Index(all, unique)]
	return unique.Kind == ast.Unique && unique.Name == "" && slices.ContainsFunc(all, func(other *ast.Constraint) bool {
		return slices.Equal(ast.Names(other.Columns), ast.Names(unique.Columns)) &&
			(other.Kind == ast.PrimaryKey || other.Kind == ast.Unique && slices.Contains(earlier, other))
	})
}

func setOnCommit(relation *catalog.Relation, action string) error {
	if action != "" && !names.IsTemporary(relation.Schema) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "ON COMMIT can only be used on temporary tables")
	}
	relation.OnCommit = action
	return nil
}

// checkTableOptions lets pass the storage parameters that only tune PostgreSQL's heap.
func checkTableOptions(options []ast.Option) error {
	for _, option := range options {
		if option.Name == "fillfactor" || strings.HasPrefix(option.Name, "autovacuum_") || option.Name == "oids" && option.Value == "false" {
			continue
		}
		err := sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized parameter %q", option.Name).At(option.Offset())
		if slices.Contains(streamOptions, option.Name) || slices.Contains(measureOptions, option.Name) {
			return err.WithHint("That is an option of streams: use CREATE STREAM.")
		}
		if isTimescaleOption(option) {
			return err.WithHint("Make the table a hypertable first, with create_hypertable.")
		}
		return err
	}
	return nil
}

// columnCollations are the names that a column's COLLATE takes. The last two matter to its unique keys, and to the MySQL dialect.
var columnCollations = map[string]types.Collation{"C": types.Bytewise, "POSIX": types.Bytewise, "ucs_basic": types.Bytewise,
	"utf8mb4_general_ci": types.Caseless, "utf8mb4_bin": types.Padded}

var serialTypes = map[string]types.Type{
	"smallserial": types.Int2, "serial2": types.Int2, "serial": types.Int4, "serial4": types.Int4,
	"bigserial": types.Int8, "serial8": types.Int8,
}

// addColumn appends a column, and creates its sequence if it has one.
func (d definer) addColumn(relation *catalog.Relation, def *ast.ColumnDef) error {
	t, serial := serialTypes[def.Type.Name]
	if !serial || def.Type.Array {
		var err error
		if t, err = bind.Type(def.Type); err != nil {
			return err
		}
	}
	collation := def.MySQLCollation
	if def.Collation != nil && def.Collation.Name != "default" {
		if collation = columnCollations[def.Collation.Name]; collation == types.NoCollation {
			return sqlerr.Unsupported("collation %q", def.Collation.Name).WithHint(`Text sorts by its bytes, as in collation "C".`).At(def.Collation.Offset())
		}
	}
	if err := appendColumn(relation, catalog.Column{Name: def.Name, Type: t, NotNull: def.NotNull, Collation: collation}); err != nil {
		return err
	}
	index := len(relation.Columns) - 1
	sources := 0
	for _, given := range []bool{serial, def.Default != nil, def.Identity != nil, def.Generated != nil} {
		if given {
			sources++
		}
	}
	switch {
	case sources > 1:
		return sqlerr.New(sqlerr.SyntaxError, "multiple default values specified for column %q of table %q", def.Name, relation.Name).At(def.Offset())
	case serial || def.Identity != nil:
		return d.attachSequence(relation, index, def.Identity)
	}
	return d.setDefault(relation, index, def.Default)
}

func appendColumn(relation *catalog.Relation, column catalog.Column) error {
	switch {
	case relation.ColumnIndex(column.Name) >= 0:
		return sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", column.Name)
	case len(relation.Columns) == maxColumns:
		return sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", maxColumns)
	case column.Type.Category() == 'P' || column.Type.Is(types.Unknown) || column.Type.Elem().Is(types.Record):
		return sqlerr.New(sqlerr.InvalidTableDefinition, "column %q has pseudo-type %s", column.Name, column.Type)
	}
	relation.Columns = append(relation.Columns, column)
	return nil
}

func (d definer) setDefault(relation *catalog.Relation, index int, source *ast.SourceExpr) (err error) {
	column := &relation.Columns[index]
	if column.Default = ""; source != nil {
		column.Default, _, err = d.freezeExpr(relation, source, write.DefaultPlace(relation, index))
	}
	return err
}

// setGenerated comes after every column is added, since the expression may name later ones.
func (d definer) setGenerated(relation *catalog.Relation, def *ast.ColumnDef) error {
	if def.Generated == nil {
		return nil
	}
	index := relation.ColumnIndex(def.Name)
	relation.Columns[index].Generated = true
	if err := d.setDefault(relation, index, def.Generated); err != nil {
		return err
	}
	for i, column := range relation.Columns {
		if !column.Generated {
			continue
		}
		bound, err := write.BindText(column.Default, write.DefaultPlace(relation, i), d.BindOptions())
		if err != nil {
			return err
		}
		if !write.IsImmutable(bound.Expr) {
			return sqlerr.New(sqlerr.InvalidObjectDefinition, "generation expression is not immutable")
		}
		for _, used := range bound.Uses {
			if relation.Columns[used].Generated {
				return sqlerr.New(sqlerr.InvalidObjectDefinition, "cannot use generated column %q in column generation expression", relation.Columns[used].Name)
			}
		}
	}
	return nil
}

// appendFields gives a relation the columns of a query, the first of them renamed.
func appendFields(relation *catalog.Relation, fields []bind.Field, renamed []ast.Ident) error {
	if len(renamed) > len(fields) {
		return sqlerr.New(sqlerr.SyntaxError, "too many column names were specified")
	}
	for i, field := range fields {
		if i < len(renamed) {
			field.Name = renamed[i].Name
		}
		if err := appendColumn(relation, catalog.Column{Name: field.Name, Type: field.Type}); err != nil {
			return err
		}
	}
	return nil
}

func (d definer) createTableAs(s *ast.CreateTableAs) (string, error) {
	options := d.BindOptions()
	options.Nested, options.MySQL = true, s.MySQL
	query, err := bind.Query(s.Query, options)
	if err != nil {
		return "", err
	}
	table, err := d.newRelation(s.Name, catalog.KindTable, s.Temp, s.IfNotExists)
	if table == nil {
		return Tag(s), err
	}
	for _, err := range []error{appendFields(table, query.Fields, s.Columns), checkTableOptions(s.Options), setOnCommit(table, s.OnCommit)} {
		if err != nil {
			return "", err
		}
	}
	if err := d.create(table); err != nil || s.NoData {
		return Tag(s), err
	}
	loader, err := d.Writes().NewLoader(table, write.LoadOptions{})
	if err != nil {
		return "", err
	}
	if err := d.RunPlan(query.Plan, query.Facts, func(batch *vector.Batch) error { return loader.Write(batch, nil) }); err != nil {
		return "", err
	}
	counts, err := loader.Close()
	return fmt.Sprintf("SELECT %d", counts.Stored), err
}

func (d definer) truncate(s *ast.Truncate) error {
	var relations []*catalog.Relation
	for _, name := range s.Tables {
		relation, err := d.Names().Stored(name)
		if err != nil {
			return err
		}
		if relation.Kind != catalog.KindTable && relation.Kind != catalog.KindStream {
			return wrongKind(name.Name, ast.TableObject)
		}
		relations = append(relations, relation)
	}
	for i := 0; i < len(relations); i++ {
		if err := d.checkHolds(relations[i], catalog.Truncate); err != nil {
			return err
		}
		for _, reference := range write.ReferencesTo(d.snapshot(), relations[i].ID) {
			child := reference.Child
			switch {
			case slices.Contains(relations, child):
			case s.Cascade:
				d.notify("truncate cascades to table %q", child.Name)
				relations = append(relations, child)
			default:
				return sqlerr.New(sqlerr.FeatureNotSupported, "cannot truncate a table referenced in a foreign key constraint").
					WithDetail("Table %q references %q.", child.Name, relations[i].Name).
					WithHint("Truncate table %q at the same time, or use TRUNCATE ... CASCADE.", child.Name)
			}
			d.Writes().VerifyAtCommit(child)
		}
	}
	for _, relation := range relations {
		if err := d.Writes().LockAll(relation); err != nil {
			return err
		}
		if err := d.truncateRollups(relation, s.Cascade); err != nil {
			return err
		}
		if err := d.Txn().Truncate(relation); err != nil {
			return err
		}
		for _, sequence := range d.ownedSequences(relation) {
			if !s.RestartIdentity {
				break
			} else if err := d.Rights().CheckOwns(sequence); err != nil {
				return err
			}
			if err := d.restart(sequence, sequence.Counter.Start); err != nil {
				return err
			}
		}
	}
	return nil
}
