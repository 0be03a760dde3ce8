package bench

import (
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

var (
	liveNames    = flag.String("live", "tiny", "a comma-separated list of shapes: tiny, devops, devices, metrics, remote or million")
	liveStreams  = flag.Float64("live.streams", 1, "multiply the shape's streams by this")
	liveChannels = flag.Float64("live.channels", 1, "multiply its channels by this")
	liveTicks    = flag.Float64("live.ticks", 1, "multiply its ticks by this")
)

// liveQuery is one question about the first stream. Each of its forms gives an id, or none, and a value.
type liveQuery struct {
	name, labelled, plain, metricsQL string
	// agrees is true of a row of the labelled answer, q, and the plain answer's, p, which may be absent.
	agrees string
}

var liveQueries = []liveQuery{
	{
		name:      "alarm",
		labelled:  "SELECT id, max(value) AS x FROM m0 GROUP BY id HAVING max(value) > {limit} WITH HISTORY FROM {from} TO {to}",
		plain:     "SELECT id, max(value) AS x FROM m0 GROUP BY id HAVING max(value) > {limit}",
		metricsQL: "max_over_time({metric}[{window}]) > {limit}",
		agrees:    "q.x = p.x OR q.answer_class = 'candidate'",
	},
	{
		name:      "latest",
		labelled:  "SELECT id, value AS x FROM m0 WITH LATEST",
		plain:     "SELECT DISTINCT ON ({key}) id, value AS x FROM m0 ORDER BY {key}, time DESC",
		metricsQL: "last_over_time({metric}[{window}])",
		agrees:    "q.x = p.x OR q.answer_class = 'candidate'",
	},
	{
		name:      "sum",
		labelled:  "SELECT '' AS id, sum(value) AS x FROM m0 WITH HISTORY FROM {from} TO {to}",
		plain:     "SELECT '' AS id, sum(value) AS x FROM m0",
		metricsQL: "sum(sum_over_time({metric}[{window}]))",
		agrees:    "abs(q.x - p.x) < 1e-9 * abs(p.x) OR q.answer_class = 'candidate'",
	},
}

// liveRun sends one shape to Lacuna and, if there is one, to the peer.
type liveRun struct {
	t      *testing.T
	shape  liveShape
	server *harness.Server
	peer   *victoria
	report strings.Builder
}

// TestLive measures fleets that send a tick at a time, beside VictoriaMetrics.
func TestLive(t *testing.T) {
	for name := range strings.SplitSeq(*liveNames, ",") {
		t.Run(name, func(t *testing.T) {
			s, known := liveShapes[name]
			if !known {
				t.Fatal("there is no such shape")
			}
			s.streams, s.channels, s.ticks = int(float64(s.streams)**liveStreams), int(float64(s.channels)**liveChannels), int(float64(s.ticks)**liveTicks)
			r := &liveRun{t: t, shape: s, server: harness.Start(t, harness.Options{})}
			if program, err := exec.LookPath("victoria-metrics"); err == nil && strings.Contains(*peerNames, "victoria") {
				r.peer = startVictoria(t, program)
			} else {
				t.Log("VictoriaMetrics is left out: see docs/benchmarks.md")
			}
			defer func() { t.Logf("\n| | Lacuna | VictoriaMetrics | ours / theirs |\n%s", &r.report) }()
			points := r.ingest()
			r.query(points)
			r.note("memory with the checks, MB", float64(peakMemory(r.server.PID()))/1e6, 0)
			r.server.Restart()
			r.note("start, CPU s", cpuTime(t, r.server.PID()).Seconds(), 0)
			r.note("memory after it, MB", float64(peakMemory(r.server.PID()))/1e6, 0)
			r.note("bytes a value", float64(bytesUnder(t, r.server.DataDir))/float64(points*s.fields), 0)
		})
	}
}

func (r *liveRun) ofPeer(measure func() float64) float64 {
	if r.peer == nil {
		return 0
	}
	return measure()
}

func (r *liveRun) note(what string, ours, theirs float64) {
	if fmt.Fprintf(&r.report, "| %s | %.4g |", what, ours); theirs > 0 {
		fmt.Fprintf(&r.report, " %.4g | %.2f |", theirs, ours/theirs)
	}
	r.report.WriteString("\n")
}

func (r *liveRun) noteMemory(what string) {
	r.note(what, float64(peakMemory(r.server.PID()))/1e6, r.ofPeer(func() float64 { return float64(peakMemory(r.peer.pid)) / 1e6 }))
}

// ingest gives each request to one server and then to the other, and returns how many points there were.
func (r *liveRun) ingest() (points int) {
	path, encoding, period := "/write", "", "?period="+livePeriod.String()
	if r.shape.remoteWrite {
		path, encoding = "/api/v1/write", "snappy"
	}
	if *learn {
		period = ""
	}
	peerTime := func() float64 { return r.ofPeer(func() float64 { return cpuTime(r.t, r.peer.pid).Seconds() }) }
	ours, theirs := cpuTime(r.t, r.server.PID()), peerTime()
	var longest time.Duration
	for body, count := range r.shape.batches() {
		began := time.Now()
		post(r.t, "http://"+r.server.HTTPAddress+path+period, encoding, body)
		if longest, points = max(longest, time.Since(began)), points+count; r.peer != nil {
			post(r.t, r.peer.url+path, encoding, body)
		}
	}
	if r.peer != nil {
		r.peer.flush()
	}
	r.note("ingest, CPU s", (cpuTime(r.t, r.server.PID()) - ours).Seconds(), peerTime()-theirs)
	r.noteMemory("memory by then, MB")
	r.note("bytes written a value", float64(bytesWritten(r.server.PID()))/float64(points*r.shape.fields), 0)
	r.note("longest write, ms", longest.Seconds()*1000, 0)
	return points
}

func (r *liveRun) query(points int) {
	s, lacuna := r.shape, connect(r.t, r.server.URL())
	key, metric := []string{"id"}, "m0_value"
	for i := 2; i < 2*s.tags; i += 2 {
		key = append(key, s.labels(0)[i])
	}
	if s.remoteWrite {
		metric = "m0"
	}
	end := liveEnd.Add(time.Second)
	terms := strings.NewReplacer("{limit}", fmt.Sprint(liveLimit), "{from}", quote(s.time(0).Format(time.RFC3339)), "{to}", quote(end.Format(time.RFC3339)),
		"{key}", strings.Join(append(key, "other_tags"), ", "), "{metric}", metric, "{window}", fmt.Sprintf("%.0fs", livePeriod.Seconds()*float64(s.ticks)))
	lacuna.rows("SET lacuna.history_end = " + quote(end.Format(time.RFC3339)))
	stored := 0
	for stream := range s.streams {
		stored += int(number(r.t, lacuna.rows(fmt.Sprintf("SELECT count(*) FROM m%d", stream))[0]))
	}
	if stored != points {
		r.t.Errorf("%d points were sent, and %d stored", points, stored)
	}
	for _, q := range liveQueries {
		labelled, metricsQL := terms.Replace(q.labelled), terms.Replace(q.metricsQL)
		var ours, theirs []time.Duration
		for range 1 + *repeats {
			ours = append(ours, lacuna.time(labelled))
			began := time.Now()
			if r.peer != nil {
				r.peer.ask(metricsQL, end)
			}
			theirs = append(theirs, time.Since(began))
		}
		r.note(q.name+", ms", median(ours[1:]).Seconds()*1000, r.ofPeer(func() float64 { return median(theirs[1:]).Seconds() * 1000 }))
	}
	// Only Lacuna runs the joins that check the answers.
	r.noteMemory("peak memory, MB")
	// Rows in doubt do not spill, and with no schedule yet every channel has one.
	lacuna.rows("SET lacuna.query_memory = '8GB'")
	for _, q := range liveQueries {
		labelled, plain, metricsQL := terms.Replace(q.labelled), terms.Replace(q.plain), terms.Replace(q.metricsQL)
		check := "SELECT count(*) FILTER (WHERE (" + q.agrees + ") IS NOT TRUE) FROM (SELECT id, estimate(x) AS x, answer_class FROM (" + labelled + ") l) q FULL JOIN (" + plain + ") p USING (id)"
		if wrong := lacuna.rows(check)[0]; wrong != "0" {
			r.t.Errorf("%s: %s rows of the labelled answer do not agree with the plain one", q.name, wrong)
		}
		if r.peer != nil {
			compare(r.t, q.name, "VictoriaMetrics", slices.Sorted(slices.Values(lacuna.rows(plain))), slices.Sorted(slices.Values(r.peer.rows(metricsQL, end))))
		}
	}
}
