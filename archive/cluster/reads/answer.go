package reads

import (
	"cmp"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/series"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// answer has the fields that its question's kind needs.
type answer struct {
	due      schedule.Due
	status   archive.ChannelStatus
	summary  archive.ChannelSummary
	known    archive.Known
	found    bool
	motion   archive.Motion
	outline  archive.Outline
	removals []byte
	rows     *vector.Batch
}

// answerOne asks a snapshot that has the channel's readings.
func answerOne(s *local.Snapshot, stream *catalog.Relation, channel archive.ChannelID, q *rpc.Question) (a answer, err error) {
	switch columns := rpc.Ints[int](q.Columns); q.Kind {
	case rpc.Question_DUE:
		a.due, err = s.Due(stream, channel, schedule.Window{From: q.From, To: q.To, End: q.N, Ago: q.Ago, Queried: q.Queried, Present: q.Present, Open: q.Open, Idle: q.Idle})
	case rpc.Question_UNWATCHED:
		a.due.Gaps, err = s.Unwatched(stream, channel, q.From, q.To)
	case rpc.Question_STATUS:
		a.status, err = s.Status(stream, channel, q.To)
	case rpc.Question_SUMMARY:
		a.summary, err = s.Summarize(stream, channel, q.From, q.To, columns)
	case rpc.Question_KNOWN:
		a.known, a.found, err = s.NearestKnown(stream, channel, columns[0], q.From, q.To, int(q.N))
	case rpc.Question_MOTION:
		a.motion, err = s.Motion(stream, channel, columns[0], q.From, q.To)
	case rpc.Question_OUTLINE:
		a.outline, err = s.Outline(stream, channel)
	case rpc.Question_REMOVALS:
		a.removals, err = s.Removals(stream, channel)
	case rpc.Question_READINGS:
		a.rows, err = s.Readings(stream, channel, q.From, q.To, columns)
	case rpc.Question_LAST_READINGS:
		a.rows, err = s.LastReadings(stream, channel, q.To, q.N, columns)
	case rpc.Question_FIND:
		var d decoder
		var reading, stored []types.Value
		for i, value := range q.Reading {
			reading = append(reading, d.value(value, stream.Columns[i].Type))
		}
		if err = d.err; err == nil {
			stored, err = s.FindReading(stream, reading)
		}
		if a.rows = vector.NewBatch(typesOf(q, stream)); stored != nil {
			a.rows.AppendRow(stored[:len(columns)])
		}
	}
	return a, err
}

func typesOf(q *rpc.Question, stream *catalog.Relation) []types.Type {
	list := make([]types.Type, len(q.Columns))
	for i, column := range q.Columns {
		if column < 0 {
			column = int32(stream.Stream.Time)
		}
		list[i] = stream.Columns[column].Type
	}
	return list
}

// unserved is the answer for a channel that is not served: anything may be there.
func unserved(q *rpc.Question, stream *catalog.Relation) answer {
	a := answer{summary: archive.ChannelSummary{Columns: make([]archive.Summary, len(q.Columns))}, rows: vector.NewBatch(typesOf(q, stream))}
	a.motion.Removed, a.outline = true, archive.Outline{Discarded: -archive.Horizon, Unserved: true}
	a.due.End, a.status = q.N, archive.ChannelStatus{Expected: true, Schedule: schedule.None}
	if first, last := max(q.From, schedule.EarliestTime), min(q.To, archive.Horizon-1); first <= last && q.Kind == rpc.Question_DUE {
		a.due.Gaps = []archive.Gap{{Max: archive.Unbounded, First: first, Last: last, Reason: archive.GapUnserved}}
	}
	return a
}

// prefetches returns the questions that are likely to follow some gaps: the values on either side
// of each, for the measures whose declarations bound a missing value by them.
func prefetches(stream *catalog.Relation, gaps []archive.Gap) (questions []*rpc.Question) {
	for column, measure := range stream.Stream.Measures {
		if !measure.Nondecreasing && measure.MaxChangePer == 0 {
			continue
		}
		for _, gap := range gaps {
			before, after := gap.First, gap.Last
			if before == after {
				before, after = before-1, after+1
			}
			questions = append(questions, askKnown(column, catalog.Always, before, -1), askKnown(column, after, catalog.Forever, 1))
		}
	}
	return questions
}

// answerAll sends a frame for each channel.
func answerAll(s *local.Snapshot, stream *catalog.Relation, channels []archive.Channel, q *rpc.Question, reply rpc.Sink) error {
	for _, channel := range channels {
		a, err := answerOne(s, stream, channel.ID, q)
		if err != nil {
			return err
		}
		answers := []*rpc.Answer{a.encode(q)}
		for _, next := range prefetches(stream, a.due.Gaps) {
			if a, err = answerOne(s, stream, channel.ID, next); err != nil {
				return err
			}
			answers = append(answers, a.encode(next))
			answers[len(answers)-1].Question = next
		}
		if err := reply(&rpc.Reply{Answers: answers}); err != nil {
			return err
		}
	}
	return nil
}

func (a *answer) encode(q *rpc.Question) *rpc.Answer {
	stored := func(v types.Value) []byte { return types.AppendStored(nil, v) }
	switch q.Kind {
	case rpc.Question_DUE, rpc.Question_UNWATCHED:
		encoded := &rpc.Answer{Time: a.due.End}
		for _, idle := range a.due.Idle {
			encoded.Idle = append(encoded.Idle, idle.From, idle.Until)
		}
		for _, g := range a.due.Gaps {
			terms := g.Terms()
			encoded.Gaps = append(encoded.Gaps, &rpc.Gap{Min: g.Min, Max: g.Max, First: g.First, Length: g.Last - g.First, Period: int64(g.Period),
				Timed: g.Timed, Numbered: g.Numbered, Reason: string(g.Reason), Numbers: terms.Numbers[:], Zone: terms.Zone, Monthly: terms.Monthly})
		}
		return encoded
	case rpc.Question_STATUS:
		return &rpc.Answer{Expected: a.status.Expected, Paused: a.status.Paused, Schedule: string(a.status.Schedule), Period: int64(a.status.Period)}
	case rpc.Question_SUMMARY:
		encoded := &rpc.Answer{Received: a.summary.Received, First: a.summary.First, Last: a.summary.Last}
		for _, c := range a.summary.Columns {
			encoded.Summaries = append(encoded.Summaries,
				&rpc.Summary{Count: c.Count, Nulls: c.Nulls, Min: stored(c.Min), Max: stored(c.Max), Sum: c.Sum, IntSum: c.IntSum, Overflowed: c.Overflowed})
		}
		return encoded
	case rpc.Question_KNOWN:
		return &rpc.Answer{Found: a.found, Time: a.known.Time, Values: [][]byte{stored(a.known.Value)}}
	case rpc.Question_MOTION:
		m := a.motion
		return &rpc.Answer{Values: [][]byte{stored(m.Min), stored(m.Max)}, Steepest: m.Steepest, SteepestAt: m.SteepestAt, Falls: m.Falls, FallsAt: m.FallsAt, Removed: m.Removed}
	case rpc.Question_REMOVALS:
		return &rpc.Answer{Rows: a.removals}
	case rpc.Question_OUTLINE:
		o := a.outline
		encoded := &rpc.Answer{First: o.First, Last: o.Last, Time: o.Discarded, Serial: o.Revisions.Serial}
		for _, r := range o.Revisions.List {
			encoded.Revisions = append(encoded.Revisions, r.Serial, r.From, r.To)
		}
		for _, era := range o.Eras {
			for _, field := range era.Fields() {
				encoded.Eras = append(encoded.Eras, *field)
			}
		}
		return encoded
	}
	return &rpc.Answer{Rows: archive.AppendBatch(nil, a.rows)}
}

func decodeAnswer(e *rpc.Answer, q *rpc.Question, stream *catalog.Relation) (a answer, _ error) {
	var d decoder
	switch columns := typesOf(q, stream); q.Kind {
	case rpc.Question_DUE, rpc.Question_UNWATCHED:
		a.due.End = e.Time
		for i := 1; i < len(e.Idle); i += 2 {
			a.due.Idle = append(a.due.Idle, schedule.Idle{From: e.Idle[i-1], Until: e.Idle[i]})
		}
		for _, g := range e.Gaps {
			terms := schedule.Terms{Zone: g.Zone, Monthly: g.Monthly}
			copy(terms.Numbers[:], g.Numbers)
			a.due.Gaps = append(a.due.Gaps, archive.Gap{Min: g.Min, Max: g.Max, First: g.First, Last: g.First + g.Length, Period: time.Duration(g.Period),
				Timed: g.Timed, Numbered: g.Numbered, Reason: archive.GapReason(g.Reason)}.WithTerms(terms))
		}
	case rpc.Question_STATUS:
		a.status = archive.ChannelStatus{Expected: e.Expected, Paused: e.Paused, Schedule: schedule.Kind(e.Schedule), Period: time.Duration(e.Period)}
	case rpc.Question_SUMMARY:
		a.summary = archive.ChannelSummary{Received: e.Received, First: e.First, Last: e.Last, Columns: make([]archive.Summary, len(columns))}
		for i, c := range e.Summaries {
			a.summary.Columns[i] = archive.Summary{Count: c.Count, Nulls: c.Nulls, Min: d.value(c.Min, columns[i]), Max: d.value(c.Max, columns[i]),
				Sum: c.Sum, IntSum: c.IntSum, Overflowed: c.Overflowed}
		}
	case rpc.Question_KNOWN:
		a.found, a.known = e.Found, archive.Known{Time: e.Time, Value: d.value(e.Values[0], columns[0])}
	case rpc.Question_MOTION:
		a.motion = archive.Motion{Steps: series.Steps{Steepest: e.Steepest, SteepestAt: e.SteepestAt, Falls: e.Falls, FallsAt: e.FallsAt},
			Min: d.value(e.Values[0], columns[0]), Max: d.value(e.Values[1], columns[0]), Removed: e.Removed}
	case rpc.Question_REMOVALS:
		a.removals = e.Rows
	case rpc.Question_OUTLINE:
		a.outline = archive.Outline{First: e.First, Last: e.Last, Discarded: e.Time, Revisions: archive.Revisions{Serial: e.Serial}}
		for r := range slices.Chunk(e.Revisions, 3) {
			a.outline.Revisions.List = append(a.outline.Revisions.List, archive.Revision{Serial: r[0], From: r[1], To: r[2]})
		}
		for rest := e.Eras; len(rest) > 0; {
			var era schedule.Era
			for _, field := range era.Fields() {
				*field, rest = rest[0], rest[1:]
			}
			a.outline.Eras = append(a.outline.Eras, era)
		}
	default:
		a.rows, d.err = archive.ReadBatch(e.Rows, columns)
	}
	return a, d.err
}

// decoder reads values, and keeps the first error.
type decoder struct{ err error }

func (d *decoder) value(stored []byte, t types.Type) types.Value {
	value, _, err := types.ReadStored(t, stored)
	d.err = cmp.Or(d.err, err)
	return value
}
