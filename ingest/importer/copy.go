package importer

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"lacuna/ingest"
	"lacuna/ingest/records"
	"lacuna/ingest/survey"
	"lacuna/internal/bug"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// maxListedRejects bounds the bad rows that are spelled out.
const maxListedRejects = 10

// copySink writes rows in COPY's binary format, so that the server reads exactly the values that were checked here.
type copySink struct {
	out          io.Writer
	buffer       []byte
	lines        *lineMap
	ignoreErrors bool

	// rejected counts the rows that could not be read, and rejects lists the first.
	rejected int64
	rejects  []sqlplan.Reject
}

func (s *copySink) Write(batch *vector.Batch, lines []int64) error {
	for row, line := range lines {
		s.buffer = binary.BigEndian.AppendUint16(s.buffer, uint16(len(batch.Cols)))
		for _, column := range batch.Cols {
			s.buffer = types.AppendBinaryField(s.buffer, column.Type, column.Value(row))
		}
		s.lines.add(line)
	}
	return s.flush()
}

func (s *copySink) load(mapping *survey.Mapping) (err error) {
	defer bug.RecoverTo(&err) // a bug costs the import, and not a server that runs it
	if err := mapping.Load(s); err != nil {
		return err
	}
	s.buffer = append(s.buffer, 0xff, 0xff)
	return s.flush()
}

func (s *copySink) flush() error {
	_, err := s.out.Write(s.buffer)
	s.buffer = s.buffer[:0]
	return err
}

func (s *copySink) Reject(reject sqlplan.Reject) error {
	if !s.ignoreErrors {
		err := sqlerr.From(reject.Cause)
		err.Where = reject.Place()
		return badRow{err}
	}
	if s.rejected++; len(s.rejects) < maxListedRejects {
		s.rejects = append(s.rejects, reject)
	}
	return nil
}

// badRow is a fault of one row, which --on-error ignore would have passed over.
type badRow struct{ error }

func (b badRow) Unwrap() error { return b.error }

func (im *importer) copy(ctx context.Context, mapping *survey.Mapping) (*copySink, error) {
	options := "FORMAT binary"
	if im.OnConflict != "" {
		options += ", ON_CONFLICT " + im.OnConflict
	} else if im.file.Format == records.FormatLines {
		options += ", ON_CONFLICT merge" // A reading's fields may be on separate lines.
	}
	if im.IgnoreErrors {
		options += ", ON_ERROR ignore"
	}
	const flagsAndExtension = "\x00\x00\x00\x00\x00\x00\x00\x00"
	reader, writer := io.Pipe()
	sink := &copySink{out: writer, buffer: []byte(ingest.BinarySignature + flagsAndExtension), lines: &im.lines, ignoreErrors: im.IgnoreErrors}
	read := make(chan error, 1)
	go func() {
		err := sink.load(mapping)
		writer.CloseWithError(err)
		read <- err
	}()
	im.notices = nil
	_, err := im.conn.CopyFrom(ctx, reader, fmt.Sprintf("COPY %s (%s) FROM STDIN (%s)", im.quotedStream(), quoteAll(sqlplan.ColumnNames(mapping.Columns), ", "), options))
	reader.CloseWithError(io.ErrClosedPipe)
	if readErr := <-read; readErr != nil && !errors.Is(readErr, io.ErrClosedPipe) {
		return sink, readErr
	}
	return sink, fromServer(err)
}

// lineMap finds the file's line of a row that was sent, which is all that the server can name.
type lineMap struct {
	rows int64
	runs []lineRun
}

// lineRun is rows whose lines are evenly spaced.
type lineRun struct{ firstRow, firstLine, step, count int64 }

// maxLineRuns bounds the map of a huge file whose records have uneven lengths.
const maxLineRuns = 1 << 20

func (m *lineMap) add(line int64) {
	m.rows++
	if last := len(m.runs) - 1; last >= 0 {
		run := &m.runs[last]
		if run.count == 1 {
			run.step = line - run.firstLine
		}
		if run.firstRow+run.count == m.rows && run.firstLine+run.count*run.step == line {
			run.count++
			return
		}
	}
	if len(m.runs) < maxLineRuns {
		m.runs = append(m.runs, lineRun{firstRow: m.rows, firstLine: line, count: 1})
	}
}

var copyLine = regexp.MustCompile(`(?m)^(?:COPY .*?, )?line (\d+)`)

// translate rewrites the places in the server's text as lines of the file.
func (m *lineMap) translate(text string) string {
	return copyLine.ReplaceAllStringFunc(text, func(place string) string {
		row, _ := strconv.ParseInt(copyLine.FindStringSubmatch(place)[1], 10, 64)
		after, _ := slices.BinarySearchFunc(m.runs, row+1, func(run lineRun, row int64) int { return cmp.Compare(run.firstRow, row) })
		if after == 0 || row >= m.runs[after-1].firstRow+m.runs[after-1].count {
			return fmt.Sprint("reading ", row)
		}
		run := m.runs[after-1]
		return fmt.Sprint("line ", run.firstLine+(row-run.firstRow)*run.step)
	})
}
