package types

import "time"

// Style is the part of a connection's state that shapes text forms.
type Style struct {
	Zone *time.Location
	// Now is what the input 'now' means.
	Now              time.Time
	ExtraFloatDigits int
	Notation
	// Names resolves regclass and its kin. It is nil where there is no catalog.
	Names ObjectNames
	// Allow, if set, is told now and then how many bytes a large value has taken while it is read. Its error ends the reading.
	Allow func(bytes int64) error
}

// Notation is DateStyle, IntervalStyle and bytea_output. Its zero value is their defaults.
type Notation struct {
	Dates DateFormat
	// Order settles input such as 03/04/05.
	Order       DateOrder
	Intervals   IntervalFormat
	EscapeBytea bool
}

// DateFormat is how dates and timestamps print.
type DateFormat uint8

// The formats, which print a date as 1997-12-17, 12/17/1997, 12-17-1997 and 17.12.1997.
const (
	DatesISO DateFormat = iota
	DatesSQL
	DatesPostgres
	DatesGerman
)

// DateOrder is the order of month, day and year.
type DateOrder uint8

// The orders.
const (
	MDY DateOrder = iota
	DMY
	YMD
)

// IntervalFormat is how intervals print.
type IntervalFormat uint8

// The formats, which print one interval as 1 day 02:00:00, @ 1 day 2 hours, 1 2:00:00 and P1DT2H.
const (
	IntervalsPostgres IntervalFormat = iota
	IntervalsVerbose
	IntervalsStandard
	IntervalsISO
)

// Portable returns s with the default notation, whose text reads back the same under every other.
func (s *Style) Portable() *Style {
	if s.notation() == (Notation{}) {
		return s
	}
	portable := *s
	portable.Notation = Notation{}
	return &portable
}

func (s *Style) notation() Notation {
	if s == nil {
		return Notation{}
	}
	return s.Notation
}

// ObjectNames maps between object ids and names, for the reg* type t.
type ObjectNames interface {
	ObjectName(t Type, oid uint32) (name string, ok bool)
	ObjectID(t Type, name string) (uint32, error)
}

// DefaultStyle returns PostgreSQL's default settings, in UTC.
func DefaultStyle() *Style { return &Style{Zone: time.UTC, Now: time.Now(), ExtraFloatDigits: 1} }
