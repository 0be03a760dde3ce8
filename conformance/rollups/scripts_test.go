// Package rollups checks that roll-ups keep their doubt: as readings come late and are discarded, across crashes, and in a cluster.
package rollups

import (
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/*.txt") }
