package pgcatalog

import (
	"cmp"
	"slices"
	"strconv"

	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

func init() {
	defineView(informationSchema, "schemata", `catalog_name name, schema_name name, schema_owner name,
		default_character_set_catalog name = null, default_character_set_schema name = null,
		default_character_set_name name = null, sql_path varchar = null`, func(s *scope, out *output) {
		for _, schema := range s.schemas() {
			out.add(text(s.database()), text(schema.Name), text(s.roleName(s.schemaAccess(schema.Name).Owner)))
		}
	})
	defineView(informationSchema, "character_sets", `character_set_catalog name = null, character_set_schema name = null,
		character_set_name name = UTF8, character_repertoire name = UCS, form_of_use name = UTF8, default_collate_catalog name,
		default_collate_schema name = pg_catalog, default_collate_name name = C`,
		func(s *scope, out *output) { out.add(text(s.database())) })
	defineView(informationSchema, "tables", tableColumns+`, table_type varchar, self_referencing_column_name name = null,
		reference_generation varchar = null, user_defined_type_catalog name = null, user_defined_type_schema name = null,
		user_defined_type_name name = null, is_insertable_into varchar, is_typed varchar = NO, commit_action varchar = null`, tableRows)
	defineView(informationSchema, "views", tableColumns+`, view_definition varchar, check_option varchar = NONE,
		is_updatable varchar = NO, is_insertable_into varchar = NO, is_trigger_updatable varchar = NO,
		is_trigger_deletable varchar = NO, is_trigger_insertable_into varchar = NO`, func(s *scope, out *output) {
		for _, view := range s.relations(catalog.KindView) {
			out.add(append(s.tableName(view), viewDefinition(view))...)
		}
	})
	defineView(informationSchema, "view_table_usage", "view_catalog name, view_schema name, view_name name, "+tableColumns,
		func(s *scope, out *output) {
			for _, view := range s.relations(catalog.KindView) {
				for _, id := range slices.Compact(slices.Sorted(slices.Values(view.DependsOn))) {
					if source := s.relation(id); source != nil {
						out.add(append(s.tableName(view), s.tableName(source)...)...)
					}
				}
			}
		})
	defineView(informationSchema, "columns", tableColumns+`, column_name name, ordinal_position int4, column_default varchar,
		is_nullable varchar, data_type varchar, character_maximum_length int4, character_octet_length int4,
		numeric_precision int4, numeric_precision_radix int4, numeric_scale int4, datetime_precision int4,
		interval_type varchar = null, interval_precision int4 = null, character_set_catalog name = null,
		character_set_schema name = null, character_set_name name = null, collation_catalog name = null,
		collation_schema name = null, collation_name name = null, domain_catalog name = null, domain_schema name = null,
		domain_name name = null, udt_catalog name, udt_schema name = pg_catalog, udt_name name, scope_catalog name = null,
		scope_schema name = null, scope_name name = null, maximum_cardinality int4 = null, dtd_identifier name,
		is_self_referencing varchar = NO, is_identity varchar, identity_generation varchar, identity_start varchar,
		identity_increment varchar, identity_maximum varchar, identity_minimum varchar, identity_cycle varchar,
		is_generated varchar, generation_expression varchar, is_updatable varchar`, columnRows)
	defineView(informationSchema, "sequences", `sequence_catalog name, sequence_schema name, sequence_name name,
		data_type varchar, numeric_precision int4, numeric_precision_radix int4 = 2, numeric_scale int4 = 0, start_value varchar,
		minimum_value varchar, maximum_value varchar, increment varchar, cycle_option varchar`, func(s *scope, out *output) {
		for _, sequence := range s.relations(catalog.KindSequence) {
			counter, t := sequence.Counter, s.sequenceType(sequence)
			if owner := s.relation(counter.Owner); owner == nil || identity(owner.Columns[counter.OwnerColumn]) == "" {
				out.add(append(s.tableName(sequence), text(t.String()), factsOf(t).precision, digits(counter.Start),
					digits(counter.Min), digits(counter.Max), digits(counter.Increment), yesNo(counter.Cycle))...)
			}
		}
	})
	for _, name := range []string{"table_privileges", "role_table_grants"} {
		defineView(informationSchema, name, "grantor name, grantee name, "+tableColumns+
			", privilege_type varchar, is_grantable varchar, with_hierarchy varchar", grantRows)
	}
	defineView(informationSchema, "table_constraints", constraintColumns+", "+tableColumns+`, constraint_type varchar,
		is_deferrable varchar, initially_deferred varchar, enforced varchar = YES, nulls_distinct varchar`,
		byConstraint(func(s *scope, out *output, table *catalog.Relation, c constraint) {
			out.add(append(slices.Concat(s.constraintName(table, c.name), s.tableName(table)),
				text(constraintWords[c.kind]), yesNo(c.reference != nil && c.reference.Deferrable),
				yesNo(c.reference != nil && c.reference.Deferred), when(c.kind == unique, yesNo(true)))...)
		}))
	defineView(informationSchema, "check_constraints", constraintColumns+", check_clause varchar",
		byConstraint(func(s *scope, out *output, table *catalog.Relation, c constraint) {
			if c.kind == check {
				out.add(append(s.constraintName(table, c.name), text("(("+c.condition+"))"))...)
			}
		}))
	defineView(informationSchema, "key_column_usage", constraintColumns+", "+tableColumns+
		", column_name name, ordinal_position int4, position_in_unique_constraint int4", byConstraint(addKeyColumns))
	defineView(informationSchema, "constraint_column_usage", tableColumns+", column_name name, "+constraintColumns,
		byConstraint(addUsedColumns))
	defineView(informationSchema, "referential_constraints", constraintColumns+`, unique_constraint_catalog name,
		unique_constraint_schema name, unique_constraint_name name, match_option varchar = NONE, update_rule varchar,
		delete_rule varchar`, byConstraint(addReference))
}

const (
	tableColumns      = "table_catalog name, table_schema name, table_name name"
	constraintColumns = "constraint_catalog name, constraint_schema name, constraint_name name"
)

func (s *scope) tableName(table *catalog.Relation) []types.Value {
	return s.constraintName(table, table.Name)
}

func (s *scope) constraintName(table *catalog.Relation, name string) []types.Value {
	return []types.Value{text(s.database()), text(table.Schema), text(name)}
}

func digits(n int64) types.Value { return text(strconv.FormatInt(n, 10)) }

func writable(relation *catalog.Relation) bool {
	return holdsRows(relation) && !IsSchema(relation.Schema)
}

func (s *scope) queryable() []*catalog.Relation {
	return s.relations(catalog.KindTable, catalog.KindStream, catalog.KindView)
}

func tableRows(s *scope, out *output) {
	for _, table := range s.queryable() {
		kind := either(isTemporary(table.Schema), "LOCAL TEMPORARY", either(holdsRows(table), "BASE TABLE", "VIEW"))
		out.add(append(s.tableName(table), text(kind), yesNo(writable(table)))...)
	}
}

func columnRows(s *scope, out *output) {
	for _, table := range s.queryable() {
		for i, column := range table.Columns {
			if column.Dropped {
				continue
			}
			facts, generation := factsOf(column.Type), map[string]string{"a": "ALWAYS", "d": "BY DEFAULT"}[identity(column)]
			isIdentity, counter := generation != "", &catalog.Counter{}
			if isIdentity {
				if sequence := s.sequenceOf(table, i); sequence != nil {
					counter = sequence.Counter
				}
			}
			out.add(append(s.tableName(table), text(column.Name), attnum(i),
				when(!column.Generated, textOrNull(s.shortened(shownDefault(column)))), yesNo(!column.NotNull),
				text(either(column.Type.IsArray(), "ARRAY", column.Type.Base().String())), facts.length, facts.octets,
				facts.precision, facts.radix, facts.scale, facts.datetimePrecision, text(s.database()), text(column.Type.Name()),
				digits(int64(i+1)), yesNo(isIdentity), textOrNull(generation), when(isIdentity, digits(counter.Start)),
				when(isIdentity, digits(counter.Increment)), when(isIdentity, digits(counter.Max)),
				when(isIdentity, digits(counter.Min)), yesNo(counter.Cycle), text(either(column.Generated, "ALWAYS", "NEVER")),
				when(column.Generated, text(column.Default)), yesNo(writable(table)))...)
		}
	}
}

func byConstraint(add func(*scope, *output, *catalog.Relation, constraint)) func(*scope, *output) {
	return func(s *scope, out *output) {
		for _, table := range s.stored() {
			for _, c := range constraintsOf(table) {
				add(s, out, table, c)
			}
		}
	}
}

func addKeyColumns(s *scope, out *output, table *catalog.Relation, c constraint) {
	if c.kind == check {
		return
	}
	for i, name := range table.ColumnNames(c.columns) {
		inParent := null
		if c.reference != nil {
			_, index := s.parentKey(c.reference)
			inParent = number(slices.Index(index.Columns, c.reference.ParentColumns[i]) + 1)
		}
		out.add(append(slices.Concat(s.constraintName(table, c.name), s.tableName(table)), text(name), number(i+1), inParent)...)
	}
}

// addUsedColumns lists, for a foreign key, the columns that it refers to.
func addUsedColumns(s *scope, out *output, table *catalog.Relation, c constraint) {
	used, columns := table, c.columns
	if c.reference != nil {
		used, columns = s.whole.RelationByID(c.reference.Parent), c.reference.ParentColumns
	}
	for _, name := range used.ColumnNames(columns) {
		out.add(slices.Concat(s.tableName(used), []types.Value{text(name)}, s.constraintName(table, c.name))...)
	}
}

func addReference(s *scope, out *output, table *catalog.Relation, c constraint) {
	if c.reference == nil {
		return
	}
	rule := func(action byte) types.Value { return text(cmp.Or(referentialActions[action], "NO ACTION")) }
	parent, index := s.parentKey(c.reference)
	out.add(append(slices.Concat(s.constraintName(table, c.name), s.constraintName(parent, index.Name)),
		rule(c.reference.OnUpdate), rule(c.reference.OnDelete))...)
}
