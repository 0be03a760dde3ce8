package pgcatalog

import (
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/access"
)

// holder returns what a user may do to an object, whether it may grant that, and whether the object exists.
type holder = func(s *scope, user access.Rights, object types.Value) (held catalog.Privileges, owns, found bool, err error)

// The privileges that every user has, on objects that take no grants.
const everyones catalog.Privileges = 1 << 15

func init() {
	tables, sequences := privilegesOf(access.OnTables), privilegesOf(access.OnSequences)
	definePrivilege("has_table_privilege", tables, holdsOnRelation)
	definePrivilege("has_any_column_privilege", tables, holdsOnRelation)
	definePrivilege("has_column_privilege", tables, holdsOnRelation, types.Text)
	definePrivilege("has_column_privilege", tables, holdsOnRelation, types.Int2)
	definePrivilege("has_sequence_privilege", sequences, holdsOnRelation)
	definePrivilege("has_schema_privilege", privilegesOf(access.OnSchemas), holdsOnSchema)
	definePrivilege("has_function_privilege", privileges{"EXECUTE": everyones}, holdsOnOther(types.RegProcedure))
	definePrivilege("has_type_privilege", privileges{"USAGE": everyones}, holdsOnOther(types.RegType))
	definePrivilege("has_database_privilege", privileges{"CONNECT": everyones, "TEMP": everyones, "TEMPORARY": everyones, "CREATE": catalog.Create}, holdsOnOther(types.Name))
	for _, target := range []types.Type{types.Name, types.OID} {
		defineForUser("pg_has_role", []types.Type{target, types.Text}, func(s *scope, user role, args []types.Value) (types.Value, error) {
			wanted, found, err := s.roleArgument(args[0])
			if err != nil || !found {
				return null, err
			}
			member := user.Has(access.Admin) || user.Is(wanted.ID)
			return privileges{"USAGE": everyones, "MEMBER": everyones}.anyHeld(either(member, everyones, 0), user.Has(access.Admin), args[1].Str())
		})
	}
}

// privileges holds those of a kind of object, by name.
type privileges map[string]catalog.Privileges

func privilegesOf(all catalog.Privileges) privileges {
	known := privileges{}
	for word := range access.Words(all) {
		known[word] = access.Privilege(word)
	}
	return known
}

// definePrivilege defines a function of an object, by name or by id, then any more arguments, then privileges.
func definePrivilege(name string, known privileges, holds holder, more ...types.Type) {
	for _, object := range []types.Type{types.Text, types.OID} {
		params := slices.Concat([]types.Type{object}, more, []types.Type{types.Text})
		defineForUser(name, params, func(s *scope, user role, args []types.Value) (types.Value, error) {
			held, owns, found, err := holds(s, access.Rights{User: user.User, Declared: s.rights.Declared, Temp: either(user.ID == s.rights.ID, s.rights.Temp, "")}, args[0])
			if !found {
				return null, err
			}
			return known.anyHeld(held, owns, args[len(args)-1].Str())
		})
	}
}

// unhidden is the scope in which every object is found.
func (s *scope) unhidden() *scope {
	if s.snapshot == s.whole {
		return s
	}
	return &scope{conn: s.conn, rights: s.rights, snapshot: s.whole, whole: s.whole, env: s.env}
}

func holdsOnRelation(s *scope, user access.Rights, object types.Value) (held catalog.Privileges, owns, found bool, err error) {
	id := idOf(object)
	if object.Rep() != types.RepInt {
		id, err = s.objectID(types.RegClass, object.Str())
	}
	c, found := s.unhidden().class(id)
	if err != nil || !found {
		return 0, false, false, err
	}
	return user.On(c.relation) | either(IsSchema(c.relation.Schema), catalog.Select, 0), user.Owns(c.relation), true, nil
}

func holdsOnSchema(s *scope, user access.Rights, object types.Value) (held catalog.Privileges, owns, found bool, err error) {
	id := idOf(object)
	if object.Rep() != types.RepInt {
		id, err = s.requireSchema(object.Str())
	}
	schema, found := lists.Find(s.unhidden().schemas(), func(schema archive.Schema) bool { return schema.ID == id })
	return user.OnSchema(schema.Name) | either(IsSchema(schema.Name), catalog.Usage, 0), user.OwnsSchema(schema.Name), found, err
}

func holdsOnOther(kind types.Type) holder {
	return func(s *scope, user access.Rights, object types.Value) (held catalog.Privileges, owns, found bool, err error) {
		found, err = s.exists(kind, object)
		return everyones | either(user.Has(access.Admin), catalog.Create, 0), user.Has(access.Admin), found, err
	}
}

// exists takes an object's name, which must be right, or its id. Every database name is this database's.
func (s *scope) exists(kind types.Type, object types.Value) (bool, error) {
	var err error
	switch {
	case kind.Is(types.Name):
	case object.Rep() == types.RepInt:
		_, found := s.objectName(kind, idOf(object))
		return found, nil
	default:
		_, err = s.objectID(kind, object.Str())
	}
	return err == nil, err
}

// defineForUser defines a function of the current user, and its overloads that take a user first.
func defineForUser(name string, params []types.Type, body func(*scope, role, []types.Value) (types.Value, error)) {
	defineFunction(name, types.Bool, func(s *scope, args []types.Value) (types.Value, error) {
		user, err := s.requireRole(s.conn.User())
		if err != nil {
			return null, err
		}
		return body(s, user, args)
	}, params...)
	for _, userType := range []types.Type{types.Name, types.OID} {
		defineFunction(name, types.Bool, func(s *scope, args []types.Value) (types.Value, error) {
			user, _, err := s.roleArgument(args[0])
			if err != nil {
				return null, err
			}
			return body(s, user, args[1:])
		}, slices.Concat([]types.Type{userType}, params)...)
	}
}

func (s *scope) roleArgument(arg types.Value) (role, bool, error) {
	if arg.Rep() == types.RepInt {
		found, ok := s.role(idOf(arg))
		return found, ok, nil
	}
	if arg.Str() == "public" {
		return role{}, true, nil
	}
	found, err := s.requireRole(arg.Str())
	return found, err == nil, err
}

// anyHeld reports whether any of a list of privileges is held. Only an owner has the option to grant one.
func (known privileges) anyHeld(held catalog.Privileges, owns bool, list string) (types.Value, error) {
	found := false
	for written := range strings.SplitSeq(list, ",") {
		written = strings.TrimSpace(written)
		name, option, _ := strings.Cut(strings.ToUpper(written), " WITH ")
		needed, ok := known[name]
		if !ok || option != "" && option != "GRANT OPTION" && option != "ADMIN OPTION" {
			return null, sqlerr.New(sqlerr.InvalidParameterValue, `unrecognized privilege type: "%s"`, written)
		}
		found = found || held&needed != 0 && (option == "" || owns)
	}
	return flag(found), nil
}
