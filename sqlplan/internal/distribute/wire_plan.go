package distribute

import (
	"cmp"
	"encoding/json"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
)

// wireNode is a plan.Node without its input.
type wireNode struct {
	Op      string
	Columns []plan.Column    `json:",omitempty"`
	Source  []int            `json:",omitempty"`
	Window  *plan.WindowKind `json:",omitempty"`
	Exprs   []*expr          `json:",omitempty"`
	Keys    []*expr          `json:",omitempty"`
	Order   []plan.SortKey   `json:",omitempty"`
	Calls   []call           `json:",omitempty"`
	Piece   bool             `json:",omitempty"`
}

// call is a plan.AggregateCall or a plan.WindowCall.
type call struct {
	Output   plan.Column
	Function *function
	Args     []*expr        `json:",omitempty"`
	Filter   *expr          `json:",omitempty"`
	Distinct bool           `json:",omitempty"`
	Order    []plan.SortKey `json:",omitempty"`
	Frame    frame          `json:",omitzero"`
}

type frame struct {
	Unit                   plan.FrameUnit
	Start, End             plan.EdgeKind
	StartOffset, EndOffset *expr
	Exclude                plan.Exclusion
}

// encodePlan returns a plan's wire form, if it has one. The plan must have no outer
// columns. Of its scan's Window, only the kind is sent.
func encodePlan(node plan.Node) (json.RawMessage, bool) {
	var enc encoder
	if enc.node(node); enc.refused {
		return nil, false
	}
	data, err := json.Marshal(enc.nodes)
	return data, err == nil
}

type encoder struct {
	// nodes starts with the scan.
	nodes   []wireNode
	depth   int
	refused bool
}

func (enc *encoder) require(ok bool) { enc.refused = enc.refused || !ok }

func (enc *encoder) function(f builtin.Resolved) *function {
	name, ok := nameOf(f)
	enc.require(ok)
	return name
}

func (enc *encoder) node(node plan.Node) {
	var s wireNode
	switch n := node.(type) {
	case *plan.Scan:
		enc.require(n.Relation.Stream != nil && !slices.ContainsFunc(n.Output, func(c plan.Column) bool { return !canSendType(c.Type) }))
		s = wireNode{Op: "scan", Columns: n.Output, Source: n.Source, Exprs: lists.Map(n.Filter, enc.expr)}
		if n.Window != nil {
			s.Window = &n.Window.Kind
		}
	case *plan.Filter:
		s = wireNode{Op: "filter", Exprs: []*expr{enc.expr(n.Cond)}}
	case *plan.Project:
		s = wireNode{Op: "project", Columns: n.Output, Exprs: lists.Map(n.Exprs, enc.expr)}
	case *plan.Aggregate:
		s = wireNode{Op: "aggregate", Columns: n.Keys, Calls: lists.Map(n.Calls, enc.aggregateCall)}
	case *plan.Window:
		s = wireNode{Op: "window", Columns: n.Partition, Order: n.Order, Calls: lists.Map(n.Calls, enc.windowCall)}
	case *plan.OverTime:
		s = wireNode{Op: "over time", Piece: n.Piece, Columns: n.Output, Exprs: lists.Map(n.Conds, enc.expr), Keys: lists.Map(n.Keys, enc.expr), Calls: lists.Map(n.Calls, enc.aggregateCall)}
		if n.Episodes {
			s.Op, s.Keys = "episodes", []*expr{enc.expr(n.Peak)}
		}
	case *plan.Sort:
		s = wireNode{Op: "sort", Order: n.Keys}
	case *plan.Limit:
		s = wireNode{Op: "limit", Exprs: []*expr{enc.expr(n.Count), enc.expr(n.Offset)}, Order: n.Ties}
	case *plan.DistinctOn:
		s = wireNode{Op: "distinct on", Columns: n.Keys}
	default:
		enc.require(false)
		return
	}
	plan.Visit(node, enc.node, func(plan.Expr) {})
	enc.nodes = append(enc.nodes, s)
}

func (enc *encoder) aggregateCall(c plan.AggregateCall) call {
	return call{Output: c.Output, Function: enc.function(c.Func), Args: lists.Map(c.Args, enc.expr), Filter: enc.expr(c.Filter), Distinct: c.Distinct, Order: c.OrderBy}
}

func (enc *encoder) windowCall(c plan.WindowCall) call {
	f := c.Frame
	return call{
		Output: c.Output, Function: enc.function(c.Func), Args: lists.Map(c.Args, enc.expr), Filter: enc.expr(c.Filter),
		Frame: frame{Unit: f.Unit, Start: f.Start.Kind, End: f.End.Kind, StartOffset: enc.expr(f.Start.Offset), EndOffset: enc.expr(f.End.Offset), Exclude: f.Exclude},
	}
}

// decodePlan returns the plan that encodePlan was given, over this node's version of the stream.
func decodePlan(data json.RawMessage, stream *catalog.Relation) (plan.Node, error) {
	var nodes []wireNode
	if err := json.Unmarshal(data, &nodes); err != nil || len(nodes) == 0 || nodes[0].Op != "scan" {
		return nil, notUnderstood("its plan")
	}
	dec := &decoder{}
	scan := &plan.Scan{Relation: stream, Output: nodes[0].Columns, Source: nodes[0].Source, Filter: lists.Map(nodes[0].Exprs, dec.expr)}
	if nodes[0].Window != nil {
		scan.Window = &plan.HistoryWindow{Kind: *nodes[0].Window}
	}
	var node plan.Node = scan
	for _, s := range nodes[1:] {
		node = dec.node(s, node)
	}
	if dec.err != nil {
		return nil, dec.err
	}
	return node, nil
}

// decoder keeps the first error.
type decoder struct{ err error }

func (dec *decoder) fail(what string) { dec.err = cmp.Or(dec.err, notUnderstood(what)) }

func notUnderstood(what string) error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "a node was sent part of a query, and does not understand %s", what).
		WithHint("Run the same version of Lacuna on every node.")
}

func (dec *decoder) function(name *function) builtin.Resolved {
	if name == nil {
		name = &function{}
	}
	f, ok := name.resolve()
	if !ok {
		dec.fail("the function " + name.Name)
	}
	return f
}

func (dec *decoder) node(s wireNode, input plan.Node) plan.Node {
	switch exprs := lists.Map(s.Exprs, dec.expr); {
	case s.Op == "filter" && len(exprs) == 1:
		return &plan.Filter{Input: input, Cond: exprs[0]}
	case s.Op == "project":
		return &plan.Project{Input: input, Output: s.Columns, Exprs: exprs}
	case s.Op == "aggregate":
		return &plan.Aggregate{Input: input, Keys: s.Columns, Calls: lists.Map(s.Calls, dec.aggregateCall)}
	case s.Op == "window":
		return &plan.Window{Input: input, Partition: s.Columns, Order: s.Order, Calls: lists.Map(s.Calls, dec.windowCall)}
	case s.Op == "over time":
		return &plan.OverTime{Input: input, Output: s.Columns, Piece: s.Piece, Conds: exprs, Keys: lists.Map(s.Keys, dec.expr), Calls: lists.Map(s.Calls, dec.aggregateCall)}
	case s.Op == "episodes" && len(s.Keys) == 1:
		return &plan.OverTime{Input: input, Output: s.Columns, Conds: exprs, Episodes: true, Peak: dec.expr(s.Keys[0])}
	case s.Op == "sort":
		return &plan.Sort{Input: input, Keys: s.Order}
	case s.Op == "limit" && len(exprs) == 2:
		return &plan.Limit{Input: input, Count: exprs[0], Offset: exprs[1], Ties: s.Order}
	case s.Op == "distinct on":
		return &plan.DistinctOn{Input: input, Keys: s.Columns}
	}
	dec.fail("the operator " + s.Op)
	return input
}

func (dec *decoder) aggregateCall(c call) plan.AggregateCall {
	return plan.AggregateCall{Output: c.Output, Func: dec.function(c.Function), Args: lists.Map(c.Args, dec.expr), Filter: dec.expr(c.Filter), Distinct: c.Distinct, OrderBy: c.Order}
}

func (dec *decoder) windowCall(c call) plan.WindowCall {
	f := c.Frame
	return plan.WindowCall{
		Output: c.Output, Func: dec.function(c.Function), Args: lists.Map(c.Args, dec.expr), Filter: dec.expr(c.Filter),
		Frame: plan.Frame{
			Unit: f.Unit, Exclude: f.Exclude,
			Start: plan.Edge{Kind: f.Start, Offset: dec.expr(f.StartOffset)}, End: plan.Edge{Kind: f.End, Offset: dec.expr(f.EndOffset)},
		},
	}
}
