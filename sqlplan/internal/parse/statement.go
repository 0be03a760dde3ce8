package parse

import (
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

// statement reads any statement.
func (p *parser) statement() ast.Statement { return p.spanned(p.anyStatement) }

// spanned applies a rule and records the text that it took.
func (p *parser) spanned(rule func() ast.Statement) ast.Statement {
	defer p.ascend(p.descend())
	start := p.pos()
	statement := rule()
	if statement == nil {
		p.unexpected()
		return &ast.Checkpoint{}
	}
	*statement.Source() = ast.Span{Pos: start, Text: p.textFrom(start), Params: p.params}
	return statement
}

// anyStatement returns nil if no statement begins here.
func (p *parser) anyStatement() ast.Statement {
	switch p.tok.key() {
	case "create":
		return p.create()
	case "alter":
		return p.alter()
	case "drop":
		return p.drop()
	case "truncate":
		return p.truncate()
	case "comment":
		return p.comment()
	case "grant", "revoke":
		return p.grant()
	case "reassign":
		return p.owned()
	case "copy":
		return p.copyStatement()
	case "explain":
		return p.explain()
	case "begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release":
		return p.transaction()
	case "declare":
		return p.declareCursor()
	case "fetch", "move":
		return p.fetch()
	case "prepare":
		return p.prepare()
	case "execute":
		return p.execute()
	case "set":
		return p.set()
	case "vacuum", "analyze", "analyse":
		return p.vacuum()
	case "call":
		return p.callStatement()
	case "lock":
		return p.lock()
	case "cluster", "do", "import", "load", "merge", "notify", "refresh", "reindex", "security":
		p.unsupported(p.pos(), "%s", strings.ToUpper(p.tok.text))
	case "describe", "desc", "use":
		p.unexpectedWithHint(`In psql, \d lists the streams and tables, and \d name describes one.`)
	}
	if statement := p.shortStatement(); statement != nil {
		return statement
	}
	into := &ast.CreateTableAs{}
	p.into = into
	statement := p.dataStatement()
	p.into = nil
	if query, ok := statement.(*ast.SelectStatement); ok && into.Name.Name != "" {
		into.Query = query.Query
		return into
	}
	return statement
}

// shortStatement reads a statement that is a keyword and at most one name, or returns nil.
func (p *parser) shortStatement() ast.Statement {
	switch {
	case p.accept("checkpoint"):
		return &ast.Checkpoint{}
	case p.accept("show"):
		return &ast.Show{Name: p.shownSetting()}
	case p.accept("reset"):
		return &ast.Reset{Name: p.shownSetting()}
	case p.accept("discard", "temporary"):
		return &ast.Discard{What: "TEMP"}
	case p.accept("discard"):
		return &ast.Discard{What: p.expectPhrase("all", "plans", "sequences", "temp")}
	case p.accept("close"):
		return &ast.Close{Cursor: p.identOr("all")}
	case p.accept("deallocate"):
		if p.peek(1).isLabel() {
			p.accept("prepare")
		}
		return &ast.Deallocate{Name: p.identOr("all")}
	case p.accept("listen"):
		return &ast.Listen{Channel: p.ident().Name}
	case p.accept("unlisten"):
		return &ast.Unlisten{Channel: p.identOr("*")}
	}
	return nil
}

// identOr reads a name, or returns "" for the word that means every name.
func (p *parser) identOr(every string) string {
	if p.accept(every) {
		return ""
	}
	return p.ident().Name
}

// dataStatement reads a query, SUBSCRIBE, INSERT, UPDATE or DELETE, or returns nil.
func (p *parser) dataStatement() ast.Statement {
	if p.is("subscribe") {
		return p.queryStatement()
	}
	with := p.statementWith()
	if p.isAny("select", "values", "table", "(") {
		return &ast.SelectStatement{Query: p.queryWith(with)}
	}
	p.into = nil
	return p.write(with)
}

// write reads an INSERT, UPDATE or DELETE whose WITH clause, if any, has been read, or returns nil.
func (p *parser) write(with *ast.With) ast.Statement {
	switch {
	case p.accept("insert"):
		return p.insert(with)
	case p.accept("update"):
		return p.update(with)
	case p.accept("delete"):
		return p.delete(with)
	}
	p.refuse("merge")
	return nil
}

// queryStatement reads a query or SUBSCRIBE.
func (p *parser) queryStatement() ast.Statement {
	p.into = nil
	if !p.accept("subscribe") {
		return &ast.SelectStatement{Query: p.query()}
	}
	if p.accept("to"); p.tok.isIdent() && !p.startsQuery() {
		query := selectAll(p.pos(), p.name())
		p.history(query)
		return &ast.Subscribe{Query: query}
	}
	return &ast.Subscribe{Query: p.query()}
}

func (p *parser) explain() ast.Statement {
	p.advance()
	explain := &ast.Explain{}
	if next := p.peek(1); p.is("(") && next.isLabel() && !startsStatement(next.key()) {
		explain.Options = parenList(p, p.utilityOption)
	} else {
		explain.Options = p.keywordOptions("analyze", "verbose")
	}
	if !p.isAny("(", "create", "declare", "execute", "merge") && !startsStatement(p.tok.key()) {
		p.unexpected()
	}
	explain.Statement = p.statement()
	return explain
}

func startsStatement(word string) bool {
	switch word {
	case "select", "with", "values", "table", "insert", "update", "delete", "subscribe":
		return true
	}
	return false
}

func (p *parser) vacuum() ast.Statement {
	vacuum := &ast.Vacuum{AnalyzeOnly: p.take().text != "vacuum"}
	switch {
	case p.is("("):
		vacuum.Options = parenList(p, p.utilityOption)
	case vacuum.AnalyzeOnly:
		vacuum.Options = p.keywordOptions("verbose")
	default:
		vacuum.Options = p.keywordOptions("full", "freeze", "verbose", "analyze")
	}
	if p.tok.isIdent() {
		vacuum.Tables = commaList(p, func() ast.Name {
			defer p.optionalIdents()
			return p.name()
		})
	}
	return vacuum
}

// procedures are the functions that TimescaleDB has as procedures.
var procedures = []string{"refresh_continuous_aggregate", "add_columnstore_policy", "remove_columnstore_policy"}

func (p *parser) callStatement() ast.Statement {
	pos := p.pos()
	if p.advance(); !p.isAny(procedures...) {
		p.unsupported(pos, "CALL")
	}
	body := &ast.Select{Targets: []ast.Target{{Pos: p.pos(), Expr: p.tableFunction()}}}
	return &ast.Call{Select: &ast.SelectStatement{Query: &ast.Query{Body: body}}}
}

func (p *parser) lock() ast.Statement {
	pos := p.pos()
	p.advance()
	p.accept("table")
	lock := &ast.Lock{Tables: commaList(p, p.relation)}
	if !p.accept("in", "access", "share", "mode") {
		p.fail(sqlerr.Unsupported("LOCK in this mode").WithHint("Lock rows with SELECT ... FOR UPDATE.").At(pos.Offset()))
	}
	p.accept("nowait")
	return lock
}
