// Package testshared has what the tests of several packages share: a clock for benchmarks, and public data files.
// Those lie outside the repository, in ../shared or in the directory that LACUNA_TEST_SHARED names.
package testshared

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// files has a line for each file: its name, the suites that read it, and its source.
// .ci/data reads it too.
//
//go:embed files.txt
var files string

// Root returns the repository's top directory. Tests start in a folder below it.
var Root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
})

// Path returns the path of a file, or skips the test if the file is not there.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	source, listed := sourceOf(name)
	if !listed {
		tb.Fatalf("%s is not in internal/testshared/files.txt, so .ci/test could not say that it is missing", name)
	}
	// go test's cache watches no file outside the module, but does watch the variables that
	// a test reads. .ci/test sets this one, so that a skip is not served once the file is there.
	_ = os.Getenv("LACUNA_TEST_ABSENT")
	dir := os.Getenv("LACUNA_TEST_SHARED")
	if dir == "" {
		dir = filepath.Join("..", "shared")
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(Root(), dir)
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		tb.Skipf("%s is not there; get it from %s", path, source)
	} else if err != nil {
		tb.Fatal(err)
	}
	return path
}

func sourceOf(name string) (source string, listed bool) {
	for line := range strings.Lines(files) {
		if fields := strings.SplitN(strings.TrimSpace(line), " ", 3); fields[0] == name {
			return fields[2], true
		}
	}
	return "", false
}
