// Package monitor learns how closely streams adhere to constraints. Distances, k and
// the present are all counted in arrivals on one stream. What it learns decides only
// what is kept in memory, never an answer.
package monitor

// Kind is a kind of k-constraint.
type Kind string

const (
	// RIDS is referential integrity: a tuple's one partner has arrived, or arrives within k.
	RIDS Kind = "RIDS"
	// CA is clustered arrival: at most k other tuples lie between two with the same key.
	CA Kind = "CA"
	// OA is ordered arrival: a tuple more than k later has a value at least as great.
	OA Kind = "OA"
)

// Kinds lists the kinds by name.
func Kinds() []string { return []string{string(RIDS), string(CA), string(OA)} }

const (
	// warmUp is the fewest arrivals that k is learned from.
	warmUp   = 64
	minEpoch = 256
	// MaxK keeps distances within 31 bits.
	MaxK = 1 << 28
)

// Constraint is one constraint and its k.
//
// k rises at once to a quarter above the longest distance seen. It falls at the end of an
// epoch of 4k arrivals, by half at most, to a quarter above the longest of the last two epochs.
type Constraint struct {
	Kind                  Kind
	K                     int64
	Evictions, Violations int64

	observed       bool
	peak, lastPeak int64
	epochStart     int64
	// doubleAt is when k may double again: the tuples evicted before it last did still cause violations.
	doubleAt int64
}

func withMargin(distance int64) int64 { return min(distance+distance/4, MaxK) }

// Observe takes a measured distance.
func (c *Constraint) Observe(distance int64) {
	c.observed = true
	if distance > c.peak {
		c.peak, c.K = distance, max(c.K, withMargin(distance))
	}
}

// Violate takes tuples that came too late to find their partners, by an unknown distance.
func (c *Constraint) Violate(tuples, now int64) {
	if c.Violations += tuples; now >= c.doubleAt {
		c.doubleAt = now + c.K
		c.Observe(2*c.K + 1)
	}
}

// Tick ends the epoch if it is due.
func (c *Constraint) Tick(now int64) {
	if now-c.epochStart >= max(4*c.K, minEpoch) {
		c.K = max(withMargin(max(c.peak, c.lastPeak)), c.K/2)
		c.peak, c.lastPeak, c.epochStart = 0, c.peak, now
	}
}

// Holds reports whether k is small beside the arrivals that it was learned from.
func (c *Constraint) Holds(arrivals int64) bool {
	return c.observed && c.K < MaxK && arrivals >= max(2*c.K, warmUp)
}
