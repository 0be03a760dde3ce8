package threeval

import (
	"strconv"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/nullsem/shape"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
)

const defaultExpandGaps = 8

// state is what one execution of one history query shares among its operators.
type state struct {
	*physical.Label
	// given is the window, in a partition.
	given *Window
	query *exec.Query
	// snapshot is the tolerant one.
	snapshot archive.Snapshot
	ids      plan.IDs
	memory   *exec.Memory
	ticks    int
	// runs counts the runs, of which there is one for each row of a plain query that it is correlated with.
	runs int

	// expandGaps is the length up to which a gap is one row a slot.
	expandGaps int64
	// unknowns gives a slot's value the same identity in every scan. It is nil if no scan can meet another.
	unknowns map[slotColumn]nullsem.Value
	calls    map[string]*shape.Function
	views    map[viewKey]*streamView
	toJSON   map[types.Type]*shape.Function
	// shares holds the materialized queries that have been built.
	shares map[*plan.Share]bool
	// onlyScan is the operator of the plan's Scan, if it names one.
	onlyScan *unwatchedScan
	// printer, in a slice, takes the groups of the plan's Printed aggregate.
	printer *labelling

	// unserved holds, by message, why the channels met so far are not served. Degraded tells other goroutines that there are some.
	unserved map[string]*sqlerr.Error
	degraded atomic.Bool
}

type viewKey struct {
	stream catalog.ID
	window *plan.HistoryWindow
}

// slotColumn names one unknown of the archive.
type slotColumn struct {
	stream  catalog.ID
	channel archive.ChannelID
	slotID
	column int
}

// slotID tells apart the slots of a channel.
type slotID struct {
	earliest, latest, number int64
	received                 bool
}

func newState(label *physical.Label, b *exec.Builder, given *Window) *state {
	s := &state{
		Label: label, given: given, query: b.Query, snapshot: b.Snapshot, ids: label.IDs, memory: b.NewMemory(),
		calls: map[string]*shape.Function{}, views: map[viewKey]*streamView{}, toJSON: map[types.Type]*shape.Function{},
		shares: map[*plan.Share]bool{},
	}
	if label.RelatesSlots {
		s.unknowns, s.expandGaps = map[slotColumn]nullsem.Value{}, defaultExpandGaps
		if n, err := strconv.ParseInt(s.setting("lacuna.expand_gaps"), 10, 64); err == nil {
			s.expandGaps = n
		}
	}
	return s
}

func (s *state) setting(name string) string {
	if s.query.Env.Session == nil {
		return ""
	}
	value, _ := s.query.Env.Session.Setting(name)
	return value
}

// tick notices cancellation in loops over doubtful rows.
func (s *state) tick() error {
	if s.ticks++; s.ticks%256 != 0 {
		return nil
	}
	return s.query.Err()
}

// window is a history clause, worked out.
type window struct {
	// from and to are inclusive, and as the stream's time column holds them. Time held by the last slot runs to end.
	from, to, end int64
	// last is how many slots each channel keeps, if byRows.
	last                 int64
	byRows, onlyExpected bool
	// present is whether it ends at the present, and open whether that is because no end was stated.
	present, open bool
}

// nearPresent is how far behind the statement's start an end such as now() may be.
const nearPresent = 30 * types.MicrosPerSecond

func (b *builder) windowOf(clause *plan.HistoryWindow, stream *catalog.Relation) (w window, err error) {
	if g := b.state.given; g != nil {
		return window{from: g.From, to: g.To, end: g.End, last: g.Last, byRows: g.ByRows, onlyExpected: g.OnlyExpected, present: g.Present, open: g.Open}, nil
	}
	end, err := b.windowEnd(clause)
	if err != nil {
		return w, err
	}
	w = window{from: catalog.Always, to: end, end: end, present: end >= b.Env.StatementStart.UnixMicro()-nearPresent}
	w.open = clause.End == nil && b.state.setting("lacuna.history_end") == ""
	var v types.Value
	switch clause.Kind {
	case plan.Trailing:
		if v, err = b.windowTerm(clause.Length, "length"); err == nil {
			w.from, err = b.trailingStart(end, v.Duration())
		}
	case plan.Between:
		v, err = b.windowTerm(clause.From, "start")
		w.from, w.to = v.Int(), end-1
		if err == nil && w.from > end {
			err = sqlerr.New(sqlerr.InvalidParameterValue, "the history window starts after its end")
		}
	case plan.LastRows:
		v, err = b.windowTerm(clause.Rows, "number of rows")
		w.byRows, w.last = true, v.Int()
		if err == nil && w.last < 0 {
			err = sqlerr.New(sqlerr.InvalidParameterValue, "the history window's number of rows must not be negative")
		}
	case plan.Latest:
		w.byRows, w.last, w.onlyExpected = true, 1, true
	}
	return w.storedIn(stream), err
}

// storedIn turns a window's instants into the times of a stream. Where the stream's
// clocks go back, it holds all the times that they show.
func (w window) storedIn(stream *catalog.Relation) window {
	from, to := stream.ToStored(w.from), stream.ToStored(w.to)
	if w.from <= w.to && from > to {
		from, to = to, from
	}
	w.from, w.to, w.end = from, to, to+(w.end-w.to)
	return w
}

func (b *builder) windowEnd(clause *plan.HistoryWindow) (int64, error) {
	end, err := types.NewInt(b.Env.StatementStart.UnixMicro()), error(nil)
	if clause.End != nil {
		end, err = b.windowTerm(clause.End, "end")
	} else if setting := b.state.setting("lacuna.history_end"); setting != "" {
		end, err = types.Parse(types.TimestampTZ, setting, b.Env.Style)
	}
	if err == nil && (end.Int() >= archive.Horizon || end.Int() <= -archive.Horizon) {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "the history window's end must be finite, and within 73,000 years of 1970").
			WithHint("Readings are expected up to the window's end. Use now() for the present.")
	}
	return end.Int(), err
}

func (b *builder) trailingStart(end int64, length types.Duration) (int64, error) {
	if length.Sign() < 0 {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "the history window's length must not be negative")
	}
	back, err := length.Neg()
	if err != nil {
		return 0, err
	}
	start, err := back.AddTo(end, b.Env.Style.Location())
	return start + 1, err
}

func (b *builder) windowTerm(e plan.Expr, name string) (types.Value, error) {
	v, err := b.Value(e)
	if err == nil && v.IsNull() {
		err = sqlerr.New(sqlerr.NullValueNotAllowed, "the history window's %s must not be null", name)
	}
	return v, err
}
