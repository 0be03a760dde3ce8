package mvcc

import (
	"bytes"
	"cmp"
	"encoding/json"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/intern"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// storedRelation is a relation as JSON, by the names of its fields, which makes those names part
// of the format: a field may be added, but not renamed or removed. Stored archives among the tests hold that.
type storedRelation struct {
	Relation struct {
		catalog.Relation
		Stream *storedStream
	} `json:"relation"`
	// Partial is whether it has more declarations than Declared: those of the version before, or those stored apart.
	Partial  bool                `json:"partial,omitzero"`
	Declared []storedDeclaration `json:"declared,omitempty"`
	// Pinned goes with the lists of storedStream, and has the keys of each producer and then of each expectation.
	Pinned [][][]byte `json:"pinned,omitempty"`
}

// storedStream reads the lists that were once stored inside their stream.
type storedStream struct {
	catalog.Stream
	Producers    []catalog.Producer    `json:",omitempty"`
	Expectations []catalog.Expectation `json:",omitempty"`
}

// storedDeclaration is a producer or an expectation, or with neither the removal of one.
// Values have no JSON form, so its pinned keys lie beside it.
type storedDeclaration struct {
	Set         uint32               `json:"set"`
	Producer    *catalog.Producer    `json:"producer,omitempty"`
	Expectation *catalog.Expectation `json:"expectation,omitempty"`
	Pinned      [][]byte             `json:"pinned"`
}

func (s *storedDeclaration) channels() *catalog.ChannelSet {
	switch {
	case s.Producer != nil:
		return &s.Producer.View
	case s.Expectation != nil:
		return &s.Expectation.Channels
	}
	return nil
}

// storedForm has the declarations that differ from those of an earlier version, which may be nil.
func storedForm(earlier, relation *catalog.Relation) (stored storedRelation) {
	if relation != nil {
		if stored.Relation.Relation = *relation; relation.Stream != nil {
			stored.Relation.Stream = &storedStream{Stream: *relation.Stream}
		}
	}
	stored.Partial = HasDeclarations(earlier)
	for set := range changedSets(earlier, relation) {
		s := storedDeclaration{Set: set.Key}
		if set.New != nil {
			if set.Key < firstExpectation {
				s.Producer = new(*relation.Stream.Producers.At(set.Key))
			} else {
				s.Expectation = new(*relation.Stream.Expectations.At(set.Key - firstExpectation))
			}
			s.channels().Pinned, s.Pinned = nil, lists.Map(set.New.Pinned, func(key []types.Value) []byte { return AppendValues(nil, key) })
		}
		stored.Declared = append(stored.Declared, s)
	}
	return stored
}

// HasDeclarations reports whether a relation, which may be nil, has producers or expectations.
func HasDeclarations(relation *catalog.Relation) bool {
	return streamOf(relation).Producers.Len()+streamOf(relation).Expectations.Len() > 0
}

func marshal(relation *catalog.Relation, stored any) ([]byte, error) {
	encoded, err := json.Marshal(stored)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the definition of %q can't be stored: %w", relation.Name, err)
	}
	return encoded, nil
}

func unmarshal(data []byte, stored any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(stored)
}

// EncodeRelation leaves out the declarations that are those of an earlier version, which may be nil.
func EncodeRelation(earlier, relation *catalog.Relation) ([]byte, error) {
	return marshal(relation, storedForm(earlier, relation))
}

// EncodeApart returns a relation without its declarations, and gives put each that differs from
// those of an earlier version, or nil for one that is gone. Either version may be nil.
func EncodeApart(earlier, relation *catalog.Relation, put func(set uint32, encoded []byte)) (encoded []byte, err error) {
	stored := storedForm(earlier, relation)
	for _, s := range stored.Declared {
		if encoded = nil; s.channels() != nil {
			if encoded, err = marshal(relation, s); err != nil {
				return nil, err
			}
		}
		put(s.Set, encoded)
	}
	if relation == nil {
		return nil, nil
	}
	stored.Partial, stored.Declared = HasDeclarations(relation), nil
	return marshal(relation, stored)
}

// DecodeRelation undoes EncodeRelation, given the same earlier version, or EncodeApart, given the declarations that it has put.
func DecodeRelation(earlier *catalog.Relation, data []byte, apart ...[]byte) (*catalog.Relation, error) {
	var stored storedRelation
	if err := unmarshal(data, &stored); err != nil {
		return nil, err
	}
	relation, inside := new(stored.Relation.Relation), cmp.Or(stored.Relation.Stream, &storedStream{})
	if stored.Relation.Stream != nil {
		relation.Stream = new(inside.Stream)
		relation.Columns, relation.Stream.Key = intern.Slice(relation.Columns), intern.Slice(inside.Key)
	}
	if Validate(relation) != nil || len(inside.Producers)+len(inside.Expectations) != len(stored.Pinned) ||
		stored.Partial && !HasDeclarations(earlier) && apart == nil || !stored.Partial && apart != nil {
		return nil, block.ErrMalformed
	}
	if stored.Partial && relation.Stream != nil {
		relation.Stream.Producers, relation.Stream.Expectations = streamOf(earlier).Producers, streamOf(earlier).Expectations
	}
	for i := range inside.Producers {
		stored.Declared = append(stored.Declared, storedDeclaration{Set: uint32(i), Producer: &inside.Producers[i], Pinned: stored.Pinned[i]})
	}
	for i := range inside.Expectations {
		stored.Declared = append(stored.Declared, storedDeclaration{Set: firstExpectation + uint32(i), Expectation: &inside.Expectations[i], Pinned: stored.Pinned[len(inside.Producers)+i]})
	}
	for _, data := range apart {
		var s storedDeclaration
		if err := unmarshal(data, &s); err != nil {
			return nil, err
		}
		stored.Declared = append(stored.Declared, s)
	}
	for _, s := range stored.Declared {
		if err := s.applyTo(relation); err != nil {
			return nil, err
		}
	}
	return relation, nil
}

func (s storedDeclaration) applyTo(relation *catalog.Relation) error {
	stream, isProducer := relation.Stream, s.Set < firstExpectation
	if stream == nil {
		// A stream that has become something else loses its declarations.
		if s.channels() != nil {
			return block.ErrMalformed
		}
		return nil
	}
	if isProducer && s.Expectation != nil || !isProducer && s.Producer != nil {
		return block.ErrMalformed
	}
	if set := s.channels(); set != nil {
		var err error
		set.Pinned = lists.Map(s.Pinned, func(encoded []byte) []types.Value {
			in := block.Input{Data: encoded}
			key := ReadKey(&in, relation)
			err = cmp.Or(err, in.Err())
			return key
		})
		if err != nil {
			return err
		}
	}
	if isProducer {
		stream.Producers = stream.Producers.With(s.Set, s.Producer)
	} else {
		stream.Expectations = stream.Expectations.With(s.Set-firstExpectation, s.Expectation)
	}
	return nil
}
