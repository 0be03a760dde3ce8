package catalog

import (
	"time"

	"lacuna/internal/types"
)

// Location returns the zone of a name that a declaration has accepted, or UTC for none.
func Location(name string) *time.Location {
	if name == "" {
		return time.UTC
	}
	zone, err := types.LoadZone(name)
	if err != nil {
		return time.UTC
	}
	return zone
}

// StoredZone returns the zone whose clocks a stream's time column shows. That is
// the stream's for a timestamp, and UTC for a timestamptz.
func (r *Relation) StoredZone() *time.Location {
	if !r.Columns[r.Stream.Time].Type.Is(types.Timestamp) {
		return time.UTC
	}
	return Location(r.Stream.Zone)
}

// ToStored returns an instant as a stream's time column holds it.
func (r *Relation) ToStored(instant int64) int64 {
	if zone := r.StoredZone(); zone != time.UTC && instant != Always && instant != Forever {
		return types.ToLocal(instant, zone)
	}
	return instant
}

// FromStored returns the instant of a value of a stream's time column.
func (r *Relation) FromStored(stored int64) int64 {
	if zone := r.StoredZone(); zone != time.UTC && stored != Always && stored != Forever {
		return types.FromLocal(stored, zone)
	}
	return stored
}
