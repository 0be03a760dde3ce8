package pgcatalog

import (
	"cmp"
	"math/bits"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	params := of(types.Text, types.TimestampTZ, types.TimestampTZ, types.Int4, types.JSONB)
	for count := 3; count <= len(params); count++ {
		builtin.DefineSet("coverage_between", types.Record, coverageBetween, params[:count]...).WithColumns(
			builtin.Column{Name: "channel", Type: types.JSONB},
			builtin.Column{Name: "from_ts", Type: types.TimestampTZ},
			builtin.Column{Name: "to_ts", Type: types.TimestampTZ},
			builtin.Column{Name: "received", Type: types.Int8},
			builtin.Column{Name: "missing", Type: types.Int8},
			builtin.Column{Name: "exact", Type: types.Bool},
			builtin.Column{Name: "coverage", Type: types.Numeric},
		).AsStable(builtin.UsesSession).Schema = lacunaSchema
	}
}

// coverageBetween(stream, from, to [, parts [, channel]]) counts each channel's slots in equal parts of [from, to).
func coverageBetween(c *builtin.Call, args []types.Value, emit func([]types.Value) error) error {
	s, err := scopeOf(c.Env)
	if err != nil {
		return err
	}
	s.only.stream = &args[0]
	from, to, parts := args[1].Int(), args[2].Int(), int64(1)
	if len(args) > 3 {
		parts = args[3].Int()
	}
	if len(args) > 4 {
		s.only.channel = &args[4]
	}
	streams := s.streams()
	switch {
	case len(streams) == 0:
		return sqlerr.New(sqlerr.UndefinedTable, "stream %q does not exist", args[0].Str())
	case parts < 1:
		return sqlerr.New(sqlerr.InvalidParameterValue, "the number of parts must be at least 1")
	case from > to:
		return sqlerr.New(sqlerr.InvalidParameterValue, "the start must not be after the end")
	case parts > 1 && (from == catalog.Always || to == catalog.Forever):
		return sqlerr.New(sqlerr.InvalidParameterValue, "an infinite time cannot be split into parts")
	}
	for _, channel := range s.channelsOf(streams[0]) {
		key, err := s.channelKey(streams[0], channel)
		if err != nil {
			return err
		}
		for part := range parts {
			start, end := edge(from, to, part, parts), edge(from, to, part+1, parts)
			slots, err := s.countSlots(streams[0], channel.ID, start, end)
			if err == nil {
				err = emit([]types.Value{key, number(start), number(end), number(slots.received), number(slots.missing),
					flag(!slots.perhapsMore), coverage(slots.received, slots.received+slots.missing)})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// edge returns the time that is part/parts of the way through [from, to].
func edge(from, to, part, parts int64) int64 {
	high, low := bits.Mul64(uint64(to-from), uint64(part))
	offset, _ := bits.Div64(high, low, uint64(parts))
	return from + int64(offset)
}

type slotCounts struct {
	received, missing int64
	// perhapsMore is set by a gap of unknown size, and by slots that may lie on either side of an edge.
	perhapsMore bool
}

// countSlots counts in [from, to), as far as the present.
func (s *scope) countSlots(stream *catalog.Relation, channel archive.ChannelID, from, to int64) (slotCounts, error) {
	if err := s.env.Context.Err(); err != nil || from >= to || from > s.end() {
		return slotCounts{}, err
	}
	from, last := stream.ToStored(from), stream.ToStored(min(to-1, s.end()))
	summary, summaryErr := s.snapshot.Summarize(stream, channel, from, last, nil)
	gaps, gapsErr := s.gapsOf(stream, channel, from, last)
	counts := slotCounts{received: summary.Received}
	for _, gap := range gaps {
		inside := from <= gap.First && gap.Last <= last
		if inside {
			counts.missing += min(gap.Likely(), archive.Unbounded-counts.received-counts.missing)
		}
		counts.perhapsMore = counts.perhapsMore || !inside || gap.Max != gap.Likely()
	}
	return counts, cmp.Or(summaryErr, gapsErr)
}
