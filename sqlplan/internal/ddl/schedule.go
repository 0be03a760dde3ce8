package ddl

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// scheduleOptions are those that streams and producers share.
var scheduleOptions = []string{"period", "heartbeat", "zone", "retire_after"}

// scheduleFields is where a stream or a producer keeps its scheduleOptions.
type scheduleFields struct {
	period, heartbeat, retireAfter *time.Duration
	calendar                       *catalog.Calendar
	zone                           *string
}

func scheduleOfStream(s *catalog.Stream) scheduleFields {
	return scheduleFields{&s.Period, &s.Heartbeat, &s.RetireAfter, &s.Calendar, &s.Zone}
}

func scheduleOfProducer(p *catalog.Producer) scheduleFields {
	return scheduleFields{&p.Period, &p.Heartbeat, &p.RetireAfter, &p.Calendar, &p.Zone}
}

// setSchedule applies, or resets, those of the options that are scheduleOptions.
func (d definer) setSchedule(s scheduleFields, options []ast.Option, reset bool) (err error) {
	durations := map[string]*time.Duration{"heartbeat": s.heartbeat, "retire_after": s.retireAfter}
	for _, option := range options {
		switch name := optionName(option); {
		case !slices.Contains(scheduleOptions, name):
		case name == "period" && reset:
			*s.period, *s.calendar = 0, catalog.Calendar{}
		case name == "period":
			*s.period, *s.calendar, err = d.periodOption(option)
		case name == "zone" && reset:
			*s.zone = ""
		case name == "zone":
			*s.zone, err = d.zoneOption(option)
		case reset:
			*durations[name] = 0
		default:
			*durations[name], err = d.durationOption(option, time.Microsecond)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d definer) periodOption(option ast.Option) (time.Duration, catalog.Calendar, error) {
	value, err := d.optionValue(option, "'10s'")
	if err != nil {
		return 0, catalog.Calendar{}, err
	}
	interval := value.Object().(types.Duration)
	if interval.Months != 0 && (interval.Days != 0 || interval.Micros != 0) {
		return 0, catalog.Calendar{}, invalidOption(option, "cannot mix months with other units").
			WithHint("Give whole months, as in '3 months', or a fixed length, as in '45 days'.")
	}
	length, err := toDuration(option, interval, time.Microsecond)
	switch {
	case err != nil || interval.Micros != 0:
		return length, catalog.Calendar{}, err
	case interval.Months != 0:
		length = time.Duration(interval.Months) * 30 * day
	}
	return length, catalog.Calendar{Months: int(interval.Months), Days: int(interval.Days)}, nil
}

// zoneOption takes only the tz database's names: SQL reads '+09:00' as west of Greenwich,
// and most people as east.
func (d definer) zoneOption(option ast.Option) (string, error) {
	value, err := d.optionValue(option, "'Europe/Berlin'")
	if err != nil {
		return "", err
	}
	zone, err := types.LoadZone(value.Str())
	if err == nil {
		_, err = time.LoadLocation(zone.String())
	}
	if err != nil {
		return "", invalidOption(option, "is not the name of a time zone: %q", value.Str()).
			WithHint("Give a name such as 'Europe/Berlin' or 'UTC'. A clock that is always 9 hours ahead of UTC is 'Etc/GMT-9'.")
	}
	return zone.String(), nil
}

// checkSchedules refuses options that contradict each other, on a stream or a producer of it. Before is the stream as it was last checked.
func checkSchedules(relation *catalog.Relation, before catalog.Stream) error {
	stream := relation.Stream
	inherited := scheduleOfStream(stream)
	err := inherited.check(fmt.Sprintf("stream %q", relation.Name), inherited)
	if err != nil || stream.RetireAfter == before.RetireAfter && inherited.longestSilence() == scheduleOfStream(&before).longestSilence() {
		return err
	}
	for _, producer := range stream.Producers.All() {
		if err := checkProducerSchedule(stream, producer); err != nil {
			return err
		}
	}
	return nil
}

func checkProducerSchedule(stream *catalog.Stream, p *catalog.Producer) error {
	return scheduleOfProducer(p).check(fmt.Sprintf("producer %q", p.Name), scheduleOfStream(stream))
}

func (s scheduleFields) check(owner string, inherited scheduleFields) error {
	if *s.period != 0 && *s.heartbeat != 0 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "%s cannot have both a period and a heartbeat", owner).
			WithHint("A period is for a device that reports on a schedule, and a heartbeat for one that reports on change. To change over, RESET the other first.")
	}
	retireAfter := cmp.Or(*s.retireAfter, *inherited.retireAfter)
	if retireAfter != 0 && retireAfter <= cmp.Or(s.longestSilence(), inherited.longestSilence()) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "retire_after of %s must be longer than its period or heartbeat", owner).
			WithDetail("A channel would be retired before any reading of it was missed.")
	}
	return nil
}

// longestSilence is the most that passes between a healthy channel's readings, or 0 if not declared.
func (s scheduleFields) longestSilence() time.Duration {
	return *s.heartbeat + *s.period + time.Duration(s.calendar.Months)*day
}
