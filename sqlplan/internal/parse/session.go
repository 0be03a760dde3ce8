package parse

import (
	"math"
	"strings"

	"lacuna/internal/ast"
)

func (p *parser) transaction() ast.Statement {
	if p.accept("savepoint") {
		return &ast.Savepoint{Name: p.ident().Name}
	}
	if p.accept("release") {
		return &ast.Release{Name: p.savepointName()}
	}
	if p.accept("start") {
		p.expect("transaction")
		return &ast.Begin{Start: true, Modes: p.transactionModes()}
	}
	p.refuse("commit prepared", "rollback prepared")
	verb := p.take().text
	p.acceptAny("work", "transaction")
	switch {
	case verb == "begin":
		return &ast.Begin{Modes: p.transactionModes()}
	case verb == "rollback" && p.accept("to"):
		return &ast.RollbackTo{Name: p.savepointName()}
	}
	chain := p.acceptPhrase("and chain", "and no chain") == "AND CHAIN"
	if verb == "commit" || verb == "end" {
		return &ast.Commit{Chain: chain}
	}
	return &ast.Rollback{Chain: chain}
}

func (p *parser) savepointName() string {
	if p.peek(1).isLabel() {
		p.accept("savepoint")
	}
	return p.ident().Name
}

func (p *parser) transactionModes() ast.TransactionModes {
	var modes ast.TransactionModes
	for needed := false; ; needed = p.accept(",") {
		switch {
		case p.accept("isolation"):
			p.expect("level")
			modes.Isolation = strings.ToLower(p.expectPhrase("serializable", "repeatable read", "read committed", "read uncommitted"))
		case p.accept("read", "only"):
			modes.ReadOnly = "on"
		case p.accept("read"):
			p.expect("write")
			modes.ReadOnly = "off"
		case p.accept("deferrable"):
			modes.Deferrable = "on"
		case p.accept("not", "deferrable"):
			modes.Deferrable = "off"
		default:
			if needed {
				p.unexpected()
			}
			return modes
		}
	}
}

func (p *parser) set() ast.Statement {
	p.advance()
	set := &ast.Set{}
	// A setting may share its name with a keyword, so what follows the first word decides.
	general := func() bool { next := p.peek(1).key(); return next == "=" || next == "to" || next == "." }
	if !general() && !p.is("session", "authorization") && !p.is("session", "characteristics") {
		set.Local = p.acceptPhrase("local", "session") == "LOCAL"
	}
	if !general() {
		if special := p.specialSet(set); special != nil {
			return special
		}
	}
	set.Name = p.settingName()
	p.refuse("from current")
	if p.expectPhrase("=", "to"); !p.accept("default") {
		set.Values = commaList(p, p.settingValue)
	}
	return set
}

func (p *parser) settingValue() string {
	const hint = "SET takes only constants. For a computed value, use SELECT set_config(name, value, false)."
	if p.tok.kind == paramToken {
		p.unexpectedWithHint(hint)
	}
	value := p.plainValue()
	if p.isAny("(", "::") {
		p.unexpectedWithHint(hint)
	}
	return value
}

// specialSet reads the forms of SET that the standard spells out, or returns nil.
func (p *parser) specialSet(set *ast.Set) ast.Statement {
	p.refuse("constraints", "transaction snapshot", "xml option", "catalog")
	switch {
	case p.is("transaction") || p.accept("session", "characteristics", "as"):
		session := p.last.key() == "as"
		p.expect("transaction")
		modes := p.transactionModes()
		if modes == (ast.TransactionModes{}) {
			p.unexpected()
		}
		return &ast.SetTransaction{Session: session, Modes: modes}
	case p.accept("time", "zone"):
		if set.Name = "timezone"; p.accept("local") {
			return set
		}
		if p.accept("interval") {
			set.Values = []string{"interval " + ast.QuoteString(p.stringValue())}
			p.intervalFields(&ast.TypeName{})
			return set
		}
	case p.accept("names"):
		set.Name = "client_encoding"
	case p.accept("schema"):
		set.Name = "search_path"
	case p.accept("role"):
		set.Name = "role"
	case p.accept("session", "authorization"):
		set.Name = "session_authorization"
	default:
		return nil
	}
	if !p.accept("default") {
		set.Values = []string{p.settingValue()}
	}
	return set
}

func (p *parser) settingName() string {
	return strings.ToLower(strings.Join(p.dotted(p.ident().Name), "."))
}

// shownSetting reads what follows SHOW or RESET.
func (p *parser) shownSetting() string {
	switch {
	case p.accept("all"):
		return "all"
	case p.accept("time", "zone"):
		return "timezone"
	case p.accept("transaction", "isolation", "level"):
		return "transaction_isolation"
	case p.accept("session", "authorization"):
		return "session_authorization"
	}
	return p.settingName()
}

func (p *parser) declareCursor() ast.Statement {
	p.advance()
	cursor := &ast.DeclareCursor{Name: p.ident().Name}
	for p.err == nil && !p.accept("cursor") {
		switch p.expectPhrase("binary", "scroll", "no scroll", "insensitive", "asensitive") {
		case "BINARY":
			cursor.Binary = true
		case "SCROLL":
			cursor.Scroll = true
		case "NO SCROLL":
			cursor.NoScroll = true
		}
	}
	cursor.Hold = p.acceptPhrase("with hold", "without hold") == "WITH HOLD"
	p.expect("for")
	cursor.Query = p.spanned(p.queryStatement)
	return cursor
}

func (p *parser) fetch() ast.Statement {
	fetch := &ast.Fetch{Move: p.take().text == "move", Count: 1}
	// The last word is the cursor's name, even if it looks like a direction.
	if next := p.peek(1); next.kind != endToken && next.key() != ";" {
		p.fetchDirection(fetch)
		p.acceptAny("from", "in")
	}
	fetch.Cursor = p.ident().Name
	return fetch
}

func (p *parser) fetchDirection(fetch *ast.Fetch) {
	switch p.acceptPhrase("next", "prior", "first", "last", "absolute", "relative", "forward", "backward") {
	case "NEXT":
	case "PRIOR":
		fetch.Direction = ast.FetchBackward
	case "FIRST":
		fetch.Direction = ast.FetchAbsolute
	case "LAST":
		fetch.Direction, fetch.Count = ast.FetchAbsolute, -1
	case "ABSOLUTE":
		fetch.Direction, fetch.Count = ast.FetchAbsolute, p.integer(64)
	case "RELATIVE":
		fetch.Direction, fetch.Count = ast.FetchRelative, p.integer(64)
	case "BACKWARD":
		fetch.Direction = ast.FetchBackward
		fallthrough
	default:
		if fetch.All = p.accept("all"); fetch.All {
			fetch.Count = math.MaxInt64
		} else if p.tok.kind == integerToken || p.isAny("+", "-") {
			fetch.Count = p.integer(64)
		}
	}
}

func (p *parser) prepare() ast.Statement {
	if p.is("prepare", "transaction") && p.peek(2).kind == stringToken {
		p.refuse("prepare transaction")
	}
	p.advance()
	prepare := &ast.Prepare{Name: p.ident().Name}
	if p.is("(") {
		prepare.Types = parenList(p, p.typeName)
	}
	p.expect("as")
	prepare.Statement = p.spanned(p.dataStatement)
	p.params = 0
	return prepare
}

func (p *parser) execute() ast.Statement {
	p.advance()
	execute := &ast.Execute{Name: p.ident().Name}
	if p.is("(") {
		execute.Args = parenList(p, p.expr)
	}
	return execute
}
