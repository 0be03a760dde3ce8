package mvcc

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
)

// Terms returns a measure's declarations over all time, in order. As with its schedule, a producer
// inherits what it does not set from older ones in force, and from the stream. If a channel's
// first producer declares no start, that one speaks for the time before too.
func (s *Declarations) Terms(stream *catalog.Relation, channel archive.ChannelID, column int) ([]archive.Term, error) {
	c, err := s.Stream(stream)
	if err != nil {
		return nil, err
	}
	timeline, err := s.env.timeline(c.Def, channel)
	if err != nil {
		return nil, err
	}
	edges := []int64{-archive.Horizon}
	for _, p := range timeline.Producers {
		edges = append(edges, stream.ToStored(max(p.Starts, -archive.Horizon)), stream.ToStored(p.Declared), stream.ToStored(min(p.Ends, archive.Horizon-1))+1)
	}
	slices.Sort(edges)
	var terms []archive.Term
	for _, from := range slices.Compact(edges) {
		term := archive.Term{Measure: c.Def.Stream.Measures[column], Producer: timeline.At(from).Producer}
		for _, p := range timeline.Producers[:slices.Index(timeline.Producers, term.Producer)+1] {
			if stream.ToStored(p.Starts) <= from && from <= stream.ToStored(p.Ends) {
				override(&term, p, p.Measures[column])
			}
		}
		switch last := len(terms) - 1; {
		case last < 0 || last == 0 && terms[0].Producer == nil && term.Producer != nil && term.Producer.Starts == catalog.Always:
			term.From, term.To = catalog.Always, catalog.Forever
			terms = append(terms[:0], term)
		case from < archive.Horizon:
			if term.From, term.To = terms[last].From, catalog.Forever; term != terms[last] {
				term.From, terms[last].To = from, from-1
				terms = append(terms, term)
			}
		}
	}
	return terms, nil
}

func override(t *archive.Term, p *catalog.Producer, own catalog.Measure) {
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
