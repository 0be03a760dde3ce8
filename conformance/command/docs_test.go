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

func TestExamplesPrintWhatTheyShow(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"README.md", "docs/promise.md"} {
		text, err := os.ReadFile(filepath.Join(harness.Root(), page))
		if err != nil {
			t.Fatal(err)
		}
		examples := example.FindAllStringSubmatch(string(text), -1)
		if len(examples) == 0 {
			t.Fatalf("%s has no SQL block followed by its output", page)
		}
		url := harness.Start(t, harness.Options{}).URL()
		for _, e := range examples {
			got := harness.Psql(t, url, e[1], "--quiet")
			if got = strings.TrimRight(trailingSpaces.ReplaceAllString(got, "\n"), "\n"); got != e[2] {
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
	for _, page := range []string{"../README", "promise", "reference/history", "reference/streams", "reference/gaps", "guides/clients",
		"reference/sql", "reference/mysql", "reference/transactions", "reference/catalog"} {
		text, err := os.ReadFile(filepath.Join(harness.Root(), "docs", page+".md"))
		if err != nil {
			t.Fatal(err)
		}
		var script string
		for _, block := range sqlBlock.FindAllStringSubmatch(string(text), -1) {
			script += grafana.Replace(block[1])
		}
		if got := harness.Psql(t, url, script); got == "" || strings.Contains(got, "ERROR") {
			t.Errorf("%s.md gave:\n%s", page, got)
		}
	}
}
