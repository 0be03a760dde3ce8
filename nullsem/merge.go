package nullsem

import (
	"cmp"
	"slices"
)

// SortByBounds puts rows in an order that does not depend on the one in which their channels were
// read, which differs between a cluster and one server. Those that must exist come first.
func SortByBounds(rows []Row) {
	if len(rows) < 2 {
		return
	}
	type ranked struct {
		row   Row
		count Count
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
func boundsKey(key []byte, row Row) []byte {
	for _, v := range row.Values {
		key = Narrow(v, row.Present).AppendKey(key)
	}
	return key
}

// MergeByBounds makes one row of those whose values have the same bounds.
func MergeByBounds(rows []Row) []Row { return mergeRows(rows, boundsKey) }

// MergeByKey makes one row of those that are exact, and equal, in the same of their first n values.
func MergeByKey(rows []Row, n int) []Row {
	return mergeRows(rows, func(key []byte, row Row) []byte {
		for i, v := range row.Values[:n] {
			if key = append(key, byte(exactMask(row.Values[i:i+1]))); v.IsExact() {
				key = v.shown.AppendKey(key)
			}
		}
		return key
	})
}

// mergeRows makes one row of those with the same key, with bounds that hold them all.
func mergeRows(rows []Row, keyOf func([]byte, Row) []byte) []Row {
	var merged []Row
	var hulls [][]Bounds
	places := map[string]int{}
	for _, row := range rows {
		key := string(keyOf(nil, row))
		at, seen := places[key]
		if !seen {
			at, places[key] = len(merged), len(merged)
			merged = append(merged, Row{Present: True, Slots: 1, Generic: true})
			hulls = append(hulls, slices.Repeat([]Bounds{{NoValue: true}}, len(row.Values)))
		}
		merged[at].Copies, merged[at].Blame = merged[at].Copies.Plus(row.Count()), merged[at].Blame.Union(row.Blame)
		for i, v := range row.Values {
			hulls[at][i] = hulls[at][i].Hull(Narrow(v, row.Present))
		}
	}
	for at, hull := range hulls {
		for _, bounds := range hull {
			merged[at].Values = append(merged[at].Values, Unknown(bounds))
		}
	}
	return merged
}
