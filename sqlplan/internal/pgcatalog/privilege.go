package pgcatalog

import (
	"slices"
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// privileges gives the least role that has each of an object's privileges.
type privileges map[string]rank

var tablePrivileges = privileges{
	"SELECT": reader, "INSERT": writer, "UPDATE": writer, "DELETE": writer, "TRUNCATE": admin, "REFERENCES": admin, "TRIGGER": admin,
}

func init() {
	definePrivilege("has_table_privilege", types.RegClass, tablePrivileges)
	definePrivilege("has_any_column_privilege", types.RegClass, tablePrivileges)
	definePrivilege("has_column_privilege", types.RegClass, tablePrivileges, types.Text)
	definePrivilege("has_column_privilege", types.RegClass, tablePrivileges, types.Int2)
	definePrivilege("has_sequence_privilege", types.RegClass, privileges{"SELECT": reader, "USAGE": writer, "UPDATE": writer})
	definePrivilege("has_schema_privilege", types.RegSchema, privileges{"USAGE": reader, "CREATE": admin})
	definePrivilege("has_function_privilege", types.RegProcedure, privileges{"EXECUTE": reader})
	definePrivilege("has_type_privilege", types.RegType, privileges{"USAGE": reader})
	definePrivilege("has_database_privilege", types.Name, privileges{"CONNECT": reader, "TEMP": reader, "TEMPORARY": reader, "CREATE": admin})
	for _, target := range []types.Type{types.Name, types.OID} {
		defineForUser("pg_has_role", []types.Type{target, types.Text}, func(s *scope, user role, args []types.Value) (types.Value, error) {
			wanted, found, err := s.roleArgument(args[0])
			if err != nil || !found {
				return null, err
			}
			member := user.id == wanted.id || wanted.id == wanted.rank.id() && user.rank >= wanted.rank
			needed := either(member, user.rank, admin)
			return privileges{"USAGE": needed, "MEMBER": needed}.anyHeld(user, args[1].Str())
		})
	}
}

// definePrivilege defines a function of an object, by name or by id, then any more arguments, then privileges.
func definePrivilege(name string, kind types.Type, known privileges, more ...types.Type) {
	for _, object := range []types.Type{types.Text, types.OID} {
		params := slices.Concat([]types.Type{object}, more, []types.Type{types.Text})
		defineForUser(name, params, func(s *scope, user role, args []types.Value) (types.Value, error) {
			if found, err := s.exists(kind, args[0]); !found {
				return null, err
			}
			return known.anyHeld(user, args[len(args)-1].Str())
		})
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
	case kind.Is(types.RegSchema):
		_, err = s.requireSchema(object.Str())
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

// anyHeld reports whether a user has any of a list of privileges.
func (known privileges) anyHeld(user role, list string) (types.Value, error) {
	held := false
	for written := range strings.SplitSeq(list, ",") {
		written = strings.TrimSpace(written)
		name, option, _ := strings.Cut(strings.ToUpper(written), " WITH ")
		needed, ok := known[name]
		if !ok || option != "" && option != "GRANT OPTION" && option != "ADMIN OPTION" {
			return null, sqlerr.New(sqlerr.InvalidParameterValue, `unrecognized privilege type: "%s"`, written)
		}
		held = held || user.rank >= either(option == "", needed, admin)
	}
	return flag(held), nil
}
