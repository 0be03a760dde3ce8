package threeval

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/streamview"
	"lacuna/sqlplan/internal/timewalk"
)

// overTime runs a plan.OverTime in a history query. It is the timewalk.Doubts of the channel in hand.
type overTime struct {
	*unwatchedScan
	walker *timewalk.Walker
	// tracks computes the plan's Tracks, and unseen the key, its Clocks and its Tracks.
	tracks, unseen *program

	channel *streamview.Channel
	// blame is the channels that subqueries have turned on.
	blame   nullsem.Blame
	columns []nullsem.Value
}

func (b *builder) overTime(n *plan.OverTime) (_ relation, err error) {
	scan, _ := n.Input.(*plan.Scan)
	p, err := timewalk.NewPlan(n, scan, b.isDoubtful)
	if err != nil {
		return relation{}, err
	}
	doubtful, plain := lists.Split(scan.Filter, b.isDoubtful)
	slots, err := b.newStreamScan(plan.Edit(scan, func(c *plan.Scan) { c.Filter = plain }))
	if err != nil {
		return relation{}, err
	}
	o := &overTime{unwatchedScan: b.newUnwatchedScan(slots, scan)}
	options := timewalk.Options{Builder: b.Builder, Read: o.whole, Doubts: o}
	if !b.anyDoubtful(p.Tracks) {
		options.Tracks = plainExprs(p.Tracks)
	}
	if lacks, _ := o.lackTests(); len(lacks) > 0 {
		options.Lacks = &plan.Or{Terms: lacks}
	}
	if options.Clock, err = b.clock(p); err != nil {
		return relation{}, err
	}
	if o.tracks, err = b.compile(p.Tracks, scan.Output); err != nil {
		return relation{}, err
	}
	if o.unseen, err = b.compile(slices.Concat(plan.Refs(scan.KeyColumns()), p.Clocks, p.Tracks), scan.Output); err != nil {
		return relation{}, err
	}
	if o.walker, err = timewalk.New(p, options); err != nil || len(doubtful) == 0 {
		return b.serial(n.Output, o.run), err
	}
	return b.filter(b.serial(n.Output, o.run), plan.AllOf(doubtful))
}

// clock works out a plan's Clocks over a range of time, by their bounds.
func (b *builder) clock(p *timewalk.Plan) (timewalk.Clock, error) {
	clocks, err := b.compile(p.Clocks, append(p.Scan.KeyColumns(), p.Scan.ColumnOf(p.Scan.Relation.Stream.Time)))
	return func(key []types.Value, from, to int64) ([]types.Value, error) {
		time := nullsem.Unknown(nullsem.Range(types.NewInt(from), types.NewInt(to)))
		result, _, err := clocks.compute(nullsem.SureRow(append(nullsem.ExactValues(key), time)))
		if err != nil || !nullsem.AllExact(result.values) || len(result.wider) > 0 {
			return nil, err
		}
		return nullsem.ShownValues(result.values, nil), nil
	}, err
}

// window is the history window as a range of time.
func (o *overTime) window() timewalk.Range {
	r := timewalk.Range{First: max(o.From, timewalk.Always.First), Last: o.To, End: o.End, Open: o.Open}
	if r.Start = r.First; o.End == o.To && r.First > timewalk.Always.First {
		// The window is (start, end].
		r.Start--
	}
	r.SureFrom = r.Start
	return r
}

func (o *overTime) run(out *writer) error {
	extent, err := o.extent.Extent()
	if err == nil {
		err = o.walker.Start()
	}
	if err != nil || o.ByRows && o.Last == 0 {
		return err
	}
	for _, channel := range extent.Channels {
		if err := o.follow(channel, out); err != nil {
			return err
		}
	}
	return o.emitUnwatched(func(row nullsem.Row) error { return o.emitUnseen(row, out) })
}

func (o *overTime) follow(channel archive.Channel, out *writer) error {
	o.channel, o.blame = o.Channel(channel), nil
	if o.Snapshot.Unserved(o.Relation, channel.ID) != nil {
		gap := archive.Gap{Max: archive.Unbounded, First: o.From, Last: o.To, Reason: archive.GapUnserved}
		row := o.unwatchedRow(nullsem.ExactValues(channel.Key), timeIn(gap), gap)
		if err := o.checkServed(o.channel, gap); err != nil {
			return err
		}
		row.Blame = o.channel.Blame(firstOf(gap))
		return o.emitUnseen(row, out)
	}
	window, err := o.windowOf(channel)
	if err != nil {
		return err
	}
	return o.walker.Channel(channel, window, func(row timewalk.Row) (err error) {
		if !row.IsSure() {
			row.Blame = o.blame.Union(o.channel.Blame(row.FirstMissing))
		}
		if row.Opens {
			if row.Row, err = o.mayOpenEarlier(row.Row); err != nil {
				return err
			}
		}
		return out.row(row.Row)
	})
}

// windowOf returns a channel's own window, which may be held back for a slot that is not overdue, or hold only its last slots.
func (o *overTime) windowOf(channel archive.Channel) (timewalk.Range, error) {
	r := o.window()
	if o.Open {
		due, err := o.View.Due(channel.ID, o.To, o.To)
		if err != nil {
			return r, err
		}
		if due.End < o.To {
			r.Last, r.End = due.End, due.End+1
		}
		if start := o.StartFor(due.End); start < o.From {
			r.First, r.Start, r.SureFrom = start, start, start
		}
	}
	if !o.ByRows {
		return r, nil
	}
	line, err := o.timelineOf(channel)
	r.First, r.SureFrom = timewalk.Always.Last, r.End
	for i, next := range line.stretches {
		first, last := line.span(i)
		if r.First = min(r.First, first); next.gap != nil && next.gap.Spaced() {
			last = next.gap.LatestAt(0)
		}
		if !next.perhaps && (next.gap == nil || next.gap.Min > 0) {
			r.SureFrom = min(r.SureFrom, last)
		}
	}
	r.Start, o.channel.From = r.First, r.First
	return r, err
}

// emitUnseen emits the node's rows for a row of readings that nothing is known of: in unwatched time, or on a channel that is absent or unserved.
func (o *overTime) emitUnseen(row nullsem.Row, out *writer) error {
	at := o.position(o.Stream.Time)
	from, until, window := timewalk.Always.Start, o.End, o.window()
	if time := row.Values[at].Bounds(); !time.Low.IsNull() {
		from = time.Low.Int()
	}
	// They may hold up to the channel's first reading.
	key := make([]nullsem.Value, len(o.Stream.Key))
	for i, source := range o.Stream.Key {
		key[i] = row.Values[o.position(source)]
	}
	if row.IsPhantom() && nullsem.AllExact(key) {
		if channel, ok := o.Snapshot.Channel(o.Relation, nullsem.ShownValues(key, nil)); ok {
			first, found, err := o.Snapshot.KnownAfter(o.Relation, channel.ID, -1, from)
			if err != nil {
				return err
			} else if found {
				until = min(until, first.Time)
			}
			if o.Slack > 0 {
				if window, err = o.windowOf(channel); err != nil {
					return err
				}
			}
		}
	}
	row.Values = slices.Clone(row.Values)
	row.Values[at] = nullsem.Unknown(nullsem.Range(row.Values[at].Bounds().Low, types.NewInt(max(from, min(until-1, o.To), row.Values[at].Bounds().High.Int()))))
	return o.unseen.each(row, func(row nullsem.Row, values []nullsem.Value) error {
		return o.walker.Unseen(row.WithValues(values), from, until, window, out.row)
	})
}

// mayOpenEarlier marks the start, the length and the peak of a channel's first episode, which unwatched readings could change.
func (o *overTime) mayOpenEarlier(row nullsem.Row) (nullsem.Row, error) {
	gaps, err := o.gapsBefore(o.channel.Channel)
	if err != nil || len(gaps) == 0 {
		return row, err
	}
	start := len(o.Stream.Key)
	wider := []nullsem.Wider{{At: start, Value: nullsem.Unknown(nullsem.Range(timeIn(gaps[0]).Bounds().Low, row.Values[start].Bounds().High))}}
	for at := start + 2; at < len(row.Values); at++ {
		bounds := row.Values[at].Bounds()
		wider = append(wider, nullsem.Wider{At: at, Value: nullsem.Unknown(nullsem.Bounds{Low: bounds.Low, OrNull: bounds.OrNull})})
	}
	return row.WithWider(wider, o.channel.BlameUnwatched(firstOf(gaps[0]))), nil
}

// Due implements timewalk.Doubts.
func (o *overTime) Due(from, to int64) (schedule.Due, error) {
	return o.DueOrIdle(o.channel.ID, from, to)
}

// Reading implements timewalk.Doubts.
func (o *overTime) Reading(batch *vector.Batch, i int) ([]nullsem.Value, error) {
	clear(o.limits)
	row, err := o.readingRow(o.channel.Channel, batch, i)
	return row.Values, err
}

// Enter implements timewalk.Doubts.
func (o *overTime) Enter(gap archive.Gap) (tapers bool, err error) {
	if err := o.checkServed(o.channel, gap); err != nil {
		return false, err
	}
	o.Explain(gap)
	tapers, err = o.findLimits(o.channel, gap)
	return tapers || o.state.Fills, err
}

// Lost implements timewalk.Doubts.
func (o *overTime) Lost(part archive.Gap) []nullsem.Value {
	o.columns = o.columns[:0]
	for c, source := range o.node.Source {
		var v nullsem.Value
		switch key := slices.Index(o.Stream.Key, source); {
		case key >= 0:
			v = nullsem.Exact(o.channel.Key[key])
		case source == o.Stream.Sequence:
			numbers := o.numbersOf(part.Loose(0, part.Max))
			if part.Numbered && part.Min == part.Max && part.NumberAt(part.Max-1)-part.NumberAt(0) == part.Max-1 {
				numbers = o.numbersOf(part)
			}
			v = nullsem.Unknown(numbers.Bounds())
		case source != o.Stream.Time:
			v = o.missingIn(c, part, true)
		}
		o.columns = append(o.columns, v)
	}
	return o.columns
}

// Rises implements timewalk.Doubts.
func (o *overTime) Rises(column int) bool {
	return o.limits[column].Nondecreasing || !o.Stream.IsMeasure(o.node.Source[column]) && o.node.Source[column] != o.Stream.Sequence
}

// Tracks implements timewalk.Doubts. What unwatched readings could change in a subquery widens the bounds.
func (o *overTime) Tracks(columns []nullsem.Value) ([]nullsem.Value, error) {
	row := nullsem.SureRow(columns)
	row.Copies.Min = 0
	result, _, err := o.tracks.compute(row)
	for _, wider := range result.wider {
		result.values[wider.At] = nullsem.Unknown(wider.Value.Bounds().Hull(result.values[wider.At].Bounds()))
	}
	o.blame = o.blame.Union(result.blame)
	return result.values, err
}
