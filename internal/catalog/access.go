package catalog

// Privileges is a set of what may be done to an object. The values are stored.
type Privileges uint16

// The privileges, in the order in which PostgreSQL prints them.
const (
	Insert Privileges = 1 << iota
	Select
	Update
	Delete
	Truncate
	References
	Trigger
	Usage
	Create
)

// Access says who owns an object, and what has been granted on it. It names a role by its
// id, so that a later role of the same name gains nothing.
type Access struct {
	// Owner is empty for the role admin.
	Owner string `json:",omitempty"`
	// Grants has one element for a role, in the order of their first grants.
	Grants []Grant `json:",omitempty"`
}

// Grant is what one role has been given.
type Grant struct {
	To         string
	Privileges Privileges
}
