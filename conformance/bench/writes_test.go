package bench

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const insertConnections = 32

// measureInserts times single-row INSERTs, each its own durable commit, from many connections.
func (r *run) measureInserts() {
	each := 250
	if *shapeName == "tiny" {
		each = 5
	}
	for _, c := range append([]contender{r.lacuna}, r.peers...) {
		over, ok := c.system.(*wire)
		if !ok {
			continue
		}
		kind, options := "TABLE", ""
		if c.streams {
			kind, options = "STREAM", " WITH (period = '10s')"
		}
		c.rows("CREATE " + kind + " singles " + fleetColumns + ", PRIMARY KEY (sensor, ts))" + options)
		clients := make([]*wire, insertConnections)
		for i := range clients {
			clients[i] = connect(r.t, over.url)
		}
		var times []time.Duration
		for round := range *repeats {
			times = append(times, r.insertRound(clients, round*each, each)/time.Duration(each*insertConnections))
		}
		if got, want := c.rows("SELECT count(*) FROM singles")[0], fmt.Sprint(*repeats*each*insertConnections); got != want {
			r.t.Errorf("%s has %s inserted rows, want %s", c.name, got, want)
		}
		r.report.add("insert", c.name, median(times))
	}
}

func (r *run) insertRound(clients []*wire, first, count int) time.Duration {
	var group sync.WaitGroup
	began := time.Now()
	for sensor, client := range clients {
		group.Go(func() {
			for slot := first; slot < first+count; slot++ {
				at := start.Add(time.Duration(slot) * 10 * time.Second)
				if _, err := client.conn.Exec(context.Background(), "INSERT INTO singles VALUES ($1, $2, $3, $4)", sensor, at, 20.5, 50); err != nil {
					r.t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	return time.Since(began)
}

// measureDuringLoad asks the alarm while the fleet is loaded again, at full speed
// and in many commits, into a second stream. The answer must not change, and the
// second stream must always hold a whole number of commits.
func (r *run) measureDuringLoad() {
	r.lacuna.rows(r.terms.Replace("CREATE STREAM second " + fleetColumns + ", PRIMARY KEY (sensor, ts)) WITH (period = '{seconds}s')"))
	alarm := "SELECT sensor, answer_class FROM (" + r.labelledSQL(works[0]) + ") q ORDER BY 1"
	want, perCommit := r.lacuna.rows(alarm), r.report.readings/50
	loader, done := connect(r.t, r.server.URL()), make(chan error, 1)
	began := time.Now()
	go func() { done <- loadInCommits(loader, r.fleetCSV, perCommit) }()
	var times []time.Duration
	for len(done) == 0 || len(times) == 0 {
		times = append(times, r.lacuna.time(r.labelledSQL(works[0])))
		if !slices.Equal(r.lacuna.rows(alarm), want) {
			r.t.Fatal("the alarm's answer changed during the load")
		}
		counts := strings.Split(r.lacuna.rows("SELECT count(*), count(*) FILTER (WHERE load % 2 >= 0) FROM second")[0], "|")
		if n := int64(number(r.t, counts[0])); counts[0] != counts[1] || n%perCommit != 0 && n != r.report.readings {
			r.t.Fatalf("during the load a query counted %v readings, with %d a commit", counts, perCommit)
		}
	}
	if err := <-done; err != nil {
		r.t.Fatal(err)
	}
	r.report.add("alarm during a load", labelledColumn, median(times))
	r.report.add("load during queries", "Lacuna", time.Since(began))
}

func loadInCommits(loader *wire, path string, perCommit int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	lines := bufio.NewScanner(file)
	var batch bytes.Buffer
	for {
		for n := int64(0); n < perCommit && lines.Scan(); n++ {
			batch.Write(lines.Bytes())
			batch.WriteByte('\n')
		}
		if batch.Len() == 0 {
			return lines.Err()
		}
		if _, err := loader.conn.PgConn().CopyFrom(context.Background(), &batch, "COPY second FROM STDIN CSV"); err != nil {
			return err
		}
	}
}
