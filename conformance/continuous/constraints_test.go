package continuous

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

// pairs writes two streams in steps of 50 keys, the second some way behind the first.
type pairs struct {
	t    *testing.T
	conn *pgx.Conn
	sent int
}

const pairsPerStep = 50

func startPairs(t *testing.T, window string) *pairs {
	p := &pairs{t: t, conn: harness.Start(t, harness.Options{}).Connect(t)}
	harness.Exec(t, p.conn, `CREATE STREAM asked (ts timestamptz, id int UNIQUE); CREATE STREAM answered (ts timestamptz, id int UNIQUE);
		CREATE CONTINUOUS QUERY q WITH (constraints = 'rids') AS SELECT count(*) FROM asked `+window+` JOIN answered `+window+` USING (id)`)
	return p
}

func (p *pairs) write(steps int, answeredID string) {
	for range steps {
		const insert = "INSERT INTO %s SELECT to_timestamp(1e9 + n), %s FROM generate_series(%d, %d) n;"
		from, to := p.sent, p.sent+pairsPerStep-1
		harness.Exec(p.t, p.conn, fmt.Sprintf(insert, "asked", "n", from, to)+fmt.Sprintf(insert, "answered", answeredID, from, to))
		harness.Exec(p.t, p.conn, "SELECT FROM q")
		p.sent += pairsPerStep
	}
}

func TestKFollowsTheStream(t *testing.T) {
	t.Parallel()
	p := startPairs(t, "[RANGE 1 day]")
	expect := func(condition string) {
		t.Helper()
		const status = " FROM lacuna.k_constraints WHERE kind = 'RIDS' AND stream = 'answered' AND columns = '{id}' AND evicts = 'asked'"
		if harness.Text(t, p.conn, "SELECT holds AND "+condition+status) != "t" {
			t.Fatalf("want %s, got %s", condition, harness.Text(t, p.conn, "SELECT *"+status))
		}
		harness.Expect(t, p.conn, "SELECT * FROM q", harness.Text(t, p.conn, "SELECT count(*) FROM asked JOIN answered USING (id)"))
	}
	// Every tenth answer is lost.
	behind := func(lag int) string { return fmt.Sprintf("CASE WHEN n %% 10 > 0 THEN n - %d ELSE -1000 - n END", lag) }
	p.write(10, behind(0))
	expect("k < 100 AND evictions > 0 AND violations = 0")
	// The answers fall silent for a while, and then come 400 late.
	p.write(8, "-1000 - n")
	p.write(30, behind(400))
	expect("k BETWEEN 400 AND 1500 AND violations > 0")
	p.write(300, behind(0))
	expect("k < 100")
	harness.Expect(t, p.conn, "SELECT yes + unknown < 1000, recovered > 0, rebuilds FROM lacuna.continuous_queries", "t|t|0")
}

func TestFrequentRecoverySuspendsEviction(t *testing.T) {
	t.Parallel()
	p := startPairs(t, "")
	p.write(40, "n")
	// UNIQUE was not true, and each answer now repeats an old one.
	p.write(30, "n * 37 % 1900")
	harness.Expect(t, p.conn, "SELECT state, rebuilds, count FROM lacuna.continuous_queries, q", "not evicting|1|3500")
}
