package network

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

var readingColumns = []string{"k", "ts", "seq", "v", "note", "amount", "ok", "extra"}

// reading has each column's text, or nil for NULL.
type reading []*string

func randomReading(random *rand.Rand) reading {
	pick := func(choices ...string) *string {
		if choice := choices[random.IntN(len(choices))]; choice != "NULL" {
			return &choice
		}
		return nil
	}
	// Few values, so that readings often share an identity, and then often their measures too.
	at := time.Unix(1714564800, 0).Add(time.Duration(random.IntN(12)) * 700 * time.Millisecond).In(time.FixedZone("", 3600*random.IntN(3)))
	r := reading{pick("a", "a", "a", " a", "é", "e\u0301", "007", "7", "null"), pick(at.Format(time.RFC3339Nano)), pick("1", "1", "2", "2", "3", "3", "4", "NULL"),
		pick("500000000", "500000000", "999000000", "1.234", "-1e-7", "NULL", "2000000000"), nil, nil, nil, nil}
	if random.IntN(3) == 0 {
		r[4] = pick("", " x ", `C:\new\temp`, "a,\"b\";\r\nc", "NA", "1,234", "too long to fit in", "NULL")
		r[5], r[6], r[7] = pick("1.005", "12", "99999", "NULL"), pick("true", "false", "NULL"), pick(`{"a": [1, {"b": null}]}`, `[{"ts": 1}]`, `"text"`, "1.50", "NULL")
	}
	return r
}

func (r reading) spell(null string, quote func(column int, text string) string) []string {
	cells := make([]string, len(r))
	for i, text := range r {
		if cells[i] = null; text != nil {
			cells[i] = quote(i, *text)
		}
	}
	return cells
}

func (r reading) sql() string {
	return "(" + strings.Join(r.spell("NULL", func(_ int, text string) string { return "'" + text + "'" }), ", ") + ")"
}

func (r reading) csv() string {
	return strings.Join(r.spell("", func(_ int, text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }), ",") + "\n"
}

func (r reading) json() string {
	var members []string
	for i, cell := range r.spell("", func(column int, text string) string {
		if name := readingColumns[column]; name == "k" || name == "ts" || name == "note" {
			quoted, _ := json.Marshal(text)
			return string(quoted)
		}
		return text
	}) {
		if cell != "" {
			members = append(members, fmt.Sprintf("%q: %s", readingColumns[i], cell))
		}
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func spellAll(readings []reading, spell func(reading) string, between string) string {
	var texts []string
	for _, r := range readings {
		texts = append(texts, spell(r))
	}
	return strings.Join(texts, between)
}

func codeOf(err error) string {
	if failure, ok := err.(*pgconn.PgError); ok { //nolint:errorlint // pgconn does not wrap it
		return failure.Code
	} else if err != nil {
		return err.Error()
	}
	return ""
}

// way writes readings to a stream, all or nothing unless tolerant, and returns the SQLSTATE of a failure.
type way func(stream string, readings []reading, tolerant bool) string

func waysIn(t *testing.T, server *harness.Server, conn *pgx.Conn) map[string]way {
	overHTTP := func(body func([]reading) string) way {
		return func(stream string, readings []reading, tolerant bool) string {
			_, text := post(t, server, "/ingest/"+stream+map[bool]string{true: "?on_error=ignore"}[tolerant], body(readings))
			var reply struct{ Error struct{ Code string } }
			if err := json.Unmarshal([]byte(text), &reply); err != nil {
				t.Fatal(text)
			}
			return reply.Error.Code
		}
	}
	insert := func(stream string, readings ...reading) string {
		_, err := conn.PgConn().Exec(t.Context(), "INSERT INTO "+stream+" VALUES "+spellAll(readings, reading.sql, ", ")).ReadAll()
		return codeOf(err)
	}
	return map[string]way{
		"insert": func(stream string, readings []reading, tolerant bool) string {
			if !tolerant {
				return insert(stream, readings...)
			}
			for _, r := range readings {
				insert(stream, r)
			}
			return ""
		},
		"copy": func(stream string, readings []reading, tolerant bool) string {
			_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(spellAll(readings, reading.csv, "")),
				"COPY "+stream+" FROM STDIN (FORMAT csv"+map[bool]string{true: ", ON_ERROR ignore"}[tolerant]+")")
			return codeOf(err)
		},
		"csv": overHTTP(func(readings []reading) string {
			return strings.Join(readingColumns, ",") + "\n" + spellAll(readings, reading.csv, "")
		}),
		"json": overHTTP(func(readings []reading) string { return "[" + spellAll(readings, reading.json, ",") + "]" }),
	}
}

// The same rows, in the same batches, leave the same readings and gaps whichever way they come. INSERT is the reference.
func TestEveryWayInGivesTheSameResult(t *testing.T) {
	t.Parallel()
	identities := []string{
		", PRIMARY KEY (k, ts)) WITH (period = '700ms')",
		", PRIMARY KEY (k, ts, seq)) WITH (sequence = 'seq', repeat_window = '1s')",
		", PRIMARY KEY (k, ts, seq)) WITH (sequence = 'seq')",
		")",
	}
	const seeds, batches = 12, 8
	mosquitto := startBroker(t, harness.FreeAddress(t))
	args := []string{"--mqtt", "mqtt://" + mosquitto.address}
	for seed := range seeds {
		args = append(args, "--mqtt-topic", fmt.Sprintf("mqtt_%d=%[1]d", seed))
	}
	server := harness.Start(t, harness.Options{Args: args})
	conn := server.Connect(t)
	harness.Exec(t, conn, "SET lacuna.history_end = '2024-05-01 12:00:10Z'")
	awaitLog(t, server, `"subscribed"`, seeds)
	ways, codes := waysIn(t, server, conn), map[string]int{}
	rows := func(stream string) string { return "SELECT s::text FROM " + stream + " s ORDER BY 1" }
	gaps := func(stream string) string {
		return "SELECT channel, first_ts, missing FROM lacuna.gaps WHERE stream = '" + stream + "' ORDER BY 1, 2, 3"
	}
	for seed := range seeds {
		random, tolerant := rand.New(rand.NewPCG(uint64(seed), 0)), seed >= len(identities)
		stream := func(way string) string { return fmt.Sprint(way, "_", seed) }
		for _, way := range []string{"insert", "copy", "csv", "json", "mqtt"} {
			harness.Exec(t, conn, "CREATE STREAM "+stream(way)+` (k text, ts timestamptz, seq int, v float8 CHECK (v < 1e9),
				note varchar(12), amount numeric(5, 2), ok bool, extra jsonb`+identities[seed%len(identities)])
		}
		var messages []string
		sent := 0
		for range batches * map[bool]int{false: 3, true: 1}[tolerant] {
			readings := make([]reading, 1+random.IntN(map[bool]int{false: 2, true: 8}[tolerant]))
			for i := range readings {
				readings[i] = randomReading(random)
			}
			want := ways["insert"](stream("insert"), readings, tolerant)
			codes[want]++
			for name, write := range ways {
				// Of several faults, each way may meet another first.
				if name == "insert" {
					continue
				} else if got := write(stream(name), readings, tolerant); (got == "") != (want == "") || len(readings) == 1 && got != want {
					t.Errorf("seed %d: %s gives %q, and INSERT %q, for %s", seed, name, got, want, spellAll(readings, reading.sql, ", "))
				}
			}
			// MQTT always stores what it can, so it is given only the batches that the others took.
			if want == "" {
				messages, sent = append(messages, "["+spellAll(readings, reading.json, ",")+"]"), sent+len(readings)
			}
		}
		accounted := func() (total int) {
			for _, outcome := range []string{"stored", "repeated", "rejected"} {
				total += metric(t, server, `lacuna_ingest_readings_total{outcome="`+outcome+`",source="mqtt"}`)
			}
			return total
		}
		before := accounted()
		mosquitto.publish(fmt.Sprint(seed), strings.Join(messages, "\n"))
		harness.Eventually(t, "MQTT to account for every reading", func() bool { return accounted() == before+sent })
		// A row that is passed over may tell of a gap, and a failed INSERT tells nothing.
		wantRows, wantGaps := harness.Text(t, conn, rows(stream("insert"))), harness.Text(t, conn, gaps(stream(map[bool]string{false: "insert", true: "copy"}[tolerant])))
		for _, way := range []string{"copy", "csv", "json", "mqtt"} {
			harness.Expect(t, conn, rows(stream(way)), wantRows)
			harness.Expect(t, conn, gaps(stream(way)), wantGaps)
		}
	}
	for _, code := range []string{"", "23505", "23514", "23502"} {
		if codes[code] == 0 {
			t.Errorf("no batch had the outcome %q: %v", code, codes)
		}
	}
}
