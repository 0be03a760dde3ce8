package queries

import (
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/*.txt") }
