package write

import (
	"slices"
	"sync"

	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
)

// producerView finds the readings that a producer may not write.
type producerView struct {
	producer *catalog.Producer
	key      []int
	// program is true outside the view. It is nil if the view is pinned, or is the whole stream.
	program *eval.Program
}

// nameProducer makes v test the producer's view, and returns its id, or 0 if there is none.
func (r *Runner) nameProducer(v *validator) (catalog.ID, error) {
	stream := v.relation.Stream
	if r.Producer == "" || stream == nil {
		return 0, nil
	}
	i := slices.IndexFunc(stream.Producers, func(p catalog.Producer) bool { return p.Name == r.Producer })
	if i < 0 {
		return 0, sqlerr.New(sqlerr.UndefinedObject, "stream %q has no producer %q", v.relation.Name, r.Producer).
			WithHint("Declare it with CREATE PRODUCER, or write without naming a producer.")
	}
	producer := &stream.Producers[i]
	v.view = &producerView{producer: producer, key: stream.Key}
	if producer.View.Pinned != nil && !producer.View.Open || producer.View.Condition == "" {
		return producer.ID, nil
	}
	bound, err := BindText(producer.View.Condition, ChannelPlace(v.relation), r.Bind)
	if err != nil {
		return 0, err
	}
	inside := &plan.Coalesce{Args: []plan.Expr{bound.Expr, &plan.Const{Value: types.NewBool(false), Of: types.Bool}}}
	v.view.program, err = r.compile(&plan.Not{Arg: inside}, bound.Row)
	return producer.ID, err
}

func (p *producerView) outside(rows *vector.Batch) (outside []int32, err error) {
	if p.program != nil {
		return p.program.Select(rows)
	}
	if p.producer.View.Pinned == nil {
		return nil, nil
	}
	var key []types.Value
	for row := range rows.Len {
		if key = keyAt(rows, row, p.key, key); key == nil {
			continue
		}
		// A declaration's pinned keys are sorted.
		_, found := slices.BinarySearchFunc(p.producer.View.Pinned, key, func(a, b []types.Value) int { return slices.CompareFunc(a, b, types.Compare) })
		if !found {
			outside = append(outside, int32(row))
		}
	}
	return outside, nil
}

// Matcher decides for the archive whether a channel satisfies a declaration's
// condition. It is safe for concurrent use, and its zero value is ready.
type Matcher struct {
	mu       sync.Mutex
	programs map[condition]*eval.Program
}

type condition struct {
	stream *catalog.Relation
	text   string
}

const maxCachedConditions = 4096

// Match reports whether a key satisfies a condition.
func (m *Matcher) Match(stream *catalog.Relation, text string, key []types.Value) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	program, err := m.program(condition{stream, text})
	if err != nil {
		return false, err
	}
	row := make([]types.Value, len(stream.Columns))
	for i, column := range stream.Stream.Key {
		row[column] = key[i]
	}
	batch := emptyRows(stream)
	batch.AppendRow(row)
	// A key for which the condition raises an error does not satisfy it. Failing
	// instead would let one odd channel stop every query of the stream.
	selected, err := program.Select(batch)
	return err == nil && len(selected) > 0, nil
}

func (m *Matcher) program(c condition) (*eval.Program, error) {
	if program := m.programs[c]; program != nil {
		return program, nil
	}
	scope := timelessScope()
	bound, err := BindText(c.text, ChannelPlace(c.stream), bind.Options{Style: scope.Env.Style})
	if err != nil {
		return nil, err
	}
	program, err := eval.Compile(bound.Expr, bound.Row, scope)
	if err != nil {
		return nil, err
	}
	if m.programs == nil || len(m.programs) >= maxCachedConditions {
		m.programs = map[condition]*eval.Program{}
	}
	m.programs[c] = program
	return program, nil
}
