// Package layers holds the repository to its architecture.
package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

// below lists what each top-level folder may import besides itself and internal.
var below = map[string][]string{
	"cmd":      {"server", "ingest", "kmon", "sqlplan", "archive"},
	"server":   {"ingest", "kmon", "sqlplan", "archive"},
	"ingest":   {"sqlplan"},
	"kmon":     {"sqlplan", "nullsem", "archive"},
	"sqlplan":  {"nullsem", "archive"},
	"nullsem":  {},
	"archive":  {},
	"internal": {},
	// The suites see the product only through its sockets and its command line.
	"conformance": {},
}

func TestImportsPointDown(t *testing.T) {
	sqliteImports := 0
	forEachImport(t, func(file, packageName, imported string) {
		folder, _, _ := strings.Cut(file, "/")
		allowed, known := below[folder]
		if !known {
			t.Fatalf("%s: the folder %s has no place among the layers", file, folder)
		}
		if strings.Contains(imported, "sqlite") {
			if sqliteImports++; folder != "archive" {
				t.Errorf("%s imports %s; only archive may use SQLite", file, imported)
			}
		}
		// An external test package stands above the one that it tests.
		external := strings.HasSuffix(packageName, "_test") && folder != "conformance"
		// Alerts are played in simulated time, which only an engine in the test's own process can keep.
		external = external || file == "conformance/devices/engine_test.go"
		if path, ours := strings.CutPrefix(imported, "lacuna/"); ours && !external {
			if target, _, _ := strings.Cut(path, "/"); target != folder && target != "internal" && !slices.Contains(allowed, target) {
				t.Errorf("%s imports %s, which is not below %s", file, imported, folder)
			}
		}
		if strings.Contains(imported, "nats-io/nats-server") {
			t.Errorf("%s imports %s, which runs only as a process of its own", file, imported)
		}
		if imported == "C" {
			t.Errorf("%s uses cgo", file)
		}
	})
	if sqliteImports == 0 {
		t.Error("no file imports SQLite, so this test is not seeing the source")
	}
}

// forEachImport covers test files, and files for every platform.
func forEachImport(t *testing.T, visit func(file, packageName, imported string)) {
	root := harness.Root()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || entry.IsDir() {
			return err
		}
		source, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range source.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			if err != nil {
				return err
			}
			visit(filepath.ToSlash(path[len(root)+1:]), source.Name.Name, imported)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
