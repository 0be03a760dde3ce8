package bench

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

var (
	catalogSizes = flag.String("catalog", "", "the numbers of streams, and of producers, that TestCatalog tries, such as 100,1000,10000; with none it is skipped")
	catalogNodes = flag.Int("catalog.nodes", 0, "measure the first of a cluster of so many nodes, and not a single server")
	catalogOnly  = flag.String("catalog.only", "", "a pattern for the costs that it measures")
)

// catalogRounds is how often each thing is done, and so at most the least size.
const catalogRounds = 50

// A catalogStep is SQL, or line protocol if it begins with "write ". Each # stands for a number that differs from round to round.
type catalogStep struct{ name, text string }

const (
	catalogStream = "CREATE STREAM %s (sensor int, time timestamptz, temp float8, PRIMARY KEY (sensor, time)) WITH (period = '10s', retention = '1000 days')"
	catalogQuery  = "SELECT max(temp) FROM %s WHERE %s WITH HISTORY '1h'"
)

var catalogShapes = []struct {
	name, setUp string
	// each is done for every number up to the size.
	each  []string
	steps []catalogStep
}{
	{"streams", "", []string{fmt.Sprintf(catalogStream, "s#"), "INSERT INTO s# VALUES (1, now(), 1)"}, []catalogStep{
		{"CREATE STREAM", fmt.Sprintf(catalogStream, "more#")},
		{"ALTER STREAM", "ALTER STREAM more# SET (period = '5s')"},
		{"CREATE PRODUCER", "CREATE PRODUCER p# ON more# WHERE sensor = 1"},
		{"DROP STREAM", "DROP STREAM more#"},
		{"temporary table", "CREATE TEMP TABLE t (a int PRIMARY KEY); DISCARD TEMP"},
		{"point makes a stream", "write made#,host=a x=1"},
		{"point adds a column", "write made#,host=a y=1"},
		{"INSERT", "INSERT INTO s# VALUES (1, now(), 2)"},
		{"labelled SELECT", fmt.Sprintf(catalogQuery, "s#", "sensor = 1")},
		{"one stream's gaps", "SELECT count(*) FROM lacuna.gaps WHERE stream = 's#'"},
	}},
	{"producers", fmt.Sprintf(catalogStream, "s0"), []string{"CREATE PRODUCER p# ON s0 WHERE sensor = # WITH (period = '5s')", "INSERT INTO s0 VALUES (#, now(), 1)"}, []catalogStep{
		{"CREATE PRODUCER", "CREATE PRODUCER more# ON s0 WHERE sensor = -1 - # WITH (period = '5s')"},
		{"ALTER PRODUCER", "ALTER PRODUCER more# SET (period = '6s')"},
		{"ALTER, then SELECT", "ALTER PRODUCER more# SET (period = '7s'); " + fmt.Sprintf(catalogQuery, "s0", "sensor = #")},
		{"DROP PRODUCER", "DROP PRODUCER more#"},
		{"ALTER STREAM", "ALTER STREAM s0 SET (grace = '1#s')"},
		{"EXPECT NOTHING", "ALTER STREAM s0 EXPECT NOTHING WHERE sensor = # FROM '2020-01-01' UNTIL '2020-01-02'"},
		{"new channel", "INSERT INTO s0 VALUES (-1 - #, now(), 1)"},
		{"INSERT by name", "SET lacuna.producer = p#; INSERT INTO s0 VALUES (#, now(), 2); RESET lacuna.producer"},
		{"labelled SELECT", fmt.Sprintf(catalogQuery, "s0", "sensor = #")},
		{"one channel's gaps", `SELECT count(*) FROM lacuna.gaps WHERE stream = 's0' AND channel = '{"sensor": #}'`},
	}},
	// Such a producer also covers channels with more tags, so it has a condition to test.
	{"producers by tag", "write s0,host=h temp=1", []string{"write s0,host=h# temp=1", "CREATE PRODUCER p# ON s0 WHERE host = 'h#' WITH (period = '5s')"}, []catalogStep{
		{"CREATE PRODUCER", "CREATE PRODUCER more# ON s0 WHERE host = 'h#'"},
		{"before its channel", "CREATE PRODUCER early# ON s0 WHERE host = 'early#'"},
		{"point adds a column", "write s0,host=h# c#=1"},
		{"new channel", "write s0,host=new# temp=1"},
		{"labelled SELECT", fmt.Sprintf(catalogQuery, "s0", "host = 'new#'")},
	}},
}

// procFigure reads a number from one of the files that describe a process.
func procFigure(t *testing.T, pid int, file, name string) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(text), name+":")
	return number(t, strings.Fields(rest)[0])
}

func startForCatalog(t *testing.T) []*harness.Server {
	if *catalogNodes > 0 {
		return harness.StartCluster(t, harness.ClusterOptions{Nodes: *catalogNodes}).Nodes
	}
	return []*harness.Server{harness.Start(t, harness.Options{})}
}

// TestCatalog gives the server's processor time, and the bytes that it writes, for small things done in catalogs of several sizes.
func TestCatalog(t *testing.T) {
	if *catalogSizes == "" {
		t.Skip("it needs -catalog")
	}
	sizes, only := strings.Split(*catalogSizes, ","), regexp.MustCompile(*catalogOnly)
	for _, shape := range catalogShapes {
		t.Run(shape.name, func(t *testing.T) {
			var names []string
			figures := map[string][]string{}
			note := func(name, format string, args ...any) {
				if figures[name] == nil {
					names = append(names, name)
				}
				figures[name] = append(figures[name], fmt.Sprintf(format, args...))
			}
			for _, size := range sizes {
				servers := startForCatalog(t)
				server := servers[0]
				conn, count := server.Connect(t), int(number(t, size))
				// do does some rounds of a step in one request.
				do := func(text string, from, to int) {
					text, isPoint := strings.CutPrefix(text, "write ")
					var rounds []string
					for i := from; i < to; i++ {
						rounds = append(rounds, strings.ReplaceAll(text, "#", fmt.Sprint(i)))
					}
					if !isPoint {
						harness.Exec(t, conn, strings.Join(rounds, ";"))
					} else if err := postLines(http.DefaultClient, "http://"+server.HTTPAddress+"/write", []byte(strings.Join(rounds, "\n"))); err != nil {
						t.Fatal(err)
					}
				}
				measure := func(name string, times, units int, work func(round int)) {
					if !only.MatchString(name) {
						return
					}
					spent, written := cpuTime(t, server.PID()), procFigure(t, server.PID(), "io", "wchar")
					for round := range times {
						work(round)
					}
					note(name, "%.2f ms, %.0f kB", (cpuTime(t, server.PID())-spent).Seconds()*1e3/float64(times*units), (procFigure(t, server.PID(), "io", "wchar")-written)/1e3/float64(times*units))
				}
				do(shape.setUp, 0, 1)
				for _, text := range shape.each {
					for from := 0; from < count; from += catalogRounds {
						do(text, from, min(count, from+catalogRounds))
					}
				}
				harness.Exec(t, conn, "CHECKPOINT")
				// The first of each kind may fill what a start leaves empty.
				measure("first labelled SELECT of all, a channel", 1, count, func(int) { do(fmt.Sprintf(catalogQuery, "s0", "true"), 0, 1) })
				for _, step := range shape.steps {
					measure(step.name, catalogRounds, 1, func(round int) { do(step.text, round, round+1) })
				}
				measure("new connection", catalogRounds, 1, func(int) {
					other, err := pgx.Connect(t.Context(), server.URL())
					if err != nil || other.Ping(t.Context()) != nil || other.Close(t.Context()) != nil {
						t.Fatal("could not connect:", err)
					}
				})
				measure(`psql's \d s0`, 3, 1, func(int) { harness.Psql(t, server.URL(), "", "-c", `\d s0`) })
				if only.MatchString("start") {
					server.Restart()
					note("start", "%.0f ms", cpuTime(t, server.PID()).Seconds()*1e3)
					time.Sleep(2 * time.Second)
					measure("idle second", 3, 1, func(int) { time.Sleep(time.Second) })
					note("idle memory", "%.0f MB", procFigure(t, server.PID(), "status", "RssAnon")/1e3)
				}
				for _, server := range servers {
					server.Stop()
				}
			}
			table := tabwriter.NewWriter(t.Output(), 0, 0, 3, ' ', 0)
			fmt.Fprintf(table, "%s\t%s\n", shape.name, strings.Join(sizes, "\t"))
			for _, name := range names {
				fmt.Fprintf(table, "%s\t%s\n", name, strings.Join(figures[name], "\t"))
			}
			if err := table.Flush(); err != nil {
				t.Fatal(err)
			}
		})
	}
}
