// Package overtime tests the aggregates over time and episodes: by small cases, against hand-written
// SQL on PostgreSQL, and by the rule that buckets add up.
package overtime

import (
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/*.txt") }

func TestScriptsOnACluster(t *testing.T) { harness.ScriptsOnCluster(t, "testdata/*.txt") }
