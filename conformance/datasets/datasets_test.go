// Package datasets loads real readings with real gaps, whose counts were made independently of Lacuna.
package datasets

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

type dataset struct {
	name string
	// read returns the readings as lines of CSV, in the file's order.
	read func(*testing.T) []string
	// declaration follows CREATE STREAM and a name.
	declaration string
	// end is the time of the last reading.
	end      string
	readings string
	// missing has a line for each channel.
	missing string
}

const loraColumns = "(device text, ts timestamptz, fcnt int, temperature float8, PRIMARY KEY (device, "

var datasets = []dataset{
	{
		name: "weather", read: csvLines("data/weather.csv"),
		declaration: `(origin text, year int, month int, day int, hour int, temp float8, dewp float8, humid float8, wind_dir int,
			wind_speed float8, wind_gust float8, precip float8, pressure float8, visib float8, time_hour timestamptz,
			PRIMARY KEY (origin, time_hour)) WITH (period = '1 hour', wind_gust.optional = true)`,
		end: "2013-12-30 23:00Z", readings: "26115",
		missing: `{"origin": "EWR"}|27` + "\n" + `{"origin": "JFK"}|24` + "\n" + `{"origin": "LGA"}|24`,
	},
	{
		name: "ambient", read: csvLines("data/ambient_temperature_system_failure.csv"),
		declaration: "(ts timestamp, value float8) WITH (period = '1 hour')",
		end:         "2014-05-28 15:00Z", readings: "7267", missing: "{}|621",
	},
	{
		name: "lora_by_counter", read: loraFrames,
		declaration: loraColumns + "fcnt)) WITH (sequence = 'fcnt', trust_silence = true)",
		end:         "2023-09-28T06:09:35.303Z", readings: "9417", missing: `{"device": "d1d1e80000000032"}|4369`,
	},
	{
		name: "lora_by_period", read: loraFrames,
		declaration: loraColumns + "ts)) WITH (period = '607.56 s')",
		end:         "2023-09-28T06:09:35.303Z", readings: "9418", missing: `{"device": "d1d1e80000000032"}|4369`,
	},
}

// arrival is an order and a batch size, each batch a commit of its own.
type arrival struct {
	name    string
	reorder func([]string)
	size    func(*rand.Rand) int
}

var arrivals = []arrival{
	{"whole", func([]string) {}, func(*rand.Rand) int { return 1 << 30 }},
	{"newest_first", slices.Reverse[[]string], func(*rand.Rand) int { return 1000 }},
	{"shuffled", shuffle, func(*rand.Rand) int { return 5000 }},
	{"shuffled_in_bits", shuffle, func(random *rand.Rand) int { return 1 << random.IntN(11) }},
}

func shuffle(lines []string) {
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
}

func TestGapsDependOnNeitherArrivalNorCrashes(t *testing.T) {
	for _, data := range datasets {
		t.Run(data.name, func(t *testing.T) {
			t.Parallel()
			lines := data.read(t)
			server := harness.Start(t, harness.Options{})
			for _, how := range arrivals {
				harness.Exec(t, server.Connect(t), "CREATE STREAM "+how.name+" "+data.declaration)
				arriving := slices.Clone(lines)
				how.reorder(arriving)
				half := len(arriving) / 2
				if how.name != "whole" {
					load(t, server.Connect(t), how, arriving[:half])
					server.Kill()
					server.Restart()
					arriving = arriving[half-10:] // a source that is unsure sends some again
				}
				load(t, server.Connect(t), how, arriving)
				data.check(t, server.Connect(t), how.name)
			}
			for _, stop := range []func(){server.Kill, server.Stop} {
				stop()
				server.Restart()
				for _, how := range arrivals {
					data.check(t, server.Connect(t), how.name)
				}
			}
		})
	}
}

func load(t *testing.T, conn *pgx.Conn, how arrival, lines []string) {
	t.Helper()
	random := rand.New(rand.NewPCG(3, 4))
	for len(lines) > 0 {
		size := min(how.size(random), len(lines))
		batch := strings.NewReader(strings.Join(lines[:size], "\n"))
		if _, err := conn.PgConn().CopyFrom(t.Context(), batch, "COPY "+how.name+" FROM STDIN (FORMAT csv, NULL 'NA')"); err != nil {
			t.Fatalf("%s: %v", how.name, err)
		}
		lines = lines[size:]
	}
}

// check holds a stream to the known counts, and to the very gaps and readings of the one loaded whole.
func (d dataset) check(t *testing.T, conn *pgx.Conn, stream string) {
	t.Helper()
	harness.Exec(t, conn, "SET timezone = 'UTC'; SET lacuna.history_end = '"+d.end+"'")
	harness.Expect(t, conn, "SELECT count(*) FROM "+stream, d.readings)
	harness.Expect(t, conn, "SELECT channel, sum(missing) FROM lacuna.gaps WHERE stream = '"+stream+"' GROUP BY 1 ORDER BY 1", d.missing)
	harness.Expect(t, conn, "SELECT channel, expected - received FROM lacuna.channels WHERE stream = '"+stream+"' ORDER BY 1", d.missing)
	if d.name == "ambient" {
		harness.Expect(t, conn, "SELECT count(*), max(missing) FROM lacuna.gaps WHERE stream = '"+stream+"'", "10|173")
	}
	for _, query := range []string{"SELECT channel, first_ts, last_ts, missing FROM lacuna.gaps WHERE stream = '%s'", "SELECT * FROM %s"} {
		sorted := func(name string) []string {
			return slices.Sorted(strings.SplitSeq(harness.Text(t, conn, fmt.Sprintf(query, name)), "\n"))
		}
		if !slices.Equal(sorted(stream), sorted("whole")) {
			t.Errorf(query+" differs from the stream that was loaded whole", stream)
		}
	}
}

func csvLines(name string) func(*testing.T) []string {
	return func(t *testing.T) []string {
		content, err := os.ReadFile(harness.Shared(t, name))
		if err != nil {
			t.Fatal(err)
		}
		return strings.Split(strings.TrimSpace(string(content)), "\n")[1:]
	}
}

// loraFrames leaves out the status lines, which have no counter.
func loraFrames(t *testing.T) (lines []string) {
	file, err := os.Open(harness.Shared(t, "data/d1d1e80000000032_campusiot.ndjson.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(unzipped); decoder.More(); {
		var frame struct {
			DevEUI string
			Date   string `json:"_date"`
			FCnt   json.Number
			Object struct{ Temperature json.Number }
		}
		frame.Object.Temperature = "NA"
		if err := decoder.Decode(&frame); err != nil {
			t.Fatal(err)
		}
		if frame.FCnt != "" {
			lines = append(lines, fmt.Sprintf("%s,%s,%s,%s", frame.DevEUI, frame.Date, frame.FCnt, frame.Object.Temperature))
		}
	}
	return lines
}
