package everyworld

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"lacuna/conformance/internal/dice"
)

var timeQueries = flag.Int("time-queries", 1500, "how many questions about time to judge")

// leastTight is the share of the results in doubt whose bounds must be the tightest possible.
const leastTight = 0.95

func TestEveryWorldOverTime(t *testing.T) {
	measured := testOverTime(t, openBenches(t)[0], *timeQueries)
	var report strings.Builder
	for _, name := range slices.Sorted(maps.Keys(measured)) {
		m := measured[name]
		share := float64(m.tightest) / float64(max(1, m.doubtful))
		fmt.Fprintf(&report, "  %-18s %5.1f%% (%d of %d)\n", name, 100*share, m.tightest, m.doubtful)
		if slices.Contains([]string{"increase", "time_avg", "duration_where"}, name) && share < leastTight {
			t.Errorf("too few bounds of %s are the tightest possible", name)
		}
	}
	t.Logf("the tightest bounds, among the results in doubt whose worlds were all listed:\n%s", &report)
}

// testOverTime returns how tight each function's bounds were.
func testOverTime(t *testing.T, b *bench, queries int) map[string]tightness {
	measured, printed := map[string]tightness{}, map[string]int{}
	show := func(kind, script string) {
		if printed[kind]++; printed[kind] <= *examples {
			fmt.Printf("%s\n", script)
		}
	}
	for number := range queries / queriesPerArchive {
		roll := dice.Rolling(*seed, uint64(number))
		a := newArchive(roll.Part())
		for range queriesPerArchive {
			q := newTimeQuery(roll.Part(), a)
			o, err := b.tryOverTime(t.Context(), a, q)
			if err != nil {
				t.Fatal(err, o.fault)
			}
			if o.fault != "" {
				t.Fail()
				show(q.name(), o.fault)
			} else if o.loose != "" && *needless {
				show("loose "+q.name(), o.loose)
			}
			if sum := measured[q.name()]; o.doubtful > 0 {
				measured[q.name()] = tightness{sum.doubtful + o.doubtful, sum.tightest + o.tightest}
			}
		}
	}
	if t.Failed() {
		t.Log("faults, and loose bounds:", printed)
	}
	return measured
}
