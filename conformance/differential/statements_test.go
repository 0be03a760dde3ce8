package differential

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var endsWithOrder = regexp.MustCompile(`ORDER BY [^)]*$`)

func TestStatements(t *testing.T) {
	script, err := os.ReadFile("testdata/statements.sql")
	if err != nil {
		t.Fatal(err)
	}
	p := newPair(t, false)
	for statement := range strings.SplitSeq(string(script), "\n") {
		if statement == "" || strings.HasPrefix(statement, "--") {
			continue
		}
		if found := difference(ask(t, p.ours, statement), ask(t, p.theirs, statement), endsWithOrder.MatchString(statement)); found != "" {
			t.Errorf("%s\n%s", statement, found)
		}
	}
}
