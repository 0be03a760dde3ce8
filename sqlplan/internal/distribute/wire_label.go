package distribute

import (
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/history"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/streamview"
)

// wireLabel is a history.Label over one stream, less its input, with its window and its limit worked out.
type wireLabel struct {
	Visible              int
	Answers              plan.Answers
	Class, Bounds, Stats plan.Column
	Flags                []history.UnknownFlag
	BoundNames           []string
	Count, Offset        int64

	Outermost, WantsBounds, WantsStats, Fills, Inspects, Guarded bool

	Stream     catalog.ID
	Measures   []int
	NoMeasures bool
	Ranges     map[int]wireBounds
	Window     streamview.Window
}

type wireBounds struct {
	Of                                 types.Type
	Low, High                          wireValue
	LowOpen, HighOpen, NoValue, OrNull bool
}

func encodeLabel(l *physical.Label, window streamview.Window, count, offset int64) *wireLabel {
	stream := l.Scan.Relation
	facts := l.Streams[stream.ID]
	w := &wireLabel{
		Visible: l.Visible, Answers: l.Answers, Class: l.Class, Bounds: l.Bounds, Stats: l.Stats, Flags: l.Flags, BoundNames: l.BoundNames, Count: count, Offset: offset,
		Outermost: l.Outermost, WantsBounds: l.WantsBounds, WantsStats: l.WantsStats, Fills: l.Fills, Inspects: l.Inspects, Guarded: l.Guarded,
		Stream: stream.ID, Measures: facts.Measures, NoMeasures: facts.NoMeasures, Ranges: map[int]wireBounds{}, Window: window,
	}
	for _, column := range facts.Measures {
		if r, ok := facts.Ranges[column]; ok {
			w.Ranges[column] = wireBounds{
				Of: stream.Columns[column].Type, Low: newWireValue(r.Low), High: newWireValue(r.High),
				LowOpen: r.LowOpen, HighOpen: r.HighOpen, NoValue: r.NoValue, OrNull: r.OrNull,
			}
		}
	}
	return w
}

func (w *wireLabel) decode(input plan.Node) (*history.Label, error) {
	facts := history.StreamFacts{Measures: w.Measures, NoMeasures: w.NoMeasures, Ranges: map[int]nullsem.Bounds{}}
	for column, r := range w.Ranges {
		low, err := r.Low.as(r.Of)
		if err != nil {
			return nil, err
		}
		high, err := r.High.as(r.Of)
		if err != nil {
			return nil, err
		}
		facts.Ranges[column] = nullsem.Bounds{Low: low, High: high, LowOpen: r.LowOpen, HighOpen: r.HighOpen, NoValue: r.NoValue, OrNull: r.OrNull}
	}
	return &history.Label{
		Input: input, Visible: w.Visible, Answers: w.Answers, Class: w.Class, Bounds: w.Bounds, Stats: w.Stats, Flags: w.Flags, BoundNames: w.BoundNames,
		Count: &plan.Const{Value: types.NewInt(w.Count), Of: types.Int8}, Offset: &plan.Const{Value: types.NewInt(w.Offset), Of: types.Int8},
		Outermost: w.Outermost, WantsBounds: w.WantsBounds, WantsStats: w.WantsStats, Fills: w.Fills, Inspects: w.Inspects, Guarded: w.Guarded,
		Streams: map[catalog.ID]history.StreamFacts{w.Stream: facts}, IDs: new(plan.IDs).Apart(),
	}, nil
}
