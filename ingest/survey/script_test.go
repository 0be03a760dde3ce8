package survey

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

// transcript is a Sink that prints rows and rejects, with their lines if numbered.
type transcript struct {
	strings.Builder
	numbered bool
}

func (t *transcript) Write(batch *vector.Batch, lines []int64) error {
	for row, line := range lines {
		var cells []string
		for _, column := range batch.Cols {
			cells = append(cells, "NULL")
			if !column.IsNull(row) {
				cells[len(cells)-1] = string(column.AppendText(nil, row, nil))
			}
		}
		if t.numbered {
			fmt.Fprintf(&t.Builder, "%d: ", line)
		}
		fmt.Fprintln(&t.Builder, strings.Join(cells, "|"))
	}
	return nil
}

func (t *transcript) Reject(reject sqlplan.Reject) error {
	fmt.Fprintf(&t.Builder, "rejected %s: %s\n", reject.Place(), reject.Cause.Message)
	return nil
}

// run imports data as into a new stream. The settings are key=value pairs.
func (t *transcript) run(data []byte, settings ...string) (*File, error) {
	given := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		given[key] = value
	}
	list := func(key string) []string {
		return strings.FieldsFunc(given[key], func(r rune) bool { return r == ',' })
	}
	options := Options{Time: list("time"), TimeUnit: given["time-unit"], DateOrder: given["date-order"], Null: list("null"), Text: list("text"), Readings: strings.TrimSuffix(given["readings"], None),
		Decimal: map[string]byte{"point": '.', "comma": ','}[given["decimal"]]}
	if zone := given["zone"]; zone != "" {
		options.Zone, _ = records.LoadZone(zone)
	}
	f, err := Run(records.FromBytes(data, records.Options{Format: records.Format(given["format"]), Encoding: given["encoding"], Part: given["part"], AsIs: given["readings"] == None}), options)
	if err != nil || f.Rows == 0 {
		return f, err
	}
	p, err := f.Propose("s", Wishes{Key: list("key")})
	if err != nil {
		return f, err
	}
	for _, column := range p.Columns {
		fmt.Fprintf(&t.Builder, "%s %s, ", column.Name, column.Type.Name())
	}
	fmt.Fprintf(&t.Builder, "key %v, time %s, period %q, sequence %q\n", p.Key, p.Time, p.Period, p.Sequence)
	for _, column := range p.Columns {
		if comment := p.Comments[column.Name]; comment != "" {
			fmt.Fprintf(&t.Builder, "%s has %s\n", column.Name, comment)
		}
	}
	if p.Earliest != "" {
		fmt.Fprintln(&t.Builder, "earliest", p.Earliest)
	}
	p.RepeatWindow = types.MicrosPerMinute
	mapping, err := f.Match(p.Target, false)
	if err != nil {
		return f, err
	}
	return f, mapping.Load(t)
}

// A script is cases of "== title; settings", the input, "--", and the output.
type scriptCase struct{ head, input, want string }

func readScript(tb testing.TB, path string) (cases []scriptCase) {
	text, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	for _, part := range strings.Split("\n"+string(text), "\n== ")[1:] {
		head, rest, _ := strings.Cut(part, "\n")
		input, want, _ := strings.Cut(rest, "\n--\n")
		cases = append(cases, scriptCase{head, strings.TrimSuffix(input, "\n--") + "\n", want})
	}
	return cases
}

func scripts(tb testing.TB) []string {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		tb.Fatalf("no scripts: %v", err)
	}
	return paths
}

func TestScripts(t *testing.T) {
	for _, path := range scripts(t) {
		var rewritten []string
		for _, c := range readScript(t, path) {
			out := transcript{numbered: true}
			_, settings, _ := strings.Cut(c.head, "; ")
			if f, err := out.run([]byte(c.input), strings.Fields(settings)...); err != nil {
				failure := sqlerr.From(err)
				fmt.Fprintln(&out.Builder, strings.Join(strings.Fields(fmt.Sprintf("error %s %s: %s. %s", failure.Code, failure.Where, failure.Message, failure.Hint)), " "))
			} else {
				for _, note := range f.Notes {
					fmt.Fprintln(&out.Builder, "note:", note)
				}
			}
			if rewritten = append(rewritten, "== "+c.head+"\n"+c.input+"--\n"+out.String()); out.String() != c.want && !*update {
				t.Errorf("%s: %s\ngot:\n%swant:\n%s", path, c.head, out.String(), c.want)
			}
		}
		if *update {
			if err := os.WriteFile(path, []byte(strings.Join(rewritten, "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// fuzzFormat holds that any input gives rows or an error with a SQLSTATE, and the same each time.
func fuzzFormat(f *testing.F, format records.Format, seeds ...[]byte) {
	for _, path := range scripts(f) {
		for _, c := range readScript(f, path) {
			if file, err := Run(records.FromBytes([]byte(c.input), records.Options{}), Options{}); err == nil && file.Format == format {
				seeds = append(seeds, []byte(c.input))
			}
		}
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second transcript
		if _, err := first.run(data, "format="+string(format)); err != nil && sqlerr.From(err).Code == sqlerr.InternalError {
			t.Fatalf("%v has no SQLSTATE", err)
		}
		if _, _ = second.run(data, "format="+string(format)); first.String() != second.String() {
			t.Fatalf("two readings differ:\n%s\n%s", first.String(), second.String())
		}
	})
}

var mutations = flag.Int("mutations", 50, "how many damaged copies of each script's input to read")

func TestDamagedFilesGiveRowsOrAnError(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, path := range scripts(t) {
		for _, c := range readScript(t, path) {
			_, settings, _ := strings.Cut(c.head, "; ")
			for range *mutations {
				data := c.input
				for range 1 + random.IntN(3) {
					at, from := random.IntN(len(data)+1), random.IntN(len(c.input))
					insertion := []string{"", c.input[from:min(from+random.IntN(8), len(c.input))], string([]byte{byte(random.IntN(256))})}[random.IntN(3)]
					data = data[:at] + insertion + data[min(at+random.IntN(1<<random.IntN(7)), len(data)):]
				}
				if _, err := new(transcript).run([]byte(data), strings.Fields(settings)...); err != nil && sqlerr.From(err).Code == sqlerr.InternalError {
					t.Fatalf("%q: %v has no SQLSTATE", data, err)
				}
			}
		}
	}
}

func FuzzCSV(f *testing.F)          { fuzzFormat(f, records.FormatCSV) }
func FuzzJSON(f *testing.F)         { fuzzFormat(f, records.FormatJSON) }
func FuzzLineProtocol(f *testing.F) { fuzzFormat(f, records.FormatLines) }
func FuzzDump(f *testing.F)         { fuzzFormat(f, records.FormatMySQL) }
func FuzzParquet(f *testing.F)      { fuzzFormat(f, records.FormatParquet, cleanParquet(f)) }
func FuzzWorkbook(f *testing.F)     { fuzzFormat(f, records.FormatXLSX, workbook{}.build(f)) }
