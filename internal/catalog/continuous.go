package catalog

import "time"

// Continuous is what a continuous query declares beyond its Query.
type Continuous struct {
	// Zone is the time zone in which it is evaluated.
	Zone string
	// Constraints names the kinds of k-constraint that it may evict by.
	Constraints []string
	// Retention is how long its sources keep what it has published, whatever their own retention.
	Retention time.Duration
	// MemoryLimit is the most that its state may take, in bytes.
	MemoryLimit int64
	// Sources lists the streams that it reads, once for each use.
	Sources []Source
	// Stateless is set if it keeps nothing in memory: it is a roll-up, or has no window and no aggregate.
	Stateless bool
	// Rollup is set for a roll-up. Retention is then that of its buckets, and it has no Sources.
	Rollup *Rollup `json:",omitempty"`
}

// Rollup is what a roll-up is stored with.
type Rollup struct {
	// Root is the stream whose readings it sums up, itself or through other roll-ups.
	Root ID
	// Store is the hidden stream that holds its buckets.
	Store ID
}

// Rollup returns nil unless the relation is a roll-up.
func (r *Relation) Rollup() *Rollup {
	if r.Continuous == nil {
		return nil
	}
	return r.Continuous.Rollup
}

// IsHidden reports whether the relation is in no schema, so that only its id finds it.
func (r *Relation) IsHidden() bool { return r.Schema == "" }

// Source is one use of a stream by a continuous query.
type Source struct {
	Stream ID
	Window
}

// Window is [RANGE d] or [ROWS n]. With neither, every reading is inside.
type Window struct {
	Range time.Duration
	Rows  int64
}
