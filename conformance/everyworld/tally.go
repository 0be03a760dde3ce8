package everyworld

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"lacuna/conformance/internal/dice"
)

type precision struct{ candidates, needless int }

func (p precision) share() float64 { return float64(p.needless) / float64(max(1, p.candidates)) }

func (p precision) String() string {
	return fmt.Sprintf("%5.1f%% (%d of %d)", 100*p.share(), p.needless, p.candidates)
}

// tally adds up the outcomes of a run. Workers share it.
type tally struct {
	mutex sync.Mutex

	judged, skipped, refused, measured int
	worlds, certain, candidates        int
	// witnessed counts the queries whose certain rows were held to a reading in unwatched time.
	witnessed int
	// faults counts by kind, and findings keeps the first few of each kind.
	faults   map[string]int
	findings map[string][]finding
	keep     int

	overall     precision
	byConstruct map[string]precision
}

func newTally(keep int) *tally {
	return &tally{keep: keep, faults: map[string]int{}, findings: map[string][]finding{}, byConstruct: map[string]precision{}}
}

func (t *tally) add(a *archive, o *outcome, origin finding) {
	var measured precision
	var decided []fault
	// Gaps that travel as runs trade precision for speed, which short gaps never do by default.
	measurable := o.measurable() && !a.gapsAsRuns
	if measurable {
		measured.candidates, decided = o.needless()
		measured.needless = len(decided)
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.skipped, t.refused = t.skipped+dice.Only(o.skipped, 1), t.refused+dice.Only(o.refused, 1)
	if o.skipped || o.refused {
		return
	}
	t.judged, t.worlds, t.measured = t.judged+1, t.worlds+len(o.answers), t.measured+dice.Only(measurable, 1)
	for _, r := range o.rows {
		t.certain, t.candidates = t.certain+dice.Only(r.Certain(), 1), t.candidates+dice.Only(r.Class == "candidate", 1)
	}
	t.witnessed += dice.Only(o.worlds.unwatched > 0, 1)
	if o.fault != nil {
		t.faults[o.fault.kind]++
		origin.detail = o.fault.detail
		t.remember(origin, o.fault.kind)
	}
	if len(decided) > 0 {
		t.remember(origin, decided[0].kind)
	}
	t.overall = precision{t.overall.candidates + measured.candidates, t.overall.needless + measured.needless}
	for _, construct := range o.query.constructs {
		sum := t.byConstruct[construct]
		t.byConstruct[construct] = precision{sum.candidates + measured.candidates, sum.needless + measured.needless}
	}
}

func (t *tally) remember(origin finding, kind string) {
	if origin.kind = kind; len(t.findings[kind]) < t.keep {
		t.findings[kind] = append(t.findings[kind], origin)
	}
}

func (t *tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d queries judged in %d worlds, with %d certain rows and %d candidates; %d refused as allowed; %d skipped\n",
		t.judged, t.worlds, t.certain, t.candidates, t.refused, t.skipped)
	fmt.Fprintf(&text, "%d queries also had worlds with a reading in unwatched time\n", t.witnessed)
	fmt.Fprintf(&text, "needless candidates, in the %d queries whose worlds were all listed: %s\n", t.measured, t.overall)
	worstFirst := func(a, b string) int {
		return cmp.Or(cmp.Compare(t.byConstruct[b].share(), t.byConstruct[a].share()), cmp.Compare(a, b))
	}
	for _, construct := range slices.SortedFunc(maps.Keys(t.byConstruct), worstFirst) {
		fmt.Fprintf(&text, "  %-26s %s\n", construct, t.byConstruct[construct])
	}
	return text.String()
}
