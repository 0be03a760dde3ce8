package archive

import (
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

// Term is what is declared about a measure of a channel from one instant to another, both included.
type Term struct {
	catalog.Measure
	From, To int64
	// Producer is the one that the channel then follows, or nil. The others are those that
	// declare the max_change, the nondecreasing and the range, or nil for the stream.
	Producer, RateBy, DirectionBy, RangeBy *catalog.Producer
}

// Terms returns a measure's declarations over all time, in order. As with its schedule, a producer
// inherits what it does not set from older ones in force, and from the stream. If a channel's
// first producer declares no start, that one speaks for the time before too.
func (s *snap) Terms(stream *catalog.Relation, channel ChannelID, column int) ([]Term, error) {
	c, err := s.stream(stream)
	if err != nil {
		return nil, err
	}
	timeline, err := s.archive.timeline(c.def, channel)
	if err != nil {
		return nil, err
	}
	edges := []int64{-Horizon}
	for _, p := range timeline.Producers {
		edges = append(edges, stream.ToStored(max(p.Starts, -Horizon)), stream.ToStored(p.Declared), stream.ToStored(min(p.Ends, Horizon-1))+1)
	}
	slices.Sort(edges)
	var terms []Term
	for _, from := range slices.Compact(edges) {
		term := Term{Measure: c.def.stream.Measures[column], Producer: timeline.At(from).Producer}
		for _, p := range timeline.Producers[:slices.Index(timeline.Producers, term.Producer)+1] {
			if stream.ToStored(p.Starts) <= from && from <= stream.ToStored(p.Ends) {
				term.override(p, p.Measures[column])
			}
		}
		switch last := len(terms) - 1; {
		case last < 0 || last == 0 && terms[0].Producer == nil && term.Producer != nil && term.Producer.Starts == catalog.Always:
			term.From, term.To = catalog.Always, catalog.Forever
			terms = append(terms[:0], term)
		case from < Horizon:
			if term.From, term.To = terms[last].From, catalog.Forever; term != terms[last] {
				term.From, terms[last].To = from, from-1
				terms = append(terms, term)
			}
		}
	}
	return terms, nil
}

func (t *Term) override(p *catalog.Producer, own catalog.Measure) {
	if own.MaxChangePer > 0 {
		t.MaxChange, t.MaxChangePer, t.RateBy = own.MaxChange, own.MaxChangePer, p
	}
	if own.Nondecreasing && !t.Nondecreasing {
		t.Nondecreasing, t.DirectionBy = true, p
	}
	if own.Low != "" || own.High != "" {
		t.Low, t.High, t.RangeBy = own.Low, own.High, p
	}
}

// DeclaredRange reads the Low and High of a measure of type t. An end with no bound is NULL.
func DeclaredRange(t types.Type, low, high string) (ends [2]types.Value, err error) {
	for i, text := range [...]string{low, high} {
		if text != "" && err == nil {
			ends[i], err = types.Parse(t, text, types.DefaultStyle())
		}
	}
	return ends, err
}
