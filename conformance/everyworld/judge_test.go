package everyworld

import (
	"strings"
	"testing"

	"lacuna/conformance/internal/answer"
)

// hear builds a hearing of one column from rows such as "1 certain", and worlds such as "1 2".
func hear(t *testing.T, rows []string, answers ...string) *hearing {
	h := &hearing{query: &query{limit: -1}, worlds: worlds{doubt: true}}
	field := func(text string) []byte {
		if text == "NULL" {
			return nil
		}
		return []byte(text)
	}
	for _, text := range rows {
		parts := append(strings.SplitN(text, " ", 3), "NULL")
		if parts[2] != "NULL" {
			parts[2] = `{"c1": ` + parts[2] + "}"
		}
		var stats []byte
		if parts[1] != "certain" || parts[2] != "NULL" {
			stats = []byte("[{}]")
		}
		row, err := answer.ParseLabelled([][]byte{field(parts[0]), field(parts[1]), field(parts[2]), stats})
		if err != nil {
			t.Fatal(err)
		}
		h.rows = append(h.rows, row)
	}
	for _, text := range answers {
		var truth []answer.Row
		for _, v := range strings.Fields(text) {
			truth = append(truth, answer.ParseRow([][]byte{field(v)}))
		}
		h.answers = append(h.answers, truth)
	}
	return h
}

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		rows, worlds []string
		fault        string
		needless     int
	}{
		{[]string{"1 certain", "2 candidate"}, []string{"1", "1 2"}, "", 0},
		{[]string{"NULL certain [1, 2]", "1 certain"}, []string{"1 2", "1 1"}, "", 0},
		{[]string{"1 certain"}, []string{"1", ""}, "false certain", 0},
		{[]string{"1 certain", "NULL certain [1, 2]"}, []string{"1 2", "1"}, "false certain", 0},
		{[]string{"1 certain"}, []string{"1", "1 2"}, "hidden row", 0},
		{[]string{"1 candidate [0, 2]"}, []string{"0", "3"}, "hidden row", 0},
		{[]string{"1 candidate [0, null]"}, []string{"9", "NULL"}, "hidden row", 0},
		{[]string{`1 candidate [0, null, null]`}, []string{"9", "NULL"}, "", 0},
		{[]string{"1 certain [1, 2]"}, []string{"1"}, "estimate in a certain row", 0},
		{[]string{"1 candidate", "1 candidate", "7 candidate"}, []string{"1", "1 1"}, "", 2},
		{[]string{"1 candidate [0, 5]"}, []string{"2", "2"}, "", 1},
	} {
		h, got := hear(t, c.rows, c.worlds...), ""
		if f := h.judge(); f != nil {
			got = f.kind
		}
		if _, decided := h.needless(); got != c.fault || got == "" && len(decided) != c.needless {
			t.Errorf("%q in %q: got %q and %d needless, want %q and %d", c.rows, c.worlds, got, len(decided), c.fault, c.needless)
		}
	}
}

func TestJudgeWithNoGap(t *testing.T) {
	for _, rows := range [][]string{{"1 candidate"}, {"1 certain"}} {
		h := hear(t, rows, "1 1")
		if h.worlds.doubt = false; h.judge() == nil {
			t.Errorf("%q passed for two rows that nothing puts in doubt", rows)
		}
	}
}
