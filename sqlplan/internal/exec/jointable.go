package exec

import (
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// JoinTable holds the hashed side of a join. Add rows, call Finish, and then
// probe it from any number of goroutines. With no keys, every pair matches.
type JoinTable struct {
	groups   *GroupTable
	nullSafe []bool
	rows     *vector.Batch
	bytes    int64
	// groupOf is each row's group, until Finish lists the rows of group g as
	// members[starts[g]:starts[g+1]].
	groupOf, starts, members []int32
}

// NewJoinTable returns an empty table for rows of the given columns.
func NewJoinTable(k physical.JoinKeys, columns []types.Type) *JoinTable {
	return &JoinTable{groups: NewGroupTable(TypesOfExprs(k.Right)), nullSafe: k.NullSafe, rows: vector.NewBatch(columns)}
}

// Add stores rows under the values of the Right keys. Rows are numbered from 0 as they are added.
func (t *JoinTable) Add(keys, rows *vector.Batch) {
	t.groupOf = append(t.groupOf, t.groups.Insert(keys)...)
	t.rows.AppendRange(rows, 0, rows.Len)
	t.bytes += BatchBytes(rows) + 12*int64(rows.Len) // groupOf, starts and members
}

// Finish readies the table for probing.
func (t *JoinTable) Finish() {
	starts := lists.Sized(t.starts, t.groups.Len()+2)
	clear(starts)
	for _, group := range t.groupOf {
		starts[group+2]++
	}
	for i := 2; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	t.members = lists.Sized(t.members, len(t.groupOf))
	for row, group := range t.groupOf {
		t.members[starts[group+1]] = int32(row)
		starts[group+1]++
	}
	t.starts = starts
}

// reset empties the table, and keeps its memory.
func (t *JoinTable) reset() {
	t.groups.Reset()
	t.rows.Reset()
	t.groupOf, t.bytes = t.groupOf[:0], 0
}

// MembersOf returns the rows with one of the distinct keys, in order.
func (t *JoinTable) MembersOf(group int32) []int32 {
	return t.members[t.starts[group]:t.starts[group+1]]
}

// Rows returns the rows that were added.
func (t *JoinTable) Rows() *vector.Batch { return t.rows }

// Keys returns the distinct keys.
func (t *JoinTable) Keys() *vector.Batch { return t.groups.Keys() }

// Bytes estimates the table's memory.
func (t *JoinTable) Bytes() int64 { return t.bytes + t.groups.Bytes() }

// NewProber returns a prober for one goroutine.
func (t *JoinTable) NewProber() *Prober { return &Prober{table: t, finder: t.groups.NewFinder()} }

// Prober finds the matches of rows in a JoinTable.
type Prober struct {
	table        *JoinTable
	finder       *GroupFinder
	probe, build []int32
}

// Groups returns the group that each row matches, or -1.
func (p *Prober) Groups(keys *vector.Batch) []int32 {
	groups := p.finder.Find(keys)
	for i, v := range keys.Cols {
		if p.table.nullSafe[i] {
			continue
		}
		for row, null := range v.Nulls {
			if null {
				groups[row] = -1
			}
		}
	}
	return groups
}

// Probe gives emit the matching pairs of a row of keys and a row of the table, in
// order and at most a batch at a time. Emit may overwrite the lists. If done is
// not nil, a row gets no more pairs once emit has marked it there.
func (p *Prober) Probe(keys *vector.Batch, done []bool, emit func(probe, build []int32) error) error {
	t := p.table
	p.probe, p.build = p.probe[:0], p.build[:0]
	for row, group := range p.Groups(keys) {
		if group < 0 || done != nil && done[row] {
			continue
		}
		for _, member := range t.MembersOf(group) {
			p.probe, p.build = append(p.probe, int32(row)), append(p.build, member)
			if len(p.probe) < vector.BatchRows {
				continue
			}
			if err := emit(p.probe, p.build); err != nil {
				return err
			}
			p.probe, p.build = p.probe[:0], p.build[:0]
			if done != nil && done[row] {
				break
			}
		}
	}
	if len(p.probe) == 0 {
		return nil
	}
	return emit(p.probe, p.build)
}
