package parse

import (
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

// foreignObjects are the kinds of object that PostgreSQL has and Lacuna does not.
var foreignObjects = []string{
	"access method", "aggregate", "cast", "collation", "constraint trigger", "conversion", "database",
	"default conversion", "default privileges", "domain", "event trigger", "extension", "foreign data wrapper",
	"foreign table", "function", "group", "language", "large object", "operator", "owned",
	"policy", "procedural language", "procedure", "publication", "recursive view", "routine", "rule", "server",
	"statistics", "subscription", "system", "tablespace", "text search", "transform", "trigger", "trusted", "type",
	"user mapping for", "user mapping if",
}

// objectKind reads the kind of object after a verb such as CREATE, which stands at pos.
func (p *parser) objectKind(pos ast.Pos, verb string) ast.ObjectKind {
	if kind := p.acceptPhrase(foreignObjects...); kind != "" {
		p.fail(sqlerr.Unsupported("%s %s", verb, kind).At(pos.Offset()))
	}
	if p.accept("materialized", "view") {
		return ast.ContinuousQueryObject
	}
	if p.accept("user") {
		return ast.RoleObject
	}
	return ast.ObjectKind(p.expectPhrase("table", "stream", "view", "index", "sequence", "schema", "producer", "continuous query", "alert", "receiver", "role"))
}

// temporary reads TEMP or its kin. UNLOGGED asks for less durability than we give anyway.
func (p *parser) temporary() bool {
	phrase := p.acceptPhrase("temp", "temporary", "local temp", "local temporary", "global temp", "global temporary", "unlogged")
	return strings.Contains(phrase, "TEMP")
}

func (p *parser) ifNotExists() bool { return p.accept("if", "not", "exists") }
func (p *parser) ifExists() bool    { return p.accept("if", "exists") }
func (p *parser) cascade() bool     { return !p.accept("restrict") && p.accept("cascade") }

func (p *parser) create() ast.Statement {
	pos := p.pos()
	p.advance()
	if p.accept("unique") {
		p.expect("index")
		return p.createIndex(true)
	}
	if p.accept("extension") {
		return p.createExtension()
	}
	replace, temp := p.accept("or", "replace"), p.temporary()
	kindPos, kind := p.pos(), p.objectKind(pos, "CREATE")
	switch {
	case replace && kind != ast.ViewObject && kind != ast.AlertObject:
		p.invalid(kindPos, "CREATE OR REPLACE does not apply to a %s", strings.ToLower(string(kind)))
	case temp && kind != ast.TableObject && kind != ast.ViewObject && kind != ast.SequenceObject:
		p.invalid(kindPos, "%s cannot be temporary", kind.WithArticle())
	}
	switch kind {
	case ast.TableObject, ast.StreamObject:
		return p.createTable(kind == ast.StreamObject, temp)
	case ast.ViewObject:
		return p.createView(replace, temp)
	case ast.IndexObject:
		return p.createIndex(false)
	case ast.SequenceObject:
		return &ast.CreateSequence{Temp: temp, IfNotExists: p.ifNotExists(), Name: p.name(), Options: p.sequenceOptions()}
	case ast.SchemaObject:
		return p.createSchema()
	case ast.ProducerObject:
		return p.createProducer()
	case ast.ContinuousQueryObject:
		return p.createContinuousQuery(pos, p.last.key() == "view")
	case ast.AlertObject:
		alert := &ast.CreateAlert{Replace: replace, IfNotExists: p.ifNotExists(), Name: p.name(), Options: p.withOptions()}
		alert.Query, alert.QueryText = p.definingQuery()
		return alert
	case ast.ReceiverObject:
		return &ast.CreateReceiver{IfNotExists: p.ifNotExists(), Name: p.ident(), Options: p.withOptions()}
	}
	return p.createRole(p.last.key() == "user")
}

func (p *parser) createExtension() ast.Statement {
	p.ifNotExists()
	extension := &ast.CreateExtension{Name: p.ident()}
	for p.accept("with"); p.isAny("schema", "version", "cascade"); {
		if p.take().text != "cascade" {
			p.plainValue()
		}
	}
	return extension
}

// definingQuery reads AS query, and returns it with its text.
func (p *parser) definingQuery() (*ast.Query, string) {
	p.expect("as")
	start, query := p.pos(), p.query()
	return query, p.textFrom(start)
}

func (p *parser) createView(replace, temp bool) ast.Statement {
	view := &ast.CreateView{Replace: replace, Temp: temp, Name: p.name(), Columns: p.optionalIdents()}
	view.Options = p.withOptions()
	view.Query, view.QueryText = p.definingQuery()
	p.refuse("with check option", "with cascaded check option", "with local check option")
	return view
}

func (p *parser) createContinuousQuery(pos ast.Pos, materialized bool) ast.Statement {
	query := &ast.CreateContinuousQuery{IfNotExists: p.ifNotExists(), Name: p.name(), Columns: p.optionalIdents(), Options: p.withOptions()}
	query.Rollup = slices.ContainsFunc(query.Options, func(o ast.Option) bool {
		return o.Qualifier == "timescaledb" && o.Name == "continuous" && (!o.HasValue || slices.Contains([]string{"true", "on", "t", "1"}, strings.ToLower(o.Value)))
	})
	if materialized && !query.Rollup {
		p.fail(sqlerr.Unsupported("CREATE MATERIALIZED VIEW").At(pos.Offset()).
			WithHint("CREATE CONTINUOUS QUERY keeps a query's answer up to date, and so does a materialized view WITH (timescaledb.continuous)."))
	}
	if query.Query, query.QueryText = p.definingQuery(); materialized {
		// A roll-up is current from the start, either way.
		p.acceptPhrase("with data", "with no data")
	}
	return query
}

func (p *parser) createProducer() ast.Statement {
	producer := &ast.CreateProducer{IfNotExists: p.ifNotExists(), Name: p.ident()}
	p.expect("on")
	producer.Stream = p.name()
	producer.Where = p.sourceCondition()
	producer.Options = p.withOptions()
	return producer
}

func (p *parser) sourceCondition() *ast.SourceExpr {
	if !p.accept("where") {
		return nil
	}
	return p.sourceExpr(p.expr)
}

func (p *parser) createSchema() ast.Statement {
	schema := &ast.CreateSchema{IfNotExists: p.ifNotExists()}
	if !p.is("authorization") {
		schema.Name = p.ident()
	}
	if p.accept("authorization") {
		if schema.Owner = new(p.roleName()); schema.Name.Name == "" {
			schema.Name = *schema.Owner
		}
	}
	if schema.Name.Name == "" || p.isAny("create", "grant") {
		p.unsupported(p.pos(), "this form of CREATE SCHEMA")
	}
	return schema
}

func (p *parser) createIndex(unique bool) ast.Statement {
	p.accept("concurrently")
	index := &ast.CreateIndex{Unique: unique, IfNotExists: p.ifNotExists()}
	if index.IfNotExists || !p.is("on") {
		index.Name = p.ident()
	}
	p.expect("on")
	if index.Table = p.relation(); p.accept("using") {
		index.Method = p.ident().Name
	}
	if index.Keys = parenList(p, p.indexKey); p.accept("include") {
		index.Include = parenList(p, p.ident)
	}
	index.NullsNotDistinct = p.nullsNotDistinct()
	index.Options = p.withOptions()
	p.refuse("tablespace")
	index.Where = p.sourceCondition()
	return index
}

func (p *parser) nullsNotDistinct() bool {
	return !p.accept("nulls", "distinct") && p.accept("nulls", "not", "distinct")
}

func (p *parser) indexKey() ast.IndexKey {
	key := ast.IndexKey{Pos: p.pos()}
	switch {
	case p.is("("):
		key.Expr = p.parenSourceExpr()
	case p.startsTableFunction():
		key.Expr = p.sourceExpr(p.tableFunction)
	default:
		key.Column = p.ident().Name
	}
	if p.is("collate") {
		p.unsupported(p.pos(), "a collation on an index")
	}
	if p.tok.isIdent() && !p.is("nulls") {
		p.name() // an operator class chooses an order, and we use an index only for equality
	}
	key.Desc, key.Nulls = p.descending(), p.nullsOrder()
	return key
}

func (p *parser) parenSourceExpr() *ast.SourceExpr {
	p.expect("(")
	defer p.expect(")")
	return p.sourceExpr(p.expr)
}

func (p *parser) sequenceOptions() ast.SequenceOptions {
	var options ast.SequenceOptions
	number := func(filler string) *int64 {
		if filler != "" {
			p.accept(filler)
		}
		return new(p.integer(64))
	}
	for {
		switch p.acceptPhrase("as", "increment", "minvalue", "maxvalue", "no minvalue", "no maxvalue", "start", "cache",
			"cycle", "no cycle", "restart", "owned by", "sequence name") {
		case "AS":
			options.Type = p.typeName()
		case "INCREMENT":
			options.Increment = number("by")
		case "MINVALUE":
			options.Min = number("")
		case "MAXVALUE":
			options.Max = number("")
		case "NO MINVALUE":
			options.NoMin = true
		case "NO MAXVALUE":
			options.NoMax = true
		case "START":
			options.Start = number("with")
		case "CACHE":
			options.Cache = number("")
		case "CYCLE":
			options.Cycle = new(true)
		case "NO CYCLE":
			options.Cycle = new(false)
		case "RESTART":
			if options.Restart = true; p.tok.kind == integerToken || p.isAny("with", "+", "-") {
				options.RestartWith = number("with")
			}
		case "SEQUENCE NAME":
			options.Name = new(p.name())
		case "OWNED BY":
			options.OwnedBy = p.dotted(p.ident().Name)
		default:
			return options
		}
	}
}
