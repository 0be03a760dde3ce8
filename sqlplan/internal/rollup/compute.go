package rollup

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/exec"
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

// silence returns the start of a span if that has no reading for too long to store, or else an empty one.
func (r *Reader) silence(g *Group, s span) (span, error) {
	if r.grid.count(s) <= longestSilence {
		return span{}, nil
	}
	for i, member := range g.Members {
		// The roll-up below may have buckets for readings that are gone.
		if r.Source != nil && g.outlines[i].Discarded >= s.from {
			return span{}, nil
		}
		next, found, err := r.snapshot.KnownAfter(r.Root, member.ID, -1, s.from)
		if err != nil {
			return span{}, err
		}
		if found {
			s.until = min(s.until, r.grid.floor(next.Time))
		}
	}
	if r.grid.count(s) <= longestSilence {
		return span{}, nil
	}
	return s, nil
}

// withReadings returns some spans without their long silences.
func (r *Reader) withReadings(g *Group, times spans) (heard spans, _ error) {
	for _, rest := range times {
		for !rest.isEmpty() && r.Err() == nil {
			part, err := r.silence(g, rest)
			if err != nil {
				return nil, err
			}
			if part.isEmpty() {
				part = r.grid.head(rest, bucketsAtOnce)
				heard = append(heard, part)
			}
			rest.from = part.until
		}
	}
	return heard.with(), r.Err()
}

// compute appends to rows the buckets of a plain query, of a history query or of both.
func (r *Reader) compute(w work, plain, bounded bool, rows *vector.Batch) error {
	var channels []archive.Channel
	for _, g := range w.groups {
		channels = append(channels, g.Members...)
	}
	slices.SortFunc(channels, func(a, b archive.Channel) int { return int(a.ID) - int(b.ID) })
	// The history query does for both, unless a reading lacks a value: only the plain one takes that as it is.
	once := plain && bounded && r.Plans.GivesPlain
	for i := 0; once && i < len(channels); i++ {
		summary, err := r.snapshot.Summarize(r.Root, channels[i].ID, w.from, w.until-1, r.Measures)
		if err != nil {
			return err
		}
		once = !slices.ContainsFunc(summary.Columns, func(c archive.Summary) bool { return c.Nulls > 0 })
	}
	params := []types.Value{
		plan.RollupFrom: types.NewInt(w.from), plan.RollupUntil: types.NewInt(w.until),
		plan.RollupPresent: types.NewBool(w.present), plan.RollupOpen: types.NewBool(w.open),
		plan.RollupReadFrom: types.NewInt(w.from), plan.RollupReadUntil: types.NewInt(w.until), plan.RollupWantsPlain: types.NewBool(once),
	}
	start := rows.Len
	if bounded {
		err := r.RunAside(r.Plans.Bounded, r.zoned, params, channels, func(batch *vector.Batch) error { return r.takeBounded(rows, batch, once) })
		if err != nil {
			return err
		}
	}
	if !plain || once {
		return nil
	}
	return r.RunAside(r.Plans.Plain, r.zoned, params, channels, r.plainTaker(rows, start))
}

// plainTaker returns a sink for the plain query, whose buckets may be among the rows from start on.
func (r *Reader) plainTaker(rows *vector.Batch, start int) exec.Sink {
	var key []byte
	placeOf := func(batch *vector.Batch, i int) []byte {
		key = key[:0]
		for _, column := range batch.Cols[:r.State()] {
			key = column.Value(i).AppendKey(key)
		}
		return key
	}
	places := make(map[string]int, rows.Len-start)
	for at := start; at < rows.Len; at++ {
		places[string(placeOf(rows, at))] = at
	}
	var row []types.Value
	return func(batch *vector.Batch) error {
		for i := range batch.Len {
			row = batch.Row(i, row)
			at, seen := places[string(placeOf(batch, i))]
			if !seen {
				at = rows.Len
				rows.AppendRow(r.emptyRow(row[:r.Time()], row[r.Time()].Int()))
			}
			rows.Cols[r.State()].Ints[at] |= Received
			for value, v := range row[r.State():] {
				if !r.Values[value].HistoryOnly {
					rows.Cols[r.Part(value, Plain)].Set(at, v)
				}
			}
		}
		return nil
	}
}

// takeBounded appends a batch of the history query, a column at a time. If it hasPlain, that too.
func (r *Reader) takeBounded(rows, batch *vector.Batch, hasPlain bool) error {
	const bounded = parts - Estimate
	values, rest := batch.Cols[r.State():], batch.Cols[r.State()+bounded*len(r.Values):]
	timeFlags, whole, plain, classes := rest[0], rest[1], rest[2:], rest[len(rest)-1]
	if slices.ContainsFunc(timeFlags.Ints, func(flags int64) bool { return flags != 0 }) {
		return sqlerr.Unsupported("a gap that cannot be divided among the buckets of %q", r.Relation.Name)
	}
	sources := make([]*vector.Vector, len(rows.Cols))
	copy(sources, batch.Cols[:r.State()])
	for value, declared := range r.Values {
		copy(sources[r.Part(value, Estimate):], values[bounded*value:][:bounded])
		if declared.HistoryOnly {
			sources[r.Part(value, Plain)] = values[bounded*value]
		} else if hasPlain {
			sources[r.Part(value, Plain)] = plain[value]
		}
	}
	for c, column := range rows.Cols {
		if sources[c] != nil {
			column.AppendRange(sources[c], 0, batch.Len)
			continue
		}
		for range batch.Len {
			column.Append(types.Null)
		}
	}
	for i := range batch.Len {
		at, state, received := rows.Len+i, int64(Possible), int64(0)
		if hasPlain && whole.Ints[i] > 0 {
			state, received = state|Received, whole.Ints[i]
		}
		if classes.Strings[i] != "certain" {
			state |= Perhaps
		}
		if least := rows.Cols[r.tally(Low)]; !whole.IsNull(i) && whole.Ints[i] < least.Value(at).Int() {
			least.Set(at, whole.Value(i))
			rows.Cols[r.tally(Flags)].Ints[at] |= functions.Inexact
		}
		for value := range r.Values {
			if rows.Cols[r.Part(value, Flags)].Ints[at]&functions.Inexact != 0 {
				state |= Inexact
			} else {
				rows.Cols[r.Part(value, Estimate)].Set(at, rows.Cols[r.Part(value, Low)].Value(at))
			}
		}
		rows.Cols[r.tally(Plain)].Set(at, types.NewInt(received))
		rows.Cols[r.State()].Set(at, types.NewInt(state))
	}
	rows.Len += batch.Len
	return nil
}
