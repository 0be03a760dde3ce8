package timewalk

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/nullsem/timefold"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
)

// Range is the time that is covered on a channel.
type Range struct {
	// The slots in [First, Last] are in it, and values hold over [Start, End).
	First, Last, Start, End int64
	// SureFrom is by when it has begun in every world.
	SureFrom int64
	// Open is whether it stops at the last slot that is overdue, so that no later one counts.
	Open bool
}

// Always is the Range of a plain query.
var Always = Range{First: -archive.Horizon, Last: archive.Horizon, Start: -archive.Horizon, End: archive.Horizon, SureFrom: -archive.Horizon, Open: true}

// Doubts is what a history query knows of the channel in hand beyond its readings.
type Doubts interface {
	// Due returns the gaps and the idle times in [from, to].
	Due(from, to int64) (schedule.Due, error)
	// Reading returns the scan's columns in a reading that may lack some.
	Reading(batch *vector.Batch, row int) ([]nullsem.Value, error)
	// Enter looks up the limits of a gap's values, and reports whether they differ from slot to slot.
	Enter(gap archive.Gap) (tapers bool, err error)
	// Lost returns the scan's columns in any slot of a part of that gap.
	Lost(part archive.Gap) []nullsem.Value
	// Rises reports whether a column is trusted not to fall, in the last gap or reading.
	Rises(column int) bool
	// Tracks works out the plan's tracks from the scan's columns.
	Tracks(columns []nullsem.Value) ([]nullsem.Value, error)
}

// Row is one of the node's rows.
type Row struct {
	nullsem.Row
	// FirstMissing is the first unknown slot that it may depend on, or nullsem.NoneMissing.
	FirstMissing int64
	// Opens is whether it is an episode that may begin with the channel's first slot.
	Opens bool
}

// Options is what a Walker needs besides its plan.
type Options struct {
	Builder *exec.Builder
	Clock   Clock
	// Read has the columns of the plan's Scan, and any more that Doubts needs.
	Read *plan.Scan
	// Tracks are the plan's, as they are on a reading that lacks nothing. They are nil if they may be unknown even there.
	Tracks []plan.Expr
	// Lacks is true of each reading that may lack a value, or nil.
	Lacks plan.Expr
	// Doubts is nil in a plain query.
	Doubts Doubts
}

// Walker runs a plan on one channel after another. It belongs to one goroutine.
type Walker struct {
	*Plan
	Options
	stream *catalog.Stream
	memory *exec.Memory
	cutter cutter
	// cutsByKey is whether channels differ in their cuts.
	cutsByKey bool
	// time is the place of the time among the columns that are read.
	time   int
	lacks  *eval.Program
	tracks []track
	// asked is what the limits leave, in this run.
	asked Range

	// The rest is about the channel in hand.
	channel archive.Channel
	covered Range
	// begins is whether its first slot is in the range.
	begins bool
	spans  []span
	// spanBytes is the memory of the spans.
	spanBytes int64
}

// track is a value that is followed.
type track struct {
	expr    plan.Expr
	program *eval.Program
	// needs has the places of its measures that are never NULL. A reading without one is no slot of it.
	needs []int
	// fold is that of a call, or for the first track the Presence.
	fold  timefold.Fold
	spans []timefold.Span
}

// New returns a Walker. Call Start before each run.
func New(p *Plan, o Options) (_ *Walker, err error) {
	stream := p.Scan.Relation.Stream
	w := &Walker{Plan: p, Options: o, stream: stream, memory: o.Builder.NewMemory(), cutter: cutter{clock: o.Clock, stopped: o.Builder.Err, cache: map[int64]cut{}}}
	w.time = slices.Index(o.Read.Source, stream.Time)
	w.cutsByKey = physical.Uses(p.Scan, &plan.And{Terms: p.Clocks}, func(source int) bool { return source != stream.Time })
	if o.Lacks != nil {
		if w.lacks, err = o.Builder.Compile(o.Lacks, o.Read.Output); err != nil {
			return nil, err
		}
	}
	w.tracks = make([]track, len(p.Tracks))
	for i, e := range p.Tracks {
		t := &w.tracks[i]
		t.expr = e
		t.needs = slices.DeleteFunc(eval.Among(plan.FreeColumns(e), p.Scan.Output), func(at int) bool {
			return !stream.IsMeasure(p.Scan.Source[at]) || stream.Measures[p.Scan.Source[at]].Optional
		})
		if o.Tracks != nil {
			if t.program, err = o.Builder.Compile(o.Tracks[i], o.Read.Output); err != nil {
				return nil, err
			}
		}
	}
	w.tracks[0].fold = &timefold.Presence{}
	return w, nil
}

// Start works out what depends on the current outer rows.
func (w *Walker) Start() (err error) {
	clear(w.cutter.cache)
	w.asked = Always
	for _, limit := range w.limits {
		v, err := w.Builder.Value(limit.Value)
		if err != nil {
			return err
		}
		w.asked = w.asked.where(limit.Op, v)
	}
	for i, call := range w.Calls {
		if w.tracks[1+i].fold, err = w.newFold(call); err != nil {
			return err
		}
	}
	return nil
}

func (w *Walker) newFold(call plan.AggregateCall) (_ timefold.Fold, err error) {
	options := make([]types.Value, len(call.Args)-1)
	for i := range options {
		if w.doubtful(call.Args[1+i]) {
			return nil, sqlerr.Unsupported("%s with a unit or a method that depends on missing readings", call.Func.Name)
		}
		if options[i], err = w.Builder.Value(call.Args[1+i]); err != nil {
			return nil, err
		}
		if options[i].IsNull() {
			return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "the unit and the method of %s must not be null", call.Func.Name)
		}
	}
	fold, err := functions.Of(call.Func).OverTime.NewFold(options)
	if _, looks := fold.(timefold.Follower); looks && w.followsKeys() {
		return nil, sqlerr.Unsupported("%s from one reading to the next, grouped by a measure", call.Func.Name).
			WithHint("The two readings may be in different groups. Group by the key and the time.")
	}
	return fold, err
}

func (p *Plan) followsKeys() bool {
	return slices.ContainsFunc(p.keys, func(key keyPlace) bool { return key.followed })
}

// where returns the part of a range in which the time compares so with a value. Whether the
// instant itself counts matters to a slot that lies on it, and not to a length of time.
func (r Range) where(op plan.CompareOp, v types.Value) Range {
	if v.IsNull() {
		r.Last = r.First - 1
		return r
	}
	t := min(max(v.Int(), -archive.Horizon), archive.Horizon)
	limit := Always
	if op != plan.Lt && op != plan.Le {
		if limit.First, limit.Start = t, t; op == plan.Gt {
			limit.First++
		}
	}
	if op != plan.Gt && op != plan.Ge {
		if limit.Last, limit.End = t, t; op == plan.Lt {
			limit.Last--
		}
	}
	return r.within(limit)
}

func (r Range) within(other Range) Range {
	r.First, r.Last, r.Start, r.End = max(r.First, other.First), min(r.Last, other.Last), max(r.Start, other.Start), min(r.End, other.End)
	return r
}

func (r Range) isEmpty() bool { return r.First > r.Last && r.Start >= r.End || r.Start > r.Last }

// Channel emits a channel's rows, over as much of a range as the plan's conditions leave.
func (w *Walker) Channel(channel archive.Channel, window Range, emit func(Row) error) error {
	defer w.memory.Release()
	w.channel = channel
	if found, err := w.cover(window); err != nil || !found {
		return err
	}
	if err := w.cut(); err != nil {
		return err
	}
	if w.Episodes {
		return w.episodes(emit)
	}
	if w.followsKeys() {
		if err := w.cutByKeys(); err != nil {
			return err
		}
	}
	return w.aggregates(emit)
}

// cover sets the range to that in which the channel can have a value, and reports whether any is left.
func (w *Walker) cover(window Range) (bool, error) {
	snapshot, relation := w.Builder.Snapshot, w.Scan.Relation
	r := window.within(w.asked)
	if r.Open = window.Open && (w.Doubts == nil || w.asked.End >= window.End); r.isEmpty() {
		return false, nil
	}
	first, found, err := snapshot.KnownAfter(relation, w.channel.ID, -1, catalog.Always)
	if !found {
		first.Time = archive.Horizon
	}
	if err == nil && w.Doubts != nil && first.Time > r.Start {
		var due schedule.Due
		if due, err = w.Doubts.Due(-archive.Horizon, min(first.Time, r.Last)); len(due.Gaps) > 0 {
			first.Time = min(first.Time, due.Gaps[0].First)
		}
	}
	if w.begins = first.Time >= r.Start; w.begins {
		r.First, r.Start = max(r.First, first.Time), first.Time
	}
	// In a plain query the last value holds only up to a stated end, and not into the future.
	if now := relation.ToStored(w.Builder.Env.StatementStart.UnixMicro()); err == nil && w.Doubts == nil && (r.End > now || w.Piece) {
		var last archive.Known
		if last, _, err = snapshot.KnownBefore(relation, w.channel.ID, -1, catalog.Forever); r.End < archive.Horizon && !w.Piece {
			last.Time = max(last.Time, now)
		}
		r.Last, r.End = min(r.Last, last.Time), min(r.End, last.Time)
	}
	w.covered = r
	return !r.isEmpty() && r.Start < archive.Horizon, err
}
