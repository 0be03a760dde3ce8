package exec

import (
	"errors"
	"slices"
	"sort"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/spill"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// A partition that does not fit in memory is computed a piece at a time. A piece holds some rows and all
// that their calls look at, with two exceptions: an aggregate from the partition's start carries the state
// of the rows that were dropped, and one over the whole partition is worked out beforehand.

// piece says where some rows lie in their partition.
type piece struct {
	// total is the partition's number of rows.
	total int
	// rows and groups are how many come before. Peers is how many of those rows are peers of the first.
	rows, groups, peers int
	// states has those of the calls that need one. A call over the whole partition has its result instead.
	states  map[*windowFunction]builtin.Accumulator
	results map[*windowFunction]types.Value
}

// errDropped is for a row that looks further back than an earlier one did, as
// with lag(v, n) or when the clocks change within a RANGE of days.
var errDropped = errors.New("a row that is needed has been dropped")

// longPartition computes one partition.
type longPartition struct {
	*window
	tape *spill.Tape
	sink Sink
	// done is how many rows the sink has had.
	done    int
	results map[*windowFunction]types.Value
}

func (w *window) computeLong(tape *spill.Tape, sink Sink) error {
	p := &longPartition{window: w, tape: tape, sink: sink, results: map[*windowFunction]types.Value{}}
	for _, f := range w.functions {
		if f.coversPartition(len(w.keys) > len(w.partition)) {
			if err := p.total(f); err != nil {
				return err
			}
		}
	}
	for spare := 16; ; spare *= 8 {
		if err := p.pass(spare); !errors.Is(err, errDropped) {
			return err
		}
	}
}

// carries reports whether the call is an aggregate with a small state, whose frames all start at the first row.
func (f *windowFunction) carries() bool {
	frame := f.call.Frame
	return f.call.Func.NewAccumulator != nil && !f.call.Func.KeepsRows() && frame.Start.Kind == plan.UnboundedPreceding && frame.Exclude == plan.ExcludeNone
}

func (f *windowFunction) coversPartition(ordered bool) bool {
	frame := f.call.Frame
	return f.carries() && (frame.End.Kind == plan.UnboundedFollowing || frame.End.Kind == plan.CurrentRow && frame.Unit != plan.FrameRows && !ordered)
}

func (f *windowFunction) newState() builtin.Accumulator {
	state := f.call.Func.NewAccumulator(&builtin.Call{Resolved: f.call.Func, Env: f.b.Env})
	state.Grow(1)
	return state
}

func (f *windowFunction) addTo(state builtin.Accumulator, rows *vector.Batch) error {
	a, err := f.newFrameAggregate(&windowLayout{rows: rows})
	if err != nil {
		return err
	}
	return a.addRows(state, 0, span{0, a.rows})
}

func (p *longPartition) total(f *windowFunction) error {
	state := f.newState()
	err := p.tape.Each(func(rows *vector.Batch) error { return f.addTo(state, rows) })
	if err == nil {
		p.results[f], err = state.Result(0)
	}
	return err
}

// pass goes through the partition from its start, and keeps some spare rows before the first that is needed.
func (p *longPartition) pass(spare int) error {
	at := &piece{total: int(p.tape.Rows()), states: map[*windowFunction]builtin.Accumulator{}, results: p.results}
	for _, f := range p.functions {
		if _, whole := p.results[f]; f.carries() && !whole {
			at.states[f] = f.newState()
		}
	}
	l := &windowLayout{order: p.keys[len(p.partition):], rows: vector.NewBatch(p.columns), piece: at}
	memory := p.b.NewMemory()
	defer memory.Release()
	var kept int
	var bytes int64
	return p.tape.Each(func(batch *vector.Batch) error {
		l.rows.AppendRange(batch, 0, batch.Len)
		bytes += BatchBytes(batch)
		if err := MustFit(memory, withSlack(bytes)+p.rowBytes*int64(l.rows.Len)); err != nil {
			return err
		}
		// A piece has as many new rows as old ones, so that the work stays linear.
		if at.rows+l.rows.Len < at.total && (l.rows.Len < 2*kept || l.rows.Len < vector.BatchRows && bytes < workingBytes/4) {
			return nil
		}
		needed, err := p.computePiece(l)
		if err == nil {
			err = p.drop(l, max(0, needed-spare))
		}
		kept, bytes = l.rows.Len, BatchBytes(l.rows)
		return err
	})
}

// computePiece gives the sink the next rows that have all they look at, and returns the first row that is still needed.
func (p *longPartition) computePiece(l *windowLayout) (needed int, err error) {
	l.cut()
	at, first := l.piece, l.wanted.to
	l.wanted = span{first, l.rows.Len}
	reaches := make([]func(*place) (span, error), len(p.functions))
	for i, f := range p.functions {
		if reaches[i], err = f.reach(l); err != nil {
			return 0, err
		}
	}
	end, stop := l.rows.Len, NewStop()
	err = l.each(p.b.Query, func(row *place) error {
		seen := span{row.row, row.row + 1}
		for _, reach := range reaches {
			more, err := reach(row)
			if err != nil {
				return err
			}
			seen = span{min(seen.from, more.from), max(seen.to, more.to)}
		}
		// A frame that touches either end of the piece may go on beyond it.
		switch {
		case seen.from <= 0 && at.rows > 0:
			return errDropped
		case seen.to >= l.rows.Len && at.rows+l.rows.Len < at.total:
			end, needed = row.row, seen.from
			return stop
		}
		return nil
	})
	if err != nil && !errors.Is(err, stop) {
		return 0, err
	}
	if l.wanted = (span{min(max(first, p.done-at.rows), end), end}); l.wanted.size() == 0 {
		return needed, nil
	}
	p.done = at.rows + end
	return needed, p.compute(l, p.sink)
}

// reach returns a function that gives the rows of a piece which a row's result depends on.
func (f *windowFunction) reach(l *windowLayout) (func(*place) (span, error), error) {
	_, whole := l.piece.results[f]
	isWindow := f.call.Func.Kind == builtin.KindWindow
	switch reach := f.call.Func.Reach; {
	case whole || isWindow && reach == builtin.ReachPrefix:
		return func(p *place) (span, error) { return span{p.row, p.row}, nil }, nil
	case isWindow && reach == builtin.ReachPartition:
		// Its arguments are those of the partition's first row.
		varies := slices.ContainsFunc(f.call.Args, func(arg plan.Expr) bool { return len(plan.FreeColumns(arg)) > 0 })
		return func(p *place) (span, error) {
			if varies {
				return span{0, p.peers.to}, nil
			}
			return span{p.row, p.peers.to}, nil
		}, nil
	case isWindow && reach == builtin.ReachOffset:
		args, err := f.args.Eval(l.rows)
		return func(p *place) (span, error) {
			source := sourceOf(p.row, args.Cols, f.call.Func.Direction)
			return span{source, source + 1}, nil
		}, err
	}
	carries := f.carries()
	return func(p *place) (span, error) {
		to, err := f.frame.edge(p, 1)
		if err != nil || carries {
			return span{to, to}, err
		}
		from, err := f.frame.edge(p, 0)
		return span{min(from, to), max(from, to)}, err
	}, f.frame.start(l)
}

// drop takes the first rows out of a piece.
func (p *longPartition) drop(l *windowLayout, count int) error {
	if count == 0 {
		return nil
	}
	at := l.piece
	for f, state := range at.states {
		if err := f.addTo(state, l.rows.Slice(0, count)); err != nil {
			return err
		}
	}
	group := sort.Search(len(l.peers), func(i int) bool { return int(l.peers[i]) > count }) - 1
	if group > 0 {
		at.peers = 0
	}
	at.rows, at.groups, at.peers = at.rows+count, at.groups+group, at.peers+count-int(l.peers[group])
	rest := vector.NewBatch(p.columns)
	rest.AppendRange(l.rows, count, l.rows.Len)
	l.rows, l.wanted.to = rest, l.wanted.to-count
	return nil
}

// locate turns a row's position in a piece into that in its partition.
func (at *piece) locate(row *builtin.WindowRow) {
	if row.Group == 0 {
		row.PeersFrom -= at.peers
	}
	row.Rows, row.Index, row.Group = at.total, row.Index+at.rows, row.Group+at.groups
	row.PeersFrom, row.PeersTo = row.PeersFrom+at.rows, row.PeersTo+at.rows
}
