package mvcc

import (
	"cmp"
	"slices"
	"sync"
	"weak"

	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
)

// A channel's schedule depends on all its readings. It is worked out once for each version
// of the channel, mostly from the runs' notes, and only the runs that are new cost work.

// lesson is what was learned from a channel's first runs. It must not keep their blocks alive.
type lesson struct {
	*schedule.Learner
	deletions schedule.Deletions
	discarded *schedule.Discarded
	// It has had the runs through a time, whose serials add up to sum. They were so many, and the first of array.
	through int64
	sum     uint64
	runs    int
	array   weak.Pointer[*series.Run]
}

// A channel of up to so many readings is quick to go through again, and many such would hold much memory in lessons.
const shortChannel = 512

// lending is the shortest period that a version of a stream has learned, or 0.
type lending struct {
	version version
	period  int64
}

func (e *Env) scheduleOf(c *Content, channel archive.ChannelID) (*schedule.Schedule, error) {
	own, err := e.ownSchedule(c.Def, channel, c.Parts.Get(uint32(channel)))
	if err != nil || !own.IsYoung() {
		return own, err
	}
	period, err := e.shortestRhythm(cmp.Or(c.whole, c))
	return own.Borrow(period), err
}

func (e *Env) shortestRhythm(c *Content) (int64, error) {
	all := c.Def.declarations()
	if lent := all.lent.Load(); lent != nil && lent.version == c.Version {
		return lent.period, nil
	}
	var shortest int64
	for channel, p := range c.Parts.All() {
		own, err := e.ownSchedule(c.Def, archive.ChannelID(channel), p)
		if err != nil {
			return 0, err
		}
		if period := own.Rhythm(); period > 0 && (shortest == 0 || period < shortest) {
			shortest = period
		}
	}
	all.lent.Store(&lending{c.Version, shortest})
	return shortest, nil
}

// ownSchedule is given the channel's part, which is nil if it has none.
func (e *Env) ownSchedule(def *Definition, channel archive.ChannelID, p *Part) (*schedule.Schedule, error) {
	timeline, err := e.timeline(def, channel)
	if err != nil {
		return nil, err
	}
	if p == nil {
		return schedule.NewLearner(timeline, nil).Schedule(), nil
	}
	if known := p.schedule.Load(); known != nil && known.Timeline == timeline {
		return known, nil
	}
	r := lessonReaders.Get().(*lessonReader)
	defer lessonReaders.Put(r)
	learned, err := r.learn(def, timeline, channel, p)
	if err != nil {
		return nil, err
	}
	learned.NoteDeleted(p.Channel.Deletions.Last())
	found := learned.Schedule()
	if found.Jitters() {
		recent, err := def.lastTimes(&p.Rows, schedule.Recent)
		if err != nil {
			return nil, err
		}
		found = found.WithRecent(recent)
	}
	p.schedule.Store(found)
	return found, nil
}

// lastTimes returns those of a channel's last n readings, or of all that it has.
func (d *Definition) lastTimes(rows *series.Series, n int) (last []int64, _ error) {
	w := series.NewWorker(&d.Layout)
	defer w.Release()
	for span := rows.Spans() - 1; span >= 0 && len(last) < n; span-- {
		times, err := w.Column(rows, span, timeColumn)
		if err != nil {
			return nil, err
		}
		last = slices.Concat(times.Ints[max(0, len(times.Ints)-(n-len(last))):], last)
	}
	return last, nil
}

// learn returns a learner that has had all a channel's readings. It is valid until the next call.
func (r *lessonReader) learn(d *Definition, timeline *schedule.Timeline, channel archive.ChannelID, p *Part) (_ *schedule.Learner, err error) {
	lessons, runs, l := &d.declarations().lessons, p.Rows.Runs(), &r.lesson
	if p.Rows.Count() > shortChannel {
		if known, ok := lessons.Load(channel); ok {
			*l = known.(*lesson).resume(p)
		}
	}
	if l.Learner == nil {
		*l = lesson{Learner: r.fresh.Reset(timeline, p.Channel.Discarded), deletions: p.Channel.Deletions, discarded: p.Channel.Discarded, through: catalog.Always}
	}
	r.def, r.worker = d, series.NewWorker(&d.Layout)
	defer func() {
		r.worker.Release()
		r.lesson, r.def, r.rows, r.worker = lesson{}, nil, nil, nil
	}()
	if r.rows, err = p.Rows.Unpaged(l.through+1, catalog.Forever); err != nil {
		return nil, err
	}
	// A last run with room will be replaced, and a lesson that had it would be lost.
	settled := len(runs)
	if settled > 0 && d.Layout.HasRoom(runs[settled-1], runs[settled-1].Last) {
		settled--
	}
	for span := r.rows.Search(l.through + 1); span < r.rows.Spans(); span++ {
		if err := r.addSpan(span); err != nil {
			return nil, err
		}
		if _, last, _ := r.rows.Bounds(span); l.runs < settled && last == runs[settled-1].Last && p.Rows.Count() > shortChannel {
			kept := *l
			kept.Learner, kept.through, kept.sum = l.Clone(), last, l.sum+sumSerials(runs[l.runs:settled])
			kept.runs, kept.array = settled, weak.Make(&runs[0])
			lessons.Store(channel, new(kept))
		}
	}
	for _, deleted := range r.deletedBefore(r.rows.Spans(), catalog.Forever) {
		l.Add(deleted.Time)
	}
	return l.Learner, nil
}

// resume returns a copy to go on with, or the zero lesson unless the channel still begins with what it was learned from.
func (l *lesson) resume(p *Part) lesson {
	next, runs := *l, p.Rows.Runs()
	if len(runs) == 0 || l.discarded != p.Channel.Discarded || !slices.Equal(l.deletions, p.Channel.Deletions) {
		return lesson{}
	}
	if l.runs > len(runs) || l.array.Value() != &runs[0] {
		// Some may have been joined into pages.
		if next.runs = min(p.Rows.Search(l.through+1), len(runs)); sumSerials(runs[:next.runs]) != l.sum {
			return lesson{}
		}
	}
	next.Learner = l.Clone()
	return next
}

func sumSerials(runs []*series.Run) (sum uint64) {
	for _, run := range runs {
		sum += run.Serial
	}
	return sum
}

// lessonReader gives a channel's spans to a lesson.
type lessonReader struct {
	lesson
	def    *Definition
	rows   *series.Series
	worker *series.Worker
	// These are buffers, since each new reading has a short channel learned from its start.
	fresh     schedule.Learner
	stretches []schedule.Stretch
}

var lessonReaders = sync.Pool{New: func() any { return new(lessonReader) }}

// deletedBefore returns the deleted readings after the spans before one, up to a time.
func (r *lessonReader) deletedBefore(span int, to int64) []schedule.Point {
	from := catalog.Always
	if span > 0 {
		_, last, _ := r.rows.Bounds(span - 1)
		from = last + 1
	}
	return r.deletions.Within(from, to)
}

func (r *lessonReader) addSpan(span int) error {
	first, last, count := r.rows.Bounds(span)
	deleted := r.deletedBefore(span, last)
	if runs := r.rows.Runs(); span < len(runs) && len(deleted) == 0 {
		stretches, steps, ok := block.ReadSteps(r.stretches[:0], runs[span].Breaks(), first, count, r.def.Layout.Numbered)
		if r.stretches = stretches; ok && r.AddRun(stretches, steps) {
			return nil
		}
	}
	times, err := r.worker.Column(r.rows, span, timeColumn)
	if err != nil {
		return err
	}
	for _, t := range times.Ints {
		for ; len(deleted) > 0 && deleted[0].Time <= t; deleted = deleted[1:] {
			r.Add(deleted[0].Time)
		}
		r.Add(t)
	}
	return nil
}
