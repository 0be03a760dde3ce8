package engine

import (
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/graph"
	"lacuna/kmon/internal/synopsis"
)

// joiner joins the tuples that one input gains or loses with all the other inputs.
type joiner struct {
	*Engine
	origin *input
	sign   int64
	// sources has, by input, the batch that the rows now being joined are numbered in.
	sources []*vector.Batch
	// frames[d] holds rows that have been through d steps.
	frames  []frame
	columns vector.Batch
	expires []int64
}

type frame struct {
	// rows has, for each input joined so far, its row in each joined row.
	rows  [][]int32
	keys  synopsis.Keys
	pairs synopsis.Pairs
	// clearOf is the join key whose trail has none of keys, or -1.
	clearOf int
}

func (e *Engine) newJoiner(origin *input) *joiner {
	inputs := e.query.Inputs
	j := &joiner{Engine: e, origin: origin, sources: make([]*vector.Batch, len(inputs)), frames: make([]frame, len(inputs))}
	for d := range j.frames {
		j.frames[d].rows = make([][]int32, len(inputs))
	}
	for d, step := range origin.Steps {
		for _, from := range step.From {
			j.frames[d].keys.Columns = append(j.frames[d].keys.Columns, vector.New(inputs[from.Input].Stored[from.Column].Type()))
		}
	}
	j.columns = *vector.NewBatch(plan.TypesOf(e.query.Joined))
	return j
}

// join takes the tuples of a batch from first on.
func (j *joiner) join(tuples *vector.Batch, first int, sign int64) error {
	if j.loading && j.origin.id < len(j.inputs)-1 {
		return nil // the last input is still empty
	}
	rows := j.frames[0].rows[j.origin.id][:0]
	for row := first; row < tuples.Len; row++ {
		rows = append(rows, int32(row))
	}
	j.sources[j.origin.id], j.frames[0].rows[j.origin.id], j.sign = tuples, rows, sign
	defer clear(j.sources)
	return j.step(0)
}

func (j *joiner) gather(into *vector.Vector, f *frame, from graph.Place) {
	into.Resize(0)
	into.AppendRows(j.sources[from.Input].Cols[from.Column], f.rows[from.Input])
}

func (j *joiner) step(depth int) error {
	f := &j.frames[depth]
	if depth == len(j.origin.Steps) {
		return j.finish(f)
	}
	step := j.origin.Steps[depth]
	target := j.inputs[step.Input]
	for c, from := range step.From {
		j.gather(f.keys.Columns[c], f, from)
	}
	f.keys.Hash(len(f.rows[j.origin.id]))
	// The step before may have found that these very keys are on the trail for no input.
	key := target.Indexes[step.Index].Key
	if f.clearOf = key; depth == 0 || j.frames[depth-1].clearOf != key {
		hits := j.trails[key].Find(&f.keys, target.id, target.from)
		if hits.Any {
			f.clearOf = -1
		}
		if hits.Hashes != nil {
			return j.recover(depth, hits.Hashes, hits.Spans)
		}
	}
	return target.store.Match(step.Index, &f.keys, &f.pairs, func() error { return j.descend(depth, target.store) })
}

// descend takes a frame's pairs, whose rows are those of a store, to the next step.
func (j *joiner) descend(depth int, store *synopsis.Store) error {
	f, next, target := &j.frames[depth], &j.frames[depth+1], j.origin.Steps[depth].Input
	for input, rows := range f.rows {
		if len(rows) > 0 {
			next.rows[input] = lists.Pick(next.rows[input], rows, f.pairs.Sought)
		}
	}
	j.sources[target], next.rows[target] = store.Rows, f.pairs.Rows
	if err := j.options.Scope.Env.Context.Err(); err != nil {
		return err
	}
	return j.step(depth + 1)
}

func (j *joiner) finish(f *frame) error {
	j.columns.Len = len(f.rows[j.origin.id])
	for c, origin := range j.query.Origins {
		j.gather(j.columns.Cols[c], f, origin)
	}
	output, chosen, err := j.joined.Apply(&j.columns)
	if err != nil || output.Len == 0 {
		return err
	}
	j.expires = lists.Sized(j.expires, output.Len)
	lists.Fill(j.expires, catalog.Forever)
	for _, in := range j.inputs {
		source, rows, length := j.sources[in.id], f.rows[in.id], in.Range.Microseconds()
		stored := in.store != nil && source == in.store.Rows
		for i := range j.expires {
			row := rows[i]
			if chosen != nil {
				row = rows[chosen[i]]
			}
			if length > 0 {
				j.expires[i] = min(j.expires[i], source.Cols[0].Ints[row]+length)
			}
			if stored {
				in.store.States[row] = synopsis.Yes
			}
		}
	}
	if err := j.answer.Add(output, j.expires, j.sign); err != nil {
		return err
	}
	return j.weigh(output.Len)
}
