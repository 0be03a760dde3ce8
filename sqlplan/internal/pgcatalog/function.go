package pgcatalog

import (
	"fmt"
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// functionBody computes a value from the catalog.
type functionBody = func(s *scope, args []types.Value) (types.Value, error)

func defineFunction(name string, result types.Type, body functionBody, params ...types.Type) *builtin.Function {
	return builtin.Define(name, result, func(c *builtin.Call, args []types.Value) (types.Value, error) {
		conn, _ := c.Env.Session.(Connection)
		s, _ := c.Memo.(*scope)
		if s == nil || s.env != c.Env || !s.portable && s.whole != conn.Snapshot() {
			var err error
			if s, err = scopeOf(c.Env); err != nil {
				return null, err
			}
			c.Memo = s
		}
		return body(s, args)
	}, params...).AsStable(builtin.UsesSession).WithShortTexts()
}

// defineLookup defines a function that cannot fail, once for each list of parameters.
func defineLookup(name string, result types.Type, body func(*scope, []types.Value) types.Value, overloads ...[]types.Type) {
	for _, params := range overloads {
		defineFunction(name, result, func(s *scope, args []types.Value) (types.Value, error) { return body(s, args), nil }, params...)
	}
}

func of(params ...types.Type) []types.Type { return params }

func init() {
	defineDefinitions()
	defineVisibility()
	defineDescriptions()
	defineServerFacts()
	for _, t := range of(types.RegClass, types.RegType, types.RegProc, types.RegProcedure, types.RegSchema, types.RegRole) {
		defineFunction("to_"+t.Name(), t, func(s *scope, args []types.Value) (types.Value, error) {
			id, err := s.objectID(t, args[0].Str())
			if sqlerr.Is(err, sqlerr.SyntaxError) || sqlerr.Is(err, sqlerr.InvalidName) {
				return null, err
			}
			return when(err == nil, number(id)), nil
		}, types.Text)
	}
}

// isPretty reads the optional last argument of the pg_get functions.
func isPretty(args []types.Value) bool { return len(args) > 1 && args[len(args)-1].Bool() }

func defineDefinitions() {
	oid, oidPretty := of(types.OID), of(types.OID, types.Bool)
	builtin.Define("format_type", types.Text, formatType, types.OID, types.Int4).WithNulls()
	// The catalog holds expressions as SQL already.
	defineLookup("pg_get_expr", types.Text, func(_ *scope, args []types.Value) types.Value { return args[0] },
		of(types.NodeTree, types.OID), of(types.NodeTree, types.OID, types.Bool))
	defineLookup("pg_get_indexdef", types.Text, getIndexDefinition, oid, of(types.OID, types.Int4, types.Bool))
	defineLookup("pg_get_constraintdef", types.Text, getConstraintDefinition, oid, oidPretty)
	for _, params := range [][]types.Type{oid, oidPretty, of(types.OID, types.Int4), of(types.Text), of(types.Text, types.Bool)} {
		defineFunction("pg_get_viewdef", types.Text, getViewDefinition, params...)
	}
	defineFunction("pg_get_serial_sequence", types.Text, getSerialSequence, types.Text, types.Text)
	defineLookup("pg_get_userbyid", types.Name, func(s *scope, args []types.Value) types.Value {
		found, ok := s.role(idOf(args[0]))
		return text(either(ok, found.name, fmt.Sprintf("unknown (OID=%d)", args[0].Int())))
	}, oid)
	ofFunction := func(name string, describe func(*builtin.Function) string) {
		defineLookup(name, types.Text, func(_ *scope, args []types.Value) types.Value {
			if function := functionByID(idOf(args[0])); function != nil {
				return text(describe(function))
			}
			return null
		}, oid)
	}
	ofFunction("pg_get_function_arguments", functionArguments)
	ofFunction("pg_get_function_identity_arguments", functionArguments)
	ofFunction("pg_get_function_result", functionResult)

	// These describe kinds of object that we don't have, so no id is that of one.
	noSuchObject := func(*scope, []types.Value) types.Value { return null }
	defineLookup("pg_get_triggerdef", types.Text, noSuchObject, oid, oidPretty)
	for _, name := range []string{"partkeydef", "partition_constraintdef", "statisticsobjdef", "statisticsobjdef_columns", "function_sqlbody"} {
		defineLookup("pg_get_"+name, types.Text, noSuchObject, oid)
	}
	defineLookup("pg_get_ruledef", types.Text, func(s *scope, args []types.Value) types.Value {
		if view := s.relation(idOf(args[0])); view != nil && view.Query != "" {
			return text(`CREATE RULE "_RETURN" AS ON SELECT TO ` + fullName(view) + " DO INSTEAD " + view.Query + ";")
		}
		return null
	}, oid, oidPretty)
	noRows := func(*builtin.Call, []types.Value, func([]types.Value) error) error { return nil }
	builtin.DefineSet("pg_options_to_table", types.Record, optionRows, types.Text.Info().Array).
		WithColumns(builtin.Column{Name: "option_name", Type: types.Text}, builtin.Column{Name: "option_value", Type: types.Text})
	defineLookup("acldefault", types.ACLItem.Info().Array, defaultACL, of(types.Char, types.OID))
	builtin.DefineSet("pg_partition_ancestors", types.RegClass, noRows, types.RegClass).
		WithColumns(builtin.Column{Name: "relid", Type: types.RegClass})
}

func optionRows(_ *builtin.Call, args []types.Value, emit func([]types.Value) error) error {
	for _, option := range args[0].Object().(*types.Array).Values {
		if option.IsNull() {
			continue
		}
		name, value, hasValue := strings.Cut(option.Str(), "=")
		if err := emit([]types.Value{text(name), when(hasValue, text(value))}); err != nil {
			return err
		}
	}
	return nil
}

// defaultPrivileges has, by PostgreSQL's letter for a kind of object, what everyone may do with one and what its owner may.
var defaultPrivileges = map[string][2]string{"r": {"", "arwdDxt"}, "s": {"", "rwU"}, "n": {"", "UC"}, "d": {"Tc", "CTc"}, "f": {"X", "X"},
	"l": {"U", "U"}, "T": {"U", "U"}, "L": {"", "rw"}, "t": {"", "C"}, "F": {"", "U"}, "S": {"", "U"}}

func defaultACL(s *scope, args []types.Value) types.Value {
	owner, _ := s.role(idOf(args[1]))
	var items []types.Value
	for i, privileges := range defaultPrivileges[args[0].Str()] {
		if privileges != "" {
			items = append(items, text(either(i == 0, "", owner.name)+"="+privileges+"/"+owner.name))
		}
	}
	return array(types.ACLItem, items)
}

func formatType(_ *builtin.Call, args []types.Value) (types.Value, error) {
	t, known := types.ByOID(uint32(args[0].Int()))
	switch {
	case args[0].IsNull():
		return null, nil
	case !known:
		return text(either(t.OID == 0, "-", "???")), nil
	case args[1].IsNull():
	case args[1].Int() >= 0:
		t = t.WithTypmod(int32(args[1].Int()))
	case t.Is(types.BPChar) || t.Elem().Is(types.BPChar):
		// Plain "character" would mean character(1).
		return text(either(t.IsArray(), "bpchar[]", "bpchar")), nil
	}
	return text(t.String()), nil
}

func getIndexDefinition(s *scope, args []types.Value) types.Value {
	c, ok := s.class(idOf(args[0]))
	switch {
	case !ok || c.index == nil:
		return null
	case len(args) == 1 || args[1].Int() == 0:
		return text(s.indexDefinition(c, isPretty(args)))
	case args[1].Int() < 0 || args[1].Int() > int64(len(c.index.Columns)):
		return text("")
	}
	return text(ast.QuoteIdent(c.columns()[args[1].Int()-1].Name))
}

func getConstraintDefinition(s *scope, args []types.Value) types.Value {
	if relation, c := s.constraint(idOf(args[0])); relation != nil {
		return text(s.constraintDefinition(relation, c, isPretty(args)))
	}
	return null
}

// relationArgument takes a name, which must be right, or an id. It returns nil for an index or a wrong id.
func (s *scope) relationArgument(arg types.Value) (*catalog.Relation, error) {
	if arg.Rep() == types.RepInt {
		return s.relation(idOf(arg)), nil
	}
	id, err := s.objectID(types.RegClass, arg.Str())
	return s.relation(id), err
}

func getViewDefinition(s *scope, args []types.Value) (types.Value, error) {
	view, err := s.relationArgument(args[0])
	if view == nil {
		return null, err
	}
	return viewDefinition(view), nil
}

// sequenceOf returns the sequence that a column owns, or nil.
func (s *scope) sequenceOf(table *catalog.Relation, column int) *catalog.Relation {
	for _, relation := range s.snapshot.Tagged(catalog.RefersTo(table.ID)) {
		if counter := relation.Counter; counter != nil && counter.Owner == table.ID && counter.OwnerColumn == column {
			return relation
		}
	}
	return nil
}

func getSerialSequence(s *scope, args []types.Value) (types.Value, error) {
	table, err := s.relationArgument(args[0])
	if table == nil {
		return null, err
	}
	column := table.ColumnIndex(args[1].Str())
	if column < 0 {
		return null, sqlerr.New(sqlerr.UndefinedColumn, `column "%s" of relation "%s" does not exist`, args[1].Str(), table.Name)
	}
	if sequence := s.sequenceOf(table, column); sequence != nil {
		return text(fullName(sequence)), nil
	}
	return null, nil
}

func defineVisibility() {
	oid := of(types.OID)
	defineLookup("pg_table_is_visible", types.Bool, func(s *scope, args []types.Value) types.Value {
		c, ok := s.class(idOf(args[0]))
		return when(ok, flag(ok && s.visible(c)))
	}, oid)
	defineLookup("pg_function_is_visible", types.Bool, func(s *scope, args []types.Value) types.Value {
		function := functionByID(idOf(args[0]))
		return when(function != nil, flag(function != nil && slices.Contains(s.searchPath(), schemaOf(function))))
	}, oid)
	// All objects of these kinds are in pg_catalog, which is always searched.
	for _, kind := range []string{"type", "operator", "opclass", "collation", "conversion", "statistics_obj", "ts_config"} {
		defineLookup("pg_"+kind+"_is_visible", types.Bool, func(*scope, []types.Value) types.Value { return flag(true) }, oid)
	}
	defineLookup("pg_my_temp_schema", types.OID, func(s *scope, _ []types.Value) types.Value {
		return number(s.schemaID(s.conn.TempSchema()))
	}, of())
	defineLookup("pg_is_other_temp_schema", types.Bool, func(s *scope, args []types.Value) types.Value {
		schema, ok := lists.Find(s.snapshot.Schemas(), func(schema archive.Schema) bool { return schema.ID == idOf(args[0]) })
		return flag(ok && !s.shows(schema.Name))
	}, oid)
}

func defineDescriptions() {
	defineLookup("obj_description", types.Text, func(s *scope, args []types.Value) types.Value {
		in := func(catalogName string) bool { return len(args) == 1 || args[1].Str() == catalogName }
		if relation := s.relation(idOf(args[0])); relation != nil && in("pg_class") {
			return textOrNull(relation.Comment)
		}
		if c, ok := s.class(idOf(args[0])); ok && c.index != nil && !isConstraint(*c.index) && in("pg_class") {
			return textOrNull(c.index.Comment)
		}
		if relation, c := s.constraint(idOf(args[0])); relation != nil && in("pg_constraint") {
			return textOrNull(c.comment)
		}
		for _, schema := range s.schemas() {
			if schema.ID == idOf(args[0]) && in("pg_namespace") {
				return textOrNull(schema.Comment)
			}
		}
		return null
	}, of(types.OID), of(types.OID, types.Name))
	defineLookup("col_description", types.Text, func(s *scope, args []types.Value) types.Value {
		relation, column := s.relation(idOf(args[0])), args[1].Int()
		switch {
		case relation == nil || column < 0 || column > int64(len(relation.Columns)):
			return null
		case column == 0:
			return textOrNull(relation.Comment)
		}
		return textOrNull(relation.Columns[column-1].Comment)
	}, of(types.OID, types.Int4))
	// Databases and roles take no comments.
	defineLookup("shobj_description", types.Text, func(*scope, []types.Value) types.Value { return null }, of(types.OID, types.Name))
}

func defineServerFacts() {
	defineLookup("pg_encoding_to_char", types.Name, func(_ *scope, args []types.Value) types.Value {
		return text(either(args[0].Int() == utf8Encoding, "UTF8", ""))
	}, of(types.Int4))
	defineLookup("pg_char_to_encoding", types.Int4, func(_ *scope, args []types.Value) types.Value {
		return number(either(strings.EqualFold(strings.ReplaceAll(args[0].Str(), "-", ""), "UTF8"), utf8Encoding, -1))
	}, of(types.Name))
	constant := func(name string, result types.Type, value types.Value, params ...types.Type) {
		defineLookup(name, result, func(*scope, []types.Value) types.Value { return value }, params)
	}
	constant("getdatabaseencoding", types.Name, text("UTF8"))
	constant("pg_client_encoding", types.Name, text("UTF8"))
	constant("pg_is_in_recovery", types.Bool, flag(false))
	constant("pg_tablespace_location", types.Text, text(""), types.OID)
	constant("pg_relation_is_publishable", types.Bool, flag(false), types.RegClass)
	builtin.DefineSet("pg_get_keywords", types.Record, keywordRows).WithColumns(
		builtin.Column{Name: "word", Type: types.Text}, builtin.Column{Name: "catcode", Type: types.Char},
		builtin.Column{Name: "catdesc", Type: types.Text})
}

// keywordRows lists the words that need quotes as names. Our grammar sets no other word apart.
func keywordRows(_ *builtin.Call, _ []types.Value, emit func([]types.Value) error) error {
	classes := map[ast.WordClass][2]string{
		ast.ColumnWord:   {"C", "unreserved (cannot be function or type name)"},
		ast.FunctionWord: {"T", "reserved (can be function or type name)"},
		ast.Reserved:     {"R", "reserved"},
	}
	for _, word := range ast.Keywords() {
		class := classes[ast.ClassOf(word)]
		if err := emit([]types.Value{text(word), text(class[0]), text(class[1])}); err != nil {
			return err
		}
	}
	return nil
}
