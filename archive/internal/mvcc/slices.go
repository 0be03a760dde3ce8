package mvcc

import (
	"math"

	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
)

// A stream with many channels is logged and sealed in slices, so that no seal takes long.

// SliceChannels is how many channel ids a slice has.
const SliceChannels = 8192

// Slice numbers a range of a stream's channels, from 1.
type Slice uint32

// Whole is all of a relation.
const Whole Slice = 0

// parts returns the ids of a slice's first and last part.
func (s Slice) parts() (first, last uint32) {
	if s == Whole {
		return 0, math.MaxUint32
	}
	return uint32(s-1) * SliceChannels, uint32(s)*SliceChannels - 1
}

// IsSliced reports whether changes to c are logged by slice.
func (c *Content) IsSliced() bool { return c != nil && c.Channels > SliceChannels }

func (c *Content) sliceOf(part uint32) Slice {
	if !c.IsSliced() {
		return Whole
	}
	return Slice(part/SliceChannels + 1)
}

// Slices returns those that may have a part of c.
func (c *Content) Slices() (all []Slice) {
	if !c.IsSliced() {
		return []Slice{Whole}
	}
	for first := 0; first < c.Def.Registry.Len(); first += SliceChannels {
		all = append(all, c.sliceOf(uint32(first)))
	}
	return all
}

// WithSlice returns c, which may be nil, with the channels of one slice as another content has them. It keeps c's version.
func (c *Content) WithSlice(slice Slice, from *Content) *Content {
	if slice == Whole {
		return from
	} else if c == nil {
		c = NewContent(from.Def)
	}
	d := c.Draft()
	d.Def, d.Version = from.Def, c.Version
	first, last := slice.parts()
	for diff := range trie.DiffWithin(c.Parts, from.Parts, first, last) {
		d.put(diff.Key, diff.New)
	}
	return d.Finish()
}

// Folded returns c with no tails in the parts of a slice that differ from base's.
func (c *Content) Folded(base *Content, slice Slice) *Content {
	return c.rearranged(base, slice, (*series.Worker).Fold)
}

// Packed returns c with the old runs of a slice's channels in pages. It stops once it has made so many bytes of them, and returns how many are left.
func (c *Content) Packed(slice Slice, now, bytes int64) (*Content, int64) {
	if c.Def.Stream == nil {
		return c, bytes
	}
	packed := c.rearranged(nil, slice, func(w *series.Worker, rows series.Series) series.Series {
		if w.Grown = 0; bytes > 0 {
			rows = w.Pack(rows, now)
		}
		bytes -= w.Grown
		return rows
	})
	return packed, bytes
}

// Unpacked returns the slices for which Packed has something to do.
func (c *Content) Unpacked(now int64) (slices []Slice) {
	for id, p := range c.AllParts().All() {
		if known := len(slices) > 0 && slices[len(slices)-1] == c.sliceOf(id); !known && c.Def.Stream != nil && p.Rows.CanPack(now) {
			slices = append(slices, c.sliceOf(id))
		}
	}
	return slices
}

// rearranged returns the same rows and versions, in the spans that arrange makes of each part of a slice that differs from base's.
func (c *Content) rearranged(base *Content, slice Slice, arrange func(*series.Worker, series.Series) series.Series) *Content {
	d := c.Draft()
	d.Version = c.Version
	w := series.NewWorker(nil)
	defer w.Release()
	first, last := slice.parts()
	for diff := range trie.DiffWithin(base.AllParts(), c.Parts, first, last) {
		if p := diff.New; p != nil {
			w.Layout = c.Def.LayoutOf(diff.Key)
			if rows := arrange(w, p.Rows); !series.SameRuns(rows, p.Rows) {
				d.put(diff.Key, p.withSpans(rows))
			}
		}
	}
	return d.Finish()
}

// withSpans returns the part with its rows in other spans.
func (p *Part) withSpans(rows series.Series) *Part {
	next := &Part{Rows: rows, Channel: p.Channel, version: p.version}
	next.schedule.Store(p.schedule.Load())
	return next
}

// Carried returns c, which has come from base, in the spans that a seal has meanwhile made of base.
func (c *Content) Carried(base, rearranged *Content) *Content {
	d := c.Draft()
	d.Version = c.Version
	for diff := range trie.Diff(base.Parts, rearranged.Parts) {
		d.carry(diff.Key, diff.Old, diff.New, c.Parts.Get(diff.Key))
	}
	return d.Finish()
}

// carry puts a part that has come from base, without undoing how a seal has rearranged that.
func (d *Draft) carry(id uint32, base, rearranged, later *Part) {
	switch {
	case later == base:
		later = rearranged
	case later != nil && base != rearranged:
		w := series.NewWorker(d.Def.LayoutOf(id))
		defer w.Release()
		later = later.withSpans(w.Carry(base.Rows, rearranged.Rows, later.Rows))
	}
	d.put(id, later)
}
