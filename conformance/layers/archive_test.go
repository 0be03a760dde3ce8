package layers

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

// archiveLayers are the packages of archive, from the bottom up. Those of archive/internal that are not listed lie under all.
var archiveLayers = []string{"archive", "archive/internal/mvcc", "archive/local", "archive/cluster/network", "archive/cluster/bus", "archive/cluster/rpc",
	"archive/cluster/replication", "archive/cluster/membership", "archive/cluster/reads", "archive/cluster/writes", "archive/cluster"}

func TestArchiveLayers(t *testing.T) {
	seen := map[int]bool{}
	forEachImport(t, func(file, _, imported string) {
		folder := path.Dir(file)
		if strings.HasSuffix(file, "_test.go") || strings.HasSuffix(folder, "test") {
			return
		}
		from, to := slices.Index(archiveLayers, folder), slices.Index(archiveLayers, strings.TrimPrefix(imported, "lacuna/"))
		switch seen[from] = true; {
		case strings.HasPrefix(imported, "github.com/nats-io/") && folder != "archive/cluster/bus":
			t.Errorf("%s imports %s; only the bus may speak to NATS", file, imported)
		case strings.HasPrefix(file, "archive/"):
			if to > from {
				t.Errorf("%s imports %s, which is above it", file, imported)
			}
		case strings.HasPrefix(imported, "lacuna/archive/") && folder != "cmd/lacuna":
			t.Errorf("%s imports %s; only cmd/lacuna may choose an archive", file, imported)
		}
	})
	for i, layer := range archiveLayers {
		if !seen[i] {
			t.Errorf("there is no package %s", layer)
		}
	}
}

func TestLocalArchiveKnowsNothingOfTheCluster(t *testing.T) {
	words := regexp.MustCompile(`(?i)cluster|\bnodes?\b|partition|roster|\bNATS\b`)
	for _, folder := range []string{"local", "internal/mvcc"} {
		files, err := filepath.Glob(filepath.Join(harness.Root(), "archive", folder, "*.go"))
		if err != nil || len(files) == 0 {
			t.Fatalf("archive/%s has no source: %v", folder, err)
		}
		for _, file := range files {
			source, err := os.ReadFile(file)
			if word := words.Find(source); err != nil || word != nil {
				t.Errorf("%s speaks of %q: %v", file, word, err)
			}
		}
	}
}
