package archive

import (
	"slices"

	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// UpdateReadings replaces readings, given whole as they were read, with others. It
// fails with 40001, now or at commit, if one is no longer stored as it was read.
func (t *openTxn) UpdateReadings(stream *catalog.Relation, old, updated *vector.Batch) error {
	c, err := t.open(stream)
	// An owner may be given only the new readings of an update that moves them.
	if err != nil || old.Len == 0 && (updated == nil || updated.Len == 0) {
		return err
	}
	if t.routes(c) {
		return t.route(c, routedWrite{deleted: old, inserted: updated, updates: true}, &verdicts{})
	}
	d := c.mine.draft()
	if d.def.stream == nil {
		return notStream(stream)
	}
	m := move{before: c.mine, left: map[ChannelID][]schedule.Point{}}
	if err := t.deleteReadings(d, old, m.left); err != nil {
		return err
	}
	if updated != nil && updated.Len > 0 {
		v := verdicts{outcomes: make([]Outcome, updated.Len)}
		if err = d.def.accepts(updated); err == nil {
			err = t.admitReadings(d, updated, 0, &v, m.into)
		}
		if err == nil && v.first != nil {
			err = v.first
		}
		if err != nil {
			return err
		}
		c.adds = true
	}
	c.exact = true
	return t.record(stream.ID, c, d)
}

// DeleteReadings removes readings, under the same rule as UpdateReadings. Each leaves a gap.
func (t *openTxn) DeleteReadings(stream *catalog.Relation, old *vector.Batch) error {
	return t.UpdateReadings(stream, old, nil)
}

// deleteReadings lists in left where each channel's readings were.
func (t *openTxn) deleteReadings(d *draft, old *vector.Batch, left map[ChannelID][]schedule.Point) error {
	if err := d.def.accepts(old); err != nil {
		return err
	}
	w := t.archive.newStreamWrite(d, &verdicts{})
	defer w.worker.Release()
	ids, unknown := make([]ChannelID, old.Len), false
	d.def.registry.resolve(d.def.keyColumns(old), ids, 0, func(int) { unknown = true })
	if unknown {
		return concurrentUpdate()
	}
	sorted, groups := w.sort(old, ids)
	for _, group := range groups {
		rows := series.Rows{Batch: sorted, From: group.from, To: group.to}
		if err := w.deleteFrom(group.channel, rows); err != nil {
			return err
		}
		left[group.channel] = d.def.pointsOf(rows)
	}
	return nil
}

// deleteFrom removes rows from a channel, and remembers their places.
func (w *streamWrite) deleteFrom(id ChannelID, rows series.Rows) error {
	stored, layout := w.draft.rows(uint32(id)), w.def.visibleLayout()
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
				return concurrentUpdate()
			}
			taken[match] = true // a join may name a reading twice
		}
		for i := range taken {
			if taken[i] {
				w.def.layout.Append(removed, series.Rows{Batch: found.Batch, From: found.From + i, To: found.From + i + 1})
			}
			// With no sequence, a time that still has a reading is no gap.
			if taken[i] && (layout.Numbered || !slices.Contains(taken, false)) {
				places = append(places, w.def.pointOf(found.Batch, found.From+i))
			}
		}
	}
	state := *w.channel(id)
	state.deletions = state.deletions.With(places)
	return w.draft.apply(w.worker, uint32(id), series.All(removed), series.Rows{}, &state)
}

// visibleLayout is the layout without the time of resends, which no query sees.
func (d *definition) visibleLayout() *series.Layout {
	if !d.layout.Numbered {
		return &d.layout
	}
	layout := d.layout
	layout.Dropped = slices.Clone(layout.Dropped)
	layout.Dropped[resendColumn] = true
	return &layout
}

// FindReading returns the stored reading, whole, that has the identity of the given one, or nil.
func (s *snap) FindReading(stream *catalog.Relation, reading []types.Value) ([]types.Value, error) {
	c, err := s.stream(stream)
	if err != nil {
		return nil, err
	}
	def := c.def
	key, row := make([]types.Value, len(def.stream.Key)), make([]types.Value, len(def.layout.Types))
	for column, value := range reading[:min(len(reading), len(def.stored))] {
		if place := def.stored[column]; place < 0 {
			key[^place] = value
		} else if !def.layout.Dropped[place] {
			row[place] = value
		}
	}
	if s.Spread() {
		return s.findElsewhere(def, key, reading)
	}
	if def.layout.Numbered {
		row[resendColumn] = types.NewInt(0)
	}
	id, known := def.registry.find(key)
	p := c.parts.Get(uint32(id))
	t := row[timeColumn].Int()
	if !known || p == nil || slices.ContainsFunc(row[:def.firstMeasure], types.Value.IsNull) || t <= -schedule.Horizon || t >= schedule.Horizon {
		return nil, nil
	}
	batch := def.newRows()
	batch.AppendRow(row)
	w := &streamWrite{verdicts: &verdicts{}, archive: s.archive, def: def, worker: series.NewWorker(&def.layout)}
	defer w.worker.Release()
	a, err := w.newArrival(id, p.channel, p.rows, series.All(batch))
	if err != nil {
		return nil, err
	}
	found, err := a.findIdentity(row)
	if err != nil || found.Len() == 0 {
		return nil, err
	}
	return def.wholeRow(found.Batch, found.From, p.channel.key), nil
}

func (s *snap) findElsewhere(def *definition, key, reading []types.Value) ([]types.Value, error) {
	channel, known := s.Channel(def.relation, key)
	if !known {
		return nil, nil
	}
	q := question{kind: askIdentity, reading: slices.Clone(reading[:min(len(reading), len(def.stored))])}
	for i, column := range def.relation.Columns {
		if q.columns = append(q.columns, i); column.Dropped && i < len(q.reading) {
			q.reading[i] = types.Null
		}
	}
	a, err := s.ask(def.relation, channel.ID, q)
	if err != nil || a.rows.Len == 0 {
		return nil, err
	}
	return boxRow(a.rows, 0), nil
}

// findIdentity returns rows that begin with the reading that the one arriving row would meet.
func (a *arrival) findIdentity(row []types.Value) (series.Rows, error) {
	t := row[timeColumn].Int()
	if !a.def.layout.Numbered {
		found, err := a.worker.Find(a.stored, t, t)
		for !a.def.stream.Keyed && found.Len() > 0 && slices.CompareFunc(boxRow(found.Batch, found.From), row, types.Compare) != 0 {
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
