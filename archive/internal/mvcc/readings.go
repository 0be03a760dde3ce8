package mvcc

import (
	"cmp"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// streamWrite is one write to a stream.
type streamWrite struct {
	*Verdicts
	env    *Env
	draft  *Draft
	def    *Definition
	worker *series.Worker
	// origins gives, for each row of the sorted batch, its row as it was written.
	origins []int32
	// rewritten has, in order, the places from which an update took the readings of the channel in hand.
	rewritten []schedule.Point
}

func (e *Env) newStreamWrite(d *Draft, v *Verdicts) *streamWrite {
	return &streamWrite{Verdicts: v, env: e, draft: d, def: d.Def, worker: series.NewWorker(&d.Def.Layout)}
}

func (w *streamWrite) origin(row int) int {
	if w.origins == nil {
		return row
	}
	return int(w.origins[row])
}

// channel returns a channel's state, which for a new one has only the key.
func (w *streamWrite) channel(id archive.ChannelID) *ChannelState {
	if p := w.draft.Parts.Get(uint32(id)); p != nil {
		return p.Channel
	}
	key, _ := w.def.Registry.Key(id)
	return &ChannelState{Key: key}
}

// keptFrom returns the earliest time that retention has not passed.
func (c *ChannelState) keptFrom() int64 {
	if c.Discarded == nil {
		return -schedule.Horizon
	}
	return c.Discarded.Last.Time + 1
}

// admitReadings gives store each channel's share of a batch, less the rows that can have no place there.
func (e *Env) admitReadings(d *Draft, batch *vector.Batch, producer catalog.ID, leases func() trie.Map[Lease], v *Verdicts,
	store func(*streamWrite, archive.ChannelID, series.Rows) error) error {
	w := e.newStreamWrite(d, v)
	defer w.worker.Release()
	ids := make([]archive.ChannelID, batch.Len)
	w.screen(batch, ids, e.Now())
	limit := e.MaxChannels
	d.Def.Registry.Resolve(d.Def.KeyColumns(batch), ids, limit, func(row int) {
		w.Refuse(row, func() *sqlerr.Error { return TooManyChannels(d.Def.Relation, limit) })
	})
	sorted, groups := w.sort(batch, ids)
	for _, group := range groups {
		rows := series.Rows{Batch: sorted, From: group.from, To: group.to}
		if producer != 0 && !w.bind(group.channel, rows, producer, leases) {
			continue
		}
		if err := store(w, group.channel, w.refuseDiscarded(group.channel, rows)); err != nil {
			return err
		}
	}
	return nil
}

func TooManyChannels(stream *catalog.Relation, limit int) *sqlerr.Error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "stream %q can have at most %d channels", stream.Name, limit).
		WithHint("A key column should name a source, and not change with every reading.")
}

func (d *Definition) KeyColumns(batch *vector.Batch) []*vector.Vector {
	return lists.Pick(nil, batch.Cols, d.Stream.Key)
}

// screen refuses the rows that can have no place in the stream, and marks them in ids.
func (w *streamWrite) screen(batch *vector.Batch, ids []archive.ChannelID, now int64) {
	relation, stream := w.def.Relation, w.def.Stream
	refuse := func(row, column int, why func() *sqlerr.Error) {
		if ids[row] != SkipRow {
			ids[row] = SkipRow
			w.Refuse(row, func() *sqlerr.Error {
				err := why()
				err.Table, err.Column = relation.Name, relation.Columns[column].Name
				return err
			})
		}
	}
	for column, values := range batch.Cols {
		for row := 0; len(values.Nulls) > 0 && row < batch.Len && !stream.IsMeasure(column); row++ {
			if values.Nulls[row] {
				refuse(row, column, func() *sqlerr.Error {
					return sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", relation.Columns[column].Name, relation.Name)
				})
			}
		}
	}
	oldest := -schedule.Horizon + 1
	if stream.Retention > 0 {
		oldest = relation.ToStored(now - stream.Retention.Microseconds())
	}
	for row, t := range batch.Cols[stream.Time].Ints[:batch.Len] {
		if t <= -schedule.Horizon || t >= schedule.Horizon {
			refuse(row, stream.Time, func() *sqlerr.Error {
				return sqlerr.New(sqlerr.DatetimeFieldOverflow, "the time of a reading in stream %q is out of range", relation.Name)
			})
		} else if t < oldest {
			refuse(row, stream.Time, func() *sqlerr.Error { return w.tooOld(t, oldest) })
		}
	}
	if stream.Sequence < 0 || stream.Modulus == 0 {
		return
	}
	for row, number := range batch.Cols[stream.Sequence].Ints[:batch.Len] {
		if number < 0 || number >= stream.Modulus {
			refuse(row, stream.Sequence, func() *sqlerr.Error {
				return sqlerr.New(sqlerr.NumericValueOutOfRange, "sequence number %d is out of range for stream %q", number, relation.Name).
					WithDetail("With a sequence_modulus of %d, numbers run from 0 to %d.", stream.Modulus, stream.Modulus-1)
			})
		}
	}
}

func (w *streamWrite) tooOld(t, oldest int64) *sqlerr.Error {
	return sqlerr.New(sqlerr.CheckViolation, "reading at %s is older than the retention of stream %q", w.timeText(t), w.def.Relation.Name).
		WithDetail("Readings before %s are discarded.", w.timeText(oldest))
}

func (w *streamWrite) timeText(t int64) string {
	return string(types.AppendText(nil, w.def.Layout.Types[timeColumn], types.NewInt(t), types.DefaultStyle()))
}

// refuseDiscarded returns the rows that lie after what retention has discarded, which
// may reach further than the retention declared now.
func (w *streamWrite) refuseDiscarded(id archive.ChannelID, rows series.Rows) series.Rows {
	p := w.draft.Parts.Get(uint32(id))
	if p == nil || p.Channel.Discarded == nil {
		return rows
	}
	old, kept := rows.Split(p.Channel.keptFrom() - 1)
	for i, t := range old.Keys() {
		w.Refuse(w.origin(old.From+i), func() *sqlerr.Error { return w.tooOld(t, p.Channel.keptFrom()) })
	}
	return kept
}

// bind gives a channel to a producer, or else refuses the rows because another holds it.
func (w *streamWrite) bind(id archive.ChannelID, rows series.Rows, producer catalog.ID, currentLeases func() trie.Map[Lease]) bool {
	channel := w.channel(id)
	if channel.bound == producer {
		return true
	}
	producers, now := w.def.Stream.Producers, w.env.Now()
	if i := slices.IndexFunc(producers, func(p catalog.Producer) bool { return p.ID == channel.bound }); i >= 0 {
		holder, leases := &producers[i], currentLeases()
		if now <= holder.Ends && !lapsed(leases, holder, now) {
			for row := rows.From; row < rows.To; row++ {
				w.Refuse(w.origin(row), func() *sqlerr.Error { return w.boundElsewhere(holder, leases, rows.Batch, row, channel) })
			}
			return false
		}
	}
	bound := *channel
	bound.bound = producer
	w.draft.Set(uint32(id), w.draft.Rows(uint32(id)), &bound)
	return true
}

func (w *streamWrite) boundElsewhere(holder *catalog.Producer, leases trie.Map[Lease], rows *vector.Batch, row int, channel *ChannelState) *sqlerr.Error {
	err := sqlerr.New(sqlerr.ObjectInUse, "channel %s of stream %q is bound to producer %q",
		w.def.describeKey(w.def.Stream.Key, w.def.wholeRow(rows, row, channel.Key)), w.def.Relation.Name, holder.Name)
	if holder.Lease == 0 {
		return err.WithHint("That producer has no lease to lapse. Drop it, or set its end.")
	}
	lapse := time.UnixMicro(renewedAt(leases, holder)).Add(holder.Lease)
	return err.WithDetail("Unless it is renewed, its lease lapses at %s.", lapse.UTC().Format(time.RFC3339))
}

// channelGroup is one channel's rows in a sorted batch.
type channelGroup struct {
	channel  archive.ChannelID
	from, to int
}

// sort returns the rows that have a channel as stored columns, by channel, time, number
// and then as written.
func (w *streamWrite) sort(batch *vector.Batch, ids []archive.ChannelID) (*vector.Batch, []channelGroup) {
	var groups []channelGroup
	w.origins, groups = groupByChannel(ids)
	view := w.def.view(batch)
	sorted := w.def.gather(view, w.origins)
	times := view.Cols[timeColumn].Ints
	numbers := times
	if w.def.Layout.Numbered {
		numbers = view.Cols[numberColumn].Ints
	}
	disordered := false
	for _, group := range groups {
		if !ascending(sorted.Cols[timeColumn].Ints[group.from:group.to]) {
			slices.SortFunc(w.origins[group.from:group.to], func(a, b int32) int {
				if times[a] != times[b] {
					return cmp.Compare(times[a], times[b])
				}
				return cmp.Or(cmp.Compare(numbers[a], numbers[b]), cmp.Compare(a, b))
			})
			disordered = true
		}
	}
	if disordered {
		sorted = w.def.gather(view, w.origins)
	}
	return sorted, groups
}

// ascending reports whether each value is greater than the one before.
func ascending(values []int64) bool {
	for i := 1; i < len(values); i++ {
		if values[i] <= values[i-1] {
			return false
		}
	}
	return true
}

// groupByChannel is a stable sort: by counting, unless rows are far fewer than channels.
func groupByChannel(ids []archive.ChannelID) (rows []int32, groups []channelGroup) {
	var limit archive.ChannelID // SkipRow wraps to 0
	for _, id := range ids {
		limit = max(limit, id+1)
	}
	if int(limit) > 16*len(ids) {
		rows = slices.DeleteFunc(lists.Positions[int32](len(ids)), func(row int32) bool { return ids[row] == SkipRow })
		slices.SortFunc(rows, func(a, b int32) int { return cmp.Or(cmp.Compare(ids[a], ids[b]), cmp.Compare(a, b)) })
		for i, row := range rows {
			if i == 0 || ids[row] != ids[rows[i-1]] {
				groups = append(groups, channelGroup{ids[row], i, i})
			}
			groups[len(groups)-1].to++
		}
		return rows, groups
	}
	next := make([]int32, limit)
	for _, id := range ids {
		if id < limit {
			next[id]++
		}
	}
	var total int32
	for id, count := range next {
		if count > 0 {
			groups = append(groups, channelGroup{archive.ChannelID(id), int(total), int(total + count)})
		}
		next[id], total = total, total+count
	}
	rows = make([]int32, total)
	for row, id := range ids {
		if id < limit {
			rows[next[id]] = int32(row)
			next[id]++
		}
	}
	return rows, groups
}
