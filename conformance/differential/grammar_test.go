package differential

import (
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// grammar is testdata/grammar.txt, which says what the kinds of item are.
type grammar struct {
	items map[string][]string // by name and kind, as "int4 safe"
	// comparable lists the types that have tame values; all adds json.
	comparable, all []string
}

func readGrammar(t *testing.T) *grammar {
	text, err := os.ReadFile("testdata/grammar.txt")
	if err != nil {
		t.Fatal(err)
	}
	g := &grammar{items: map[string][]string{}}
	for line := range strings.SplitSeq(string(text), "\n") {
		head, items, ok := strings.Cut(line, ": ")
		if !ok || strings.HasPrefix(line, "#") {
			continue
		}
		g.items[head] = append(g.items[head], strings.Split(items, "; ")...)
		name, kind, _ := strings.Cut(head, " ")
		if kind == "values" {
			g.comparable = append(g.comparable, name)
		}
		if (kind == "values" || kind == "extremes") && !slices.Contains(g.all, name) {
			g.all = append(g.all, name)
		}
	}
	return g
}

// term is SQL text of a known type: a column, or anything else that may stand for one.
type term struct {
	sql, typ string
	// parts are the terms that it was made from.
	parts []term
}

// scope is what an expression may use.
type scope struct {
	terms []term
	// subqueries is how deep subqueries may nest.
	subqueries int
}

type generator struct {
	*grammar
	*rand.Rand
	// risky allows extreme values and forms that may fail.
	risky   bool
	aliases int
	// firstSource, if set, is the relation that the query reads first.
	firstSource string
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// anyType favours integers, so that joins and groups often match.
func (g *generator) anyType() string {
	if !g.risky && g.oneIn(2) {
		return pick(g, "int4", "int4", "text")
	}
	return pick(g, g.comparable...)
}

func (g *generator) quotedValue(typ string) string {
	values := g.items[typ+" values"]
	if g.risky {
		values = slices.Concat(values, g.items[typ+" extremes"])
	}
	return "'" + strings.ReplaceAll(pick(g, values...), "'", "''") + "'"
}

func (g *generator) constant(typ string) string {
	if g.oneIn(8) {
		return "NULL::" + typ
	}
	return g.quotedValue(typ) + "::" + typ
}

func (g *generator) leaf(typ string, s scope) term {
	var fitting []term
	for _, t := range s.terms {
		if t.typ == typ {
			fitting = append(fitting, t)
		}
	}
	if len(fitting) > 0 && !g.oneIn(5) {
		return pick(g, fitting...)
	}
	return term{sql: "(" + g.constant(typ) + ")", typ: typ}
}

func (g *generator) expression(typ string, s scope, depth int) term {
	if depth <= 0 {
		return g.leaf(typ, s)
	}
	if s.subqueries > 0 && (typ == "bool" && g.oneIn(3) || g.oneIn(10)) {
		return term{sql: "(" + g.subquery(typ, s) + ")", typ: typ}
	}
	own, general := g.items[typ+" safe"], g.items["any safe"]
	if g.risky {
		own, general = slices.Concat(own, g.items[typ+" risky"]), slices.Concat(general, g.items["any risky"])
	}
	form, generic := pick(g, own...), g.anyType()
	if typ != "json" && g.oneIn(6) {
		form, generic = pick(g, general...), typ
	}
	t := g.expand(form, generic, s, depth)
	t.sql, t.typ = "("+t.sql+")", typ
	return t
}

var (
	placeholder = regexp.MustCompile(`[$#][a-z_][a-z0-9]*`)
	genericType = regexp.MustCompile(`([$#]|::|AS )T\b`)
)

func (g *generator) expand(form, generic string, s scope, depth int) (t term) {
	t.sql = placeholder.ReplaceAllStringFunc(genericType.ReplaceAllString(form, "${1}"+generic), func(hole string) string {
		name := hole[1:]
		if hole[0] == '#' {
			return g.quotedValue(name)
		}
		if words := g.items[name+" words"]; words != nil {
			inner := g.expand(pick(g, words...), generic, s, depth)
			t.parts = append(t.parts, inner.parts...)
			return inner.sql
		}
		part := g.expression(name, s, g.IntN(max(depth, 1)))
		t.parts = append(t.parts, part)
		return part.sql
	})
	return t
}
