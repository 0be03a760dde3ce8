package graph

import (
	"maps"
	"math/bits"
	"reflect"
	"slices"
	"strconv"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

const maxInputs = 32

// class is a set of expressions that the query equates: at most one of each input.
type class map[int]plan.Expr

type compiler struct {
	*Query
	scans   []*plan.Scan
	inputOf map[plan.ColumnID]int
	filters [][]plan.Expr
	classes []class
	// keys lists the classes of each join key.
	keys [][]int
}

// Compile returns the query that a plan computes under its windows, in a time zone.
func Compile(root plan.Node, windows sqlplan.Windows, zone string) (*Query, error) {
	f := &flattener{windows: maps.Clone(windows), zone: zone, meaning: map[plan.ColumnID]plan.Expr{}}
	f.node(root, false)
	output := lists.Map(plan.Refs(root.Columns()), f.expr)
	if f.err != nil {
		return nil, f.err
	}
	if len(f.scans) > maxInputs {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a continuous query can join at most %d relations", maxInputs)
	}
	c := &compiler{Query: &Query{Row: output, Grouping: f.grouping}, scans: f.scans, inputOf: map[plan.ColumnID]int{}}
	if c.Grouping != nil {
		c.Row, c.Grouping.Output, c.Grouping.Having = f.row, output, conjunction(f.having)
	}
	c.addInputs(f.windows)
	if err := c.checkClocks(); err != nil {
		return nil, err
	}
	c.placeConditions(f.conditions)
	c.connect()
	c.chooseColumns()
	return c.Query, nil
}

func (c *compiler) addInputs(windows sqlplan.Windows) {
	uses := map[string]int{}
	for i, scan := range c.scans {
		in := &Input{Name: scan.Relation.Name, Relation: scan.Relation, Window: windows[scan]}
		if uses[in.Name]++; uses[in.Name] > 1 {
			in.Name += "_" + strconv.Itoa(uses[in.Name])
		}
		for _, column := range scan.Output {
			c.inputOf[column.ID] = i
		}
		if in.IsStream() {
			in.Stored = []plan.Expr{scan.ColumnOf(in.Relation.Stream.Time).Ref()}
		}
		if in.Rows > 0 {
			c.Pinned = "a ROWS window needs the partners of each tuple that leaves it"
		}
		c.Inputs, c.filters = append(c.Inputs, in), append(c.filters, nil)
	}
}

// checkClocks refuses a RANGE over streams whose times are on different clocks: it ends at
// the newest time of any of them.
func (c *compiler) checkClocks() error {
	streams := slices.DeleteFunc(slices.Clone(c.Inputs), func(in *Input) bool { return !in.IsStream() })
	if !slices.ContainsFunc(streams, func(in *Input) bool { return in.Range > 0 }) {
		return nil
	}
	for _, in := range streams[1:] {
		if first, zone := streams[0].Relation.StoredZone(), in.Relation.StoredZone(); first.String() != zone.String() {
			return sqlerr.Unsupported("a RANGE window over streams whose times are in different zones").
				WithDetail("The times of %q are in %s, and those of %q in %s.", streams[0].Relation.Name, first, in.Relation.Name, zone).
				WithHint("Give the streams time columns of type timestamptz, or one zone.")
		}
	}
	return nil
}

// soleInput returns the input that an expression reads, 0 if it reads none, and how many it reads.
func (c *compiler) soleInput(e plan.Expr) (input, count int) {
	var set uint64
	for id := range plan.FreeColumns(e) {
		set |= 1 << c.inputOf[id]
	}
	return bits.TrailingZeros64(set) % 64, bits.OnesCount64(set)
}

func (c *compiler) placeConditions(conditions []plan.Expr) {
	var residual []plan.Expr
	for _, condition := range conditions {
		if input, count := c.soleInput(condition); count <= 1 {
			c.filters[input] = append(c.filters[input], condition)
		} else if compare, ok := condition.(*plan.Compare); !ok || compare.Op != plan.Eq || !c.equate(compare.Left, compare.Right) {
			residual = append(residual, condition)
		}
	}
	c.Residual = conjunction(residual)
}

// equate puts two expressions in one class, if each reads one input.
func (c *compiler) equate(left, right plan.Expr) bool {
	_, leftCount := c.soleInput(left)
	if _, rightCount := c.soleInput(right); leftCount != 1 || rightCount != 1 {
		return false
	}
	into, from := c.classOf(left), c.classOf(right)
	if into == from {
		return true
	}
	for _, input := range slices.Sorted(maps.Keys(c.classes[from])) {
		if member, other := c.classes[from][input], c.classes[into][input]; other != nil {
			c.filters[input] = append(c.filters[input], &plan.Compare{Op: plan.Eq, Left: other, Right: member})
		} else {
			c.classes[into][input] = member
		}
	}
	c.classes = slices.Delete(c.classes, from, from+1)
	return true
}

func (c *compiler) classOf(e plan.Expr) int {
	input, _ := c.soleInput(e)
	if i := slices.IndexFunc(c.classes, func(k class) bool { return same(k[input], e) }); i >= 0 {
		return i
	}
	c.classes = append(c.classes, class{input: e})
	return len(c.classes) - 1
}

// shared lists the classes that an input has in common with any of some others.
func (c *compiler) shared(input int, others ...int) (classes []int) {
	for i, members := range c.classes {
		if members[input] != nil && slices.ContainsFunc(others, func(other int) bool { return members[other] != nil }) {
			classes = append(classes, i)
		}
	}
	return classes
}

// connect finds the edges, and each input's steps.
func (c *compiler) connect() {
	for holder := range c.Inputs {
		for partner := range c.Inputs {
			if classes := c.shared(holder, partner); holder != partner && len(classes) > 0 {
				c.Edges = append(c.Edges, Edge{
					Holder: holder, Partner: partner, HolderIndex: c.index(holder, classes), PartnerIndex: c.index(partner, classes),
					ManyOne: c.isUnique(partner, classes), Ordered: c.orderedColumn(partner, classes),
				})
			}
		}
	}
	for origin, in := range c.Inputs {
		for joined := []int{origin}; len(joined) < len(c.Inputs); {
			step := c.nextStep(joined)
			in.Steps, joined = append(in.Steps, step), append(joined, step.Input)
		}
	}
	c.Keys = len(c.keys)
}

// nextStep prefers a many-one join, which adds no rows, and then the longest key.
func (c *compiler) nextStep(joined []int) Step {
	next, best := -1, -1
	for input := range c.Inputs {
		classes := c.shared(input, joined...)
		merit := len(classes)
		if c.isUnique(input, classes) {
			merit += len(c.classes)
		}
		if merit > best && !slices.Contains(joined, input) {
			next, best = input, merit
		}
	}
	classes := c.shared(next, joined...)
	if len(classes) == 0 {
		c.Pinned = "some inputs are not joined by an equality"
	}
	step := Step{Input: next, Index: c.index(next, classes)}
	for _, i := range classes {
		from := joined[slices.IndexFunc(joined, func(input int) bool { return c.classes[i][input] != nil })]
		step.From = append(step.From, Place{from, c.store(from, c.classes[i][from])})
	}
	return step
}

func (c *compiler) index(input int, classes []int) int {
	key := slices.IndexFunc(c.keys, func(other []int) bool { return slices.Equal(other, classes) })
	if key < 0 {
		key, c.keys = len(c.keys), append(c.keys, classes)
	}
	in := c.Inputs[input]
	if i := slices.IndexFunc(in.Indexes, func(index Index) bool { return index.Key == key }); i >= 0 {
		return i
	}
	index := Index{Key: key, Columns: lists.Map(classes, func(i int) int { return c.store(input, c.classes[i][input]) })}
	in.Indexes = append(in.Indexes, index)
	return len(in.Indexes) - 1
}

func (c *compiler) store(input int, e plan.Expr) int {
	in := c.Inputs[input]
	if i := indexOf(in.Stored, e); i >= 0 {
		return i
	}
	in.Stored = append(in.Stored, e)
	return len(in.Stored) - 1
}

func (c *compiler) isUnique(input int, classes []int) bool {
	scan := c.scans[input]
	var columns []int
	for _, i := range classes {
		if ref, ok := c.classes[i][input].(*plan.Ref); ok {
			columns = append(columns, scan.Source[plan.Position(scan.Output, ref.Column.ID)])
		}
	}
	for _, index := range scan.Relation.Indexes {
		if index.Unique && !slices.ContainsFunc(index.Columns, func(column int) bool { return !slices.Contains(columns, column) }) {
			return true
		}
	}
	return false
}

// orderedColumn prefers the stream's time, and then the last integer or time of the key.
func (c *compiler) orderedColumn(input int, classes []int) int {
	in, ordered := c.Inputs[input], -1
	for place, i := range classes {
		switch member := c.classes[i][input]; {
		case !in.IsStream():
		case same(member, in.Stored[0]):
			return place
		case member.Type().Rep() == types.RepInt:
			ordered = place
		}
	}
	return ordered
}

// chooseColumns eliminates the columns that nothing reads.
func (c *compiler) chooseColumns() {
	needed := freeColumns(append(slices.Clone(c.Row), c.Residual))
	for _, id := range slices.Sorted(maps.Keys(needed)) {
		input := c.inputOf[id]
		c.Joined, c.Origins = append(c.Joined, needed[id]), append(c.Origins, Place{input, c.store(input, needed[id].Ref())})
	}
	for i, in := range c.Inputs {
		// A NULL key equals nothing.
		for _, members := range c.classes {
			if key := members[i]; key != nil {
				c.filters[i] = append(c.filters[i], &plan.Not{Arg: &plan.IsNull{Arg: key}})
			}
		}
		in.Filter = conjunction(c.filters[i])
		read, scan := freeColumns(append(slices.Clone(in.Stored), in.Filter)), c.scans[i]
		for place, column := range scan.Output {
			at := len(in.Columns)
			if in.IsStream() && scan.Source[place] == in.Relation.Stream.Time {
				at = 0
			}
			// All of a reading's columns decide its place among those of the same time.
			if read.Has(column.ID) || in.Rows > 0 {
				in.Columns, in.Source = slices.Insert(in.Columns, at, column), slices.Insert(in.Source, at, scan.Source[place])
			}
		}
	}
}

func freeColumns(exprs []plan.Expr) plan.ColumnSet {
	return plan.FreeColumns(&plan.And{Terms: slices.DeleteFunc(exprs, func(e plan.Expr) bool { return e == nil })})
}

func same(a, b plan.Expr) bool {
	left, leftIsRef := a.(*plan.Ref)
	if right, ok := b.(*plan.Ref); ok && leftIsRef {
		return left.Column.ID == right.Column.ID
	}
	return reflect.DeepEqual(a, b)
}

func indexOf(list []plan.Expr, e plan.Expr) int {
	return slices.IndexFunc(list, func(other plan.Expr) bool { return same(other, e) })
}

// conjunction is nil for no terms.
func conjunction(terms []plan.Expr) plan.Expr {
	if len(terms) == 0 {
		return nil
	}
	return plan.AllOf(terms)
}
