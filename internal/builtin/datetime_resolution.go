package builtin

import "lacuna/internal/types"

// FinestUnit returns a unit, up to a month, within which a call of to_char with a format
// gives the same text for every time, while the zone's offset stays the same.
func FinestUnit(c *Call, format string) types.TimeUnit {
	finest := types.UnitMonth
	for _, item := range pictureArgument(c, format, timePatterns) {
		switch item.pattern {
		case "", "FX", "YYYY", "YYY", "YY", "Y", "Y,YYY", "CC", "Q", "MM", "MON", "MONTH", "RM", "AD", "BC", "A.D.", "B.C.", "TZ", "TZH", "TZM", "OF":
		case "D", "DD", "DDD", "DAY", "DY", "ID", "IDDD", "W", "WW", "IW", "IYYY", "IYY", "IY", "I", "J":
			finest = min(finest, types.UnitDay)
		case "HH", "HH12", "HH24", "AM", "PM", "A.M.", "P.M.":
			finest = min(finest, types.UnitHour)
		case "MI":
			finest = min(finest, types.UnitMinute)
		case "SS", "SSSS", "SSSSS":
			finest = min(finest, types.UnitSecond)
		default:
			return types.UnitMicrosecond
		}
	}
	return finest
}
