package archive_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/archive/archivetest"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

const (
	partitions = 6
	second     = int64(time.Second / time.Microsecond)
)

// The columns of the streams here.
const (
	sensorColumn = iota
	tsColumn
	counterColumn
	valueColumn
)

// cluster is archives in real directories, on a network in memory and with a clock that the test sets.
type cluster struct {
	testing.TB
	network   archivetest.Network
	clock     atomic.Int64
	headBytes int64
	nodes     []*node
}

type node struct {
	*archive.Archive
	name, instance, dir string
}

// newCluster starts three nodes, of which node i owns partitions i and i+3.
func newCluster(t testing.TB, headBytes int64) *cluster {
	c := &cluster{TB: t, headBytes: headBytes}
	for i, name := range []string{"a", "b", "c"} {
		c.give(c.join(name, t.TempDir()), i, i+3)
	}
	return c
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatalf("%v (%s: %s)", err, sqlerr.From(err).Code, sqlerr.From(err).Detail)
	}
}

func (c *cluster) wantCode(err error, code sqlerr.Code) {
	c.Helper()
	if !sqlerr.Is(err, code) {
		c.Fatalf("got error %v, want %s", err, code)
	}
}

func (c *cluster) want(got, want string) {
	c.Helper()
	if got != want {
		c.Fatalf("\n got: %s\nwant: %s", got, want)
	}
}

// tryOpen opens a node, or with no membership a single server.
func (c *cluster) tryOpen(dir string, membership *archive.Membership) (*archive.Archive, error) {
	a, err := archive.Open(dir, archive.Options{
		Membership: membership, HeadBytes: c.headBytes,
		Now: func() time.Time { return time.UnixMicro(c.clock.Load()) },
		Match: func(_ *catalog.Relation, condition string, key []types.Value) (bool, error) {
			return (key[0].Int()%2 == 0) == (condition == "even"), nil
		},
	})
	if err != nil {
		return nil, err
	}
	if c.Cleanup(func() { c.must(a.Close()) }); membership != nil {
		c.network.Serve(membership.Instance, a.Serve)
	}
	return a, nil
}

func (c *cluster) open(dir string, membership *archive.Membership) *archive.Archive {
	c.Helper()
	a, err := c.tryOpen(dir, membership)
	c.must(err)
	return a
}

func (c *cluster) join(name, dir string) *node {
	c.Helper()
	n := &node{name: name, dir: dir}
	c.start(n)
	c.nodes = append(c.nodes, n)
	return n
}

func (c *cluster) start(n *node) {
	c.Helper()
	membership := c.network.Membership(n.name, partitions)
	n.Archive, n.instance = c.open(n.dir, membership), membership.Instance
}

func (c *cluster) crash(n *node) {
	c.Helper()
	c.network.Serve(n.instance, nil)
	c.must(n.Crash())
}

func (c *cluster) give(n *node, partitions ...int) {
	c.Helper()
	c.must(archivetest.Assign(c.Context(), n.Archive, n.name, partitions...))
}

// heal has each owner claim what it does not serve, as a node's supervisor would.
func (c *cluster) heal() {
	c.Helper()
	for _, n := range c.nodes {
		c.must(n.Sync(c.Context()))
		for partition, owner := range n.Roster().Owners {
			if owner.Node == n.name && !n.Holding(partition).Serving {
				c.must(n.Claim(c.Context(), partition))
			}
		}
	}
}

// restored returns a single server that has a backup of the cluster.
func (c *cluster) restored() *archive.Archive {
	c.Helper()
	file, dir := filepath.Join(c.TempDir(), "backup"), c.TempDir()
	c.must(archive.BackupCluster(c.Context(), &c.network, file))
	c.must(archive.Restore(c.Context(), file, dir))
	return c.open(dir, nil)
}

// statement begins one, in a transaction.
func (c *cluster) statement(a *archive.Archive, txn archive.Txn) archive.Snapshot {
	c.Helper()
	c.must(a.Sync(c.Context()))
	return txn.Snapshot()
}

// try runs a transaction of one statement.
func (c *cluster) try(a *archive.Archive, body func(archive.Txn, archive.Snapshot) error) error {
	txn := a.Begin()
	defer txn.Rollback()
	if err := a.Sync(c.Context()); err != nil {
		return err
	}
	if err := body(txn, txn.Snapshot()); err != nil {
		return err
	}
	return txn.Commit()
}

func (c *cluster) do(a *archive.Archive, body func(archive.Txn, archive.Snapshot) error) {
	c.Helper()
	c.must(c.try(a, body))
}

// streamOf declares (sensor, ts, counter, value) with a period of 10 seconds.
func streamOf(id catalog.ID, name string) *catalog.Relation {
	return &catalog.Relation{ID: id, Schema: "public", Name: name, Kind: catalog.KindStream,
		Stream: &catalog.Stream{Key: []int{sensorColumn}, Keyed: true, Time: tsColumn, Sequence: -1, RepeatWindow: time.Minute, Period: 10 * time.Second},
		Columns: []catalog.Column{
			{Name: "sensor", Type: types.Int4}, {Name: "ts", Type: types.TimestampTZ}, {Name: "counter", Type: types.Int8}, {Name: "value", Type: types.Int8},
		}}
}

func sequenceOf(id catalog.ID) *catalog.Relation {
	return &catalog.Relation{ID: id, Schema: "public", Name: "n", Kind: catalog.KindSequence, Counter: &catalog.Counter{Start: 1, Increment: 1, Max: 1 << 40}}
}

func (c *cluster) create(a *archive.Archive, relation *catalog.Relation) *catalog.Relation {
	c.Helper()
	c.do(a, func(txn archive.Txn, _ archive.Snapshot) error { return txn.CreateRelation(relation) })
	return relation
}

// reading is a sensor, a time in seconds and a value.
type reading [3]int64

func readings(stream *catalog.Relation, rows ...reading) *vector.Batch {
	batch := archive.EmptyBatch(stream)
	for _, r := range rows {
		row := make([]types.Value, len(stream.Columns))
		row[sensorColumn], row[tsColumn], row[counterColumn], row[valueColumn] = types.NewInt(r[0]), types.NewInt(r[1]*second), types.NewInt(0), types.NewInt(r[2])
		batch.AppendRow(row)
	}
	return batch
}

func inserting(stream *catalog.Relation, rows ...reading) func(archive.Txn, archive.Snapshot) error {
	return func(txn archive.Txn, s archive.Snapshot) error {
		current := s.RelationByID(stream.ID)
		_, err := txn.Insert(current, readings(current, rows...), archive.WriteOptions{})
		return err
	}
}

func altering(relation *catalog.Relation, change func(*catalog.Relation)) func(archive.Txn, archive.Snapshot) error {
	return func(txn archive.Txn, s archive.Snapshot) error {
		return txn.AlterRelation(archive.Altered(s.RelationByID(relation.ID), change))
	}
}

// sensorIn returns a sensor whose channel lies in a partition.
func (c *cluster) sensorIn(partition int) (sensor int64) {
	for c.nodes[0].PartitionOf(0, []types.Value{types.NewInt(sensor)}) != partition {
		sensor++
	}
	return sensor
}

func sortedRows(batch *vector.Batch) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(archive.FormatRows(batch), "; ")), "; ")
}

// wantValues reads a stream's values through every node.
func (c *cluster) wantValues(stream *catalog.Relation, want string) {
	c.Helper()
	for _, n := range c.nodes {
		rows, err := archive.ScanAll(c.statement(n.Archive, n.Begin()), stream, valueColumn)
		c.must(err)
		c.want(sortedRows(rows), want)
	}
}

// describe lists all that a snapshot holds, a line for each relation and each channel.
func (c *cluster) describe(s archive.Snapshot) []string {
	c.Helper()
	lines := []string{fmt.Sprint(s.Entries("user/"))}
	for _, relation := range s.Relations() {
		if relation.Kind == catalog.KindSequence {
			value, called := s.LastValue(relation)
			lines = append(lines, fmt.Sprint(relation.Name, value, called))
			continue
		}
		var visible []int
		for i, column := range relation.Columns {
			if !column.Dropped {
				visible = append(visible, i)
			}
		}
		rows, err := archive.ScanAll(s, relation, visible...)
		c.must(err)
		count, err := s.Count(relation)
		c.must(err)
		lines = append(lines, fmt.Sprintf("%s %v, %d checks, %d indexes, %d rows: %s", relation.Name, visible, len(relation.Checks), len(relation.Indexes), count, sortedRows(rows)))
		for _, channel := range s.Channels(relation) {
			if text := c.describeChannel(s, relation, channel.ID); text != "" {
				lines = append(lines, fmt.Sprint(relation.Name, " ", channel.Key, " ", text))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// describeChannel returns "" for a channel that has only a key, as a write that failed may leave.
func (c *cluster) describeChannel(s archive.Snapshot, stream *catalog.Relation, channel archive.ChannelID) string {
	c.Helper()
	gaps, err := s.Gaps(stream, channel, 0, 5000*second)
	c.must(err)
	summary, err := s.Summarize(stream, channel, catalog.Always, catalog.Forever, []int{valueColumn})
	c.must(err)
	if len(gaps) == 0 && summary.Received == 0 {
		return ""
	}
	last, err := s.LastReadings(stream, channel, catalog.Forever, 2, []int{tsColumn})
	c.must(err)
	known, found, err := s.KnownAfter(stream, channel, tsColumn, 300*second)
	c.must(err)
	values := summary.Columns[0]
	return fmt.Sprint(archive.FormatGaps(gaps), " | ", summary.Received, summary.First, summary.Last, values.Nulls, values.Min, values.Max, values.Sum,
		" | ", archive.FormatRows(last), " | ", known, found)
}

func (c *cluster) wantSame(what string, got archive.Snapshot, want []string) {
	c.Helper()
	lines := c.describe(got)
	only := func(these, others []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) }), "\n")
	}
	if !slices.Equal(lines, want) {
		c.Fatalf("%s has\n%s\nin place of\n%s", what, only(lines, want), only(want, lines))
	}
}

// wantEverywhere compares every node, and a backup, with a description.
func (c *cluster) wantEverywhere(want []string) {
	c.Helper()
	for _, n := range c.nodes {
		c.wantSame("node "+n.name, c.statement(n.Archive, n.Begin()), want)
	}
	backup := c.restored()
	c.wantSame("a backup", backup.Snapshot(), want)
	c.must(backup.Close())
}
