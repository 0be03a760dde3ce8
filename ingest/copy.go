// Package ingest reads the formats that readings arrive in, and hands typed batches to a writer.
package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/semaphore"

	"lacuna/internal/bug"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// One goroutine cuts the input into chunks of whole records, others parse them, and the caller's
// goroutine writes them. These hold throughout:
//   - Only the caller's goroutine touches the sink, and no other is left when Copy returns.
//   - Chunks reach the sink in order, so the first fault in the input is the one reported.
//   - A chunk counts lines from its own start; the lines before it are added when it is written.

const (
	// Chunks double from the first size to the full one, so that a small COPY stays cheap.
	firstChunkBytes = 8 << 10
	fullChunkBytes  = 256 << 10
	maxRecordBytes  = 256 << 20
	// aheadBytes is how much is read before it is written. The sink stores many chunks at a time,
	// and meanwhile the client and the parsers should not be idle.
	aheadBytes = 6 << 20
)

// Sink takes the rows of one statement. *sqlplan.Writer is one.
type Sink interface {
	Relation() string
	Columns() []sqlplan.Column
	Style() *types.Style
	Write(batch *vector.Batch, lines []int64) error
	Reject(reject sqlplan.Reject) error
}

// layout is a way of laying out records.
type layout interface {
	// wholeRecords returns the length of data's longest prefix that ends with a
	// record. It is called in order, and last with atEnd set.
	wholeRecords(data []byte, first, atEnd bool) int
	// parse fills a chunk from its data. Chunks are parsed at the same time.
	parse(c *chunk) error
}

// Copy reads the data of COPY FROM, up to source's io.EOF, into sink. It closes source, which must end a Read that waits.
func Copy(source io.ReadCloser, format sqlplan.CopyFormat, sink Sink) error {
	return newLoader(source, format, sink, firstChunkBytes, fullChunkBytes).run()
}

type loader struct {
	source io.ReadCloser
	layout layout
	sink   Sink
	// parsing has the chunks that are read and not yet written, and ahead is held for their bytes.
	parsing, unused chan *chunk
	ahead           *semaphore.Weighted

	// These are the reading goroutine's.
	chunkBytes, fullBytes int
	// leftover is the start of a record that the last chunk could not finish.
	leftover       []byte
	started, atEnd bool

	// lines counts those of the chunks written; ended is whether one held the end marker.
	lines int64
	ended bool
}

func newLoader(source io.ReadCloser, format sqlplan.CopyFormat, sink Sink, firstBytes, fullBytes int) *loader {
	l := &loader{source: source, sink: sink, chunkBytes: firstBytes, fullBytes: fullBytes, ahead: semaphore.NewWeighted(aheadBytes)}
	l.parsing, l.unused = make(chan *chunk, aheadBytes/fullChunkBytes), make(chan *chunk, aheadBytes/fullChunkBytes)
	if format.Encoding == sqlplan.CopyBinary {
		l.layout = binaryLayout{}
	} else {
		l.layout = newTextLayout(format)
	}
	return l
}

func (l *loader) run() error {
	ctx, stop := context.WithCancel(context.Background())
	var failure error
	columns, style := l.sink.Columns(), l.sink.Style()
	go func() {
		defer close(l.parsing)
		failure = l.readAll(ctx, columns, style)
	}()
	defer func() {
		stop()
		_ = l.source.Close() // only to wake the reader
		for c := range l.parsing {
			<-c.parsed
		}
	}()
	for c := range l.parsing {
		<-c.parsed
		if err := l.write(c); err != nil {
			return err
		}
		weight := c.weight()
		if weight <= 2*fullChunkBytes {
			select {
			case l.unused <- c:
			default:
			}
		}
		l.ahead.Release(weight)
	}
	if errors.Is(failure, errRecordTooLong) {
		return l.atLine(1, sqlerr.New(sqlerr.ProgramLimitExceeded, "row is longer than %d bytes", maxRecordBytes).
			WithHint("Look for a quote that is never closed."))
	}
	return failure
}

var errRecordTooLong = errors.New("a record passes maxRecordBytes")

// weight is how much of aheadBytes a chunk holds.
func (c *chunk) weight() int64 { return int64(min(len(c.data), aheadBytes)) }

func (l *loader) readAll(ctx context.Context, columns []sqlplan.Column, style *types.Style) (err error) {
	defer bug.RecoverTo(&err) // a bug costs the statement, not the server
	for !l.atEnd {
		var c *chunk
		select {
		case c = <-l.unused:
		default:
			c = newChunk(columns, style)
		}
		if err := l.read(c); err != nil {
			return err
		}
		if err := l.ahead.Acquire(ctx, c.weight()); err != nil {
			return err
		}
		go c.parseWith(l.layout)
		l.parsing <- c
	}
	return nil
}

// read gives c the next records.
func (l *loader) read(c *chunk) (err error) {
	c.first, l.started = !l.started, true
	data := append(c.data[:0], l.leftover...)
	for len(data) <= maxRecordBytes {
		if data, err = l.fill(data, max(l.chunkBytes, len(data))); err != nil {
			return err
		}
		if whole := l.layout.wholeRecords(data, c.first, l.atEnd); whole > 0 || l.atEnd {
			c.data, l.leftover = data[:whole], append(l.leftover[:0], data[whole:]...)
			l.chunkBytes = min(2*l.chunkBytes, l.fullBytes)
			return nil
		}
	}
	return errRecordTooLong
}

// fill appends n bytes of the source to data, or all that are left. Unlike
// io.ReadFull, it never confuses the source's own errors with its end.
func (l *loader) fill(data []byte, n int) ([]byte, error) {
	want := len(data) + n
	data = slices.Grow(data, n)
	for len(data) < want && !l.atEnd {
		got, err := l.source.Read(data[len(data):want])
		data = data[:len(data)+got]
		if l.atEnd = errors.Is(err, io.EOF); err != nil && !l.atEnd {
			return nil, err
		}
	}
	return data, nil
}

func (l *loader) write(c *chunk) error {
	if l.ended && len(bytes.Trim(c.data, "\r\n")) > 0 {
		return l.atLine(1, errDataAfterEnd())
	} else if l.ended {
		return nil
	}
	for i := range c.lines {
		c.lines[i] += l.lines
	}
	written := 0
	writeRows := func(upTo int) error {
		from := written
		if written = upTo; from == upTo {
			return nil
		}
		return l.sink.Write(c.batch.Slice(from, upTo), c.lines[from:upTo])
	}
	for _, bad := range c.rejects {
		if err := writeRows(bad.rowsBefore); err != nil {
			return err
		}
		bad.Line += l.lines
		if err := l.sink.Reject(bad.Reject); err != nil {
			return err
		}
	}
	if err := writeRows(len(c.lines)); err != nil {
		return err
	}
	if c.err != nil {
		return l.atLine(c.line, c.err)
	}
	l.lines += c.line - 1
	l.ended = l.ended || c.ended
	return nil
}

// atLine places a fault that no reading can go past, at a line of the current chunk.
func (l *loader) atLine(line int64, err error) error {
	failure := sqlerr.From(err)
	failure.Where = fmt.Sprintf("COPY %s, line %d", l.sink.Relation(), l.lines+line)
	return failure
}

// errDataAfterEnd refuses what PostgreSQL would silently drop.
func errDataAfterEnd() error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, "received copy data after EOF marker")
}
