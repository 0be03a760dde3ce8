// Package engine keeps a continuous query's answer equal to recomputation as the archive changes.
//
// It moves from one snapshot to any later one, input by input: the tuples that an input
// gained or lost are joined with the inputs before it as they are, and with those after it
// as they were. Its one invariant is that each tuple in a window that meets its input's
// filter is in that input's store, or is on the trail of every key that it can be sought
// by. A search that hits a trail reads the archive. So eviction, and everything that the
// monitors learn, can cost time but never an answer.
package engine

import (
	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/memory"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/answer"
	"lacuna/kmon/internal/graph"
	"lacuna/kmon/internal/synopsis"
)

// Options configure an Engine.
type Options struct {
	// Scope evaluates expressions, its context cancels work, and its account holds the state. Load clears that account.
	Scope *eval.Scope
	// Constraints names the kinds of constraint to evict by.
	Constraints []string
	// Changes, if set, is told how the answer changes. What it is told in one
	// call of Load or Advance may partly cancel out.
	Changes answer.Changes
}

// Engine runs one query. It belongs to one goroutine, and is of no more use after an error.
type Engine struct {
	query   *graph.Query
	options Options
	inputs  []*input
	edges   []*edge
	trails  []synopsis.Trail
	answer  *answer.Answer
	// joined makes the query's Row of joined columns.
	joined *answer.Projection

	// at is the snapshot that the answer is for, and newest the newest time among its streams.
	at     archive.Snapshot
	newest int64
	// loading is set while tuples come in the archive's order, which says nothing of the streams'.
	loading bool

	Counters
	// debt is the rows read again beyond what arrivals have paid for.
	debt int64
	// resumeAt is the count of Tuples until which eviction is suspended.
	resumeAt int64
	// unweighed is how many more rows may be taken in before memory is counted again.
	unweighed int64
	state     *memory.Holder
}

// Counters tally an engine's work.
type Counters struct {
	// Tuples have arrived, Evicted left memory before their time, and Recovered were found in the archive.
	Tuples, Evicted, Recovered int64
	// Reread counts the rows read to recover them, and Rebuilds the times that whole windows were.
	Reread, Rebuilds int64
}

// New returns an engine that is ready to Load.
func New(query *graph.Query, options Options) (e *Engine, err error) {
	e = &Engine{query: query, options: options, state: options.Scope.Env.Memory.NewHolder()}
	if e.joined, err = answer.NewProjection(query.Residual, query.Row, query.Joined, options.Scope); err != nil {
		return nil, err
	}
	for id := range query.Inputs {
		in, err := e.newInput(id)
		if err != nil {
			return nil, err
		}
		e.inputs = append(e.inputs, in)
	}
	e.addEdges()
	return e, nil
}

// Load computes the answer afresh, for a snapshot that it retains until it has another, or until Close.
func (e *Engine) Load(snapshot archive.Snapshot) error { return e.switchTo(snapshot, e.load) }

// Advance is Load for a later snapshot, by way of what has changed.
func (e *Engine) Advance(snapshot archive.Snapshot) error { return e.switchTo(snapshot, e.advance) }

func (e *Engine) switchTo(snapshot archive.Snapshot, update func(archive.Snapshot) error) error {
	if e.at != nil {
		defer e.at.Release()
	}
	snapshot = snapshot.Retain(e.options.Scope.Env.Context)
	defer func() { e.at = snapshot }()
	return update(snapshot)
}

// Close releases the engine's snapshot. It does nothing to nil.
func (e *Engine) Close() {
	if e != nil && e.at != nil {
		e.at.Release()
	}
}

func (e *Engine) load(snapshot archive.Snapshot) (err error) {
	e.options.Scope.Env.Memory.Clear()
	e.unweighed = 0
	if e.answer, err = answer.New(e.query, e.options.Scope, e.options.Changes); err != nil {
		return err
	}
	e.at, e.trails, e.debt, e.loading = snapshot, make([]synopsis.Trail, e.query.Keys), 0, true
	defer func() { e.loading = false }()
	for _, in := range e.inputs {
		in.reset()
	}
	newest, err := e.newestIn(snapshot)
	if err != nil {
		return err
	}
	e.moveTo(newest)
	for _, in := range e.inputs {
		from := in.from
		if in.Rows > 0 {
			if from, err = snapshot.NthNewest(in.Relation, in.Rows); err != nil {
				return err
			}
		}
		if err := in.read(snapshot, synopsis.Span{From: from, To: catalog.Forever}, in.insert); err != nil {
			return err
		}
	}
	return e.answer.Settle(e.newest)
}

func (e *Engine) newestIn(snapshot archive.Snapshot) (int64, error) {
	newest := catalog.Always
	for _, in := range e.inputs {
		if in.IsStream() && e.query.Expires() {
			last, err := snapshot.NthNewest(in.Relation, 1)
			if err != nil {
				return 0, err
			}
			newest = max(newest, last)
		}
	}
	return newest, nil
}

func (e *Engine) moveTo(newest int64) {
	e.newest = newest
	for _, in := range e.inputs {
		if in.from = catalog.Always; in.Range > 0 && newest != catalog.Always {
			in.from = newest - in.Range.Microseconds() + 1
		}
		if in.store != nil {
			in.store.From = in.from
		}
	}
	for i := range e.trails {
		e.trails[i].Expire(newest)
	}
}

func (e *Engine) advance(snapshot archive.Snapshot) error {
	if snapshot.Commit() == e.at.Commit() {
		return nil
	}
	d, err := e.survey(archive.Commit{Before: e.at, After: snapshot})
	if err != nil {
		return err
	}
	if d.uncovers {
		return e.rebuild(snapshot)
	}
	e.moveTo(d.newest)
	for _, in := range e.inputs {
		in.at = d.Before
	}
	for _, in := range e.inputs {
		if err := d.replay(in); err != nil {
			return err
		}
		in.at = snapshot
	}
	e.at = snapshot
	if err := e.answer.Settle(e.newest); err != nil {
		return err
	}
	if e.isThrashing() {
		return e.rebuild(snapshot)
	}
	e.sweep()
	return nil
}

// rebuild is Load, after retracting the old answer.
func (e *Engine) rebuild(snapshot archive.Snapshot) error {
	e.Rebuilds++
	if err := e.retractAll(); err != nil {
		return err
	}
	return e.load(snapshot)
}

func (e *Engine) retractAll() error {
	changes := e.options.Changes
	if changes == nil {
		return nil
	}
	if rows := e.answer.Freeze(); rows != nil {
		return rows(func(batch *vector.Batch) error { return changes(batch, -1) })
	}
	opposite := func(batch *vector.Batch, sign int64) error { return changes(batch, -sign) }
	again, err := New(e.query, Options{Scope: e.options.Scope, Changes: opposite})
	if err != nil {
		return err
	}
	return again.load(e.at)
}

// Answer returns the current answer. It is for an engine that has no Changes.
func (e *Engine) Answer() answer.Rows { return e.answer.Freeze() }
