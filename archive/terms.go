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
	// Producer is the one that the channel then follows, or nil.
	Producer *catalog.Producer
}

// Terms returns a measure's declarations over all time, in order: those of the producer that
// the channel follows, and the stream's for what that does not set. If its first producer
// declares no start, that one speaks for the time before too.
func (s *Snapshot) Terms(stream *catalog.Relation, channel ChannelID, column int) ([]Term, error) {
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
	for _, from := range edges {
		producer := timeline.At(from).Producer
		switch last := len(terms) - 1; {
		case last < 0:
			terms = append(terms, Term{From: catalog.Always, Producer: producer})
		case from >= Horizon || producer == terms[last].Producer:
		case last == 0 && terms[0].Producer == nil && producer.Starts == catalog.Always:
			terms[0].Producer = producer
		default:
			terms[last].To = from - 1
			terms = append(terms, Term{From: from, Producer: producer})
		}
	}
	terms[len(terms)-1].To = catalog.Forever
	for i := range terms {
		term := &terms[i]
		if term.Measure = c.def.stream.Measures[column]; term.Producer == nil {
			continue
		}
		own := term.Producer.Measures[column]
		if own.MaxChangePer > 0 {
			term.MaxChange, term.MaxChangePer = own.MaxChange, own.MaxChangePer
		}
		term.Nondecreasing, term.Low, term.High = term.Nondecreasing || own.Nondecreasing, own.Low, own.High
	}
	return terms, nil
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
