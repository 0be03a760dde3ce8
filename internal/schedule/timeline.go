package schedule

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"lacuna/internal/catalog"
)

// Horizon bounds the magnitude of every time that gaps are found from, which keeps
// their sums and differences from overflowing. It is about 73,000 years.
const Horizon int64 = 1 << 61

// EarliestTime is the least finite value of a time column, in 4714 BC.
const EarliestTime int64 = -210_866_803_200_000_000

// never stands for the time of a reading where there is none.
const never int64 = math.MinInt64

func clamp(t int64) int64 { return min(max(t, -Horizon), Horizon) }

// Kind says where a schedule comes from.
type Kind string

// The kinds of schedule.
const (
	None     Kind = "none"
	Declared Kind = "declared"
	Learned  Kind = "learned"
)

// Timeline is what is declared about one channel, instant by instant. Its times, like
// all in this package, are as the stream's time column holds them.
type Timeline struct {
	// Producers are those that match the channel, in the order declared.
	Producers []*catalog.Producer
	stream    *catalog.Stream
	// phases tile all of time.
	phases []Phase
	quiet  quiet
	// learns is whether there is a time for which nothing gives a schedule.
	learns bool
	// marksLosses is whether the stream's source marks its own, so that silence alone shows none.
	marksLosses bool
	// recent holds schedules for channels to share.
	recent [1 << recentBits]atomic.Pointer[Schedule]
}

const recentBits = 3

// Phase is a time during which a channel has one producer, or none, and one schedule.
type Phase struct {
	interval
	Producer *catalog.Producer
	Kind     Kind
	// period is on the calendar's scale, if there is one. At most one of it and heartbeat is not 0.
	period, heartbeat int64
	calendar          *calendar
	// length is the period as it was declared or learned.
	length      time.Duration
	retireAfter int64
	// due is whether readings are expected from its start, even before the channel's first.
	// That start is implied if it is merely when the producer was declared.
	due, implied bool
	// ended is whether every producer has ended. Nothing is then expected until a reading comes.
	ended bool
	// firstReading is the first in the declared phase that this is a part of, if it has ended, or else never.
	firstReading int64
	pace         pace
}

// Period returns the time between readings, or 0.
func (p *Phase) Period() time.Duration { return p.length }

// IsSettled reports whether the declarations alone say if readings are expected, and how often.
func (p *Phase) IsSettled() bool { return p.Kind == Declared && !p.ended && p.retireAfter == 0 }

// Registration is a producer that matches a channel. Pinned is whether it names the channel's whole key.
type Registration struct {
	*catalog.Producer
	Pinned bool
}

// NewTimeline combines a stream's options with the declarations that match a channel, each in the order made.
func NewTimeline(stream *catalog.Relation, producers []Registration, expectations []catalog.Expectation) *Timeline {
	t := &Timeline{stream: stream.Stream, quiet: newQuiet(stream, expectations), marksLosses: stream.Origin.MarksLosses}
	spans, edges := make([]interval, len(producers)), []int64{-Horizon, Horizon}
	for i, producer := range producers {
		starts := producer.Starts
		if starts == catalog.Always && producer.Pinned {
			starts = producer.Declared
		}
		spans[i] = interval{clamp(stream.ToStored(starts)), clamp(clamp(stream.ToStored(producer.Ends)) + 1)}
		edges, t.Producers = append(edges, spans[i].from, spans[i].until), append(t.Producers, producer.Producer)
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	begun := false
	for i, from := range edges[:len(edges)-1] {
		var inForce []*catalog.Producer
		due, implied := false, true
		for j, producer := range producers {
			if spans[j].from <= from && from < spans[j].until {
				inForce = append(inForce, producer.Producer)
				if from == spans[j].from && from > -Horizon {
					due, implied = true, implied && producer.Starts == catalog.Always
				}
			}
		}
		phase := t.newPhase(inForce)
		phase.interval, phase.due, phase.implied = interval{from, edges[i+1]}, due, due && implied
		phase.ended, begun = begun && len(inForce) == 0, begun || len(inForce) > 0
		if last := len(t.phases) - 1; last >= 0 && t.phases[last].sameAs(&phase) {
			t.phases[last].until = phase.until
		} else {
			t.phases = append(t.phases, phase)
		}
	}
	// A producer with no start also gives its schedule to the readings before it.
	if first := &t.phases[0]; first.Kind == None && len(t.phases) > 1 && t.phases[1].implied {
		next := &t.phases[1]
		first.Kind, first.period, first.heartbeat, first.calendar, first.length = next.Kind, next.period, next.heartbeat, next.calendar, next.length
	}
	t.learns = !t.stream.Complete && !t.marksLosses && slices.ContainsFunc(t.phases, func(p Phase) bool { return p.Kind == None })
	return t
}

// newPhase lets each producer inherit what it does not set, from those before it and from the stream.
func (t *Timeline) newPhase(producers []*catalog.Producer) Phase {
	s := t.stream
	period, days, heartbeat, zone, retireAfter := s.Period, s.Calendar, s.Heartbeat, s.Zone, s.RetireAfter
	phase := Phase{Kind: None, firstReading: never}
	for _, p := range producers {
		if p.Period > 0 || p.Heartbeat > 0 {
			period, days, heartbeat = p.Period, p.Calendar, p.Heartbeat
		}
		phase.Producer, zone, retireAfter = p, cmp.Or(p.Zone, zone), cmp.Or(p.RetireAfter, retireAfter)
	}
	if period > 0 || heartbeat > 0 {
		phase.Kind = Declared
	}
	phase.length, phase.period, phase.heartbeat, phase.retireAfter = period, period.Microseconds(), heartbeat.Microseconds(), retireAfter.Microseconds()
	location := catalog.Location(zone)
	if t.quiet.local != nil {
		location = time.UTC
	}
	if days.Months > 0 {
		phase.period, phase.calendar = int64(days.Months)*monthLength, &calendar{zone: location, monthly: true}
	} else if days.Days > 0 && location != time.UTC {
		phase.calendar = &calendar{zone: location}
	}
	return phase
}

// sameAs reports whether the next phase changes nothing.
func (p *Phase) sameAs(next *Phase) bool {
	return p.Producer == next.Producer && p.ended == next.ended && p.sameBeat(next) && p.heartbeat == next.heartbeat && p.retireAfter == next.retireAfter
}

func (p *Phase) sameBeat(other *Phase) bool {
	a, b := p.calendar, other.calendar
	return p.period == other.period && (a == b || a != nil && b != nil && *a == *b)
}

// At returns the phase of an instant.
func (t *Timeline) At(instant int64) *Phase { return &t.phases[phaseIndex(t.phases, instant)] }

func phaseIndex(phases []Phase, instant int64) int {
	last := len(phases) - 1
	if instant >= phases[last].from {
		return last
	}
	return sort.Search(last, func(i int) bool { return instant < phases[i].until })
}

// Expected reports whether an instant is outside the quiet times.
func (t *Timeline) Expected(instant int64) bool {
	if len(t.quiet.fixed) == 0 && !t.quiet.recurs() {
		return true
	}
	var buffer [1]interval
	instant = min(clamp(instant), Horizon-1)
	return len(t.quiet.expected(buffer[:0], interval{instant, instant + 1})) > 0
}

// Pauses reports whether an instant is quiet only for a part of each day or week.
func (t *Timeline) Pauses(instant int64) bool {
	if !t.quiet.recurs() || t.Expected(instant) {
		return false
	}
	once := Timeline{quiet: quiet{fixed: t.quiet.fixed}}
	once.quiet.rest = slices.DeleteFunc(slices.Clone(t.quiet.rest), func(e catalog.Expectation) bool { return e.Every > 0 })
	return once.Expected(instant)
}

// Ends reports whether nothing is expected from an instant on, for good.
func (t *Timeline) Ends(instant int64) bool {
	return !t.Expected(instant) && !t.Pauses(instant) && !t.Expected(Horizon) && !t.Pauses(Horizon)
}

// firstDue returns the first phase from whose start readings are expected, or nil.
func (t *Timeline) firstDue() *Phase {
	for i := range t.phases {
		if t.phases[i].due {
			return &t.phases[i]
		}
	}
	return nil
}

// The bounds on the default grace, which is otherwise one period.
const (
	leastGrace = 30 * time.Second
	mostGrace  = 5 * time.Minute
)

// MostHeld returns how far, in microseconds, an open window may end before the present on any channel of a stream.
func MostHeld(stream *catalog.Stream) int64 {
	period := max(stream.Period, stream.Heartbeat)
	if period == 0 || stream.Producers.Len() > 0 {
		period = mostGrace
	}
	return 2 * Grace(stream, period).Microseconds()
}

// Grace returns how long a reading of a stream may take to arrive, on a channel with some period.
func Grace(stream *catalog.Stream, period time.Duration) time.Duration {
	if stream.Grace != nil {
		return *stream.Grace
	}
	return min(max(period, leastGrace), mostGrace)
}

// RepeatWindow is a stream's, but short enough that a counter can't come round in it.
func RepeatWindow(stream *catalog.Stream) int64 {
	window := min(stream.RepeatWindow.Microseconds(), Horizon)
	if round := float64(stream.Period.Microseconds()) * float64(stream.Modulus); round > 0 && round/2 < float64(window) {
		return int64(round / 2)
	}
	return window
}
