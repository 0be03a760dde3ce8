package threeval

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// maxCompared is how many rows may be compared with every other. Past it, like ones are merged.
const maxCompared = 64

// ungroupedRows is an aggregate's members whose keys are not exact. In each world such a row joins
// the group that has its key, if one is listed. If none is, the first row with that key
// starts a group. So each of a world's groups is just one row.
type ungroupedRows struct {
	*aggregation
	rows  []nullsem.Row
	index *nullsem.KeyIndex
	// listed[i] is the condition that ungrouped row i has the key of a listed group.
	listed []nullsem.Matches
}

func (a *aggregation) newUngroupedRows() *ungroupedRows {
	s := &ungroupedRows{aggregation: a}
	for _, row := range a.ungrouped {
		row = row.Detach()
		// Only arguments can be a Series here, and a founder stands for any one slot.
		values := slices.Clone(row.Values)
		for i, v := range values {
			if v.IsSeries() {
				values[i] = v.Detached(v.Bounds())
			}
		}
		s.rows = append(s.rows, row.WithValues(values))
	}
	if len(s.rows) > maxCompared {
		s.rows = nullsem.MergeByBounds(s.rows)
	}
	if len(s.rows) > 4*maxCompared {
		s.rows = nullsem.MergeByKey(s.rows, a.keys)
	}
	nullsem.SortByBounds(s.rows)
	keys := lists.Map(s.rows, func(row nullsem.Row) []nullsem.Value { return row.Values[:a.keys] })
	s.index, s.listed = nullsem.IndexKeys(keys), make([]nullsem.Matches, len(s.rows))
	return s
}

// joining returns the ungrouped rows as members of the listed group with a key.
func (s *ungroupedRows) joining(key []nullsem.Value) []nullsem.Row {
	var members []nullsem.Row
	for _, i := range s.index.Find(key) {
		same := nullsem.AllSame(s.rows[i].Values[:s.keys], key)
		if member, ok := s.rows[i].Where(same); ok {
			members = append(members, member)
			s.listed[i].Add(nullsem.SureRow(nil), same)
		}
	}
	return members
}

func (s *ungroupedRows) emitOwnGroups(out *writer) error {
	for i := range s.rows {
		if row, ok := s.ownGroup(i); ok {
			if err := out.row(row); err != nil {
				return err
			}
		}
		if err := s.Err(); err != nil {
			return err
		}
	}
	return nil
}

// ownGroup returns the groups that the members of ungrouped row i may found.
func (s *ungroupedRows) ownGroup(i int) (nullsem.Row, bool) {
	own := s.rows[i]
	key := slices.Clone(own.Values[:s.keys])
	founder := own
	founder.Present, founder.Copies = nullsem.True, nullsem.Exactly(1)
	members, taken := []nullsem.Row{founder}, s.listed[i]
	if others := own.Copies.Minus(nullsem.Exactly(1)); others.Max > 0 {
		siblings := own
		siblings.Copies = nullsem.Count{Max: others.Max}
		members = append(members, siblings)
	}
	for _, j := range s.index.Find(key) {
		other := s.rows[j]
		if int(j) == i {
			continue
		}
		same := nullsem.AllSame(other.Values[:s.keys], key)
		if int(j) < i {
			taken.Add(other, same)
		} else if member, ok := other.Where(same); ok {
			members = append(members, member)
		}
	}
	isTaken, blame := taken.Result()
	founds, ok := own.Where(nullsem.Not(isTaken))
	if !ok {
		return founds, false
	}
	room := nullsem.Exactly(1)
	for k, v := range key {
		bounds := nullsem.Narrow(v, founds.Present)
		size := nullsem.Exactly(bounds.Size())
		if bounds.OrNull {
			size = size.Plus(nullsem.Exactly(1))
		}
		room = room.Times(size)
		if len(members) > 1 && !v.IsEstimated() {
			// An unknown that may equal another row's value is a candidate.
			key[k] = v.WithEstimate(types.Null)
		}
	}
	if room.Max > maxCompared {
		// A gap of unknown size stays one row.
		room.Max = nullsem.Unbounded
	}
	row := s.result(key, s.none, members, 0, false)
	row.Present, row.Generic, row.Blame = founds.Present, own.Generic, row.Blame.Union(blame).Union(own.Blame)
	return row.WithCopies(nullsem.Count{Min: min(1, own.Copies.Min), Max: min(own.Copies.Max, room.Max)})
}
