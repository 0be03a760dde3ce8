package bind

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// checkStatement holds a plan to the rules of package plan.
func checkStatement(t *testing.T, sql string, statement *Statement) {
	node := statement.Plan
	if m := statement.Modify; m != nil {
		node = &plan.Project{Input: m.Source, Exprs: m.Returning, Output: lists.Map(m.Returning, func(e plan.Expr) plan.Column {
			return statement.IDs.NewColumn("returned", e.Type())
		})}
	}
	if outer := plan.OuterColumns(node); len(outer) > 0 {
		t.Errorf("%s: nothing makes %v", sql, outer)
	}
	if len(node.Columns()) != len(statement.Fields) {
		t.Errorf("%s: %d columns for %d fields", sql, len(node.Columns()), len(statement.Fields))
	}
	planChecker{t, sql}.node(node)
}

type planChecker struct {
	t   *testing.T
	sql string
}

func (c planChecker) node(node plan.Node) {
	if columns := node.Columns(); len(plan.SetOf(columns)) != len(columns) {
		c.t.Errorf("%s: %T repeats an id in %v", c.sql, node, columns)
	}
	columnTypes := lists.Map(node.Columns(), func(c plan.Column) types.Type { return c.Type })
	switch node := node.(type) {
	case *plan.Project:
		c.sameTypes(typesOf(node.Exprs), columnTypes)
	case *plan.Values:
		for _, row := range node.Rows {
			c.sameTypes(typesOf(row), columnTypes)
		}
	case *plan.SetOp:
		for _, input := range node.Inputs {
			c.sameTypes(typesOf(plan.Refs(input.Columns())), columnTypes)
		}
	}
	plan.Visit(node, c.node, func(e plan.Expr) { plan.Walk(e, c.expr) })
}

func (c planChecker) expr(e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Subquery:
		c.node(e.Input)
	case *plan.Call:
		c.sameTypes(typesOf(e.Args), e.Func.ArgTypes)
	case *plan.Compare:
		if l, r := e.Left.Type(), e.Right.Type(); !l.Is(r) && !sameFamily(l, r) {
			c.t.Errorf("%s: compares %s with %s", c.sql, l, r)
		}
	}
	if e.Type().Is(types.Unknown) {
		c.t.Errorf("%s: %T is left untyped", c.sql, e)
	}
	return true
}

func (c planChecker) sameTypes(got, want []types.Type) {
	if !slices.EqualFunc(got, want, types.Type.Is) {
		c.t.Errorf("%s: %v where %v is wanted", c.sql, got, want)
	}
}

// checkMutations swaps words between statements. Binding goes on after an error,
// so whatever still parses must give an error or a sound plan, and never a panic.
func checkMutations(t *testing.T, statements []string, options Options) {
	random := rand.New(rand.NewPCG(1, 2))
	token := regexp.MustCompile(`'[^']*'|[\w$.]+|::|[<>=|]+|\S`)
	tokens := lists.Map(statements, func(sql string) []string { return token.FindAllString(sql, -1) })
	for range 100_000 {
		words, donor := slices.Clone(tokens[random.IntN(len(tokens))]), tokens[random.IntN(len(tokens))]
		at, from := random.IntN(len(words)), random.IntN(len(donor))
		words = slices.Replace(words, at, min(len(words), at+random.IntN(3)), donor[from:min(len(donor), from+1+random.IntN(2)*random.IntN(6))]...)
		sql := strings.Join(words, " ")
		func() {
			defer func() {
				if failure := recover(); failure != nil {
					t.Errorf("%s: %v", sql, failure)
				}
			}()
			if statement, err := bindText(sql, options); err == nil {
				checkStatement(t, sql, statement)
			}
		}()
	}
}
