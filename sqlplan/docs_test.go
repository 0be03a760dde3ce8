package sqlplan_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"lacuna/sqlplan"
)

// example matches a block of SQL in a page, and the rows of its last statement if they follow.
var example = regexp.MustCompile("(?s)```sql\n(.*?)```(?:\n\n```text\n(.*?)```)?")

func TestExamplesInTheDocsRun(t *testing.T) {
	for _, page := range []string{"../docs/reference/streams.md", "../docs/reference/transactions.md"} {
		content, err := os.ReadFile(page)
		examples := example.FindAllStringSubmatch(string(content), -1)
		if err != nil || len(examples) == 0 {
			t.Fatalf("%s has no examples: %v", page, err)
		}
		c := newFixture(t, sqlplan.Options{}).client("")
		for _, match := range examples {
			if got := c.query(match[1]); strings.Contains(got, "ERROR") || !strings.Contains(got, match[2]) {
				t.Errorf("%s:\n%sgives:\n%sand not:\n%s", page, match[1], got, match[2])
			}
		}
	}
}
