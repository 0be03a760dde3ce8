package survey

import (
	"maps"
	"slices"
	"time"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// localizer turns the times of a file into instants.
//
// When clocks go back, an hour's times come twice, and only the order of the rows
// tells them apart. As recorded, a channel is in its first pass until its time steps back.
// Sorted by local time, it has each time twice in a row, the earlier first.
type localizer struct {
	source      *timeSource
	key         []*column
	zone        *time.Location
	newestFirst bool
	passes      map[repeatedHour]*pass
	// repeats has each such hour's times in the order of the file. It is filled when first needed.
	repeats map[repeatedHour][]int64
	// earlyHours has the hours before 6 on Sundays in which there was a time with no zone, if none was given.
	earlyHours map[int64]bool
	assumedUTC bool
}

type repeatedHour struct {
	channel string
	day     int64
}

type pass struct {
	last           int64
	second, sorted bool
}

func newLocalizer(source *timeSource, key []*column) *localizer {
	rises, falls := source.steps()
	return &localizer{source: source, key: key, zone: source.zone, newestFirst: falls > rises,
		passes: map[repeatedHour]*pass{}, earlyHours: map[int64]bool{}}
}

// instantsOf returns the first and last instants at which zone's clock shows local, if it ever does.
func instantsOf(local int64, zone *time.Location) (first, last int64, exists bool) {
	last = types.FromLocal(local, zone)
	if first = local - types.OffsetAt(local-types.MicrosPerDay, zone); types.ToLocal(first, zone) != local {
		first = last
	}
	return first, last, types.ToLocal(last, zone) == local
}

func wallText(local int64) string { return types.Format(types.Timestamp, types.NewInt(local), nil) }

func (l *localizer) instant(m records.Moment, record *records.Record) (int64, error) {
	switch {
	case m.HasOffset:
		return m.Local - m.Offset, nil
	case l.zone == nil && l.source.date.hasOffsets():
		return 0, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%s has no offset from UTC, though other times in the file have one", wallText(m.Local)).
			WithHint("Pass the zone of such times with --zone.")
	case l.zone == nil:
		l.assumedUTC = true
		if hour := types.FloorDiv(m.Local, types.MicrosPerHour); types.FloorMod(hour, 24) < 6 && types.WeekdayOf(types.FloorDiv(hour, 24)) == time.Sunday {
			l.earlyHours[hour] = true
		}
		return m.Local, nil
	}
	first, last, exists := instantsOf(m.Local, l.zone)
	switch {
	case !exists && m.Local%types.MicrosPerDay != 0:
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "%s does not exist in %s, where the clocks went forward", wallText(m.Local), l.zone).
			WithHint("If the logger's clock stays on winter time, pass its offset, as in --zone +01:00.")
	case first == last:
		return first, nil
	}
	second, err := l.inSecondPass(l.hourOf(record, m.Local), m.Local)
	if second != l.newestFirst {
		return last, err
	}
	return first, err
}

func (l *localizer) hourOf(record *records.Record, local int64) repeatedHour {
	hour := repeatedHour{day: types.FloorDiv(local, types.MicrosPerDay)}
	for _, c := range l.key {
		hour.channel += record.Cell(c.index).Text + "\x00"
	}
	return hour
}

func (l *localizer) inSecondPass(hour repeatedHour, local int64) (bool, error) {
	position := local
	if l.newestFirst {
		position = -local
	}
	p := l.passes[hour]
	if p == nil {
		l.passes[hour] = &pass{last: position}
		return false, nil
	}
	unclear := false
	if position == p.last && !p.second {
		if err := l.findRepeats(); err != nil {
			return false, err
		}
		p.sorted, unclear = inPairs(l.repeats[hour])
	}
	if unclear || position <= p.last && p.second {
		return true, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%s came twice in %s, and the order of the rows does not show which is meant", wallText(local), l.zone).
			WithHint("Sort the file as it was recorded, or write the times with their offsets.")
	}
	p.second, p.last = position <= p.last || p.second && !p.sorted, position
	return p.second, nil
}

// inPairs reports whether times come twice in a row more than once, as they never do in the order
// of recording. If so, a time that comes only once could be of either pass.
func inPairs(times []int64) (paired, someAlone bool) {
	distinct := len(slices.Compact(slices.Clone(times)))
	paired = len(times)-distinct > 1
	return paired, paired && len(times) < 2*distinct
}

func (l *localizer) findRepeats() error {
	if l.repeats != nil {
		return nil
	}
	l.repeats = map[repeatedHour][]int64{}
	return l.source.file.readWhile(func(record *records.Record) bool {
		if m, err := l.source.moment(l.source.texts(record)); err == nil && !m.HasOffset && record.Fault == nil {
			if first, last, _ := instantsOf(m.Local, l.zone); first != last {
				hour := l.hourOf(record, m.Local)
				l.repeats[hour] = append(l.repeats[hour], m.Local)
			}
		}
		return true
	})
}

// summerTimeZones stand for the dates and hours at which most of the world's clocks go forward.
var summerTimeZones = []string{"Europe/Berlin", "America/New_York", "Europe/London", "Europe/Helsinki", "Australia/Sydney", "Pacific/Auckland"}

// finish reports what could be seen only once every time was read.
func (l *localizer) finish() error {
	file := l.source.file
	for _, p := range l.passes {
		if !p.second {
			file.Notef("some channels have the hour that %s repeats only once; it was taken as the first in the file's order", l.zone)
		}
	}
	if l.assumedUTC {
		file.Notef("the times name no zone, and were read as UTC; --zone names another")
	}
	for _, hour := range slices.Sorted(maps.Keys(l.earlyHours)) {
		if l.earlyHours[hour+1] || !l.earlyHours[hour+2] || !l.earlyHours[hour+3] && !l.earlyHours[hour-1] {
			continue
		}
		skipped := (hour + 1) * types.MicrosPerHour
		for _, name := range summerTimeZones {
			zone, _ := types.LoadZone(name)
			if _, _, exists := instantsOf(skipped, zone); !exists {
				return sqlerr.New(sqlerr.InvalidDatetimeFormat, "the times name no zone, and skip the hour from %s, as clocks did in %s", wallText(skipped), name).
					WithHint("Pass --zone with the zone that they are in, or --zone UTC if that hour is really missing.")
			}
		}
	}
	return nil
}
