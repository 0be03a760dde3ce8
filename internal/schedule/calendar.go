package schedule

import (
	"time"

	"lacuna/internal/types"
)

// monthLength is a month on a calendar's scale, which has room for the longest.
const monthLength = 31 * types.MicrosPerDay

// calendar is a scale of time on which days or months are all equally long, so that a
// period of them is judged as any other is. The nil calendar is time itself.
type calendar struct {
	zone    *time.Location
	monthly bool
}

// placeOf returns where a time is on the scale.
func (c *calendar) placeOf(t int64) int64 {
	if c == nil {
		return t
	}
	local := types.ToLocal(t, c.zone)
	if !c.monthly {
		return local
	}
	year, month, day := types.CivilFromDays(types.FloorDiv(local, types.MicrosPerDay))
	return int64((year-1970)*12+month-1)*monthLength + int64(day-1)*types.MicrosPerDay + types.FloorMod(local, types.MicrosPerDay)
}

// timeOf undoes placeOf. A day that a month lacks is its last.
func (c *calendar) timeOf(place int64) int64 {
	if c == nil {
		return place
	}
	return c.civilTimeOf(place)
}

func (c *calendar) civilTimeOf(place int64) int64 {
	if c.monthly {
		january := types.FloorMod(place, monthLength) / types.MicrosPerDay
		place = types.AddMonths(january, types.FloorDiv(place, monthLength))*types.MicrosPerDay + types.FloorMod(place, types.MicrosPerDay)
	}
	return types.FromLocal(place, c.zone)
}

// clockChanges returns the times in [from, to] that the clocks of a zone skip, or else
// those that they show twice. All are as the clocks show them.
func clockChanges(zone *time.Location, from, to int64, skipped bool) (changes []interval) {
	at := time.UnixMicro(from - 2*types.MicrosPerDay).In(zone)
	for range maxCycles {
		_, next := at.ZoneBounds()
		if next.IsZero() || next.UnixMicro() > to+2*types.MicrosPerDay {
			break
		}
		instant := next.UnixMicro()
		change := interval{instant + types.OffsetAt(instant-1, zone), instant + types.OffsetAt(instant, zone)}
		if !skipped {
			change.from, change.until = change.until, change.from
		}
		if at = next; change.from < change.until && change.from <= to && change.until > from {
			changes = append(changes, change)
		}
	}
	return changes
}
