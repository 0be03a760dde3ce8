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
	// Stateless is set if it has no window and no aggregate, and so is read as a view is.
	Stateless bool
}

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
