package survey

import (
	"bytes"
	"regexp"
	"strings"

	"lacuna/ingest/records"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// Sink takes a file's rows, in order.
type Sink interface {
	Write(batch *vector.Batch, lines []int64) error
	// Reject returns an error if the row that could not be read is to stop the load.
	Reject(reject sqlplan.Reject) error
}

type loader struct {
	*Mapping
	sink      Sink
	localizer *localizer
	batch     *vector.Batch
	lines     []int64
	row       []types.Value

	// latest has each channel's last numbered reading.
	latest              map[string]numbered
	unnumbered, resends int64
}

type numbered struct {
	number, time int64
	content      []byte
}

// Load reads the file again, and hands its rows to sink.
func (m *Mapping) Load(sink Sink) error {
	l := &loader{Mapping: m, sink: sink, batch: vector.NewBatch(sqlplan.ColumnTypes(m.Columns)), row: make([]types.Value, len(m.Columns)), latest: map[string]numbered{}}
	key := lists.Map(m.key, func(at int) *column { return m.bindings[at].column })
	l.localizer = newLocalizer(m.source, key)
	if _, err := m.file.input.Read(l.add); err != nil {
		return err
	}
	if l.unnumbered > 0 {
		m.file.Notef("records with no %s are not readings, and were left out: %d", m.Columns[m.sequence].Name, l.unnumbered)
	}
	if l.resends > 0 {
		m.file.Notef("resends, which repeat a reading's %s and values, were left out: %d", m.Columns[m.sequence].Name, l.resends)
	}
	if err := l.localizer.finish(); err != nil {
		return err
	}
	return l.flush()
}

func (l *loader) flush() error {
	if l.batch.Len == 0 {
		return nil
	}
	err := l.sink.Write(l.batch, l.lines)
	l.batch.Reset()
	l.lines = l.lines[:0]
	return err
}

func (l *loader) add(_ *records.Layout, record *records.Record) error {
	reject := sqlplan.Reject{Line: record.Line, Cause: record.Fault}
	if reject.Cause == nil {
		// A device's feed mixes its numbered readings with other messages, which lack the field altogether.
		if l.sequence >= 0 && record.Cell(l.bindings[l.sequence].column.index).Kind == records.Absent {
			l.unnumbered++
			return nil
		}
		if at, err := l.convert(record); err != nil {
			reject.Column, reject.Cause = l.Columns[at].Name, sqlerr.From(err)
			reject.Value = strings.Clone(record.Cell(l.bindings[at].column.index).Text)
		}
	}
	switch {
	case reject.Cause != nil:
		if err := l.flush(); err != nil {
			return err
		}
		return l.sink.Reject(reject)
	case l.sequence >= 0 && l.isResend():
		l.resends++
		return nil
	}
	l.batch.AppendRow(l.row)
	if l.lines = append(l.lines, record.Line); l.batch.Len < vector.BatchRows {
		return nil
	}
	return l.flush()
}

// convert fills the row, or returns the position at which it failed.
func (l *loader) convert(record *records.Record) (at int, err error) {
	for at, b := range l.bindings {
		cell := record.Cell(b.column.index)
		if cell.Kind == records.Absent && b.column.IsKey {
			cell.Kind = records.String // A tag that later lines bring is empty on the earlier ones.
		}
		if l.row[at] = types.Null; at != l.time && cell.Kind > records.Null {
			if l.row[at], err = b.convert(cell); err != nil {
				return at, err
			}
		}
	}
	for _, at := range l.key {
		if l.row[at].IsNull() {
			return at, sqlerr.New(sqlerr.NotNullViolation, "the key %s is null, so the reading has no channel", l.Columns[at].Name).
				WithHint("If the column does not name the source, choose the key of a new stream with --key.")
		}
	}
	m, err := l.source.moment(l.source.texts(record))
	if err != nil {
		return l.time, err
	}
	instant, err := l.localizer.instant(m, record)
	if err == nil {
		l.row[l.time], err = types.ApplyModifier(l.Columns[l.time].Type, types.NewInt(instant), false)
	}
	return l.time, err
}

func (l *loader) channel() string {
	var key []byte
	for _, at := range l.key {
		key = l.row[at].AppendKey(key)
	}
	return string(key)
}

// isResend finds a reading that came again with only those columns changed that tell
// how it was received. The server would take those for measures, and so see a conflict.
func (l *loader) isResend() bool {
	current := numbered{number: l.row[l.sequence].Int(), time: l.row[l.time].Int()}
	for at, b := range l.bindings {
		if !b.ofReception {
			current.content = l.row[at].AppendKey(current.content)
		}
	}
	channel := l.channel()
	last, seen := l.latest[channel]
	if seen && last.number == current.number && max(last.time-current.time, current.time-last.time) <= l.repeatWindow && bytes.Equal(last.content, current.content) {
		return true
	}
	l.latest[channel] = current
	return false
}

// isOfReception reports whether a column holds times or arrays of objects, as a network adds to a message.
func (c *column) isOfReception() bool {
	if c.longestArray != "" {
		return strings.TrimSpace(c.longestArray[1:])[0] == '{'
	}
	return c.mostly(classDate) || c.epochUnit() != "" && receptionTime.MatchString(c.name)
}

var receptionTime = regexp.MustCompile(`(^|_)(time|timestamp|date|epoch|ts|at|tmst)($|_)`)
