package pgcatalog

import (
	"regexp"
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/parse"
)

// objectNames implements types.ObjectNames.
type objectNames struct{ conn Connection }

func (n objectNames) scope() *scope { return newScope(n.conn, nil) }

func (n objectNames) ObjectName(t types.Type, oid uint32) (string, bool) {
	return n.scope().objectName(t, catalog.ID(oid))
}

func (n objectNames) ObjectID(t types.Type, name string) (uint32, error) {
	id, err := n.scope().objectID(t, name)
	return uint32(id), err
}

func (s *scope) objectName(t types.Type, id catalog.ID) (string, bool) {
	switch t.Base() {
	case types.RegClass:
		if found, ok := s.class(id); ok {
			return s.shortName(found), true
		}
	case types.RegType:
		found, ok := types.ByOID(uint32(id))
		return found.String(), ok
	case types.RegSchema:
		if schema, ok := lists.Find(s.schemas(), func(schema archive.Schema) bool { return schema.ID == id }); ok {
			return ast.QuoteIdent(schema.Name), true
		}
	case types.RegRole:
		if found, ok := s.role(id); ok {
			return ast.QuoteIdent(found.name), true
		}
	case types.RegProc, types.RegProcedure:
		if function := functionByID(id); function != nil {
			name := ast.Name{Schema: function.Schema, Name: function.Name}.SQL()
			return name + either(t.Is(types.RegProc), "", "("+typeList(function.Args, ",")+")"), true
		}
	}
	return "", false
}

func (s *scope) objectID(t types.Type, name string) (catalog.ID, error) {
	switch t.Base() {
	case types.RegType:
		found, err := typeNamed(name)
		return catalog.ID(found.OID), err
	case types.RegProc, types.RegProcedure:
		return functionNamed(name, t.Is(types.RegProcedure))
	case types.RegOper, types.RegOperator:
		return 0, sqlerr.Unsupported("naming an operator as a value")
	}
	parsed, err := splitName(name)
	switch {
	case err != nil:
		return 0, err
	case t.Is(types.RegClass):
		found, err := s.requireClass(parsed)
		if err != nil {
			return 0, err
		}
		return found.id(), nil
	case parsed.Schema != "":
		return 0, errNameSyntax()
	case t.Is(types.RegSchema):
		return s.requireSchema(parsed.Name)
	}
	found, err := s.requireRole(parsed.Name)
	return found.id, err
}

func (s *scope) requireSchema(name string) (catalog.ID, error) {
	if id := s.schemaID(name); id != 0 {
		return id, nil
	}
	return 0, sqlerr.New(sqlerr.InvalidSchemaName, `schema "%s" does not exist`, name)
}

func (s *scope) requireClass(name ast.Name) (class, error) {
	if found, ok := s.classNamed(name.Schema, name.Name); ok {
		return found, nil
	}
	if name.Schema != "" && name.Schema != "pg_temp" {
		if _, err := s.requireSchema(name.Schema); err != nil {
			return class{}, err
		}
	}
	return class{}, sqlerr.New(sqlerr.UndefinedTable, `relation "%s" does not exist`, name)
}

func typeNamed(name string) (types.Type, error) {
	parsed, err := parse.TypeName(name)
	var found types.Type
	if err == nil {
		found, err = bind.Type(parsed)
	}
	if err != nil {
		// The position is in the name, not in the query.
		unplaced := sqlerr.From(err)
		unplaced.Offset = 0
		return types.Type{}, unplaced
	}
	return found, nil
}

func typeList(list []types.Type, separator string) string {
	return strings.Join(lists.Map(list, types.Type.String), separator)
}

// functionNamed resolves a name that has one overload, or a name with its argument types.
func functionNamed(written string, withArguments bool) (catalog.ID, error) {
	name, list, hasList := strings.Cut(strings.TrimSpace(written), "(")
	if withArguments && !hasList {
		return 0, sqlerr.New(sqlerr.InvalidTextRepresentation, "expected a left parenthesis")
	}
	parsed, err := splitName(either(withArguments, name, written))
	if err != nil {
		return 0, err
	}
	var args []types.Type
	for arg := range strings.FieldsFuncSeq(strings.TrimSuffix(list, ")"), func(r rune) bool { return r == ',' }) {
		found, err := typeNamed(arg)
		if err != nil {
			return 0, err
		}
		args = append(args, found)
	}
	var matches []catalog.ID
	for i, function := range functions() {
		if function.Name == parsed.Name && schemaOf(function) == either(parsed.Schema == "", pgCatalog, parsed.Schema) &&
			(!withArguments || slices.EqualFunc(function.Args, args, types.Type.Is)) {
			matches = append(matches, functionID(i))
		}
	}
	switch len(matches) {
	case 0:
		return 0, sqlerr.New(sqlerr.UndefinedFunction, `function "%s" does not exist`, written)
	case 1:
		return matches[0], nil
	}
	return 0, sqlerr.New(sqlerr.AmbiguousFunction, `more than one function named "%s"`, written)
}

func errNameSyntax() error { return sqlerr.New(sqlerr.InvalidName, "invalid name syntax") }

// splitName reads a dotted name given as a string. Unlike SQL, it needs no quotes around a keyword.
func splitName(written string) (ast.Name, error) {
	var name ast.Name
	rest := written
	for parts, more := 0, true; more; parts++ {
		var part string
		part, rest = cutNamePart(strings.TrimSpace(rest))
		rest, more = strings.CutPrefix(strings.TrimSpace(rest), ".")
		switch {
		case part == "" || !more && rest != "":
			return name, errNameSyntax()
		case parts == 3:
			return name, sqlerr.New(sqlerr.SyntaxError, "improper relation name (too many dotted names): %s", written)
		}
		name.Schema, name.Name = name.Name, types.TruncateName(part)
	}
	return name, nil
}

func init() {
	builtin.Define("parse_ident", types.ArrayOf(types.Text), parseIdent, types.Text, types.Bool).
		WithNames("str", "strict").WithDefaults(flag(true))
}

var identifier = regexp.MustCompile(`^\s*("(?:[^"]|"")+"|[A-Za-z_[:^ascii:]][\w$[:^ascii:]]*)\s*`)

func parseIdent(_ *builtin.Call, args []types.Value) (types.Value, error) {
	var parts []string
	rest, more := args[0].Str(), true
	for more {
		match := identifier.FindStringSubmatch(rest)
		if match == nil {
			break
		}
		part, _ := cutNamePart(match[1])
		parts = append(parts, part)
		rest, more = strings.CutPrefix(rest[len(match[0]):], ".")
	}
	if more || rest != "" && args[1].Bool() {
		return null, sqlerr.New(sqlerr.InvalidParameterValue, `string is not a valid identifier: "%s"`, args[0].Str())
	}
	return textArray(parts), nil
}

// cutNamePart returns an empty part if written does not begin with one.
func cutNamePart(written string) (part, rest string) {
	for strings.HasPrefix(written, `"`) {
		piece, after, closed := strings.Cut(written[1:], `"`)
		if !closed {
			return "", ""
		}
		if part, written = part+piece, after; !strings.HasPrefix(after, `"`) {
			return part, after
		}
		part += `"`
	}
	end := strings.IndexAny(written+".", ". \t\r\n")
	return strings.Map(func(r rune) rune { return either('A' <= r && r <= 'Z', r|0x20, r) }, written[:end]), written[end:]
}
