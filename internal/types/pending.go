package types

import (
	"time"

	"lacuna/internal/sqlerr"
)

func decodeTimestamp(_ Type, text string, _ *Style) (int64, error) {
	return 0, sqlerr.Unsupported("timestamp %q", text)
}
func decodeDate(text string, _ *Style) (int64, error) { return 0, sqlerr.Unsupported("date %q", text) }
func parseTime(text string, _ *Style) (int64, error)  { return 0, sqlerr.Unsupported("time %q", text) }
func parseInterval(text string, _ IntervalFields) (Duration, error) {
	return Duration{}, sqlerr.Unsupported("interval %q", text)
}

// LoadZone finds a time zone by name.
func LoadZone(name string) (*time.Location, error) { return time.LoadLocation(name) }
