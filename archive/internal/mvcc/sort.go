package mvcc

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/vector"
)

// sorter puts a write's readings in order. What it returns is in its own buffers, which it keeps for the next write.
type sorter struct {
	// origins gives, for each row of the sorted batch, its row as it was written.
	origins []int32
	groups  []channelGroup
	next    []int32
	sorted  vector.Batch
}

// channelGroup is one channel's rows in a sorted batch.
type channelGroup struct {
	channel  archive.ChannelID
	from, to int
}

// sort returns the rows that have a channel as stored columns, by channel, time, number
// and then as written.
func (s *sorter) sort(def *Definition, batch *vector.Batch, ids []archive.ChannelID) (*vector.Batch, []channelGroup) {
	s.groupByChannel(ids)
	s.gather(def, batch)
	times := batch.Cols[def.Stream.Time].Ints
	numbers := times
	if def.Layout.Numbered {
		numbers = batch.Cols[def.Stream.Sequence].Ints
	}
	disordered := false
	for _, group := range s.groups {
		if !ascending(s.sorted.Cols[timeColumn].Ints[group.from:group.to]) {
			slices.SortFunc(s.origins[group.from:group.to], func(a, b int32) int {
				if times[a] != times[b] {
					return cmp.Compare(times[a], times[b])
				}
				return cmp.Or(cmp.Compare(numbers[a], numbers[b]), cmp.Compare(a, b))
			})
			disordered = true
		}
	}
	if disordered {
		s.gather(def, batch)
	}
	return &s.sorted, s.groups
}

func (s *sorter) gather(def *Definition, batch *vector.Batch) {
	series.Reset(&s.sorted, def.Layout.Types)
	for i, column := range batch.Cols {
		if place := def.stored[i]; place >= 0 && !def.Layout.Dropped[place] {
			s.sorted.Cols[place].AppendRows(column, s.origins)
		}
	}
	def.complete(&s.sorted, len(s.origins))
}

// complete gives a batch of stored columns a length. Those that it lacks are NULL, or 0 if they come before the measures.
func (d *Definition) complete(batch *vector.Batch, rows int) {
	batch.Len = rows
	for place, column := range batch.Cols {
		switch {
		case column.Len() == rows:
			if !slices.Contains(column.Nulls, true) {
				column.Nulls = column.Nulls[:0]
			}
		case place < d.firstMeasure:
			column.Ints = append(column.Ints, make([]int64, rows)...)
		default:
			block.AppendNulls(column, rows)
		}
	}
}

// gather returns the listed rows of a view as a new batch.
func (d *Definition) gather(view *vector.Batch, rows []int32) *vector.Batch {
	batch := d.newRows()
	for place, column := range view.Cols {
		if column != nil {
			batch.Cols[place].AppendRows(column, rows)
		}
	}
	d.complete(batch, len(rows))
	return batch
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

// zeroed returns n zeros, in the memory of a buffer if they fit.
func zeroed[T any](buffer []T, n int) []T { return append(buffer[:0], make([]T, n)...) }

// groupByChannel is a stable sort: by counting, unless rows are far fewer than the ids that they span.
func (s *sorter) groupByChannel(ids []archive.ChannelID) {
	least, limit := SkipRow, archive.ChannelID(0) // SkipRow wraps to 0
	for _, id := range ids {
		least, limit = min(least, id), max(limit, id+1)
	}
	least = min(least, limit)
	rows, groups := s.origins[:0], s.groups[:0]
	if int(limit-least) > 16*len(ids) {
		for row, id := range ids {
			if id != SkipRow {
				rows = append(rows, int32(row))
			}
		}
		slices.SortFunc(rows, func(a, b int32) int { return cmp.Or(cmp.Compare(ids[a], ids[b]), cmp.Compare(a, b)) })
		for i, row := range rows {
			if i == 0 || ids[row] != ids[rows[i-1]] {
				groups = append(groups, channelGroup{ids[row], i, i})
			}
			groups[len(groups)-1].to++
		}
		s.origins, s.groups = rows, groups
		return
	}
	next := zeroed(s.next, int(limit-least))
	for _, id := range ids {
		if id < limit {
			next[id-least]++
		}
	}
	var total int32
	for i, count := range next {
		if count > 0 {
			groups = append(groups, channelGroup{least + archive.ChannelID(i), int(total), int(total + count)})
		}
		next[i], total = total, total+count
	}
	rows = zeroed(rows, int(total))
	for row, id := range ids {
		if id < limit {
			rows[next[id-least]] = int32(row)
			next[id-least]++
		}
	}
	s.origins, s.groups, s.next = rows, groups, next
}
