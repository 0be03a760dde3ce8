package mvcc

import (
	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// partRows is about the most rows in one part of a scan.
const partRows = 32 << 10

// resendsInScan stands for resendColumn among the columns of a scan.
const resendsInScan = -2

// Scan implements archive.Scan.
type Scan struct {
	projection
	spec   archive.ScanSpec
	pieces []scanPiece
	// ends holds, for each part, the index after its last piece.
	ends []int
	rows int64
	// inPart counts the rows of the pieces after the last end, which are the last part.
	inPart int
}

// scanPiece is some short channels, or else some consecutive spans of a long one.
type scanPiece struct {
	channels []archive.Channel
	// content has the short ones, under the ids of stored.
	content *Content
	stored  []archive.Channel
	// These are set if content is not.
	rows       *series.Series
	start, end int
}

// A channel of up to so many readings is planned by their number alone, with no look at its spans.
const shortSeries = 256

// projection is the columns and the range of time that a read wants.
type projection struct {
	def *Definition
	// stored holds the columns as Definition.stored does.
	stored   []int
	types    []types.Type
	from, to int64
}

func (d *Definition) project(columns []int, from, to int64) (projection, error) {
	p := projection{def: d, from: from, to: to, stored: make([]int, len(columns)), types: make([]types.Type, len(columns))}
	for i, column := range columns {
		switch {
		case column == archive.RowIDColumn && d.Stream == nil:
			p.types[i] = types.Int8
		case column == resendsInScan && d.Layout.Numbered:
			p.stored[i], p.types[i] = resendColumn, types.Int8
		case column < 0 || column >= len(d.stored):
			return p, ConcurrentChange(d.Relation)
		default:
			p.stored[i], p.types[i] = d.stored[column], d.Relation.Columns[column].Type
		}
	}
	return p, nil
}

func (s *Reader) Scan(relation *catalog.Relation, spec archive.ScanSpec) (archive.Scan, error) {
	c, err := s.content(relation)
	if err != nil {
		return nil, err
	}
	if c.Def.Stream == nil {
		spec.Channels, spec.From, spec.To = []archive.Channel{{ID: TableRows}}, catalog.Always, catalog.Forever
	}
	scan, err := c.Def.NewScan(spec)
	if err != nil {
		return nil, err
	}
	scan.Add(c, spec.Channels, spec.Channels)
	return scan, nil
}

// NewScan returns a scan of no channels yet.
func (d *Definition) NewScan(spec archive.ScanSpec) (*Scan, error) {
	p, err := d.project(spec.Columns, spec.From, spec.To)
	return &Scan{projection: p, spec: spec}, err
}

// Types returns those of the scan's columns.
func (s *Scan) Types() []types.Type { return s.types }

// Add appends to the scan some channels, which a content has under the ids of stored.
func (s *Scan) Add(c *Content, channels, stored []archive.Channel) {
	first := 0
	addShort := func(end int) {
		if first < end {
			s.addPiece(scanPiece{channels: channels[first:end], content: c, stored: stored[first:end]})
		}
		first = end
	}
	for i := range channels {
		rows := c.Peek(uint32(stored[i].ID))
		if rows.Count() > shortSeries {
			addShort(i)
			s.addLong(channels[i:i+1], rows)
			first++
		} else if s.count(int(rows.Count())) {
			addShort(i + 1)
		}
	}
	addShort(len(channels))
}

func (s *Scan) addLong(channel []archive.Channel, rows *series.Series) {
	start, end := rows.Overlapping(s.spec.FromOf(channel[0]), s.to)
	for span := start; span < end; span++ {
		if _, _, count := rows.Bounds(span); s.count(count) || span == end-1 {
			s.addPiece(scanPiece{channels: channel, rows: rows, start: start, end: span + 1})
			start = span + 1
		}
	}
}

// count takes rows of the next piece, and reports whether they fill the last part.
func (s *Scan) count(rows int) bool {
	s.rows, s.inPart = s.rows+int64(rows), s.inPart+rows
	return s.inPart >= partRows
}

func (s *Scan) addPiece(piece scanPiece) {
	if s.pieces = append(s.pieces, piece); s.inPart >= partRows {
		s.ends, s.inPart = append(s.ends, len(s.pieces)), 0
	}
}

func (s *Scan) Parts() int { return len(s.ends) + min(s.inPart, 1) }

func (s *Scan) Rows() int64 { return s.rows }

// cursor reads parts of a scan.
type cursor struct {
	scan *Scan
	// batch is the worker's while a part is read, so that many small scans share their buffers.
	batch *vector.Batch
	run   spanRun
}

func (s *Scan) NewCursor() archive.Cursor { return &cursor{scan: s} }

func (r *cursor) HasRuns(int) bool { return true }

func (r *cursor) Read(part int, want func(*archive.Run) bool, emit func(*vector.Batch) error) error {
	scan := r.scan
	w := series.NewWorker(&scan.def.Layout)
	defer w.Release()
	r.batch = series.Reset(&w.Scanned, scan.types)
	pieces := scan.pieces
	if part < len(scan.ends) {
		pieces = pieces[:scan.ends[part]]
	}
	if part > 0 {
		pieces = pieces[scan.ends[part-1]:]
	}
	own := scan.projection
	r.run.def, r.run.Summarizer = scan.def, &r.run
	for _, piece := range pieces {
		for i, channel := range piece.channels {
			if own.from = scan.spec.FromOf(channel); piece.content != nil {
				piece.rows = piece.content.Peek(uint32(piece.stored[i].ID))
				piece.start, piece.end = piece.rows.Overlapping(own.from, own.to)
			}
			if piece.rows.HasPages(piece.start, piece.end) {
				section, err := piece.rows.Section(piece.start, piece.end)
				if err != nil {
					return err
				}
				piece.rows = &section
				piece.start, piece.end = piece.rows.Overlapping(own.from, own.to)
			}
			r.run.Channel, r.run.rows = channel, piece.rows
			for span := piece.start; span < piece.end; span++ {
				first, last, count := piece.rows.Bounds(span)
				if run := &r.run; want != nil {
					run.span, run.First, run.Last, run.Count, run.Whole = span, first, last, count, own.from <= first && last <= own.to
					if !want(&run.Run) {
						continue
					}
				}
				if r.batch.Len+count > vector.BatchRows {
					if err := r.flush(emit); err != nil {
						return err
					}
				}
				if err := own.appendSpan(w, r.batch, channel.Key, piece.rows, span); err != nil {
					return err
				}
			}
		}
	}
	return r.flush(emit)
}

func (r *cursor) flush(emit func(*vector.Batch) error) error {
	if r.batch.Len == 0 {
		return nil
	}
	defer series.Reset(r.batch, r.scan.types)
	return emit(r.batch)
}

// appendSpan adds to dst the rows of a span that lie in the range.
func (p *projection) appendSpan(w *series.Worker, dst *vector.Batch, key []types.Value, rows *series.Series, span int) error {
	from, to, err := w.Within(rows, span, p.from, p.to)
	if err != nil || from == to {
		return err
	}
	return p.appendRows(w, dst, key, rows, span, from, to)
}

// appendRows adds rows [from, to) of a span to dst.
func (p *projection) appendRows(w *series.Worker, dst *vector.Batch, key []types.Value, rows *series.Series, span, from, to int) error {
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

// spanRun is a span as it is offered to a scan's caller.
type spanRun struct {
	archive.Run
	def  *Definition
	rows *series.Series
	span int
}

func (r *spanRun) Summarize(summary *archive.Summary, column int) bool {
	place := timeColumn
	if column != archive.RowIDColumn {
		place = r.def.stored[column]
	}
	count := int64(r.Count)
	switch {
	case place < 0:
		key := r.Channel.Key[^place]
		*summary = repeatedSummary(key, count)
		return key.Rep() != types.RepObject
	case place == timeColumn:
		*summary = archive.Summary{Count: count, Min: types.NewInt(r.First), Max: types.NewInt(r.Last), Overflowed: true}
		return true
	case r.def.Layout.Types[place].Rep() == types.RepObject || r.def.Layout.Dropped[place]:
		*summary = archive.Summary{}
		return false
	}
	return r.rows.Summarize(summary, &r.def.Layout, r.span, place)
}

func repeatedSummary(value types.Value, count int64) archive.Summary {
	summary := archive.Summary{Count: count, Min: value, Max: value}
	switch value.Rep() {
	case types.RepInt:
		summary.Sum, summary.IntSum = float64(value.Int())*float64(count), value.Int()*count
		summary.Overflowed = summary.Sum >= 1<<62 || summary.Sum <= -1<<62
	case types.RepFloat:
		summary.Sum = value.Float() * float64(count)
	}
	return summary
}
