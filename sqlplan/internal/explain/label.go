package explain

import (
	"lacuna/internal/plan"
	"lacuna/sqlplan/internal/physical"
)

func (d *description) describeLabel(n *physical.Label) {
	d.title = "Label"
	d.add("Answers", [...]string{
		plan.AnswersPossible: "certain, candidate", plan.AnswersCertain: "certain", plan.AnswersWithImpossible: "certain, candidate, impossible",
		plan.AnswersByPresence: "certain, candidate",
	}[n.Answers])
	how := "by channel"
	if len(n.Apart) > 0 {
		how += " if no two share a group"
	}
	if n.Printed != nil {
		how += ", printing groups as they come"
	}
	if n.Sliced {
		d.add("Slices", how)
	}
}

// describeThreeValued is describe for a node inside a label, which is a logical one.
func (d *description) describeThreeValued(node plan.Node, label *physical.Label) {
	switch n := node.(type) {
	case *plan.Scan:
		d.title = "History Scan on " + n.Relation.Name + " (readings and gaps)"
		if n.Rollup != nil {
			d.title = "History Scan on " + n.Relation.Name + " (buckets and their bounds)"
		}
		d.add("Window", formatWindow(n.Window))
		d.add("Columns", formatColumns(n.Output))
		d.addConditions("Three-Valued Filter", n.Filter)
		return
	case *plan.Join:
		join := physical.NewJoin(n)
		join.HashLeft = false // in three values the build side is always the right
		d.describe(join)
	case *plan.Aggregate:
		d.describe(physical.NewAggregate(n, physical.Whole))
		if _, folds := label.Folds[n]; folds {
			d.add("Gaps", "folded into their groups")
		} else if _, merges := label.Merges[n]; merges {
			d.add("Bounds", "merged from those of the buckets")
		}
	default:
		d.describe(node)
	}
	d.title = "Three-Valued " + d.title
}

func formatWindow(w *plan.HistoryWindow) (text string) {
	switch w.Kind {
	case plan.Trailing:
		text = "last " + formatExpr(w.Length)
	case plan.Between:
		return "from " + formatExpr(w.From) + " to " + formatExpr(w.End)
	case plan.AllHistory:
		text = "all"
	case plan.LastRows:
		text = "last " + formatExpr(w.Rows) + " rows"
	case plan.Latest:
		text = "latest"
	}
	if w.End != nil {
		text += " ending " + formatExpr(w.End)
	}
	if w.Within != nil {
		text += " where " + formatExpr(w.Within)
	}
	return text
}
