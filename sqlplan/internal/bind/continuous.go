package bind

import (
	"slices"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

const maxRange = 200 * 366 * 24 * time.Hour

// Windows holds the [RANGE] and [ROWS] windows of a plan's scans.
type Windows map[*plan.Scan]catalog.Window

// Continuous is the Rows of a scan of a continuous query. Its plans have the scan's columns.
type Continuous struct {
	// Virtual gives the current answer, which is Definition's under Windows.
	plan.Virtual
	Definition plan.Node
	Windows    Windows
	// Published gives every row that the query has ever had, from its sources, and so has
	// their gaps. It is nil if the query publishes no stream.
	Published plan.Node
}

// isContinuous reports whether the query is to be kept up to date row by row.
func (b *binder) isContinuous() bool { return b.options.Windows != nil && !b.inHistory }

// NotPublished is the error for reading as a stream a continuous query that is not one.
func NotPublished(query *catalog.Relation) *sqlerr.Error {
	return sqlerr.Unsupported("reading continuous query %q as a stream", query.Name).
		WithDetail("Only a query that just filters, projects and joins, with no ROWS window, publishes its rows.")
}

// Stored binds the query of a view.
func Stored(view *catalog.Relation, options Options) (*Statement, error) {
	b := newBinder(options)
	result := b.view(&ast.TableRef{}, view)
	if b.err != nil {
		b.err.Offset = 0
		return nil, b.err
	}
	return &Statement{Facts: b.facts, Plan: keep(result.node, planColumns(result.columns))}, nil
}

// continuous binds the use of a continuous query, with the window written on it, if any.
func (b *binder) continuous(syntax *ast.TableRef, stored *catalog.Relation, answer plan.Virtual) relation {
	rows := &Continuous{Virtual: answer, Windows: Windows{}}
	outer := b.options.Windows
	b.options.Windows = rows.Windows
	defined := b.view(syntax, stored)
	b.options.Windows = outer
	if b.err != nil {
		return noRelation()
	}
	scan, columns := b.scan(stored)
	as := func(node plan.Node) plan.Node {
		return &plan.Project{Input: node, Output: scan.Output, Exprs: lists.Map(defined.columns, func(c column) plan.Expr { return c.Ref() })}
	}
	rows.Definition = as(defined.node)
	published := publisher{windows: rows.Windows}
	if node := published.expose(defined.node); !published.refused {
		rows.Published = as(b.together(node, published.scans, rows.Windows))
	}
	switch {
	case syntax.Window != nil:
		window := b.windowOf(syntax.Window)
		if rows.Published == nil {
			b.fail(syntax.Window, NotPublished(stored))
		} else if window.Rows > 0 {
			b.fail(syntax.Window, sqlerr.Unsupported("a ROWS window on a continuous query").WithHint("Use RANGE."))
		}
		if b.err != nil {
			return noRelation()
		}
		for _, source := range published.scans {
			outer[source] = window
		}
		return relation{node: rows.Published, columns: columns}
	case stored.Continuous.Stateless && rows.Published != nil:
		return relation{node: rows.Published, columns: columns}
	}
	return relation{node: &plan.VirtualScan{Relation: stored, Rows: rows, Output: scan.Output, Source: scan.Source, Guard: plan.Guards(defined.node)}, columns: columns}
}

// publisher finds the streams under a continuous query.
type publisher struct {
	windows Windows
	scans   []*plan.Scan
	refused bool
}

// expose returns the plan with the time of each of its streams among its columns.
func (p *publisher) expose(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *plan.Scan:
		if n.Relation.Stream != nil {
			p.scans, p.refused = append(p.scans, n), p.refused || p.windows[n].Rows > 0
		}
		return n
	case *plan.VirtualScan:
		if inner, ok := n.Rows.(*Continuous); ok && inner.Published != nil {
			return p.expose(inner.Published)
		}
	case *plan.Filter, *plan.Join:
		return plan.MapInputs(n, p.expose)
	case *plan.Project:
		first := len(p.scans)
		wider := &plan.Project{Input: p.expose(n.Input), Output: slices.Clone(n.Output), Exprs: slices.Clone(n.Exprs)}
		for _, scan := range p.scans[first:] {
			if at := timeOf(scan); plan.Position(wider.Output, at.ID) < 0 {
				wider.Output, wider.Exprs = append(wider.Output, at), append(wider.Exprs, at.Ref())
			}
		}
		return wider
	}
	p.refused = true
	return node
}

func timeOf(scan *plan.Scan) plan.Column {
	return scan.Output[slices.Index(scan.Source, scan.Relation.Stream.Time)]
}

// together keeps the rows whose readings were ever inside their windows at one time: none
// is as much as its range older than another.
func (b *binder) together(node plan.Node, scans []*plan.Scan, windows Windows) plan.Node {
	for _, older := range scans {
		for _, newer := range scans {
			if older == newer || windows[older].Range == 0 {
				continue
			}
			at := timeOf(older)
			plus, err := builtin.ResolveOperator("+", []types.Type{at.Type, types.Interval})
			if err != nil {
				b.fail(nil, err)
				return node
			}
			length := &plan.Const{Value: types.NewObject(types.Duration{Micros: windows[older].Range.Microseconds()}), Of: types.Interval}
			leaves := &plan.Call{Func: plus, Args: []plan.Expr{at.Ref(), length}}
			node = &plan.Filter{Input: node, Cond: &plan.Compare{Op: plan.Lt, Left: timeOf(newer).Ref(), Right: leaves}}
		}
	}
	return node
}

func (b *binder) streamWindow(syntax *ast.StreamWindow, name ast.Name, node plan.Node) {
	window := b.windowOf(syntax)
	switch scan, ok := node.(*plan.Scan); {
	case b.err != nil:
	case !ok || scan.Relation.Stream == nil:
		b.failf(syntax, sqlerr.WrongObjectType, `"%s" is not a stream`, name)
	default:
		b.options.Windows[scan] = window
	}
}

func (b *binder) windowOf(syntax *ast.StreamWindow) (window catalog.Window) {
	if b.options.Windows == nil {
		b.fail(syntax, sqlerr.New(sqlerr.FeatureNotSupported, "[RANGE] and [ROWS] windows are allowed only in a continuous query").
			WithHint("To ask once about recent readings, end the SELECT with a clause such as WITH HISTORY '10 min'."))
		return window
	}
	if syntax.Rows != nil {
		if window.Rows = b.windowSize(syntax, b.windowTerm(syntax.Rows, types.Int8, "ROWS")).Int(); window.Rows <= 0 {
			b.failf(syntax, sqlerr.InvalidParameterValue, "ROWS must be positive")
		}
		return window
	}
	length, _ := b.windowSize(syntax, b.windowTerm(syntax.Range, types.Interval, "RANGE")).Object().(types.Duration)
	micros, fits := length.ApproximateMicros()
	switch {
	case length.Months != 0:
		b.fail(syntax, sqlerr.Unsupported("a RANGE in months or years").WithHint("Their length varies. Use days."))
	case !fits || micros <= 0 || micros > maxRange.Microseconds():
		b.failf(syntax, sqlerr.InvalidParameterValue, "RANGE must be positive, and at most 200 years")
	}
	return catalog.Window{Range: time.Duration(micros) * time.Microsecond}
}

func (b *binder) windowSize(at ast.Node, size plan.Expr) types.Value {
	varies := func(e plan.Expr) bool {
		_, constant := e.(*plan.Const)
		call, ok := e.(*plan.Call)
		return !constant && (!ok || call.Func.Volatility != builtin.Immutable)
	}
	if b.err == nil && plan.Holds(size, varies) {
		b.fail(at, sqlerr.Unsupported("a window whose size is not a constant"))
	}
	if b.err != nil {
		return types.Null
	}
	value, err := eval.Value(size, &eval.Scope{Env: b.env})
	if err != nil {
		b.fail(at, err)
	}
	return value
}
