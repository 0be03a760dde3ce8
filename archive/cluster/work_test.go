package cluster_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"lacuna/archive"
	"lacuna/archive/internal/archivetest"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// work is one random statement. Given the same seed and the same data, it does the same on a node and on a single server.
type work struct {
	*rand.Rand
	txn  archive.Txn
	seen archive.Snapshot
	// ids are for what it declares, and now is in seconds.
	ids [2]catalog.ID
	now int64
	// did says what it did, and what came of it.
	did strings.Builder
	// counts sums those of its insertions of readings.
	counts archive.Counts
}

func (w *work) note(what ...any) { fmt.Fprintln(&w.did, what...) }

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// relation returns nil if there is none of the kind.
func (w *work) relation(kinds ...catalog.Kind) *catalog.Relation {
	all := slices.DeleteFunc(slices.Clone(w.seen.Relations()), func(r *catalog.Relation) bool { return !slices.Contains(kinds, r.Kind) })
	if len(all) == 0 {
		return nil
	}
	target := oneOf(w.Rand, all...)
	w.note(target.Name)
	return target
}

func (w *work) value(t types.Type) types.Value {
	switch n := w.Int64N(4); {
	case n == 0:
		return types.Null
	case t == types.Text:
		return types.NewString(fmt.Sprint("s", n))
	default:
		return types.NewInt(n)
	}
}

func (w *work) insertReadings() error {
	stream := w.relation(catalog.KindStream)
	if stream == nil {
		return nil
	}
	batch, sensors := vector.NewBatch(stream.ColumnTypes()), oneOf[int64](w.Rand, 1, 3, 12)
	for range oneOf(w.Rand, 1, 2, 5, 20, 150) {
		slot := w.now/10 - w.Int64N(40)
		row := []types.Value{types.NewInt(w.Int64N(sensors)), types.NewInt(slot * 10 * second), types.NewInt(slot)}
		if stream.Stream.Sequence >= 0 {
			row[tsColumn] = types.NewInt((slot*10 + w.Int64N(3)) * second) // which makes resends
		}
		for _, column := range stream.Columns[len(row):] {
			row = append(row, w.value(column.Type))
		}
		batch.AppendRow(row)
	}
	options := archive.WriteOptions{Conflict: archive.Conflict(w.IntN(4))}
	if w.IntN(4) > 0 {
		options.Reject = func(e *archive.RowError) { w.note("rejected", e.Row, e.Err.Code) }
	}
	if producers := stream.Stream.Producers; producers.Len() > 0 && w.IntN(2) == 0 {
		options.Producer = producers.At(oneOf(w.Rand, placesOf(producers)...)).ID
	}
	w.note("insert", options.Conflict, options.Producer, archivetest.FormatRows(batch))
	result, err := w.txn.Insert(ctx, stream, batch, options)
	w.note(result)
	add(&w.counts, result.Counts)
	return err
}

// stored returns a relation's rows in order, each after the values of some other columns.
func (w *work) stored(relation *catalog.Relation, also ...int) (rows [][]types.Value, err error) {
	columns := slices.Clone(also)
	for i := range relation.Columns {
		columns = append(columns, i)
	}
	batch, err := archivetest.ScanAll(w.seen, relation, columns...)
	for i := 0; err == nil && i < batch.Len; i++ {
		rows = append(rows, batch.Row(i, nil))
	}
	slices.SortFunc(rows, func(a, b []types.Value) int { return slices.CompareFunc(a[len(also):], b[len(also):], types.Compare) })
	return rows, err
}

func (w *work) changeReadings() error {
	stream := w.relation(catalog.KindStream)
	if stream == nil {
		return nil
	}
	rows, err := w.stored(stream)
	if err != nil {
		return err
	}
	old, updated := vector.NewBatch(stream.ColumnTypes()), vector.NewBatch(stream.ColumnTypes())
	share, moves := oneOf(w.Rand, 3, 30), w.IntN(4) == 0
	for _, row := range rows {
		if chosen, value := w.IntN(share) == 0, w.value(stream.Columns[valueColumn].Type); chosen {
			old.AppendRow(row)
			if row[valueColumn] = value; moves {
				row[sensorColumn] = types.NewInt(12 + row[sensorColumn].Int()%12)
			}
			updated.AppendRow(row)
		}
	}
	if w.note("change", archivetest.FormatRows(old)); w.IntN(2) == 0 {
		return w.txn.UpdateReadings(ctx, stream, old, nil)
	}
	w.note("to", archivetest.FormatRows(updated))
	return w.txn.UpdateReadings(ctx, stream, old, updated)
}

func (w *work) changeTable() error {
	table := w.relation(catalog.KindTable)
	if table == nil {
		return nil
	}
	batch := vector.NewBatch(table.ColumnTypes())
	add := func(id types.Value) {
		row := []types.Value{id, types.NewInt(w.Int64N(5000))}
		for _, column := range table.Columns[len(row):] {
			row = append(row, w.value(column.Type))
		}
		batch.AppendRow(row)
	}
	if w.IntN(2) == 0 {
		for range oneOf(w.Rand, 1, 3, 40) {
			add(types.NewInt(w.Int64N(200)))
		}
		result, err := w.txn.Insert(ctx, table, batch, archive.WriteOptions{Conflict: archive.Conflict(w.IntN(4))})
		w.note("insert", archivetest.FormatRows(batch), result)
		return err
	}
	rows, err := w.stored(table, archive.RowIDColumn)
	if err != nil {
		return err
	}
	var ids []archive.RowID
	for _, row := range rows {
		if w.IntN(8) == 0 {
			ids = append(ids, row[0].Int())
			add(row[1])
		}
	}
	w.note("change", archivetest.FormatRows(batch))
	return w.txn.UpdateRows(w.seen, table, ids, oneOf[*vector.Batch](w.Rand, batch, nil))
}

func (w *work) put() error {
	w.txn.Put(fmt.Sprint("user/", w.IntN(3)), oneOf(w.Rand, nil, []byte{}, []byte{1}))
	return nil
}

func (w *work) create() error {
	relation := streamOf(w.ids[0], fmt.Sprint("r", w.IntN(5)))
	switch stream := relation.Stream; w.IntN(6) {
	case 0, 1:
		stream.Sequence, stream.RepeatWindow = counterColumn, 5*time.Second
	case 2:
		stream.Key, stream.Keyed = nil, false
	case 3:
		relation.Kind, relation.Stream = catalog.KindTable, nil
		relation.Columns[tsColumn].Type = types.Int8
		relation.Indexes = []catalog.Index{{ID: w.ids[1], Columns: []int{0}, Unique: true, Primary: true}}
	}
	w.note("create", relation.Name, relation.Kind)
	return w.txn.CreateRelation(relation)
}

func (w *work) alter() error {
	relation := w.relation(catalog.KindStream, catalog.KindTable)
	if relation == nil {
		return nil
	}
	r, choice := archivetest.Altered(relation, func(*catalog.Relation) {}), w.IntN(14)
	switch w.note("alter", choice); {
	case choice == 0:
		return w.txn.DropRelation(r)
	case choice == 1:
		return w.txn.Truncate(r)
	case choice == 2:
		if err := w.txn.Truncate(r); err != nil {
			return err
		}
		r.Columns[valueColumn].Type = oneOf(w.Rand, types.Text, types.Int8)
	case choice <= 4:
		r.Columns = append(r.Columns, catalog.Column{Name: fmt.Sprint("c", len(r.Columns)), Type: oneOf(w.Rand, types.Text, types.Int8)})
	case choice == 5:
		last := len(r.Columns) - 1
		r.Columns[last].Dropped = last > valueColumn
	case choice == 6:
		r.Checks = append(slices.Clip(r.Checks), catalog.Check{ID: w.ids[0]})
	case r.Stream == nil && len(r.Indexes) > 1:
		r.Indexes = r.Indexes[:1]
	case r.Stream == nil:
		r.Indexes = append(r.Indexes, catalog.Index{ID: w.ids[0], Columns: []int{1}, Unique: true})
	case choice <= 10:
		r.Stream.Retention = oneOf(w.Rand, 0, 300*time.Second, 500*time.Second)
	case choice == 11:
		r.Stream.Period = oneOf(w.Rand, 5*time.Second, 10*time.Second)
	case r.Stream.Producers.Len() > 1:
		r.Stream.Producers = r.Stream.Producers.With(placesOf(r.Stream.Producers)[0], nil)
	case len(r.Stream.Key) > 0:
		view := oneOf(w.Rand, catalog.ChannelSet{Condition: "even"}, catalog.ChannelSet{Pinned: [][]types.Value{{types.NewInt(w.Int64N(30))}}})
		r.Stream.Producers = r.Stream.Producers.Append(catalog.Producer{ID: w.ids[0], View: view, Declared: w.now * second, Starts: catalog.Always, Ends: catalog.Forever})
	}
	return w.txn.AlterRelation(ctx, r)
}

func placesOf(producers catalog.Producers) []uint32 {
	return slices.Sorted(maps.Keys(maps.Collect(producers.All())))
}
