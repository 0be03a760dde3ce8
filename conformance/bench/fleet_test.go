package bench

import (
	"bufio"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"
)

// start is when the first reading is due.
var start = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// shape describes generated readings: a random walk from 20 in steps of about
// 0.05, a load from 40 to 59, and 1% lost in bursts of 1 to 20.
type shape struct {
	sensors int
	period  time.Duration
	length  time.Duration
	// jitter moves each time by up to a tenth of the period, and keeps every digit of temp.
	jitter bool
	// late is the share of readings that arrive an hour late.
	late float64
}

func (s shape) end() time.Time { return start.Add(s.length) }

// circuits is the second stream: a tenth as many channels, with the same losses.
func (s shape) circuits() shape {
	return shape{sensors: max(1, s.sensors/10), period: s.period, length: s.length, jitter: s.jitter}
}

const (
	longestBurst = 20
	burstChance  = 0.01 / 0.99 / ((1 + longestBurst) / 2.0)
)

// write makes a CSV in order of arrival, and returns how many readings it has.
func (s shape) write(t *testing.T, path string, seed uint64) (readings int64) {
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	out, random := bufio.NewWriterSize(file, 1<<20), rand.New(rand.NewPCG(seed, 0))
	drift, silent := make([]float64, s.sensors), make([]int, s.sensors)
	delayed := make([][]byte, time.Hour/s.period)
	for slot := 0; time.Duration(slot)*s.period < s.length; slot++ {
		due := &delayed[slot%len(delayed)]
		prompt := append([]byte(nil), *due...)
		*due = (*due)[:0]
		for sensor := range s.sensors {
			drift[sensor] = min(max(drift[sensor]+0.05*random.NormFloat64(), -60), 65)
			if silent[sensor] == 0 && random.Float64() < burstChance {
				silent[sensor] = 1 + random.IntN(longestBurst)
			}
			if silent[sensor] > 0 {
				silent[sensor]--
				continue
			}
			readings++
			if at := start.Add(time.Duration(slot) * s.period); random.Float64() < s.late {
				*due = s.appendReading(*due, random, sensor, at, 20+drift[sensor])
			} else {
				prompt = s.appendReading(prompt, random, sensor, at, 20+drift[sensor])
			}
		}
		_, _ = out.Write(prompt) // Flush reports the first error.
	}
	for _, rest := range delayed {
		_, _ = out.Write(rest)
	}
	if err := out.Flush(); err != nil {
		t.Fatal(err)
	}
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
	return readings
}

func (s shape) appendReading(line []byte, random *rand.Rand, sensor int, at time.Time, temp float64) []byte {
	if s.jitter {
		at = at.Add(time.Duration(random.Int64N(int64(s.period / 10)))).Truncate(time.Microsecond)
	} else {
		temp = math.Round(temp*100) / 100
	}
	line = append(strconv.AppendInt(line, int64(sensor), 10), ',')
	line = append(at.AppendFormat(line, time.RFC3339Nano), ',')
	line = append(strconv.AppendFloat(line, temp, 'f', -1, 64), ',')
	return append(strconv.AppendInt(line, 40+random.Int64N(20), 10), '\n')
}
