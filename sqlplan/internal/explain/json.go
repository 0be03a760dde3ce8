package explain

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/optimize"
	"lacuna/sqlplan/internal/physical"
)

// object is the members of a JSON object, in the order in which they were added.
type object []string

func (o *object) add(key, value string) { *o = append(*o, quoted(key)+":"+value) }

func (o *object) addText(facts ...detail) {
	for _, fact := range facts {
		o.add(fact.label, quoted(fact.text))
	}
}

func (o *object) text() string { return "{" + strings.Join(*o, ",") + "}" }

func quoted(text string) string { return string(types.AppendJSONString(nil, text)) }

func milliseconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds()*1000, 'f', 3, 64) }

// JSON returns the report in the shape of PostgreSQL's FORMAT JSON.
func (r *Report) JSON() (string, error) {
	var top object
	top.add("Plan", r.nodeJSON(r.root, ""))
	if top.addText(r.summary...); r.elapsed > 0 {
		top.add("Execution Time", milliseconds(r.elapsed))
	}
	if len(r.Notes) > 0 {
		top.addText(detail{"Notes", strings.Join(r.Notes, "\n")})
	}
	var indented bytes.Buffer
	err := json.Indent(&indented, []byte("["+top.text()+"]"), "", "  ")
	return indented.String(), err
}

func (r *Report) nodeJSON(d *description, relationship string) string {
	var o object
	kind, relation, named := strings.Cut(d.title, " on ")
	kind, index, indexed := strings.Cut(kind, " using ")
	if o.addText(detail{"Node Type", kind}); relationship != "" {
		o.addText(detail{"Parent Relationship", relationship})
	}
	if named {
		o.addText(detail{"Relation Name", relation})
	}
	if indexed {
		o.addText(detail{"Index Name", index})
	}
	rows := 0.0
	if d.node != nil {
		rows = math.Round(optimize.Rows(logical(d.node), r.query.Snapshot))
	}
	o.add("Plan Rows", strconv.FormatFloat(rows, 'f', 0, 64))
	if a := d.actual; a != nil {
		// As in PostgreSQL, these are for one loop.
		loops := max(a.Loops.Load(), 1)
		o.add("Actual Total Time", milliseconds(time.Duration(a.Nanoseconds.Load()/loops)))
		o.add("Actual Rows", strconv.FormatInt((a.Rows.Load()+loops/2)/loops, 10))
		o.add("Actual Loops", strconv.FormatInt(a.Loops.Load(), 10))
	}
	o.addText(d.details...)
	var below []string
	for i, input := range d.inputs {
		below = append(below, r.nodeJSON(input, [...]string{"Outer", "Inner"}[min(i, 1)]))
	}
	for _, subplan := range d.subplans {
		below = append(below, r.nodeJSON(subplan, "SubPlan"))
	}
	if below != nil {
		o.add("Plans", "["+strings.Join(below, ",")+"]")
	}
	return o.text()
}

// logical undoes the physical planner's choices, which change no number of rows.
func logical(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *physical.Scan:
		return n.Scan
	case *physical.Join:
		node = &n.Join
	case *physical.Aggregate:
		if n.Phase == physical.Final {
			return logical(n.Input)
		}
		node = &n.Aggregate
	case *physical.Label:
		return logical(n.Input)
	}
	return plan.Map(node, logical, func(e plan.Expr) plan.Expr { return e })
}
