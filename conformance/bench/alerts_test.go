package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

var (
	sensors    = flag.Int("sensors", 0, "how many sensors TestAlerts and TestSubscribers have; with none they are skipped")
	phase      = flag.Duration("phase", 30*time.Second, "how long each of their measurements lasts")
	lossRate   = flag.Float64("loss", 0, "the share of readings that TestAlerts loses")
	unscreened = flag.Int("unscreened", 0, "how many of the alerts have a condition that no single reading can be screened by")
)

const (
	alertPeriod = 10 * time.Second
	// A period's readings come in so many requests.
	requestsAPeriod = 100
	// alarmEvery is how many readings there are for each that is too warm.
	alarmEvery = 10_000
	// The sensors begin over so many periods, so that the archive does not compress all their tails at once.
	staggeredPeriods = 17
	warmUpPeriods    = 32
	alertStream      = `CREATE STREAM fleet (sensor int, time timestamptz, temp float8, humidity float8, volts float8, PRIMARY KEY (sensor, time))
		WITH (period = '10s', temp.max_change = '20 per 10s', humidity.max_change = '2 per 10s', volts.max_change = '0.05 per 10s')`
)

// alertShapes each make two alerts, given 0 and 1. The first catches the alarms.
var alertShapes = []string{
	"SELECT sensor, max(temp) FROM fleet GROUP BY sensor HAVING max(temp) > 40 + 50 * %d WITH HISTORY '1 min'",
	"SELECT sensor, min(temp) FROM fleet GROUP BY sensor HAVING min(temp) < -50 - %d WITH HISTORY '5 min'",
	"SELECT sensor, avg(humidity) FROM fleet GROUP BY sensor HAVING avg(humidity) > 80 + %d WITH HISTORY '5 min'",
	"SELECT sensor, volts FROM fleet WHERE volts < 2.5 - 0.1 * %d WITH LATEST",
	"SELECT sensor FROM fleet WHERE is_missing(volts) AND sensor %% 2 = %d WITH LATEST",
	"SELECT sensor, time, humidity FROM fleet WHERE humidity NOT BETWEEN 10 AND 90 + %d WITH HISTORY '2 min'",
	"SELECT sensor FROM fleet GROUP BY sensor HAVING count(*) FILTER (WHERE humidity > 75) >= 3 + %d WITH HISTORY '5 min'",
	"SELECT sensor FROM fleet GROUP BY sensor HAVING longest_run(humidity > 85) > interval '1 min' * (1 + %d) WITH HISTORY '5 min'",
	"SELECT DISTINCT sensor FROM fleet WHERE temp > 30 + %d AND humidity > 70 WITH HISTORY '5 min'",
	"SELECT sensor FROM fleet GROUP BY sensor HAVING max(volts) < 2.8 - 0.1 * %d WITH HISTORY 3 ROWS",
}

const unscreenedShape = "SELECT sensor FROM fleet GROUP BY sensor HAVING max(humidity) - min(humidity) > 30 + %d WITH HISTORY '5 min'"

// liveFleet sends line protocol to some servers in real time, and notes when each alarm was sent and heard of.
type liveFleet struct {
	t      *testing.T
	urls   []string
	random *rand.Rand
	// Request number n holds the readings of start plus n hundredths of a period.
	start time.Time
	sent  int

	mu     sync.Mutex
	alarms map[string]time.Time
	delays []time.Duration
}

func (f *liveFleet) dueAt(request int) time.Time {
	return f.start.Add(time.Duration(request) * alertPeriod / requestsAPeriod)
}

// send sends the requests that fall due up to a time, each when it does.
func (f *liveFleet) send(until time.Time, alarms, timed bool) {
	var body []byte
	for ; f.dueAt(f.sent).Before(until); f.sent++ {
		at, share := f.dueAt(f.sent), *sensors/requestsAPeriod
		var warm []string
		for sensor := f.sent % requestsAPeriod * share; sensor < (f.sent%requestsAPeriod+1)*share; sensor++ {
			temp := 25 + f.random.Float64()
			// Each alarm is on a sensor that has had none.
			if alarms && (sensor+7*(f.sent/requestsAPeriod))%alarmEvery == 0 {
				temp, warm = 42, append(warm, strconv.Itoa(sensor))
			} else if f.random.Float64() < *lossRate || f.sent/requestsAPeriod < sensor%staggeredPeriods {
				continue
			}
			body = fmt.Appendf(body, "fleet,sensor=%d temp=%.1f,humidity=%.1f,volts=%.2f %d\n", sensor, temp, 50+f.random.Float64(), 3.3+f.random.Float64()/50, at.UnixNano())
		}
		// The past is loaded in larger requests.
		if behind := time.Since(at); behind > 3*alertPeriod && alarms {
			f.t.Fatalf("the sender is %v behind, so every sensor is overdue: the machine is too busy for this size", behind)
		} else if !alarms && behind > alertPeriod && f.sent%10 != 9 && f.dueAt(f.sent+1).Before(until) {
			continue
		}
		time.Sleep(time.Until(at))
		f.mu.Lock()
		for _, sensor := range warm {
			if timed {
				f.alarms[sensor] = time.Now()
			}
		}
		f.mu.Unlock()
		var posts sync.WaitGroup
		failures := make([]error, len(f.urls))
		for i, url := range f.urls {
			posts.Go(func() { failures[i] = postLines(http.DefaultClient, url, body) })
		}
		posts.Wait()
		if err := errors.Join(failures...); err != nil {
			f.t.Fatal(err)
		}
		body = nil
	}
}

func postLines(client *http.Client, url string, body []byte) error {
	reply, err := client.Post(url, "text/plain", bytes.NewReader(body))
	if err != nil {
		return err
	}
	if text, _ := io.ReadAll(reply.Body); reply.Body.Close() != nil || reply.StatusCode != http.StatusNoContent {
		return fmt.Errorf("%s: %s", reply.Status, text)
	}
	return nil
}

// ServeHTTP is the webhook.
func (f *liveFleet) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var body struct {
		Alerts []struct {
			Status string
			Labels map[string]string
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, a := range body.Alerts {
		if sent, ok := f.alarms[a.Labels["sensor"]]; ok && a.Status == "firing" && a.Labels["certainty"] == "certain" && a.Labels["alertname"] == "a0" {
			f.delays = append(f.delays, time.Since(sent))
			delete(f.alarms, a.Labels["sensor"])
		}
	}
}

// TestAlerts compares the processor time of a server with twenty alerts and one with none. They take the same
// readings at the same time, since the cost of ingest varies by a third as the archive compresses them.
func TestAlerts(t *testing.T) {
	if *sensors == 0 {
		t.Skip("it takes minutes, so it needs -sensors")
	}
	f := &liveFleet{t: t, random: rand.New(rand.NewPCG(1, 1)), alarms: map[string]time.Time{}, start: time.Now().Truncate(time.Second).Add(-warmUpPeriods * alertPeriod)}
	hook := httptest.NewServer(f)
	t.Cleanup(hook.Close)
	plain, server := harness.Start(t, harness.Options{}), harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, plain.Connect(t), alertStream)
	harness.Exec(t, conn, alertStream+"; CREATE RECEIVER hook WITH (webhook = '"+hook.URL+"')")
	for f.urls = []string{"http://" + plain.HTTPAddress + "/write", "http://" + server.HTTPAddress + "/write"}; time.Since(f.dueAt(f.sent)) > time.Second; {
		f.send(time.Now(), false, false)
	}
	measure := func(work func()) (without, with time.Duration) {
		without, with = cpuTime(t, plain.PID()), cpuTime(t, server.PID())
		work()
		return cpuTime(t, plain.PID()) - without, cpuTime(t, server.PID()) - with
	}
	without, with := measure(func() {
		started := make(chan error, 1)
		go func() { started <- startAlerts(t.Context(), conn) }()
		for len(started) == 0 {
			f.send(time.Now().Add(time.Second), true, false)
		}
		if err := <-started; err != nil {
			t.Fatal(err)
		}
		f.send(time.Now().Add(2*time.Second), true, false)
	})
	t.Logf("starting twenty alerts took %v of a processor", with-without)
	without, with = measure(func() { f.send(f.dueAt(f.sent).Add(*phase), true, true) })
	f.send(time.Now().Add(2*time.Second), false, false)
	open := harness.Text(t, conn, "SELECT string_agg(state || ' ' || n, ', ') FROM (SELECT state, count(*) AS n FROM lacuna.alerts GROUP BY state) s")
	t.Logf("in %v, %v of a processor with no alerts and %v with twenty (open: %s), which add %.1f%%; the memory peaks at %d MB and %d MB",
		*phase, without, with, open, 100*(with.Seconds()/without.Seconds()-1), peakMemory(plain.PID())>>20, peakMemory(server.PID())>>20)
	f.mu.Lock()
	defer f.mu.Unlock()
	if slices.Sort(f.delays); len(f.alarms) > 0 || len(f.delays) == 0 {
		t.Fatalf("%d alarms were heard of, and %d were not", len(f.delays), len(f.alarms))
	}
	t.Logf("%d alarms, from the start of the write to the webhook: median %v, 99%% within %v, longest %v",
		len(f.delays), f.delays[len(f.delays)/2], f.delays[len(f.delays)*99/100], f.delays[len(f.delays)-1])
}

// startAlerts returns once each has had its first run.
func startAlerts(ctx context.Context, conn *pgx.Conn) error {
	for i := range 2 * len(alertShapes) {
		query := fmt.Sprintf(alertShapes[i/2], i%2)
		if i >= 2*len(alertShapes)-*unscreened {
			query = fmt.Sprintf(unscreenedShape, i)
		}
		if _, err := conn.Exec(ctx, fmt.Sprintf("CREATE ALERT a%d WITH (notify = 'hook') AS %s", i, query)); err != nil {
			return err
		}
	}
	for started := 0; started < 2*len(alertShapes); time.Sleep(time.Second) {
		if err := conn.QueryRow(ctx, "SELECT count(*) FROM lacuna.alert_rules WHERE incremental").Scan(&started); err != nil {
			return err
		}
	}
	return nil
}

// TestSubscribers compares one writer's rate of single inserts with no subscriber and with ten, in turns.
func TestSubscribers(t *testing.T) {
	if *sensors == 0 {
		t.Skip("it takes a minute, so it needs -sensors")
	}
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	// With a heartbeat no sensor falls silent, however slowly they are written.
	harness.Exec(t, conn, fmt.Sprintf(`CREATE STREAM fleet (sensor int, time timestamptz, temp float8, PRIMARY KEY (sensor, time)) WITH (heartbeat = '1h');
		INSERT INTO fleet SELECT sensor, now() - ago * interval '10 min', 20 FROM generate_series(1, %d) sensor, generate_series(1, 24) ago`, *sensors))
	written := 0
	write := func() (rate float64, each time.Duration) {
		began, first, before := time.Now(), written, cpuTime(t, server.PID())
		for ; time.Since(began) < *phase; written++ {
			temp := 20.0
			if written%(alarmEvery/10) == 0 {
				temp = 60
			}
			if _, err := conn.Exec(t.Context(), "INSERT INTO fleet VALUES ($1, now(), $2)", 1+(written+written/(*sensors))%*sensors, temp); err != nil {
				t.Fatal(err)
			}
		}
		return float64(written-first) / time.Since(began).Seconds(), (cpuTime(t, server.PID()) - before) / time.Duration(written-first)
	}
	var alone, followed []float64
	for range *repeats {
		rate, each := write()
		stop := subscribe(t, server, 10)
		slower, dearer := write()
		t.Logf("inserts a second: %.0f alone at %v of a processor each, %.0f at %v with ten subscribers, who got %d rows", rate, each, slower, dearer, stop())
		alone, followed = append(alone, rate), append(followed, slower)
	}
	slices.Sort(alone)
	slices.Sort(followed)
	t.Logf("by the medians, ten subscribers slow the writer by %.1f%%", 100*(1-followed[len(followed)/2]/alone[len(alone)/2]))
}

// subscribe returns once each subscriber has had a row, and the time to finish its first run. Stop returns how many they had in all.
func subscribe(t *testing.T, server *harness.Server, count int) (stop func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	var started, running sync.WaitGroup
	got := make([]int, count)
	for i := range count {
		conn := server.Connect(t)
		started.Add(1)
		running.Go(func() {
			rows, _ := conn.Query(ctx, fmt.Sprintf("SUBSCRIBE SELECT sensor, max(temp) FROM fleet GROUP BY sensor HAVING max(temp) > %d WITH HISTORY '1h'", 40+i), pgx.QueryExecModeSimpleProtocol)
			defer rows.Close()
			for ; rows.Next(); got[i]++ {
				if got[i] == 0 {
					started.Done()
				}
			}
			if got[i] == 0 {
				t.Errorf("a subscriber got no row: %v", rows.Err())
				started.Done()
			}
		})
	}
	started.Wait()
	time.Sleep(time.Second)
	return func() (total int) {
		cancel()
		running.Wait()
		for _, rows := range got {
			total += rows
		}
		// Their sessions end within a pulse.
		time.Sleep(time.Second)
		return total
	}
}
