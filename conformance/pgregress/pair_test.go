package pgregress

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

// result is a server's answer to one statement.
type result struct {
	// shape has the columns' names and types, and the command tag.
	shape string
	rows  []string
	err   *pgconn.PgError
}

func (r result) String() string {
	if r.err != nil {
		return r.err.Error()
	}
	return fmt.Sprintf("%s %.600q", r.shape, strings.Join(r.rows, " ; "))
}

type connection struct {
	*pgconn.PgConn
	t *testing.T
}

func connect(t *testing.T, url string) connection {
	conn, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	c := connection{conn, t}
	c.must(fmt.Sprintf("SET search_path = regress; SET timezone = 'America/Los_Angeles'; SET statement_timeout = %d", harness.Patience.Milliseconds()/4))
	return c
}

func (c connection) close() { _ = c.Close(c.t.Context()) } // the server drops what is left either way

func (c connection) must(sql string) { c.mustRun(statement{sql: sql}) }

func (c connection) mustRun(s statement) {
	if r := c.run(s); r.err != nil {
		c.t.Fatalf("%s: %v", s.sql, r.err)
	}
}

func (c connection) run(s statement) (r result) {
	var tag pgconn.CommandTag
	var err error
	switch copies := strings.HasPrefix(s.outline, "copy"); {
	case copies && strings.Contains(s.outline, "to stdout"):
		var out strings.Builder
		tag, err = c.CopyTo(c.t.Context(), &out, s.sql)
		r.rows = strings.Split(out.String(), "\n")
	case copies:
		tag, err = c.CopyFrom(c.t.Context(), strings.NewReader(s.data), s.sql)
	default:
		results := c.Exec(c.t.Context(), s.sql)
		for results.NextResult() {
			tag = r.read(results.ResultReader())
		}
		err = results.Close()
	}
	if r.shape += tag.String(); err != nil && !errors.As(err, &r.err) {
		c.t.Fatalf("line %d: %s\n%v", s.line, s.sql, err)
	}
	return r
}

func (r *result) read(rows *pgconn.ResultReader) pgconn.CommandTag {
	for _, field := range rows.FieldDescriptions() {
		r.shape += fmt.Sprintf("%s:%d ", field.Name, field.DataTypeOID)
	}
	for rows.NextRow() {
		var row []byte
		for _, value := range rows.Values() {
			if value == nil {
				value = []byte(`\N`)
			}
			row = append(append(row, value...), '|')
		}
		r.rows = append(r.rows, string(row))
	}
	tag, _ := rows.Close() // the whole statement's Close returns the error too
	return tag
}

// verdict is how Lacuna's answer compares with PostgreSQL's.
type verdict string

const (
	same      verdict = "same"
	different verdict = "different"
	refused   verdict = "refused"
	bothFail  verdict = "both fail"
	// accepted is for a statement that only PostgreSQL fails.
	accepted verdict = "accepted"
	// broken is for an internal error, or no answer in time.
	broken  verdict = "broken"
	skipped verdict = "skipped"
)

var parenthesized = regexp.MustCompile(`\([^()]*\)`)

func isOrdered(outline string) bool {
	for parenthesized.MatchString(outline) {
		outline = parenthesized.ReplaceAllString(outline, " ")
	}
	return strings.Contains(outline, "order by")
}

func judge(s statement, want, got result) verdict {
	switch {
	case got.err != nil && (got.err.Code == "XX000" || got.err.Code == "57014"):
		return broken
	case got.err != nil && want.err != nil:
		return bothFail
	case got.err != nil:
		return refused
	case want.err != nil:
		return accepted
	}
	if !isOrdered(s.outline) {
		slices.Sort(want.rows)
		slices.Sort(got.rows)
	}
	if got.shape != want.shape || !slices.Equal(got.rows, want.rows) {
		return different
	}
	return same
}

// pair runs a script on both servers, and keeps them in the same state.
type pair struct {
	postgres, lacuna connection
	// missing has the objects that neither has, because Lacuna could not make them, and adrift the cursors that only one has moved.
	missing, adrift map[string]bool
}

var (
	creation = regexp.MustCompile(`^create (?:or replace )?(?:(?:temp|temporary|unlogged|unique|recursive|materialized) )*` +
		`(?:table|view|function|procedure|aggregate|type|domain|sequence|index|collation|operator) (?:if not exists )?(?:\w+\.)?([^\s(]+)`)
	// outOfScope are plans, which are each server's own, and the definitions that Lacuna does not mean to have.
	outOfScope = regexp.MustCompile(`^(?:explain|do|(?:create|alter|drop) (?:or replace )?` +
		`(?:function|procedure|aggregate|type|domain|operator|cast|rule|trigger|collation|statistics))\b`)
	control  = regexp.MustCompile(`^(?:begin|start|commit|end|rollback|abort|savepoint|release|vacuum)\b`)
	reading  = regexp.MustCompile(`^[( ]*(?:select|values|table|show)\b`)
	fetching = regexp.MustCompile(`^(?:fetch|move) .*?(\w+)$`)
	// word is one that may be an object's name in an error.
	word           = regexp.MustCompile(`[^\s"(:\[]+`)
	undefinedCodes = strings.Fields("42P01 42883 42704 42809 34000 26000")
)

func submatch(pattern *regexp.Regexp, text string) string {
	if parts := pattern.FindStringSubmatch(text); parts != nil {
		return parts[1]
	}
	return ""
}

func (p pair) compare(s statement) (v verdict, want, got result) {
	made := submatch(creation, s.outline)
	if outOfScope.MatchString(s.outline) {
		p.missing[made] = true
		return skipped, want, got
	}
	want, got = p.runOnBoth(s)
	v = judge(s, want, got)
	if want.err != nil && slices.Contains(undefinedCodes, want.err.Code) &&
		slices.ContainsFunc(word.FindAllString(want.err.Message, -1), func(name string) bool { return p.missing[name] }) {
		v = skipped
	}
	if cursor := submatch(fetching, s.outline); cursor != "" && v == refused {
		p.adrift[cursor] = true
	} else if p.adrift[cursor] {
		v = skipped
	}
	if v == refused || v == skipped || v == bothFail && got.err.Code == "0A000" {
		p.missing[made] = true
	} else if want.err == nil {
		delete(p.missing, made)
	}
	return v, want, got
}

// runOnBoth keeps what a statement does only if both servers accept it.
func (p pair) runOnBoth(s statement) (want, got result) {
	begin, keep, undo := "BEGIN", "COMMIT", "ROLLBACK"
	inBlock := p.postgres.TxStatus() != 'I'
	if inBlock {
		begin, keep, undo = "SAVEPOINT pair", "RELEASE pair", "ROLLBACK TO pair"
	}
	if control.MatchString(s.outline) || !inBlock && reading.MatchString(s.outline) && !strings.Contains(s.outline, " into ") {
		return p.postgres.run(s), p.lacuna.run(s)
	}
	p.postgres.must(begin)
	p.lacuna.must(begin)
	if want, got = p.postgres.run(s), p.lacuna.run(s); want.err != nil || got.err != nil {
		keep = undo
	}
	p.postgres.must(keep)
	p.lacuna.must(keep)
	return want, got
}
