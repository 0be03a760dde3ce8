// Package harness runs the real lacuna binary for the black-box suites, and the
// real clients that talk to it.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"lacuna/internal/testshared"
)

// Root returns the repository's top directory.
func Root() string { return testshared.Root() }

// Shared returns the path of a public data file, or skips the test if it is not there.
func Shared(tb testing.TB, name string) string {
	tb.Helper()
	return testshared.Path(tb, name)
}

// Binary returns the path of lacuna, built from the working tree as it is released: with no cgo.
// LACUNA_TEST_BINARY names another to test instead, such as a release.
func Binary(tb testing.TB) string {
	tb.Helper()
	if path := os.Getenv("LACUNA_TEST_BINARY"); path != "" {
		return path
	}
	path, err := build()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// build links into a directory that git ignores and every suite shares. The go
// command does nothing if the binary there is up to date, so a whole run links once.
var build = sync.OnceValues(func() (string, error) {
	if err := noteSources(); err != nil {
		return "", err
	}
	path := filepath.Join(Root(), ".build", "lacuna")
	unlock, err := lock(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	defer unlock()
	command := exec.Command("go", "build", "-o", path, "./cmd/lacuna")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if underRaceDetector() {
		// A race then makes the server exit uncleanly, which fails the test.
		path += "-race"
		command = exec.Command("go", "build", "-race", "-o", path, "./cmd/lacuna")
	}
	command.Dir = Root()
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
})

func underRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// noteSources looks at every source file. go test records that, and so never
// serves a cached pass after the server has changed.
func noteSources() error {
	return filepath.WalkDir(Root(), func(path string, entry os.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != Root() && (entry.Name()[0] == '.' || entry.Name() == "lacuna-data"):
			return filepath.SkipDir
		}
		_, _ = os.Stat(path) // the look is what counts
		return nil
	})
}
