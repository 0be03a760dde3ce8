package answer

import (
	"fmt"
	"strings"
)

// WithLabels returns a plain query over history views, whose columns are c1, c2 and so on, with the three
// columns that ParseLabelled reads. Bounded says which columns have a type that lower_bound takes.
//
// The labels are those of one more view, whose only row is joined to each of the query's.
func WithLabels(query string, bounded []bool) string {
	var entries []string
	for i, hasBounds := range bounded {
		entry := "'c#', CASE WHEN is_missing(c#) THEN '[null, null, null]'::jsonb END"
		if hasBounds {
			// A lost reading whose bounds leave one value is missing, yet exact. NaN is above all numbers.
			entry = `'c#', CASE WHEN is_missing(c#) AND (lower_bound(c#) = upper_bound(c#) AND NOT is_missing(c# IS NULL)) IS NOT TRUE
  THEN jsonb_build_array(lower_bound(c#), nullif(to_jsonb(upper_bound(c#)), '"NaN"'), NULL) END`
		}
		entries = append(entries, strings.ReplaceAll(entry, "#", fmt.Sprint(i+1)))
	}
	return fmt.Sprintf("SELECT q.*, answer_class, nullif(jsonb_strip_nulls(jsonb_build_object(%s)), '{}'), channel_stats FROM (%s) q, (SELECT WITH LATEST) labels",
		strings.Join(entries, ", "), query)
}
