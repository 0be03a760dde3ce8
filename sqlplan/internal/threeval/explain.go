package threeval

import (
	"slices"
	"strings"

	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/exec"
)

// Describe implements exec.Extension.
func (l *Label) Describe() exec.Description {
	d := exec.Description{Title: "Label", Inputs: []plan.Node{explained(l.Input)}}
	d.Detail("Answers", [...]string{
		plan.AnswersPossible: "certain, candidate", plan.AnswersCertain: "certain", plan.AnswersWithImpossible: "certain, candidate, impossible",
	}[l.Answers])
	return d
}

// shown is how EXPLAIN shows a node that runs in three values. It is never built.
type shown struct{ plan.Node }

func explained(node plan.Node) plan.Node {
	if !ReadsStream(node) {
		return node
	}
	return &shown{node}
}

func (s *shown) Build(*exec.Builder) (exec.Operator, error) {
	return nil, sqlerr.New(sqlerr.InternalError, "a three-valued node runs only under its label")
}

func (s *shown) Describe() exec.Description {
	if scan, ok := s.Node.(*plan.Scan); ok && scan.Window != nil {
		return describeScan(scan)
	}
	var inSubqueries func(plan.Expr) plan.Expr
	inSubqueries = func(e plan.Expr) plan.Expr {
		e = plan.MapArgs(e, inSubqueries)
		if subquery, ok := e.(*plan.Subquery); ok {
			subquery.Input = explained(subquery.Input)
		}
		return e
	}
	d := exec.Describe(plan.Map(s.Node, explained, inSubqueries))
	d.Title = "Three-Valued " + d.Title
	return d
}

func describeScan(scan *plan.Scan) exec.Description {
	d := exec.Description{Title: "History Scan on " + scan.Relation.Name + " (readings and gaps)"}
	d.Detail("Window", describeWindow(scan.Window))
	d.Detail("Columns", exec.FormatColumns(scan.Output))
	d.Conditions("Three-Valued Filter", scan.Filter)
	return d
}

func describeWindow(w *plan.HistoryWindow) string {
	var words []string
	switch w.Kind {
	case plan.Trailing:
		words = []string{"last", exec.FormatExpr(w.Length)}
	case plan.Between:
		return "from " + exec.FormatExpr(w.From) + " to " + exec.FormatExpr(w.End)
	case plan.AllHistory:
		words = []string{"all"}
	case plan.LastRows:
		words = []string{"last", exec.FormatExpr(w.Rows), "rows"}
	case plan.Latest:
		words = []string{"latest"}
	}
	if w.End != nil {
		words = slices.Concat(words, []string{"ending", exec.FormatExpr(w.End)})
	}
	return strings.Join(words, " ")
}
