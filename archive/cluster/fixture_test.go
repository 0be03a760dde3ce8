package cluster_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/archive/cluster"
	"lacuna/archive/cluster/clustertest"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/internal/archivetest"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

const (
	partitions = 6
	second     = int64(time.Second / time.Microsecond)
)

var ctx = context.Background()

// The columns of the streams here.
const (
	sensorColumn = iota
	tsColumn
	counterColumn
	valueColumn
)

// fixture is archives in real directories, on a network in memory and with a clock that the test sets.
type fixture struct {
	testing.TB
	network   clustertest.Network
	clock     atomic.Int64
	headBytes int64
	nodes     []*node
	opened    sync.Map
}

type node struct {
	*cluster.Archive
	name, instance, dir string
}

// newCluster starts three nodes, of which node i owns partitions i and i+3.
func newCluster(t testing.TB, headBytes int64) *fixture {
	c := &fixture{TB: t, headBytes: headBytes}
	for i, name := range []string{"a", "b", "c"} {
		c.give(c.join(name, t.TempDir()), i, i+3)
	}
	return c
}

func (c *fixture) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatalf("%v (%s: %s)", err, sqlerr.From(err).Code, sqlerr.From(err).Detail)
	}
}

func (c *fixture) wantCode(err error, code sqlerr.Code) {
	c.Helper()
	if !sqlerr.Is(err, code) {
		c.Fatalf("got error %v, want %s", err, code)
	}
}

func (c *fixture) want(got, want string) {
	c.Helper()
	if got != want {
		c.Fatalf("\n got: %s\nwant: %s", got, want)
	}
}

func (c *fixture) options() local.Options {
	return local.Options{HeadBytes: c.headBytes, Now: func() time.Time { return time.UnixMicro(c.clock.Load()) }, Compile: archivetest.Parity}
}

func (c *fixture) tryOpen(dir string, config replication.Config) (*cluster.Archive, error) {
	a, err := cluster.Open(dir, c.options(), config)
	if err == nil {
		c.Cleanup(func() { c.close(a) })
		c.network.Serve(config.Instance, a.Handler(nil).Serve)
	}
	return a, err
}

func (c *fixture) tryOpenAlone(dir string) (*local.Archive, error) {
	a, err := cluster.OpenAlone(dir, c.options())
	if err == nil {
		c.Cleanup(func() { c.close(a) })
	}
	return a, err
}

func (c *fixture) openAlone(dir string) *local.Archive {
	c.Helper()
	a, err := c.tryOpenAlone(dir)
	c.must(err)
	return a
}

// keep and begin return what is released when its archive is closed, if the test has not done so.
func (c *fixture) keep(a archive.Archive, s archive.Snapshot) archive.Snapshot {
	c.opened.Store(&opened{a, s.Release}, nil)
	return s
}

func (c *fixture) begin(a archive.Archive) archive.Txn {
	if n, ok := a.(*node); ok {
		a = n.Archive
	}
	txn := a.Begin()
	c.opened.Store(&opened{a, txn.Rollback}, nil)
	return txn
}

type opened struct {
	in      archive.Archive
	release func()
}

func (c *fixture) releaseAll(a archive.Archive) {
	for key := range c.opened.Range {
		if o := key.(*opened); o.in == a {
			o.release()
			c.opened.Delete(key)
		}
	}
}

func (c *fixture) close(a archive.Archive) {
	c.Helper()
	c.releaseAll(a)
	c.must(a.Close())
}

func (c *fixture) open(dir string, config replication.Config) *cluster.Archive {
	c.Helper()
	a, err := c.tryOpen(dir, config)
	c.must(err)
	return a
}

func (c *fixture) join(name, dir string) *node {
	c.Helper()
	n := &node{name: name, dir: dir}
	c.start(n)
	c.nodes = append(c.nodes, n)
	return n
}

func (c *fixture) start(n *node) {
	c.Helper()
	config := c.network.Config(n.name, partitions)
	n.Archive, n.instance = c.open(n.dir, config), config.Instance
}

func (c *fixture) crash(n *node) {
	c.Helper()
	c.network.Serve(n.instance, nil)
	n.Stop()
	c.must(n.Local.Abort())
}

func (c *fixture) give(n *node, partitions ...int) {
	c.Helper()
	c.must(clustertest.Assign(c.Context(), n.Archive, partitions...))
}

// heal has each owner claim what it does not serve, as a node's supervisor would.
func (c *fixture) heal() {
	c.Helper()
	for _, n := range c.nodes {
		c.must(n.Sync(c.Context()))
		for partition, owner := range n.Roster().Owners {
			if owner.Node == n.name && !n.Partitions.StatusOf(partition).Serving {
				c.must(n.Partitions.Claim(c.Context(), partition))
			}
		}
	}
}

// restored returns a single server that has a backup of the cluster.
func (c *fixture) restored() archive.Archive {
	c.Helper()
	file, dir := filepath.Join(c.TempDir(), "backup"), c.TempDir()
	c.must(replication.Backup(c.Context(), &c.network, file))
	c.must(local.Restore(c.Context(), file, dir))
	return c.openAlone(dir)
}

// statement begins one, in a transaction.
func (c *fixture) statement(a archive.Archive, txn archive.Txn) archive.Snapshot {
	c.Helper()
	c.must(a.Sync(c.Context()))
	return c.keep(a, txn.Snapshot(ctx))
}

// try runs a transaction of one statement.
func (c *fixture) try(a archive.Archive, body func(archive.Txn, archive.Snapshot) error) error {
	txn := a.Begin()
	defer txn.Rollback()
	if err := a.Sync(c.Context()); err != nil {
		return err
	}
	s := txn.Snapshot(ctx)
	defer s.Release()
	if err := body(txn, s); err != nil {
		return err
	}
	return txn.Commit(ctx)
}

func (c *fixture) do(a archive.Archive, body func(archive.Txn, archive.Snapshot) error) {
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

func (c *fixture) create(a archive.Archive, relation *catalog.Relation) *catalog.Relation {
	c.Helper()
	c.do(a, func(txn archive.Txn, _ archive.Snapshot) error { return txn.CreateRelation(relation) })
	return relation
}

// reading is a sensor, a time in seconds and a value.
type reading [3]int64

func readings(stream *catalog.Relation, rows ...reading) *vector.Batch {
	batch := vector.NewBatch(stream.ColumnTypes())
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
		_, err := txn.Insert(ctx, current, readings(current, rows...), archive.WriteOptions{})
		return err
	}
}

func altering(relation *catalog.Relation, change func(*catalog.Relation)) func(archive.Txn, archive.Snapshot) error {
	return func(txn archive.Txn, s archive.Snapshot) error {
		return txn.AlterRelation(ctx, archivetest.Altered(s.RelationByID(relation.ID), change))
	}
}

// sensorIn returns a sensor whose channel lies in a partition.
func (c *fixture) sensorIn(partition int) (sensor int64) {
	for c.nodes[0].PartitionOf(0, []types.Value{types.NewInt(sensor)}) != partition {
		sensor++
	}
	return sensor
}

func sortedRows(batch *vector.Batch) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(archivetest.FormatRows(batch), "; ")), "; ")
}

// wantValues reads a stream's values through every node.
func (c *fixture) wantValues(stream *catalog.Relation, want string) {
	c.Helper()
	for _, n := range c.nodes {
		rows, err := archivetest.ScanAll(c.statement(n.Archive, c.begin(n)), stream, valueColumn)
		c.must(err)
		c.want(sortedRows(rows), want)
	}
}

// describe lists all that a snapshot holds, a line for each relation and each channel.
func (c *fixture) describe(s archive.Snapshot) []string {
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
		rows, err := archivetest.ScanAll(s, relation, visible...)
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
func (c *fixture) describeChannel(s archive.Snapshot, stream *catalog.Relation, channel archive.ChannelID) string {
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
	return fmt.Sprint(archivetest.FormatGaps(gaps), " | ", summary.Received, summary.First, summary.Last, values.Nulls, values.Min, values.Max, values.Sum,
		" | ", archivetest.FormatRows(last), " | ", known, found)
}

func (c *fixture) wantSame(what string, got archive.Snapshot, want []string) {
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
func (c *fixture) wantEverywhere(want []string) {
	c.Helper()
	for _, n := range c.nodes {
		c.wantSame("node "+n.name, c.statement(n.Archive, c.begin(n)), want)
	}
	backup := c.restored()
	c.wantSame("a backup", c.keep(backup, backup.Snapshot(ctx)), want)
	c.close(backup)
}

func (c *fixture) readAlone(dir string) archive.Snapshot {
	a := c.openAlone(dir)
	return c.keep(a, a.Snapshot(ctx))
}
