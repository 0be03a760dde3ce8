package exec

import (
	"maps"
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// scanFilters is what the operators above a stream's scan tell it while they run,
// so that it reads less. The plan says which operator tells which scan.
type scanFilters struct {
	// narrow removes from the extent what can have no effect above.
	narrow []func(Extent) Extent
	// channels, if set, gives the current slice of the channels that the conditions leave.
	channels func() []archive.Channel
	// newSkipper, if set, makes a worker's test of whether a run can have no effect above.
	newSkipper func(*RunAnalyzer) func(*Run) bool
	// newest, if set, is how many of each channel's last readings are enough.
	newest *int
}

// withFilters returns a builder under which a scan has changed filters.
func (b *Builder) withFilters(scan *physical.Scan, change func(*scanFilters)) *Builder {
	below, filters := *b, b.filters[scan]
	change(&filters)
	below.filters = map[*physical.Scan]scanFilters{}
	maps.Copy(below.filters, b.filters)
	below.filters[scan] = filters
	return &below
}

// Narrowing returns a builder under which each run of a scan reads only what narrow leaves of its extent.
func (b *Builder) Narrowing(scan *physical.Scan, narrow func(Extent) Extent) *Builder {
	return b.withFilters(scan, func(f *scanFilters) { f.narrow = append(slices.Clip(f.narrow), narrow) })
}

// isFiltered reports whether a runtime filter may make node's rows differ from run to run.
func (b *Builder) isFiltered(node plan.Node) bool {
	return len(b.filters) > 0 && plan.Contains(node, func(n plan.Node) bool {
		scan, ok := n.(*physical.Scan)
		return ok && (len(b.filters[scan].narrow) > 0 || b.filters[scan].channels != nil)
	})
}

// assumption is some conditions of one scan that all its rows meet, in a run that starts while *holds.
type assumption struct {
	conds []plan.Expr
	holds *bool
}

// Assuming returns a builder under which the scan that has these very conditions leaves them untested while *holds.
func (b *Builder) Assuming(conds []plan.Expr, holds *bool) *Builder {
	below := *b
	below.assumptions = append(slices.Clip(b.assumptions), assumption{conds, holds})
	return &below
}

// probeBuilder returns the builder of the probe side, whose scans read only the channels and the times that are in the table.
func (j *hashJoin) probeBuilder() *Builder {
	b := j.b
	for _, filter := range j.node.Filters {
		b = b.Narrowing(filter.Scan, func(extent Extent) Extent {
			if !j.built {
				return extent // the table was spilled
			}
			if filter.At < 0 {
				return j.timesIn(extent, filter.Key)
			}
			return j.channelsIn(extent, filter.Key, filter.At)
		})
	}
	return b
}

// channelsIn keeps the channels whose key, at a place, is among the values of join key i.
func (j *hashJoin) channelsIn(extent Extent, i, at int) Extent {
	table, keys := j.table.groups, j.table.Keys()
	columns := []plan.Column{{Type: keys.Cols[i].Type}}
	if len(keys.Cols) > 1 {
		table = NewGroupTable(plan.TypesOf(columns))
		table.Insert(&vector.Batch{Cols: keys.Cols[i : i+1], Len: keys.Len})
	}
	var kept []archive.Channel
	for row, group := range table.NewFinder().Find(ChannelKeys(extent.Channels, columns, []int{at})) {
		if group >= 0 {
			kept = append(kept, extent.Channels[row])
		}
	}
	extent.Channels = kept
	return extent
}

// timesIn keeps the times between the least and the greatest value of join key i.
func (j *hashJoin) timesIn(extent Extent, i int) Extent {
	from, to := catalog.Forever, catalog.Always
	times := j.table.Keys().Cols[i]
	for row, t := range times.Ints {
		if !times.IsNull(row) {
			from, to = min(from, t), max(to, t)
		}
	}
	return extent.Within(from, to)
}
