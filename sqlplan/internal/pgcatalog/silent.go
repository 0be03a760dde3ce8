package pgcatalog

import (
	"lacuna/archive"
	"lacuna/internal/catalog"
)

func init() {
	defineView(lacunaSchema, "silent_channels", "stream text, channel jsonb, since timestamptz, last_ts timestamptz", silentRows)
}

// silentRows looks only at the end of each channel, so its cost does not grow with the history.
func silentRows(s *scope, out *output) {
	for stream, channel := range s.channels(out) {
		now := stream.ToStored(s.env.TransactionStart.UnixMicro())
		silent, last, err := archive.IsSilent(s.snapshot, stream, channel.ID, now)
		if out.fail(err) || !silent {
			continue
		}
		since := last
		if last == catalog.Always {
			gaps, err := s.snapshot.Gaps(stream, channel.ID, catalog.Always, now)
			if since = now; !out.fail(err) && len(gaps) > 0 {
				since = gaps[0].Nominal().First
			}
		}
		key, err := s.channelKey(stream, channel)
		out.fail(err)
		out.add(streamName(stream), key, storedInstant(stream, since), when(last != catalog.Always, storedInstant(stream, last)))
	}
}
