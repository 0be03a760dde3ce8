package local

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

func TestGapScripts(t *testing.T) {
	text, err := os.ReadFile("testdata/gaps.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, script := range strings.Split(string(text), "\n== ")[1:] {
		lines := strings.Split(strings.TrimSpace(script), "\n")
		t.Run(lines[0], func(t *testing.T) {
			f := newFixture(t, Options{})
			for seed := range uint64(5) {
				f.clock.Store(0)
				s := gapScript{f, f.newStream(every(0)), rand.New(rand.NewPCG(seed, 0)), seed}
				for _, line := range lines[1:] {
					s.run(line)
				}
			}
		})
	}
}

type gapScript struct {
	*fixture
	stream *catalog.Relation
	random *rand.Rand
	seed   uint64
}

func (s *gapScript) run(line string) {
	command, want, _ := strings.Cut(line, ":")
	words := strings.Fields(command)
	number := func(i int) int64 {
		n, err := strconv.ParseInt(words[i], 10, 64)
		s.must(err)
		return n
	}
	instant := func(i int) int64 {
		if words[i] == "-" {
			return catalog.Forever
		}
		return number(i) * second
	}
	switch words[0] {
	case "period":
		s.declare(every(time.Duration(number(1))))
	case "sequence":
		// The layout changes, which an empty stream allows.
		s.declare(func(d *catalog.Stream) { d.Sequence, d.Modulus = counterColumn, number(1) })
	case "heartbeat":
		s.declare(func(d *catalog.Stream) { d.Heartbeat = time.Duration(number(1)) * time.Second })
	case "retire":
		s.declare(func(d *catalog.Stream) { d.RetireAfter = time.Duration(number(1)) * time.Second })
	case "complete":
		s.declare(func(d *catalog.Stream) { d.Complete = true })
	case "every":
		// every step from to: the numbers count from 0.
		var rows []reading
		for at := number(2); at <= number(3); at += number(1) {
			rows = append(rows, reading{at: at, counter: int64(len(rows))})
		}
		s.send(rows)
	case "trust":
		s.declare(func(d *catalog.Stream) { d.TrustSilence = true })
	case "producer":
		s.declare(func(d *catalog.Stream) {
			d.Producers = d.Producers.Append(catalog.Producer{
				ID: s.NewID(), View: catalog.ChannelSet{Pinned: [][]types.Value{{types.NewInt(0)}}},
				Period: time.Duration(number(1)) * time.Second, Starts: instant(2), Ends: instant(3),
			})
		})
	case "nothing", "readings":
		s.declare(func(d *catalog.Stream) {
			d.Expectations = d.Expectations.Append(catalog.Expectation{
				Channels: catalog.ChannelSet{Condition: "even"}, From: instant(1), Until: instant(2), Readings: words[0] == "readings",
			})
		})
	case "renew":
		s.clock.Store(instant(1))
		s.do(func(txn *Txn) error { txn.Renew(s.stream.Stream.Producers.At(0).ID); return nil })
	case "retain":
		s.clock.Store(instant(1) + second)
		s.declare(func(d *catalog.Stream) { d.Retention = time.Second })
		s.must(s.Maintain(ctx))
		s.declare(func(d *catalog.Stream) { d.Retention = 0 })
	case "send", "resend":
		s.send(s.parse(words[1:]))
	case "delete":
		s.do(func(txn *Txn) error {
			return txn.UpdateReadings(ctx, s.stream, readings(s.stream, s.parse(words[1:])...), nil)
		})
	case "count":
		s.want(fmt.Sprint(s.Snapshot().RowCount(s.stream)), words[1])
	case "gaps":
		[]func(){func() {}, func() {}, func() {}, s.crash, s.reopen}[s.seed]()
		s.want(formatGaps(s.gapsOf(s.stream, 0, number(1), number(2))), strings.TrimSpace(want))
	default:
		s.Fatalf("unknown command in %q", line)
	}
}

func (s *gapScript) declare(change func(*catalog.Stream)) {
	s.stream = s.alter(s.stream, func(r *catalog.Relation) { change(r.Stream) })
}

func (s *gapScript) parse(words []string) []reading {
	rows := make([]reading, len(words))
	for i, word := range words {
		if !strings.Contains(word, "@") {
			word = "0@" + word
		}
		_, err := fmt.Sscanf(word, "%d@%d", &rows[i].counter, &rows[i].at)
		s.must(err)
	}
	return rows
}

func (s *gapScript) send(rows []reading) {
	size := len(rows)
	if s.seed == 1 {
		size = 1
		slices.Reverse(rows)
	} else if s.seed > 1 {
		size = 1 + s.random.IntN(2)
		s.random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	}
	for batch := range slices.Chunk(rows, size) {
		s.insertBatch(s.stream, readings(s.stream, batch...))
	}
}
