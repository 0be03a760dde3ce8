package access

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

var (
	soakLength      = flag.Duration("soak", 4*time.Second, "how long TestSoak runs")
	soakConnections = flag.Int("connections", 40, "how many connections TestSoak keeps open")
)

const (
	// soakRate is the steps a second of all clients together, whatever their number.
	soakRate = 250
	// soakSlots is how many readings a client keeps rewriting, so that the data does not grow and any growth is a leak.
	soakSlots   = 32
	soakSamples = 40
)

// TestSoak compares the second quarter of a run with the last, and then what is left with what there was before.
func TestSoak(t *testing.T) {
	f := start(t, "--log-level", "info", "--slow-statement", "0")
	harness.Exec(t, f.admin, "ALTER STREAM temps SET (period = '1s'); CREATE TABLE counters (id int PRIMARY KEY, n int)")
	harness.Exec(t, f.admin, fmt.Sprintf("INSERT INTO counters SELECT g, 0 FROM generate_series(0, %d) g", *soakConnections))
	atRest := f.metrics()["go_goroutines"]

	clients := make([]*soakClient, *soakConnections)
	for i := range clients {
		clients[i] = &soakClient{fixture: f, id: i, random: rand.New(rand.NewPCG(1, uint64(i)))}
		must(t, clients[i].reconnect(t.Context()))
	}
	running, stop := context.WithCancel(t.Context())
	defer stop()
	var group sync.WaitGroup
	var steps atomic.Int64
	for _, c := range clients {
		group.Go(func() { steps.Add(c.run(running)) })
	}
	series := map[string][]float64{}
	for range soakSamples {
		time.Sleep(*soakLength / soakSamples)
		for name, value := range f.metrics() {
			series[name] = append(series[name], value)
		}
	}
	stop()
	group.Wait()

	const quarter = soakSamples / 4
	// The collector's goal follows the live heap, and not the garbage that happens to be there.
	// The slack is for what each session caches, and for the requests of the moment.
	heapSlack := float64(2<<20 + len(clients)*(16<<10))
	for name, slack := range map[string]float64{
		"go_memstats_next_gc_bytes": heapSlack, "go_memstats_stack_inuse_bytes": heapSlack,
		"process_resident_memory_bytes": heapSlack + 16<<20, "go_goroutines": 20,
	} {
		early, late := median(series[name][quarter:2*quarter]), median(series[name][3*quarter:])
		if t.Logf("%s: %.0f, then %.0f", name, early, late); early == 0 || late > early+slack {
			t.Errorf("%s is not flat: %.0f", name, series[name])
		}
	}
	if open := median(series[`lacuna_connections{protocol="postgres"}`]); open < 0.9*float64(len(clients)) {
		t.Errorf("only %v connections were open", open)
	}
	t.Logf("%d steps took the server %.1f s of CPU", steps.Load(), f.metrics()["process_cpu_seconds_total"])

	var committed int
	for _, c := range clients {
		committed += c.committed
	}
	harness.Expect(t, f.admin, "SELECT sum(n) FROM counters", strconv.Itoa(committed))
	harness.Eventually(t, "the goroutines to end", func() bool {
		f.web.CloseIdleConnections()
		now := f.metrics()
		return now["go_goroutines"] <= atRest && now[`lacuna_connections{protocol="postgres"}`] == 1
	})
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// soakClient has one connection and one channel.
type soakClient struct {
	*fixture
	id        int
	random    *rand.Rand
	conn      *pgx.Conn
	committed int
}

func (c *soakClient) run(running context.Context) (steps int64) {
	defer func() { _ = c.conn.Close(c.t.Context()) }()
	for pause := time.Duration(*soakConnections) * time.Second / soakRate; ; steps++ {
		select {
		case <-running.Done():
			return steps
		case <-time.After(time.Duration(c.random.Int64N(int64(2 * pause)))):
		}
		if err := c.step(c.t.Context()); err != nil {
			c.t.Errorf("client %d: %v", c.id, err)
			return steps
		}
	}
}

// reconnect drops the connection without a goodbye, and in a transaction.
func (c *soakClient) reconnect(ctx context.Context) error {
	if c.conn != nil {
		_, err := c.conn.Exec(ctx, "BEGIN; CREATE TEMP TABLE scratch (n int); DECLARE c CURSOR FOR SELECT * FROM temps; FETCH c")
		if err := errors.Join(err, c.conn.PgConn().Conn().Close()); err != nil {
			return err
		}
	}
	conn, err := pgx.Connect(ctx, c.url("walt"))
	if err == nil {
		c.conn = conn
	}
	return err
}

func (c *soakClient) step(ctx context.Context) (err error) {
	sensor, at := fmt.Sprint("s", c.id), time.Unix(1_700_000_000+c.random.Int64N(soakSlots), 0).UTC()
	switch choice := c.random.IntN(100); {
	case choice < 25:
		_, err = c.conn.Exec(ctx, "INSERT INTO temps VALUES ($1, $2, $3) ON CONFLICT (sensor, ts) DO UPDATE SET value = excluded.value", sensor, at, c.random.Float64())
	case choice < 30:
		_, err = c.conn.PgConn().CopyFrom(ctx, strings.NewReader(sensor+"\t"+at.Format(time.RFC3339)+"\t1\n"), "COPY temps FROM STDIN (ON_CONFLICT replace)")
	case choice < 35:
		_, err = c.conn.Exec(ctx, "DELETE FROM temps WHERE sensor = $1 AND ts = $2", sensor, at)
	case choice < 60:
		_, err = c.conn.Exec(ctx, "SELECT ts, value FROM temps WHERE sensor = $1 ORDER BY value", sensor)
	case choice < 75:
		_, err = c.conn.Exec(ctx, "SELECT avg(value) FROM temps WHERE sensor = '"+sensor+"' WITH HISTORY '30s' ENDING '"+at.Format(time.RFC3339)+"'")
	case choice < 85:
		_, err = c.conn.Exec(ctx, fmt.Sprintf("BEGIN; UPDATE counters SET n = n + 1 WHERE id = %d; COMMIT", c.id))
		c.committed++
	case choice < 90:
		if _, err := c.conn.Exec(ctx, "SELECT missing FROM temps"); codeOf(err) != "42703" {
			return fmt.Errorf("a mistake gave %q", codeOf(err))
		}
	case choice < 94:
		return c.post("/write?precision=s", fmt.Sprintf("temps,sensor=%s value=2 %d", sensor, at.Unix()))
	case choice < 98:
		return c.post("/query", "SELECT count(*) FROM temps")
	default:
		return c.reconnect(ctx)
	}
	return err
}

func (c *soakClient) post(path, body string) error {
	response, err := c.web.Do(c.request("walt", "POST "+path, body))
	if err != nil {
		return err
	}
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s gave %d: %s", path, response.StatusCode, answer)
	}
	return errors.Join(err, response.Body.Close())
}
