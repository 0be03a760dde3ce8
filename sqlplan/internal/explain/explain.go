// Package explain describes a physical plan, and what a run of it measured.
package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
)

// Report is what EXPLAIN says of a statement.
type Report struct {
	query   *exec.Query
	root    *description
	summary []detail
	// elapsed is 0 unless the plan was run.
	elapsed time.Duration
	// Notes are lines that follow the plan.
	Notes []string
}

// Describe reports on a plan. With analyze it runs the plan, discards its rows, and reports what each node did.
func Describe(q *exec.Query, node plan.Node, analyze bool) (*Report, error) {
	r := &Report{query: q}
	if analyze {
		q.Profiles = map[plan.Node]*exec.Profile{}
		start := time.Now()
		if err := q.Run(node, func(*vector.Batch) error { return nil }); err != nil {
			return nil, err
		}
		r.elapsed = max(time.Since(start), 1)
		if q.Distribute != nil {
			var total exec.Traffic
			for _, profile := range q.Profiles {
				total.Add(profile.Received.Load())
			}
			r.AddSummary("Received from Owners", formatTraffic(&total))
		}
		r.AddSummary("Peak Memory", fmt.Sprintf("%d kB", (q.Env.Memory.Peak()+1023)>>10))
	}
	r.root = describer{options: q.Options, profiles: q.Profiles}.tree(node)
	return r, nil
}

// AddSummary adds a fact about the whole statement.
func (r *Report) AddSummary(label, text string) { r.summary = append(r.summary, detail{label, text}) }

// PutUnder puts a write, such as "Insert on t", above the plan of its rows.
func (r *Report) PutUnder(title string) {
	r.root = &description{title: title, inputs: []*description{r.root}}
}

// AddSubplan adds the plan of a write in the statement's WITH.
func (r *Report) AddSubplan(name string, other *Report) {
	other.root.add("CTE Name", name)
	r.root.subplans = append(r.root.subplans, other.root)
}

// Lines returns the report as text.
func (r *Report) Lines() []string {
	lines := r.root.appendText(nil, "", "")
	for _, fact := range r.summary {
		lines = append(lines, fact.label+": "+fact.text)
	}
	if r.elapsed > 0 {
		lines = append(lines, fmt.Sprintf("Execution Time: %.3f ms", r.elapsed.Seconds()*1000))
	}
	return append(lines, r.Notes...)
}

// description is a plan as EXPLAIN shows it, before it is laid out.
type description struct {
	// title is the node's kind, as in "Hash Join".
	title string
	// node is nil for a write.
	node    plan.Node
	details []detail
	// actual is what a run measured. It is nil where nothing is measured.
	actual           *exec.Profile
	inputs, subplans []*description
}

type detail struct{ label, text string }

// add adds a detail such as "Filter: (a > 1)", unless its text is empty.
func (d *description) add(label, text string) {
	if text != "" {
		d.details = append(d.details, detail{label, text})
	}
}

// addConditions adds conditions that must all hold.
func (d *description) addConditions(label string, conds []plan.Expr) {
	d.add(label, joinFormatted(conds, formatExpr, " AND "))
}

// describer holds what a node's description takes from the nodes above it.
type describer struct {
	options physical.Options
	// profiles is nil without ANALYZE, at the owners, and inside a label.
	profiles map[plan.Node]*exec.Profile
	// label is set for the operators that run in three values.
	label *physical.Label
}

func (x describer) tree(node plan.Node) *description {
	if x.label != nil && !plan.ReadsStream(node) {
		node, x.label = x.options.Plan(node), nil
	}
	if n, ok := node.(*plan.Project); ok && x.label == nil && onlyDrops(n) {
		return x.tree(n.Input)
	}
	if n, ok := node.(*plan.Sealed); ok {
		x.label = nil
		return x.tree(x.options.Plan(n.Rows))
	}
	if n, ok := node.(*physical.Subplan); ok {
		return x.tree(n.Input)
	}
	d := &description{node: node}
	if x.label != nil {
		d.describeThreeValued(node, x.label)
	} else {
		d.describe(node)
	}
	if x.profiles != nil {
		d.addActual(x.profiles[node], node)
	}
	switch n := node.(type) {
	case *physical.Exchange:
		x.profiles, x.options.Distribute = nil, nil
	case *physical.Label:
		if x.options.Distribute != nil {
			d.add("At Owners", "scans of complete readings, with their filters and aggregates")
		}
		x.profiles, x.label = nil, n
		d.inputs = []*description{x.tree(n.Input)}
	}
	plan.Visit(node, func(input plan.Node) { d.inputs = append(d.inputs, x.tree(input)) }, func(e plan.Expr) {
		for _, subquery := range plan.Subqueries(e) {
			d.subplans = append(d.subplans, x.tree(subquery.Input))
		}
	})
	return d
}

// onlyDrops reports whether a projection neither computes nor renames, and so is not worth showing.
func onlyDrops(n *plan.Project) bool {
	return slices.EqualFunc(n.Exprs, n.Output, func(e plan.Expr, c plan.Column) bool {
		ref, ok := e.(*plan.Ref)
		return ok && ref.Column.Name == c.Name
	})
}

func (d *description) addActual(profile *exec.Profile, node plan.Node) {
	if d.actual = profile; profile == nil {
		d.actual = &exec.Profile{}
	}
	if skipped, summarized := d.actual.Skipped.Load(), d.actual.Summarized.Load(); skipped+summarized > 0 {
		d.add("Runs Not Decoded", fmt.Sprintf("%d ruled out, %d summarized", skipped, summarized))
	}
	if bytes := d.actual.Spilled.Load(); bytes > 0 {
		d.add("Spilled", fmt.Sprintf("%d kB", (bytes+1023)>>10))
	}
	if _, ok := node.(*physical.Exchange); ok && d.actual.Loops.Load() > 0 {
		d.add("Received", formatTraffic(&d.actual.Received))
	}
}

func formatTraffic(t *exec.Traffic) string {
	calls, rows, bytes := t.Load()
	return fmt.Sprintf("calls=%d rows=%d bytes=%d", calls, rows, bytes)
}

// appendText lays a description out as PostgreSQL does.
func (d *description) appendText(lines []string, indent, arrow string) []string {
	title := d.title
	if a := d.actual; a != nil && a.Loops.Load() == 0 {
		title += "  (never executed)"
	} else if a != nil {
		title += fmt.Sprintf("  (actual time=%.3f rows=%d loops=%d)", float64(a.Nanoseconds.Load())/1e6, a.Rows.Load(), a.Loops.Load())
	}
	lines = append(lines, indent+arrow+title)
	indent += strings.Repeat(" ", len(arrow)+2)
	for _, detail := range d.details {
		lines = append(lines, indent+detail.label+": "+detail.text)
	}
	for _, input := range d.inputs {
		lines = input.appendText(lines, indent, "->  ")
	}
	for _, subplan := range d.subplans {
		lines = subplan.appendText(append(lines, indent+"SubPlan"), indent+"  ", "->  ")
	}
	return lines
}
