package exec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
)

// Explain returns the lines of EXPLAIN. With analyze it runs the plan, discards
// its rows, and reports what each node did.
func (q *Query) Explain(node plan.Node, analyze bool) ([]string, error) {
	if !analyze {
		return q.explain(nil, node, "", "", false), nil
	}
	q.analyzing, q.profile = true, map[plan.Node]*nodeProfile{}
	start := time.Now()
	if err := q.Run(node, func(*vector.Batch) error { return nil }); err != nil {
		return nil, err
	}
	elapsed := time.Since(start)
	lines := q.explain(nil, node, "", "", false)
	if q.spread() {
		lines = append(lines, "Received from Owners: "+q.received.String())
	}
	return append(lines,
		fmt.Sprintf("Peak Memory: %d kB", (q.peakMemory.Load()+1023)>>10),
		fmt.Sprintf("Execution Time: %.3f ms", milliseconds(elapsed))), nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// explain appends a node's lines, laid out as PostgreSQL's are. Nothing is measured atOwners.
func (q *Query) explain(lines []string, node plan.Node, indent, arrow string, atOwners bool) []string {
	if replacement := q.distributed(node); replacement != nil && !atOwners {
		node = replacement
	}
	if n, ok := node.(*plan.Project); ok && onlyDrops(n) {
		return q.explain(lines, n.Input, indent, arrow, atOwners)
	}
	d := Describe(node)
	if profile := q.profile[node]; profile != nil && profile.runs.Load() > 0 && !atOwners {
		d.Title += fmt.Sprintf("  (actual time=%.3f rows=%d loops=%d)",
			milliseconds(time.Duration(profile.nanoseconds.Load())), profile.rows.Load(), profile.runs.Load())
		if skipped, summarized := profile.skipped.Load(), profile.summarized.Load(); skipped+summarized > 0 {
			d.Details = append(slices.Clip(d.Details), fmt.Sprintf("Runs Not Decoded: %d ruled out, %d summarized", skipped, summarized))
		}
		if d.atOwners {
			d.Detail("Received", profile.received.String())
		}
	} else if q.analyzing && !atOwners {
		d.Title += "  (never executed)"
	}
	lines = append(lines, indent+arrow+d.Title)
	indent += strings.Repeat(" ", len(arrow)+2)
	for _, detail := range d.Details {
		lines = append(lines, indent+detail)
	}
	for _, input := range d.Inputs {
		lines = q.explain(lines, input, indent, "->  ", atOwners || d.atOwners)
	}
	for _, subquery := range subqueriesOf(d.Exprs...) {
		lines = q.explain(append(lines, indent+"SubPlan"), subquery.Input, indent+"  ", "->  ", atOwners)
	}
	return lines
}

// onlyDrops reports whether a projection neither computes nor renames, and so is not worth showing.
func onlyDrops(n *plan.Project) bool {
	return slices.EqualFunc(n.Exprs, n.Output, func(e plan.Expr, c plan.Column) bool {
		ref, ok := e.(*plan.Ref)
		return ok && ref.Column.Name == c.Name
	})
}

// qualified names the columns of the scans below a node with their relations, to tell a join's sides apart.
func qualified(node plan.Node, exprs []plan.Expr) []plan.Expr {
	relations := map[plan.ColumnID]string{}
	contains(node, func(n plan.Node) bool {
		if scan, ok := n.(*plan.Scan); ok {
			for _, c := range scan.Output {
				relations[c.ID] = scan.Relation.Name
			}
		}
		return false
	})
	var qualify func(plan.Expr) plan.Expr
	qualify = func(e plan.Expr) plan.Expr {
		if ref, ok := e.(*plan.Ref); ok && relations[ref.Column.ID] != "" {
			return plan.Column{Name: relations[ref.Column.ID] + "." + ref.Column.Name, ID: ref.Column.ID, Type: ref.Type()}.Ref()
		}
		return plan.MapArgs(e, qualify)
	}
	return qualify(&plan.And{Terms: exprs}).(*plan.And).Terms
}

// Detail adds a line such as "Filter: (a > 1)", unless text is empty.
func (d *Description) Detail(label, text string) {
	if text != "" {
		d.Details = append(d.Details, label+": "+text)
	}
}

// Conditions adds a line for conditions that must all hold, if there are any.
func (d *Description) Conditions(label string, conds []plan.Expr) {
	d.Detail(label, joinFormatted(conds, FormatExpr, " AND "))
}

// Describe returns a node as EXPLAIN shows it.
func Describe(node plan.Node) (d Description) {
	if extension, ok := node.(Extension); ok {
		return extension.Describe()
	}
	plan.Visit(node, func(input plan.Node) { d.Inputs = append(d.Inputs, input) }, func(e plan.Expr) { d.Exprs = append(d.Exprs, e) })
	switch n := node.(type) {
	case *plan.Scan:
		d.describeScan(n)
	case *plan.VirtualScan:
		d.Title = "Catalog Scan on " + n.Relation.Name
	case *plan.Values:
		if d.Title = fmt.Sprintf("Values (%d rows)", len(n.Rows)); len(n.Rows) == 1 {
			d.Title = "Result"
		}
	case *plan.Filter:
		d.Title = "Filter"
		d.Conditions("Condition", plan.Conjuncts(n.Cond))
	case *plan.Project:
		d.Title = "Project"
		outputs := make([]string, len(n.Exprs))
		for i, e := range n.Exprs {
			if outputs[i] = FormatExpr(e); outputs[i] != FormatExpr(n.Output[i].Ref()) {
				outputs[i] += " AS " + FormatExpr(n.Output[i].Ref())
			}
		}
		d.Detail("Output", strings.Join(outputs, ", "))
	case *plan.ProjectSet:
		d.Title = "Function Scan"
		d.Detail("Calls", joinFormatted(n.Calls, func(c plan.SetCall) string { return FormatExpr(c.Call) }, ", "))
	case *plan.Join:
		d.describeJoin(n)
	case *plan.Aggregate:
		if d.Title = "Aggregate"; len(n.Keys) > 0 {
			d.Title = "Hash Aggregate"
		}
		d.Detail("Group Key", FormatColumns(n.Keys))
		d.Detail("Calls", joinFormatted(n.Calls, FormatAggregate, ", "))
	case *plan.Window:
		d.Title = "Window"
		d.Detail("Partition Key", FormatColumns(n.Partition))
		d.Detail("Sort Key", FormatSortKeys(n.Order))
		d.Detail("Calls", joinFormatted(n.Calls, func(c plan.WindowCall) string {
			return FormatAggregate(plan.AggregateCall{Func: c.Func, Args: c.Args, Filter: c.Filter})
		}, ", "))
	case *plan.Sort:
		d.Title = "Sort"
		d.Detail("Sort Key", FormatSortKeys(n.Keys))
	case *plan.Limit:
		d.Title = "Limit"
		if n.Count != nil {
			d.Detail("Count", FormatExpr(n.Count))
		}
		if n.Offset != nil {
			d.Detail("Offset", FormatExpr(n.Offset))
		}
		d.Detail("With Ties", FormatSortKeys(n.Ties))
	case *plan.DistinctOn:
		d.Title = "Distinct On"
		d.Detail("Key", FormatColumns(n.Keys))
	case *plan.SetOp:
		d.Title = [...]string{
			plan.UnionAll: "Append", plan.Intersect: "Intersect", plan.IntersectAll: "Intersect All",
			plan.Except: "Except", plan.ExceptAll: "Except All",
		}[n.Kind]
	case *plan.Materialize:
		d.Title = "CTE Scan on " + n.Share.Name
	case *plan.Recursive:
		d.Title = "Recursive Union on " + n.Share.Name
	case *plan.WorkTable:
		d.Title = "WorkTable Scan on " + n.Share.Name
	case *plan.History:
		d.Title = "History"
	}
	return d
}

func (d *Description) describeScan(n *plan.Scan) {
	conds := plan.Conjuncts(n.Filter...)
	d.Title = "Table Scan on " + n.Relation.Name
	d.Detail("Columns", FormatColumns(n.Output))
	if n.Relation.Kind != catalog.KindStream {
		if index, _ := uniqueKey(n); index != nil {
			d.Title = "Key Lookup using " + index.Name + " on " + n.Relation.Name
		}
		d.Conditions("Filter", conds)
		return
	}
	d.Title = "Stream Scan on " + n.Relation.Name
	onKey, onTime, rest := splitStreamConditions(n)
	d.Conditions("Channels", onKey)
	d.Conditions("Time", onTime)
	d.Conditions("Filter", rest)
}

func (d *Description) describeJoin(n *plan.Join) {
	kind := [...]string{plan.InnerJoin: "", plan.LeftJoin: " Left", plan.FullJoin: " Full", plan.SemiJoin: " Semi", plan.AntiJoin: " Anti"}[n.Kind]
	if n.Lateral {
		d.Title = "Lateral" + kind + " Join"
		d.Conditions("Join Filter", qualified(n, n.On))
		return
	}
	keys := SplitJoin(n.On, n.Left.Columns(), n.Right.Columns())
	if d.Title = "Hash" + kind + " Join"; len(keys.Left) == 0 {
		d.Title = "Nested Loop" + kind + " Join"
	}
	if hashesLeft(n) {
		d.Detail("Hashed Side", "left")
	}
	var hashed []plan.Expr
	for i, left := range keys.Left {
		equality := &plan.Compare{Left: left, Right: keys.Right[i]}
		if keys.NullSafe[i] {
			equality.Op = plan.Same
		}
		hashed = append(hashed, equality)
	}
	d.Conditions("Hash Cond", qualified(n, hashed))
	d.Conditions("Join Filter", qualified(n, keys.Residual))
}
