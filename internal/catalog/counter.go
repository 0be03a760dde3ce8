package catalog

// Counter is what a relation of KindSequence declares.
type Counter struct {
	Start     int64
	Increment int64
	Min       int64
	Max       int64
	Cycle     bool
	// Owner is the relation whose column OwnerColumn it fills, or 0.
	Owner       ID
	OwnerColumn int
}
