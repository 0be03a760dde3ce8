package series

import (
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"lacuna/archive/internal/block"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// A tail is the last rows of a series, as they were written. Most writes add a row or two to each of
// many series, so a write must not copy the tail, or allocate for it. The versions of a series
// therefore share one buffer that is only appended to, and each sees a prefix of it:
//
//	claimed | row | row | ...        row: a word for each column | a bit for each that is NULL, if any is
//
// The first word counts those that are claimed. A version may append in place only if it sees them all, and
// is the first to claim more. Any other, such as one whose successor was rolled back, copies its rows.
type tail struct {
	words []int64
	*shape
}

const (
	// A tail is compressed before it passes maxTailRows, or else both usualTailRows and tailWrites like the one in hand.
	maxTailRows   = 256
	usualTailRows = 64
	tailWrites    = 16
	boxedBytes    = 48
)

// shape is how a buffer's rows are laid out: their columns, and the words that mark NULLs.
type shape struct {
	columns, masks int
	// boxed holds the strings and objects, whose words are indexes into it. It has room for all the buffer's rows.
	boxed []types.Value
}

// narrowShapes, by masks and columns, serve all the buffers that have only a few numbers in a row.
var narrowShapes = func() (shapes [2][64]shape) {
	for masks := range shapes {
		for columns := range shapes[masks] {
			shapes[masks][columns] = shape{columns: columns, masks: masks}
		}
	}
	return shapes
}()

func newShape(columns, masks, boxed int) *shape {
	if boxed == 0 && columns < len(narrowShapes[0]) {
		return &narrowShapes[masks][columns]
	}
	return &shape{columns, masks, make([]types.Value, boxed)}
}

func (s *shape) width() int { return s.columns + s.masks }

// claim reports whether this version is the first to go on from its last row.
func (t tail) claim(rows int) bool {
	return atomic.CompareAndSwapInt64(&t.words[0], int64(len(t.words)), int64(len(t.words)+rows*t.width()))
}

func (t tail) exists() bool { return t.words != nil }

func (t tail) rows() int {
	if !t.exists() {
		return 0
	}
	return int(uint32(len(t.words)-1) / uint32(t.width()))
}

func (t tail) first() int64 { return t.words[1] }

func (t tail) last() int64 { return t.words[len(t.words)-t.width()] }

// end tells a tail from any other.
func (t tail) end() *int64 { return &t.words[len(t.words)-1] }

// GoesOnAt reports whether a key follows all of a series, whose tail no other version has gone on from.
func (s *Series) GoesOnAt(key int64) bool {
	return s.tail.exists() && s.tail.last() < key && atomic.LoadInt64(&s.tail.words[0]) == int64(len(s.tail.words))
}

// lastLineage numbers the chains of appends.
var lastLineage atomic.Uint64

// Append is Apply for rows that follow all of a series.
func (w *Worker) Append(s Series, added Rows) Series {
	if added.Len() > maxTailRows {
		return w.fold(s, added)
	}
	lineage := s.lineage
	// Even if the rows then go to another buffer, the claim keeps the lineage from forking.
	claimed := s.tail.exists() && s.tail.claim(added.Len())
	if !claimed || lineage == 0 {
		lineage = lastLineage.Add(1)
	}
	if s.tail.rows()+added.Len() > min(maxTailRows, max(usualTailRows, tailWrites*added.Len())) {
		s = w.fold(s, Rows{})
	}
	s.tail, s.count, s.lineage = w.extend(s.tail, added, claimed), s.count+int64(added.Len()), lineage
	return s
}

// extend returns a tail with more rows, in place if it has claimed their room.
func (w *Worker) extend(t tail, added Rows, claimed bool) tail {
	columns, masks, boxes := w.Layout.measure(added)
	rows := t.rows()
	if rows > 0 {
		if t.columns != columns || t.masks < masks {
			all := Reset(&w.old, w.Layout.Types)
			t.appendTo(all, w.Layout, 0)
			w.Layout.Append(all, added)
			return w.extend(tail{}, All(all), false)
		}
		masks = t.masks
	}
	width := columns + masks
	start, end := 1+rows*width, 1+(rows+added.Len())*width
	if !claimed || end > cap(t.words) {
		old := t
		t.words = slices.Grow([]int64(nil), 1+max(2, rows+rows/2+added.Len())*width)[:start]
		t.words[0], t.shape = int64(end), newShape(columns, masks, (cap(t.words)-1)/width*boxes)
		w.Grown += 8 * int64(max(0, cap(t.words)-cap(old.words)))
		if rows > 0 {
			copy(t.words[1:], old.words[1:])
			copy(t.boxed, old.boxed[:rows*boxes])
		}
	}
	t.words = t.words[:end]
	w.put(t.shape, t.words[start:], rows*boxes, added)
	return t
}

// measure returns the least shape that holds some rows, and how many of their columns are boxed.
func (l *Layout) measure(rows Rows) (columns, masks, boxes int) {
	columns = min(len(l.Types), len(rows.Batch.Cols))
	for i, column := range rows.Batch.Cols[:columns] {
		if rep := l.Types[i].Rep(); rep != types.RepInt && rep != types.RepFloat {
			boxes++
		}
		if len(column.Nulls) > 0 && !l.Dropped[i] && slices.Contains(column.Nulls[rows.From:rows.To], true) {
			masks = (columns + 63) / 64
		}
	}
	return columns, masks, boxes
}

// put writes rows into words that are still zero, and their boxed values from an index on.
func (w *Worker) put(s *shape, words []int64, box int, rows Rows) {
	width := s.width()
	for i, column := range rows.Batch.Cols[:s.columns] {
		switch {
		case w.Layout.Dropped[i]:
			continue
		case len(column.Ints) > 0:
			for row, value := range column.Ints[rows.From:rows.To] {
				words[row*width+i] = value
			}
		case len(column.Floats) > 0:
			for row, value := range column.Floats[rows.From:rows.To] {
				words[row*width+i] = int64(math.Float64bits(value))
			}
		default:
			for row := range rows.Len() {
				value := column.Value(rows.From + row)
				if value.Rep() == types.RepString {
					value = types.NewString(strings.Clone(value.Str())) // not a piece of some large input
				}
				s.boxed[box], words[row*width+i] = value, int64(box)
				w.Grown += int64(boxedBytes + value.Bytes())
				box++
			}
		}
		for row := 0; len(column.Nulls) > 0 && row < rows.Len(); row++ {
			if column.Nulls[rows.From+row] {
				words[row*width+s.columns+i/64] |= 1 << (i % 64)
			}
		}
	}
}

func (s *shape) isNull(row []int64, column int) bool {
	return s.masks > 0 && row[s.columns+column/64]>>(column%64)&1 != 0
}

// appendTo adds the rows from an index on to dst.
func (t tail) appendTo(dst *vector.Batch, layout *Layout, from int) {
	count := t.rows() - from
	if count == 0 {
		return
	}
	for i, column := range dst.Cols {
		if layout.Dropped[i] {
			block.AppendNulls(column, count)
		} else {
			t.appendColumn(column, i, from, from+count)
		}
	}
	dst.Len += count
}

// appendColumn adds one column of rows [from, to) to dst.
func (t tail) appendColumn(dst *vector.Vector, column, from, to int) {
	s := t.shape
	if column >= s.columns {
		block.AppendNulls(dst, to-from)
		return
	}
	width := s.width()
	words := t.words[1+from*width : 1+to*width]
	switch dst.Type.Rep() {
	case types.RepInt:
		for at := column; at < len(words); at += width {
			dst.Ints = append(dst.Ints, words[at])
		}
	case types.RepFloat:
		for at := column; at < len(words); at += width {
			dst.Floats = append(dst.Floats, math.Float64frombits(uint64(words[at])))
		}
	default:
		for at := column; at < len(words); at += width {
			dst.Append(t.boxed[words[at]])
		}
		return
	}
	if len(dst.Nulls) > 0 {
		dst.EnsureNulls()
	}
	for row := 0; s.masks > 0 && row < to-from; row++ {
		if s.isNull(words[row*width:], column) {
			dst.Set(dst.Len()-(to-from)+row, types.Null)
		}
	}
}

func (t tail) summary(layout *Layout, column int) (summary block.Summary) {
	s, rows := t.shape, t.rows()
	switch rep := layout.Types[column].Rep(); {
	case column >= s.columns || layout.Dropped[column]:
	case rep == types.RepInt:
		if values := appendPresent(make([]int64, 0, usualTailRows), t, column, func(word int64) int64 { return word }); len(values) > 0 {
			summary = block.SummarizeInts(values)
		}
	case rep == types.RepFloat && s.masks == 0 && t.summarizeFloats(&summary, column, s.width()):
		summary.Count = int64(rows)
	case rep == types.RepFloat:
		if values := appendPresent(make([]float64, 0, usualTailRows), t, column, func(word int64) float64 { return math.Float64frombits(uint64(word)) }); len(values) > 0 {
			summary = block.SummarizeFloats(values)
		}
	default:
		values := vector.New(layout.Types[column])
		t.appendColumn(values, column, 0, rows)
		return block.Summarize(values, 0, rows)
	}
	summary.Nulls = int64(rows) - summary.Count
	return summary
}

// summarizeFloats reads a column that has no NULL where it lies, and reports false if it may have a NaN.
func (t tail) summarizeFloats(summary *block.Summary, column, width int) bool {
	low := math.Float64frombits(uint64(t.words[1+column]))
	high, sum := low, 0.0
	for at := 1 + column; at < len(t.words); at += width {
		value := math.Float64frombits(uint64(t.words[at]))
		if sum += value; value < low {
			low = value
		} else if value > high {
			high = value
		}
	}
	summary.Min, summary.Max, summary.Sum = types.NewFloat(low), types.NewFloat(high), sum
	return !math.IsNaN(sum)
}

// appendPresent adds the values of a column of numbers that are not NULL.
func appendPresent[T any](values []T, t tail, column int, decode func(int64) T) []T {
	s := t.shape
	for row := t.words[1:]; len(row) > 0; row = row[s.width():] {
		if !s.isNull(row, column) {
			values = append(values, decode(row[column]))
		}
	}
	return values
}

// gainedSince returns how many rows at the end of its tail are all that s has more than an
// earlier version. It reports false if that cannot be seen at a glance.
func (s Series) gainedSince(earlier Series) (int, bool) {
	gained := s.count - earlier.count
	related := s.lineage != 0 && s.lineage == earlier.lineage ||
		SameRuns(s, earlier) && (!earlier.tail.exists() || s.tail.exists() && &s.tail.words[0] == &earlier.tail.words[0])
	return int(gained), related && gained >= 0 && gained <= int64(s.tail.rows())
}
