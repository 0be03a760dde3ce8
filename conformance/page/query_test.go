package page

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"lacuna/conformance/internal/harness"
)

const (
	small = `CREATE STREAM s (k int, ts timestamptz, v int CHECK (v BETWEEN 0 AND 100), PRIMARY KEY (k, ts)) WITH (period = '1s');
		INSERT INTO s SELECT k, timestamptz '2024-01-01 00:00Z' + n * interval '1s', v FROM (VALUES (1, 0, 10), (1, 1, 20), (1, 3, 30), (2, 3, 7)) r (k, n, v)`
	smallHistory = ` WITH HISTORY ALL ENDING '2024-01-01 00:00:03Z'`
	resultRows   = ".results tbody tr"
)

func testSQLBox(b *browser, server *harness.Server) {
	b.open(server, "view=query")
	b.run(small)
	b.match("#outcome", "INSERT 0 4 · .*")
	b.run(`SELECT k, sum(v) AS x, max(v) AS x FROM s GROUP BY k` + smallHistory)
	b.expect(".results tr", `k x x
1 certain true whatever the missing readings were
2 7 7
1 candidate depends on missing readings
1 60 to 160 estimate 60 30 to 100 estimate 30
s: k 1 3 of 4 received (75.00%) · every 1 s · v 10 to 30, mean 20 v could have been as high as 100 in the gap of 2024-01-01 05:30:02 (1 reading missing)`)
	b.run(`SELECT v FROM s WHERE v > 25` + smallHistory + ` ANSWERS WITH IMPOSSIBLE`)
	b.match(".results tbody th", "1 certain .*\n1 candidate .*\n3 impossible .*")

	b.run(`SELECT 9007199254740993, 1.50, NULL, '{"a": [1]}'::jsonb, false, timestamptz '2024-01-01 00:00:00.000001Z', timestamp '2024-01-01', '2024-01-01T00:00:00+00:00'`)
	b.expect(resultRows, `9007199254740993 1.50 NULL {"a": [1]} false 2024-01-01 05:30:00.000001+05:30 2024-01-01T00:00:00 2024-01-01T00:00:00+00:00`)
	b.expect(".results th:nth-child(7)", "timestamp (no zone)")
	b.run(`SELECT generate_series(1, 100001)`)
	b.match("#outcome", "100,001 rows, of which 99,501 are not shown · .*")
	b.click("#download")
	b.match("#sql .problem", "The page keeps up to 100,000 rows .*")
	b.run(`DROP TABLE IF EXISTS nothing`)
	b.match("#outcome", `NOTICE: table "nothing" does not exist, skipping DROP TABLE · .*`)
	b.run(`SELECT '😀', nowhere FROM s`)
	b.match("#sql .problem", `column "nowhere" does not exist \(42703\).*`)
	b.check("nowhere", `(({value, selectionStart, selectionEnd}) => value.slice(selectionStart, selectionEnd))(document.querySelector('#text'))`)

	b.open(server, "stream=s")
	b.click("#run")
	b.expect("#stale", "")
	b.click(`#ranges [value="1h"]`)
	b.match("#text", `.* WITH HISTORY '1h' .*`)
	b.expect("#stale", "This is the answer to the SQL as it was before. Run it again.")
	b.run("SELECT 1")
	b.expect("#stale", "")
	b.click(`#ranges [value="6h"]`)
	b.expect("#text, #stale", "SELECT 1\nThis answer is from before the stream or the time was changed.")
}

func testRunsOnce(b *browser, server *harness.Server) {
	conn := server.Connect(b.t)
	harness.Exec(b.t, conn, small+"; CREATE TABLE t (n int)")
	b.open(server, "view=query")
	b.write("#text", "INSERT INTO t VALUES (1)")
	b.doubleClick("#run")
	b.match("#outcome", "INSERT 0 1 · .*")
	b.keys("held Enter", "held Enter")
	b.write("#text", "INSERT INTO t VALUES (2)")
	b.keys("Ctrl+Enter", "held Ctrl+Enter")
	// Explaining a candidate must not run the other statements again.
	b.run("SELECT max(v) FROM s" + smallHistory + "; INSERT INTO t VALUES (3)")
	b.match(".why", ".* gap .*")
	harness.Expect(b.t, conn, "SELECT n FROM t ORDER BY n", "1\n2\n3")

	sleep := func() {
		b.write("#text", "INSERT INTO t VALUES (4); SELECT pg_sleep(3600)")
		b.press("#run")
		harness.Eventually(b.t, "the statement to start", func() bool {
			return harness.Text(b.t, conn, "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND application_name LIKE 'page %'") == "1"
		})
	}
	sleep()
	b.press("#run")
	b.click("#stop")
	b.match("#outcome", ".*stopped, and what was not committed is undone")
	harness.Expect(b.t, conn, "SELECT count(*) FROM t", "3")

	// The cancel is held back until the statement has committed.
	b.eval(`(window.plainFetch = fetch, window.fetch = (url, options) => options.body.includes('pg_cancel') ? Promise.reject() : plainFetch(url, options))`)
	b.write("#text", "INSERT INTO t SELECT 5 FROM pg_sleep(0.3)")
	b.eval(`(document.querySelector('#run').click(), document.querySelector('#stop').click())`)
	b.settle()
	b.match("#outcome", "INSERT 0 1 · .* · it finished before it could be stopped")

	sleep()
	server.Kill()
	b.settle()
	b.match("#sql .problem", ".* The outcome is unknown: check it before you try again.")
}

func testWhyCandidate(b *browser, server *harness.Server) {
	// The first gap is harmless. The second is the longest, and far down. The third is short, but near the limit.
	harness.Exec(b.t, server.Connect(b.t), `
		CREATE STREAM s (k int, ts timestamptz, temp float8, PRIMARY KEY (k, ts)) WITH (period = '1 min', temp.max_change = '0.5 per 1 min');
		INSERT INTO s SELECT 1, timestamptz '2024-01-01 00:00+05:30' + n * interval '1 min', CASE WHEN n < 60 THEN -30 ELSE least(-30 + (n - 60) * 0.5, -16) END
		FROM generate_series(0, 299) n WHERE n <> 5 AND n NOT BETWEEN 20 AND 29 AND n NOT BETWEEN 100 AND 104 AND n NOT BETWEEN 200 AND 259`)
	const (
		window  = ` WITH HISTORY FROM '2024-01-01 00:00+05:30' TO '2024-01-01 03:00+05:30'`
		longest = `2024-01-01 00:20:00 to 00:29:00 \(10 readings missing\)`
		warmest = `2024-01-01 01:40:00 to 01:44:00 \(5 readings missing\)`
	)
	b.open(server, "view=query")
	for query, want := range map[string]string{
		"SELECT k, max(temp) AS top FROM s GROUP BY k HAVING max(temp) > -15":           `temp could have been as high as -14\.25 in the gap of ` + warmest,
		"SELECT k FROM s GROUP BY k HAVING max(temp) < -15":                             `temp could have been as high as -15 in the gap of ` + warmest,
		"SELECT time_bucket('1 day', ts) FROM s GROUP BY 1 HAVING max(temp) > -15":      `temp could have been as high as -15 in the gap of ` + warmest,
		"SELECT k, min(temp), max(temp) FROM s GROUP BY k HAVING min(temp) < -32":       `temp could have been as low as -32\.75 in the gap of ` + longest,
		"SELECT k, avg(temp) FROM s GROUP BY k":                                         `Its longest gap is ` + longest,
		"SELECT 1 WHERE NOT EXISTS (SELECT FROM s WHERE k = 1 AND temp > -15)":          `It depends first on the gap of ` + warmest,
		"SELECT 1 FROM (VALUES (9)) v (n) WHERE NOT EXISTS (SELECT FROM s WHERE k = n)": `Nothing watched it from 2024-01-01 00:00:00 .*`,
	} {
		b.run(query + window)
		b.match(".why", want)
	}
	b.run("SELECT max(temp) FROM s HAVING max(temp) > -15" + window)
	b.match("tbody.candidate td", `-15 to -14\.25 estimate -16\n\n.* The estimate of max is outside its bounds because it counts only the readings that came\. .*`)
	b.click(".why a")
	b.expect("#from, #to", "2024-01-01 01:35:00\n2024-01-01 01:49:00")
}

func testUsingAnAnswer(b *browser, server *harness.Server) {
	conn := server.Connect(b.t)
	harness.Exec(b.t, conn, small)
	b.open(server, "view=query")
	b.run(`SELECT k, ts, v FROM s` + smallHistory + ` ORDER BY k, ts`)
	b.click("#show-chart")
	b.check("k 1,k 2", `[...document.querySelector('#chart-series').options].map((option) => option.text)`)
	b.expectShade(0.6, 0.3, "bounds")
	b.expectShade(0.1, 0.3, "clear")
	b.mouse("mouseMoved", "none", b.place("#chart .u-over", 0.6), 0)
	b.settle()
	b.expect("#chart .readout", "ts 2024-01-01 05:30:02+05:30 v 0 to 100 candidate")
	b.audit("chart")
	b.run(`SELECT k, max(v) FROM s GROUP BY k HAVING max(v) > 25 WITH HISTORY ALL ORDER BY k;`)
	b.click("#show-chart")
	b.expectShade(0.3, 0.3, "bounds")

	b.click("#save-alert")
	b.write("#confirm-fields input", `too "hot"`)
	b.match("#statement", `CREATE ALERT "too ""hot""" AS SELECT k, .*`)
	b.click("#confirm-run")
	b.click("#confirm-close")
	awaitAlerts(b, conn, 2)
	harness.Expect(b.t, conn, "SELECT alert, state FROM lacuna.alerts ORDER BY labels", "too \"hot\"|firing\ntoo \"hot\"|possible")

	// The download is the server's CSV, though the page writes it.
	downloads := b.t.TempDir()
	b.call("Browser.setDownloadBehavior", object{"behavior": "allow", "downloadPath": downloads}, nil)
	const query = `SELECT k, max(v), -k AS "=n", t FROM s, unnest(ARRAY['=1+1', ' @x', '-2', e'a,"b"\n', '', NULL, 'a;b']) t GROUP BY k, t` + smallHistory + ` ORDER BY k, t`
	b.run(query)
	b.click("#download")
	var got []byte
	harness.Eventually(b.t, "the download", func() bool {
		got, _ = os.ReadFile(filepath.Join(downloads, "answer.csv")) // it is not there at first
		return len(got) > 0
	})
	reply, err := http.Post(address(server)+"query?format=csv", "text/plain", strings.NewReader(query))
	must(b.t, err)
	want, err := io.ReadAll(reply.Body)
	must(b.t, err)
	must(b.t, reply.Body.Close())
	if string(got) != string(want) || !strings.Contains(string(got), `,-1,"'=1+1",`) {
		b.t.Errorf("the download is\n%s\nand the server's CSV\n%s", got, want)
	}
}

func testSubscribe(b *browser, server *harness.Server) {
	conn := server.Connect(b.t)
	harness.Exec(b.t, conn, small)
	subscribe := func() {
		b.open(server, "view=query")
		b.run("/* live */ SUBSCRIBE SELECT k, count(*) FROM s GROUP BY k")
		b.await(resultRows, "1 3\n2 1")
	}
	subscribe()
	// A browser makes six requests to a server at once.
	var closers []func()
	for range 6 {
		closers = append(closers, b.newTab())
		subscribe()
	}
	for i := range closers {
		closers[len(closers)-1-i]()
	}
	const subscribers = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%SUBSCRIBE%' AND pid <> pg_backend_pid()"
	harness.Eventually(b.t, "the closed tabs' subscriptions to end", func() bool { return harness.Text(b.t, conn, subscribers) == "1" })

	harness.Exec(b.t, conn, "DELETE FROM s WHERE k = 1 AND v = 10")
	b.await(resultRows, "1 2\n2 1")
	harness.Exec(b.t, conn, "DELETE FROM s WHERE k = 2")
	b.await(resultRows+", #outcome", "1 row · live\n1 2")
	b.click("#stop")
	b.await("#stale", "These rows are no longer kept up to date.")

	b.run("SUBSCRIBE SELECT nothing FROM s")
	b.match("#sql .problem", `column "nothing" does not exist .*`)
	b.run("SUBSCRIBE SELECT k, v FROM s WHERE v > 25" + smallHistory)
	b.await("tbody.certain td:first-child", "1")
	b.match(".results tbody th", `1 certain .*\n\d candidate .*`)
	server.Stop() // which must not wait for the tab
	b.await("#stale", "These rows are no longer kept up to date.")
}

func testImport(b *browser, server *harness.Server) {
	conn := connect(b, server)
	drop := func(name, content string) {
		path := filepath.Join(b.t.TempDir(), name)
		must(b.t, os.WriteFile(path, []byte(content), 0o600))
		for _, event := range []string{"dragEnter", "dragOver", "drop"} {
			b.call("Input.dispatchDragEvent", object{"type": event, "x": 300, "y": 300, "data": object{"items": []object{}, "files": []string{path}, "dragOperationsMask": 1}}, nil)
		}
		b.settle()
	}
	b.open(server, "")
	drop("large.csv", strings.Repeat("x", 1001))
	b.expect("#import .problem", "large.csv has 1,001 bytes, and the server takes up to 1,000. Load it with lacuna import.")
	drop("Cold Room #1.csv", "sensor,time,temp\na,03/04/2024 10:00,1.5\na,03/04/2024 10:01,2\na,03/04/2024 10:02,2\na,03/04/2024 10:04,<b>\na,03/04/2024 10:05,3\n")
	b.match("#import .problem", ".*--date-order.*")
	b.write("#flags", "--date-order dmy --null <b> --colour red")
	b.keys("Enter")
	b.match("#import .problem", "invalid option --colour red: .*")
	b.write("#flags", "--date-order=dmy --zone Asia/Kolkata --null <b> --period '1 min'")
	b.keys("Enter")
	b.match("#import-result", `What would become of Cold Room #1\.csv .*CREATE STREAM cold_room_1 .*Read 5 rows: 5 stored\. This was a dry run.*`)
	b.audit("import")
	b.write("#import-stream", "cold")
	b.click("#load") // which is not what was shown
	harness.Expect(b.t, conn, "SELECT count(*) FROM lacuna.streams", "0")
	b.click("#import-form [type=submit]")
	b.doubleClick("#load")
	b.match("#import-result", `Loaded .*Read 5 rows: 5 stored\..* 1 missing in 1 gap.*`)
	harness.Expect(b.t, conn, "SELECT min(time), count(temp) FROM cold", "2024-04-03 10:00:00+05:30|4")
	b.click("#import-result a")
	b.expectCells("###_##")
}
