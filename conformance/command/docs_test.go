package command

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

var (
	// example is a block of SQL, followed by one of psql's output.
	example        = regexp.MustCompile("```sql\n([^`]*)```\n\n```text\n([^`]*)\n```")
	sqlBlock       = regexp.MustCompile("(?s)```sql\n(.*?)```")
	trailingSpaces = regexp.MustCompile(" +\n")
)

func readPage(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(harness.Root(), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// tidy drops the white space that a page does not show.
func tidy(output string) string {
	return strings.TrimRight(trailingSpaces.ReplaceAllString(output, "\n"), "\n")
}

func TestExamplesPrintWhatTheyShow(t *testing.T) {
	t.Parallel()
	for page, args := range map[string][]string{"README.md": nil, "docs/promise.md": nil, "docs/guides/rollups.md": nil, "docs/guides/time.md": {"--demo"}} {
		examples := example.FindAllStringSubmatch(readPage(t, page), -1)
		if len(examples) == 0 {
			t.Fatalf("%s has no SQL block followed by its output", page)
		}
		url := harness.Start(t, harness.Options{Args: args}).URL()
		for _, e := range examples {
			if got := tidy(harness.Psql(t, url, e[1], "--quiet")); got != e[2] {
				t.Errorf("%s:\n%s\ngot:\n%s\nwant:\n%s", page, e[1], got, e[2])
			}
		}
	}
}

// A reader starts the demo and goes from page to page, so no page may clash with it or with an earlier one.
func TestPagesRunInTurnOnTheDemo(t *testing.T) {
	t.Parallel()
	url := harness.Start(t, harness.Options{Args: []string{"--demo"}}).URL()
	grafana := strings.NewReplacer("$__timeFrom()", "now() - interval '1h'", "$__timeTo()", "now()")
	for _, page := range []string{"../README", "promise", "reference/history", "reference/time", "reference/streams", "reference/gaps", "guides/clients", "guides/doubt", "guides/timescaledb",
		"reference/sql", "reference/mysql", "reference/transactions", "reference/catalog", "reference/alerts"} {
		var script string
		for _, block := range sqlBlock.FindAllStringSubmatch(readPage(t, "docs/"+page+".md"), -1) {
			script += grafana.Replace(block[1])
		}
		if got := harness.Psql(t, url, script); got == "" || strings.Contains(got, "ERROR") {
			t.Errorf("%s.md gave:\n%s", page, got)
		}
	}
}
