package command

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

// demoAnswers are patterns for psql's unaligned output, one for each query that the demo prints.
var demoAnswers = []string{
	`^2\|6\|certain\|\|\n([12]\|\|candidate\|.*\n){2}$`,
	`^3\|-1\d(\.\d+)?\|(certain|candidate)\|.*\n5\|.*\|candidate\|.*\n$`,
	`^\{"freezer": "3"\}\|firing\|.*\n\{"freezer": "5"\}\|possible\|freezer_temps \{"freezer": 5\} lacks readings since .*\n$`,
	`^1\|vaccines\|certain\|.*\n2\|plasma\|certain\|.*\n4\|seeds\|certain\|.*\n5\|fish\|candidate\|.*\n6\|reagents\|certain\|.*\n$`,
	`^attic\|candidate\|.*"unwatched": true.*\ncellar\|candidate\|.*"schedule": "learned".*\nhall\|certain\|\|\n$`,
	`(?m)^suggested period.*\|ALTER STREAM .*room_air SET \(period = '1 min'\)`,
	// The bill has no upper bound in the minutes after midnight, until the meter speaks again.
	`^10\.\d\d\|candidate\|\{"bill": \[10\.\d+, (1[01]\.\d+|null)\]\}\|.*\n$`,
	`^(\{"freezer": \d\}\|[^|]+\|[^|]+\|\d+\n){5}$`,
	// 6,000 packets of 770 bytes on average, less 6% lost.
	`^4[1-5]\d{5}\n$`,
}

func TestDemoAnswersTheQueriesThatItPrints(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Args: []string{"--demo"}})
	askPrintedQueries(t, server)

	conn := server.Connect(t)
	const newest = "SELECT max(ts) FROM freezer_temps"
	before := harness.Text(t, conn, newest)
	harness.Eventually(t, "a live reading", func() bool { return harness.Text(t, conn, newest) != before })

	server.Restart()
	askPrintedQueries(t, server)
}

func askPrintedQueries(t *testing.T, server *harness.Server) {
	t.Helper()
	harness.Eventually(t, "the guide", func() bool { return server.Stdout() != "" })
	guide, conn := server.Stdout(), server.Connect(t)
	harness.Eventually(t, "the alert", func() bool { return harness.Text(t, conn, "SELECT count(*) FROM lacuna.alerts") != "0" })
	queries := regexp.MustCompile(`(?ms)^  SELECT .*?;$`).FindAllString(guide, -1)
	psqlLine := regexp.MustCompile(`(?m)^  psql (.*)$`).FindStringSubmatch(guide)
	if psqlLine == nil || len(queries) != len(demoAnswers) {
		t.Fatalf("want a psql line and %d queries in:\n%s", len(demoAnswers), guide)
	}
	psql := harness.Program(t, "psql", "postgresql-client-15")
	for i, query := range queries {
		args := append(strings.Fields(psqlLine[1]), "-X", "-At", "-P", "expanded=off", "-c", query)
		if got := harness.Run(t, harness.Client(t, psql, args...)); !regexp.MustCompile(demoAnswers[i]).MatchString(got) {
			t.Errorf("%s\ngot:\n%s\nwant a match of %s", query, got, demoAnswers[i])
		}
	}
}

func TestDemoLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	server := harness.Start(t, harness.Options{Args: []string{"--demo"}, Env: []string{"TMPDIR=" + temp}, Adjust: without("--data")})
	if entries, err := os.ReadDir(temp); len(entries) == 0 {
		t.Fatalf("the demo is not in the temporary directory: %v", err)
	}
	server.Stop()
	if entries, err := os.ReadDir(temp); len(entries) > 0 || err != nil {
		t.Fatalf("left behind: %v, %v", entries, err)
	}
}
