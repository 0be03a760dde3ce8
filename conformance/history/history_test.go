// Package history checks history queries through real psql, against answers worked out beforehand.
package history

import (
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/*.txt") }
