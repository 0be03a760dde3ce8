package engine

import (
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/graph"
	"lacuna/kmon/internal/synopsis"
)

const (
	// rereadsPerTuple is how many rows recovery may read for each tuple that arrives, in the long run.
	rereadsPerTuple = 8
	// minDebt is how far beyond that it may always go.
	minDebt = 1 << 14
	// suspendedWindows is how many windows' worth of tuples arrive before eviction resumes.
	suspendedWindows = 4
)

// recover is a step in which some keys hit the trail. For those keys, the archive
// answers within the spans and the store outside them, so no tuple is found twice.
func (j *joiner) recover(depth int, hits map[uint64]bool, spans []synopsis.Span) error {
	f, step := &j.frames[depth], j.origin.Steps[depth]
	target := j.inputs[step.Input]
	archived, err := target.reread(target.Indexes[step.Index].Columns, hits, spans)
	if err != nil {
		return err
	}
	// evicted counts, for each key, the partners that only the archive had.
	evicted := make([]int64, len(f.keys.Hashes))
	err = archived.Match(0, &f.keys, &f.pairs, func() error {
		for _, sought := range f.pairs.Sought {
			evicted[sought]++
		}
		return j.descend(depth, archived)
	})
	if err != nil {
		return err
	}
	err = target.store.Match(step.Index, &f.keys, &f.pairs, func() error {
		kept := 0
		for i, row := range f.pairs.Rows {
			if sought := f.pairs.Sought[i]; hits[f.keys.Hashes[sought]] && within(spans, target.store.Rows.Cols[0].Ints[row]) {
				evicted[sought]--
			} else {
				f.pairs.Sought[kept], f.pairs.Rows[kept] = sought, row
				kept++
			}
		}
		if f.pairs.Sought, f.pairs.Rows = f.pairs.Sought[:kept], f.pairs.Rows[:kept]; kept == 0 {
			return nil
		}
		return j.descend(depth, target.store)
	})
	for sought, count := range evicted {
		if j.Recovered += count; count > 0 && j.sign > 0 {
			j.blame(step, f.rows[j.origin.id][sought])
		}
	}
	return err
}

func within(spans []synopsis.Span, time int64) bool {
	return slices.ContainsFunc(spans, func(span synopsis.Span) bool { return span.From <= time && time <= span.To })
}

// reread returns the input's tuples in some spans whose keys have one of some hashes.
func (in *input) reread(key []int, hashes map[uint64]bool, spans []synopsis.Span) (*synopsis.Store, error) {
	e, columns := in.engine, graph.TypesOf(in.Stored)
	store, found := synopsis.NewStore(columns, [][]int{key}, 0), vector.NewBatch(columns)
	var keys synopsis.Keys
	for _, span := range spans {
		e.debt += int64(len(in.at.Channels(in.Relation)))
		err := in.read(in.at, span, func(batch *vector.Batch) error {
			e.Reread, e.debt = e.Reread+int64(batch.Len), e.debt+int64(batch.Len)
			tuples, err := in.admit(batch)
			if err != nil {
				return err
			}
			keys.Of(tuples, key, 0, tuples.Len)
			for row, hash := range keys.Hashes {
				if hashes[hash] {
					found.AppendRange(tuples, row, row+1)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	store.Append(found)
	return store, nil
}

// blame records that a tuple of the origin came later than a constraint allowed: the one that
// kept the step's input waiting for it, or else the first input on the way there.
func (j *joiner) blame(step graph.Step, row int32) {
	for _, holder := range []int{step.Input, j.origin.Steps[0].Input} {
		for _, e := range j.inputs[holder].held {
			if e.partner != j.origin || e.wait == nil && e.order == nil {
				continue
			}
			key := j.origin.Indexes[e.PartnerIndex].Columns
			if e.order != nil && (e.wait == nil || e.order.Passed(j.sources[j.origin.id].Cols[key[e.Ordered]].Ints[row])) {
				// Its monitor is about to measure the distance.
				e.order.Violations++
			} else {
				e.wait.Violate(1, j.origin.arrivals)
			}
			return
		}
	}
}

// isThrashing reports whether recovery has come to cost more than reading the windows
// whole would, twice over. If so it suspends eviction, and the caller must rebuild.
func (e *Engine) isThrashing() bool {
	if e.debt < minDebt {
		return false
	}
	var population int64
	for _, in := range e.inputs {
		if scan, err := in.scan(e.at, synopsis.Span{From: in.from, To: catalog.Forever}); err == nil {
			population += scan.Rows()
		}
	}
	if e.debt < 2*population {
		return false
	}
	e.resumeAt = e.Tuples + suspendedWindows*population
	return true
}

func (e *Engine) suspended() bool { return e.Tuples < e.resumeAt }
