package engine

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/vector"
)

// maxHeldRows bounds the changes that are held between survey and replay. More are read twice.
const maxHeldRows = 1 << 18

// delta is the difference between two snapshots.
type delta struct {
	archive.Commit
	newest int64
	// uncovers is whether a deletion brings older readings back into a window.
	uncovers bool
	rows     int
	held     [][]change
}

type change struct{ deleted, inserted *vector.Batch }

// survey finds where the windows move to, which must be known before any tuple is joined.
func (e *Engine) survey(commit archive.Commit) (d *delta, err error) {
	d = &delta{Commit: commit, newest: catalog.Always, held: make([][]change, len(e.inputs))}
	lostNewest := false
	for _, in := range e.inputs {
		err := d.read(in, func(c change) error {
			if d.rows += c.deleted.Len + c.inserted.Len; d.rows <= maxHeldRows {
				d.held[in.id] = append(d.held[in.id], c)
			}
			if in.IsStream() && c.inserted.Len > 0 {
				d.newest = max(d.newest, slices.Max(c.inserted.Cols[0].Ints))
			}
			if in.IsStream() && c.deleted.Len > 0 {
				last := slices.Max(c.deleted.Cols[0].Ints)
				lostNewest, d.uncovers = lostNewest || last == e.newest, d.uncovers || in.last != nil && in.last.mayHold(last)
			}
			return e.options.Scope.Env.Context.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	if lostNewest && d.newest < e.newest && e.query.Expires() {
		d.newest, err = e.newestIn(commit.After)
		d.uncovers = d.uncovers || d.newest < e.newest
	}
	d.newest = max(d.newest, e.newest)
	return d, err
}

func (d *delta) read(in *input, visit func(change) error) error {
	if !d.Touches(in.Relation) {
		return nil
	}
	columnsOf := func(whole *vector.Batch) *vector.Batch {
		return &vector.Batch{Cols: lists.Pick(nil, whole.Cols, in.Source), Len: whole.Len}
	}
	return d.Changes(in.Relation, func(deleted, inserted *vector.Batch) error {
		return visit(change{columnsOf(deleted), columnsOf(inserted)})
	})
}

func (d *delta) replay(in *input) error {
	apply := func(c change) error {
		// What a ROWS window lost lay before it, or the delta would uncover.
		if in.last == nil {
			if err := c.deleted.EachPart(0, c.deleted.Len, in.remove); err != nil {
				return err
			}
		}
		return c.inserted.EachPart(0, c.inserted.Len, in.insert)
	}
	if d.rows > maxHeldRows {
		return d.read(in, apply)
	}
	for _, c := range d.held[in.id] {
		if err := apply(c); err != nil {
			return err
		}
	}
	return nil
}
