package devices

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/conformance/internal/dice"
	"lacuna/conformance/internal/harness"
)

var (
	seed         = flag.Uint64("seed", 1, "the seed of the worlds and queries")
	queries      = flag.Int("queries", 10000, "how many queries to put to one server")
	throughNodes = flag.Int("cluster-queries", 1000, "how many queries to put to a cluster")
	perWorld     = flag.Int("per-world", 40, "how many queries to ask of each world")
	workers      = flag.Int("workers", 3, "how many worlds to test at once")
	examples     = flag.Int("examples", 1, "how many cases of each kind of fault to shrink and print")
	needless     = flag.Bool("needless", false, "print cases of doubt on a steady channel, even if there are few")
	with         = flag.String("with", "", "keep the worlds with all of these traits, named as in the report and parted by commas")
	without      = flag.String("without", "", "keep the worlds with none of these traits")
	shapeNames   = flag.String("shapes", "", "keep the queries of these shapes")
)

// mostDoubted is the share of steady channels that may have a needless candidate.
const mostDoubted = 0.01

func TestOneServer(t *testing.T) {
	testQueries(t, []*harness.Server{harness.Start(t, harness.Options{})}, *queries)
}

func TestCluster(t *testing.T) {
	testQueries(t, harness.StartCluster(t, harness.ClusterOptions{Lease: 10 * time.Second}).Nodes, *throughNodes)
}

func testQueries(t *testing.T, servers []*harness.Server, queries int) {
	results := newTally()
	var worlds atomic.Int64
	var group sync.WaitGroup
	for worker := range *workers {
		b := newBench(t, servers, fmt.Sprint("w", worker))
		group.Go(func() {
			for number := worlds.Add(1); (number-1)*int64(*perWorld) < int64(queries) && !t.Failed(); number = worlds.Add(1) {
				if err := testWorld(t.Context(), b, uint64(number), results); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if t.Failed() {
		return
	}
	t.Log(results)
	for _, kind := range slices.Sorted(maps.Keys(results.faults)) {
		t.Errorf("%d times in %d worlds: %s", results.faults[kind], len(results.findings[kind]), kind)
	}
	// All the queries of a world see the same channels, so in a short run one world alone can pass the limit.
	tooMany := func(s share) bool { return float64(s.wrong) > mostDoubted*float64(s.trials) }
	doubts := len(results.findings[needlessDoubt]) > 1 && (tooMany(results.doubtedBare) || tooMany(results.doubtedDeclared))
	if doubts {
		t.Error("too many steady channels have a needless candidate")
	}
	if *with+*without+*shapeNames == "" && (results.doubtedBare.trials == 0 || 10*(results.skipped+results.refused) > results.judged) {
		t.Error("too little was judged")
	}
	b := newBench(t, servers, "shrunk")
	for _, kind := range slices.Sorted(maps.Keys(results.findings)) {
		if kind != needlessDoubt || doubts || *needless {
			printShrunk(t, b, kind, results.findings[kind])
		}
	}
}

func list(names string) []string {
	return strings.FieldsFunc(names, func(r rune) bool { return r == ',' })
}

// testWorld depends only on the seed and the world's number, and for a live world on how long it takes.
func testWorld(ctx context.Context, b *bench, number uint64, results *tally) error {
	roll := dice.Rolling(*seed, number)
	var w *world
	var worldDice *dice.Dice
	for tries := 0; w == nil || w.is(list(*without)...) || slices.ContainsFunc(list(*with), func(trait string) bool { return !w.is(trait) }); tries++ {
		if tries == 10000 {
			return fmt.Errorf("no world has %q and not %q", *with, *without)
		}
		worldDice = roll.Part()
		w = newWorld(worldDice, time.Now())
	}
	f, err := b.load(ctx, w)
	if f != nil || err != nil {
		results.add(worldDice.Choices(), []*hearing{{world: w, fault: f}})
		return err
	}
	var hearings []*hearing
	for made := 0; len(hearings) < *perWorld && made < 100**perWorld; made++ {
		if q := newQuery(roll.Part(), w); *shapeNames == "" || slices.Contains(list(*shapeNames), q.name) {
			h, err := b.try(ctx, w, q)
			if err != nil {
				return err
			}
			hearings = append(hearings, h)
		}
	}
	results.add(worldDice.Choices(), hearings)
	return nil
}

// printShrunk starts from the simplest worlds, and passes over those that have all the traits of a case that it has printed.
func printShrunk(t *testing.T, b *bench, kind string, findings []finding) {
	slices.SortFunc(findings, func(a, b finding) int { return cmp.Compare(a.world.size(), b.world.size()) })
	for printed := 0; printed < *examples && len(findings) > 0; printed++ {
		h, err := b.shrink(t.Context(), findings[0], kind)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println(h.script()) // not t.Log, whose prefix would spoil the script
		findings = slices.DeleteFunc(findings[1:], func(f finding) bool {
			return !slices.ContainsFunc(h.world.traits, func(trait string) bool { return !f.world.is(trait) && trait != "by INSERT" })
		})
	}
}
