package rollup

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
)

// Reader reads a roll-up in one snapshot. It belongs to one goroutine.
type Reader struct {
	Layout
	*exec.Query
	snapshot archive.Snapshot
	store    *catalog.Relation
	zoned    *builtin.Env
	grid     *grid
	// over is the cut before which buckets are worth storing.
	over int64
}

// NewReader returns a reader of the builder's snapshot.
func NewReader(b *exec.Builder, rollup *plan.Rollup) (_ *Reader, err error) {
	r := &Reader{Layout: Layout{rollup}, Query: b.Query, snapshot: b.Snapshot, store: b.Snapshot.RelationByID(rollup.Relation.Rollup().Store)}
	if r.store == nil {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", rollup.Relation.Name)
	}
	if r.zoned, err = inZone(b.Env, rollup); err != nil {
		return nil, err
	}
	if r.grid, err = newGrid(rollup, b.Env); err != nil {
		return nil, err
	}
	r.over = r.grid.floor(r.arrived())
	return r, r.grid.err
}

// Err returns why the reader must stop, or nil.
func (r *Reader) Err() error { return cmp.Or(r.grid.err, r.Query.Err()) }

// Request says what to read of some groups.
type Request struct {
	// From and To bound the starts of the buckets, and are included.
	From, To int64
	// Columns are the store's.
	Columns []int
	// History asks for the buckets of a history query, and not those of a plain one.
	History bool
	// Present is whether its window ends at the present. If that is for want of a stated end, it is Open, and the last bucket stops at End.
	Present, Open bool
	End           int64
	// Covered, if set, is told of each group's readings in those buckets, before any of its rows.
	Covered func(g *Group, readings Coverage)
}

// Coverage counts readings. Due is the most that there were, if Known.
type Coverage struct {
	Received, Due int64
	Known         bool
}

// Times returns the first and last instant of the buckets that start in a range.
func (r *Reader) Times(from, to int64) (first, last int64) {
	if first, last = from, to; from > firstTime && from < lastTime && r.grid.start(from) < from {
		first = r.grid.next(r.grid.start(from))
	}
	if first <= to {
		last = r.grid.ceil(min(to, lastTime)+1) - 1
	}
	return first, last
}

// Start returns the start of a time's bucket.
func (r *Reader) Start(t int64) int64 {
	if t <= firstTime || t >= lastTime {
		return t
	}
	return r.grid.start(t)
}

// rowsAtOnce is about how many buckets are computed before any is passed on.
const rowsAtOnce = 1 << 16

// Read emits the groups' buckets, in no order. Some may be in a state that the caller must pass over.
func (r *Reader) Read(groups []*Group, request Request, emit exec.Sink) error {
	if first, _ := r.Times(request.From, request.To); first > request.To {
		return r.Err()
	}
	read := &reading{Reader: r, Request: request, emit: emit, memory: r.NewMemory(), fresh: vector.NewBatch(r.types()), divided: map[*Group]division{}}
	defer read.memory.Release()
	read.buckets = span{max(request.From, firstTime), min(request.To, lastTime) + 1}
	var some []*Group
	size := int64(0)
	for _, g := range groups {
		if g.Unserved {
			continue
		}
		divided, err := read.divide(g)
		if err != nil {
			return err
		}
		read.divided[g] = divided
		for _, s := range divided.fresh {
			size += r.grid.count(s)
		}
		if some = append(some, g); size >= rowsAtOnce {
			if err := read.groups(some); err != nil {
				return err
			}
			some, size = nil, 0
		}
	}
	return read.groups(some)
}

// reading is one call of Read.
type reading struct {
	*Reader
	Request
	// buckets is the range of their starts.
	buckets span
	emit    exec.Sink
	memory  *exec.Memory
	// fresh holds whole rows that are not simply as stored.
	fresh   *vector.Batch
	divided map[*Group]division
}

// division is the times of a group to take from the store, and those to compute.
type division struct{ stored, fresh spans }

func (r *reading) divide(g *Group) (d division, err error) {
	wanted, trusted := r.grid.around(r.buckets).meet(span{g.slots.from, allTime.until}), allTime
	if !r.History {
		wanted = wanted.meet(g.slots)
	}
	if r.Open {
		wanted.until, trusted.until = min(wanted.until, r.End+1), r.over
	}
	for i := 0; r.Present && i < len(g.outlines); i++ {
		// Readings that run ahead of the clock put in doubt as long a time before the present.
		if last := g.outlines[i].Last; last > r.End {
			trusted.until = min(trusted.until, max(r.grid.floor(2*r.End-last), g.frozen))
		}
	}
	d.stored = g.stored.within(wanted.meet(trusted))
	if d.fresh = (spans{wanted}).within(allTime).without(d.stored...); !r.History && !r.OverTime {
		d.fresh, err = r.withReadings(g, d.fresh)
	}
	return d, err
}

func (r *reading) groups(groups []*Group) error {
	if err := r.computeFresh(groups); err != nil {
		return err
	}
	var scans []archive.ScanSpec
	places, clean := map[span]int{}, make([]spans, len(groups))
	for i, g := range groups {
		stored := r.divided[g].stored.within(r.buckets)
		if r.History && len(g.void)+len(g.unbounded) > 0 {
			doubted := g.void.with(g.unbounded...)
			for _, s := range doubted.meet(stored) {
				if err := r.addDoubted(g, s); err != nil {
					return err
				}
			}
			stored = stored.without(doubted...)
		}
		for _, s := range stored {
			if _, seen := places[s]; !seen {
				places[s], scans = len(scans), append(scans, archive.ScanSpec{Columns: r.Columns, From: s.from, To: s.until - 1})
			}
			scans[places[s]].Channels = append(scans[places[s]].Channels, g.channel)
		}
		clean[i] = stored
	}
	if err := r.tellCoverage(groups, clean); err != nil {
		return err
	}
	for _, spec := range scans {
		if err := archive.ScanEach(r.snapshot, r.store, spec, func(batch *vector.Batch) error { return cmp.Or(r.Err(), r.emit(batch)) }); err != nil {
			return err
		}
	}
	return r.emitFresh()
}

func (r *reading) emitFresh() error {
	defer r.fresh.Reset()
	chosen := &vector.Batch{Cols: lists.Pick(nil, r.fresh.Cols, r.Columns), Len: r.fresh.Len}
	return cmp.Or(r.Err(), r.Emit(chosen, r.emit))
}

func (r *reading) computeFresh(groups []*Group) error {
	estimates := slices.ContainsFunc(r.Values, func(v plan.RollupValue) bool { return v.HistoryOnly })
	for _, w := range r.schedule(groups, func(g *Group) spans { return r.divided[g].fresh }) {
		if w.until > r.End {
			w.present, w.open = r.Present, r.Open
		}
		start := r.fresh.Len
		if err := r.compute(w, !r.History || r.Covered != nil, r.History || estimates, r.fresh); err != nil {
			return err
		}
		// The cuts around the range may take in more buckets.
		for i, t := range r.fresh.Cols[r.Time()].Ints[start:] {
			if t < r.buckets.from || t >= r.buckets.until {
				r.fresh.Cols[r.State()].Ints[start+i] = 0
			}
		}
		if err := r.memory.Resize(int64(r.fresh.Len * len(r.fresh.Cols) * 16)); err != nil {
			return err
		}
		// Rows wait only for their coverage to be told.
		if r.Covered == nil {
			if err := r.emitFresh(); err != nil {
				return err
			}
		}
	}
	return r.Err()
}

// addDoubted adds stored buckets that today's declarations or readings contradict, without what is contradicted.
func (r *reading) addDoubted(g *Group, s span) error {
	start, _ := r.Times(s.from, s.until-1)
	stored, err := r.storedRows(g, span{r.grid.floor(start - 1), min(r.grid.ceil(r.grid.ceil(s.until)+1), progressTime)})
	if err != nil {
		return err
	}
	i, _ := slices.BinarySearch(stored.Cols[r.Time()].Ints, start)
	for ; start < s.until && r.Err() == nil; start = r.grid.next(start) {
		row, lacks := r.emptyRow(g.Key, start), false
		if i < stored.Len && stored.Cols[r.Time()].Ints[i] <= start {
			// Over time, the values at a bucket's edges come from the buckets beside it.
			lacks = r.lacks(stored, i) || r.OverTime && (i > 0 && r.lacks(stored, i-1) || i+1 == stored.Len || r.lacks(stored, i+1))
			row, i = stored.Row(i, row), i+1
		}
		if g.void.has(start) || r.Conditional || lacks {
			r.forget(row)
		}
		r.fresh.AppendRow(row)
	}
	return cmp.Or(r.Err(), r.memory.Resize(int64(r.fresh.Len*len(r.fresh.Cols)*16)))
}

// storedRows returns whole rows of the store, in order.
func (r *Reader) storedRows(g *Group, s span) (*vector.Batch, error) {
	return r.snapshot.Readings(r.store, g.channel.ID, s.from, s.until-1, lists.Positions[int](len(r.store.Columns)))
}

func (r *reading) tellCoverage(groups []*Group, stored []spans) error {
	if r.Covered == nil {
		return nil
	}
	computed := map[string]Coverage{}
	var row []types.Value
	for i := range r.fresh.Len {
		if row = r.fresh.Row(i, row); row[r.State()].Int() != 0 {
			key := keyOf(row[:r.Time()])
			sum, seen := computed[key]
			due := row[r.tally(High)]
			computed[key] = Coverage{sum.Received + row[r.tally(Plain)].Int(), sum.Due + due.Int(), (sum.Known || !seen) && !due.IsNull()}
		}
	}
	for i, g := range groups {
		sum, seen := computed[keyOf(g.Key)]
		sum.Known = sum.Known || !seen
		for _, s := range stored[i] {
			summary, err := r.snapshot.Summarize(r.store, g.channel.ID, s.from, s.until-1, []int{r.tally(Plain), r.tally(High)})
			if err != nil {
				return err
			}
			received, due := summary.Columns[0], summary.Columns[1]
			sum = Coverage{sum.Received + received.IntSum, sum.Due + due.IntSum, sum.Known && due.Nulls == 0 && !due.Overflowed}
		}
		r.Covered(g, sum)
	}
	return nil
}

// Build returns the operator of a roll-up's scan in a plain query.
func Build(b *exec.Builder, n *physical.RollupScan) (exec.Operator, error) {
	r, err := NewReader(b, n.Rollup)
	if err != nil {
		return nil, err
	}
	chooser, err := b.NewStreamScan(n.Chosen)
	columns := lists.Map(n.Source, func(source int) int { return r.Column(source, Plain) })
	var gatherer exec.Gatherer
	var received []int32
	return exec.OperatorFunc(func(sinks []exec.Sink) error {
		extent, err := chooser.Extent()
		if err != nil || extent.Empty() {
			return err
		}
		groups, err := r.Assess(extent.Channels)
		if err != nil {
			return err
		}
		request := Request{From: extent.From, To: extent.To, Columns: append(slices.Clip(columns), r.State())}
		return r.Read(groups, request, func(batch *vector.Batch) error {
			received = received[:0]
			for i, state := range batch.Cols[len(columns)].Ints {
				if state&Received != 0 {
					received = append(received, int32(i))
				}
			}
			return gatherer.Pass(&vector.Batch{Cols: batch.Cols[:len(columns)], Len: batch.Len}, received, sinks[0])
		})
	}), err
}
