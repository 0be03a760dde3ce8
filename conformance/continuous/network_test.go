package continuous

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// network makes a random history of packets: each crosses c, b and o, unless it is lost,
// and belongs to a flow that f announces. A round is ten seconds, with a packet in each.
type network struct {
	random *rand.Rand
	// due holds the rows that arrive in each round, by stream.
	due map[int]map[string][]string
}

const packetsPerRound, packetsPerFlow = 10, 4

func newNetwork(seed uint64) *network {
	return &network{random: rand.New(rand.NewPCG(seed, 6)), due: map[int]map[string][]string{}}
}

func at(second int) string {
	return time.Date(2026, 1, 1, 0, 0, second, 0, time.UTC).Format("'2006-01-02 15:04:05+00'")
}

func (n *network) oneIn(count int) bool { return n.random.IntN(count) == 0 }

func (n *network) orNull(value any) any {
	if n.oneIn(25) {
		return "NULL"
	}
	return value
}

// send schedules a row, unless it is lost. Delays jump twice, and in places a few are far longer.
func (n *network) send(round int, stream, format string, args ...any) {
	delay := n.random.IntN(2)
	switch {
	case n.oneIn(20):
		return
	case round >= 40 && round < 50, round >= 125 && round < 130:
		delay = n.random.IntN(12)
	case round >= 70 && round < 90 && n.oneIn(30):
		delay = n.random.IntN(60)
	}
	if n.due[round+delay] == nil {
		n.due[round+delay] = map[string][]string{}
	}
	n.due[round+delay][stream] = append(n.due[round+delay][stream], "("+fmt.Sprintf(format, args...)+")")
}

// round returns the statements of one round.
func (n *network) round(round int) (statements []string) {
	r := n.random
	for second := round * packetsPerRound; second < (round+1)*packetsPerRound; second++ {
		pid, flow := second, second/packetsPerFlow
		if round >= 80 && n.oneIn(40) {
			pid -= r.IntN(300)
		}
		n.send(round, "c", "%s, %v, %v, 'h%d'", at(second-second%2), n.orNull(pid), n.orNull(r.IntN(1500)), r.IntN(8))
		n.send(round, "b", "%d, %s, %v, %d, %v", r.IntN(3), at(second+1), n.orNull(pid), flow, n.orNull(fmt.Sprintf("%d.%s1", second, strings.Repeat("0", r.IntN(3)))))
		// Eighths add up exactly, in any order.
		n.send(round, "o", "%s, %d, %v, %v", at(second+2), pid, n.orNull(flow), n.orNull(float64(r.IntN(40))/8))
		if second%packetsPerFlow == 0 {
			n.send(round, "f", "%s, %d, 'k%d'", at(second), flow, r.IntN(3))
		}
	}
	for _, stream := range []string{"c", "b", "o", "f"} {
		if rows := n.due[round][stream]; rows != nil {
			statements = append(statements, "INSERT INTO "+stream+" VALUES "+strings.Join(rows, ", "))
		}
	}
	statements = append(statements, n.disturbances(round)...)
	r.Shuffle(len(statements), func(i, j int) { statements[i], statements[j] = statements[j], statements[i] })
	if n.oneIn(2) {
		statements = []string{strings.Join(statements, "; ")}
	}
	if n.oneIn(20) {
		statements = append(statements, "CHECKPOINT")
	}
	if round == 30 || round == 100 {
		// Time goes back, and older readings enter the windows again. The answers are read first.
		const back = "SELECT FROM lacuna.continuous_queries; DELETE FROM c WHERE ts > %[1]s; DELETE FROM b WHERE ts > %[1]s; DELETE FROM o WHERE ts > %[1]s"
		statements = append(statements, fmt.Sprintf(back, at(round*packetsPerRound-20)))
	}
	return statements
}

func (n *network) disturbances(round int) (statements []string) {
	r, now := n.random, round*packetsPerRound
	sometimes := func(count int, format string, args ...any) {
		if n.oneIn(count) {
			statements = append(statements, fmt.Sprintf(format, args...))
		}
	}
	sometimes(4, "INSERT INTO hosts VALUES ('h%d', %d) ON CONFLICT (host) DO UPDATE SET site = excluded.site", r.IntN(8), r.IntN(3))
	sometimes(15, "DELETE FROM hosts WHERE host = 'h%d'", r.IntN(8))
	for _, stream := range []string{"c", "b", "o"} {
		from := now - r.IntN(500)
		sometimes(8, "DELETE FROM %s WHERE pid BETWEEN %d AND %d", stream, from, from+r.IntN(6))
	}
	sometimes(8, "UPDATE b SET flow = flow - 1, cost = cost + 0.0001 WHERE pid = %d", now-r.IntN(300))
	if round == 140 {
		statements = append(statements, "TRUNCATE f")
	}
	return statements
}
