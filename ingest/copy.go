// Package ingest reads the formats that readings arrive in, and hands typed batches to a writer.
package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// The input is cut into chunks of whole records, which other goroutines parse while
// the caller's goroutine reads ahead and writes. These hold throughout:
//   - Only the caller's goroutine touches the source and the sink.
//   - Chunks reach the sink in order, so the first fault in the input is the one reported.
//   - A chunk counts lines from its own start; the lines before it are added when it is written.

const (
	// Chunks double from the first size to the full one, so that a small COPY stays cheap.
	firstChunkBytes = 8 << 10
	fullChunkBytes  = 256 << 10
	maxRecordBytes  = 256 << 20
	// maxParsers is as many as one writer can keep busy.
	maxParsers = 4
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

// Copy reads the data of COPY FROM, up to source's io.EOF, into sink.
func Copy(source io.Reader, format sqlplan.CopyFormat, sink Sink) error {
	return newLoader(source, format, sink, firstChunkBytes, fullChunkBytes).run()
}

type loader struct {
	source io.Reader
	layout layout
	sink   Sink

	chunkBytes, fullBytes int
	// leftover is the start of a record that the last chunk could not finish.
	leftover        []byte
	started, atEnd  bool
	parsing, unused []*chunk
	// lines counts those of the chunks written; ended is whether one held the end marker.
	lines int64
	ended bool
}

func newLoader(source io.Reader, format sqlplan.CopyFormat, sink Sink, firstBytes, fullBytes int) *loader {
	l := &loader{source: source, sink: sink, chunkBytes: firstBytes, fullBytes: fullBytes}
	if format.Encoding == sqlplan.CopyBinary {
		l.layout = binaryLayout{}
	} else {
		l.layout = newTextLayout(format)
	}
	return l
}

func (l *loader) run() error {
	defer func() {
		for _, c := range l.parsing {
			<-c.parsed
		}
	}()
	ahead := min(runtime.GOMAXPROCS(0), maxParsers) + 1
	for !l.atEnd {
		c, err := l.read()
		if err != nil {
			return err
		}
		if c == nil {
			return l.recordTooLong()
		}
		l.parsing = append(l.parsing, c)
		go c.parseWith(l.layout)
		if err := l.writeUntil(ahead - 1); err != nil {
			return err
		}
	}
	return l.writeUntil(0)
}

// read returns the next chunk, or nil if a record passes maxRecordBytes.
func (l *loader) read() (*chunk, error) {
	var c *chunk
	if last := len(l.unused) - 1; last >= 0 {
		c, l.unused = l.unused[last], l.unused[:last]
	} else {
		c = newChunk(l.sink.Columns(), l.sink.Style())
	}
	c.first, l.started = !l.started, true
	data := append(c.data[:0], l.leftover...)
	for len(data) <= maxRecordBytes {
		var err error
		if data, err = l.fill(data, max(l.chunkBytes, len(data))); err != nil {
			return nil, err
		}
		if whole := l.layout.wholeRecords(data, c.first, l.atEnd); whole > 0 || l.atEnd {
			c.data, l.leftover = data[:whole], append(l.leftover[:0], data[whole:]...)
			l.chunkBytes = min(2*l.chunkBytes, l.fullBytes)
			return c, nil
		}
	}
	return nil, nil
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

func (l *loader) recordTooLong() error {
	if err := l.writeUntil(0); err != nil {
		return err
	}
	return l.atLine(1, sqlerr.New(sqlerr.ProgramLimitExceeded, "row is longer than %d bytes", maxRecordBytes).
		WithHint("Look for a quote that is never closed."))
}

// writeUntil writes the oldest chunks until at most keep are left.
func (l *loader) writeUntil(keep int) error {
	for len(l.parsing) > keep {
		c := l.parsing[0]
		l.parsing = slices.Delete(l.parsing, 0, 1)
		<-c.parsed
		if err := l.write(c); err != nil {
			return err
		}
		l.unused = append(l.unused, c)
	}
	return nil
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
