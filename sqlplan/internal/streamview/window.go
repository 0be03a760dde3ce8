package streamview

import (
	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/exec"
)

// Window is a history clause that has been worked out. It is sent as it is to other nodes.
type Window struct {
	// From and To are inclusive, and as the stream's time column holds them. The last slot holds until End.
	From, To, End int64
	// Slack is how much earlier a channel's own window may be, since it keeps its length when its end is held back.
	Slack int64
	// Ago is how long before the present it ended.
	Ago int64
	// Last is how many slots each channel keeps, if ByRows.
	Last                 int64
	ByRows, OnlyExpected bool
	// Present is whether it ends at the present, and Open whether that is because no end was stated.
	Present, Open bool
	// Buckets is whether it is for filling a roll-up, and so leaves out unwatched time.
	Buckets bool
}

// Earliest returns the time before which no channel's window starts.
func (w Window) Earliest() int64 { return w.From - w.Slack }

// StartFor returns where the window starts on a channel whose own ends at end.
func (w Window) StartFor(end int64) int64 { return w.From - min(max(w.To-end, 0), w.Slack) }

// nearPresent is how far behind the statement's start an end such as now() may be.
const nearPresent = 30 * types.MicrosPerSecond

func windowOf(b *exec.Builder, clause *plan.HistoryWindow, stream *catalog.Relation) (w Window, err error) {
	present, err := presentOf(b)
	if err != nil {
		return w, err
	}
	if clause.Kind == plan.Buckets {
		terms, err := lists.TryMap([]plan.Expr{clause.From, clause.End, clause.Present, clause.Open}, b.Value)
		if err != nil {
			return w, err
		}
		end := terms[1].Int()
		return Window{From: terms[0].Int(), To: end - 1, End: end, Ago: max(0, stream.ToStored(present)-end), Present: terms[2].Bool(), Open: terms[3].Bool(), Buckets: true}, nil
	}
	end, err := windowEnd(b, clause, present)
	if err != nil {
		return w, err
	}
	w = Window{From: catalog.Always, To: end, End: end, Ago: max(0, present-end), Present: !b.Past && end >= b.Env.StatementStart.UnixMicro()-nearPresent}
	w.Open = clause.End == nil && b.Env.Setting("lacuna.history_end") == ""
	var v types.Value
	switch clause.Kind {
	case plan.Trailing:
		if v, err = windowTerm(b, clause.Length, "length"); err == nil {
			w.From, err = trailingStart(b, end, v.Duration())
		}
		if w.Open && w.From <= w.To {
			w.Slack = schedule.MostHeld(stream.Stream)
		}
	case plan.Between:
		v, err = windowTerm(b, clause.From, "start")
		w.From, w.To = v.Int(), end-1
		if err == nil && w.From > end {
			err = sqlerr.New(sqlerr.InvalidParameterValue, "the history window starts after its end")
		}
	case plan.LastRows:
		v, err = windowTerm(b, clause.Rows, "number of rows")
		w.ByRows, w.Last = true, v.Int()
		if err == nil && w.Last < 0 {
			err = sqlerr.New(sqlerr.InvalidParameterValue, "the history window's number of rows must not be negative")
		}
	case plan.Latest:
		w.ByRows, w.Last, w.OnlyExpected = true, 1, true
	}
	return w.storedIn(stream), err
}

// within returns a part of the window. One that ends about now stays open, so that a reading on its way raises no doubt.
func (w Window) within(first, last int64, stream *catalog.Stream) Window {
	if w.From = first; last < w.To && (!w.Open || last < w.To-schedule.MostHeld(stream)) {
		w.To, w.End, w.Ago, w.Present, w.Open = last, last+1, w.Ago+w.End-last-1, false, false
	}
	return w
}

// storedIn turns a window's instants into the times of a stream. Where the stream's
// clocks go back, it holds all the times that they show.
func (w Window) storedIn(stream *catalog.Relation) Window {
	from, to := stream.ToStored(w.From), stream.ToStored(w.To)
	if w.From <= w.To && from > to {
		from, to = to, from
	}
	w.From, w.To, w.End = from, to, to+(w.End-w.To)
	return w
}

// presentOf returns the statement's start, or the setting that stands for it.
func presentOf(b *exec.Builder) (int64, error) {
	setting := b.Env.Setting("lacuna.history_end")
	if setting == "" {
		return b.Env.StatementStart.UnixMicro(), nil
	}
	present, err := types.Parse(types.TimestampTZ, setting, b.Env.Style)
	return max(-archive.Horizon, min(present.Int(), archive.Horizon)), err
}

func windowEnd(b *exec.Builder, clause *plan.HistoryWindow, present int64) (int64, error) {
	end, err := types.NewInt(present), error(nil)
	if clause.End != nil {
		end, err = windowTerm(b, clause.End, "end")
	}
	if err == nil && (end.Int() >= archive.Horizon || end.Int() <= -archive.Horizon) {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "the history window's end must be finite, and within 73,000 years of 1970").
			WithHint("Readings are expected up to the window's end. Use now() for the present.")
	}
	return end.Int(), err
}

func trailingStart(b *exec.Builder, end int64, length types.Duration) (int64, error) {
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

func windowTerm(b *exec.Builder, e plan.Expr, name string) (types.Value, error) {
	v, err := b.Value(e)
	if err == nil && v.IsNull() {
		err = sqlerr.New(sqlerr.NullValueNotAllowed, "the history window's %s must not be null", name)
	}
	return v, err
}

func (w Window) asking(from, to int64) schedule.Window {
	return schedule.Window{From: from, To: to, End: w.To, Ago: w.Ago, Queried: true, Present: w.Present, Open: w.Open}
}
