package threeval

import (
	"math"

	"lacuna/internal/sqlerr"
	"lacuna/nullsem"
)

// A statement that shows no label must not keep a row on a condition that may be false. The call
// must_label around such a condition blames it like a channel, so that the blame reaches just the
// rows of the result that depend on it: a later join or filter may still drop the row.

// guard is that channel. It comes first in a blame, and is never cut from one.
type guard struct{}

func (guard) Ordinal() int64              { return math.MinInt64 }
func (guard) Coverage() float64           { return math.Inf(-1) }
func (guard) Compare(nullsem.Channel) int { return 0 }

var unlabelled = nullsem.Blame{{Channel: guard{}}}

func withoutGuard(blame nullsem.Blame) (_ nullsem.Blame, had bool) {
	if len(blame) > 0 && blame[0].Channel == (guard{}) {
		return blame[1:], true
	}
	return blame, false
}

func errUnlabelled() error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "missing readings leave it open whether a row meets this query's condition, and the query shows no label").
		WithDetail("Leaving the row out could clear an alarm, and listing it would pass it off as certain.").
		WithHint("Add answer_class to the select list. For an aggregate's condition or a subquery, select lower_bound(x) and upper_bound(x), " +
			"or end the query with WITH HISTORY. To go by the readings that arrived, test estimate(x).")
}
