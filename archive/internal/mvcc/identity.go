package mvcc

import (
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Rows have the same identity if they are of one channel and
//
//   - with a sequence, have the same number and lie within the repeat window of each
//     other, or of a chain of such rows, unless the counter has restarted between them;
//   - else with a primary key, have the same time;
//   - else are the same in every column.
//
// A reading remembers when its last resend came. Without that, whether the third of a
// chain counted as a resend would depend on the order of arrival.

// arrival is rows on their way into one channel.
type arrival struct {
	*streamWrite
	state  *ChannelState
	stored series.Series
	rows   series.Rows
	// timeline has the channel's declared periods, if the stream has a sequence.
	timeline *schedule.Timeline
	// settled marks the rows that met another of their identity; it is nil if none did.
	// What such meetings change is in removed and merged.
	settled         []bool
	removed, merged *vector.Batch
}

func (w *streamWrite) newArrival(id archive.ChannelID, state *ChannelState, stored series.Series, rows series.Rows) (a arrival, err error) {
	a = arrival{streamWrite: w, state: state, stored: stored, rows: rows}
	if w.def.Layout.Numbered {
		a.timeline, err = w.env.timeline(w.def, id)
	}
	return a, err
}

// insertInto adds rows, which are in order, to a channel.
func (w *streamWrite) insertInto(id archive.ChannelID, rows series.Rows) error {
	if rows.Len() == 0 {
		return nil
	}
	a, err := w.newArrival(id, w.channel(id), w.draft.Rows(uint32(id)), rows)
	if err != nil {
		return err
	}
	if w.def.Layout.Numbered {
		err = a.meetByNumber()
	} else {
		err = a.meetByTime()
	}
	if err != nil {
		return err
	}
	removed, added := a.changes()
	if added.Len() == 0 {
		return nil
	}
	return w.draft.change(w.worker, uint32(id), removed, added, a.stateAfter(added))
}

func (a *arrival) meetByTime() error {
	times := a.rows.Keys()
	if a.stored.EndsBefore(times[0]) && ascending(times) {
		return nil
	}
	var group []int
	for i := 0; i < len(times); i += len(group) {
		group = append(group[:0], a.rows.From+i)
		for i+len(group) < len(times) && times[i+len(group)] == times[i] {
			group = append(group, a.rows.From+i+len(group))
		}
		found, err := a.worker.Find(a.stored, times[i], times[i])
		switch {
		case err != nil:
			return err
		case found.Len()+len(group) == 1:
		case a.def.Stream.Keyed:
			a.settle(boxRows(found), group)
		default:
			a.dropRepeats(found, group)
		}
	}
	return nil
}

func boxRows(rows series.Rows) [][]types.Value {
	boxed := make([][]types.Value, rows.Len())
	for i := range boxed {
		boxed[i] = BoxRow(rows.Batch, rows.From+i)
	}
	return boxed
}

func BoxRow(batch *vector.Batch, row int) []types.Value {
	return batch.Row(row, make([]types.Value, 0, len(batch.Cols)))
}

func (a *arrival) markSettled(row int) {
	if a.settled == nil {
		a.settled, a.removed, a.merged = make([]bool, a.rows.Len()), a.def.newRows(), a.def.newRows()
	}
	a.settled[row-a.rows.From] = true
}

// dropRepeats settles rows of one time whose identity is the whole row.
func (a *arrival) dropRepeats(found series.Rows, group []int) {
	seen := map[string]bool{}
	for _, row := range boxRows(found) {
		seen[string(AppendKey(nil, row))] = true
	}
	for _, row := range group {
		key := string(AppendKey(nil, BoxRow(a.rows.Batch, row)))
		if seen[key] {
			a.markSettled(row)
			a.Set(a.origin(row), archive.Repeated)
		}
		seen[key] = true
	}
}

// settle makes one reading of the stored readings and the new rows, in the order written,
// that share an identity. Several are stored only if a new row links their chains.
func (a *arrival) settle(stored [][]types.Value, group []int) {
	var current []types.Value
	if len(stored) > 0 {
		current = slices.Clone(stored[0])
	}
	unlinked := stored[min(1, len(stored)):]
	changed := false
	for _, i := range group {
		a.markSettled(i)
		row := BoxRow(a.rows.Batch, i)
		if current == nil {
			current, changed = row, true
			continue
		}
		other := current
		if at := slices.IndexFunc(unlinked, func(s []types.Value) bool { return a.difference(s, row) >= 0 }); at >= 0 {
			other = unlinked[at]
		}
		switch place := a.difference(other, row); {
		case place < 0:
			a.Set(a.origin(i), archive.Repeated)
		case a.Conflict == archive.ConflictIgnore:
			a.Set(a.origin(i), archive.Ignored)
			continue
		case a.Conflict == archive.ConflictError:
			a.Refuse(a.origin(i), func() *sqlerr.Error { return a.conflictError(i, other, place) })
			continue
		default:
			a.Set(a.origin(i), archive.Replaced)
			overwrite(current[a.def.firstMeasure:], row[a.def.firstMeasure:], a.Conflict)
			changed = true
		}
		if a.def.Layout.Numbered {
			for _, linked := range unlinked {
				widen(current, linked)
			}
			changed = widen(current, row) || changed || len(unlinked) > 0
			unlinked = nil
		}
	}
	if changed {
		for _, old := range stored {
			a.removed.AppendRow(old)
		}
		a.merged.AppendRow(current)
	}
}

// difference returns the first measure in which a new row contradicts a reading, or -1.
func (a *arrival) difference(reading, row []types.Value) int {
	for place := a.def.firstMeasure; place < len(row); place++ {
		if types.Compare(reading[place], row[place]) != 0 && (a.Conflict != archive.ConflictMerge || !row[place].IsNull()) {
			return place
		}
	}
	return -1
}

func overwrite(values, with []types.Value, conflict archive.Conflict) {
	for i, value := range with {
		if conflict != archive.ConflictMerge || !value.IsNull() {
			values[i] = value
		}
	}
}

// widen gives a reading the earlier time and the later resend of itself and another.
func widen(reading, other []types.Value) (changed bool) {
	t, resend := reading[timeColumn].Int(), reading[resendColumn].Int()
	first := min(t, other[timeColumn].Int())
	last := max(t+resend, other[timeColumn].Int()+other[resendColumn].Int())
	reading[timeColumn], reading[resendColumn] = types.NewInt(first), types.NewInt(last-first)
	return last-first != resend
}

func (a *arrival) conflictError(row int, other []types.Value, place int) *sqlerr.Error {
	relation, stream := a.def.Relation, a.def.Stream
	identity := append(slices.Clone(stream.Key), stream.Time)
	if stream.Sequence >= 0 {
		identity[len(identity)-1] = stream.Sequence
	}
	constraint := relation.Name + "_pkey"
	if i := slices.IndexFunc(relation.Indexes, func(index catalog.Index) bool { return index.Primary }); i >= 0 {
		constraint = relation.Indexes[i].Name
	}
	column := relation.Columns[slices.Index(a.def.stored, place)]
	text := func(value types.Value) string {
		if value.IsNull() {
			return "null"
		}
		return string(types.AppendText(nil, column.Type, value, types.DefaultStyle()))
	}
	return uniqueViolation(relation, constraint).
		WithDetail("Key %s already exists with %s = %s, not %s.", a.def.describeKey(identity, a.def.wholeRow(a.rows.Batch, row, a.state.Key)),
			column.Name, text(other[place]), text(a.rows.Batch.Cols[place].Value(row))).
		WithHint("To ignore or replace such readings, use INSERT's ON CONFLICT or COPY's ON_CONFLICT.")
}

// changes returns what the channel loses and gains, each in order.
func (a *arrival) changes() (removed, added series.Rows) {
	if a.settled == nil {
		return series.Rows{}, a.rows
	}
	for i, settled := range a.settled {
		if !settled {
			a.def.Layout.Append(a.merged, series.Rows{Batch: a.rows.Batch, From: a.rows.From + i, To: a.rows.From + i + 1})
		}
	}
	return a.def.inOrder(a.removed), a.def.inOrder(a.merged)
}

func (d *Definition) pointOf(batch *vector.Batch, row int) schedule.Point {
	point := schedule.Point{Time: batch.Cols[timeColumn].Ints[row]}
	if d.Layout.Numbered {
		point.Number = batch.Cols[numberColumn].Ints[row]
	}
	return point
}

func (d *Definition) pointsOf(rows series.Rows) []schedule.Point {
	points := make([]schedule.Point, rows.Len())
	for i := range points {
		points[i] = d.pointOf(rows.Batch, rows.From+i)
	}
	return points
}

// inOrder sorts stored rows.
func (d *Definition) inOrder(batch *vector.Batch) series.Rows {
	if ascending(batch.Cols[0].Ints) {
		return series.All(batch)
	}
	order := lists.Positions[int32](batch.Len)
	slices.SortStableFunc(order, func(i, j int32) int { return d.pointOf(batch, int(i)).Compare(d.pointOf(batch, int(j))) })
	return series.All(d.gather(batch, order))
}

// stateAfter returns the channel's state once it holds the added rows, which fill the
// places of deleted readings of the same identity.
func (a *arrival) stateAfter(added series.Rows) *ChannelState {
	longest, window := a.state.longestResend, int64(0)
	if a.def.Layout.Numbered {
		longest = max(longest, slices.Max(added.Batch.Cols[resendColumn].Ints[added.From:added.To]))
		window = a.def.repeatWindow()
	}
	deletions, refilled := a.state.Deletions, false
	if times := added.Keys(); len(deletions) > 0 {
		deletions, refilled = deletions.Without(times[0]-window, times[len(times)-1]+longest+window, func(p schedule.Point) bool {
			for i := series.Below(times, p.Time-window-longest); i < len(times) && times[i] <= p.Time+window; i++ {
				if !a.def.Layout.Numbered || a.occupies(sightingOf(added.Batch, added.From+i, false), p) {
					return true
				}
			}
			return false
		})
	}
	if !refilled && longest == a.state.longestResend {
		return a.state
	}
	state := *a.state
	state.longestResend, state.Deletions = longest, deletions
	return &state
}
