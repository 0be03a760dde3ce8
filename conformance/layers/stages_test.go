package layers

import (
	"path"
	"slices"
	"strings"
	"testing"
)

// stages are the packages of sqlplan/internal that a query passes, in order. Those that threeval uses come before it.
var stages = []string{"parse", "bind", "optimize", "witness", "history", "physical", "exec", "streamview", "labeljson", "threeval", "distribute", "explain"}

func TestNoStageOfAQueryImportsALaterOne(t *testing.T) {
	const folder = "sqlplan/internal/"
	firstToRun, seen := slices.Index(stages, "exec"), map[int]bool{}
	forEachImport(t, func(file, _, imported string) {
		from := slices.Index(stages, strings.TrimPrefix(path.Dir(file), folder))
		if from < 0 || strings.HasSuffix(file, "_test.go") {
			return
		}
		seen[from] = true
		if slices.Index(stages, strings.TrimPrefix(imported, "lacuna/"+folder)) > from {
			t.Errorf("%s imports %s, which is a later stage", file, imported)
		}
		if from < firstToRun && strings.HasPrefix(imported, "lacuna/archive") {
			t.Errorf("%s imports %s, though it only plans", file, imported)
		}
	})
	if len(seen) != len(stages) {
		t.Errorf("found %d of the stages %v", len(seen), stages)
	}
}

func TestNullsemKnowsNeitherSQLNorIO(t *testing.T) {
	forbidden := []string{"lacuna/internal/ast", "lacuna/internal/plan", "lacuna/internal/catalog", "lacuna/internal/eval", "io", "os", "net"}
	forEachImport(t, func(file, _, imported string) {
		if strings.HasPrefix(file, "nullsem/") && slices.Contains(forbidden, imported) {
			t.Errorf("%s imports %s, though it only reasons about values", file, imported)
		}
	})
}
