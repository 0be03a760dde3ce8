package mvcc

import (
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

// IsSliced reports whether changes to c are logged by slice.
func (c *Content) IsSliced() bool { return c != nil && c.Channels > SliceChannels }

func (c *Content) sliceOf(part uint32) Slice {
	if !c.IsSliced() {
		return Whole
	}
	return Slice(part/SliceChannels + 1)
}

// WithSlice returns c with the channels of one slice as another content has them. It keeps c's version.
func (c *Content) WithSlice(slice Slice, from *Content) *Content {
	d := c.Draft()
	d.Def, d.Version = from.Def, c.Version
	first := uint32(slice-1) * SliceChannels
	for diff := range trie.DiffWithin(c.Parts, from.Parts, first, first+SliceChannels-1) {
		d.put(diff.Key, diff.New)
	}
	return d.Finish()
}

// Folded returns c with no tails in the parts that differ from base's.
func Folded(base, c *Content) *Content {
	if c == nil {
		return nil
	}
	d := c.Draft()
	d.Version = c.Version
	w := series.NewWorker(nil)
	defer w.Release()
	for diff := range trie.Diff(base.AllParts(), c.Parts) {
		if p := diff.New; p != nil && p.Rows.HasTail() {
			w.Layout = c.Def.LayoutOf(diff.Key)
			d.put(diff.Key, &Part{Rows: w.Fold(p.Rows), Channel: p.Channel, version: p.version})
		}
	}
	return d.Finish()
}
