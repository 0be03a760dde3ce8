package reads

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"lacuna/archive"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// channelReader implements archive.ChannelReader, by putting a question to the channel's source.
type channelReader struct {
	*reference
	tolerant bool
}

func (s *channelReader) Gaps(stream *catalog.Relation, channel archive.ChannelID, from, to int64) ([]archive.Gap, error) {
	due, err := s.Due(stream, channel, schedule.Between(from, to))
	return due.Gaps, err
}

func (s *channelReader) Due(stream *catalog.Relation, channel archive.ChannelID, w schedule.Window) (schedule.Due, error) {
	a, err := s.ask(stream, channel, &rpc.Question{Kind: rpc.Question_DUE, From: w.From, To: w.To, N: w.End, Ago: w.Ago, Queried: w.Queried, Present: w.Present, Open: w.Open, Idle: w.Idle})
	return a.due, err
}

func (s *channelReader) Unwatched(stream *catalog.Relation, channel archive.ChannelID, from, to int64) ([]archive.Gap, error) {
	a, err := s.ask(stream, channel, &rpc.Question{Kind: rpc.Question_UNWATCHED, From: from, To: to})
	return a.due.Gaps, err
}

func (s *channelReader) Status(stream *catalog.Relation, channel archive.ChannelID, t int64) (archive.ChannelStatus, error) {
	return s.local.StatusWith(stream, channel, t, func(*mvcc.Content) (archive.ChannelStatus, error) {
		a, err := s.ask(stream, channel, &rpc.Question{Kind: rpc.Question_STATUS, To: t})
		return a.status, err
	})
}

func (s *channelReader) Outline(stream *catalog.Relation, channel archive.ChannelID) (archive.Outline, error) {
	a, err := s.ask(stream, channel, &rpc.Question{Kind: rpc.Question_OUTLINE})
	return a.outline, err
}

func (s *channelReader) Removals(stream *catalog.Relation, channel archive.ChannelID) ([]byte, error) {
	a, err := s.ask(stream, channel, &rpc.Question{Kind: rpc.Question_REMOVALS})
	return a.removals, err
}

func (s *channelReader) Readings(stream *catalog.Relation, channel archive.ChannelID, from, to int64, columns []int) (*vector.Batch, error) {
	a, err := s.ask(stream, channel, &rpc.Question{Kind: rpc.Question_READINGS, From: from, To: to, Columns: rpc.Ints[int32](columns)})
	return a.rows, err
}

func (s *channelReader) LastReadings(stream *catalog.Relation, channel archive.ChannelID, to, n int64, columns []int) (*vector.Batch, error) {
	a, err := s.ask(stream, channel, &rpc.Question{Kind: rpc.Question_LAST_READINGS, To: to, N: n, Columns: rpc.Ints[int32](columns)})
	return a.rows, err
}

func (s *channelReader) AppendLast(dst *vector.Batch, stream *catalog.Relation, channel archive.ChannelID, to, n int64, columns []int) error {
	last, err := s.LastReadings(stream, channel, to, n, columns)
	if err == nil {
		dst.AppendRange(last, 0, last.Len)
	}
	return err
}

func (s *channelReader) LacksValue(stream *catalog.Relation, channel archive.ChannelID, from, to int64, measures []int) (bool, error) {
	summary, err := s.Summarize(stream, channel, from, to, measures)
	return summary.LacksValue(), err
}

func (s *channelReader) Summarize(stream *catalog.Relation, channel archive.ChannelID, from, to int64, columns []int) (archive.ChannelSummary, error) {
	a, err := s.ask(stream, channel, &rpc.Question{Kind: rpc.Question_SUMMARY, From: from, To: to, Columns: rpc.Ints[int32](columns)})
	return a.summary, err
}

func (s *channelReader) Motion(stream *catalog.Relation, channel archive.ChannelID, column int, from, to int64) (archive.Motion, error) {
	a, err := s.ask(stream, channel, &rpc.Question{Kind: rpc.Question_MOTION, From: from, To: to, Columns: []int32{int32(column)}})
	return a.motion, err
}

func (s *channelReader) KnownBefore(stream *catalog.Relation, channel archive.ChannelID, column int, t int64) (archive.Known, bool, error) {
	a, err := s.ask(stream, channel, askKnown(column, catalog.Always, t, -1))
	return a.known, a.found, err
}

func (s *channelReader) KnownAfter(stream *catalog.Relation, channel archive.ChannelID, column int, t int64) (archive.Known, bool, error) {
	a, err := s.ask(stream, channel, askKnown(column, t, catalog.Forever, 1))
	return a.known, a.found, err
}

func askKnown(column int, from, to, direction int64) *rpc.Question {
	return &rpc.Question{Kind: rpc.Question_KNOWN, From: from, To: to, N: direction, Columns: []int32{int32(column)}}
}

func (s *channelReader) FindReading(stream *catalog.Relation, reading []types.Value) ([]types.Value, error) {
	c, err := s.local.Stream(stream)
	if err != nil {
		return nil, err
	}
	q, key := &rpc.Question{Kind: rpc.Question_FIND}, make([]types.Value, len(c.Def.Stream.Key))
	for i, column := range c.Def.Relation.Columns {
		value := types.Null
		if i < len(reading) && !column.Dropped {
			value = reading[i]
		}
		if at := slices.Index(c.Def.Stream.Key, i); at >= 0 {
			key[at] = value
		}
		q.Columns, q.Reading = append(q.Columns, int32(i)), append(q.Reading, types.AppendStored(nil, value))
	}
	channel, known := s.local.Channel(stream, key)
	if !known {
		return nil, nil
	}
	a, err := s.ask(stream, channel.ID, q)
	if err != nil || a.rows.Len == 0 {
		return nil, err
	}
	return mvcc.BoxRow(a.rows, 0), nil
}

func (s *channelReader) ask(stream *catalog.Relation, id archive.ChannelID, q *rpc.Question) (answer, error) {
	c, err := s.local.Stream(stream)
	if err != nil {
		return answer{}, err
	}
	if stream = c.Def.Relation; slices.ContainsFunc(q.Columns, func(column int32) bool { return int(column) >= len(stream.Columns) }) {
		return answer{}, mvcc.ConcurrentChange(stream)
	}
	key, _ := c.Def.Registry.Key(id)
	asked := share{s.sourceOf(stream.ID, key), stream.ID, []archive.Channel{{ID: id, Key: key}}}
	switch err := s.refusal(asked.source); {
	case err != nil:
		return answer{}, err
	case asked.isUnserved():
		return unserved(q, stream), nil
	case asked.here != nil:
		if c, err = asked.content(); err != nil {
			return answer{}, err
		}
		return answerOne(s.pins.node.Local.View(asked.here.State), c.Def.Relation, c.Translate(asked.channels)[0].ID, q)
	}
	wanted := answerKey{stream.ID, id, keyOf(q)}
	if a, ok := s.pins.takeOrWiden(wanted, &asked, q, s.local.Channels(stream)); ok {
		return a, nil
	}
	return asked.askAll(s.ctx, stream, q, wanted)
}

// Callers go through channels in order, with the same question. So each time that a question is
// asked again it is asked of more of the channels that follow, and the answers wait to be taken.
const (
	readAheadGrowth = 8
	maxReadAhead    = 1024
	// maxRowsAhead is for questions whose answers may be long.
	maxRowsAhead = 8
)

type answerCache struct {
	waiting map[answerKey]answer
	// ahead is how many channels a question was last asked of.
	ahead map[answerKey]int
}

type answerKey struct {
	stream   catalog.ID
	channel  archive.ChannelID
	question string
}

func keyOf(q *rpc.Question) string {
	encoded, _ := proto.Marshal(q) // only a string that is not UTF-8 could fail
	return string(encoded)
}

// takeOrWiden returns an answer that is waiting. If there is none, it adds to the share the channels to read ahead.
func (p *pinSet) takeOrWiden(key answerKey, asked *share, q *rpc.Question, channels []archive.Channel) (answer, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answers.waiting == nil {
		p.answers = answerCache{map[answerKey]answer{}, map[answerKey]int{}}
	}
	if a, ok := p.answers.waiting[key]; ok || p.released || q.Kind == rpc.Question_KNOWN || q.Kind == rpc.Question_FIND {
		delete(p.answers.waiting, key)
		return a, ok
	}
	most, general := maxReadAhead, answerKey{stream: key.stream, question: key.question}
	if q.Kind == rpc.Question_READINGS || q.Kind == rpc.Question_LAST_READINGS && q.N > maxReadAhead {
		most = maxRowsAhead
	}
	ahead := min(max(1, p.answers.ahead[general]*readAheadGrowth), most)
	p.answers.ahead[general] = ahead
	at, _ := slices.BinarySearchFunc(channels, key.channel+1, func(c archive.Channel, id archive.ChannelID) int { return cmp.Compare(c.ID, id) })
	for ; at < len(channels) && len(asked.channels) < ahead; at++ {
		if key.channel = channels[at].ID; p.sources[p.node.PartitionOf(key.stream, channels[at].Key)] != asked.source {
			continue
		}
		if _, has := p.answers.waiting[key]; has {
			break
		}
		asked.channels = append(asked.channels, channels[at])
	}
	return answer{}, false
}

// askAll returns the wanted answer, and leaves the rest waiting.
func (s share) askAll(ctx context.Context, stream *catalog.Relation, q *rpc.Question, wanted answerKey) (answer, error) {
	found, channels := map[answerKey]answer{}, s.channels
	err := s.read(ctx, &rpc.Request{Body: &rpc.Request_Question{Question: q}}, func(reply *rpc.Reply) (err error) {
		if len(channels) == 0 || len(reply.Answers) == 0 {
			return block.ErrMalformed
		}
		for _, encoded := range reply.Answers {
			key := answerKey{stream.ID, channels[0].ID, wanted.question}
			if encoded.Question != nil {
				key.question = keyOf(encoded.Question)
			}
			if found[key], err = decodeAnswer(encoded, cmp.Or(encoded.Question, q), stream); err != nil {
				return err
			}
		}
		channels = channels[1:]
		return nil
	})
	if err != nil || len(channels) > 0 {
		return answer{}, cmp.Or(err, block.ErrMalformed)
	}
	first := found[wanted]
	delete(found, wanted)
	s.pins.mu.Lock()
	defer s.pins.mu.Unlock()
	if !s.pins.released {
		maps.Copy(s.pins.answers.waiting, found)
	}
	return first, nil
}
