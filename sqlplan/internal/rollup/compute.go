package rollup

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/functions"
)

// bucketsAtOnce bounds the span of one computation, within what a history query divides a gap into.
const bucketsAtOnce = 4096

// work is some groups' buckets in one span.
type work struct {
	span
	groups []*Group
	// present and open are the window's, if the span reaches its end.
	present, open bool
}

// schedule divides into work the spans that each group needs. Groups that need the same are computed together.
func (r *Reader) schedule(groups []*Group, needs func(*Group) spans) (list []work) {
	places := map[span]int{}
	for _, g := range groups {
		for _, rest := range needs(g) {
			for !rest.isEmpty() && r.grid.err == nil {
				head := r.grid.head(rest, bucketsAtOnce)
				if _, seen := places[head]; !seen {
					places[head], list = len(list), append(list, work{span: head})
				}
				list[places[head]].groups, rest.from = append(list[places[head]].groups, g), head.until
			}
		}
	}
	return list
}

// compute runs the roll-up's query as a plain one, as a history query or as both, and appends the buckets to rows.
func (r *Reader) compute(w work, plain, bounded bool, rows *vector.Batch) error {
	var channels []archive.Channel
	for _, g := range w.groups {
		channels = append(channels, g.Members...)
	}
	slices.SortFunc(channels, func(a, b archive.Channel) int { return int(a.ID) - int(b.ID) })
	params := []types.Value{
		plan.RollupFrom: types.NewInt(w.from), plan.RollupUntil: types.NewInt(w.until),
		plan.RollupPresent: types.NewBool(w.present), plan.RollupOpen: types.NewBool(w.open),
		plan.RollupReadFrom: types.NewInt(w.from), plan.RollupReadUntil: types.NewInt(w.until),
	}
	places := map[string]int{}
	var row []types.Value
	var key []byte
	run := func(node plan.Node, state int64, take func(at int, results []types.Value) error) error {
		return r.RunAside(node, r.zoned, params, channels, func(batch *vector.Batch) error {
			for i := range batch.Len {
				row, key = batch.Row(i, row), key[:0]
				for _, v := range row[:r.State()] {
					key = v.AppendKey(key)
				}
				at, seen := places[string(key)]
				if !seen {
					at, places[string(key)] = rows.Len, rows.Len
					rows.AppendRow(r.emptyRow(row[:r.Time()], row[r.Time()].Int()))
				}
				rows.Cols[r.State()].Ints[at] |= state
				if err := take(at, row[r.State():]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if plain {
		err := run(r.Plans.Plain, Received, func(at int, results []types.Value) error {
			for value, v := range results {
				rows.Cols[r.Part(value, Plain)].Set(at, v)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if !bounded {
		return nil
	}
	return run(r.Plans.Bounded, Possible, func(at int, results []types.Value) error { return r.takeBounded(rows, at, results) })
}

func (r *Reader) takeBounded(rows *vector.Batch, at int, results []types.Value) error {
	if results[0].Int() != 0 {
		return sqlerr.Unsupported("a gap that cannot be divided among the buckets of %q", r.Relation.Name)
	}
	state := &rows.Cols[r.State()].Ints[at]
	if results[len(results)-1].Str() != "certain" {
		*state |= Perhaps
	}
	for value, declared := range r.Values {
		found := results[1+value*(parts-Estimate):]
		for part := Estimate; part < parts; part++ {
			rows.Cols[r.Part(value, part)].Set(at, found[part-Estimate])
		}
		if found[Flags-Estimate].Int()&functions.Inexact != 0 {
			*state |= Inexact
		} else {
			rows.Cols[r.Part(value, Estimate)].Set(at, found[Low-Estimate])
		}
		if declared.HistoryOnly {
			rows.Cols[r.Part(value, Plain)].Set(at, found[0])
		}
	}
	return nil
}
