package exec

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"lacuna/internal/builtin"
	"lacuna/internal/memory"
	"lacuna/internal/spill"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/parse"
	"lacuna/sqlplan/internal/physical"
)

func newQuery(ctx context.Context) *Query {
	return &Query{Env: &builtin.Env{Context: ctx, Style: types.DefaultStyle()}, Options: physical.Options{FastPaths: true}, Workers: 3}
}

// run answers a query that reads no relation, without the optimiser.
func run(t *testing.T, q *Query, sql string) (string, error) {
	t.Helper()
	query, err := parse.Query(sql)
	if err != nil {
		t.Fatal(err)
	}
	bound, err := bind.Query(query, bind.Options{Style: q.Env.Style})
	if err != nil {
		t.Fatal(err)
	}
	var values []string
	err = q.Run(q.Plan(bound.Plan), func(batch *vector.Batch) error {
		for row := range batch.Len {
			values = append(values, string(types.AppendText(nil, bound.Fields[0].Type, batch.Cols[0].Value(row), q.Env.Style)))
		}
		return nil
	})
	return strings.Join(values, " "), err
}

const endless = "generate_series(1, 1000000000000) e"

func TestOperatorsStopEarly(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT e FROM " + endless + " WHERE e % 5000 = 0 LIMIT 2 OFFSET 1":                                   "10000 15000",
		"SELECT EXISTS (SELECT FROM " + endless + ")":                                                         "t",
		"SELECT e FROM " + endless + " JOIN (VALUES (7), (3)) v(k) ON e = k LIMIT 2":                          "3 7",
		"SELECT e FROM " + endless + " EXCEPT SELECT 1 LIMIT 1":                                               "2",
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) TABLE n LIMIT 3":                     "1 2 3",
		"SELECT e FROM (VALUES (1), (2)) v(k), LATERAL (SELECT * FROM " + endless + " WHERE e > k LIMIT 1) l": "2 3",
		"SELECT 6 / (3 - e) FROM " + endless + " LIMIT 2":                                                     "3 6",
	} {
		if got, err := run(t, newQuery(t.Context()), sql); got != want || err != nil {
			t.Errorf("%s\ngot %s (%v), want %s", sql, got, err, want)
		}
	}
}

var hungryQueries = []string{
	"SELECT e FROM " + endless + " ORDER BY e",
	"SELECT count(*) FROM " + endless + " GROUP BY e",
	"SELECT count(DISTINCT e) FROM " + endless,
	"SELECT string_agg('x', ',') FROM " + endless,
	"SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY e) FROM " + endless,
	"SELECT rank() OVER (ORDER BY e) FROM " + endless,
	"SELECT 1 FROM (VALUES (1)) v(k) JOIN " + endless + " ON e = k",
	"SELECT 0 IN (SELECT e FROM " + endless + ")",
	"SELECT ARRAY(SELECT e FROM " + endless + ")",
	"SELECT 1 INTERSECT SELECT e FROM " + endless,
	"WITH w AS MATERIALIZED (SELECT e FROM " + endless + ") TABLE w",
	"WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n) SELECT count(*) FROM n",
	"SELECT generate_series(1, 1000000000000), generate_series(1, 2)",
}

func TestMemoryBudget(t *testing.T) {
	for _, sql := range hungryQueries {
		q := newQuery(t.Context())
		q.Env.Memory = memory.New(0).Open(t.Context(), memory.Statements, 1<<20)
		if _, err := run(t, q, sql); !sqlerr.Is(err, sqlerr.OutOfMemory) {
			t.Errorf("%s\ngot %v, want out of memory", sql, err)
		}
	}
	q := newQuery(t.Context())
	budget := memory.New(0)
	q.Env.Memory = budget.Open(t.Context(), memory.Statements, 1<<20)
	got, err := run(t, q, "SELECT i FROM generate_series(1, 500000) i ORDER BY i % 1000 DESC, i DESC LIMIT 2")
	if held := budget.Usage().Bytes[memory.Statements]; got != "499999 498999" || err != nil || held != 0 {
		t.Errorf("a top-N sort gave %s (%v), and left %d bytes held", got, err, held)
	}
}

// impatient is cancelled once it has been asked a number of times.
type impatient struct {
	context.Context
	cancel context.CancelFunc
	asks   int
}

func (c *impatient) Err() error {
	if c.asks--; c.asks == 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestCancellation(t *testing.T) {
	const million = "(SELECT * FROM generate_series(1, 1000) a, generate_series(1, 1000) b)"
	for _, sql := range append(hungryQueries,
		"SELECT count(*) FROM "+endless,
		"SELECT count(*) FROM "+million+" x, generate_series(1, 2000) c WHERE a + c < 0",
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n",
	) {
		ctx, cancel := context.WithCancel(t.Context())
		if _, err := run(t, newQuery(&impatient{Context: ctx, cancel: cancel, asks: 50}), sql); !sqlerr.Is(err, sqlerr.QueryCanceled) {
			t.Errorf("%s\ngot %v, want a cancellation", sql, err)
		}
		cancel()
	}
}

func TestCancellationWhileSpilling(t *testing.T) {
	const rows = "generate_series(1, 20000) e"
	for _, sql := range []string{
		"SELECT e FROM " + rows + " ORDER BY -e",
		"SELECT count(DISTINCT e % 7) FROM " + rows + " GROUP BY e % 9000",
		"SELECT sum(e) OVER (ORDER BY -e) FROM " + rows,
		"SELECT e FROM " + rows + " FULL JOIN generate_series(1, 20000) f ON e = f",
		"SELECT DISTINCT ON (e) e FROM " + rows + " EXCEPT ALL SELECT -e FROM " + rows,
	} {
		for asks, done := 1, false; !done; asks *= 5 {
			ctx, cancel := context.WithCancel(t.Context())
			q := newQuery(&impatient{Context: ctx, cancel: cancel, asks: asks})
			q.Env.Memory = memory.New(0).Open(ctx, memory.Statements, 64<<10)
			q.Env.Disk = spill.NewDisk(t.TempDir(), spill.DefaultLimit, func(int64) error { return nil })
			_, err := run(t, q, sql)
			if done = err == nil; !done && !sqlerr.Is(err, sqlerr.QueryCanceled) || q.Env.Disk.Used() > 0 {
				t.Fatalf("%s\ncancelled at check %d gives %v, and leaves %d bytes on disk", sql, asks, err, q.Env.Disk.Used())
			}
			cancel()
		}
	}
}

func TestAWorkersPanicBecomesTheError(t *testing.T) {
	err := Parallel(3, func(worker int, stopped func() bool) error {
		if worker == 2 {
			panic("a bug")
		}
		for !stopped() {
			runtime.Gosched()
		}
		return errors.New("stopped")
	})
	if !sqlerr.Is(err, sqlerr.InternalError) || !strings.Contains(err.Error(), "a bug") {
		t.Errorf("got %v", err)
	}
}

// randomRows has many ties, NULLs, and the values at which sort prefixes collide.
func randomRows(r *rand.Rand, rows int) *vector.Batch {
	choices := [][]types.Value{
		{types.NewInt(math.MinInt64), types.NewInt(-1), types.NewInt(0), types.NewInt(256), types.NewInt(math.MaxInt64)},
		{types.NewFloat(math.NaN()), types.NewFloat(math.Inf(-1)), types.NewFloat(-1.5), types.NewFloat(math.Copysign(0, -1)), types.NewFloat(0), types.NewFloat(math.Inf(1))},
		{types.NewString(""), types.NewString("a"), types.NewString("freezer 10"), types.NewString("freezer 2")},
		{types.NewObject(types.DecimalFromInt(1)), types.NewObject(types.DecimalFromInt(-7))},
	}
	batch := vector.NewBatch([]types.Type{types.Int8, types.Float8, types.Text, types.Numeric})
	row := make([]types.Value, len(choices))
	for range rows {
		column := r.IntN(len(row))
		row[column] = append(choices[column], types.Null)[r.IntN(len(choices[column])+1)]
		batch.AppendRow(row)
	}
	return batch
}

func TestSortIsStableAndOrdered(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		rows := randomRows(r, r.IntN(3000))
		var order []orderKey
		for _, position := range r.Perm(len(rows.Cols))[:1+r.IntN(3)] {
			order = append(order, orderKey{position: position, descending: r.IntN(2) == 0, nullsFirst: r.IntN(2) == 0})
		}
		want := make([]int32, rows.Len)
		for i := range want {
			want[i] = int32(i)
		}
		slices.SortStableFunc(want, func(a, b int32) int { return compareRows(order, rows, int(a), rows, int(b)) })
		if got, err := newQuery(t.Context()).sortedRows(rows, order); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%d rows are out of order by %+v (%v)", rows.Len, order, err)
		}
	}
}

func TestGroupsAreNumberedByFirstAppearance(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for columns := range 5 {
		table := NewGroupTable([]types.Type{types.Int8, types.Float8, types.Text, types.Numeric}[:columns])
		numbers := map[string]int32{}
		for range 20 {
			keys := randomRows(r, r.IntN(300))
			keys.Cols = keys.Cols[:columns]
			found, known := slices.Clone(table.Find(keys)), int32(table.Len())
			for row, group := range table.Insert(keys) {
				var key []byte
				for _, value := range keys.Row(row, nil) {
					key = value.AppendKey(key)
				}
				if _, ok := numbers[string(key)]; !ok {
					numbers[string(key)] = int32(len(numbers))
				}
				wantFound := group
				if group >= known {
					wantFound = -1
				}
				if group != numbers[string(key)] || found[row] != wantFound {
					t.Fatalf("%d columns: inserted as %d and found as %d, want %d", columns, group, found[row], numbers[string(key)])
				}
			}
		}
	}
}
