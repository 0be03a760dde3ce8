package httpapi

import (
	"bytes"
	"encoding/json"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/server/internal/parquetout"
	"lacuna/sqlplan"
)

// resultFormat appends the parts of one reply. Begin is not called if no statement returns rows.
type resultFormat interface {
	contentType() string
	begin(dst []byte, columns []sqlplan.Column) []byte
	row(dst []byte, columns []sqlplan.Column, values []types.Value, style *types.Style) []byte
	notice(dst []byte, notice problem) []byte
	// end reports false if there is a failure and the format has no way to tell of it.
	end(dst []byte, tag string, failure *problem) (_ []byte, told bool)
}

func appendProblem(dst []byte, p problem) []byte {
	text, _ := json.Marshal(p) // strings and numbers always marshal
	return append(dst, text...)
}

func appendColumns(dst []byte, columns []sqlplan.Column) []byte {
	dst = append(dst, '[')
	for i, column := range columns {
		dst = types.AppendJSONString(append(separate(dst, i), `{"name":`...), column.Name)
		dst = append(types.AppendJSONString(append(dst, `,"type":`...), column.Type.String()), '}')
	}
	return append(dst, ']')
}

func appendValues(dst []byte, columns []sqlplan.Column, values []types.Value, style *types.Style) []byte {
	dst = append(dst, '[')
	for i, column := range columns {
		dst = builtin.AppendJSON(separate(dst, i), column.Type, values[i], style)
	}
	return append(dst, ']')
}

// separate puts a comma before every item but the first.
func separate(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}

// maxListedNotices bounds the notices that wait for the end of a reply.
const maxListedNotices = 100

// jsonFormat is {"columns": [...], "rows": [[...]], "notices": [...], "tag": "..."}, with "error" in place of "tag" after a late failure.
type jsonFormat struct {
	begun   bool
	rows    int
	notices []problem
}

func (*jsonFormat) contentType() string { return "application/json" }

func (f *jsonFormat) begin(dst []byte, columns []sqlplan.Column) []byte {
	f.begun = true
	return append(appendColumns(append(dst, `{"columns":`...), columns), `,"rows":[`...)
}

func (f *jsonFormat) row(dst []byte, columns []sqlplan.Column, values []types.Value, style *types.Style) []byte {
	f.rows++
	return appendValues(separate(dst, f.rows-1), columns, values, style)
}

func (f *jsonFormat) notice(dst []byte, notice problem) []byte {
	if len(f.notices) < maxListedNotices {
		f.notices = append(f.notices, notice)
	}
	return dst
}

func (f *jsonFormat) end(dst []byte, tag string, failure *problem) ([]byte, bool) {
	if !f.begun {
		dst = f.begin(dst, nil)
	}
	dst = append(dst, `],"notices":[`...)
	for i, notice := range f.notices {
		dst = appendProblem(separate(dst, i), notice)
	}
	if failure != nil {
		return append(appendProblem(append(dst, `],"error":`...), *failure), "}\n"...), true
	}
	return append(types.AppendJSONString(append(dst, `],"tag":`...), tag), "}\n"...), true
}

// eventsFormat is server-sent events: columns, an unnamed event for each row, notices, and complete or error.
type eventsFormat struct{}

func (*eventsFormat) contentType() string { return "text/event-stream" }

func (*eventsFormat) begin(dst []byte, columns []sqlplan.Column) []byte {
	return append(appendColumns(append(dst, "event: columns\ndata: "...), columns), "\n\n"...)
}

func (*eventsFormat) row(dst []byte, columns []sqlplan.Column, values []types.Value, style *types.Style) []byte {
	start := len(dst)
	dst = appendValues(append(dst, "data: "...), columns, values, style)
	// A json value keeps its own white space, in which a line break would end the event.
	for i := start; i < len(dst); i++ {
		if dst[i] == '\n' || dst[i] == '\r' {
			dst[i] = ' '
		}
	}
	return append(dst, "\n\n"...)
}

func (*eventsFormat) notice(dst []byte, notice problem) []byte {
	return append(appendProblem(append(dst, "event: notice\ndata: "...), notice), "\n\n"...)
}

func (*eventsFormat) end(dst []byte, tag string, failure *problem) ([]byte, bool) {
	if failure != nil {
		return append(appendProblem(append(dst, "event: error\ndata: "...), *failure), "\n\n"...), true
	}
	return append(types.AppendJSONString(append(dst, "event: complete\ndata: "...), tag), "\n\n"...), true
}

// csvFormat has a header. NULL is an empty cell, and empty text is "".
type csvFormat struct{}

func (csvFormat) contentType() string { return "text/csv; charset=utf-8" }

func (csvFormat) begin(dst []byte, columns []sqlplan.Column) []byte {
	for i, column := range columns {
		dst = appendTextCell(separate(dst, i), []byte(column.Name))
	}
	return append(dst, '\n')
}

func (csvFormat) row(dst []byte, columns []sqlplan.Column, values []types.Value, style *types.Style) []byte {
	var text []byte
	for i, column := range columns {
		switch dst = separate(dst, i); {
		case values[i].IsNull():
		case column.Type.IsNumber():
			dst = column.AppendText(dst, values[i], style)
		default:
			text = column.AppendText(text[:0], values[i], style)
			dst = appendTextCell(dst, text)
		}
	}
	return append(dst, '\n')
}

// appendTextCell puts an apostrophe before text that a spreadsheet would run as a
// formula. It quotes at semicolons and tabs too, where some spreadsheets split cells.
func appendTextCell(dst, text []byte) []byte {
	first := bytes.TrimLeft(text, " ")
	formula := len(first) > 0 && bytes.IndexByte([]byte("=+-@\t\r\n"), first[0]) >= 0
	if !formula && len(text) > 0 && !bytes.ContainsAny(text, ",;\"\t\r\n") {
		return append(dst, text...)
	}
	if dst = append(dst, '"'); formula {
		dst = append(dst, '\'')
	}
	return append(append(dst, bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
}

func (csvFormat) notice(dst []byte, _ problem) []byte { return dst }

func (csvFormat) end(dst []byte, _ string, failure *problem) ([]byte, bool) {
	return dst, failure == nil
}

// parquetFormat has no notices, and is empty if no statement returns rows.
type parquetFormat struct {
	file *parquetout.Writer
	// err is why a column or a value could not be written.
	err error
}

func (*parquetFormat) contentType() string { return parquetout.ContentType }

func (f *parquetFormat) begin(dst []byte, columns []sqlplan.Column) []byte {
	f.file, f.err = parquetout.New(columns)
	return dst
}

func (f *parquetFormat) row(dst []byte, _ []sqlplan.Column, values []types.Value, style *types.Style) []byte {
	if f.err == nil {
		f.err = f.file.Add(values, style)
	}
	return append(dst, f.file.Take()...)
}

func (*parquetFormat) notice(dst []byte, _ problem) []byte { return dst }

func (f *parquetFormat) end(dst []byte, _ string, failure *problem) ([]byte, bool) {
	if f.file == nil || failure != nil || f.file.Close() != nil {
		return dst, f.file == nil && failure == nil
	}
	return append(dst, f.file.Take()...), true
}
