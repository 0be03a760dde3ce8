package intake

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"lacuna/ingest/records"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// maxTolerantRows bounds a write that keeps each row's text, in case it is rejected.
const maxTolerantRows = 4_000_000

// An outer field is repeated in every row, so a document's rows may take only maxGrowth times its size, and spareBytes.
const maxGrowth, spareBytes = 16, 16 << 20

// Options say how documents are read and written.
type Options struct {
	sqlplan.LoadOptions
	Spelling
	Extra ExtraColumns
}

// Document is the body of a request or of a message: CSV or JSON.
type Document struct {
	Body   []byte
	Layout records.Options
	// Source is the route or topic.
	Source string
	// Given are the values that every row has, whatever it says.
	Given []Given
	// Arrival is when it came, in microseconds.
	Arrival int64
	// Untimed is what becomes of a row with no time.
	Untimed Untimed
	// KeepWhole has the body kept with a rejected row, in place of that row's text.
	KeepWhole bool
}

// Given is a column's value.
type Given struct {
	Column int
	Value  types.Value
}

// Untimed is an answer to a row with no time.
type Untimed uint8

// Such a row takes the column's default or the time of arrival, or is left out.
const (
	UntimedDefault Untimed = iota
	UntimedArrival
	UntimedSkip
)

// Decoder turns documents into the rows of one load.
type Decoder struct {
	relation *catalog.Relation
	options  Options
	rows     *Rows
	names    *matcher
	result   Result
	// clocks is the zone of a stream's time column.
	clocks *time.Location
	// sent has an entry for each row, by rising tag, if bad rows are being ignored.
	sent []sentRow

	// The state of one document.
	document *Document
	cells    cellReader
	claims   []claim
	leftOut  []bool
	pairing  pairing
	row      []types.Value
	room     int
}

type sentRow struct {
	tag, line int64
	document  *Document
	text      string
}

// Decode stores the documents that feed gives to the Decoder, inside a transaction.
func Decode(ctx context.Context, session *sqlplan.Session, relation *catalog.Relation, options Options, feed func(*Decoder) error) (Result, error) {
	d := &Decoder{relation: relation, options: options, names: newMatcher(relation, options.Spelling),
		pairing: pairing{cells: make([]int, len(relation.Columns))}, row: make([]types.Value, len(relation.Columns))}
	if relation.Stream != nil {
		d.clocks = relation.StoredZone()
	}
	counts, err := Load(ctx, session, relation, options.LoadOptions, func(rows *Rows) error {
		d.rows = rows
		rows.OnReject(d.rejected)
		return feed(d)
	})
	d.result.Add(counts)
	return d.result, err
}

func (d *Decoder) rejected(reject sqlplan.Reject) {
	at, _ := slices.BinarySearchFunc(d.sent, reject.Line, func(row sentRow, tag int64) int { return cmp.Compare(row.tag, tag) })
	row := d.sent[at]
	if reject.Line = row.line; row.document.KeepWhole {
		row.text = string(row.document.Body)
	}
	d.result.Reject(Reject{Reject: reject, Source: row.document.Source, Stream: d.relation.Name, Payload: row.text})
}

// Refuse rejects a document whole.
func (d *Decoder) Refuse(document *Document, cause error) {
	d.result.Reject(Reject{Reject: sqlplan.Reject{Cause: sqlerr.From(cause)}, Source: document.Source, Stream: d.relation.Name, Payload: string(document.Body)})
}

func (d *Decoder) start(document *Document) {
	d.document, d.claims, d.leftOut = document, d.claims[:0], d.leftOut[:0]
	d.cells = cellReader{Spelling: d.options.Spelling, now: document.Arrival}
	d.room = maxGrowth*len(document.Body) + spareBytes
}

// ReadValue takes text as the one cell of a row.
func (d *Decoder) ReadValue(document *Document, column int, text string) error {
	d.start(document)
	d.claims, d.leftOut = append(d.claims, claim{column: column}), append(d.leftOut, false)
	layout := &records.Layout{Columns: []records.Column{{Name: d.relation.Columns[column].Name}}}
	return d.add(layout, &records.Record{Line: 1, Text: text, Cells: []records.Cell{{Kind: records.Plain, Text: text}}})
}

// Read takes the rows of a document. After an error those before it have been taken.
func (d *Decoder) Read(document *Document) error {
	d.start(document)
	err := d.names.read(d.relation, document, func(layout *records.Layout, claims []claim, record *records.Record) error {
		d.claims = claims
		for len(d.leftOut) < len(claims) {
			d.leftOut = append(d.leftOut, false)
		}
		return d.add(layout, record)
	})
	if d.cells.assumedUTC {
		d.result.note("the times name no zone, and were read as UTC; --zone names another")
	}
	return err
}

func (d *Decoder) add(layout *records.Layout, record *records.Record) error {
	tag := record.Line
	if d.options.IgnoreErrors {
		if len(d.sent) == maxTolerantRows {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "there are more than %d rows", maxTolerantRows).WithHint("Send smaller batches.")
		} else if len(d.sent) > 0 {
			tag = max(tag, d.sent[len(d.sent)-1].tag+1)
		}
		d.sent = append(d.sent, sentRow{tag, record.Line, d.document, record.Text})
	}
	if record.Fault != nil {
		return d.rows.Reject(sqlplan.Reject{Line: tag, Cause: record.Fault})
	}
	d.cells.layout = layout
	d.pairing.pair(d.names, d.claims, layout.Columns, record, d.document.Given)
	if err := cmp.Or(d.checkExtra(layout, record), d.charge(record)); err != nil {
		return err
	}
	if reject := d.fill(record); reject != nil {
		reject.Line = tag
		return d.rows.Reject(*reject)
	}
	if d.document.Untimed == UntimedSkip && d.lacksTime() {
		d.result.note("a retained message with no time was left out, since its age is unknown")
		return nil
	}
	return d.rows.Add(d.row, tag)
}

func (d *Decoder) charge(record *records.Record) error {
	for _, at := range d.pairing.cells {
		if at >= 0 {
			d.room -= len(record.Cell(at).Text)
		}
	}
	if len(d.document.Given) > 0 {
		d.room -= len(d.document.Source)
	}
	if d.room >= 0 {
		return nil
	}
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "with the fields that they share, the rows take more than %d times the size of the body", maxGrowth).
		WithHint("Send smaller batches.")
}

func (d *Decoder) lacksTime() bool {
	time := d.names.time
	return time >= 0 && d.pairing.cells[time] < 0 && !slices.ContainsFunc(d.document.Given, func(g Given) bool { return g.Column == time })
}

func (d *Decoder) checkExtra(layout *records.Layout, record *records.Record) error {
	for _, at := range d.pairing.extra {
		name := layout.Columns[at].Name
		switch {
		case d.leftOut[at], records.IsMissing(record.Cell(at).Text):
		case d.options.Extra == ExtraIgnore:
			d.leftOut[at] = true
			d.result.note(d.relation.Name + " has no column for the field " + name + ", which was left out")
		default:
			err := sqlerr.New(sqlerr.UndefinedColumn, "%s has no column for the field %.100q", d.relation.Name, name).
				WithHint("Pass --extra-columns add to add such columns, or --extra-columns ignore to leave them out.")
			if d.lacksTime() {
				err.Hint = "Name the field of the time with --time. " + err.Hint
			}
			err.Where = sqlplan.Reject{Line: record.Line}.Place()
			return err
		}
	}
	return nil
}

// fill makes the row of a record that has been paired. A column that it does not mention takes its default.
func (d *Decoder) fill(record *records.Record) *sqlplan.Reject {
	p, stream := &d.pairing, d.relation.Stream
	for _, column := range p.tied {
		if name := d.relation.Columns[column].Name; stream != nil && !stream.IsMeasure(column) {
			return &sqlplan.Reject{Cause: sqlerr.New(sqlerr.AmbiguousColumn, "two fields could be the column %s", name)}
		}
	}
	if !slices.ContainsFunc(p.cells, func(at int) bool { return at >= 0 }) {
		return &sqlplan.Reject{Cause: sqlerr.New(sqlerr.UndefinedColumn, "the row has none of the columns of %s", d.relation.Name)}
	}
	for _, column := range d.rows.Writable {
		var err error
		var cell records.Cell
		declared := &d.relation.Columns[column]
		if at := p.cells[column]; at >= 0 {
			cell = record.Cell(at)
		}
		given := slices.IndexFunc(d.document.Given, func(g Given) bool { return g.Column == column })
		switch isTime := column == d.names.time; {
		case given >= 0:
			d.row[column] = d.document.Given[given].Value
		case cell.Kind == records.Absent && isTime && d.document.Untimed == UntimedArrival:
			d.result.note("a message has no time, and was given that of its arrival")
			d.row[column], err = types.ApplyModifier(declared.Type, types.NewInt(types.ToLocal(d.document.Arrival, d.clocks)), false)
		case cell.Kind == records.Absent:
			d.row[column], err = d.rows.Default(column)
		case isTime && p.otherHalf >= 0 && records.IsMissing(record.Cell(p.otherHalf).Text), isTime && p.otherHalf < 0 && len(d.options.Time) > 1:
			d.row[column] = types.Null
		case isTime && p.otherHalf >= 0:
			d.row[column], err = d.cells.time(declared.Type, d.clocks, cell.Text, record.Cell(p.otherHalf).Text)
		case isTime:
			d.row[column], err = d.cells.time(declared.Type, d.clocks, cell.Text, "")
		default:
			d.row[column], err = d.cells.value(declared.Type, cell, stream == nil || stream.IsMeasure(column))
		}
		if err != nil {
			return &sqlplan.Reject{Column: declared.Name, Value: strings.Clone(cell.Text), Cause: sqlerr.From(err)}
		}
	}
	return nil
}
