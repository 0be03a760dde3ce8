package parse

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

func systemType(pos ast.Pos, name string) *ast.TypeName {
	return &ast.TypeName{Pos: pos, Schema: "pg_catalog", Name: name}
}

func (p *parser) typeName() *ast.TypeName {
	pos := p.pos()
	typeName := p.standardType()
	switch {
	case typeName == nil:
		if p.refuse("setof"); !p.tok.isFunctionName() {
			p.unexpected()
		}
		name := p.nameOf(pos, p.dotted(p.take().text))
		typeName = &ast.TypeName{Pos: pos, Schema: name.Schema, Name: name.Name, Modifiers: p.modifiers()}
	case typeName.Name == "interval" && typeName.Modifiers == nil:
		p.intervalFields(typeName)
	case p.last.key() != ")" && (typeName.Name == "bpchar" || typeName.Name == "bit"):
		typeName.Modifiers = []int32{1}
	}
	typeName.Array = p.accept("array")
	for p.accept("[") {
		typeName.Array = true
		if p.tok.kind == integerToken {
			p.advance()
		}
		p.expect("]")
	}
	return typeName
}

func (p *parser) modifiers() []int32 {
	if !p.is("(") {
		return nil
	}
	return parenList(p, func() int32 { return int32(p.integer(32)) })
}

// length reads an optional single modifier that has no sign.
func (p *parser) length() []int32 {
	if !p.accept("(") {
		return nil
	}
	if p.tok.kind != integerToken {
		p.unexpected()
	}
	length := int32(p.integer(32))
	p.expect(")")
	return []int32{length}
}

var plainStandardTypes = map[string]string{
	"int": "int4", "integer": "int4", "smallint": "int2", "bigint": "int8", "real": "float4", "boolean": "bool",
}

// standardType reads a type that the grammar itself spells, or returns nil.
func (p *parser) standardType() *ast.TypeName {
	pos := p.pos()
	if p.accept("double", "precision") {
		return systemType(pos, "float8")
	}
	if p.tok.class != ast.ColumnWord {
		return nil
	}
	word := p.tok.text
	typeName := systemType(pos, word)
	switch {
	case plainStandardTypes[word] != "":
		p.advance()
		typeName.Name = plainStandardTypes[word]
	case p.accept("float"):
		typeName.Name = p.floatWidth()
	case p.acceptAny("numeric", "decimal", "dec"):
		typeName.Name, typeName.Modifiers = "numeric", p.modifiers()
	case p.acceptAny("varchar", "interval"):
		typeName.Modifiers = p.length()
	case p.accept("bit"):
		if p.accept("varying") {
			typeName.Name = "varbit"
		}
		typeName.Modifiers = p.length()
	case p.acceptAny("character", "char", "nchar") || p.accept("national", "character") || p.accept("national", "char"):
		if typeName.Name = "bpchar"; p.accept("varying") {
			typeName.Name = "varchar"
		}
		typeName.Modifiers = p.length()
	case p.acceptAny("timestamp", "time"):
		typeName.Modifiers = p.length()
		if p.accept("with", "time") {
			typeName.Name += "tz"
			p.expect("zone")
		} else if p.accept("without") {
			p.expect("time", "zone")
		}
	default:
		return nil
	}
	return typeName
}

func (p *parser) floatWidth() string {
	offset := p.peek(1).start
	switch bits := p.length(); {
	case bits == nil:
	case bits[0] < 1:
		p.fail(sqlerr.New(sqlerr.InvalidParameterValue, "precision for type float must be at least 1 bit").At(offset))
	case bits[0] <= 24:
		return "float4"
	case bits[0] > 53:
		p.fail(sqlerr.New(sqlerr.InvalidParameterValue, "precision for type float must be less than 54 bits").At(offset))
	}
	return "float8"
}

// finerFields lists what may follow TO after each field of an interval.
var finerFields = map[string][]string{
	"year": {"month"}, "month": nil, "day": {"hour", "minute", "second"}, "hour": {"minute", "second"},
	"minute": {"second"}, "second": nil,
}

func (p *parser) intervalFields(interval *ast.TypeName) {
	finer, ok := finerFields[p.tok.key()]
	if !ok {
		return
	}
	interval.IntervalFields = p.take().text
	// Any other TO belongs to the history clause: FROM now() - interval '1' day TO now().
	if p.is("to") && slices.Contains(finer, p.peek(1).key()) {
		p.advance()
		interval.IntervalFields += " to " + p.take().text
	}
	if p.last.key() == "second" {
		interval.Modifiers = p.length()
	}
}

// standardTypedLiteral reads a literal such as timestamp with time zone '...', or returns nil:
// alone, the first word of such a type names a column.
func (p *parser) standardTypedLiteral() ast.Expr {
	first := p.tok
	typeName := p.standardType()
	switch {
	case typeName == nil:
		return nil
	case p.tok.kind == stringToken:
		literal := p.typedLiteral(typeName)
		if typeName.Name == "interval" && typeName.Modifiers == nil {
			p.intervalFields(typeName)
		}
		return literal
	case p.last != first:
		p.unexpected()
	case typeName.Name == "interval" && (p.tok.kind == integerToken || p.tok.kind == paramToken):
		p.unexpectedWithHint("Write an interval as a string, as in interval '5 min', or cast a parameter, as in $1::interval.")
	}
	if p.err != nil {
		return &ast.Literal{}
	}
	p.tok = first
	return nil
}
