package pgcatalog

import (
	"cmp"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
)

func init() {
	defineView(lacunaSchema, "advice", `stream text, channel jsonb, finding text, statement text`, adviceRows)
}

// Advice is drawn from a channel's last readings, so that its cost does not grow with the history.
const (
	// sampledReadings are looked at one by one, and surveyedReadings through their runs' digests.
	sampledReadings  = 1024
	surveyedReadings = 64 * sampledReadings
	// enoughReadings is the fewest from which to say what a measure usually does.
	enoughReadings = 30
)

// adviser gathers the findings about one stream. Many channels' findings may call for one
// declaration, so each statement is written once all have been seen: they can run in any order.
type adviser struct {
	*scope
	stream *catalog.Relation
	// end is the present, as the time column would hold it.
	end int64
	// retireAfter is the shortest that is declared, or 0.
	retireAfter time.Duration
	measures    []*measureAdvice
	findings    []finding
	// unscheduled holds the channels with no declared schedule that show a period.
	unscheduled []rhythm
	// unowned holds the channels that follow no producer.
	unowned []archive.Channel
}

type finding struct {
	// channel is nil if it is about many.
	channel   *archive.Channel
	text      string
	statement func() string
}

// evidence is what advice about a channel is drawn from.
type evidence struct {
	archive.Channel
	status archive.ChannelStatus
	// times are those of the sampled readings, and step the median time between them, or 0.
	times []int64
	step  int64
	// from is where the surveyed readings begin.
	from int64
}

func adviceRows(s *scope, out *output) {
	// A statement about one channel depends on the others.
	s.only.channel = nil
	for _, stream := range s.streams() {
		a := &adviser{scope: s, stream: stream, end: stream.ToStored(s.end()), retireAfter: shortestRetirement(stream.Stream)}
		if out.fail(a.survey()) {
			return
		}
		for _, f := range a.findings {
			key, err := null, error(nil)
			if f.channel != nil {
				key, err = s.channelKey(stream, *f.channel)
			}
			out.fail(err)
			out.add(streamName(stream), key, text(f.text), text(f.statement()))
		}
	}
}

func (a *adviser) survey() error {
	columns := []int{a.stream.Stream.Time}
	for i, column := range a.stream.Columns {
		if a.stream.Stream.IsMeasure(i) && !column.Dropped && column.Type.IsNumber() {
			a.measures, columns = append(a.measures, newMeasureAdvice(a, i)), append(columns, i)
		}
	}
	for _, channel := range a.channelsOf(a.stream) {
		if err := cmp.Or(a.env.Context.Err(), a.surveyChannel(channel, columns)); err != nil {
			return err
		}
	}
	// What holds for many channels comes first.
	particular := a.findings
	a.findings = nil
	err := a.suggestRanges()
	for _, m := range a.measures {
		m.suggestMotion()
	}
	err = cmp.Or(err, a.suggestPeriods())
	a.findings = append(a.findings, particular...)
	return err
}

func (a *adviser) surveyChannel(channel archive.Channel, columns []int) error {
	status, statusErr := a.snapshot.Status(a.stream, channel.ID, a.end)
	sample, err := a.snapshot.LastReadings(a.stream, channel.ID, a.end, sampledReadings, columns)
	if err := cmp.Or(statusErr, err); err != nil {
		return err
	}
	e := &evidence{Channel: channel, status: status, times: sample.Cols[0].Ints}
	e.step = medianStep(e.times)
	if status.Producer == nil {
		a.unowned = append(a.unowned, channel)
	}
	a.findDeath(e)
	if len(e.times) == 0 {
		return nil
	}
	if e.from, err = a.surveyStart(e); err == nil {
		err = a.findRhythm(e)
	}
	for i := 0; i < len(a.measures) && err == nil; i++ {
		err = a.measures[i].survey(e, sample.Cols[i+1])
	}
	return err
}

// surveyStart returns a time after which a channel has at most surveyedReadings, or else where its sample begins.
func (a *adviser) surveyStart(e *evidence) (int64, error) {
	first, last := e.times[0], e.times[len(e.times)-1]
	if len(e.times) < sampledReadings {
		return first, nil
	}
	for back := min(last-first, archive.Horizon/surveyedReadings) * (surveyedReadings/sampledReadings - 2); back > 0; back /= 2 {
		summary, err := a.snapshot.Summarize(a.stream, e.ID, first-back, last, nil)
		if err != nil || summary.Received <= surveyedReadings {
			return summary.First, err
		}
	}
	return first, nil
}

func (a *adviser) find(e *evidence, text string, statement func() string) {
	f := finding{text: text, statement: statement}
	if e != nil {
		f.channel = new(e.Channel)
	}
	a.findings = append(a.findings, f)
}

func medianStep(times []int64) int64 {
	if len(times) < 2 {
		return 0
	}
	steps := make([]int64, len(times)-1)
	for i := range steps {
		steps[i] = times[i+1] - times[i]
	}
	slices.Sort(steps)
	return steps[(len(steps)-1)/2]
}

// since returns a time in [from, to], at most a step after the earliest at which a test holds.
// The test must hold at to, and is taken to hold from some time on.
func since(from, to, step int64, holds func(t int64) (bool, error)) (int64, error) {
	for from--; to-from > max(1, step); {
		middle := from + (to-from)/2
		switch ok, err := holds(middle); {
		case err != nil:
			return 0, err
		case ok:
			to = middle
		default:
			from = middle
		}
	}
	return to, nil
}

func micros(n int64) time.Duration { return time.Duration(n) * time.Microsecond }
