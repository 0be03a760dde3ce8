package exec

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/physical"
)

const (
	// maxSliceChannels keeps small what a slice holds for each of its channels.
	maxSliceChannels = 256
	// sampledChannels is how many are looked at to tell how many readings a channel has.
	sampledChannels = 16
)

// SliceChannels cuts an extent's channels, in order, into slices for RunSlices. It
// returns nil where those would not pay, or would leave workers idle.
func (b *Builder) SliceChannels(scan *plan.Scan, extent Extent) ([][]archive.Channel, error) {
	least := 2 * b.Parallelism()
	if b.repeats() || extent.Empty() || len(extent.Channels) < least {
		return nil, nil
	}
	sample := make([]archive.Channel, min(sampledChannels, len(extent.Channels)))
	for i := range sample {
		sample[i] = extent.Channels[i*len(extent.Channels)/len(sample)]
	}
	sampled, err := b.Snapshot.Scan(scan.Relation, archive.ScanSpec{Channels: sample, From: extent.From, To: extent.To})
	if err != nil {
		return nil, err
	}
	size := int(min(max(1, physical.GroupedSliceRows*int64(len(sample))/max(1, sampled.Rows())), maxSliceChannels))
	if len(extent.Channels) <= (least-1)*size {
		return nil, nil
	}
	return slices.Collect(slices.Chunk(extent.Channels, size)), nil
}

// SliceRunner gives sink the rows of one slice. It belongs to one worker.
type SliceRunner func(slice int, sink Sink) error

// RunSlices runs, on all workers, a plan that never brings two channels together. It calls newRunner for
// each worker, with a builder whose scans read only the slice that is being run.
func (b *Builder) RunSlices(channels [][]archive.Channel, columns []plan.Column, sinks []Sink, newRunner func(*Builder) (SliceRunner, error)) (err error) {
	runners, current := make([]SliceRunner, b.Parallelism()), make([][]archive.Channel, b.Parallelism())
	for worker := range runners {
		own := b.Nest(nil)
		own.serial, own.slice = true, &current[worker]
		if runners[worker], err = newRunner(own); err != nil {
			return err
		}
	}
	// A slice gives no row until it is nearly done, and a label with a LIMIT is not sliced.
	return runParts(len(channels), len(runners), true, columns, sinks, func(worker, slice int, sink Sink) error {
		current[worker] = channels[slice]
		return runners[worker](slice, sink)
	})
}

// RunAside runs a plan of its own, with other parameters and settings, as a part of this query. Its scans read only some channels.
func (q *Query) RunAside(node plan.Node, env *builtin.Env, params []types.Value, channels []archive.Channel, sink Sink) error {
	own := *env
	own.Memory = q.Env.Memory.Aside()
	defer own.Memory.Close()
	aside := &Query{
		Env: &own, Params: params, Snapshot: q.Snapshot, Owners: q.Owners,
		Options: q.Options, Workers: q.Workers, OnNotice: q.Notice, BuildOther: q.BuildOther, Only: channels, Past: q.Past,
	}
	b := aside.Builder()
	b.slice = &channels
	op, err := b.Build(node)
	if err != nil {
		return err
	}
	return op.Run([]Sink{sink})
}

// InSlice reports whether the builder is one that RunSlices gave, or is nested in one.
func (b *Builder) InSlice() bool { return b.slice != nil }
