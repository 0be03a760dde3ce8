package mvcc

import (
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// UpdateReadings deletes some readings and adds others, unless updated is nil.
func (d *Draft) UpdateReadings(e *Env, old, updated *vector.Batch) error {
	if d.Def.Stream == nil {
		return notStream(d.Def.Relation)
	}
	m := move{before: new(d.Content), left: map[archive.ChannelID][]schedule.Point{}}
	if err := e.deleteReadings(d, old, m.left); err != nil || updated == nil || updated.Len == 0 {
		return err
	}
	if err := d.Def.Accepts(updated); err != nil {
		return err
	}
	v := NewVerdicts(updated.Len, archive.WriteOptions{})
	if err := e.admitReadings(d, updated, 0, nil, v, m.into); err != nil || v.First == nil {
		return err
	}
	return v.First
}

// deleteReadings lists in left where each channel's readings were.
func (e *Env) deleteReadings(d *Draft, old *vector.Batch, left map[archive.ChannelID][]schedule.Point) error {
	if err := d.Def.Accepts(old); err != nil {
		return err
	}
	w := e.newStreamWrite(d, &Verdicts{})
	defer w.release()
	ids, unknown := make([]archive.ChannelID, old.Len), false
	d.Def.Registry.Resolve(d.Def.KeyColumns(old), ids, 0, func(int) { unknown = true })
	if unknown {
		return ConcurrentUpdate()
	}
	sorted, groups := w.sort(d.Def, old, ids)
	for _, group := range groups {
		rows := series.Rows{Batch: sorted, From: group.from, To: group.to}
		if err := w.deleteFrom(group.channel, rows); err != nil {
			return err
		}
		left[group.channel] = d.Def.pointsOf(rows)
	}
	return nil
}

// deleteFrom removes rows from a channel, and remembers their places.
func (w *streamWrite) deleteFrom(id archive.ChannelID, rows series.Rows) error {
	stored, layout := w.draft.Rows(uint32(id)), w.def.visibleLayout()
	removed := w.def.newRows()
	var places []schedule.Point
	for rows.Len() > 0 {
		var named series.Rows
		t := rows.Keys()[0]
		named, rows = rows.Split(t)
		found, err := w.worker.Find(stored, t, t)
		if err != nil {
			return err
		}
		taken := make([]bool, found.Len())
		for row := named.From; row < named.To; row++ {
			match := -1
			for i := 0; i < len(taken) && (match < 0 || taken[match]); i++ {
				if layout.Identical(found.Batch, found.From+i, named.Batch, row) {
					match = i
				}
			}
			if match < 0 {
				return ConcurrentUpdate()
			}
			taken[match] = true // a join may name a reading twice
		}
		for i := range taken {
			if taken[i] {
				w.def.Layout.Append(removed, series.Rows{Batch: found.Batch, From: found.From + i, To: found.From + i + 1})
			}
			// With no sequence, a time that still has a reading is no gap.
			if taken[i] && (layout.Numbered || !slices.Contains(taken, false)) {
				places = append(places, w.def.pointOf(found.Batch, found.From+i))
			}
		}
	}
	state := *w.channel(id)
	state.Deletions = state.Deletions.With(places)
	return w.draft.change(w.worker, uint32(id), series.All(removed), series.Rows{}, &state)
}

// visibleLayout is the layout without the time of resends, which no query sees.
func (d *Definition) visibleLayout() *series.Layout {
	if !d.Layout.Numbered {
		return &d.Layout
	}
	layout := d.Layout
	layout.Dropped = slices.Clone(layout.Dropped)
	layout.Dropped[resendColumn] = true
	return &layout
}

func (s *Reader) FindReading(stream *catalog.Relation, reading []types.Value) ([]types.Value, error) {
	c, err := s.Stream(stream)
	if err != nil {
		return nil, err
	}
	def := c.Def
	key, row := make([]types.Value, len(def.Stream.Key)), make([]types.Value, len(def.Layout.Types))
	for column, value := range reading[:min(len(reading), len(def.stored))] {
		if place := def.stored[column]; place < 0 {
			key[^place] = value
		} else if !def.Layout.Dropped[place] {
			row[place] = value
		}
	}
	if def.Layout.Numbered {
		row[resendColumn] = types.NewInt(0)
	}
	id, known := def.Registry.Find(key)
	p := c.Parts.Get(uint32(id))
	t := row[timeColumn].Int()
	if !known || p == nil || slices.ContainsFunc(row[:def.firstMeasure], types.Value.IsNull) || t <= -schedule.Horizon || t >= schedule.Horizon {
		return nil, nil
	}
	batch := def.newRows()
	batch.AppendRow(row)
	w := &streamWrite{Verdicts: &Verdicts{}, env: s.env, def: def, worker: series.NewWorker(&def.Layout)}
	defer w.worker.Release()
	a, err := w.newArrival(id, p.Channel, p.Rows, series.All(batch))
	if err != nil {
		return nil, err
	}
	found, err := a.findIdentity(row)
	if err != nil || found.Len() == 0 {
		return nil, err
	}
	return def.wholeRow(found.Batch, found.From, p.Channel.Key), nil
}

// findIdentity returns rows that begin with the reading that the one arriving row would meet.
func (a *arrival) findIdentity(row []types.Value) (series.Rows, error) {
	t := row[timeColumn].Int()
	if !a.def.Layout.Numbered {
		found, err := a.worker.Find(a.stored, t, t)
		for !a.def.Stream.Keyed && found.Len() > 0 && slices.CompareFunc(BoxRow(found.Batch, found.From), row, types.Compare) != 0 {
			found.From++
		}
		return found, err
	}
	var found series.Rows
	err := a.eachMeeting(func(near *vector.Batch, met []sighting) {
		stored := slices.IndexFunc(met, func(s sighting) bool { return s.stored })
		if slices.ContainsFunc(met, func(s sighting) bool { return !s.stored }) {
			found = series.Rows{Batch: near, From: met[stored].row, To: met[stored].row + 1}
		}
	})
	return found, err
}
