package ast

import (
	"strings"

	"lacuna/internal/types"
)

// ObjectKind is a kind of catalog object, spelled as in SQL and in command tags.
type ObjectKind string

// The kinds of object.
const (
	TableObject           ObjectKind = "TABLE"
	StreamObject          ObjectKind = "STREAM"
	ViewObject            ObjectKind = "VIEW"
	IndexObject           ObjectKind = "INDEX"
	SequenceObject        ObjectKind = "SEQUENCE"
	SchemaObject          ObjectKind = "SCHEMA"
	ProducerObject        ObjectKind = "PRODUCER"
	ContinuousQueryObject ObjectKind = "CONTINUOUS QUERY"
	AlertObject           ObjectKind = "ALERT"
	ReceiverObject        ObjectKind = "RECEIVER"
	RoleObject            ObjectKind = "ROLE"       // also USER
	ColumnObject          ObjectKind = "COLUMN"     // only in Comment
	ConstraintObject      ObjectKind = "CONSTRAINT" // only in Comment
	DatabaseObject        ObjectKind = "DATABASE"   // only in Grant
)

// WithArticle returns the kind as a sentence has it: "a table", "an alert".
func (k ObjectKind) WithArticle() string {
	if k == AlertObject || k == IndexObject {
		return "an " + strings.ToLower(string(k))
	}
	return "a " + strings.ToLower(string(k))
}

// CreateTable is CREATE TABLE or, with Stream, CREATE STREAM.
type CreateTable struct {
	Span
	Name                      Name
	Stream, Temp, IfNotExists bool
	Columns                   []*ColumnDef
	// Constraints holds those written on columns too, in the order of the text.
	Constraints []*Constraint
	Options     []Option
	OnCommit    string // "", "DROP" or "DELETE ROWS"
}

// CreateTableAs is CREATE TABLE AS or SELECT INTO.
type CreateTableAs struct {
	Span
	Name              Name
	Temp, IfNotExists bool
	Columns           []Ident
	Options           []Option
	OnCommit          string
	Query             *Query
	NoData            bool
}

// ColumnDef defines a column. Serial types stay in Type.
type ColumnDef struct {
	Pos
	Name      string
	Type      *TypeName
	NotNull   bool
	Default   *SourceExpr
	Identity  *Identity
	Generated *SourceExpr // GENERATED ALWAYS AS (...) STORED
	Collation *Name
	// MySQLCollation is set only by that dialect.
	MySQLCollation types.Collation
}

// Identity is GENERATED ALWAYS or BY DEFAULT AS IDENTITY.
type Identity struct {
	Always  bool
	Options SequenceOptions
}

// ConstraintKind is a kind of Constraint.
type ConstraintKind uint8

// The kinds of constraint. NOT NULL is a field of ColumnDef.
const (
	PrimaryKey ConstraintKind = iota
	Unique
	Check
	ForeignKey
)

// Constraint is a table's constraint. Only a foreign key may be deferrable.
type Constraint struct {
	Pos
	Name string // empty if none was written
	Kind ConstraintKind
	// Columns is the key. A CHECK has one only if it was written on that column.
	Columns              []Ident
	NullsNotDistinct     bool
	Check                *SourceExpr
	References           *References
	Deferrable, Deferred bool
}

// References is the target of a foreign key.
type References struct {
	Table     Name
	Columns   []Ident
	MatchFull bool
	// OnDelete and OnUpdate are "" for NO ACTION, "RESTRICT", "CASCADE", "SET NULL" or "SET DEFAULT".
	OnDelete, OnUpdate string
}

// CreateView is CREATE VIEW.
type CreateView struct {
	Span
	Name          Name
	Replace, Temp bool
	Columns       []Ident
	Query         *Query
	QueryText     string
	Options       []Option
}

// CreateContinuousQuery is CREATE CONTINUOUS QUERY name [(columns)] [WITH (options)] AS query.
type CreateContinuousQuery struct {
	Span
	Name        Name
	IfNotExists bool
	Columns     []Ident
	Options     []Option
	Query       *Query
	QueryText   string
	// Rollup is whether it must be a roll-up, as TimescaleDB's option says.
	Rollup bool
}

// CreateIndex is CREATE INDEX.
type CreateIndex struct {
	Span
	Name                Ident // absent if none was written
	Table               Name
	Unique, IfNotExists bool
	NullsNotDistinct    bool
	Method              string // empty if none was written
	Keys                []IndexKey
	Include             []Ident
	Options             []Option
	Where               *SourceExpr
}

// IndexKey is a Column or an Expr of an index.
type IndexKey struct {
	Pos
	Column string
	Expr   *SourceExpr
	Desc   bool
	Nulls  NullsOrder
}

// CreateSchema is CREATE SCHEMA.
type CreateSchema struct {
	Span
	Name        Ident
	IfNotExists bool
	// Owner is nil without AUTHORIZATION.
	Owner *Ident
}

// CreateSequence is CREATE SEQUENCE.
type CreateSequence struct {
	Span
	Name              Name
	Temp, IfNotExists bool
	Options           SequenceOptions
}

// SequenceOptions are those of a sequence or an identity column. A nil field was not given.
type SequenceOptions struct {
	Type                              *TypeName
	Increment, Min, Max, Start, Cache *int64
	NoMin, NoMax                      bool
	Cycle                             *bool
	Restart                           bool
	RestartWith                       *int64
	// OwnedBy is [schema,] table, column; or the one word "none".
	OwnedBy []string
	// Name is SEQUENCE NAME, which only an identity column takes.
	Name *Name
}

// CreateExtension is CREATE EXTENSION.
type CreateExtension struct {
	Span
	Name Ident
}

// CreateProducer is CREATE PRODUCER.
type CreateProducer struct {
	Span
	Name        Ident
	IfNotExists bool
	Stream      Name
	Where       *SourceExpr
	Options     []Option
}

// Drop is DROP of any kind of object. Schemas, producers and roles have no Schema in their Names.
type Drop struct {
	Span
	Kind              ObjectKind
	Names             []Name
	IfExists, Cascade bool
}

// Truncate is TRUNCATE.
type Truncate struct {
	Span
	Tables                   []Name
	RestartIdentity, Cascade bool
}

// Comment is COMMENT ON. For a column or a constraint, Object is the relation and Member the name in it.
type Comment struct {
	Span
	Kind   ObjectKind
	Object Name
	Member string
	// Comment is empty for IS NULL; PostgreSQL takes both as removal.
	Comment string
}

// CreateRole is CREATE ROLE or CREATE USER; the second implies the option login = true.
type CreateRole struct {
	Span
	Name Ident
	// Options are password (no value for PASSWORD NULL), valid_until, connection_limit, in_role (a
	// List), and flags with the value "true" or "false": superuser, login, createdb, createrole,
	// inherit, replication, bypassrls.
	Options []Option
}

// AlterRole is ALTER ROLE or ALTER USER. Name is empty for CURRENT_USER and its kin.
type AlterRole struct {
	Span
	Name    Ident
	Options []Option // as in CreateRole
}

// GrantRole is GRANT roles TO users, or REVOKE roles FROM users.
type GrantRole struct {
	Span
	Revoke bool
	Roles  []Ident
	Users  []Ident
}

// GrantScope is how a Grant names its objects.
type GrantScope uint8

// With any scope but NamedObjects, the statement names schemas.
const (
	NamedObjects GrantScope = iota
	AllInSchema
	// FutureInSchema is ALTER DEFAULT PRIVILEGES.
	FutureInSchema
)

// Grant is GRANT or REVOKE of privileges. A role's name is empty for CURRENT_USER and its kin.
type Grant struct {
	Span
	Revoke bool
	// Privileges is nil for ALL.
	Privileges []Ident
	Kind       ObjectKind
	Scope      GrantScope
	Objects    []Name
	// Creators are the roles of FOR ROLE.
	Grantees, Creators []Ident
}

// Owned is DROP OWNED BY roles, or REASSIGN OWNED BY roles TO another.
type Owned struct {
	Span
	Roles             []Ident
	Reassign, Cascade bool
	To                Ident
}
