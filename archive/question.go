package archive

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"time"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// question is a read of one channel, as a spread snapshot puts it to the channel's home.
type question struct {
	kind     questionKind
	from, to int64
	// n is a number of readings, for askKnown a direction, and for askGaps the window's end.
	n int64
	// flags are those of askGaps' window.
	flags   int64
	columns []int
	reading []types.Value
}

type questionKind byte

const (
	askGaps questionKind = iota
	askSummary
	askKnown
	askReadings
	askLastReadings
	askIdentity
	askStatus
	askUnwatched
	askMotion
)

// answer has the fields that its question's kind needs.
type answer struct {
	due     schedule.Due
	status  ChannelStatus
	summary ChannelSummary
	known   Known
	motion  Motion
	found   bool
	rows    *vector.Batch
}

func (q question) encode() []byte {
	return appendValues(block.AppendCount(appendList(appendInts([]byte{byte(q.kind)}, q.from, q.to, q.n, q.flags), q.columns), len(q.reading)), q.reading)
}

func readQuestion(in *block.Input, stream *catalog.Relation) question {
	q := question{kind: questionKind(in.Count(int(askMotion))), from: in.Int(), to: in.Int(), n: in.Int(), flags: in.Int(), columns: readList(in)}
	for column := range in.Count(len(stream.Columns)) {
		q.reading = append(q.reading, readValue(in, stream.Columns[column].Type))
	}
	return q
}

// put asks a snapshot that has the channel.
func (q question) put(s *snap, stream *catalog.Relation, channel ChannelID) (a answer, err error) {
	switch q.kind {
	case askGaps:
		a.due, err = s.Due(stream, channel, q.window())
	case askUnwatched:
		a.due.Gaps, err = s.Unwatched(stream, channel, q.from, q.to)
	case askStatus:
		a.status, err = s.Status(stream, channel, q.to)
	case askSummary:
		a.summary, err = s.Summarize(stream, channel, q.from, q.to, q.columns)
	case askKnown:
		a.known, a.found, err = s.known(stream, channel, q.columns[0], q.from, q.to, int(q.n))
	case askMotion:
		a.motion, err = s.Motion(stream, channel, q.columns[0], q.from, q.to)
	case askReadings:
		a.rows, err = s.Readings(stream, channel, q.from, q.to, q.columns)
	case askLastReadings:
		a.rows, err = s.LastReadings(stream, channel, q.to, q.n, q.columns)
	case askIdentity:
		var stored []types.Value
		stored, err = s.FindReading(stream, q.reading)
		if a.rows = vector.NewBatch(q.types(stream)); stored != nil {
			a.rows.AppendRow(stored[:len(q.columns)])
		}
	}
	return a, err
}

func (q question) types(stream *catalog.Relation) []types.Type {
	list := make([]types.Type, len(q.columns))
	for i, column := range q.columns {
		if column < 0 {
			column = stream.Stream.Time
		}
		list[i] = stream.Columns[column].Type
	}
	return list
}

// unanswered is the answer for a channel that is not served: anything may be there.
func (q question) unanswered(stream *catalog.Relation) answer {
	a := answer{summary: ChannelSummary{Columns: make([]Summary, len(q.columns))}, rows: vector.NewBatch(q.types(stream))}
	a.motion.Removed = true
	a.due.End, a.status = q.n, ChannelStatus{Expected: true, Schedule: schedule.None}
	if first, last := max(q.from, schedule.EarliestTime), min(q.to, Horizon-1); first <= last && q.kind == askGaps {
		a.due.Gaps = []Gap{{Max: Unbounded, First: first, Last: last, Reason: GapUnserved}}
	}
	return a
}

func (q question) appendAnswer(dst []byte, a answer) []byte {
	switch q.kind {
	case askGaps, askUnwatched:
		return appendDue(dst, a.due)
	case askStatus:
		return block.AppendBytes(appendFlag(appendFlag(appendInts(dst, int64(a.status.Period)), a.status.Expected), a.status.Paused), []byte(a.status.Schedule))
	case askSummary:
		dst = appendInts(dst, a.summary.Received, a.summary.First, a.summary.Last)
		for _, c := range a.summary.Columns {
			dst = appendValues(appendFlag(appendInts(dst, c.Count, c.Nulls, c.IntSum), c.Overflowed), []types.Value{c.Min, c.Max})
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(c.Sum))
		}
		return dst
	case askMotion:
		return appendMotion(dst, a.motion)
	case askKnown:
		return types.AppendStored(appendInts(appendFlag(dst, a.found), a.known.Time), a.known.Value)
	}
	return block.AppendBytes(dst, AppendBatch(nil, a.rows))
}

func (q question) readAnswer(in *block.Input, stream *catalog.Relation) (a answer, err error) {
	switch q.kind {
	case askGaps, askUnwatched:
		a.due = readDue(in)
	case askStatus:
		a.status = ChannelStatus{Period: time.Duration(in.Int()), Expected: readFlag(in), Paused: readFlag(in), Schedule: schedule.Kind(in.Bytes())}
	case askSummary:
		a.summary = ChannelSummary{Received: in.Int(), First: in.Int(), Last: in.Int(), Columns: make([]Summary, len(q.columns))}
		for i, t := range q.types(stream) {
			a.summary.Columns[i] = Summary{Count: in.Int(), Nulls: in.Int(), IntSum: in.Int(), Overflowed: readFlag(in),
				Min: readValue(in, t), Max: readValue(in, t), Sum: math.Float64frombits(in.Word())}
		}
	case askMotion:
		a.motion = readMotion(in, q.types(stream)[0])
	case askKnown:
		a.found, a.known = readFlag(in), Known{in.Int(), readValue(in, q.types(stream)[0])}
	default:
		a.rows, err = ReadBatch(in.Bytes(), q.types(stream))
	}
	return a, cmp.Or(err, in.Err())
}

// sequels returns the questions that are likely to follow an answer: the values on either side
// of each gap, for the measures whose declarations bound a missing value by them.
func (q question) sequels(stream *catalog.Relation, a answer) (sequels []question) {
	for column, measure := range stream.Stream.Measures {
		if !measure.Nondecreasing && measure.MaxChangePer == 0 {
			continue
		}
		for _, gap := range a.due.Gaps {
			before, after := gap.First, gap.Last
			if before == after {
				before, after = before-1, after+1
			}
			sequels = append(sequels, question{kind: askKnown, from: catalog.Always, to: before, n: -1, columns: []int{column}},
				question{kind: askKnown, from: after, to: catalog.Forever, n: 1, columns: []int{column}})
		}
	}
	return sequels
}

// answerAll sends a frame for each channel: the answer, and then its sequels with theirs.
func (s *snap) answerAll(stream *catalog.Relation, channels []Channel, in *block.Input, reply func([]byte) error) error {
	q := readQuestion(in, stream)
	if err := in.Err(); err != nil {
		return err
	}
	for _, channel := range channels {
		a, err := q.put(s, stream, channel.ID)
		if err != nil {
			return err
		}
		frame := q.appendAnswer(nil, a)
		for _, sequel := range q.sequels(stream, a) {
			if a, err = sequel.put(s, stream, channel.ID); err != nil {
				return err
			}
			frame = sequel.appendAnswer(append(frame, sequel.encode()...), a)
		}
		if err := reply(frame); err != nil {
			return err
		}
	}
	return nil
}

// Callers go through channels in order, with the same question. So each time that a question is
// asked again it is asked of more of the channels that follow, and the answers wait to be taken.
const (
	readAheadGrowth = 8
	mostReadAhead   = 1024
	// mostRowsAhead is for questions whose answers may be long.
	mostRowsAhead = 8
)

type answers struct {
	waiting map[answerKey]answer
	// ahead is how many channels a question was last asked of.
	ahead map[answerKey]int
}

type answerKey struct {
	stream   catalog.ID
	channel  ChannelID
	question string
}

// ask puts a question to a channel's home.
func (s *snap) ask(stream *catalog.Relation, id ChannelID, q question) (answer, error) {
	p := s.spread.Load()
	c, err := s.stream(stream)
	if err != nil {
		return answer{}, err
	}
	if stream = c.def.relation; slices.ContainsFunc(q.columns, func(column int) bool { return column >= len(stream.Columns) }) {
		return answer{}, concurrentChange(stream)
	}
	key, _ := c.def.registry.key(id)
	share := Share{Channels: []Channel{{id, key}}, spread: p, stream: stream.ID}
	switch share.home = p.homeOf(stream.ID, share.Channels[0]); {
	case share.home.why != nil && s.tolerant:
		return q.unanswered(stream), nil
	case share.home.why != nil:
		return answer{}, new(*share.home.why)
	case share.home.here != nil:
		local, err := share.local()
		if err != nil {
			return answer{}, err
		}
		return q.put(s.archive.snapshotOf(share.home.here.state), local.def.relation, local.translate(share.Channels)[0].ID)
	}
	encoded := q.encode()
	if a, ok := p.take(answerKey{stream.ID, id, string(encoded)}, &share, q, s.Channels(stream)); ok {
		return a, nil
	}
	return share.askAll(stream, q, encoded)
}

// take returns an answer that is waiting. If there is none, it adds to the share the channels to read ahead.
func (p *spread) take(key answerKey, share *Share, q question, channels []Channel) (answer, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answers.waiting == nil {
		p.answers = answers{map[answerKey]answer{}, map[answerKey]int{}}
	}
	if a, ok := p.answers.waiting[key]; ok || q.kind == askKnown || q.kind == askIdentity {
		delete(p.answers.waiting, key)
		return a, ok
	}
	most, general := mostReadAhead, answerKey{stream: key.stream, question: key.question}
	if q.kind == askReadings || q.kind == askLastReadings && q.n > mostReadAhead {
		most = mostRowsAhead
	}
	ahead := min(max(1, p.answers.ahead[general]*readAheadGrowth), most)
	p.answers.ahead[general] = ahead
	at, _ := slices.BinarySearchFunc(channels, key.channel+1, func(c Channel, id ChannelID) int { return cmp.Compare(c.ID, id) })
	for ; at < len(channels) && len(share.Channels) < ahead; at++ {
		if key.channel = channels[at].ID; p.homes[partitionOf(key.stream, channels[at].Key, len(p.homes))] != share.home {
			continue
		}
		if _, has := p.answers.waiting[key]; has {
			break
		}
		share.Channels = append(share.Channels, channels[at])
	}
	return answer{}, false
}

// askAll returns the first channel's answer, and leaves the rest waiting.
func (share Share) askAll(stream *catalog.Relation, q question, encoded []byte) (first answer, err error) {
	p, found, channels := share.spread, map[answerKey]answer{}, share.Channels
	err = share.read(p.member.ctx, opAsk, encoded, func(frame []byte) (err error) {
		if len(channels) == 0 {
			return block.ErrMalformed
		}
		in, id := block.Input{Data: frame}, channels[0].ID
		found[answerKey{stream.ID, id, string(encoded)}], err = q.readAnswer(&in, stream)
		for channels = channels[1:]; len(in.Data) > 0 && err == nil; {
			sequel := readQuestion(&in, stream)
			found[answerKey{stream.ID, id, string(sequel.encode())}], err = sequel.readAnswer(&in, stream)
		}
		return err
	})
	if err == nil && len(channels) > 0 {
		err = block.ErrMalformed
	}
	if err != nil {
		return first, err
	}
	key := answerKey{stream.ID, share.Channels[0].ID, string(encoded)}
	first = found[key]
	delete(found, key)
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.answers.waiting, found)
	return first, nil
}
