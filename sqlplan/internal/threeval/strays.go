package threeval

import (
	"cmp"
	"slices"

	"lacuna/internal/types"
	"lacuna/nullsem"
)

// Strays are compared with every group and with each other. Past this many, like ones are merged.
const maxStrays = 64

// strayRows is the members whose keys are not exact. In each world a stray joins
// the group that has its key, if one is listed. If none is, the first stray with
// that key founds a group. So each of a world's groups is just one row.
type strayRows struct {
	*aggregation
	rows  []nullsem.Row
	index *keyIndex
	// listed[i] is the condition that stray i has the key of a listed group.
	listed []matches
}

func (a *aggregation) newStrayRows() *strayRows {
	s := &strayRows{aggregation: a}
	for _, row := range a.strays {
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
	if len(s.rows) > maxStrays {
		s.rows = mergeRows(s.rows, boundsKey)
	}
	if len(s.rows) > 4*maxStrays {
		s.rows = mergeRows(s.rows, func(key []byte, row nullsem.Row) []byte {
			for _, v := range row.Values[:a.keys] {
				if key = append(key, byte(exactMask([]nullsem.Value{v}))); v.IsExact() {
					key = v.Shown().AppendKey(key)
				}
			}
			return key
		})
	}
	sortByBounds(s.rows)
	keys := make([][]nullsem.Value, len(s.rows))
	for i, row := range s.rows {
		keys[i] = row.Values[:a.keys]
	}
	s.index, s.listed = indexKeys(keys), make([]matches, len(s.rows))
	return s
}

// sortByBounds keeps which stray founds a group from depending on the order in which channels
// are read, which differs between a cluster and one server. Those that must exist come first.
func sortByBounds(rows []nullsem.Row) {
	if len(rows) < 2 {
		return
	}
	type ranked struct {
		row   nullsem.Row
		count nullsem.Count
		key   string
	}
	order := make([]ranked, len(rows))
	for i, row := range rows {
		order[i] = ranked{row, row.Count(), string(boundsKey(nil, row))}
	}
	slices.SortStableFunc(order, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.count.Min, a.count.Min), cmp.Compare(b.count.Max, a.count.Max), cmp.Compare(a.key, b.key))
	})
	for i := range order {
		rows[i] = order[i].row
	}
}

// boundsKey is the same for rows whose values have the same bounds.
func boundsKey(key []byte, row nullsem.Row) []byte {
	for _, v := range row.Values {
		key = nullsem.Narrow(v, row.Present).AppendKey(key)
	}
	return key
}

// mergeRows makes one row of those with the same key, with bounds that hold them all.
func mergeRows(rows []nullsem.Row, keyOf func([]byte, nullsem.Row) []byte) []nullsem.Row {
	var merged []nullsem.Row
	var hulls [][]nullsem.Bounds
	places := map[string]int{}
	for _, row := range rows {
		key := string(keyOf(nil, row))
		at, seen := places[key]
		if !seen {
			at, places[key] = len(merged), len(merged)
			merged = append(merged, nullsem.Row{Present: nullsem.True, Slots: 1, Generic: true})
			hulls = append(hulls, slices.Repeat([]nullsem.Bounds{{NoValue: true}}, len(row.Values)))
		}
		merged[at].Copies, merged[at].Blame = merged[at].Copies.Plus(row.Count()), merged[at].Blame.Union(row.Blame)
		for i, v := range row.Values {
			hulls[at][i] = hulls[at][i].Hull(nullsem.Narrow(v, row.Present))
		}
	}
	for at, hull := range hulls {
		for _, bounds := range hull {
			merged[at].Values = append(merged[at].Values, nullsem.Unknown(bounds))
		}
	}
	return merged
}

// joining returns the strays as members of the listed group with a key.
func (s *strayRows) joining(key []nullsem.Value) []nullsem.Row {
	var members []nullsem.Row
	for _, i := range s.index.find(key) {
		same := nullsem.AllSame(s.rows[i].Values[:s.keys], key)
		if member, ok := s.rows[i].Where(same); ok {
			members = append(members, member)
			s.listed[i].add(nullsem.SureRow(nil), same)
		}
	}
	return members
}

func (s *strayRows) emitOwnGroups(out *writer) error {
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

// ownGroup returns the groups that the members of stray i may found.
func (s *strayRows) ownGroup(i int) (nullsem.Row, bool) {
	stray := s.rows[i]
	key := slices.Clone(stray.Values[:s.keys])
	founder := stray
	founder.Present, founder.Copies = nullsem.True, nullsem.Exactly(1)
	members, taken := []nullsem.Row{founder}, s.listed[i]
	if others := stray.Copies.Minus(nullsem.Exactly(1)); others.Max > 0 {
		siblings := stray
		siblings.Copies = nullsem.Count{Max: others.Max}
		members = append(members, siblings)
	}
	for _, j := range s.index.find(key) {
		other := s.rows[j]
		if int(j) == i {
			continue
		}
		same := nullsem.AllSame(other.Values[:s.keys], key)
		if int(j) < i {
			taken.add(other, same)
		} else if member, ok := other.Where(same); ok {
			members = append(members, member)
		}
	}
	isTaken, blame := taken.result()
	founds, ok := stray.Where(nullsem.Not(isTaken))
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
	if room.Max > maxStrays {
		// A gap of unknown size stays one row.
		room.Max = nullsem.Unbounded
	}
	row := s.result(key, s.none, members, 0, false)
	row.Present, row.Generic, row.Blame = founds.Present, stray.Generic, row.Blame.Union(blame).Union(stray.Blame)
	return row.WithCopies(nullsem.Count{Min: min(1, stray.Copies.Min), Max: min(stray.Copies.Max, room.Max)})
}
