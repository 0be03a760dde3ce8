package survey

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"

	"lacuna/internal/sqlerr"
)

const cleanCSV = `sensor,time,temp,load,state
A1,2024-03-12 23:00:00,-18.5,950,ok
B2,2024-03-12 23:00:00,4.25,1012,défrost
A1,2024-03-13 00:00:00,,1200,ok
B2,2024-03-13 00:00:00,3.5,990,door open
A1,2024-03-13 01:00:00,-17.125,1100,ok
B2,2024-03-13 02:00:00,2.75,905,ok
`

const cleanResult = `sensor text, time timestamptz, temp float8, load int8, state text, key [sensor], time time, period "1h", sequence ""
A1|2024-03-12 23:00:00+00|-18.5|950|ok
B2|2024-03-12 23:00:00+00|4.25|1012|défrost
A1|2024-03-13 00:00:00+00|NULL|1200|ok
B2|2024-03-13 00:00:00+00|3.5|990|door open
A1|2024-03-13 01:00:00+00|-17.125|1100|ok
B2|2024-03-13 02:00:00+00|2.75|905|ok
`

var cleanJSON = strings.ReplaceAll(regexp.MustCompile(`(.*),(.*),(.*),(.*),(.*)`).ReplaceAllString(strings.SplitN(cleanCSV, "\n", 2)[1],
	`{"sensor": "$1", "time": "$2", "temp": $3, "load": $4, "state": "$5"}`), ": ,", ": null,")

type change func(string) string

// replace applies pairs of a pattern and its replacement, in turn.
func replace(pairs ...string) change {
	return func(text string) string {
		for pair := range slices.Chunk(pairs, 2) {
			text = regexp.MustCompile(pair[0]).ReplaceAllString(text, pair[1])
		}
		return text
	}
}

func encode(e encoding.Encoding) change {
	return func(text string) string {
		encoded, _ := e.NewEncoder().String(text)
		return encoded
	}
}

func respellTimes(spell func(time.Time) string) change {
	return func(text string) string {
		return regexp.MustCompile(`2024-\S+ [\d:]+`).ReplaceAllStringFunc(text, func(clean string) string {
			t, _ := time.Parse(time.DateTime, clean)
			return spell(t)
		})
	}
}

func gzipped(text string) string {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return zipped.String()
}

// textChanges apply to any text format.
func textChanges() map[string]change {
	changes := map[string]change{
		"as it is": replace(), "gzip": gzipped, "CRLF": replace("\n", "\r\n"), "CR": replace("\n", "\r"), "no last line end": replace(`\n\z`, ""),
		"BOM": replace(`\A`, "\uFEFF"), "decomposed accents": norm.NFD.String,
		"UTF-16 LE": encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)), "UTF-16 BE": encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"empty lines": replace("\n", "\n\n  \n"), "code fence": replace(`\A`, "```\n", `\z`, "```\n"),
		"header case": replace("sensor", "SENSOR", "temp", "Temp "), "exponent": replace(`4\.25`, "425E-2"),
		"seconds":           respellTimes(func(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) }),
		"seconds, fraction": respellTimes(func(t time.Time) string { return fmt.Sprint(t.Unix(), ".000") }),
		"milliseconds":      respellTimes(func(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }),
		"microseconds":      respellTimes(func(t time.Time) string { return strconv.FormatInt(t.UnixMicro(), 10) }),
		"nanoseconds":       respellTimes(func(t time.Time) string { return strconv.FormatInt(t.UnixNano(), 10) }),
	}
	for _, layout := range []string{
		time.RFC3339, "2006/01/02 15:04", "02/01/2006 15:04", "1/2/2006 3:04:05 PM", "02.01.2006 15.04.05", "02/01/06 15:04", "06-01-02 15:04", "2 Jan 2006 15:04",
		"02-Jan-06 15:04", "20060102150405", "200601021504", "20060102T150405Z", time.ANSIC, "2006-01-02T15:04:05.000000000Z",
	} {
		changes[layout] = respellTimes(func(t time.Time) string { return t.Format(layout) })
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05 -0700 MST", "2006-01-02 15:04 UTC-07:00", "Mon Jan 02 2006 15:04:05 GMT-0700 (MST)"} {
		changes["in India as "+layout] = respellTimes(func(t time.Time) string { return t.In(time.FixedZone("IST", 19800)).Format(layout) })
	}
	return changes
}

func expectClean(t *testing.T, name string, data []byte, settings ...string) {
	t.Helper()
	var out transcript
	if _, err := out.run(data, settings...); err != nil || out.String() != cleanResult {
		t.Errorf("%s: %v\n%s", name, err, out.String())
	}
}

func TestVariantsOfCSVGiveTheCleanResult(t *testing.T) {
	changes := textChanges()
	for name, c := range map[string]change{
		"semicolons": replace(",", ";"), "tabs": replace(",", "\t"), "bars": replace(",", "|"), "sep line": replace(",", ";", `\A`, "sep=;\n"),
		"decimal commas": replace(",", ";", `\.`, ","), "quoted decimal commas": replace(`(-?\d+)\.(\d+)`, `"$1,$2"`),
		"thousands commas": replace(`,1(\d{3}),`, `,"1,$1",`), "thousands points": replace(",", ";", `\.`, ",", `;1(\d{3});`, ";1.$1;"),
		"thousands spaces": replace(`,1(\d{3}),`, ",1\u00a0$1,"), "minus sign": replace(",-", ",−"), "brackets": replace(`,-([\d.]+)`, ",($1)"),
		"trailing minus": replace(`,-([\d.]+)`, ",$1-"), "full-width digits": replace("950", "９５０"),
		"padded": replace(",", " ,  "), "quoted": replace(`[^,\n]+`, `"$0"`), "padded quotes": replace(`[^,\n]+`, ` "$0" `),
		"title": replace(`\A`, "Freezer report, March\n\n"), "padded title": replace(`\A`, "Freezer report,,,,\n,,,,\n"),
		"export details": replace(`\A`, "Exported,2024-03-14 08:00\nRows,6\nBy,logger\n"), "comments": replace(`\A`, "# v2\n# a, b, c\n"),
		"group names": replace(`\A`, "Where,When,Readings,,\n"), "units": replace("state\n", "state\n,UTC,°C,W,\n"),
		"trailing delimiter": replace("\n", ",\n"), "rows of delimiters": replace(`\z`, ",,,,\n,,,,\n"), "totals": replace(`\z`, "Total,,-25.125,6157,\n"),
		"repeated header": replace("door open\n", "door open\nsensor,time,temp,load,state\n"),
		"NA":              replace(",,", ",NA,"), "null": replace(",,", ",null,"), "spreadsheet error": replace(",,", ",#N/A,"),
		"date and time apart": replace("time", "date,time", `-(\d\d) `, "-$1,"), "dotted clock apart": replace("time", "Date,Time", `2024-03-(\d\d) (\d\d):00:00`, "$1/03/2024,$2.00.00"),
	} {
		changes[name] = c
	}
	for name, c := range changes {
		expectClean(t, name, []byte(c(cleanCSV)))
	}
	expectClean(t, "sentinel", []byte(replace(",", ";", `\.`, ",", ";;", ";-200,0;")(cleanCSV)), "null=-200")
}

func TestVariantsOfJSONGiveTheCleanResult(t *testing.T) {
	changes := textChanges()
	asArray := replace(`}\n{`, "},\n{", `\A`, "[", `\z`, "]")
	for name, c := range map[string]change{
		"array": asArray, "indented": func(text string) string { return replace(`, "`, ",\n    \"", `{`, "{\n    ")(asArray(text)) },
		"one line": replace("\n", ""), "trailing commas": replace("}", ",},"), "comment": replace(`\A`, "// exported\n"),
		"NaN": replace("null", "NaN"), "absent": replace(`"temp": null, `, ""), "numbers as text": replace(`: (-?[\d.]+),`, `: "$1",`),
		"escapes": replace("é", `\u00e9`), "envelope": func(text string) string { return `{"readings": ` + asArray(text) + "}" },
	} {
		changes[name] = c
	}
	for name, c := range changes {
		expectClean(t, name, []byte(c(cleanJSON)))
	}
}

// workbook is a way to save the clean file as xlsx.
type workbook struct {
	edit             change
	dateFormat       string
	asText, from1904 bool
	cover            bool
}

func (w workbook) build(tb testing.TB) []byte {
	check := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	book, sheet, text := excelize.NewFile(), "Sheet1", cleanCSV
	if w.edit != nil {
		text = w.edit(text)
	}
	if w.cover {
		check(book.SetCellStr(sheet, "A1", "Freezer report"))
		sheet = "Readings"
		_, err := book.NewSheet(sheet)
		check(err)
	}
	check(book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &w.from1904}))
	rounded, err := book.NewStyle(&excelize.Style{NumFmt: 3})
	check(err)
	for row, line := range strings.Split(text, "\n") {
		for column, cell := range strings.Split(line, ",") {
			name, _ := excelize.CoordinatesToCellName(column+1, row+1)
			t, notTime := time.Parse(time.DateTime, cell)
			switch number, notNumber := strconv.ParseFloat(cell, 64); {
			case w.asText || notTime != nil && notNumber != nil:
				check(book.SetCellStr(sheet, name, strings.ReplaceAll(cell, ";", ",")))
			case notNumber == nil:
				check(book.SetCellValue(sheet, name, number))
				check(book.SetCellStyle(sheet, name, name, rounded))
			default:
				check(book.SetCellValue(sheet, name, t))
				if w.dateFormat != "" {
					style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &w.dateFormat})
					check(err)
					check(book.SetCellStyle(sheet, name, name, style))
				}
			}
		}
	}
	saved, err := book.WriteToBuffer()
	check(err)
	return saved.Bytes()
}

func TestVariantsOfWorkbooksGiveTheCleanResult(t *testing.T) {
	for name, w := range map[string]workbook{
		"as it is": {}, "1904": {from1904: true}, "all text": {asText: true}, "cover sheet": {cover: true},
		"the date alone is shown": {dateFormat: "dd/mm/yyyy"}, "the clock alone is shown": {dateFormat: "hh:mm"}, "month names": {dateFormat: "d-mmm"},
		"title and margin": {edit: replace(`(?m)^`, ",", `\A`, "Report\n\n")}, "empty rows": {edit: replace("\n", "\n\n")},
		"decimal commas as text": {asText: true, edit: replace(`\.`, ";")},
	} {
		expectClean(t, name, w.build(t))
	}
	grouped := workbook{asText: true, edit: replace(`\.`, ";", `,1(\d{3}),`, ",1.$1,")}.build(t)
	if _, err := new(transcript).run(grouped); err == nil || !strings.Contains(sqlerr.From(err).Hint, "--decimal comma") {
		t.Errorf("1.012 beside decimal commas gives %v", err)
	}
	expectClean(t, "thousands points as text", grouped, "decimal=comma")
}

func TestOtherEncodingsMustBeNamed(t *testing.T) {
	for name, e := range map[string]encoding.Encoding{"windows-1252": charmap.Windows1252, "utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)} {
		for _, clean := range []string{cleanCSV, cleanJSON} {
			data := []byte(encode(e)(clean))
			var out transcript
			if _, err := out.run(data); !sqlerr.Is(err, sqlerr.CharacterNotInRepertoire) && !strings.Contains(out.String(), "is not UTF-8") {
				t.Errorf("%s, not named: %v\n%s", name, err, out.String())
			}
			expectClean(t, name, data, "encoding="+name)
		}
	}
	var out transcript
	if _, err := out.run([]byte("ts,v\n1700000000,a\n1700000001,\x81\n"), "encoding=shift_jis"); err != nil || !strings.Contains(out.String(), "rejected line 3") {
		t.Errorf("half a character: %v\n%s", err, out.String())
	}
}

func TestCutShortGzipIsAnError(t *testing.T) {
	zipped := gzipped(cleanCSV)
	if _, err := new(transcript).run([]byte(zipped[:len(zipped)-12])); !sqlerr.Is(err, sqlerr.BadCopyFileFormat) {
		t.Errorf("got %v", err)
	}
}

// Rows of every length, with line breaks in their text, cross the edges of the blocks that are read.
func TestLongFilesKeepEveryRowAndLine(t *testing.T) {
	for name, layout := range map[string]struct{ head, row, lineBreak string }{
		"CSV":  {"ts,n,note\r\n", "%d,%d,\"%s\"\r\n", "\r\n"},
		"JSON": {"\n", `{"ts": %d, "n": %d,` + "\n" + `"note": "%s"}` + "\n", `\n`},
		"line": {"\n", "m n=%[2]di,note=\"%[3]s\" %[1]d\n", "\n"},
		"dump": {"CREATE TABLE t (ts int, n int, note text);\n", "INSERT INTO t VALUES (%d,%d,\n'%s');\n", `\n`},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		input, want := []byte(layout.head), []byte(nil)
		for i := range int64(3000) {
			note := "a\nb" + strings.Repeat("é;", random.IntN(100))
			input = fmt.Appendf(input, layout.row, 1700000000+i, i, strings.Replace(note, "\n", layout.lineBreak, 1))
			want = fmt.Appendf(want, "%d: %s+00|%d|%s\n", 2+2*i, time.Unix(1700000000+i, 0).UTC().Format(time.DateTime), i, note)
		}
		out := transcript{numbered: true}
		_, err := out.run(input)
		if _, got, _ := strings.Cut(out.String(), "\n"); err != nil || got != string(want) {
			t.Errorf("%s: %v\n%.400s", name, err, got)
		}
	}
}

func TestPeriodSurvivesJitterLossAndTurns(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for want, next := range map[string]func(i int) (place string, seconds float64){
		`key [], time ts, period "10s"`:        func(i int) (string, float64) { return "a", float64(10*i) + random.Float64() },
		`key [], time ts, period "607.56s"`:    func(i int) (string, float64) { return "a", float64(i+i/3+i/7) * 607.56 },
		`key [spot], time ts, period "1 min"`:  func(i int) (string, float64) { return strconv.Quote("abc"[i%3:][:1]), float64(60*(i/3) + 7*(i%3)) },
		`key [], time ts, period "", sequence`: func(i int) (string, float64) { return "a", random.Float64() * 1e5 },
	} {
		input := []byte("spot,ts\n")
		for i := range 600 {
			place, seconds := next(i)
			input = fmt.Appendf(input, "%s,%.3f\n", place, 1700000000+seconds)
		}
		var out transcript
		if _, err := out.run(input); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("want %s: %v\n%.120s", want, err, out.String())
		}
	}
}

func TestWorkbookFormatsTellWhatANumberIs(t *testing.T) {
	for format, want := range map[string]string{
		"yyyymmdd": "1904-02-05", "dddd": "1904-02-05", "[$-407]mmmm": "1904-02-05", "mm:ss.0": "1904-02-05 00:00:00", "[h]:mm": "840:00:00", "[mm]:ss": "840:00:00",
		"# ?/?": "35", "00-00-00": "35", `0 "May"`: "35", "0%": "35", "General": "35", "@": "35",
	} {
		book, from1904 := excelize.NewFile(), true
		style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &format})
		var saved bytes.Buffer
		err = errors.Join(err, book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &from1904}),
			book.SetSheetRow("Sheet1", "A1", &[]string{"time", "v"}), book.SetSheetRow("Sheet1", "A2", &[]int{43830, 35}),
			book.SetCellStyle("Sheet1", "B2", "B2", style), book.Write(&saved))
		var out transcript
		if err == nil {
			_, err = out.run(saved.Bytes(), "time=time", "time-unit=excel")
		}
		if err != nil || !strings.HasSuffix(out.String(), "\n2024-01-01 00:00:00+00|"+want+"\n") {
			t.Errorf("%s: %v\n%s", format, err, out.String())
		}
	}
}

func TestOnlyALastingChangeOfRateLeavesThePeriodOpen(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for name, c := range map[string]struct {
		period string
		step   func(i int) int
	}{
		"half are lost":    {"1 min", func(int) int { return 60 * (1 + bits.TrailingZeros32(random.Uint32())) }},
		"a short burst":    {"1 min", func(i int) int { return map[bool]int{true: 10, false: 60}[i/6 == 100] }},
		"slower at night":  {"", func(i int) int { return map[bool]int{true: 300, false: 60}[i%100 < 20] }},
		"slower for good":  {"", func(i int) int { return map[bool]int{true: 120, false: 60}[i > 4900] }},
		"faster, recently": {"", func(i int) int { return map[bool]int{true: 10, false: 60}[i > 4900] }},
	} {
		input := []byte("ts,v\n")
		for i, ts := 0, 1700000000; i < 5000; i, ts = i+1, ts+c.step(i) {
			input = fmt.Appendf(input, "%d,1.5\n", ts)
		}
		var out transcript
		if _, err := out.run(input); err != nil || !strings.Contains(out.String(), "period "+strconv.Quote(c.period)) {
			t.Errorf("%s: %v\n%.120s", name, err, out.String())
		}
	}
}
