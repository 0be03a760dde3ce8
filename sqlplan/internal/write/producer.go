package write

import (
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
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
	_, producer := stream.Producers.Named(r.Producer)
	if producer == nil {
		return 0, sqlerr.New(sqlerr.UndefinedObject, "stream %q has no producer %q", v.relation.Name, r.Producer).
			WithHint("Declare it with CREATE PRODUCER, or write without naming a producer.")
	}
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
