package types

import "strings"

// TimeUnit is a unit of an interval, or a field that extract gives.
type TimeUnit uint8

// The units, from short to long, and then the other fields.
const (
	UnitUnknown TimeUnit = iota
	UnitMicrosecond
	UnitMillisecond
	UnitSecond
	UnitMinute
	UnitHour
	UnitDay
	UnitWeek
	UnitMonth
	UnitQuarter
	UnitYear
	UnitDecade
	UnitCentury
	UnitMillennium
	UnitEpoch
	UnitDayOfWeek
	UnitDayOfYear
	UnitISODayOfWeek
	UnitISOYear
	UnitJulian
	UnitZone
	UnitZoneHour
	UnitZoneMinute
)

// unitSignificantLetters is how much of a unit's name PostgreSQL reads.
const unitSignificantLetters = 10

var timeUnits = func() map[string]TimeUnit {
	spellings := map[TimeUnit]string{
		UnitMicrosecond: "microsecon us usec usecs usecond useconds", UnitMillisecond: "millisecon ms msec msecs msecond mseconds",
		UnitSecond: "s sec secs second seconds", UnitMinute: "m min mins minute minutes", UnitHour: "h hr hrs hour hours",
		UnitDay: "d day days", UnitWeek: "w week weeks", UnitMonth: "mon mons month months", UnitQuarter: "qtr quarter",
		UnitYear: "y yr yrs year years", UnitDecade: "dec decs decade decades", UnitCentury: "c cent century centuries",
		UnitMillennium: "mil mils millennium millennia", UnitEpoch: "epoch", UnitDayOfWeek: "dow", UnitDayOfYear: "doy",
		UnitISODayOfWeek: "isodow", UnitISOYear: "isoyear", UnitJulian: "j jd julian",
		UnitZone: "timezone", UnitZoneHour: "timezone_h", UnitZoneMinute: "timezone_m",
	}
	units := map[string]TimeUnit{}
	for unit, names := range spellings {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
}()

// LookupTimeUnit returns the unit with that name, in any case, or UnitUnknown.
func LookupTimeUnit(name string) TimeUnit {
	return timeUnits[strings.ToLower(name[:min(len(name), unitSignificantLetters)])]
}

// Length returns one of a unit of time, or the empty interval for any other field.
func (u TimeUnit) Length() Duration {
	if u > UnitMillennium {
		return Duration{}
	}
	return unitLengths[u]
}

var unitLengths = [...]Duration{
	UnitMicrosecond: {Micros: 1}, UnitMillisecond: {Micros: 1000}, UnitSecond: {Micros: MicrosPerSecond},
	UnitMinute: {Micros: MicrosPerMinute}, UnitHour: {Micros: MicrosPerHour}, UnitDay: {Days: 1}, UnitWeek: {Days: 7},
	UnitMonth: {Months: 1}, UnitQuarter: {Months: 3}, UnitYear: {Months: 12},
	UnitDecade: {Months: 120}, UnitCentury: {Months: 1200}, UnitMillennium: {Months: 12000},
}
