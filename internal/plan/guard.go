package plan

// Guard is set on the scans under a view whose reader may not read them otherwise. It says
// what the reader must be kept from, lest an error or a label tell of a row that the view hides.
type Guard uint8

// The parts of a guard.
const (
	// Guarded keeps a condition that can fail above the conditions and joins that were written below it.
	Guarded Guard = 1 << iota
	// NoHistory refuses a history clause around the view.
	NoHistory
	// NoMeasures leaves the measures out of channel_stats, since the view does not show all their values.
	NoMeasures
	// Ungrouped says that an aggregate over time of the scan's readings would be the reader's.
	Ungrouped
	// NoOverTime refuses such an aggregate, which looks at the readings that a condition drops.
	NoOverTime
	// ChosenAbove says that it would be computed for channels that the view then drops.
	ChosenAbove
)

// GuardAt returns the guard of a scan, or nil for any other node.
func GuardAt(node Node) *Guard {
	switch n := node.(type) {
	case *Scan:
		return &n.Guard
	case *VirtualScan:
		return &n.Guard
	}
	return nil
}

// Guards returns those of all the scans of a plan, together.
func Guards(node Node) (all Guard) {
	EachNode(node, func(n Node) {
		if guard := GuardAt(n); guard != nil {
			all |= *guard
		}
	})
	return all
}
