package queries

import (
	"testing"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/*.txt") }

// TestOperatorsScriptHoldsOnPostgreSQL keeps the script's expected output honest.
func TestOperatorsScriptHoldsOnPostgreSQL(t *testing.T) {
	harness.Script(t, testpg.New(t, testpg.Options{}).URL(), "testdata/operators.txt")
}
