package pgregress

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// statement is one statement of a script for psql.
type statement struct {
	line int
	sql  string
	// outline is sql in lower case, with single spaces, and with no comments or strings.
	outline string
	// data is what COPY FROM STDIN reads.
	data string
}

var (
	token = regexp.MustCompile(`^(?s:--[^\n]*|/\*|\\[^\n]*|[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\$(?:[A-Za-z_]\w*)?\$|"[^"]*"|\w[\w$]*|\s+|.)`)
	// commentEdge opens or closes a block comment, which may nest.
	commentEdge = regexp.MustCompile(`/\*|\*/`)
	setFilename = regexp.MustCompile(`^\\set filename :abs_srcdir '/(.*)'`)
)

func readFile(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// nextToken returns the token that starts text, with the whole of a block comment or a string between dollars.
func nextToken(text string) string {
	first := token.FindString(text)
	end := len(first)
	if first[0] == '$' && end > 1 {
		end += strings.Index(text[end:], first) + len(first)
	}
	for depth := 1; first == "/*" && depth > 0; {
		end += commentEdge.FindStringIndex(text[end:])[1]
		if depth++; text[end-1] == '/' {
			depth -= 2
		}
	}
	return text[:end]
}

// readScript drops psql's own commands, but for those that name a file of data or end a statement.
func readScript(t *testing.T, root, name string) (statements []statement) {
	var current statement
	var filename string
	depth, line := 0, 1
	for rest := readFile(t, root, "sql", name+".sql"); rest != ""; {
		text := nextToken(rest)
		outline := strings.ToLower(text)
		if current.sql == "" {
			current.line = line
		}
		rest, line = rest[len(text):], line+strings.Count(text, "\n")
		switch {
		case text == ";" && depth == 0, strings.HasPrefix(text, `\g`) && !strings.HasPrefix(text, `\getenv`):
			current.outline = strings.Join(strings.Fields(current.outline), " ")
			if copies := strings.HasPrefix(current.outline, "copy"); copies && strings.Contains(current.sql, ":'filename'") {
				current.sql, current.data = strings.Replace(current.sql, ":'filename'", "STDIN", 1), readFile(t, root, filename)
			} else if copies && strings.Contains(current.outline, "from stdin") {
				data, after, _ := strings.Cut(rest, "\n\\.")
				_, current.data, _ = strings.Cut(data+"\n", "\n")
				rest, line = after, line+strings.Count(data, "\n")+1
			}
			if current.outline != "" {
				statements = append(statements, current)
			}
			current = statement{}
			continue
		case text[0] == '\\':
			if named := setFilename.FindStringSubmatch(text); named != nil {
				filename = named[1]
			}
			continue
		case strings.HasPrefix(text, "--") || strings.HasPrefix(text, "/*") || strings.TrimSpace(text) == "":
			if outline = " "; current.sql == "" {
				continue
			}
		case strings.HasSuffix(text, "'") || text[0] == '$' && len(text) > 1:
			outline = "''"
		case text == "(":
			depth++
		case text == ")":
			depth--
		}
		current.sql, current.outline = current.sql+text, current.outline+outline
	}
	return statements
}
