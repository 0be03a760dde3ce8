package command

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestReadmeExamplePrintsWhatItShows(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile(filepath.Join(harness.Root(), "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	example := regexp.MustCompile("(?s)```sql\n(.*?)```\n\n```text\n(.*?)\n```").FindStringSubmatch(string(readme))
	if example == nil {
		t.Fatal("the README has no SQL block followed by its output")
	}
	got := harness.Psql(t, harness.Start(t, harness.Options{}).URL(), example[1], "--quiet")
	if got = strings.TrimRight(regexp.MustCompile(" +\n").ReplaceAllString(got, "\n"), "\n"); got != example[2] {
		t.Errorf("got:\n%s\nwant:\n%s", got, example[2])
	}
}
