package sqlplan_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// labelled is a row of a history query: for each column, the values that it stands for.
type labelled struct {
	text, class string
	values      []valueSet
	stats       []map[string]json.RawMessage
}

// valueSet is a range, whose ends are empty where it has no bound, or NULL, or both.
type valueSet struct {
	low, high      string
	inRange, nulls bool
}

func labelledRows(t *testing.T, output string) (rows []labelled, notices []string) {
	var names []string
	for line := range strings.SplitSeq(strings.TrimSpace(output), "\n") {
		switch cells := strings.Split(line, "|"); {
		case strings.HasPrefix(line, "NOTICE"):
			notices = append(notices, line)
		case len(cells) < 4:
		case names == nil:
			names = cells
		default:
			rows = append(rows, parseLabelled(t, names, cells))
		}
	}
	return rows, notices
}

func parseLabelled(t *testing.T, names, cells []string) labelled {
	n := len(cells) - 3
	row, bounds := labelled{text: strings.Join(cells[:n+2], "|"), class: cells[n]}, map[string][]json.RawMessage{}
	if err := cmp.Or(json.Unmarshal([]byte(strings.Replace(cells[n+1], "NULL", "null", 1)), &bounds),
		json.Unmarshal([]byte(strings.Replace(cells[n+2], "NULL", "null", 1)), &row.stats)); err != nil {
		t.Fatal(err)
	}
	end := func(bound json.RawMessage) string {
		return strings.Trim(strings.TrimPrefix(string(bound), "null"), `"`)
	}
	for i, cell := range cells[:n] {
		set := valueSet{low: cell, high: cell, inRange: cell != "NULL", nulls: cell == "NULL"}
		if b := bounds[names[i]]; b != nil {
			set = valueSet{low: end(b[0]), high: end(b[1]), inRange: true, nulls: len(b) > 2}
		}
		row.values = append(row.values, set)
	}
	return row
}

// compareTexts orders numbers, times and intervals of hours by value.
func compareTexts(a, b string) int {
	number := func(text string) (float64, bool) {
		for _, layout := range []string{time.RFC3339Nano, "2006-01-02 15:04:05.999999-07"} {
			if at, err := time.Parse(layout, text); err == nil {
				return float64(at.UnixMicro()), true
			}
		}
		if parts := strings.Split(text, ":"); len(parts) == 3 {
			length, err := time.ParseDuration(parts[0] + "h" + parts[1] + "m" + parts[2] + "s")
			return float64(length), err == nil
		}
		n, err := strconv.ParseFloat(text, 64)
		return n, err == nil
	}
	if x, ok := number(a); ok {
		y, _ := number(b)
		return cmp.Compare(x, y)
	}
	short := strings.NewReplacer("true", "t", "false", "f")
	return cmp.Compare(short.Replace(a), short.Replace(b))
}

func (r labelled) covers(other labelled) bool {
	return slices.EqualFunc(r.values, other.values, func(wide, narrow valueSet) bool {
		return (wide.nulls || !narrow.nulls) && (!narrow.inRange || wide.inRange &&
			(wide.low == "" || narrow.low != "" && compareTexts(wide.low, narrow.low) <= 0) &&
			(wide.high == "" || narrow.high != "" && compareTexts(wide.high, narrow.high) >= 0))
	})
}

func (r labelled) unavailable() bool {
	return slices.ContainsFunc(r.stats, func(channel map[string]json.RawMessage) bool { return channel["unavailable"] != nil })
}

// checkDegraded holds an answer from part of the data against the answer from all of it.
func checkDegraded(t *testing.T, sql, output, fullOutput string) {
	rows, notices := labelledRows(t, output)
	full, _ := labelledRows(t, fullOutput)
	unmatched := slices.Clone(full)
	for _, row := range rows {
		match := slices.IndexFunc(unmatched, func(f labelled) bool { return f.class == row.class && row.covers(f) })
		// A candidate of a served channel may come to light: the full answer cut it, or had a certain row like it.
		known := strings.Contains(sql, "LIMIT") || slices.ContainsFunc(full, func(f labelled) bool {
			return f.text == row.text || f.text == strings.Replace(row.text, "candidate", "certain", 1) && row.stats != nil
		})
		switch {
		case row.class == "certain" && match < 0:
			t.Errorf("%s\nfalse certain: %s", sql, row.text)
		case row.class == "certain":
			unmatched = slices.Delete(unmatched, match, match+1)
		case !known && !row.unavailable():
			t.Errorf("%s\nthis row does not say why it is in doubt: %s", sql, row.text)
		}
	}
	// These two may leave out possible rows.
	for i := 0; i < len(full) && !strings.Contains(sql, "ANSWERS CERTAIN") && !strings.Contains(sql, "LIMIT"); i++ {
		if !slices.ContainsFunc(rows, func(row labelled) bool { return row.covers(full[i]) }) {
			t.Errorf("%s\nhidden: %s", sql, full[i].text)
			break
		}
	}
	notices = slices.DeleteFunc(notices, func(notice string) bool { return !strings.Contains(notice, "is not served") })
	if len(notices) > 1 || len(notices) == 0 && slices.ContainsFunc(rows, labelled.unavailable) {
		t.Errorf("%s\nwant one notice, got %q", sql, notices)
	}
}

func isUnservedError(output string) bool {
	_, failure, _ := strings.Cut(output, "ERROR")
	return strings.Contains(failure, "is not served")
}

func TestUnservedPartitionsNeverGiveAFalseCertain(t *testing.T) {
	s := newComparison(t, distributeFile(t, "setup.sql"))
	s.cutOff(2)
	degraded, failed := 0, 0
	for i, sql := range distributedQueries(t, 300) {
		if strings.Contains(sql, ";") || strings.Contains(sql, "recent") && !strings.HasPrefix(sql, "SELECT *") {
			continue
		}
		output, full := s.node(i%2).query(sql), s.one.query(sql)
		history := strings.Contains(full, "answer_class|")
		mayFail := slices.ContainsFunc([]string{"is_missing", "_bound(", "coverage(", "interpolate(max(", "ENDING (SELECT"}, func(word string) bool { return strings.Contains(sql, word) })
		switch {
		case isUnservedError(output) && (!history || mayFail):
			failed++
		case !history:
			if !slices.Equal(answerOf(s.node(i%2), sql), answerOf(s.one, sql)) {
				t.Errorf("%s\na plain query gave part of its answer", sql)
			}
		case strings.Contains(output, "ERROR"), mayFail:
			t.Errorf("%s\n%.300s", sql, output)
		default:
			checkDegraded(t, sql, output, full)
			degraded += min(1, strings.Count(output, `"unavailable": `))
		}
	}
	if degraded < 100 || failed < 100 {
		t.Errorf("only %d queries were degraded and %d failed", degraded, failed)
	}
}

func TestUnservedChannelsSayWhy(t *testing.T) {
	// Every channel has a gap of unknown size, and so the worst coverage that a served one can.
	s := newComparison(t, `CREATE STREAM s (id int, n int, ts timestamptz, v int, PRIMARY KEY (id, n)) WITH (sequence = 'n');
INSERT INTO s SELECT id, 1, '2026-01-01Z', id FROM generate_series(1, 900) id`)
	s.cutOff(2)
	asker := s.node(0)
	rows, _ := labelledRows(t, mustRun(t, asker, "SELECT count(*) FROM s WITH HISTORY ALL"))
	if len(rows) != 1 || len(rows[0].stats) != 20 {
		t.Fatalf("got %v", rows)
	}
	for _, channel := range rows[0].stats {
		unknown := fmt.Sprintf("%s %s %s %s", channel["expected"], channel["received"], channel["coverage"], channel["first_missing"])
		if !strings.Contains(string(channel["unavailable"]), "is not served") || unknown != "null null null null" {
			t.Errorf("a listed channel is %s", channel)
		}
	}
	// However rows of unknown time are merged, each channel may have held all the time since its reading.
	const held = "SELECT time_bucket('1h', ts) AS hour, duration_where(v > 0) FROM s GROUP BY 1 WITH HISTORY '10 min'"
	rows, _ = labelledRows(t, mustRun(t, asker, held))
	full, _ := labelledRows(t, mustRun(t, s.one, held))
	if len(full) != 1 || !slices.ContainsFunc(rows, func(row labelled) bool { return row.covers(full[0]) }) {
		t.Errorf("%s\ngot %v, which does not hold %v", held, rows, full)
	}
	if output := mustRun(t, asker, "SELECT min(ts) FROM s WITH HISTORY ALL"); !strings.Contains(output, `{"min": [null, "2026-01-01T00:00:00+00:00"]}`) {
		t.Errorf("the first time should have no lower bound: %.200s", output)
	}
	beside := "SELECT (SELECT count(*) FROM s), * FROM (SELECT max(v) FROM s WITH HISTORY ALL) h"
	if output := asker.query(beside); !isUnservedError(output) {
		t.Errorf("%s\n%s", beside, output)
	}
}
