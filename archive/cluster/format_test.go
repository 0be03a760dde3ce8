package cluster_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lacuna/archive"
	"lacuna/archive/cluster/clustertest"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
	"lacuna/internal/sqlerr"
)

// storedCluster is a cluster's logs, the directory of its node "a", and what they hold.
type storedCluster struct {
	Logs     map[network.Log]storedLog
	Database []byte
	Holds    []string
}

type storedLog struct {
	Image   []byte
	ImageAt uint64
	Records [][]byte
}

var storeFormat = flag.Bool("store-format", false, "write the stored clusters that are missing")

// Never replace these files: they stand for the clusters that users have.
func TestStoredClusterOpens(t *testing.T) {
	for name, work := range map[string]func(c *fixture, a, b *node) []string{"cluster1": randomWork, "cluster1-staged": stagedWork} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join("testdata", name+".json.gz")
			if _, err := os.Stat(file); *storeFormat && err != nil {
				storeCluster(t, file, work)
			}
			openStoredCluster(t, file)
		})
	}
}

func openStoredCluster(t *testing.T, file string) {
	c := &fixture{TB: t}
	c.clock.Store(500 * second)
	zipped, err := os.ReadFile(file)
	c.must(err)
	unzipper, err := gzip.NewReader(bytes.NewReader(zipped))
	c.must(err)
	var stored storedCluster
	c.must(json.NewDecoder(unzipper).Decode(&stored))
	for name, log := range stored.Logs {
		for i, record := range append(make([][]byte, log.ImageAt), log.Records...) {
			c.must(c.network.Append(t.Context(), name, uint64(i), record))
		}
		c.must(c.network.PutImage(t.Context(), name, log.ImageAt, func(out io.Writer) error {
			_, err := out.Write(log.Image)
			return err
		}))
	}
	dir := t.TempDir()
	c.must(os.WriteFile(filepath.Join(dir, "archive.db"), stored.Database, 0o600))
	// It was founded before a cluster had to be told how NATS is configured.
	_, err = c.tryOpen(t.TempDir(), replication.Config{Network: &c.network, Unstated: sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "nothing was stated")})
	c.wantCode(err, sqlerr.ObjectNotInPrerequisiteState)
	// No node has yet settled what the logs leave undecided.
	backup := c.restored()
	backedUp := c.describe(c.keep(backup, backup.Snapshot(ctx)))
	c.join("b", t.TempDir()) // first, so that neither has the instance that the stored roster names
	a := c.join("a", dir)
	c.heal()
	holds := c.describe(c.statement(a.Archive, c.begin(a)))
	if len(holds) != len(stored.Holds) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(holds, "\n"), strings.Join(stored.Holds, "\n"))
	}
	for i, line := range holds {
		if !storesTheSame(line, stored.Holds[i]) {
			t.Errorf("got\n%s\nwant\n%s", line, stored.Holds[i])
		}
	}
	c.want(strings.Join(backedUp, "\n"), strings.Join(holds, "\n"))
	c.wantEverywhere(holds)
}

var (
	channelLine = regexp.MustCompile(`^(\w+ \[[^]]*\]) ([^|]*)(\|.*)$`)
	removal     = regexp.MustCompile(`(deleted|retention) \S+ at (\d+(?:\.\d+)?)(?:\.\.|~)(\d+(?:\.\d+)?)`)
)

// storesTheSame compares two lines of a description. Gaps are worked out by each release's
// rules, so only what they show of the store must agree: where readings were removed.
func storesTheSame(got, want string) bool {
	g, w := channelLine.FindStringSubmatch(got), channelLine.FindStringSubmatch(want)
	if g == nil || w == nil {
		return got == want
	}
	return g[1] == w[1] && g[3] == w[3] && removalsMeet(g[2], w[2]) && removalsMeet(w[2], g[2])
}

// removalsMeet reports whether each gap that removed readings left overlaps a like one among others.
func removalsMeet(gaps, others string) bool {
	seconds := func(text string) float64 {
		n, _ := strconv.ParseFloat(text, 64) // the pattern admits only numbers
		return n
	}
	for _, gap := range removal.FindAllStringSubmatch(gaps, -1) {
		if !slices.ContainsFunc(removal.FindAllStringSubmatch(others, -1), func(other []string) bool {
			return gap[1] == other[1] && seconds(gap[2]) <= seconds(other[3]) && seconds(other[2]) <= seconds(gap[3])
		}) {
			return false
		}
	}
	return true
}

// randomWork leaves half in images and half in records.
func randomWork(c *fixture, a, b *node) (holds []string) {
	c.populate(a.Archive, 1, 10)
	c.must(errors.Join(a.Maintain(ctx), b.Maintain(ctx)))
	c.populate(b.Archive, 2, 2)
	return c.describe(c.statement(a.Archive, c.begin(a)))
}

// stagedWork leaves staged records of every fate: kept with and without a verdict, void, and undecided.
func stagedWork(c *fixture, a, b *node) (holds []string) {
	stream, emptied := c.create(a, streamOf(a.NewID(), "s")), c.create(a, streamOf(a.NewID(), "emptied"))
	c.do(a, inserting(stream, c.everywhere(0, 1)...))
	c.do(a, inserting(emptied, c.everywhere(0, 1)...))
	c.must(a.Maintain(ctx))
	c.do(b, incrementing(stream))
	refuseDecisions := func(count int, work func(archive.Txn, archive.Snapshot) error) {
		c.network.Decide(func(log network.Log) clustertest.Fate {
			if log != network.CatalogLog || count == 0 {
				return clustertest.Acknowledged
			}
			count--
			return clustertest.Refused
		})
		c.wantCode(c.try(a, work), sqlerr.DiskFull)
	}
	refuseDecisions(1, inserting(stream, c.everywhere(10, -1)...))
	c.do(a, func(txn archive.Txn, s archive.Snapshot) error {
		return errors.Join(txn.Truncate(emptied), inserting(emptied, c.everywhere(20, 7)...)(txn, s))
	})
	c.do(b, incrementing(stream))
	c.do(b, inserting(stream, reading{c.sensorIn(1), 10, 4}))
	c.wantValues(stream, six(3)+"; 4")
	c.wantValues(emptied, six(7))
	holds = c.describe(c.statement(a.Archive, c.begin(a)))
	refuseDecisions(math.MaxInt, inserting(stream, reading{c.sensorIn(0), 30, -1}, reading{c.sensorIn(3), 30, -1}))
	return holds
}

func storeCluster(t *testing.T, file string, work func(c *fixture, a, b *node) (holds []string)) {
	c := &fixture{TB: t}
	c.clock.Store(500 * second)
	a, b := c.join("a", t.TempDir()), c.join("b", t.TempDir())
	c.give(a, 0, 1, 2)
	c.give(b, 3, 4, 5)
	stored := storedCluster{Logs: map[network.Log]storedLog{}, Holds: work(c, a, b)}
	for name := network.CatalogLog; name < partitions; name++ {
		var log storedLog
		image, at, err := c.network.OpenImage(t.Context(), name)
		c.must(err)
		log.Image, err = io.ReadAll(image)
		for log.ImageAt = at; err == nil; {
			var more [][]byte
			if more, err = c.network.Read(t.Context(), name, at+uint64(len(log.Records))); len(more) == 0 {
				break
			}
			log.Records = append(log.Records, more...)
		}
		c.must(err)
		stored.Logs[name] = log
	}
	c.close(a.Archive)
	var err error
	stored.Database, err = os.ReadFile(filepath.Join(a.dir, "archive.db"))
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	c.must(errors.Join(err, json.NewEncoder(zipper).Encode(stored), zipper.Close()))
	c.must(os.WriteFile(file, zipped.Bytes(), 0o644))
}

func TestNewerLogsAreRefused(t *testing.T) {
	c := &fixture{TB: t}
	c.must(c.network.Append(t.Context(), network.CatalogLog, 0, []byte("\x062:NAME")))
	_, err := c.tryOpen(t.TempDir(), c.network.Config("a", partitions))
	c.wantCode(err, sqlerr.FeatureNotSupported)
}
