// Package mysql reads the MySQL dialect with TiDB's parser, and lowers SELECT, INSERT and
// CREATE TABLE to the common syntax tree.
//
// Lowering spells out MySQL's meaning in PostgreSQL's terms: / divides exactly, conditions are
// numbers, NULL sorts first. What depends on types is left to the binder.
// Whatever it does not know to mean the same is refused with 0A000.
package mysql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	tidb "github.com/pingcap/tidb/pkg/parser/ast"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/parse"
)

const switchBack = "To switch back, run SET lacuna.dialect = 'postgresql'."

// sessionVerbs open the statements that belong to the connection, and are read alike in both dialects.
var sessionVerbs = []string{"set", "reset", "show", "begin", "start", "commit", "rollback", "savepoint", "release", "discard", "deallocate"}

// Statements parses statements separated by semicolons. Empty ones are dropped. Before each it tells
// allow how many tokens it has read, and stops at its error.
func Statements(sql string, allow func(tokens int) error) ([]ast.Statement, error) {
	if err := types.CheckEncoding(sql); err != nil {
		return nil, err
	}
	var statements []ast.Statement
	read := 0
	for s := (scanner{sql: sql}); s.offset < len(sql); {
		tokens, err := s.statement()
		if read += len(tokens); err == nil {
			err = allow(read)
		}
		if err != nil {
			return nil, err
		}
		if len(tokens) == 0 {
			continue
		}
		l := newLowerer(sql, tokens)
		statement := l.statement(tokens)
		if l.err != nil {
			return nil, l.err
		}
		statements = append(statements, statement)
	}
	return statements, nil
}

// lowerer lowers one statement. The first error sticks, and what is built after it is thrown away.
type lowerer struct {
	sql    string
	parser *parser.Parser
	err    *sqlerr.Error
	// base is the offset in sql of the text that TiDB parsed, and here that of the latest node with a place.
	base int
	here ast.Pos
	// params numbers the parameter at each offset.
	params     map[int]int
	paramCount int
	// selects lists the offsets of the SELECT keywords, and histories the clause that follows each.
	selects   []int
	histories map[int]*ast.History
	// claimed holds the clauses that have found their query.
	claimed map[*ast.History]bool
	// column, if set, may replace a reference to a column.
	column func(*tidb.ColumnName) ast.Expr
	// Some operands are lowered more than once, so fuel bounds the nodes as depth bounds the height.
	depth, fuel int
}

func newLowerer(sql string, tokens []token) *lowerer {
	const nodesPerToken = 100
	l := &lowerer{sql: sql, parser: parser.New(), fuel: nodesPerToken * len(tokens),
		params: map[int]int{}, histories: map[int]*ast.History{}, claimed: map[*ast.History]bool{}}
	for _, t := range tokens {
		if t.param != 0 {
			l.params[t.start], l.paramCount = t.param, max(l.paramCount, t.param)
		}
	}
	return l
}

func (l *lowerer) fail(err *sqlerr.Error) {
	if l.err == nil {
		l.err = err.At(l.here.Offset())
	}
}

// refuse reports a construct as unsupported, and returns a stand-in for it.
func (l *lowerer) refuse(construct string) ast.Expr {
	l.fail(sqlerr.New(sqlerr.FeatureNotSupported, "%s is not supported in the MySQL dialect", construct).WithHint(switchBack))
	return &ast.Literal{}
}

func (l *lowerer) refuseIf(found bool, construct string) {
	if found {
		l.refuse(construct)
	}
}

// descend enters a nested node, and reports whether to go on. Call ascend in either case.
func (l *lowerer) descend() bool {
	// One of MySQL's nodes can become several levels of ours.
	const levelsPerNode = 8
	l.depth++
	if l.fuel--; l.depth > ast.MaxHeight/levelsPerNode || l.fuel < 0 {
		l.fail(errTooDeep())
	}
	return l.err == nil
}

func (l *lowerer) ascend() { l.depth-- }

func errTooDeep() *sqlerr.Error {
	return sqlerr.New(sqlerr.StatementTooComplex, "statement is nested too deeply")
}

func (l *lowerer) statement(tokens []token) ast.Statement {
	start, end := tokens[0].start, tokens[len(tokens)-1].end
	l.here = ast.Pos(start)
	var statement ast.Statement
	switch verb := tokens[0].key; {
	case slices.Contains(sessionVerbs, verb):
		statement = l.sessionStatement(start, end)
	case verb == "explain" && len(tokens) > 2 && tokens[1].key == "analyze":
		statement = &ast.Explain{Options: []ast.Option{{Pos: l.here, Name: "analyze"}}, Statement: l.dataStatement(tokens[2:])}
	case verb == "explain" && len(tokens) > 1:
		statement = &ast.Explain{Statement: l.dataStatement(tokens[1:])}
	default:
		return l.dataStatement(tokens)
	}
	return l.spanned(statement, tokens)
}

func (l *lowerer) spanned(statement ast.Statement, tokens []token) ast.Statement {
	if l.err == nil {
		start, end := tokens[0].start, tokens[len(tokens)-1].end
		*statement.Source() = ast.Span{Pos: ast.Pos(start), Text: l.sql[start:end], Params: l.paramCount, MySQL: true}
	}
	return statement
}

func (l *lowerer) sessionStatement(start, end int) ast.Statement {
	statements, err := parse.Statements(l.sql[start:end])
	if err != nil {
		shifted := sqlerr.From(err)
		shifted.Offset += start
		l.fail(shifted)
		return nil
	}
	l.refuseIf(len(statements) != 1, "this kind of quoting in a session statement")
	return statements[0]
}

func (l *lowerer) dataStatement(tokens []token) ast.Statement {
	creates := tokens[0].key == "create" && len(tokens) > 1
	if creates && tokens[1].key != "table" && tokens[1].key != "temporary" {
		l.refuse("CREATE " + strings.ToUpper(tokens[1].key))
	} else if verb := tokens[0].key; !creates && !slices.Contains([]string{"select", "with", "(", "insert"}, verb) {
		l.refuse("a statement that begins with " + l.sql[tokens[0].start:tokens[0].end])
	}
	var statement ast.Statement
	switch node := l.parse("", l.liftHistories(tokens)).(type) {
	case *tidb.SelectStmt, *tidb.SetOprStmt:
		statement = &ast.SelectStatement{Query: l.query(node)}
	case *tidb.InsertStmt:
		statement = l.insert(node)
	case *tidb.CreateTableStmt:
		statement = l.createTable(node)
	default:
		l.refuse("this statement")
	}
	for _, history := range l.histories {
		l.here = history.Pos
		l.refuseIf(!l.claimed[history], "a history clause in this place")
	}
	return l.spanned(statement, tokens)
}

// complaint takes the rest of the text, as far as it is quoted, out of one of TiDB's syntax errors.
var complaint = regexp.MustCompile(`(?s)near "(.*)"(?:[^"]*\(total length (\d+)\))?[^"]*$`)

// parse hands tokens to TiDB, after a prefix. Each keeps its offset, and the rest becomes spaces.
func (l *lowerer) parse(prefix string, tokens []token) tidb.StmtNode {
	if l.err != nil {
		return nil
	}
	l.base = tokens[0].start - len(prefix)
	text := []byte(prefix + strings.Repeat(" ", tokens[len(tokens)-1].end-tokens[0].start))
	for _, t := range tokens {
		if t.param != 0 {
			text[t.start-l.base] = '?'
		} else {
			copy(text[t.start-l.base:], l.sql[t.start:t.end])
		}
	}
	// A warning means that TiDB has dropped a clause.
	nodes, warnings, err := l.parser.ParseSQL(string(text))
	if err == nil && len(warnings) == 0 && len(nodes) == 1 {
		return nodes[0]
	}
	if err == nil {
		l.refuse("a part of this statement")
		return nil
	}
	l.fail(l.syntaxError(err, len(text), tokens))
	return nil
}

func (l *lowerer) syntaxError(err error, length int, tokens []token) *sqlerr.Error {
	const hint = "The connection is in the MySQL dialect. " + switchBack
	match := complaint.FindStringSubmatch(err.Error())
	if match == nil {
		return sqlerr.New(sqlerr.SyntaxError, "syntax error").WithDetail("%s", strings.ToValidUTF8(err.Error(), "")).WithHint(hint)
	}
	offset := l.base + length - max(len(match[1]), atoi(match[2]))
	for _, t := range tokens {
		if t.end > offset {
			return sqlerr.New(sqlerr.SyntaxError, `syntax error at or near "%.200s"`, l.sql[t.start:t.end]).At(t.start).WithHint(hint)
		}
	}
	return sqlerr.New(sqlerr.SyntaxError, "syntax error at end of input").At(tokens[len(tokens)-1].end).WithHint(hint)
}
