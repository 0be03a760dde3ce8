package archive

import (
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// partRows is about the most rows in one part of a scan.
const partRows = 32 << 10

// resendsInScan stands for resendColumn among the columns of a scan.
const resendsInScan = -2

// Scan is a planned scan. Its parts can be read in parallel, and more than once.
type Scan = *scanPlan

type scanPlan struct {
	projection
	pieces []scanPiece
	// ends holds, for each part, the index after its last piece.
	ends []int
	rows int64
	// inPart counts the rows of the pieces after the last end.
	inPart int
	// remote has a part for each other node, after the rest, and columns is what they are asked for.
	remote  []Share
	columns []int
}

// scanPiece is some consecutive spans of a series.
type scanPiece struct {
	channel    Channel
	rows       series.Series
	start, end int
}

// projection is the columns and the range of time that a read wants.
type projection struct {
	def *definition
	// stored holds the columns as definition.stored does.
	stored   []int
	types    []types.Type
	from, to int64
}

func (d *definition) project(columns []int, from, to int64) (projection, error) {
	p := projection{def: d, from: from, to: to, stored: make([]int, len(columns)), types: make([]types.Type, len(columns))}
	for i, column := range columns {
		switch {
		case column == RowIDColumn && d.stream == nil:
			p.types[i] = types.Int8
		case column == resendsInScan && d.layout.Numbered:
			p.stored[i], p.types[i] = resendColumn, types.Int8
		case column < 0 || column >= len(d.stored):
			return p, concurrentChange(d.relation)
		default:
			p.stored[i], p.types[i] = d.stored[column], d.relation.Columns[column].Type
		}
	}
	return p, nil
}

// Scan plans the reading of a table, by row id, or of a stream, by channel and then time.
func (s *snap) Scan(relation *catalog.Relation, spec ScanSpec) (*scanPlan, error) {
	c, err := s.content(relation)
	if err != nil {
		return nil, err
	}
	if c.def.stream == nil {
		spec.Channels, spec.From, spec.To = []Channel{{ID: tableRows}}, catalog.Always, catalog.Forever
	}
	scan := &scanPlan{pieces: make([]scanPiece, 0, len(spec.Channels))}
	if scan.projection, err = c.def.project(spec.Columns, spec.From, spec.To); err != nil {
		return nil, err
	}
	if s.Spread() && c.def.stream != nil {
		if err := s.planSpread(scan, relation, spec); err != nil {
			return nil, err
		}
	} else {
		for _, channel := range spec.Channels {
			scan.add(channel, c.rows(uint32(channel.ID)))
		}
	}
	if scan.inPart > 0 {
		scan.ends = append(scan.ends, len(scan.pieces))
	}
	return scan, nil
}

func (s *scanPlan) add(channel Channel, rows series.Series) {
	start, end := rows.Overlapping(s.from, s.to)
	for span := start; span < end; span++ {
		_, _, count := rows.Bounds(span)
		s.rows += int64(count)
		if s.inPart += count; s.inPart >= partRows || span == end-1 {
			s.pieces = append(s.pieces, scanPiece{channel, rows, start, span + 1})
			start = span + 1
		}
		if s.inPart >= partRows {
			s.ends, s.inPart = append(s.ends, len(s.pieces)), 0
		}
	}
}

// Parts returns the number of parts. Read in turn, they give the rows in order.
// A long channel may span parts.
func (s *scanPlan) Parts() int { return len(s.ends) + len(s.remote) }

// Rows returns an upper bound on the rows that the scan gives.
func (s *scanPlan) Rows() int64 { return s.rows }

// Reader reads parts of a scan.
type Cursor = *scanReader

type scanReader struct {
	scan     *scanPlan
	batch    vector.Batch
	segments []Segment
	run      Run
}

// NewReader returns the buffers with which one goroutine reads parts.
func (s *scanPlan) NewCursor() *scanReader { return &scanReader{scan: s} }

// HasRuns reports whether Read can offer a part's runs. It can't if they are on another node.
func (r *scanReader) HasRuns(part int) bool { return part < len(r.scan.ends) }

// Read emits one part's rows. It first offers each run to want, unless that is nil,
// and leaves out those for which it returns false: the caller has ruled them out,
// or has taken its answer from their summaries.
func (r *scanReader) Read(part int, want func(*Run) bool, emit func(*vector.Batch) error) error {
	scan := r.scan
	if !r.HasRuns(part) {
		if want != nil {
			return sqlerr.New(sqlerr.InternalError, "another node's runs can't be chosen from")
		}
		return scan.readRemote(scan.remote[part-len(scan.ends)], emit)
	}
	w := series.NewWorker(&scan.def.layout)
	defer w.Release()
	r.reset()
	pieces := scan.pieces[:scan.ends[part]]
	if part > 0 {
		pieces = pieces[scan.ends[part-1]:]
	}
	for _, piece := range pieces {
		for span := piece.start; span < piece.end; span++ {
			first, last, count := piece.rows.Bounds(span)
			if want != nil {
				r.run = Run{piece.channel, first, last, count, scan.from <= first && last <= scan.to, scan.def, piece.rows, span}
				if !want(&r.run) {
					continue
				}
			}
			if r.batch.Len+count > vector.BatchRows {
				if err := r.flush(emit); err != nil {
					return err
				}
			}
			start := r.batch.Len
			if err := scan.appendSpan(w, &r.batch, piece.channel.Key, piece.rows, span); err != nil {
				return err
			}
			if n := len(r.segments); n > 0 && r.segments[n-1].Channel.ID == piece.channel.ID {
				r.segments[n-1].To = r.batch.Len
			} else if r.batch.Len > start {
				r.segments = append(r.segments, Segment{piece.channel, start, r.batch.Len})
			}
		}
	}
	return r.flush(emit)
}

func (r *scanReader) flush(emit func(*vector.Batch) error) error {
	if r.batch.Len == 0 {
		return nil
	}
	defer r.reset()
	return emit(&r.batch)
}

func (r *scanReader) reset() {
	series.Reset(&r.batch, r.scan.types)
	r.segments = r.segments[:0]
}

// Segments says, during a call of emit, which channels the batch holds, unless it is from another node.
func (r *scanReader) Segments() []Segment { return slices.Clip(r.segments) }

// appendSpan adds to dst the rows of a span that lie in the range.
func (p *projection) appendSpan(w *series.Worker, dst *vector.Batch, key []types.Value, rows series.Series, span int) error {
	from, to, err := w.Within(rows, span, p.from, p.to)
	if err != nil || from == to {
		return err
	}
	return p.appendRows(w, dst, key, rows, span, from, to)
}

// appendRows adds rows [from, to) of a span to dst.
func (p *projection) appendRows(w *series.Worker, dst *vector.Batch, key []types.Value, rows series.Series, span, from, to int) error {
	for i, place := range p.stored {
		if place < 0 {
			block.AppendRepeated(dst.Cols[i], key[^place], to-from)
		} else if err := w.AppendPart(dst.Cols[i], rows, span, place, from, to); err != nil {
			return err
		}
	}
	dst.Len += to - from
	return nil
}

// Run is consecutive readings of one channel, or rows of a table. It is valid during
// the call that it is passed to. A busy channel's runs don't cross an hour of UTC.
type Run struct {
	Channel     Channel
	First, Last int64
	Count       int
	// Whole is whether all of it lies in the scan's range of time. If not, its
	// summaries cover more than the scan would give.
	Whole bool

	def  *definition
	rows series.Series
	span int
}

// Summary describes a column of the relation over the whole run. There is none for
// columns of objects, such as numeric, or of long strings. Times have no sum.
func (r *Run) Summary(column int) (Summary, bool) {
	place := timeColumn
	if column != RowIDColumn {
		place = r.def.stored[column]
	}
	count := int64(r.Count)
	switch {
	case place < 0:
		key := r.Channel.Key[^place]
		return repeatedSummary(key, count), key.Rep() != types.RepObject
	case place == timeColumn:
		return Summary{Count: count, Min: types.NewInt(r.First), Max: types.NewInt(r.Last), Overflowed: true}, true
	case r.def.layout.Types[place].Rep() == types.RepObject || r.def.layout.Dropped[place]:
		return Summary{}, false
	}
	return r.rows.Summary(&r.def.layout, r.span, place)
}

func repeatedSummary(value types.Value, count int64) Summary {
	summary := Summary{Count: count, Min: value, Max: value}
	switch value.Rep() {
	case types.RepInt:
		summary.Sum, summary.IntSum = float64(value.Int())*float64(count), value.Int()*count
		summary.Overflowed = summary.Sum >= 1<<62 || summary.Sum <= -1<<62
	case types.RepFloat:
		summary.Sum = value.Float() * float64(count)
	}
	return summary
}
