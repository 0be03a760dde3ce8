package rollup

import (
	"cmp"
	"context"
	"slices"

	"lacuna/archive"
	"lacuna/internal/bug"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
)

const (
	// groupsAtOnce and rowsAtOnce bound one transaction.
	groupsAtOnce = 4096
	// longestSilence is how many buckets with no reading are stored in a row. A stray reading
	// from decades ago must not cost millions, and a longer silence is as quickly computed.
	longestSilence = 10_000
)

// Filler stores a roll-up's buckets. Any number may run at once: of two that write to one group, the second fails.
type Filler struct {
	Rollup *plan.Rollup
	Store  archive.Archive
	// NewQuery returns an execution in a snapshot, which starts now.
	NewQuery func(archive.Snapshot) *exec.Query
}

// Channels returns the root's channels that the roll-up sums up.
func Channels(b *exec.Builder, rollup *plan.Rollup) ([]archive.Channel, error) {
	scan, err := b.NewStreamScan(physical.NewScan(rollup.Channels))
	if err != nil {
		return nil, err
	}
	extent, err := scan.Extent()
	return extent.Channels, err
}

// Fill stores the buckets that are over. A group that fails does not keep the others from it.
func (f Filler) Fill(ctx context.Context) (failure error) {
	snapshot := f.Store.Snapshot(ctx)
	channels, err := Channels(f.NewQuery(snapshot).Builder(), f.Rollup)
	if snapshot.Release(); err != nil {
		return err
	}
	groups, _ := Layout{f.Rollup}.groupsOf(channels)
	// After so many failures it is not a few groups that are at fault.
	patience := 64
	var fill func(groups []*Group)
	fill = func(groups []*Group) {
		err := f.fillAll(ctx, groups)
		if patience--; err != nil && len(groups) > 1 && patience > 0 && ctx.Err() == nil {
			fill(groups[:len(groups)/2])
			fill(groups[len(groups)/2:])
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	for some := range slices.Chunk(groups, groupsAtOnce) {
		patience++
		fill(some)
	}
	return failure
}

func (f Filler) fillAll(ctx context.Context, groups []*Group) (err error) {
	const mostClashes = 3
	for clashes := 0; len(groups) > 0; {
		left, err := f.step(ctx, groups)
		switch {
		case err == nil:
			groups = left
		case clashes < mostClashes && (sqlerr.Is(err, sqlerr.SerializationFailure) || sqlerr.Is(err, sqlerr.UniqueViolation)):
			clashes++
		default:
			return err
		}
	}
	return nil
}

// step commits some of the groups' pending buckets, and returns the groups that have more.
func (f Filler) step(ctx context.Context, named []*Group) (left []*Group, err error) {
	defer bug.RecoverTo(&err)
	txn := f.Store.Begin()
	defer txn.Rollback()
	snapshot := txn.Snapshot(ctx)
	defer snapshot.Release()
	b := f.NewQuery(snapshot).Builder()
	r, err := NewReader(b, f.Rollup)
	if err != nil || snapshot.RelationByID(r.Root.ID) != r.Root {
		// The plans are for other declarations. The next fill has new ones.
		return nil, err
	}
	channels, err := r.membersOf(b, named)
	if err != nil {
		return nil, err
	}
	groups, err := r.Assess(channels)
	if err != nil {
		return nil, err
	}
	w := &writing{Reader: r, chosen: map[*Group]spans{}, rows: vector.NewBatch(r.types())}
	if groups, left, err = w.choose(groups); err != nil || len(groups) == 0 {
		return nil, err
	}
	if err := w.write(ctx, txn, groups); err != nil {
		return nil, err
	}
	return left, txn.Commit(ctx)
}

// membersOf returns the channels that some groups have now.
func (r *Reader) membersOf(b *exec.Builder, groups []*Group) (channels []archive.Channel, _ error) {
	if len(r.RootKey) == len(r.Root.Stream.Key) {
		for _, g := range groups {
			if channel, ok := r.snapshot.Channel(r.Root, g.Key); ok {
				channels = append(channels, channel)
			}
		}
		return channels, nil
	}
	named := map[string]bool{}
	for _, g := range groups {
		named[keyOf(g.Key)] = true
	}
	all, err := Channels(b, r.Rollup)
	return slices.DeleteFunc(slices.Clone(all), func(c archive.Channel) bool { return !named[keyOf(r.GroupKey(c.Key))] }), err
}

// writing is one transaction of a Filler.
type writing struct {
	*Reader
	chosen map[*Group]spans
	rows   *vector.Batch
}

// choose picks the buckets to store now. It returns the groups to write, and those that will have more to do.
func (w *writing) choose(groups []*Group) (written, left []*Group, _ error) {
	room := int64(rowsAtOnce)
	for _, g := range groups {
		pending := w.pending(g).within(span{allTime.from, w.decided(g)})
		if len(pending) == 0 && g.outdated == allTime.until {
			continue
		}
		if room <= 0 {
			left = append(left, g)
			continue
		}
		if written = append(written, g); len(pending) == 0 {
			continue
		}
		silence, err := w.silence(g, pending[0])
		if err != nil {
			return nil, nil, err
		}
		head := silence
		if silence.isEmpty() {
			head = w.grid.head(pending[0], bucketsAtOnce)
			w.chosen[g], room = spans{head}, room-w.grid.count(head)
		}
		if g.skipped = g.skipped.with(silence); len(pending.without(head)) > 0 {
			left = append(left, g)
		}
	}
	return written, left, w.Err()
}

func (w *writing) write(ctx context.Context, txn archive.Txn, groups []*Group) error {
	for _, some := range w.schedule(groups, func(g *Group) spans { return w.chosen[g] }) {
		if err := w.compute(some, true, true, w.rows); err != nil {
			return err
		}
	}
	if err := w.addVanished(groups); err != nil {
		return err
	}
	old, updated, first := vector.NewBatch(w.types()), vector.NewBatch(w.types()), vector.NewBatch(w.types())
	for _, g := range groups {
		next, err := w.remark(g)
		if err != nil {
			return err
		}
		if next.stored = next.stored.with(w.chosen[g]...); g.saved == "" {
			first.AppendRow(w.progressRow(g, next.encode()))
		} else {
			old.AppendRow(w.progressRow(g, g.saved))
			updated.AppendRow(w.progressRow(g, next.encode()))
		}
	}
	// Both ways of writing the progress fail if another has meanwhile.
	if err := cmp.Or(w.Err(), txn.UpdateReadings(ctx, w.store, old, updated)); err != nil {
		return err
	}
	if _, err := txn.Insert(ctx, w.store, first, archive.WriteOptions{}); err != nil {
		return err
	}
	_, err := txn.Insert(ctx, w.store, w.rows, archive.WriteOptions{Conflict: archive.ConflictReplace})
	return err
}

func (w *writing) progressRow(g *Group, encoded string) []types.Value {
	row := w.emptyRow(g.Key, progressTime)
	row[w.progress()] = types.NewString(encoded)
	return row
}

// addVanished adds an empty row for each bucket that had one and now has none. Deleting it would leave a gap.
func (w *writing) addVanished(groups []*Group) error {
	var computed map[string]bool
	var row []types.Value
	for _, g := range groups {
		if g.saved == "" || w.chosen[g] == nil {
			continue
		}
		stored, err := w.snapshot.Readings(w.store, g.channel.ID, w.chosen[g][0].from, w.chosen[g][0].until-1, []int{w.Time()})
		if err != nil {
			return err
		}
		if stored.Len > 0 && computed == nil {
			computed = map[string]bool{}
			for i := range w.rows.Len {
				row = w.rows.Row(i, row)
				computed[keyOf(row[:w.State()])] = true
			}
		}
		for _, start := range stored.Cols[0].Ints {
			if empty := w.emptyRow(g.Key, start); !computed[keyOf(empty[:w.State()])] {
				w.rows.AppendRow(empty)
			}
		}
	}
	return nil
}
