package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"lacuna/conformance/internal/harness"
)

var (
	senderChannels = flag.Int("senders.channels", 100, "the channels of each of the 32 senders")
	senderTicks    = flag.Int("senders.ticks", 3, "the readings that they send for each channel")
)

const senders, senderBatch = 32, 100

// senderBodies returns the requests of one sender, whose channels lie in every partition, and their number of readings.
func senderBodies(sender int) (bodies [][]byte, readings int) {
	s := liveShape{tags: 1, fields: 2, ticks: *senderTicks}
	random, values := rand.New(rand.NewPCG(uint64(sender), 3)), make([]int32, *senderChannels*s.fields)
	for i := range values {
		values[i] = random.Int32N(10_000)
	}
	for tick := range s.ticks {
		for channel := range *senderChannels {
			fields := values[channel*s.fields:][:s.fields]
			for i := range fields {
				fields[i] += random.Int32N(11) - 5
			}
			if random.Float64() < liveLoss {
				continue
			}
			if readings%senderBatch == 0 {
				bodies = append(bodies, nil)
			}
			last := &bodies[len(bodies)-1]
			*last, readings = s.appendPoint(*last, 0, sender**senderChannels+channel, fields, s.time(tick)), readings+1
		}
	}
	return bodies, readings
}

// measureSenders has many senders write small batches, each as fast as it is answered, and compares the CPU that a reading costs.
func (r *clusterRun) measureSenders() {
	bodies, readings := make([][][]byte, senders), 0
	for sender := range bodies {
		var sent int
		bodies[sender], sent = senderBodies(sender)
		readings += sent
	}
	names, pids := []string{"one server"}, []int{r.server.PID()}
	for i, node := range r.nodes.Nodes {
		names, pids = append(names, "node "+harness.NodeName(i)), append(pids, node.PID())
	}
	for _, server := range r.nodes.NATS.Servers {
		names, pids = append(names, server.Name), append(pids, server.PID())
	}
	spend := func(to []*harness.Server, pids []int) (spent []time.Duration, rate float64) {
		for _, pid := range pids {
			spent = append(spent, cpuTime(r.t, pid))
		}
		began := time.Now()
		if err := sendAll(to, bodies); err != nil {
			r.t.Fatal(err)
		}
		for i, pid := range pids {
			spent[i] = cpuTime(r.t, pid) - spent[i]
		}
		return spent, float64(readings) / time.Since(began).Seconds()
	}
	alone, aloneRate := spend([]*harness.Server{r.server}, pids[:1])
	spread, spreadRate := spend(r.nodes.Nodes, pids[1:])
	fmt.Fprintf(&r.out, "\n%d senders wrote %d readings: %.0f a second to one server, and %.0f to the cluster.\n", senders, readings, aloneRate, spreadRate)
	fmt.Fprint(&r.out, "\n| process | CPU a reading, µs | against one server |\n|---|--:|--:|\n")
	for i, spent := range append(alone, spread...) {
		fmt.Fprintf(&r.out, "| %s | %.2f | %.2f |\n", names[i], spent.Seconds()*1e6/float64(readings), spent.Seconds()/alone[0].Seconds())
	}

	if stored := r.first.rows("SELECT count(*) FROM m0")[0]; stored != fmt.Sprint(readings) {
		r.t.Errorf("%d readings were sent, and the cluster has %s", readings, stored)
	}
	from, to := liveShape{ticks: *senderTicks}.time(0).Format(time.RFC3339), liveEnd.Add(time.Second).Format(time.RFC3339)
	checks := []string{"SELECT id, count(*), max(time), sum(value), sum(field_1) FROM m0 GROUP BY id ORDER BY id"}
	if !*learn { // a young channel borrows a period only from those on its node
		checks = append(checks, "SELECT id, answer_class FROM (SELECT id, max(value) FROM m0 GROUP BY id WITH HISTORY FROM "+quote(from)+" TO "+quote(to)+") q ORDER BY id")
	}
	for _, sql := range checks {
		compare(r.t, "senders", r.first.name, r.lacuna.rows(sql), r.first.rows(sql))
	}
}

// sendAll deals the senders out to the servers, and waits for them.
func sendAll(to []*harness.Server, bodies [][][]byte) error {
	path := "/write?period=" + livePeriod.String()
	if *learn {
		path, _, _ = strings.Cut(path, "?")
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}}
	defer client.CloseIdleConnections()
	var all errgroup.Group
	for sender, requests := range bodies {
		all.Go(func() (err error) {
			for i := 0; i < len(requests) && err == nil; i++ {
				err = postLines(client, "http://"+to[sender%len(to)].HTTPAddress+path, requests[i])
			}
			return err
		})
	}
	return all.Wait()
}
