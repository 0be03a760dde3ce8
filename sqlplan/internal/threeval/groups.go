package threeval

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// groups holds an aggregate's members with exact keys. It keeps its memory from run to run.
type groups struct {
	table *exec.GroupTable
	one   *vector.Batch
	// list is in order of first appearance.
	list   []group
	memory *exec.Memory
}

type group struct {
	key     []nullsem.Value
	members []nullsem.Row
	done    bool
}

func newGroups(keys []plan.Column, memory *exec.Memory) groups {
	return groups{table: exec.NewGroupTable(plan.TypesOf(keys)), one: exec.NewBatch(keys), memory: memory}
}

func (g *groups) reset() {
	g.table.Reset()
	g.list = g.list[:0]
	g.memory.Release()
}

func (g *groups) add(key []types.Value, member nullsem.Row) error {
	g.one.Reset()
	g.one.AppendRow(key)
	at := int(g.table.Insert(g.one)[0])
	if at == len(g.list) {
		g.list = slices.Grow(g.list, 1)[:at+1]
		fresh := &g.list[at]
		fresh.key, fresh.members, fresh.done = fresh.key[:0], fresh.members[:0], false
		for _, v := range key {
			fresh.key = append(fresh.key, nullsem.Exact(v))
		}
	}
	g.list[at].members = append(g.list[at].members, member)
	return g.memory.Grow(rowBytes(len(member.Values)))
}

// find returns the place in list of each row's group, or -1. The keys are a batch's first columns.
func (g *groups) find(batch *vector.Batch) []int32 {
	return g.table.Find(&vector.Batch{Cols: batch.Cols[:len(g.one.Cols)], Len: batch.Len})
}
