package types

import "cmp"

// A timetz is one integer: its time in UTC, above its offset in seconds west. So
// integers order it as PostgreSQL does, and two are equal only if both parts are.
const (
	timeTZOffsetBits = 21
	timeTZOffsetBias = 1 << (timeTZOffsetBits - 1)
)

// MaxTimeTZOffset bounds, in microseconds, the offsets that a timetz can hold.
const MaxTimeTZOffset = (maxPOSIXHours + 1) * MicrosPerHour

// NewTimeTZ returns the timetz of a time of day at an offset east of UTC, both in microseconds.
func NewTimeTZ(clock, offset int64) Value {
	return NewInt((clock-offset)<<timeTZOffsetBits | (timeTZOffsetBias - offset/MicrosPerSecond))
}

// TimeTZ returns what NewTimeTZ was given.
func (v Value) TimeTZ() (clock, offset int64) {
	offset = (timeTZOffsetBias - v.number&(1<<timeTZOffsetBits-1)) * MicrosPerSecond
	return v.number>>timeTZOffsetBits + offset, offset
}

// parseTimeTZ takes the offset that a zone has on the given date, or else today.
func parseTimeTZ(text string, style *Style) (int64, error) {
	d, err := decodeTime(TimeTZ, text, style)
	if err != nil {
		return 0, err
	}
	clock, _ := d.clock.total()
	if d.has(partZone) && d.zone == nil {
		return NewTimeTZ(clock, d.offset).number, nil
	}
	zone := cmp.Or(d.zone, d.style.Location())
	days := FloorDiv(ToLocal(d.style.Now.UnixMicro(), zone), MicrosPerDay)
	if d.has(partDate) {
		days = DaysFromCivil(d.year, d.month, d.day)
	}
	local, err := TimestampAt(days, clock)
	return NewTimeTZ(clock, local-FromLocal(local, zone)).number, err
}

func appendTimeTZ(dst []byte, n int64) []byte {
	clock, offset := NewInt(n).TimeTZ()
	return AppendOffset(appendClock(dst, uint64(clock)), offset, false)
}
