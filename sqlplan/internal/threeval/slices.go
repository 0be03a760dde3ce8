package threeval

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/streamview"
)

// This file is for a label whose plan names a Scan, and so can be computed for each partition of the channels alone.

// Window returns the window of the label's scan, which every partition must be given.
func (l *Labeller) Window() streamview.Window { return l.b.state.onlyScan.Window }

// Channels returns the channels to partition. It returns none if only Rows can give the answer:
// there is nothing to read, or the query asks for a channel that does not exist, which no partition could tell.
func (l *Labeller) Channels() ([]archive.Channel, error) {
	scan := l.b.state.onlyScan
	extent, err := scan.extent.Extent()
	if err != nil {
		return nil, err
	}
	absent, err := scan.absentKeys(extent.Channels)
	if err != nil || len(absent) > 0 || !scan.ByRows && extent.Within(scan.Earliest(), scan.To).Empty() {
		return nil, err
	}
	return extent.Channels, nil
}

// sliced returns an operator that labels a few channels at a time on all workers, if there are enough channels.
func (l *Labeller) sliced(plain *exec.Builder) exec.Operator {
	label, scan := l.b.state.Label, l.b.state.onlyScan.streamScan
	return exec.OperatorFunc(func(sinks []exec.Sink) error {
		extent, err := scan.extent.Extent()
		if err != nil {
			return err
		}
		extent = extent.Within(scan.Earliest(), scan.To)
		parts, err := plain.SliceChannels(scan.whole, extent.Within(scan.From, scan.To))
		if err != nil {
			return err
		}
		if parts != nil && len(label.Apart) > 0 {
			// A channel that is asked for in vain may share a group with one in any slice.
			if absent, err := l.b.state.onlyScan.absentKeys(extent.Channels); err != nil {
				return err
			} else if len(absent) > 0 || !areApart(extent.Channels, label.Apart) {
				parts = nil
			}
		}
		if parts == nil {
			return l.Rows.Run(sinks)
		}
		census := &gapCensus{scan: scan, extent: extent, slices: parts, counts: make([]atomic.Int64, len(parts))}
		return plain.RunSlices(parts, label.Columns(), sinks, func(plain *exec.Builder) (exec.SliceRunner, error) {
			worker, err := NewLabeller(plain, label, new(l.Window()))
			return func(slice int, sink exec.Sink) error {
				own := worker.b.state.onlyScan
				own.census, own.slice = census, slice
				own.ForgetChannels()
				return worker.Rows.Run([]exec.Sink{sink})
			}, err
		})
	})
}

// areApart reports whether no two channels have the same values at some places in their keys.
// It goes by hashes, so it may very rarely miss that they are.
func areApart(channels []archive.Channel, places []int) bool {
	seen, seed := make([]uint64, 1<<bits.Len(uint(len(channels)+len(channels)/4))), maphash.MakeSeed()
	mask := uint64(len(seen) - 1)
	var key []byte
	for _, channel := range channels {
		key = key[:0]
		for _, at := range places {
			key = channel.Key[at].AppendKey(key)
		}
		hash := maphash.Bytes(seed, key) | 1<<63
		slot := hash & mask
		for ; seen[slot] != 0; slot = (slot + 1) & mask {
			if seen[slot] == hash {
				return false
			}
		}
		seen[slot] = hash
	}
	return true
}

// gapCensus tells a slice how many gaps come before it, so that a scan tells apart
// the same gaps in slices as it does whole. Any goroutine may use it.
type gapCensus struct {
	scan   *streamScan
	extent exec.Extent
	slices [][]archive.Channel
	// counts holds one more than each slice's number of gaps, or 0 until that is known.
	counts []atomic.Int64
}

// before stops counting past maxDistinctGaps. It counts for itself the gaps of a slice
// that another worker is still on, rather than wait.
func (c *gapCensus) before(slice int) (total int, _ error) {
	for at := 0; at < slice && total <= maxDistinctGaps; at++ {
		if c.counts[at].Load() == 0 {
			count := 0
			for _, channel := range c.slices[at] {
				_, gaps, err := c.scan.GapsIn(channel.ID, c.extent.From, c.extent.To)
				if count += len(gaps); err != nil {
					return 0, err
				}
			}
			c.note(at, count)
		}
		total += int(c.counts[at].Load()) - 1
	}
	return total, nil
}

func (c *gapCensus) note(slice, gaps int) { c.counts[slice].Store(int64(gaps) + 1) }
