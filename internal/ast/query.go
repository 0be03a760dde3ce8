package ast

// Query is a SELECT, VALUES or set operation with the clauses that apply to its whole result.
// TABLE t is SELECT * FROM t. Parentheses that change nothing are dropped:
// (SELECT a FROM t) ORDER BY b is one Query whose Body is the Select.
type Query struct {
	Pos
	With *With
	Body QueryBody
	// History covers every stream in With, Body and OrderBy. Written after the last arm of a
	// set operation, it covers all the arms.
	History *History
	OrderBy []SortItem
	// Limit is LIMIT or FETCH FIRST; LIMIT ALL gives a null Literal.
	Limit Expr
	// Skip is OFFSET.
	Skip     Expr
	WithTies bool
	Locking  []Locking
}

// QueryBody is a *Select, *Values or *SetOp; or a *Query, where a history query in parentheses has
// plain clauses after it.
type QueryBody interface {
	Node
	isQueryBody()
}

// Select is the part of a SELECT from its targets to its WINDOW clause.
type Select struct {
	Pos
	// Distinct is set by DISTINCT, with or without ON.
	Distinct   bool
	DistinctOn []Expr
	Targets    []Target
	From       []TableExpr
	Where      Expr
	GroupBy    []Expr
	// GroupDistinct is GROUP BY DISTINCT, which drops repeated grouping sets.
	GroupDistinct bool
	Having        Expr
	Windows       []*Window
}

// Target is one item of a select list or of RETURNING, placed where it begins.
// A star is a ColumnRef or FieldSelect with Star.
type Target struct {
	Pos
	Expr  Expr
	Alias string
	// Label is the name in its own case, where the MySQL dialect has folded that.
	Label string
}

// Values is VALUES (...), (...). The parser has checked that the rows are equally long.
type Values struct {
	Pos
	Rows [][]Expr
}

// SetOpKind is a set operator.
type SetOpKind string

// The set operators, spelled as in SQL.
const (
	Union     SetOpKind = "UNION"
	Intersect SetOpKind = "INTERSECT"
	Except    SetOpKind = "EXCEPT"
)

// SetOp folds two or more Inputs from the left with one operator.
type SetOp struct {
	Pos
	Kind   SetOpKind
	All    bool
	Inputs []*Query
}

// With is a list of common table expressions.
type With struct {
	Pos
	Recursive bool
	CTEs      []*CTE
}

// FirstWrite returns the first CTE that modifies data, or nil. The clause itself may be nil.
func (w *With) FirstWrite() *CTE {
	for i := 0; w != nil && i < len(w.CTEs); i++ {
		if w.CTEs[i].Write != nil {
			return w.CTEs[i]
		}
	}
	return nil
}

// Materialization is a CTE's MATERIALIZED hint.
type Materialization uint8

// The hints.
const (
	MaterializeDefault Materialization = iota
	MaterializeAlways
	MaterializeNever
)

// CTE is one common table expression. It has a Query, or else a Write: an *Insert, *Update or *Delete.
type CTE struct {
	Pos
	Name         string
	Columns      []Ident
	Materialized Materialization
	Query        *Query
	Write        Statement
}

// NullsOrder is NULLS FIRST or NULLS LAST.
type NullsOrder uint8

// The places for nulls.
const (
	NullsDefault NullsOrder = iota
	NullsFirst
	NullsLast
)

// SortItem is one key of an ORDER BY. USING < and USING > are ASC and DESC.
type SortItem struct {
	Expr  Expr
	Desc  bool
	Nulls NullsOrder
}

// NullsComeFirst resolves the default: nulls sort as if larger than any value.
func (s SortItem) NullsComeFirst() bool {
	return s.Nulls == NullsFirst || s.Nulls == NullsDefault && s.Desc
}

// Locking is FOR UPDATE or one of its kin.
type Locking struct {
	Pos
	Strength string // "UPDATE", "NO KEY UPDATE", "SHARE" or "KEY SHARE"
	Of       []Name
	Wait     string // "", "NOWAIT" or "SKIP LOCKED"
}

// Window is what follows OVER, or an entry of the WINDOW clause.
type Window struct {
	Pos
	// Name is set only in the WINDOW clause.
	Name string
	// Base is the window that this one extends, as in OVER (w ORDER BY a), or is, as in OVER w.
	Base string
	// Bare tells OVER w from OVER (w); only the first may name a window with a frame.
	Bare        bool
	PartitionBy []Expr
	OrderBy     []SortItem
	Frame       *Frame
}

// FrameMode is the unit of a frame's offsets.
type FrameMode string

// The frame modes, spelled as in SQL.
const (
	FrameRange  FrameMode = "RANGE"
	FrameRows   FrameMode = "ROWS"
	FrameGroups FrameMode = "GROUPS"
)

// BoundKind is the kind of a frame's edge.
type BoundKind uint8

// The edges, from earliest to latest.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// FrameBound is an edge of a frame. Only Preceding and Following have an Offset.
type FrameBound struct {
	Kind   BoundKind
	Offset Expr
}

// FrameExclusion is a frame's EXCLUDE clause.
type FrameExclusion string

// The exclusions, spelled as in SQL.
const (
	ExcludeNoOthers   FrameExclusion = ""
	ExcludeCurrentRow FrameExclusion = "CURRENT ROW"
	ExcludeGroup      FrameExclusion = "GROUP"
	ExcludeTies       FrameExclusion = "TIES"
)

// Frame is a window's frame. The parser has filled in End and checked the order of the edges.
type Frame struct {
	Pos
	Mode       FrameMode
	Start, End FrameBound
	Exclude    FrameExclusion
}

// HistoryKind is the form of a history clause.
type HistoryKind uint8

// The forms of the history clause.
const (
	HistoryDuration HistoryKind = iota // WITH HISTORY Duration [ENDING Ending]
	HistoryRange                       // WITH HISTORY FROM From TO To
	HistoryAll                         // WITH HISTORY ALL [ENDING Ending]
	HistoryRows                        // WITH HISTORY Rows ROWS [ENDING Ending]
	HistoryLatest                      // WITH LATEST [ENDING Ending]
)

// Answers selects the classes of row that a history query returns.
type Answers uint8

// The ANSWERS modes.
const (
	AnswersPossible Answers = iota
	AnswersCertain
	AnswersWithImpossible
)

// History is the history clause. Expressions that its Kind does not use are nil.
type History struct {
	Pos
	Kind     HistoryKind
	Duration Expr
	Rows     Expr
	From, To Expr
	Ending   Expr
	Answers  Answers
}

// TableExpr is an item of FROM: *TableRef, *SubqueryRef, *FunctionRef or *Join.
type TableExpr interface {
	Node
	isTableExpr()
}

// Alias renames a FROM item and, optionally, its leading columns.
type Alias struct {
	Pos
	Name    string
	Columns []Ident
}

// TableRef names a table, stream, view or CTE.
type TableRef struct {
	Pos
	Name   Name
	Alias  *Alias
	Window *StreamWindow
}

// StreamWindow is [RANGE d] or [ROWS n] in a continuous query; exactly one is set.
// [RANGE 10 min] gives the string Literal '10 min'.
type StreamWindow struct {
	Pos
	Range Expr
	Rows  Expr
}

// SubqueryRef is a subquery in FROM. Alias may be nil.
type SubqueryRef struct {
	Pos
	Query   *Query
	Lateral bool
	Alias   *Alias
}

// FunctionRef is a function in FROM, or several side by side with ROWS FROM.
type FunctionRef struct {
	Pos
	// Calls are mostly FuncCalls; PostgreSQL also takes Forms, Casts and SessionValues here.
	Calls      []Expr
	Ordinality bool
	Lateral    bool
	Alias      *Alias
	// ColumnTypes types Alias.Columns, as in f() AS t(a int). Alias.Name may then be empty.
	ColumnTypes []*TypeName
}

// JoinKind is the kind of a Join.
type JoinKind string

// The joins, spelled as in SQL.
const (
	InnerJoin JoinKind = "INNER"
	LeftJoin  JoinKind = "LEFT"
	RightJoin JoinKind = "RIGHT"
	FullJoin  JoinKind = "FULL"
	CrossJoin JoinKind = "CROSS"

	AsOfJoin     JoinKind = "ASOF"
	AsOfLeftJoin JoinKind = "ASOF LEFT"
)

// Join joins two FROM items. Unless it is a CrossJoin, one of Natural, On and Using is set.
type Join struct {
	Pos
	Kind        JoinKind
	Left, Right TableExpr
	Natural     bool
	On          Expr
	Using       []Ident
	UsingAlias  string // USING (a) AS u
	Alias       *Alias // (a JOIN b ON c) AS j
}

func (*Select) isQueryBody() {}
func (*Values) isQueryBody() {}
func (*SetOp) isQueryBody()  {}
func (*Query) isQueryBody()  {}

func (*TableRef) isTableExpr()    {}
func (*SubqueryRef) isTableExpr() {}
func (*FunctionRef) isTableExpr() {}
func (*Join) isTableExpr()        {}
