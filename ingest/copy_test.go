package ingest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

var (
	textFormat   = sqlplan.CopyFormat{Encoding: sqlplan.CopyText, Delimiter: '\t', Null: `\N`}
	csvFormat    = sqlplan.CopyFormat{Encoding: sqlplan.CopyCSV, Delimiter: ',', Quote: '"', Escape: '"'}
	binaryFormat = sqlplan.CopyFormat{Encoding: sqlplan.CopyBinary}

	numberAndText = []sqlplan.Column{{Name: "n", Type: types.Int4}, {Name: "s", Type: types.Text}}
)

// recorder is a Sink that ignores bad rows, and writes down all that it is given.
type recorder struct {
	columns []sqlplan.Column
	rows    [][]types.Value
	events  []string
	// firstFault is the first reject's cause, or else the error.
	firstFault error
}

func (r *recorder) Relation() string          { return "t" }
func (r *recorder) Columns() []sqlplan.Column { return r.columns }
func (r *recorder) Style() *types.Style       { return types.DefaultStyle() }

func (r *recorder) Write(batch *vector.Batch, lines []int64) error {
	for i := range batch.Len {
		row := batch.Row(i, nil)
		r.rows = append(r.rows, row)
		r.events = append(r.events, fmt.Sprintf("%d:%s", lines[i], r.format(row)))
	}
	return nil
}

func (r *recorder) format(row []types.Value) (text string) {
	for i, value := range row {
		if value.IsNull() {
			text += " NULL"
		} else {
			text += fmt.Sprintf(" %q", types.Format(r.columns[i].Type, value, r.Style()))
		}
	}
	return text
}

func (r *recorder) Reject(reject sqlplan.Reject) error {
	r.note(reject.Cause, fmt.Sprintf("%d: reject %s=%q", reject.Line, reject.Column, reject.Value))
	return nil
}

func (r *recorder) note(fault *sqlerr.Error, place string) {
	if r.firstFault == nil {
		r.firstFault = fault
	}
	r.events = append(r.events, fmt.Sprintf("%s %s %s", place, fault.Code, fault.Message))
}

// load reads input whole and in tiny chunks, and holds that the size makes no difference.
func load(tb testing.TB, format sqlplan.CopyFormat, columns []sqlplan.Column, input string) *recorder {
	tb.Helper()
	var whole *recorder
	for _, chunkBytes := range []int{len(input) + 1, 1, 7} {
		sink := &recorder{columns: columns}
		if err := newLoader(io.NopCloser(strings.NewReader(input)), format, sink, chunkBytes, chunkBytes).run(); err != nil {
			sink.note(sqlerr.From(err), sqlerr.From(err).Where+":")
		}
		if sqlerr.Is(sink.firstFault, sqlerr.InternalError) {
			tb.Fatalf("%q: %v", input, sink.firstFault)
		}
		if whole == nil {
			whole = sink
		} else if !reflect.DeepEqual(sink.events, whole.events) {
			tb.Fatalf("%q in chunks of %d gives\n%q\nand whole\n%q", input, chunkBytes, sink.events, whole.events)
		}
	}
	return whole
}

const binaryHeader = BinarySignature + "\x00\x00\x00\x00\x00\x00\x00\x00"

func binaryRow(fields ...string) string {
	row := binary.BigEndian.AppendUint16(nil, uint16(len(fields)))
	for _, field := range fields {
		row = append(binary.BigEndian.AppendUint32(row, uint32(len(field))), field...)
	}
	return string(row)
}

func TestRowsAndFaultsNameTheirLines(t *testing.T) {
	header, matchHeader := csvFormat, csvFormat
	header.Header, matchHeader.Header, matchHeader.MatchHeader = true, true, true
	seven := binaryRow("\x00\x00\x00\x07", "a")
	for _, c := range []struct {
		format      sqlplan.CopyFormat
		input, want string
	}{
		{textFormat, "", ""},
		{textFormat, "1\ta\n\\N\t\\N\n3\t", `1: "1" "a"; 2: NULL NULL; 3: "3" ""`},
		{textFormat, "1\ta\\\nb\n2\tc\n\\.\n", `1: "1" "a\nb"; 3: "2" "c"`},
		{textFormat, "\\N\ta\tb\nx\tb\n3\tc\n", `1: reject ="\\N\ta\tb" 22P04 extra data after last expected column; ` +
			`2: reject n="x" 22P02 invalid input syntax for type integer: "x"; 3: "3" "c"`},
		{textFormat, "\\N\t\\xff\n1\ta\n", `1: reject ="\\N\t\\xff" 22021 invalid byte sequence for encoding "UTF8": 0xff; 2: "1" "a"`},
		{textFormat, "1\ta\n\\.\n\n\n", `1: "1" "a"`},
		{textFormat, "1\ta\n\\.\n2\tb\n", `1: "1" "a"; COPY t, line 3: 22P04 received copy data after EOF marker`},
		{csvFormat, "\uFEFF1,a\r\n2,\"b\r\nc\"\r\n3,\r\n", `1: "1" "a"; 2: "2" "b\r\nc"; 4: "3" NULL`},
		{csvFormat, "1,a\r2,\"\"\r", `1: "1" "a"; 2: "2" ""`},
		{csvFormat, "1\n2,\x00\n", `1: reject ="1" 22P04 missing data for column "s"; 2: reject ="2,\x00" 22021 invalid byte sequence for encoding "UTF8": 0x00`},
		{csvFormat, "1,a\n2,\"b\n3,c\n", `1: "1" "a"; COPY t, line 2: 22P04 unterminated CSV quoted field`},
		{header, "any,\"thing\nat all\"\n1,a\n", `3: "1" "a"`},
		{matchHeader, "n,\"s\"\n1,a\n", `2: "1" "a"`},
		{matchHeader, "s,n\n1,a\n", `COPY t, line 1: 22P04 column name mismatch in header line field 1: got "s", expected "n"`},
		{matchHeader, "", `COPY t, line 1: 22P04 wrong number of fields in header line: got 0, expected 2`},
		{binaryFormat, binaryHeader + seven + "\x00\x02\xff\xff\xff\xff\x00\x00\x00\x00\xff\xff", `1: "7" "a"; 2: NULL ""`},
		{binaryFormat, BinarySignature + "\x00\x00\x00\x00\x00\x00\x00\x02xy" + seven, `1: "7" "a"`},
		{binaryFormat, "", `COPY t, line 1: 22P04 COPY file signature not recognized`},
		{binaryFormat, binaryHeader + seven + seven[:9], `1: "7" "a"; COPY t, line 2: 22P04 unexpected EOF in COPY data`},
		{binaryFormat, binaryHeader + binaryRow("a"), `COPY t, line 1: 22P04 row field count is 1, expected 2`},
		{binaryFormat, binaryHeader + "\xff\xff" + seven, `COPY t, line 2: 22P04 received copy data after EOF marker`},
		{binaryFormat, binaryHeader + binaryRow("\x00\x00\x00\x07", "\xff") + seven,
			`1: reject s="\\xff" 22021 invalid byte sequence for encoding "UTF8": 0xff; 2: "7" "a"`},
	} {
		if got := strings.Join(load(t, c.format, numberAndText, c.input).events, "; "); got != c.want {
			t.Errorf("%q\n got %s\nwant %s", c.input, got, c.want)
		}
	}
}

// A chunk with a header is read by records, so one with none must give the same rows when read by columns.
func TestColumnsAreReadAsRecordsAre(t *testing.T) {
	columns := []sqlplan.Column{{Name: "s", Type: types.Text}, {Name: "n", Type: types.Int4}, {Name: "t", Type: types.Text}}
	slashed := textFormat
	slashed.Null = `a\`
	odd := []string{"", `\N`, `a\`, `\.`, `"`, `""`, `"7"`, `"a""b"`, `"a`, `a"b"`, `\t`, ",", "\t", "\n", "\r", "\xff", "x", "123456789"}
	random, byColumns := rand.New(rand.NewPCG(1, 8)), 0
	for range 2000 {
		format, newline := []sqlplan.CopyFormat{textFormat, csvFormat, slashed}[random.IntN(3)], []string{"\n", "\r\n", "\r"}[random.IntN(3)]
		used, input := columns[:1+random.IntN(3)], ""
		for row := range 1 + random.IntN(30) {
			fields := make([]string, len(used))
			for i := range fields {
				if fields[i] = fmt.Sprint(random.IntN(1000)); row > 0 && random.IntN(15) == 0 {
					fields[i] = odd[random.IntN(len(odd))]
				}
			}
			input += strings.Join(fields, string(rune(format.Delimiter))) + newline
		}
		read := func(header bool, input string) (c *chunk, events []string) {
			format.Header = header
			l := newTextLayout(format)
			c = newChunk(used, types.DefaultStyle())
			c.data, c.first, l.newline = []byte(input), true, newline[len(newline)-1]
			c.parseWith(l)
			for row, line := range c.lines {
				events = append(events, fmt.Sprint(line-c.line, (&recorder{columns: used}).format(c.batch.Row(row, nil))))
			}
			return c, append(events, fmt.Sprint(len(c.rejects), c.err, c.ended))
		}
		c, got := read(false, input)
		if _, want := read(true, "header"+newline+input); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gives\n%q\nand by records\n%q", input, got, want)
		}
		if len(c.cuts) > 0 {
			byColumns++
		}
		if random.IntN(4) == 0 {
			load(t, format, used, input)
		}
	}
	if byColumns < 1000 {
		t.Errorf("only %d inputs were cut into columns", byColumns)
	}
}

func TestNumbersAreReadAsStrconvReadsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 9))
	texts := []string{"-0", "-0.0", ".", "-", "-.", "5.", ".5", "+1", "1..2", "1.2.3", "1-2", "1/2", "1:2", "é", "9007199254740993.0", "9007199254740995.00", "4503599627370496.5"}
	for range 20000 {
		text := strconv.FormatUint(random.Uint64()>>random.IntN(64), 10)
		if point := random.IntN(len(text) * 3 / 2); point <= len(text) {
			text = text[:point] + "." + text[point:]
		}
		texts = append(texts, "-"[:random.IntN(2)]+text)
	}
	for _, of := range []types.Type{types.Float8, types.Int4} {
		l, c := newTextLayout(csvFormat), newChunk([]sqlplan.Column{{Type: types.Text}, {Type: of}}, types.DefaultStyle())
		l.newline = '\n'
		for _, text := range texts {
			f, err := strconv.ParseFloat(text, 64)
			want := types.NewFloat(f)
			if of == types.Int4 {
				var n int64
				n, err = strconv.ParseInt(text, 10, 32)
				want = types.NewInt(n)
			}
			c.data = []byte("12.34567," + text + "\n")
			c.parseWith(l)
			if <-c.parsed; (err == nil) != (len(c.lines) == 1) || err == nil && c.batch.Cols[1].Value(0) != want {
				t.Fatalf("%s as %s: got %v in %d rows, want %v, %v", text, of, c.batch.Cols[1].Value(0), len(c.lines), want, err)
			}
		}
	}
}

func TestQuoteMayBeACharacterOfNumbers(t *testing.T) {
	format := csvFormat
	format.Quote, format.Escape = '1', '1'
	columns := []sqlplan.Column{{Name: "a", Type: types.Float8}, {Name: "b", Type: types.Int4}}
	if got := load(t, format, columns, "2.555555,1231\n").events[0]; got != `1: "2.555555" "23"` {
		t.Errorf("got %s", got)
	}
}

func TestRejectedRowLeavesNoNullBehind(t *testing.T) {
	columns := []sqlplan.Column{{Name: "a", Type: types.Float8}, {Name: "b", Type: types.Int4}}
	if got := load(t, csvFormat, columns, ",x\n1.5,2\n").events[1]; got != `2: "1.5" "2"` {
		t.Fatalf("got %s", got)
	}
}

func TestBrokenSourceIsNotTheEndOfTheData(t *testing.T) {
	source := io.MultiReader(strings.NewReader("1,a\n2,b"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := Copy(io.NopCloser(source), csvFormat, &recorder{columns: numberAndText}); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %v", err)
	}
}

func TestFaultDoesNotWaitForMoreData(t *testing.T) {
	source, client := io.Pipe()
	go func() { _, _ = io.WriteString(client, "\\.\n"+strings.Repeat("1,a\n", firstChunkBytes/4)) }()
	if err := Copy(source, csvFormat, &recorder{columns: numberAndText}); !sqlerr.Is(err, sqlerr.BadCopyFileFormat) {
		t.Fatalf("got %v", err)
	}
}

// counter is a Sink that only counts rows.
type counter struct {
	recorder
	count int
}

func (c *counter) Write(batch *vector.Batch, _ []int64) error {
	c.count += batch.Len
	return nil
}

func fleet(rows int, keyFormat string) []byte {
	var data []byte
	for i := range rows {
		data = fmt.Appendf(data, keyFormat+",2026-01-01 00:%02d:%02d+00,%.2f,%d\n", i%1000, i/6000%60, i/1000%6*10, 20+float64(i%700)/100, 40+i%20)
	}
	return data
}

func countRows(tb testing.TB, data []byte, key types.Type) int {
	sink := &counter{recorder: recorder{columns: []sqlplan.Column{{Type: key}, {Type: types.TimestampTZ}, {Type: types.Float8}, {Type: types.Int4}}}}
	if err := Copy(io.NopCloser(bytes.NewReader(data)), csvFormat, sink); err != nil {
		tb.Fatal(err)
	}
	return sink.count
}

func TestRowsCostNoAllocation(t *testing.T) {
	const rows = 100_000
	data := fleet(rows, `"sensor %d"`)
	allocations := testing.AllocsPerRun(1, func() {
		if got := countRows(t, data, types.Text); got != rows {
			t.Errorf("read %d rows of %d", got, rows)
		}
	})
	if allocations > rows/100 {
		t.Errorf("%v allocations for %d rows", allocations, rows)
	}
}

func BenchmarkFleetCSV(b *testing.B) {
	data, rows := fleet(1_000_000, "%d"), 0
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		rows += countRows(b, data, types.Int4)
	}
	b.ReportMetric(float64(rows)/b.Elapsed().Seconds(), "rows/s")
}

func FuzzCopy(f *testing.F) {
	f.Add("1\ta\\tb\n\\N\t\\101\r\n\\.\n")
	f.Add("1,\"a\"\"\n\"\r\n,\n")
	f.Add(binaryHeader + binaryRow("\x00\x00\x00\x07", "a") + "\xff\xff")
	escaped := csvFormat
	escaped.Escape, escaped.Header = '\\', true
	f.Fuzz(func(t *testing.T, input string) {
		for _, format := range []sqlplan.CopyFormat{textFormat, csvFormat, escaped, binaryFormat} {
			load(t, format, numberAndText, input)
		}
	})
}
