package ast

// Expr is a value expression. An operator's node is placed at the operator, as PostgreSQL places
// its errors; Start finds where a whole expression begins.
//
// Syntax that PostgreSQL itself reads as an operator or a function is lowered the same way:
//
//	a LIKE b, NOT LIKE, ILIKE, NOT ILIKE   Operator ~~, !~~, ~~*, !~~*
//	a LIKE b ESCAPE c                      a ~~ like_escape(b, c)
//	a SIMILAR TO b [ESCAPE c]              a ~ similar_to_escape(b [, c]); !~ when negated
//	a != b                                 Operator <>
//	a AT TIME ZONE z                       timezone(z, a)
//	extract(year FROM a)                   extract('year', a)
//	substring(a FROM b FOR c)              substring(a, b, c); FOR alone gives substring(a, 1, c)
//	position(a IN b)                       position(b, a)
//	trim([BOTH|LEADING|TRAILING] a FROM b) btrim, ltrim or rtrim(b, a)
//	overlay(a PLACING b FROM c FOR d)      overlay(a, b, c, d)
//	(a, b) OVERLAPS (c, d)                 overlaps(a, b, c, d)
//	date '2026-01-01', interval '1' day    Cast of a string Literal
//	-1, -1.5                               a Literal with the sign in its Text
//
// Those calls have Schema "pg_catalog".
type Expr interface {
	Node
	isExpr()
}

// LiteralKind tells how to read a Literal's Text.
type LiteralKind uint8

// The kinds of literal.
const (
	NullLiteral    LiteralKind = iota
	BoolLiteral                // "true" or "false"
	IntegerLiteral             // digits with an optional sign, of any size
	NumericLiteral             // has a point or an exponent
	StringLiteral              // escapes are resolved; its type is unknown until bound
	BitLiteral                 // "b0101" or "x1F"
)

// Literal is a constant.
type Literal struct {
	Pos
	Kind LiteralKind
	Text string
}

// Param is $Number, counted from 1.
type Param struct {
	Pos
	Number int
}

// ColumnRef is a, t.a or s.t.a. With Star it is *, t.* or s.t.*, and Parts is the qualifier.
type ColumnRef struct {
	Pos
	Parts []string
	Star  bool
}

// Operator applies a binary operator, or a prefix one when Left is nil.
// OPERATOR(pg_catalog.+) is plain +.
type Operator struct {
	Pos
	Name        string
	Left, Right Expr
}

// And is a conjunction of two or more.
type And struct {
	Pos
	Args []Expr
}

// Or is a disjunction of two or more.
type Or struct {
	Pos
	Args []Expr
}

// Not is NOT Arg.
type Not struct {
	Pos
	Arg Expr
}

// IsTest is what an Is compares with.
type IsTest string

// The IS tests, spelled as in SQL.
const (
	IsNull    IsTest = "NULL"
	IsTrue    IsTest = "TRUE"
	IsFalse   IsTest = "FALSE"
	IsUnknown IsTest = "UNKNOWN"
)

// Is is Arg IS [NOT] NULL, TRUE, FALSE or UNKNOWN; also ISNULL and NOTNULL.
type Is struct {
	Pos
	Arg  Expr
	Test IsTest
	Not  bool
}

// IsDistinct is Left IS [NOT] DISTINCT FROM Right.
type IsDistinct struct {
	Pos
	Left, Right Expr
	Not         bool
}

// Between is Arg [NOT] BETWEEN [SYMMETRIC] Low AND High.
type Between struct {
	Pos
	Arg, Low, High Expr
	Not, Symmetric bool
}

// In is Arg [NOT] IN (List) or (Query); exactly one is set.
type In struct {
	Pos
	Arg   Expr
	List  []Expr
	Query *Query
	Not   bool
}

// Quantified is Left Operator ANY or ALL, of an Array or of a Query; exactly one is set.
type Quantified struct {
	Pos
	Left     Expr
	Operator string
	All      bool
	Array    Expr
	Query    *Query
}

// SubqueryKind tells how a Subquery becomes a value.
type SubqueryKind uint8

// The kinds of subquery.
const (
	ScalarSubquery SubqueryKind = iota // (SELECT ...)
	ExistsSubquery                     // EXISTS (SELECT ...)
	ArraySubquery                      // ARRAY(SELECT ...)
)

// Subquery is a query used as a value.
type Subquery struct {
	Pos
	Kind  SubqueryKind
	Query *Query
}

// Case is CASE [Arg] WHEN ... [ELSE Else] END.
type Case struct {
	Pos
	Arg   Expr
	Whens []When
	Else  Expr
}

// When is one arm of a Case.
type When struct {
	Pos
	Cond, Result Expr
}

// Cast is CAST(Arg AS Type), Arg::Type or a typed literal.
type Cast struct {
	Pos
	Arg  Expr
	Type *TypeName
}

// Collate is Arg COLLATE Collation.
type Collate struct {
	Pos
	Arg       Expr
	Collation Name
}

// FuncCall calls a function, an aggregate or a window function.
type FuncCall struct {
	Pos
	Schema string
	Name   string
	Args   []Expr
	// ArgNames is nil, or parallel to Args with "" for each positional argument; those come first.
	ArgNames []string
	Star     bool // count(*)
	Distinct bool
	Variadic bool // the last argument is marked VARIADIC
	// OrderBy is the ORDER BY inside the parentheses, or that of WITHIN GROUP.
	OrderBy     []SortItem
	WithinGroup bool
	Filter      Expr
	Over        *Window
}

// FormKind names a Form; it is also the name of the output column.
type FormKind string

// The forms that look like calls and have their own typing rules.
const (
	Coalesce FormKind = "coalesce"
	NullIf   FormKind = "nullif"
	Greatest FormKind = "greatest"
	Least    FormKind = "least"
	Grouping FormKind = "grouping"
)

// Form is COALESCE, NULLIF, GREATEST, LEAST or GROUPING.
type Form struct {
	Pos
	Kind FormKind
	Args []Expr
}

// SessionValue is a keyword that stands for a value: current_date, current_time, current_timestamp,
// localtime, localtimestamp, current_user, current_role, session_user, user, current_catalog or
// current_schema.
type SessionValue struct {
	Pos
	Name      string
	Precision int // -1 if none was written
}

// Array is ARRAY[...]. The inner brackets of ARRAY[[1], [2]] are Arrays too.
type Array struct {
	Pos
	Elems []Expr
}

// Row is ROW(...) or (a, b).
type Row struct {
	Pos
	Fields   []Expr
	Explicit bool // the word ROW was written
}

// Subscript is Arg[i], Arg[i][j] or Arg[i:j].
type Subscript struct {
	Pos
	Arg     Expr
	Indexes []Index
}

// Index is [Upper], or with Slice [Lower:Upper], where either may be nil.
type Index struct {
	Lower, Upper Expr
	Slice        bool
}

// FieldSelect is (Arg).Field, or (Arg).* with Star.
type FieldSelect struct {
	Pos
	Arg   Expr
	Field string
	Star  bool
}

// Default is the word DEFAULT. The parser takes it anywhere; it means something only as a whole
// value in INSERT and UPDATE.
type Default struct{ Pos }

// GroupingKind tells which sets a GroupingSet stands for.
type GroupingKind uint8

// The kinds of grouping set.
const (
	EmptyGrouping  GroupingKind = iota // ()
	RollupGrouping                     // ROLLUP (...)
	CubeGrouping                       // CUBE (...)
	SetsGrouping                       // GROUPING SETS (...)
)

// GroupingSet appears only in Select.GroupBy and in the Items of GROUPING SETS.
// In both, and in ROLLUP and CUBE, a Row that is not Explicit is a list of expressions taken together.
type GroupingSet struct {
	Pos
	Kind  GroupingKind
	Items []Expr
}

func (*Literal) isExpr()      {}
func (*Param) isExpr()        {}
func (*ColumnRef) isExpr()    {}
func (*Operator) isExpr()     {}
func (*And) isExpr()          {}
func (*Or) isExpr()           {}
func (*Not) isExpr()          {}
func (*Is) isExpr()           {}
func (*IsDistinct) isExpr()   {}
func (*Between) isExpr()      {}
func (*In) isExpr()           {}
func (*Quantified) isExpr()   {}
func (*Subquery) isExpr()     {}
func (*Case) isExpr()         {}
func (*Cast) isExpr()         {}
func (*Collate) isExpr()      {}
func (*FuncCall) isExpr()     {}
func (*Form) isExpr()         {}
func (*SessionValue) isExpr() {}
func (*Array) isExpr()        {}
func (*Row) isExpr()          {}
func (*Subscript) isExpr()    {}
func (*FieldSelect) isExpr()  {}
func (*Default) isExpr()      {}
func (*GroupingSet) isExpr()  {}
