package ast

// Alter is ALTER of any kind of object but a role.
// The parser takes any action after any kind; the statement layer checks that they fit.
type Alter struct {
	Span
	Kind     ObjectKind
	Name     Name
	IfExists bool
	Actions  []AlterAction
}

// AlterAction is one change: a pointer to one of the types in this file.
type AlterAction interface {
	Node
	isAlterAction()
}

// AddColumn is ADD COLUMN, with the constraints written on the column.
type AddColumn struct {
	Pos
	Column      *ColumnDef
	Constraints []*Constraint
	IfNotExists bool
}

// DropColumn is DROP COLUMN.
type DropColumn struct {
	Pos
	Column            Ident
	IfExists, Cascade bool
}

// SetColumnType is ALTER COLUMN TYPE.
type SetColumnType struct {
	Pos
	Column Ident
	Type   *TypeName
	Using  *SourceExpr
}

// SetColumnDefault is ALTER COLUMN SET DEFAULT, or DROP DEFAULT if Default is nil.
type SetColumnDefault struct {
	Pos
	Column  Ident
	Default *SourceExpr
}

// SetColumnNotNull is ALTER COLUMN SET NOT NULL or DROP NOT NULL.
type SetColumnNotNull struct {
	Pos
	Column  Ident
	NotNull bool
}

// SetColumnIdentity is ALTER COLUMN ADD GENERATED, or DROP IDENTITY if Identity is nil.
type SetColumnIdentity struct {
	Pos
	Column   Ident
	Identity *Identity
	IfExists bool
}

// Tune is an action that leaves nothing for us to do, such as CLUSTER ON. It may name a column or a constraint.
type Tune struct {
	Pos
	Column, Constraint Ident
}

// AddConstraint is ADD CONSTRAINT.
type AddConstraint struct {
	Pos
	Constraint *Constraint
}

// DropConstraint is DROP CONSTRAINT.
type DropConstraint struct {
	Pos
	Name              Ident
	IfExists, Cascade bool
}

// Rename is RENAME TO.
type Rename struct {
	Pos
	To Ident
}

// RenameColumn is RENAME COLUMN.
type RenameColumn struct {
	Pos
	From, To Ident
}

// RenameConstraint is RENAME CONSTRAINT.
type RenameConstraint struct {
	Pos
	From, To Ident
}

// SetSchema is SET SCHEMA.
type SetSchema struct {
	Pos
	Schema Ident
}

// SetOwner is OWNER TO. Owner is empty for CURRENT_USER and its kin.
type SetOwner struct {
	Pos
	Owner Ident
}

// SetOptions is SET (options), or with Reset, RESET (names).
type SetOptions struct {
	Pos
	Options []Option
	Reset   bool
}

// SetSequenceOptions is the body of ALTER SEQUENCE.
type SetSequenceOptions struct {
	Pos
	Options SequenceOptions
}

// Expect is EXPECT NOTHING or EXPECT READINGS [WHERE condition] [DAILY | WEEKLY] FROM time [UNTIL time].
type Expect struct {
	Pos
	Readings bool
	Where    *SourceExpr
	// Recurs is "DAILY", "WEEKLY" or empty.
	Recurs      string
	From, Until Expr
}

// Renew is ALTER PRODUCER's RENEW.
type Renew struct{ Pos }

func (*AddColumn) isAlterAction()          {}
func (*DropColumn) isAlterAction()         {}
func (*SetColumnType) isAlterAction()      {}
func (*SetColumnDefault) isAlterAction()   {}
func (*SetColumnNotNull) isAlterAction()   {}
func (*SetColumnIdentity) isAlterAction()  {}
func (*Tune) isAlterAction()               {}
func (*AddConstraint) isAlterAction()      {}
func (*DropConstraint) isAlterAction()     {}
func (*Rename) isAlterAction()             {}
func (*RenameColumn) isAlterAction()       {}
func (*RenameConstraint) isAlterAction()   {}
func (*SetSchema) isAlterAction()          {}
func (*SetOwner) isAlterAction()           {}
func (*SetOptions) isAlterAction()         {}
func (*SetSequenceOptions) isAlterAction() {}
func (*Expect) isAlterAction()             {}
func (*Renew) isAlterAction()              {}
