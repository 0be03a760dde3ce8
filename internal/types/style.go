package types

import "time"

// Style is the part of a connection's state that shapes text forms.
type Style struct {
	Zone *time.Location
	// Now is what the input 'now' means.
	Now              time.Time
	ExtraFloatDigits int
	// DayFirst is DateStyle's DMY, for input such as 03/04/2024.
	DayFirst bool
	// Names resolves regclass and its kin. It is nil where there is no catalog.
	Names ObjectNames
}

// ObjectNames maps between object ids and names, for the reg* type t.
type ObjectNames interface {
	ObjectName(t Type, oid uint32) (name string, ok bool)
	ObjectID(t Type, name string) (uint32, error)
}

// DefaultStyle returns PostgreSQL's default settings, in UTC.
func DefaultStyle() *Style { return &Style{Zone: time.UTC, Now: time.Now(), ExtraFloatDigits: 1} }
