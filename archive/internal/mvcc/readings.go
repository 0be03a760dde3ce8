package mvcc

import (
	"slices"
	"sync"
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
	sorter
	records RecordWriter
	ids     []archive.ChannelID
	keys    []*vector.Vector
	// rewritten has, in order, the places from which an update took the readings of the channel in hand.
	rewritten []schedule.Point
}

// streamWrites spares a write of a few readings the allocation of its buffers.
var streamWrites = sync.Pool{New: func() any { return new(streamWrite) }}

const maxIdleRows = 64 << 10

// newStreamWrite starts a write, which release ends.
func (e *Env) newStreamWrite(d *Draft, v *Verdicts) *streamWrite {
	w := streamWrites.Get().(*streamWrite)
	w.Verdicts, w.env, w.draft, w.def, w.worker = v, e, d, d.Def, series.NewWorker(&d.Def.Layout)
	return w
}

func (w *streamWrite) release() {
	w.worker.Release()
	if cap(w.origins) > max(maxIdleRows, 16*len(w.origins)) {
		return // small writes would keep the buffers of a bulk load for ever
	}
	clear(w.keys)
	w.Verdicts, w.draft, w.def, w.origins, w.rewritten = nil, nil, nil, w.origins[:0], nil
	streamWrites.Put(w)
}

func (w *streamWrite) origin(row int) int {
	if len(w.origins) == 0 {
		return row
	}
	return int(w.origins[row])
}

// channel returns a channel's state, which for a new one has only the key.
func (w *streamWrite) channel(id archive.ChannelID) *ChannelState {
	if p := w.draft.Parts.Get(uint32(id)); p != nil {
		return p.Channel
	}
	return w.def.Registry.newState(id)
}

// keptFrom returns the earliest time that retention has not passed.
func (c *ChannelState) keptFrom() int64 {
	if c.Discarded == nil {
		return -schedule.Horizon
	}
	return c.Discarded.Last.Time + 1
}

// admitReadings gives store each channel's share of a batch, less the rows that can have no place there.
// With no store it inserts them.
func (e *Env) admitReadings(d *Draft, batch *vector.Batch, producer catalog.ID, leases func() trie.Map[Lease], v *Verdicts,
	store func(*streamWrite, archive.ChannelID, series.Rows) error) error {
	w := e.newStreamWrite(d, v)
	defer w.release()
	w.ids, w.keys = zeroed(w.ids, batch.Len), lists.Pick(w.keys[:0], batch.Cols, d.Def.Stream.Key)
	ids := w.ids
	w.screen(batch, ids)
	limit := e.MaxChannels
	d.Def.Registry.Resolve(w.keys, ids, limit, func(row int) {
		w.Refuse(row, func() *sqlerr.Error { return TooManyChannels(d.Def.Relation, limit) })
	})
	sorted, groups := w.sort(d.Def, batch, ids)
	var followed [16]*Part
	inserts, appended := store == nil, 0
	if inserts {
		store = (*streamWrite).insertInto
	}
	for chunk := range slices.Chunk(groups, len(followed)) {
		// The channels lie all over memory. In a loop this short, the processor fetches several at once.
		for i := 0; i < len(chunk) && inserts && !d.Def.Layout.Numbered; i++ {
			followed[i] = d.followedBy(chunk[i].channel, sorted.Cols[timeColumn].Ints[chunk[i].from:chunk[i].to], producer)
		}
		for i, group := range chunk {
			var err error
			if rows := (series.Rows{Batch: sorted, From: group.from, To: group.to}); followed[i] != nil {
				d.append(w.worker, uint32(group.channel), followed[i], rows)
				appended += rows.Len()
			} else if producer == 0 || w.bind(group.channel, rows, producer, leases) {
				err = store(w, group.channel, w.refuseDiscarded(group.channel, rows))
			}
			if err != nil {
				return err
			}
		}
	}
	if d.IsLogged && appended == sorted.Len && appended > 0 && appended <= maxAppendRows && !d.IsSliced() {
		d.Append = w.newAppend(sorted, groups)
	}
	return nil
}

// followedBy returns a channel's part if readings at some times come after all that it has, meet nothing, and leave its state as it is.
func (d *Draft) followedBy(id archive.ChannelID, times []int64, producer catalog.ID) *Part {
	p := d.Parts.Get(uint32(id))
	if p == nil || !p.Rows.GoesOnAt(times[0]) || !ascending(times) {
		return nil
	}
	if state := p.Channel; len(state.Deletions) > 0 || times[0] < state.keptFrom() || producer != 0 && producer != state.bound {
		return nil
	}
	return p
}

func TooManyChannels(stream *catalog.Relation, limit int) *sqlerr.Error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "stream %q can have at most %d channels", stream.Name, limit).
		WithHint("A key column should name a source, and not change with every reading.")
}

func (d *Definition) KeyColumns(batch *vector.Batch) []*vector.Vector {
	return lists.Pick(nil, batch.Cols, d.Stream.Key)
}

// screen refuses the rows that can have no place in the stream, and marks them in ids.
func (w *streamWrite) screen(batch *vector.Batch, ids []archive.ChannelID) {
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
		oldest = relation.ToStored(w.env.Now() - stream.Retention.Microseconds())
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
	if holder := w.def.Stream.Producers.ByID(channel.bound); holder != nil {
		now, leases := w.env.Now(), currentLeases()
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
