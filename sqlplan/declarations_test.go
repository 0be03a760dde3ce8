package sqlplan_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"lacuna/sqlplan"
)

// The readings span many runs, some sealed and some late, so that breaks fall inside runs, between
// them and at the edges of days. What should be believed is worked out from the readings alone.
func TestADeclarationIsDroppedJustWithinADayOfABreak(t *testing.T) {
	const slots, day = 6000, 288
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 10))
		client := newFixture(t, sqlplan.Options{}).client("")
		client.query(`CREATE STREAM s (ts timestamptz PRIMARY KEY, rate float8, rising numeric)
			WITH (period = '5 min', rate.max_change = '1 per 5 min', rising.nondecreasing = true, rising.unknown_when = 'rising < 0')`)
		var lost []int
		var jumps, falls [][2]int
		var rows [2][]string
		rate, rising, lastRate, lastRising := 0, 1000, 0, 0
		for slot := range slots {
			rate, rising = rate+random.IntN(3)-1, rising+random.IntN(2)
			if random.IntN(50) == 0 && slot > 0 && slot < slots-1 {
				lost = append(lost, slot)
				continue
			}
			values := []string{"'NaN'", "-1"}
			if random.IntN(20) > 0 || slot == 0 || slot == slots-1 {
				if slot > 0 && random.IntN(1200) == 0 {
					rate, jumps = rate+100, append(jumps, [2]int{lastRate, slot})
				}
				values[0], lastRate = fmt.Sprint(rate), slot
			}
			if random.IntN(20) > 0 || slot == 0 || slot == slots-1 {
				if slot > 0 && random.IntN(1200) == 0 {
					rising, falls = rising-100, append(falls, [2]int{lastRising, slot})
				}
				values[1], lastRising = fmt.Sprint(rising), slot
			}
			late := min(1, random.IntN(30)) ^ 1
			rows[late] = append(rows[late], fmt.Sprintf("(to_timestamp(1700000100 + %d), %s, %s)", slot*300, values[0], values[1]))
		}
		for _, part := range rows {
			client.query("CHECKPOINT; INSERT INTO s VALUES " + strings.Join(part, ", "))
			// The runs remember what this query finds, which the late readings must undo.
			client.query("SELECT max(rate), max(rising) FROM s WITH HISTORY ALL ENDING '2024-01-01Z'")
		}
		got := client.query(fmt.Sprintf(`SELECT (extract(epoch FROM ts)::int - 1700000100) / 300 AS slot, rate, rising FROM (
			SELECT ts, upper_bound(rate) < 'infinity' AS rate, upper_bound(rising) < 'infinity' AS rising FROM s
			WITH HISTORY ALL ENDING to_timestamp(1700000100 + %d)) h`, (slots-1)*300))
		checked := map[bool]int{}
		for _, slot := range lost {
			_, row, _ := strings.Cut(got, fmt.Sprintf("\n%d|", slot))
			for i, breaks := range [][][2]int{jumps, falls} {
				distance := math.MaxInt
				for _, at := range breaks {
					distance = min(distance, max(at[0]-slot, slot-at[1]))
				}
				// A gap reaches as far as the unknowns beside it, which are never many.
				if distance > day && distance <= day+6 {
					continue
				}
				if checked[distance > day]++; len(row) < 3 || (row[2*i] == 't') != (distance > day) {
					t.Fatalf("seed %d: measure %d of slot %d, %d slots from a break, has bounds: %.3s", seed, i, slot, distance, row)
				}
			}
		}
		if checked[true] == 0 || checked[false] == 0 {
			t.Errorf("seed %d has gaps of one kind alone: %v", seed, checked)
		}
	}
}
