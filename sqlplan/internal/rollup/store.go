// Package rollup reads and fills roll-ups. docs/internals/rollups.md describes the design.
//
// A roll-up's buckets are kept in a hidden stream, its store. The store is only ever a shortcut,
// except for buckets whose readings are gone: a read finds which stored buckets still hold for its
// snapshot, and computes the others from the source. So no answer depends on when the store was filled.
//
// Invariants:
//   - A group's buckets and its progress are one channel of the store, and so commit together.
//   - Each stored bucket that the progress lists was computed from the source as its marks describe it.
//   - Retention discards no reading until every bucket that needs it is stored.
package rollup

import (
	"slices"
	"strconv"
	"time"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/functions"
)

// Layout numbers the columns of a store: the key, the time, the state, the progress, and then the parts of each value.
type Layout struct{ *plan.Rollup }

// The parts of a value. Plain is a plain query's result, and the rest are functions.Parts of a history query's.
const (
	Plain = iota
	Estimate
	Low
	High
	Flags
	parts
)

// The bits of a bucket's state. With neither of the first two, it has no row.
const (
	// Received is set if a plain query has the row, and Possible if a history query has.
	Received = 1 << iota
	Possible
	// Perhaps is set if only some worlds have it, and Inexact if they differ in a value.
	Perhaps
	Inexact
)

// progressTime is where a channel has the one reading that is its progress: at the start of 2250, after every bucket.
const progressTime = 8_835_955_200 * types.MicrosPerSecond

// The columns after the key.
func (l Layout) Time() int     { return len(l.RootKey) }
func (l Layout) State() int    { return l.Time() + 1 }
func (l Layout) progress() int { return l.Time() + 2 }

// Part returns the column of a part of one of Values.
func (l Layout) Part(value, part int) int { return l.progress() + 1 + value*parts + part }

// Column returns the store's column for one of the relation's. For a value that is one of its parts.
func (l Layout) Column(column, part int) int {
	if value := l.ValueOf(column); value >= 0 {
		return l.Part(value, part)
	}
	if at := slices.Index(l.Relation.Stream.Key, column); at >= 0 {
		return at
	}
	return l.Time()
}

// ValueOf returns the place among Values of a column of the relation, or -1.
func (l Layout) ValueOf(column int) int {
	return slices.IndexFunc(l.Values, func(v plan.RollupValue) bool { return v.Column == column })
}

// tally returns a part of the count of readings. Its low bound counts only those that have all their
// values, so that a bucket that lacks one is Inexact even where a declaration settles its results.
func (l Layout) tally(part int) int { return l.Part(len(l.Values)-1, part) }

func (l Layout) types() (list []types.Type) {
	relation := l.Relation
	for _, column := range append(slices.Clip(relation.Stream.Key), relation.Stream.Time) {
		list = append(list, relation.Columns[column].Type)
	}
	list = append(list, types.Int2, types.Bytea)
	for _, value := range l.Values {
		t := relation.Columns[value.Column].Type
		list = append(list, t, t, t, t, types.Int2)
	}
	return list
}

// emptyRow returns a bucket that has no row.
func (l Layout) emptyRow(key []types.Value, start int64) []types.Value {
	row := make([]types.Value, l.Part(len(l.Values), 0))
	copy(row, key)
	row[l.Time()], row[l.State()] = types.NewInt(start), types.NewInt(0)
	for _, part := range [...]int{Plain, High} {
		row[l.tally(part)] = types.NewInt(0)
	}
	return row
}

// forget leaves a bucket its estimates and nothing else.
func (l Layout) forget(row []types.Value) {
	row[l.State()] = types.NewInt(row[l.State()].Int() | Possible | Perhaps | Inexact)
	for i, value := range l.Values {
		high, flags := functions.AnyValueParts(l.Relation.Columns[value.Column].Type)
		row[l.Part(i, Low)], row[l.Part(i, High)], row[l.Part(i, Flags)] = types.Null, high, types.NewInt(flags)
	}
}

// lacks reports whether a bucket among some rows lacks a reading or a value, and so may owe something to what bounds those.
func (l Layout) lacks(rows *vector.Batch, i int) bool {
	state := rows.Cols[l.State()].Ints[i]
	return state != 0 && (state != Received|Possible || rows.Cols[l.tally(Plain)].Value(i) != rows.Cols[l.tally(High)].Value(i))
}

// NewStore returns the hidden stream for a roll-up's buckets.
func NewStore(rollup *plan.Rollup, id catalog.ID) *catalog.Relation {
	const farFuture = 290 * 365 * 24 * time.Hour
	layout := Layout{rollup}
	store := &catalog.Relation{ID: id, Name: "rollup_" + strconv.Itoa(int(id)), Kind: catalog.KindStream, Stream: &catalog.Stream{
		Keyed: true, Time: layout.Time(), Sequence: -1, Complete: true,
		Earliest: -archive.Horizon + 1, MaxFuture: farFuture,
	}}
	for i, t := range layout.types() {
		if store.Columns = append(store.Columns, catalog.Column{Name: "c" + strconv.Itoa(i), Type: t}); i < layout.Time() {
			store.Stream.Key = append(store.Stream.Key, i)
		}
	}
	return store
}

// NarrowestBucket keeps the edges of buckets further apart than bounds on time are rounded.
const NarrowestBucket = time.Second

// Width returns that of a roll-up's present bucket, or an error if its buckets cannot be kept.
func Width(rollup *plan.Rollup, env *builtin.Env) (time.Duration, error) {
	g, err := newGrid(rollup, env)
	if err != nil {
		return 0, err
	}
	// Enough buckets to pass a change of the clocks, if they are long enough for that to matter.
	const tried = 400
	start := g.start(env.StatementStart.UnixMicro())
	width := g.next(start) - start
	for i := 0; g.source != nil && i < tried && start < lastTime; i++ {
		if g.source.start(start) != start {
			return 0, errMisaligned()
		}
		start = g.next(start)
	}
	if g.err == nil && width > 100*366*types.MicrosPerDay {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "a roll-up's bucket must be at most 100 years")
	}
	return time.Duration(width) * time.Microsecond, g.err
}
