package imports

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

const everyType = `SELECT true b, -2::int2 s, 3 i, -9007199254740993 l, 1.5::float4 r, 0.1::float8 f, (-12345.678)::numeric(20, 3) d, 1 / 4.0 n, 'ü' t, '' t, NULL::int z,
	'\x00ff'::bytea y, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid u, '1969-12-31'::date dt, '23:59:59.5'::time tm, '2024-01-01 12:00:00.000001'::timestamp ts,
	'2024-01-01 12:00+02'::timestamptz tz, '-infinity'::timestamp never, '1 day 02:00'::interval iv, '{"a": [1]}'::jsonb j, ARRAY[1, NULL] a`

func TestParquetOut(t *testing.T) {
	t.Parallel()
	server, dir := harness.Start(t, harness.Options{}), t.TempDir()
	conn := server.Connect(t)
	harness.Exec(t, conn, `CREATE STREAM temps (sensor text, ts timestamptz, temp float8 CHECK (temp BETWEEN -30 AND 30), PRIMARY KEY (sensor, ts)) WITH (period = '1 min');
		CREATE PRODUCER p ON temps WHERE sensor = 'a' WITH (starts = '2024-01-01 00:00Z', ends = '2024-01-01 00:02Z');
		INSERT INTO temps VALUES ('a', '2024-01-01 00:00Z', 1), ('a', '2024-01-01 00:02Z', 2.5)`)
	export := func(file string, args ...string) (string, error) {
		output, err := harness.Command(t, append([]string{"export", filepath.Join(dir, file), "--url", server.URL()}, args...)...).CombinedOutput()
		return string(output), err
	}
	post := func(sql string) (int, []byte) {
		response, err := http.Post("http://"+server.HTTPAddress+"/query?format=parquet", "text/plain", strings.NewReader(sql))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return 0, body
		}
		return response.StatusCode, body
	}
	for file, args := range map[string][]string{
		"types.parquet": {"--query", everyType + "; "}, "temps.parquet": {"--stream", "temps"}, "none.parquet": {"--query", "SELECT 1 n WHERE false -- empty"},
		"long.parquet": {"--query", "SELECT n, repeat(md5(n::text), 30) t FROM generate_series(1, 20000) n"},
	} {
		if output, err := export(file, args...); err != nil {
			t.Fatalf("%s: %v: %s", file, err, output)
		}
	}
	written, _ := os.ReadFile(filepath.Join(dir, "types.parquet"))
	if status, body := post(everyType); status != http.StatusOK || !bytes.Equal(body, written) {
		t.Errorf("POST /query answered %d, with another file than the command's: %.200q", status, body)
	}

	// A failure leaves neither a part that passes for the whole, nor less than there was.
	for _, sql := range []string{"SELECT 9007199254740993::numeric", "SELECT 'NaN'::numeric(5, 1)", "SELECT", "SELECT 1 / (3000 - n) FROM generate_series(1, 3000) n"} {
		if status, _ := post(sql); status == http.StatusOK {
			t.Errorf("%s was answered", sql)
		}
		if _, err := export("types.parquet", "--query", sql); err == nil {
			t.Errorf("%s was exported", sql)
		}
	}
	if output, err := export("types.parquet", "--query", "SUBSCRIBE temps"); err == nil || !strings.Contains(output, "subscription") {
		t.Errorf("a subscription gave %v: %s", err, output)
	}
	files, _ := os.ReadDir(dir)
	if kept, _ := os.ReadFile(filepath.Join(dir, "types.parquet")); len(files) != 4 || !bytes.Equal(kept, written) {
		t.Errorf("failed exports left %v", files)
	}

	t.Run("DuckDB", func(t *testing.T) {
		duckdb, err := exec.LookPath("duckdb")
		if err != nil {
			t.Skip("DuckDB is not on PATH: conda-forge has it as duckdb-cli")
		}
		for sql, want := range map[string]string{
			"SELECT string_agg(column_name || ' ' || column_type, ', ') FROM (DESCRIBE FROM 'types.parquet')": "b BOOLEAN, s SMALLINT, i INTEGER, l BIGINT, r FLOAT, f DOUBLE, " +
				"d DECIMAL(20,3), n DOUBLE, t VARCHAR, t_2 VARCHAR, z INTEGER, y BLOB, u UUID, dt DATE, tm TIME, ts TIMESTAMP, tz TIMESTAMP WITH TIME ZONE, never TIMESTAMP, iv VARCHAR, j JSON, a JSON",
			"SELECT * REPLACE (epoch(tz) AS tz) FROM 'types.parquet'": `true|-2|3|-9007199254740993|1.5|0.1|-12345.678|0.25|ü||NULL|\x00\xFF|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|` +
				`1969-12-31|23:59:59.5|2024-01-01 12:00:00.000001|1704103200.0|-infinity|1 day 02:00:00|{"a": [1]}|[1,null]`,
			"SELECT temp, answer_class, (value_bounds -> 'temp' ->> 1)::double, channel_stats -> 0 ->> 'received' FROM 'temps.parquet' ORDER BY ts": "1.0|certain|NULL|NULL\nNULL|candidate|30.0|2\n2.5|certain|NULL|NULL",
			"SELECT count(*) FROM 'none.parquet'": "0",
			"SELECT count(*), sum(n), bool_and(t = repeat(md5(n::text), 30)), (SELECT max(row_group_id) FROM parquet_metadata('long.parquet')) FROM 'long.parquet'": "20000|200010000|true|1",
		} {
			command := harness.Client(t, duckdb, "-list", "-noheader", "-nullvalue", "NULL", "-c", "SET autoinstall_known_extensions = false; "+sql)
			command.Dir = dir
			if got := strings.TrimSpace(harness.Run(t, command)); got != want {
				t.Errorf("%s\ngot:\n%s\nwant:\n%s", sql, got, want)
			}
		}
	})
}
