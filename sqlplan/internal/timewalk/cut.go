package timewalk

import (
	"cmp"
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Clock returns the values of a plan's Clocks on a channel, or nil unless they are the same throughout [from, to].
type Clock func(key []types.Value, from, to int64) ([]types.Value, error)

// cut is a time in which the clocks keep their values, up to and with last.
type cut struct {
	last   int64
	values []types.Value
}

// Bounds that round outward leave slivers at an edge. Any more than this, and the clocks never stop.
const (
	shortestCut = 1000
	mostSlivers = 4096
	mostCached  = 1 << 16
)

// cutter finds where the clocks change, by a search over their bounds. So it needs to know no function.
type cutter struct {
	clock   Clock
	stopped func() error
	// cache is by first instant. Channels share it, unless the clocks use their keys.
	cache map[int64]cut
	// length is that of the last cut found, since buckets tend to be alike.
	length int64
}

// at returns a cut that begins at an instant. It looks no further than limit.
func (c *cutter) at(key []types.Value, from, limit int64) (cut, error) {
	found, cached := c.cache[from]
	if cached {
		return found, nil
	}
	// So many instants are known to be alike, and so many are not.
	good, bad := int64(0), limit-from+2
	for guesses := []int64{c.length, c.length + 1, bad - 1, 1, 2}; bad-good > 1; {
		length := good + (bad-good)/2
		if len(guesses) > 0 {
			if length, guesses = guesses[0], guesses[1:]; length <= good || length >= bad {
				continue
			}
		}
		switch values, err := c.clock(key, from, from+length-1); {
		case err != nil && length == 1:
			return found, err
		case err != nil || values == nil:
			bad = length
		default:
			good, found = length, cut{last: from + length - 1, values: values}
		}
	}
	if good == 0 {
		return found, sqlerr.Unsupported("an aggregate over time whose times depend on missing readings").
			WithHint("Work out those times in a query of their own.")
	}
	if good >= shortestCut {
		c.length = good
	}
	if len(c.cache) < mostCached {
		c.cache[from] = found
	}
	return found, nil
}

// each passes on the longest cuts of [from, last], in order.
func (c *cutter) each(key []types.Value, from, last int64, use func(from int64, c cut) error) error {
	var held cut
	start := from
	for slivers := 0; from <= last; {
		next, err := c.at(key, from, last)
		if err = cmp.Or(c.stopped(), err); err != nil {
			return err
		}
		if slivers++; next.last-from >= shortestCut-1 {
			slivers = 0
		} else if slivers > mostSlivers {
			return sqlerr.Unsupported("an aggregate over time with an expression that changes at every instant").
				WithHint("Its time column stands for each instant for which a value holds. Compare it with a time, or group by time_bucket, date_trunc or extract.")
		}
		if held.values != nil && !slices.EqualFunc(held.values, next.values, sameValue) {
			if err := use(start, held); err != nil {
				return err
			}
			start = from
		}
		held, from = next, next.last+1
	}
	if held.values == nil {
		return nil
	}
	return use(start, held)
}

func sameValue(a, b types.Value) bool { return types.Compare(a, b) == 0 }
