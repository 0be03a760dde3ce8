package threeval

import (
	"encoding/json"

	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/fragment"
)

// spreadLabel is a Label in a cluster.
type spreadLabel struct {
	*Label
	// shipment is its input, if the owners can label their own rows.
	shipment *exec.Shipment
}

// Distributed implements exec.Distributor.
func (l *Label) Distributed(q *exec.Query) plan.Node {
	spread := &spreadLabel{Label: l}
	if l.keepsChannelsApart() {
		spread.shipment = q.Ship(l.Input)
	}
	return spread
}

// Describe implements exec.Extension.
func (l *spreadLabel) Describe() exec.Description {
	if l.shipment != nil {
		return exec.DescribeGather(l.Label)
	}
	d := l.Label.Describe()
	d.Detail("At Owners", "scans of complete readings, with their filters and aggregates")
	return d
}

// Build implements exec.Extension. The label is built here in any case: that raises
// its errors and notices once, and works out its window.
func (l *spreadLabel) Build(plain *exec.Builder) (exec.Operator, error) {
	b, here, err := l.build(plain)
	if err != nil {
		return nil, err
	}
	if l.shipment == nil {
		return b.finished(here)
	}
	scatter, err := b.NewScatter(l, l.shipment, ReadLabel)
	if err != nil {
		return nil, err
	}
	scan := b.state.lastScan
	return b.finished(exec.OperatorFunc(func(sinks []exec.Sink) error {
		extent, err := scan.extent.Extent()
		if err != nil {
			return err
		}
		if !scan.byRows {
			extent = extent.Within(scan.from, scan.to)
		}
		// No owner can tell that a channel is on none of the others.
		absent, err := b.witness.lastScan.absentKeys(extent.Channels)
		if err != nil {
			return err
		}
		if len(absent) > 0 || len(extent.Channels) == 0 || extent.Empty() && !scan.byRows {
			return here.Run(sinks)
		}
		shares, err := b.Owners.Shares(b.Snapshot, scan.relation, extent.Channels)
		if err != nil {
			return err
		}
		for _, share := range shares {
			for i := 0; share.Unserved && i < len(share.Channels); i++ {
				b.state.noteUnserved(b.Snapshot.Unserved(scan.relation, share.Channels[i].ID))
			}
		}
		head, err := b.head(scan.streamView)
		if err != nil {
			return err
		}
		return scatter.Run(shares, fragment.Request{Head: head}, sinks)
	}))
}

// labelHead is a Label over one stream, less its input, as it travels.
type labelHead struct {
	Visible              int
	Answers              plan.Answers
	Class, Bounds, Stats plan.Column
	Flags                []UnknownFlag
	BoundNames           []string
	Count, Offset        int64

	Outermost, WantsBounds, WantsStats, Fills, Inspects bool

	Stream   catalog.ID
	Measures []int
	Ranges   map[int]shippedBounds

	From, To, End, Last                 int64
	ByRows, OnlyExpected, Present, Open bool
}

type shippedBounds struct {
	Of                                 types.Type
	Low, High                          fragment.Value
	LowOpen, HighOpen, NoValue, OrNull bool
}

func (b *builder) head(view *streamView) ([]byte, error) {
	l := b.state.Label
	count, offset, err := b.LimitValues(l.Count, l.Offset)
	if err != nil {
		return nil, err
	}
	h := labelHead{
		Visible: l.Visible, Answers: l.Answers, Class: l.Class, Bounds: l.Bounds, Stats: l.Stats, Flags: l.Flags, BoundNames: l.BoundNames, Count: count, Offset: offset,
		Outermost: l.Outermost, WantsBounds: l.WantsBounds, WantsStats: l.WantsStats, Fills: l.Fills, Inspects: l.Inspects,
		Stream: view.relation.ID, Measures: view.Measures, Ranges: map[int]shippedBounds{},
		From: view.from, To: view.to, End: view.end, Last: view.last, ByRows: view.byRows, OnlyExpected: view.onlyExpected, Present: view.present, Open: view.open,
	}
	for _, column := range view.Measures {
		if r, ok := view.Ranges[column]; ok {
			h.Ranges[column] = shippedBounds{
				Of: view.relation.Columns[column].Type, Low: fragment.NewValue(r.Low), High: fragment.NewValue(r.High),
				LowOpen: r.LowOpen, HighOpen: r.HighOpen, NoValue: r.NoValue, OrNull: r.OrNull,
			}
		}
	}
	return json.Marshal(h)
}

// ReadLabel is the exec.Head of a history query that runs at the owners.
func ReadLabel(data []byte, input plan.Node) (plan.Node, error) {
	var h labelHead
	if err := json.Unmarshal(data, &h); err != nil {
		return nil, err
	}
	facts := StreamFacts{Measures: h.Measures, Ranges: map[int]nullsem.Bounds{}}
	for column, r := range h.Ranges {
		low, err := r.Low.As(r.Of)
		if err != nil {
			return nil, err
		}
		high, err := r.High.As(r.Of)
		if err != nil {
			return nil, err
		}
		facts.Ranges[column] = nullsem.Bounds{Low: low, High: high, LowOpen: r.LowOpen, HighOpen: r.HighOpen, NoValue: r.NoValue, OrNull: r.OrNull}
	}
	return &Label{
		Input: input, Visible: h.Visible, Answers: h.Answers, Class: h.Class, Bounds: h.Bounds, Stats: h.Stats, Flags: h.Flags, BoundNames: h.BoundNames,
		Count: constant(types.NewInt(h.Count), types.Int8), Offset: constant(types.NewInt(h.Offset), types.Int8),
		Outermost: h.Outermost, WantsBounds: h.WantsBounds, WantsStats: h.WantsStats, Fills: h.Fills, Inspects: h.Inspects,
		Streams: map[catalog.ID]StreamFacts{h.Stream: facts}, IDs: new(plan.IDs).Apart(),
		window: &window{from: h.From, to: h.To, end: h.End, last: h.Last, byRows: h.ByRows, onlyExpected: h.OnlyExpected, present: h.Present, open: h.Open},
	}, nil
}
