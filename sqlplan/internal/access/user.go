// Package access works out what a user may do: from the three roles that cover the whole
// server, from what the user owns, and from what has been granted on single objects.
package access

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
)

// The built-in roles, whose names are also their ids. Every user is in Public.
const (
	Reader = "reader"
	Writer = "writer"
	Admin  = "admin"
	Public = "public"
)

// Ranks lists the roles that cover the whole server. Each includes those before it.
var Ranks = []string{Reader, Writer, Admin}

// User is a user, or a role that only has members.
type User struct {
	Name string
	// ID tells it from an earlier one of the same name.
	ID string
	// Role is the highest of Ranks that it holds, itself or through other roles, or is empty.
	Role    string
	NoLogin bool
	// Granted has the ids of the roles that it was granted, and Groups adds those that they were.
	Granted, Groups []string
}

// Has reports whether the user holds one of Ranks.
func (u User) Has(rank string) bool { return slices.Index(Ranks, u.Role) >= slices.Index(Ranks, rank) }

// Is reports whether the user is, or is a member of, the role with an id.
func (u User) Is(id string) bool {
	if slices.Contains(Ranks, id) {
		return u.Has(id)
	}
	return id == Public || id == u.ID || slices.Contains(u.Groups, id)
}

// Require refuses a user who lacks one of Ranks.
func (u User) Require(rank string) error {
	if u.Has(rank) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for user %q", u.Name).WithDetail("This needs the role %s.", rank)
}

// Named finds a role. A user hides the built-in role of the same name.
func Named(users []User, name string) (User, bool) {
	if user, found := lists.Find(users, func(u User) bool { return u.Name == name }); found {
		return user, true
	}
	return builtIn(name)
}

// ByID finds a role.
func ByID(users []User, id string) (User, bool) {
	if user, found := lists.Find(users, func(u User) bool { return u.ID == id }); found {
		return user, true
	}
	return builtIn(id)
}

func builtIn(name string) (User, bool) {
	if !slices.Contains(Ranks, name) {
		return User{}, false
	}
	return User{Name: name, ID: name, Role: name, NoLogin: true}, true
}

// NoRole is the error for a name that finds no role.
func NoRole(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name)
}
