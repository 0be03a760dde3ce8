package bench

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/klauspost/compress/snappy"

	"lacuna/conformance/internal/harness"
)

const (
	livePeriod = 10 * time.Second
	liveBatch  = 5000
	liveLoss   = 0.01
	// liveLimit is passed by about one channel in a hundred.
	liveLimit = 99
)

// liveEnd is recent, since the peer is tuned for recent times.
var liveEnd = time.Now().Truncate(livePeriod).UTC()

// liveShape is a fleet that sends a tick at a time. Its streams are m0, m1 and so on, and the tag id names a channel.
type liveShape struct {
	streams, channels, tags, fields, ticks int
	remoteWrite                            bool
}

var liveShapes = map[string]liveShape{
	"tiny":    {streams: 3, channels: 300, tags: 3, fields: 2, ticks: 12},
	"devops":  {streams: 1, channels: 4000, tags: 10, fields: 10, ticks: 180},
	"devices": {streams: 1, channels: 100_000, tags: 1, fields: 2, ticks: 24},
	"metrics": {streams: 1000, channels: 20, tags: 2, fields: 1, ticks: 40},
	"remote":  {streams: 1000, channels: 20, tags: 2, fields: 1, ticks: 40, remoteWrite: true},
	"million": {streams: 1, channels: 1_000_000, tags: 1, fields: 1, ticks: 3},
}

func (s liveShape) time(tick int) time.Time {
	return liveEnd.Add(time.Duration(tick+1-s.ticks) * livePeriod)
}

// field names the one field of a metric as Prometheus's samples are stored.
func (s liveShape) field(i int) string {
	if i == 0 {
		return "value"
	}
	return "field_" + strconv.Itoa(i)
}

func (s liveShape) labels(channel int) []string {
	labels := []string{"id", "device-" + strconv.Itoa(channel)}
	for tag := 1; tag < s.tags; tag++ {
		labels = append(labels, "tag_"+strconv.Itoa(tag), "group-"+strconv.Itoa(channel%(3*tag+1)))
	}
	return labels
}

// batches yields the bodies of the requests, and their numbers of points. Like Prometheus, it sends
// all of one target's metrics together, so a request touches every stream.
func (s liveShape) batches() iter.Seq2[[]byte, int] {
	return func(yield func([]byte, int) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		// Each value is a random walk, in hundredths.
		values := make([]int32, s.channels*s.streams*s.fields)
		for i := range values {
			values[i] = random.Int32N(10_000)
		}
		var body []byte
		points := 0
		flush := func() bool {
			sent, count := body, points
			if body, points = body[:0], 0; s.remoteWrite {
				sent = snappy.Encode(nil, sent)
			}
			return count == 0 || yield(sent, count)
		}
		for tick := range s.ticks {
			at := s.time(tick)
			for series := range s.channels * s.streams {
				fields := values[series*s.fields:][:s.fields]
				for i := range fields {
					fields[i] += random.Int32N(11) - 5
				}
				if random.Float64() < liveLoss {
					continue
				}
				body, points = s.appendPoint(body, series%s.streams, series/s.streams, fields, at), points+1
				if points == liveBatch && !flush() {
					return
				}
			}
		}
		flush()
	}
}

func (s liveShape) appendPoint(body []byte, stream, channel int, fields []int32, at time.Time) []byte {
	name, labels := "m"+strconv.Itoa(stream), s.labels(channel)
	if s.remoteWrite {
		return append(body, harness.Series(float64(fields[0])/100, at.UnixMilli(), append([]string{"__name__", name}, labels...)...)...)
	}
	body = append(body, name...)
	for i := 0; i < len(labels); i += 2 {
		body = append(append(append(append(body, ','), labels[i]...), '='), labels[i+1]...)
	}
	for i, value := range fields {
		body = append(append(append(body, ", "[1-min(i, 1)]), s.field(i)...), '=')
		body = strconv.AppendFloat(body, float64(value)/100, 'f', -1, 64)
	}
	return fmt.Appendf(body, " %d\n", at.UnixNano())
}
