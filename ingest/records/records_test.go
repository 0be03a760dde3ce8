package records

import (
	"fmt"
	"strings"
	"testing"

	"lacuna/internal/sqlerr"
)

// describe prints each record's cells, with quotes around those that are strings, or its fault's code.
func describe(text string, options Options) (string, error) {
	var rows []string
	_, err := FromBytes([]byte(text), options).Read(func(layout *Layout, record *Record) error {
		var cells []string
		for i, cell := range record.Cells {
			if cell.Kind == String {
				cell.Text = fmt.Sprintf("%q", cell.Text)
			}
			cells = append(cells, layout.Columns[i].Name+"="+cell.Text)
		}
		if record.Fault != nil {
			cells = []string{fmt.Sprintf("%s in %q", record.Fault.Code, record.Text)}
		}
		rows = append(rows, strings.Join(cells, " "))
		return nil
	})
	return strings.Join(rows, "; "), err
}

func TestStrictPassesNothingOver(t *testing.T) {
	for text, want := range map[string]string{
		"\nts;v\nUTC;W\nts;v\n1;2,5\nTotal;2,5\n":       "ts=UTC v=W; ts=ts v=v; ts=1 v=2,5; ts=Total v=2,5",
		"a,b,c\n\" x\r\n\",\"\",\n":                     `a=" x\r\n" b="" c=`,
		"a,b\n1,\xe9\n2,3,4\n":                          `22021 in "1,\xe9"; 22P04 in "2,3,4"`,
		"day,00:00,08:00,16:00\n2024-01-01,1,2,3\n":     "day=2024-01-01 00:00=1 08:00=2 16:00=3",
		` {"id": " a", "data": [{"v": 1}]}`:             `v=1 id=" a"`,
		"{\"id\": \"\xff\"}\n{\"id\": 2}":               `22021 in "{\"id\": \"\xff\"}"; id=2`,
		"\xff\xfe{\x00\"\x00a\x00\"\x00:\x001\x00}\x00": "a=1",
	} {
		if got, err := describe(text, Options{Strict: true}); got != want || err != nil {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for name, text := range map[string]string{
		"commas":    "s,ts,v\n" + strings.Repeat(",", 32<<20),
		"long row":  "s,ts,v\n" + strings.Repeat("x", maxLineBytes+1),
		"wide JSON": "{" + strings.Repeat(`"a": 1, `, MaxColumns) + `"b": 1}`,
		"long name": `[{"` + strings.Repeat("a", maxPathBytes) + `": {"b": 1}}]`,
	} {
		for _, strict := range []bool{false, true} {
			if _, err := describe(text, Options{Strict: strict}); !sqlerr.Is(err, sqlerr.ProgramLimitExceeded) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func FuzzStrict(f *testing.F) {
	f.Add("a;b\n\"x\";1,5\n")
	f.Add(`[{"a": {"b": "\u00e9"}, "data": [{"c": [1]}]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := describe(text, Options{Strict: true}); err != nil && sqlerr.From(err).Code == sqlerr.InternalError {
			t.Fatalf("%v has no SQLSTATE", err)
		}
	})
}

func TestWholeFieldsAreOneCell(t *testing.T) {
	got, err := describe(`{"a": {"b": {"c": "}"}}, "data": [{"v": 1}]}`, Options{Whole: func(path string) bool { return path != "a" }})
	if want := `a.b={"c": "}"} data=[{"v": 1}]`; got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestDecode(t *testing.T) {
	for _, c := range [][3]string{{"é\xff", "", "é\xff"}, {"\xe9", "latin1", "é"}, {"\xfe\xff\x00\xe9", "gbk", "é"}, {"\uFEFFé", "", "é"}, {"\x81", "shift_jis", ""}} {
		if got, err := Decode([]byte(c[0]), c[1]); got != c[2] || (err != nil) != (got == "") {
			t.Errorf("%q as %q gives %q, %v", c[0], c[1], got, err)
		}
	}
}
