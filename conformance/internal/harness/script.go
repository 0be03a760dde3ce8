package harness

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A script is a text file of cases, all run in one psql session:
//
//	# A comment.
//	SELECT 1 AS one;
//	----
//	 one
//	-----
//	   1
//	(1 row)
//
//	\d fleet
//	----
//	...
//
// A line of exactly four dashes ends a case's input, and a blank line ends its
// output. The output is psql's with errors and notices, less blank lines and
// trailing spaces. Command tags are left out until a script says \set QUIET off.

var update = flag.Bool("update", false, "rewrite the expected output in scripts")

const (
	separator = "----"
	// endOfCase is echoed between cases, to tell their outputs apart.
	endOfCase = "<<end of case>>"
)

type scriptCase struct {
	// line is where the separator is.
	line int
	// text is everything before the separator, and input is that less its comments.
	text, input, want string
}

// Scripts runs each script that matches the pattern as a subtest, on a server of its own.
func Scripts(t *testing.T, pattern string) {
	t.Helper()
	eachScript(t, pattern, func(t *testing.T, _ int, path string) {
		t.Parallel()
		Script(t, Start(t, Options{}).URL(), path)
	})
}

// ScriptsOnCluster is Scripts on one cluster, whose nodes take turns.
func ScriptsOnCluster(t *testing.T, pattern string) {
	t.Helper()
	nodes := StartCluster(t, ClusterOptions{Lease: 10 * time.Second}).Nodes
	eachScript(t, pattern, func(t *testing.T, i int, path string) {
		node := nodes[i%len(nodes)]
		Exec(t, node.Connect(t), "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
		ScriptOnNode(t, node.URL(), path)
	})
}

func eachScript(t *testing.T, pattern string, run func(t *testing.T, i int, path string)) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no script matches %s (%v)", pattern, err)
	}
	for i, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), func(t *testing.T) { run(t, i, path) })
	}
}

// Script runs one script against url, which may as well be PostgreSQL's. With
// -update it writes the output into the script instead of comparing it.
func Script(tb testing.TB, url, path string) {
	tb.Helper()
	runScript(tb, url, path, func(c scriptCase, got string) bool { return got == c.want })
}

// ScriptOnNode is Script for a cluster's node, whose plans say what runs at the owners, and
// whose rows come in another order unless one is asked for.
func ScriptOnNode(tb testing.TB, url, path string) {
	tb.Helper()
	runScript(tb, url, path, func(c scriptCase, got string) bool {
		return got == c.want || strings.HasPrefix(c.input, "EXPLAIN") || !strings.Contains(c.input, "ORDER BY") && maps.Equal(BagOf(got), BagOf(c.want))
	})
}

func runScript(tb testing.TB, url, path string, agrees func(c scriptCase, got string) bool) {
	tb.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	cases, err := parseScript(string(source))
	if err != nil {
		tb.Fatalf("%s: %v", path, err)
	}
	var input strings.Builder
	for _, c := range cases {
		fmt.Fprintf(&input, "%s\\echo '%s'\n", c.input, endOfCase)
	}
	outputs := strings.Split(Psql(tb, url, input.String(), "--quiet"), endOfCase+"\n")
	if len(outputs) != len(cases)+1 || outputs[len(cases)] != "" {
		tb.Fatalf("%s: a statement, quote or COPY is left open; psql printed:\n%s", path, strings.Join(outputs, "\n"))
	}
	var rewritten strings.Builder
	for i, c := range cases {
		got := tidy(outputs[i])
		fmt.Fprintf(&rewritten, "%s%s\n%s", c.text, separator, got)
		if !agrees(c, got) && !*update {
			tb.Errorf("%s:%d:\n%s%s got\n%s%s want\n%s", path, c.line, c.input, separator, got, separator, c.want)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(rewritten.String()), 0o644); err != nil {
			tb.Fatal(err)
		}
	}
}

func parseScript(source string) ([]scriptCase, error) {
	var cases []scriptCase
	var next scriptCase
	inOutput, number := false, 0
	for line := range strings.Lines(source) {
		number++
		line = strings.TrimSuffix(line, "\n")
		switch {
		case inOutput && line != "":
			cases[len(cases)-1].want += line + "\n"
		case line == separator:
			next.line = number
			cases, next, inOutput = append(cases, next), scriptCase{}, true
		default:
			inOutput = false
			next.text += line + "\n"
			if !strings.HasPrefix(line, "#") && (line != "" || next.input != "") {
				next.input += line + "\n"
			}
		}
	}
	if next.input != "" || len(cases) == 0 {
		return nil, fmt.Errorf("the last case has no %s line", separator)
	}
	return cases, nil
}

func tidy(output string) string {
	var tidied strings.Builder
	for line := range strings.Lines(output) {
		if line = strings.TrimRight(line, " \n"); line != "" {
			tidied.WriteString(line + "\n")
		}
	}
	return tidied.String()
}
