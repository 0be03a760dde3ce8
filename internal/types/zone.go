package types

import (
	"time"
)

// OffsetAt returns how many microseconds zone is ahead of UTC at an instant. A nil zone is UTC.
func OffsetAt(ts int64, zone *time.Location) int64 {
	if zone == nil || zone == time.UTC {
		return 0
	}
	_, seconds := time.UnixMicro(ts).In(zone).Zone()
	return int64(seconds) * MicrosPerSecond
}

// ToLocal returns what the clock on the wall in zone shows at an instant.
func ToLocal(ts int64, zone *time.Location) int64 {
	if !IsFinite(ts) {
		return ts
	}
	return ts + OffsetAt(ts, zone)
}

// FromLocal returns the instant at which the clock in zone shows local. As in
// PostgreSQL, a time that the clock skips is read with the offset from before the
// change, and one that it shows twice with the offset from after.
func FromLocal(local int64, zone *time.Location) int64 {
	if !IsFinite(local) {
		return local
	}
	before, after := OffsetAt(local-MicrosPerDay, zone), OffsetAt(local+MicrosPerDay, zone)
	if before == after || OffsetAt(local-after, zone) == after {
		return local - after
	}
	return local - before
}

// isFixed reports whether a zone has always had one offset.
func isFixed(zone *time.Location) bool {
	start, end := time.Unix(0, 0).In(zone).ZoneBounds()
	return start.IsZero() && end.IsZero()
}
