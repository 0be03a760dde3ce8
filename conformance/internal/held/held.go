// Package held answers questions about time over one channel's true readings, straight from the
// definitions in the manual. It is the oracle of the suites, and shares nothing with the product.
package held

import (
	"math"
	"slices"
)

// Never is later than every time. Times are in microseconds.
const Never = math.MaxInt64 / 2

// Reading is one that was taken.
type Reading struct {
	// Lapses is the first instant from At on at which nothing is expected, or Never.
	At, Lapses int64
	Value      float64
	// Null is whether it has no value, and LeftOut whether it fails the query's WHERE.
	Null, LeftOut bool
	// Arrived is whether the server knows its value.
	Arrived bool
}

func (r Reading) counts() bool { return !r.Null && !r.LeftOut }

// Readings are a channel's, in order.
type Readings []Reading

// piece is a time in which one reading holds.
type piece struct {
	from, until int64
	Reading
	// toward is the reading that a line from it runs to, which is itself if there is none.
	toward Reading
}

func (p piece) seconds() float64 { return float64(p.until-p.from) / 1e6 }

func (rs Readings) pieces(from, until int64) (pieces []piece) {
	for i, r := range rs {
		p := piece{from: max(from, r.At), until: min(until, r.Lapses), Reading: r, toward: r}
		if i+1 < len(rs) {
			if p.until = min(p.until, rs[i+1].At); rs[i+1].counts() && rs[i+1].At <= r.Lapses {
				p.toward = rs[i+1]
			}
		}
		if p.from < p.until {
			pieces = append(pieces, p)
		}
	}
	return pieces
}

// runs returns the unbroken times in which the value was above a limit, each with its peak for a value.
func (rs Readings) runs(from, until int64, limit float64) (runs []piece) {
	for _, p := range rs.pieces(from, until) {
		switch last := len(runs) - 1; {
		case !p.counts() || p.Value <= limit:
		case last >= 0 && runs[last].until == p.from:
			runs[last].until, runs[last].Value = p.until, max(runs[last].Value, p.Value)
		default:
			runs = append(runs, p)
		}
	}
	return runs
}

// area returns the area in value times seconds, and the seconds that have a value.
func (rs Readings) area(from, until int64, linear bool) (area, seconds float64) {
	for _, p := range rs.pieces(from, until) {
		if !p.counts() {
			continue
		}
		mean := p.Value
		if linear && p.toward.At > p.At {
			mean += (p.toward.Value - p.Value) * float64(p.from-p.At+p.until-p.At) / 2 / float64(p.toward.At-p.At)
		}
		area, seconds = area+mean*p.seconds(), seconds+p.seconds()
	}
	return area, seconds
}

func (rs Readings) valued() Readings {
	return slices.DeleteFunc(slices.Clone(rs), func(r Reading) bool { return !r.counts() })
}

// covered returns the seconds between the first value and the last.
func (rs Readings) covered(from, until int64) float64 {
	if rs = rs.valued(); len(rs) == 0 {
		return 0
	}
	return float64(max(0, min(until, rs[len(rs)-1].At)-max(from, rs[0].At))) / 1e6
}

// change adds up the jumps after one instant and up to another.
func (rs Readings) change(from, until int64) (change float64) {
	rs = rs.valued()
	for i := 1; i < len(rs); i++ {
		if from < rs[i].At && rs[i].At <= until {
			change += rs[i].Value - rs[i-1].Value
		}
	}
	return change
}

// gain returns the least and the most that a counter may have gained, whichever of its suspect readings are false.
func (rs Readings) gain(from, until int64) (least, most float64) {
	rs = rs.valued()
	var arrived, suspects []int
	for i, r := range rs {
		if r.Arrived {
			arrived = append(arrived, i)
		}
	}
	for n := 1; n < len(arrived); n++ {
		if before := rs[arrived[n-1]].Value; rs[arrived[n]].Value < before && (n+1 == len(arrived) || rs[arrived[n+1]].Value >= before) {
			suspects = append(suspects, arrived[n])
		}
	}
	least = math.Inf(1)
	for choice := range 1 << len(suspects) {
		kept := slices.Clone(rs)
		for bit, i := range slices.Backward(suspects) {
			if choice>>bit&1 == 1 {
				kept = slices.Delete(kept, i, i+1)
			}
		}
		low, high := kept.steps(from, until)
		least, most = min(least, low), max(most, high)
	}
	return least, most
}

// steps adds up what the steps inside a time surely gained, and what those that reach into it may have.
func (rs Readings) steps(from, until int64) (least, most float64) {
	for i := 1; i < len(rs); i++ {
		before, after := rs[i-1], rs[i]
		low, high := after.Value-before.Value, after.Value-before.Value
		if low < 0 {
			low, high = max(0, after.Value), math.Inf(1)
		}
		if from <= before.At && after.At <= until {
			least += low
		}
		if max(from, before.At) < min(until, after.At) {
			most += high
		}
	}
	return least, most
}
