package ast

// Statement is one whole SQL statement: a pointer to any type that embeds Span.
type Statement interface {
	Node
	Source() *Span
}

// Span is a statement's place in the query text.
type Span struct {
	Pos
	// Text runs from the statement's first token to its last, without the semicolon.
	Text string
	// Params is the highest parameter number that the statement uses.
	Params int
	// MySQL is whether it was written in that dialect, whose rules for types and text then hold.
	MySQL bool
}

// Source returns the span itself.
func (s *Span) Source() *Span { return s }

// SelectStatement runs a Query. SELECT INTO is a CreateTableAs.
type SelectStatement struct {
	Span
	Query *Query
}

// Subscribe is SUBSCRIBE [TO] select. SUBSCRIBE name subscribes to SELECT * FROM name.
type Subscribe struct {
	Span
	Query *Query
}

// Overriding is INSERT's OVERRIDING clause.
type Overriding uint8

// The values that an INSERT may override.
const (
	OverridingNone Overriding = iota
	OverridingSystemValue
	OverridingUserValue
)

// Insert is INSERT.
type Insert struct {
	Span
	With       *With
	Table      *TableRef
	Columns    []Ident
	Overriding Overriding
	// Rows is nil for DEFAULT VALUES.
	Rows       *Query
	OnConflict *OnConflict
	Returning  []Target
}

// OnConflict is ON CONFLICT. It is DO NOTHING if Set is empty.
type OnConflict struct {
	Pos
	// Columns, with IndexWhere, or Constraint names the conflict. With neither, any key conflicts;
	// only the MySQL dialect allows that together with Set.
	Columns    []Ident
	IndexWhere Expr
	Constraint Ident
	Set        []Assignment
	Where      Expr
}

// Assignment is one item of SET. (a, b) = (1, 2) is split into two. More than one column remains
// only in (a, b) = (SELECT ...), where Value is the Subquery.
type Assignment struct {
	Columns []Ident
	// Indexes, if set, are the subscripts after the one column.
	Indexes []Index
	Value   Expr
}

// Update is UPDATE.
type Update struct {
	Span
	With      *With
	Table     *TableRef
	Set       []Assignment
	From      []TableExpr
	Where     Expr
	Returning []Target
}

// Delete is DELETE.
type Delete struct {
	Span
	With      *With
	Table     *TableRef
	Using     []TableExpr
	Where     Expr
	Returning []Target
}

// Copy is COPY FROM STDIN or COPY TO STDOUT. The parser refuses files and programs.
type Copy struct {
	Span
	Table   Name
	Columns []Ident
	// Query replaces Table in COPY (...) TO: a *SelectStatement, *Subscribe, *Insert, *Update or *Delete.
	Query Statement
	From  bool
	// Options are in the current syntax whichever was written: CSV HEADER gives format = csv and
	// header; FORCE QUOTE gives force_quote. Names are not checked.
	Options []Option
	Where   Expr
}

// Explain is EXPLAIN. The older ANALYZE and VERBOSE keywords become Options.
type Explain struct {
	Span
	Options   []Option
	Statement Statement
}

// TransactionModes are those given to BEGIN or SET TRANSACTION. An empty field was not given.
// The values are those of the settings transaction_isolation, transaction_read_only and
// transaction_deferrable.
type TransactionModes struct {
	Isolation  string // "serializable", "repeatable read", "read committed" or "read uncommitted"
	ReadOnly   string // "on" or "off"
	Deferrable string // "on" or "off"
}

// Begin is BEGIN or START TRANSACTION.
type Begin struct {
	Span
	Start bool // START TRANSACTION, which has its own command tag
	Modes TransactionModes
}

// Commit is COMMIT or END.
type Commit struct {
	Span
	Chain bool
}

// Rollback is ROLLBACK or ABORT of the whole transaction.
type Rollback struct {
	Span
	Chain bool
}

// Savepoint is SAVEPOINT.
type Savepoint struct {
	Span
	Name string
}

// Release is RELEASE SAVEPOINT.
type Release struct {
	Span
	Name string
}

// RollbackTo is ROLLBACK TO SAVEPOINT.
type RollbackTo struct {
	Span
	Name string
}

// SetTransaction is SET TRANSACTION, or with Session, SET SESSION CHARACTERISTICS AS TRANSACTION.
type SetTransaction struct {
	Span
	Session bool
	Modes   TransactionModes
}

// DeclareCursor is DECLARE.
type DeclareCursor struct {
	Span
	Name                           string
	Binary, Scroll, NoScroll, Hold bool
	// Query is a *SelectStatement or a *Subscribe.
	Query Statement
}

// FetchDirection tells how a Fetch reads its Count.
type FetchDirection uint8

// The directions. NEXT is forward 1, PRIOR backward 1, FIRST absolute 1 and LAST absolute -1.
const (
	FetchForward FetchDirection = iota
	FetchBackward
	FetchAbsolute
	FetchRelative
)

// Fetch is FETCH or MOVE.
type Fetch struct {
	Span
	Cursor    string
	Move      bool
	Direction FetchDirection
	Count     int64 // may be negative; math.MaxInt64 with All
	All       bool
}

// Close is CLOSE. Cursor is empty for CLOSE ALL.
type Close struct {
	Span
	Cursor string
}

// Prepare is PREPARE. The parameters count toward Statement's Params, not its own.
type Prepare struct {
	Span
	Name      string
	Types     []*TypeName
	Statement Statement
}

// Execute is EXECUTE.
type Execute struct {
	Span
	Name string
	Args []Expr
}

// Deallocate is DEALLOCATE. Name is empty for DEALLOCATE ALL.
type Deallocate struct {
	Span
	Name string
}

// Set is SET. The special forms name their settings: TIME ZONE is timezone, NAMES is
// client_encoding, SCHEMA is search_path, ROLE is role, SESSION AUTHORIZATION is session_authorization.
type Set struct {
	Span
	// Name is in lower case, with its dots.
	Name string
	// Values holds the text of each string, number or word; it is empty for DEFAULT.
	// SET TIME ZONE INTERVAL '1 hour' gives "interval '1 hour'".
	Values []string
	Local  bool
}

// Reset is RESET. Name is as in Set, or "all".
type Reset struct {
	Span
	Name string
}

// Show is SHOW. Name is as in Set, or "all".
type Show struct {
	Span
	Name string
}

// Discard is DISCARD.
type Discard struct {
	Span
	What string // "ALL", "PLANS", "SEQUENCES" or "TEMP"
}

// Vacuum is VACUUM or, with AnalyzeOnly, ANALYZE. Keywords such as FULL become Options.
type Vacuum struct {
	Span
	AnalyzeOnly bool
	Options     []Option
	Tables      []Name
}

// Checkpoint is CHECKPOINT.
type Checkpoint struct{ Span }

// Lock is LOCK TABLE ... IN ACCESS SHARE MODE. The parser refuses the other modes.
type Lock struct {
	Span
	Tables []Name
}

// Call is CALL, as the SELECT of the same function.
type Call struct {
	Span
	Select *SelectStatement
}

// Listen is LISTEN.
type Listen struct {
	Span
	Channel string
}

// Unlisten is UNLISTEN. Channel is empty for UNLISTEN *.
type Unlisten struct {
	Span
	Channel string
}
