package threeval

import (
	"cmp"
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// groups holds an aggregate's members with exact keys. It keeps its memory from run to run.
type groups struct {
	// members are in order of arrival, and keys has a row for each.
	members []nullsem.Row
	keys    *vector.Batch
	memory  *exec.Memory
	// absorbed has rows whose blame is yet to be added to the last member's, if absorbs.
	absorbed []nullsem.Row
	absorbs  bool

	// These are made by all. List is in order of first appearance, and values holds its keys.
	table  *exec.GroupTable
	list   []group
	values []nullsem.Value
}

type group struct {
	key     []nullsem.Value
	members []nullsem.Row
	done    bool
}

func newGroups(keys []plan.Column, memory *exec.Memory) groups {
	return groups{table: exec.NewGroupTable(plan.TypesOf(keys)), keys: exec.NewBatch(keys), memory: memory}
}

func (g *groups) reset() {
	g.table.Reset()
	g.keys.Reset()
	g.members, g.absorbed, g.list = g.members[:0], g.absorbed[:0], g.list[:0]
	g.memory.Release()
}

func (g *groups) add(key []types.Value, member *nullsem.Row) error {
	// Each channel with no schedule gives a row of unknown count, and a total over a fleet need not keep them all.
	if last := len(g.members) - 1; g.absorbs && last >= 0 && g.members[last].Absorbs(member) {
		if g.absorbed = append(g.absorbed, *member); len(g.absorbed) == mostAtOnce {
			g.settle()
		}
		return nil
	}
	g.settle()
	g.keys.AppendRow(key)
	g.members = append(doubling(g.members), *member)
	return g.memory.Grow(rowBytes(len(member.Values)))
}

func (g *groups) settle() {
	if len(g.absorbed) > 0 {
		last := &g.members[len(g.members)-1]
		last.Blame, g.absorbed = last.Blame.UnionAll(g.absorbed), g.absorbed[:0]
	}
}

// doubling makes room for one more row. Append would copy a long list five times over as it grows.
func doubling[T any](rows []T) []T {
	if len(rows) < cap(rows) {
		return rows
	}
	return slices.Grow(rows, len(rows)+1)
}

// all returns the groups. No member may be added after it, until the next run.
func (g *groups) all() []group {
	if len(g.list) > 0 || len(g.members) == 0 {
		return g.list
	}
	g.settle()
	places, members := g.table.Insert(g.keys), g.members
	// Gaps come by channel and time, so a group's members mostly lie together already.
	if !slices.IsSorted(places) {
		order := lists.Positions[int32](len(places))
		slices.SortFunc(order, func(a, b int32) int { return cmp.Or(cmp.Compare(places[a], places[b]), cmp.Compare(a, b)) })
		places, members = lists.Map(order, func(at int32) int32 { return places[at] }), lists.Map(order, func(at int32) nullsem.Row { return members[at] })
	}
	columns := g.table.Keys().Cols
	g.list, g.values = lists.Sized(g.list, g.table.Len()), lists.Sized(g.values, g.table.Len()*len(columns))
	for at, from := 0, 0; at < len(g.list); at++ {
		to := from + 1
		for to < len(places) && places[to] == places[from] {
			to++
		}
		key := slices.Clip(g.values[at*len(columns):][:len(columns)])
		for k, column := range columns {
			key[k] = nullsem.Exact(column.Value(at))
		}
		g.list[at], from = group{key: key, members: members[from:to:to]}, to
	}
	return g.list
}

// find returns the place in all of each row's group, or -1. The keys are a batch's first columns.
func (g *groups) find(batch *vector.Batch) []int32 {
	return g.table.Find(&vector.Batch{Cols: batch.Cols[:len(g.keys.Cols)], Len: batch.Len})
}
