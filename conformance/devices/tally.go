package devices

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"lacuna/conformance/internal/answer"
	"lacuna/conformance/internal/dice"
)

// share is how many of some trials went wrong.
type share struct{ wrong, trials int }

func (s share) plus(wrong, trials int) share { return share{s.wrong + wrong, s.trials + trials} }

func (s share) ratio() float64 { return float64(s.wrong) / float64(max(1, s.trials)) }

func (s share) String() string {
	return fmt.Sprintf("%.2f%% (%d of %d)", 100*s.ratio(), s.wrong, s.trials)
}

// tally adds up the outcomes of a run. Workers share it.
type tally struct {
	mutex sync.Mutex

	worlds, judged, skipped, refused, certain, candidates int
	// faults counts by kind, and findings has the first of each kind in each world.
	faults   map[string]int
	findings map[string][]finding
	// byTrait has the share of queries with a fault, by what is in their worlds and by their shapes.
	byTrait map[string]share
	// doubted is the share of steady channels with a candidate, where nothing is declared and elsewhere.
	doubtedBare, doubtedDeclared share
}

func newTally() *tally {
	return &tally{faults: map[string]int{}, findings: map[string][]finding{}, byTrait: map[string]share{}}
}

// add counts the hearings of one world.
func (t *tally) add(choices *dice.Choices, hearings []*hearing) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.worlds++
	found := map[string]bool{}
	note := func(h *hearing, kind string) {
		if !found[kind] {
			found[kind], t.findings[kind] = true, append(t.findings[kind], finding{choices, h})
		}
	}
	for _, h := range hearings {
		if h.fault != nil {
			t.faults[h.fault.kind]++
			note(h, h.fault.kind)
		}
		t.skipped, t.refused = t.skipped+dice.Only(h.skipped, 1), t.refused+dice.Only(h.refused, 1)
		if h.query == nil || h.skipped || h.refused {
			continue
		}
		t.judged++
		for _, trait := range append([]string{h.query.name, h.query.window.name()}, h.world.traits...) {
			t.byTrait[trait] = t.byTrait[trait].plus(dice.Only(h.fault != nil, 1), 1)
		}
		candidates := len(slices.DeleteFunc(slices.Clone(h.rows), (*answer.Labelled).Certain))
		t.certain, t.candidates = t.certain+len(h.rows)-candidates, t.candidates+candidates
		count, doubts := h.steadyChannels()
		if h.world.bare {
			t.doubtedBare = t.doubtedBare.plus(len(doubts), count)
		} else {
			t.doubtedDeclared = t.doubtedDeclared.plus(len(doubts), count)
		}
		if len(doubts) > 0 {
			note(h, needlessDoubt)
		}
	}
}

func (t *tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d queries judged in %d worlds, with %d certain rows and %d candidates; %d refused as allowed; %d skipped\n",
		t.judged, t.worlds, t.certain, t.candidates, t.refused, t.skipped)
	fmt.Fprintf(&text, "steady channels with a needless candidate: %s with nothing declared, %s with declarations\n", t.doubtedBare, t.doubtedDeclared)
	worstFirst := slices.SortedFunc(maps.Keys(t.byTrait), func(a, b string) int {
		return cmp.Or(cmp.Compare(t.byTrait[b].ratio(), t.byTrait[a].ratio()), cmp.Compare(a, b))
	})
	for _, trait := range worstFirst[:min(15, len(worstFirst))] {
		if t.byTrait[trait].wrong > 0 {
			fmt.Fprintf(&text, "  faults with %-24s %s\n", trait, t.byTrait[trait])
		}
	}
	return text.String()
}
