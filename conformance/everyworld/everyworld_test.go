package everyworld

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/conformance/internal/dice"
	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

var (
	seed         = flag.Uint64("seed", 1, "the seed of the archives and queries")
	queries      = flag.Int("queries", 4000, "how many queries to judge")
	throughNodes = flag.Int("cluster-queries", 400, "how many queries to put to each node of a cluster as well")
	server       = flag.String("server", "", "the URL of a running Lacuna to test, instead of one built from this tree")
	workers      = flag.Int("workers", 3, "how many archives to test at once")
	maxWorlds    = flag.Int("worlds", 64, "the most worlds for a query; beyond that they are sampled")
	slowest      = flag.Duration("slowest", 30*time.Second, "how long a query may take before it counts as a hang")
	examples     = flag.Int("examples", 1, "how many cases of each kind of fault to shrink and print")
	needless     = flag.Bool("needless", false, "shrink and print cases of needless candidates too")
	construct    = flag.String("construct", "", "keep only the queries with this construct, named as in the report")
)

const (
	queriesPerArchive = 20
	// mostNeedless is the share of candidates that may be needless.
	mostNeedless = 0.10
)

func TestEveryWorld(t *testing.T) { testQueries(t, openBenches(t), *queries) }

func TestEveryWorldThroughEachNode(t *testing.T) {
	var urls []string
	for _, node := range harness.StartCluster(t, harness.ClusterOptions{Lease: 10 * time.Second}).Nodes {
		urls = append(urls, node.URL())
	}
	benches := openBenches(t)
	for _, b := range benches {
		if err := b.addNodes(t.Context(), urls); err != nil {
			t.Fatal(err)
		}
	}
	testQueries(t, benches, *throughNodes)
	testOverTime(t, benches[0], *throughNodes/2)
}

func testQueries(t *testing.T, benches []*bench, queries int) {
	results := newTally(*examples)
	var claimed, archives atomic.Int64
	var group sync.WaitGroup
	for _, b := range benches {
		group.Go(func() {
			for claimed.Add(queriesPerArchive)-queriesPerArchive < int64(queries) && !t.Failed() {
				if err := testArchive(t.Context(), b, uint64(archives.Add(1)), results); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if t.Failed() {
		return
	}
	var spent [2]time.Duration
	for _, b := range benches {
		spent = [2]time.Duration{spent[0] + b.spent[0], spent[1] + b.spent[1]}
	}
	t.Logf("%swaited %v for Lacuna and %v for PostgreSQL", results, spent[0].Round(time.Millisecond), spent[1].Round(time.Millisecond))

	for _, kind := range slices.Sorted(maps.Keys(results.faults)) {
		t.Errorf("%d times: %s", results.faults[kind], kind)
	}
	for _, kind := range slices.Sorted(maps.Keys(results.findings)) {
		if results.faults[kind] > 0 || *needless {
			printShrunk(t, benches[0], results.findings[kind])
		}
	}
	if results.skipped*20 > results.judged {
		t.Errorf("%d queries were skipped", results.skipped)
	}
	if *construct == "" && results.overall.share() > mostNeedless {
		t.Errorf("too many candidates are needless: %s", results.overall)
	}
}

func openBenches(t *testing.T) (benches []*bench) {
	url := *server
	if url == "" {
		url = harness.Start(t, harness.Options{}).URL()
	}
	postgres := testpg.New(t, testpg.Options{Settings: map[string]string{"jit": "off"}})
	harness.Exec(t, postgres.Connect(t), oracleSchema)
	for worker := range *workers {
		b, err := newBench(t.Context(), url, postgres.URL(), fmt.Sprintf("everyworld_%d_%d", os.Getpid(), worker), limits{maxWorlds: *maxWorlds, slowest: *slowest})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := b.close(context.Background()); err != nil {
				t.Error(err)
			}
		})
		benches = append(benches, b)
	}
	return benches
}

// testArchive depends only on the seed and the archive's number, whichever worker runs it.
func testArchive(ctx context.Context, b *bench, number uint64, results *tally) error {
	roll := dice.Rolling(*seed, number)
	archiveDice := roll.Part()
	a := newArchive(archiveDice)
	// Few queries need a witness by chance, so some archives are asked no others.
	witnesses := number%4 == 0 && a.streams[0].leavesUnwatched() && *construct == ""
	for asked, made := 0, 0; asked < queriesPerArchive && made < 1000*queriesPerArchive; made++ {
		queryDice := roll.Part()
		q := newQuery(queryDice, a)
		if !q.uses[0].read && !q.uses[1].read || *construct != "" && !slices.Contains(q.constructs, *construct) || witnesses && !q.needsWitness(a, 0) {
			continue
		}
		asked++
		o, err := b.try(ctx, a, q)
		if err != nil {
			return err
		}
		results.add(a, o, finding{archive: archiveDice.Choices(), query: queryDice.Choices()})
	}
	return nil
}

func printShrunk(t *testing.T, b *bench, findings []finding) {
	printed := map[string]bool{}
	for _, f := range findings {
		script, err := b.shrink(t.Context(), f)
		if !printed[script] {
			printed[script] = true
			fmt.Printf("%s\n", script) // not t.Log, whose prefix would spoil the script
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}
