package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	labelledColumn = "Lacuna WITH HISTORY"
	aware          = " gap-aware"
)

var columns = []string{labelledColumn, "Lacuna", "PostgreSQL", "PostgreSQL" + aware, "DuckDB", "DuckDB" + aware, "Other", "Other" + aware}

type named struct {
	name  string
	value float64
}

// report is the medians of one run.
type report struct {
	readings, peakMemory int64
	works                []string
	times                map[[2]string]time.Duration
	sizes                []named
}

func (r *report) add(work, column string, took time.Duration) {
	if r.times == nil {
		r.times = map[[2]string]time.Duration{}
	}
	if !slices.Contains(r.works, work) {
		r.works = append(r.works, work)
	}
	r.times[[2]string{work, column}] = took
}

// target says that ours should be at least so many times as fast as theirs.
type target struct {
	work, ours, theirs string
	times              float64
}

var targets = []target{
	{"load", "Lacuna", "PostgreSQL", 6},
	{"alarm", labelledColumn, "PostgreSQL" + aware, 20}, {"alarm", labelledColumn, "DuckDB" + aware, 1},
	{"all-clear", labelledColumn, "PostgreSQL" + aware, 20}, {"all-clear", labelledColumn, "DuckDB" + aware, 1},
	{"rollup", labelledColumn, "PostgreSQL", 10}, {"rollup", labelledColumn, "DuckDB", 1}, {"rollup", labelledColumn, "Lacuna", 1 / 1.5},
	{"scan", labelledColumn, "PostgreSQL", 3}, {"scan", labelledColumn, "Lacuna", 1 / 1.5},
	{"join", labelledColumn, "PostgreSQL", 3},
	{"panel", labelledColumn, "PostgreSQL", 1}, {"latest", labelledColumn, "PostgreSQL", 1},
	{"insert", "Lacuna", "PostgreSQL", 1},
}

func (r *report) usedColumns() []string {
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
		return !slices.ContainsFunc(r.works, func(work string) bool { return r.times[[2]string{work, column}] > 0 })
	})
}

func (r *report) markdown() string {
	var text strings.Builder
	used := r.usedColumns()
	fmt.Fprintf(&text, "%d readings; medians in milliseconds\n\n| work | %s |\n|---%s|\n", r.readings, strings.Join(used, " | "), strings.Repeat("|--:", len(used)))
	for _, work := range r.works {
		text.WriteString("| " + work)
		for _, column := range used {
			text.WriteString(" | " + milliseconds(r.times[[2]string{work, column}]))
		}
		text.WriteString(" |\n")
	}
	text.WriteString("\n| work | against | times as fast | target | |\n|---|---|--:|--:|---|\n")
	for _, goal := range targets {
		if ours, theirs := r.times[[2]string{goal.work, goal.ours}], r.times[[2]string{goal.work, goal.theirs}]; ours > 0 && theirs > 0 {
			ratio, verdict := float64(theirs)/float64(ours), "met"
			if ratio < goal.times {
				verdict = "**missed**"
			}
			fmt.Fprintf(&text, "| %s | %s | %.3g | %.2g | %s |\n", goal.work, strings.Replace(goal.theirs, "Lacuna", "Lacuna plain", 1), ratio, goal.times, verdict)
		}
	}
	text.WriteString("\nBytes a reading:")
	for _, size := range r.sizes {
		fmt.Fprintf(&text, " %s %.3g;", size.name, size.value)
	}
	fmt.Fprintf(&text, " Lacuna's peak memory over the load and the queries: %d MB\n", r.peakMemory>>20)
	return text.String()
}

func milliseconds(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case d == 0:
		return ""
	case ms >= 100:
		return fmt.Sprintf("%.0f", ms)
	default:
		return fmt.Sprintf("%.3g", ms)
	}
}

// plot draws each median as a bar on a logarithmic scale.
func (r *report) plot() string {
	const left, decade, bar, top = 90, 90, 11, 60
	colours := []string{"#0b5394", "#6fa8dc", "#f6b26b", "#b45f06", "#93c47d", "#38761d", "#bbbbbb", "#666666"}
	x := func(d time.Duration) float64 { return left + decade*max(0, math.Log10(d.Seconds()*1e5)) }
	var body strings.Builder
	for i, column := range r.usedColumns() {
		fmt.Fprintf(&body, `<rect x="%d" y="%d" width="10" height="10" fill="%s"/><text x="%d" y="%d">%s</text>`+"\n",
			left+i/2*200, 10+i%2*16, colours[slices.Index(columns, column)], left+i/2*200+14, 19+i%2*16, column)
	}
	y := top
	for _, work := range r.works {
		if strings.Contains(work, " during ") {
			continue
		}
		fmt.Fprintf(&body, `<text x="8" y="%d" font-weight="bold">%s</text>`+"\n", y+bar, work)
		for i, column := range columns {
			if took := r.times[[2]string{work, column}]; took > 0 {
				fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.0f" height="%d" fill="%s"/><text x="%.0f" y="%d" font-size="10">%s ms</text>`+"\n",
					left, y, x(took)-left, bar-1, colours[i], x(took)+4, y+bar-2, milliseconds(took))
				y += bar
			}
		}
		y += bar
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="780" height="%d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
%s<text x="%d" y="%d">Median time on a logarithmic scale, from 0.01 ms. Shorter is better.</text>
</svg>
`, y+20, body.String(), left, y+8)
}
