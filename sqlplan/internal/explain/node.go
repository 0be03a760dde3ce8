package explain

import (
	"cmp"
	"fmt"
	"strings"

	"lacuna/internal/plan"
	"lacuna/sqlplan/internal/physical"
)

// describe sets a node's title and details.
func (d *description) describe(node plan.Node) {
	switch n := node.(type) {
	case *physical.Scan:
		d.describeScan(n)
	case *physical.RollupScan:
		d.title = "Roll-up Scan on " + n.Relation.Name
		d.add("Columns", formatColumns(n.Output))
		d.addConditions("Channels", n.Chosen.Channels)
		d.addConditions("Time", n.Chosen.Times)
	case *plan.VirtualScan:
		if d.title = "Catalog Scan on " + n.Relation.Name; n.Relation.Schema == "" {
			d.title = "CTE Scan on " + n.Relation.Name
		}
	case *physical.CatalogLookup:
		d.describe(n.VirtualScan)
		d.add("Lookup Key", joinFormatted(n.Equal, func(b physical.Bound) string { return n.Relation.Columns[b.Column].Name }, ", "))
	case *plan.Values:
		if d.title = fmt.Sprintf("Values (%d rows)", len(n.Rows)); len(n.Rows) == 1 {
			d.title = "Result"
		}
	case *plan.Filter:
		d.title = "Filter"
		d.addConditions("Condition", plan.Conjuncts(n.Cond))
	case *plan.Project:
		d.title = "Project"
		outputs := make([]string, len(n.Exprs))
		for i, e := range n.Exprs {
			if outputs[i] = formatExpr(e); outputs[i] != formatExpr(n.Output[i].Ref()) {
				outputs[i] += " AS " + formatExpr(n.Output[i].Ref())
			}
		}
		d.add("Output", strings.Join(outputs, ", "))
	case *plan.ProjectSet:
		d.title = "Function Scan"
		d.add("Calls", joinFormatted(n.Calls, func(c plan.SetCall) string { return formatExpr(c.Call) }, ", "))
	case *physical.Join:
		d.describeJoin(n)
	case *physical.Aggregate:
		d.describeAggregate(n)
	case *plan.Window:
		d.title = "Window"
		d.add("Partition Key", formatColumns(n.Partition))
		d.add("Sort Key", formatSortKeys(n.Order))
		d.add("Calls", joinFormatted(n.Calls, func(c plan.WindowCall) string {
			return formatAggregate(plan.AggregateCall{Func: c.Func, Args: c.Args, Filter: c.Filter})
		}, ", "))
	case *plan.OverTime:
		if d.title = "Spans over Time"; n.Episodes {
			d.title = "Episodes"
		}
		d.addConditions("Condition", n.Conds)
		d.add("Span Key", joinFormatted(n.Keys, formatExpr, ", "))
		d.add("Calls", joinFormatted(n.Calls, formatAggregate, ", "))
		d.add("Peak", formatExpr(n.Peak))
	case *plan.Sort:
		d.title = "Sort"
		d.add("Sort Key", formatSortKeys(n.Keys))
	case *physical.TopN:
		d.describeTopN(n)
	case *plan.Limit:
		d.title = "Limit"
		d.add("Count", formatExpr(n.Count))
		d.add("Offset", formatExpr(n.Offset))
		d.add("With Ties", formatSortKeys(n.Ties))
	case *plan.DistinctOn:
		d.title = "Distinct On"
		d.add("Key", formatColumns(n.Keys))
	case *plan.SetOp:
		d.title = [...]string{
			plan.UnionAll: "Append", plan.Intersect: "Intersect", plan.IntersectAll: "Intersect All",
			plan.Except: "Except", plan.ExceptAll: "Except All",
		}[n.Kind]
	case *plan.Materialize:
		d.title = "CTE Scan on " + n.Share.Name
	case *plan.Recursive:
		d.title = "Recursive Union on " + n.Share.Name
	case *plan.WorkTable:
		d.title = "WorkTable Scan on " + n.Share.Name
	case *physical.Sliced:
		d.title = "Slices"
		d.add("Slice Key", joinFormatted(n.Keys, func(key physical.SliceKey) string { return key.Scan.Relation.Name + "." + formatExpr(key.Column) }, ", "))
	case *physical.Exchange:
		d.title = "Exchange (gather from owners)"
	case *physical.Label:
		d.describeLabel(n)
	case *plan.Cut:
		d.title = "Limit Labelled Rows"
		d.add("Count", formatExpr(n.Count))
	}
}

func (d *description) describeScan(n *physical.Scan) {
	switch {
	case n.Relation.Stream != nil:
		d.title = "Stream Scan on " + n.Relation.Name
	case n.Index != nil:
		d.title = "Key Lookup using " + n.Index.Name + " on " + n.Relation.Name
	default:
		d.title = "Table Scan on " + n.Relation.Name
	}
	d.add("Columns", formatColumns(n.Output))
	d.addConditions("Channels", n.Channels)
	d.addConditions("Time", n.Times)
	d.addConditions("Filter", n.Residual)
	if n.Newest > 0 {
		d.add("Newest Readings", fmt.Sprint(n.Newest, " of each channel"))
	}
	d.addNarrowed(n.Emit, n.Output)
}

func (d *description) addNarrowed(emitted, all []plan.Column) {
	if len(emitted) < len(all) {
		d.add("Output", cmp.Or(formatColumns(emitted), "no columns"))
	}
}

func (d *description) describeJoin(n *physical.Join) {
	strategy := "Hash"
	if n.Lateral {
		strategy = "Lateral"
	} else if len(n.Keys.Left) == 0 {
		strategy = "Nested Loop"
	}
	d.title = strategy + [...]string{plan.InnerJoin: "", plan.LeftJoin: " Left", plan.FullJoin: " Full", plan.SemiJoin: " Semi", plan.AntiJoin: " Anti"}[n.Kind] + " Join"
	if n.HashLeft {
		d.add("Build Side", "left")
	}
	var hashed []plan.Expr
	for i, left := range n.Keys.Left {
		equality := &plan.Compare{Left: left, Right: n.Keys.Right[i]}
		if n.Keys.NullSafe[i] {
			equality.Op = plan.Same
		}
		hashed = append(hashed, equality)
	}
	d.addConditions("Hash Cond", qualified(n, hashed))
	d.addConditions("Join Filter", qualified(n, n.Keys.Residual))
	for _, filter := range n.Filters {
		relation := filter.Scan.Relation
		what, column := "times", relation.Stream.Time
		if filter.At >= 0 {
			what, column = "channels", relation.Stream.Key[filter.At]
		}
		d.add("Runtime Filter", what+" of "+relation.Name+", by "+relation.Columns[column].Name)
	}
	d.addNarrowed(n.Emit, n.Join.Columns())
}

// qualified names the columns of the scans below a node with their relations, to tell a join's sides apart.
func qualified(node plan.Node, exprs []plan.Expr) []plan.Expr {
	relations := map[plan.ColumnID]string{}
	plan.EachNode(node, func(n plan.Node) {
		if scan, ok := n.(*physical.Scan); ok {
			n = scan.Scan
		}
		if scan, ok := n.(*plan.Scan); ok {
			for _, c := range scan.Output {
				relations[c.ID] = scan.Relation.Name
			}
		}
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

func (d *description) describeAggregate(n *physical.Aggregate) {
	if d.title = "Aggregate"; len(n.Keys) > 0 {
		d.title = "Hash Aggregate"
	}
	d.title = [...]string{physical.Whole: "", physical.Partial: "Partial ", physical.Final: "Final "}[n.Phase] + d.title
	d.add("Group Key", formatColumns(n.Keys))
	d.add("Calls", joinFormatted(n.Calls, formatAggregate, ", "))
	if n.Serial {
		d.add("Workers", "one, to keep the input's order")
	}
	if n.Summaries != nil {
		d.add("Summaries", "of runs that lie in one group")
	}
}

func (d *description) describeTopN(n *physical.TopN) {
	d.title = "Top-N Sort"
	d.add("Sort Key", formatSortKeys(n.Keys))
	if n.Newest != nil {
		d.add("Newest Readings", "N of each channel of "+n.Newest.Relation.Name)
	}
	if n.Prunes != nil {
		d.add("Runtime Filter", "runs of "+n.Prunes.Relation.Name+", by "+formatExpr(n.Cutoff))
	}
}
