package records

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	"github.com/pingcap/tidb/pkg/parser/test_driver"
	tidbtypes "github.com/pingcap/tidb/pkg/parser/types"

	"lacuna/internal/sqlerr"
)

// dumpReader reads one table of a dump. It cuts the statements itself, to hold only one
// at a time, and gives the parser just CREATE TABLE and INSERT: the rest of a dump
// is settings and routines, often in syntax that only MariaDB has.
type dumpReader struct {
	*reading
	text   *textSource
	parser *parser.Parser
	// definitions has each table's CREATE TABLE, and filled lists the tables with rows.
	definitions map[string]string
	filled      []string
	// zone is the offset in which the dump writes TIMESTAMP columns.
	zone        string
	columnTypes []byte
	terminator  string
}

const dumpName = "(?:(?:`[^`]+`|\\w+)\\.)?(?:`([^`]+)`|\"([^\"]+)\"|(\\w+))"

var (
	dumpCreate    = regexp.MustCompile(`(?i)^CREATE\s+(?:OR REPLACE\s+)?TABLE\s+(?:IF NOT EXISTS\s+)?` + dumpName)
	dumpInsert    = regexp.MustCompile(`(?i)^(?:INSERT|REPLACE)\s+(?:(?:IGNORE|DELAYED|INTO)\s+)*` + dumpName)
	dumpChange    = regexp.MustCompile(`(?i)^(UPDATE|DELETE|LOAD DATA|COPY)\s`)
	dumpZone      = regexp.MustCompile(`(?i)SET TIME_ZONE ?= ?'([+-]\d\d:\d\d)'`)
	dumpDelimiter = regexp.MustCompile(`(?i)^DELIMITER +(\S+)`)
	// The parser knows neither MariaDB's newer collations and types nor its table options; none of them changes a value's text.
	dumpCharsets = regexp.MustCompile(`(?i) (CHARACTER SET|COLLATE) \w+| INVISIBLE\b|/\*M?!.*?\*/`)
	dumpNewTypes = regexp.MustCompile("(?i)` (uuid|inet[46])\\b")
	dumpOptions  = regexp.MustCompile(`(?is)\)\s*ENGINE ?=.*`)
)

func (r *reading) readDump(text *textSource) error {
	d := &dumpReader{reading: r, text: text, parser: parser.New(), definitions: map[string]string{}, terminator: ";"}
	for {
		if _, err := text.next(betweenStatements); err != nil {
			return err
		}
		if text.rest == "" {
			_, err := r.choosePart("table", d.filled)
			return err
		}
		line := text.line
		statement, err := text.next(d.statementLength)
		if err == nil {
			err = d.statement(line, statement)
		}
		if err != nil {
			return err
		}
	}
}

// betweenStatements measures white space and comments, except those that MySQL runs.
func betweenStatements(text string) int {
	rest := text
	for {
		switch rest = strings.TrimLeft(rest, " \t\r\n"); {
		case strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, "#"):
			rest = rest[lineLength(rest):]
		case strings.HasPrefix(rest, "/*") && !strings.HasPrefix(rest, "/*!"):
			_, rest, _ = strings.Cut(rest, "*/")
		case len(rest) < len("/*!") && !strings.Contains(rest, ";"):
			return len(text)
		default:
			return len(text) - len(rest)
		}
	}
}

func (d *dumpReader) statementLength(text string) int {
	if dumpDelimiter.MatchString(text[:min(len(text), magicBytes)]) {
		return lineLength(text)
	}
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\' && quote != '`':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '\'' || c == '"' || c == '`':
			quote = c
		case c == '-' && strings.HasPrefix(text[i:], "-- "):
			i += lineLength(text[i:]) - 1
		case c == d.terminator[0] && strings.HasPrefix(text[i:], d.terminator):
			return i + len(d.terminator)
		}
	}
	return len(text)
}

func (d *dumpReader) statement(line int64, text string) error {
	head := text[:min(len(text), magicBytes)]
	if match := dumpInsert.FindStringSubmatch(head); match != nil {
		if !strings.HasSuffix(text, d.terminator) {
			return atLine(line, badFile("the INSERT never ends").WithHint("The file may be cut short."))
		}
		return d.insert(line, strings.Join(match[1:], ""), text)
	}
	if match := dumpCreate.FindStringSubmatch(head); match != nil {
		d.definitions[strings.Join(match[1:], "")] = strings.Clone(text)
	} else if match := dumpZone.FindStringSubmatch(head); match != nil {
		d.zone = match[1]
	} else if match := dumpDelimiter.FindStringSubmatch(head); match != nil {
		d.terminator = match[1]
	} else if match := dumpChange.FindStringSubmatch(head); match != nil {
		return atLine(line, sqlerr.Unsupported("%s in a dump", match[1]).WithHint("Only a MySQL dump's CREATE TABLE and INSERT statements can be imported."))
	}
	return nil
}

func (d *dumpReader) parse(line int64, text string) (ast.StmtNode, error) {
	node, err := d.parser.ParseOneStmt(text, "", "")
	if err != nil {
		return nil, atLine(line, sqlerr.New(sqlerr.SyntaxError, "could not read %.40q: %.200s", text, err.Error()))
	}
	return node, nil
}

func (d *dumpReader) define(line int64, text string) error {
	text = dumpOptions.ReplaceAllString(dumpNewTypes.ReplaceAllString(dumpCharsets.ReplaceAllString(text, ""), "` text"), ")")
	node, err := d.parse(line, strings.Replace(text, "OR REPLACE ", "", 1))
	create, ok := node.(*ast.CreateTableStmt)
	if !ok {
		return err
	}
	var key []string
	for _, constraint := range create.Constraints {
		for _, part := range constraint.Keys {
			if constraint.Tp == ast.ConstraintPrimaryKey && part.Column != nil && len(constraint.Keys) > 1 {
				key = append(key, part.Column.Name.L)
			}
		}
	}
	for _, column := range create.Cols {
		kind := column.Tp.GetType()
		isText := tidbtypes.IsTypeChar(kind) || tidbtypes.IsTypeBlob(kind) || kind == mysql.TypeEnum || kind == mysql.TypeSet
		d.columnTypes = append(d.columnTypes, kind)
		d.layout.Columns = append(d.layout.Columns, Column{Name: column.Name.Name.O, IsText: isText, IsKey: slices.Contains(key, column.Name.Name.L)})
	}
	return nil
}

// positions returns the column of each value in a row.
func (d *dumpReader) positions(insert *ast.InsertStmt) []int {
	var positions []int
	for _, name := range insert.Columns {
		at := slices.IndexFunc(d.layout.Columns, func(column Column) bool { return strings.EqualFold(column.Name, name.Name.O) })
		if at < 0 {
			at, d.layout.Columns = len(d.layout.Columns), append(d.layout.Columns, Column{Name: name.Name.O})
		}
		positions = append(positions, at)
	}
	if len(d.layout.Columns) == 0 {
		d.layout.Columns, d.layout.Headless = make([]Column, len(insert.Lists[0])), true
	}
	for i := 0; len(insert.Columns) == 0 && i < len(d.layout.Columns); i++ {
		positions = append(positions, i)
	}
	return positions
}

func (d *dumpReader) insert(line int64, table, text string) error {
	if !slices.Contains(d.filled, table) {
		d.filled = append(d.filled, strings.Clone(table))
	}
	if d.layout.Part == "" && (d.Part == "" || strings.EqualFold(d.Part, table)) {
		d.layout.Part = strings.Clone(table)
		if definition, ok := d.definitions[table]; ok {
			if err := d.define(line, definition); err != nil {
				return err
			}
		}
	}
	if table != d.layout.Part {
		return nil
	}
	node, err := d.parse(line, text)
	if err != nil {
		return err
	}
	insert, ok := node.(*ast.InsertStmt)
	if !ok || len(insert.Lists) == 0 {
		return atLine(line, sqlerr.Unsupported("an INSERT with no VALUES"))
	}
	positions, counted := d.positions(insert), 0
	if len(d.layout.Columns) > MaxColumns {
		return tooWide(line)
	}
	cells := make([]Cell, len(d.layout.Columns))
	for _, values := range insert.Lists {
		if len(values) > 0 {
			if at := values[0].OriginTextPosition(); at > counted && at <= len(text) {
				line, counted = line+countLines(text[counted:at]), at
			}
		}
		fault := d.fill(cells, positions, values)
		for i := 0; i < len(cells) && fault == nil; i++ {
			fault = d.text.undecoded(cells[i].Text)
		}
		if err := d.emit(Record{Line: line, Cells: cells, Fault: fault}); err != nil {
			return err
		}
	}
	return nil
}

func (d *dumpReader) fill(cells []Cell, positions []int, values []ast.ExprNode) *sqlerr.Error {
	if len(values) != len(positions) {
		return badFile("the row has %d values, but the table has %d columns", len(values), len(positions))
	}
	for i, value := range values {
		kind := mysql.TypeUnspecified
		if positions[i] < len(d.columnTypes) {
			kind = d.columnTypes[positions[i]]
		}
		var ok bool
		if cells[positions[i]], ok = d.cell(value, kind); !ok {
			return badFile("value %d of the row is not a constant", i+1)
		}
	}
	return nil
}

func (d *dumpReader) cell(expr ast.ExprNode, kind byte) (Cell, bool) {
	if negated, ok := expr.(*ast.UnaryOperationExpr); ok && negated.Op == opcode.Minus {
		cell, ok := d.cell(negated.V, kind)
		return Cell{Kind: Number, Text: "-" + cell.Text}, ok && cell.Kind == Number
	}
	value, ok := expr.(*test_driver.ValueExpr)
	if !ok {
		return Cell{}, false
	}
	switch value.Kind() {
	case test_driver.KindNull:
		return Cell{Kind: Null}, true
	case test_driver.KindInt64:
		return Cell{Kind: Number, Text: strconv.FormatInt(value.GetInt64(), 10)}, true
	case test_driver.KindUint64:
		return Cell{Kind: Number, Text: strconv.FormatUint(value.GetUint64(), 10)}, true
	case test_driver.KindFloat64:
		return Cell{Kind: Number, Text: strconv.FormatFloat(value.GetFloat64(), 'g', -1, 64)}, true
	case test_driver.KindMysqlDecimal:
		return Cell{Kind: Number, Text: value.GetMysqlDecimal().String()}, true
	}
	switch text := value.GetString(); {
	case kind == mysql.TypeBit:
		bits, err := strconv.ParseUint("0"+hex.EncodeToString([]byte(text)), 16, 64)
		return Cell{Kind: Number, Text: strconv.FormatUint(bits, 10)}, err == nil
	case value.Kind() == test_driver.KindBinaryLiteral:
		return Cell{Kind: String, Text: `\x` + hex.EncodeToString([]byte(text))}, true
	case strings.HasPrefix(text, "0000-00-00"):
		return Cell{Kind: Null}, true
	case kind == mysql.TypeTimestamp:
		return Cell{Kind: String, Text: text + d.zone}, true
	default:
		return Cell{Kind: String, Text: text}, true
	}
}
