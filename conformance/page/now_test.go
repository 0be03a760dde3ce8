package page

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

// connect opens a connection that shows times as the page should.
func connect(b *browser, server *harness.Server) *pgx.Conn {
	conn := server.Connect(b.t)
	harness.Exec(b.t, conn, "SET timezone = '"+zone+"'")
	return conn
}

func awaitAlerts(b *browser, conn *pgx.Conn, instances int) {
	harness.Eventually(b.t, "the alerts", func() bool {
		return harness.Text(b.t, conn, "SELECT count(*) FROM lacuna.alerts") == fmt.Sprint(instances)
	})
}

func (b *browser) prefer(scheme string) {
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

func (b *browser) expectNothingCut() {
	b.t.Helper()
	b.check("true", `document.documentElement.scrollWidth <= 390`)
	b.check("", `[...document.querySelectorAll('.name, h2, td, nav a')].filter((node) => node.scrollWidth > node.clientWidth + 1 && node.clientWidth > 0).map((node) => node.innerText)`)
}

func testDemo(b *browser, server *harness.Server) {
	harness.Eventually(b.t, "the guide", func() bool { return strings.Contains(server.Stdout(), address(server)[:len(address(server))-1]) })
	conn := connect(b, server)
	awaitAlerts(b, conn, 2)
	b.open(server, "")
	b.match("#alerts tbody tr", `firing thawed freezer 3 .* max -12\.\d.*\npossible thawed freezer 5 .* max -15 to \S+ temp could have been as high as \S+ in the gap of .*`)
	b.audit("page-now")
	b.click("#alerts tr:last-child a")
	b.expect("#channel-name", "freezer 5")
	b.match(".strip", `freezer 5 .*8\d\.\d\d% .*(?:\nfreezer \d (?:silent )?9\d\.\d\d% .*){5}`)

	// An outage lies among short gaps, which the plot's steps cannot tell from it.
	outage := strings.Split(harness.Text(b.t, conn, `SELECT first_ts::timestamp, last_ts::timestamp, missing, 1 - extract(epoch FROM now() - first_ts - interval '20 min') / 86400
		FROM lacuna.gaps WHERE stream = 'freezer_temps' AND channel = '{"freezer": 5}' AND missing > 200 AND last_ts < now() - interval '7h' ORDER BY first_ts DESC LIMIT 1`), "|")
	b.pointAt(number(b.t, outage[3]))
	b.match("#readout .data div", regexp.QuoteMeta(fmt.Sprintf("Gap of %s: %s readings missing", span(outage[0], outage[1]), outage[2]))+` .*\n.*: temp could have been -[\d.]+ to -[\d.]+\nEpisode .*`)
	b.run("SELECT freezer, max(temp) FROM freezer_temps GROUP BY freezer HAVING max(temp) > -15\nWITH HISTORY '24h' ORDER BY freezer;")
	b.match("tbody.candidate .why", `temp could have been as high as \S+ in the gap of .* \([12]\d\d readings missing.*\)`)
	b.click("#events summary")
	b.audit("stream")
	b.click("#events summary")
	b.screenshot("page", "#channel")

	b.prefer("dark")
	b.resize(phone, 800)
	b.click(`#ranges [value="6h"]`)
	b.expectNothingCut()
	b.audit("phone-stream")
	b.prefer("light")
	for _, view := range []string{"now", "advice", "import"} {
		b.click(`nav [href="#view=` + view + `"]`)
		b.expectNothingCut()
		b.screenshot("phone-"+view, "body")
	}
	b.resize(desktop, 900)
	for _, stream := range []string{"meter", "room_air", "c", "storele"} {
		b.follow("stream=" + stream)
		b.expectNoProblem()
	}
}

func testFirstScreen(b *browser, server *harness.Server) {
	b.open(server, "")
	b.expect(".tile", "0 firing no alert is declared\n0 possible alerts that depend on missing readings\n0 silent of 0 channels")
	b.match("#streams .rows", "There are no streams yet.*")
	conn := connect(b, server)
	harness.Exec(b.t, conn, `
		CREATE STREAM dead (k int, ts timestamptz, v int, PRIMARY KEY (k, ts)) WITH (period = '1 min');
		INSERT INTO dead SELECT k, now() - interval '25h' - n * interval '1 min', 1 FROM generate_series(1, 11) k, generate_series(0, 9) n;
		CREATE STREAM mixed (k text, ts timestamptz, v int, PRIMARY KEY (k, ts)) WITH (period = '1h');
		INSERT INTO mixed SELECT k, now() - (n + ago) * interval '1h', v
		FROM (VALUES ('healthy', 0, 1), ('hot', 0, 99), ('late', 3, 1), ('retired', 3, 1), ('serviced', 3, 1)) c (k, ago, v), generate_series(0, 9) n;
		ALTER STREAM mixed EXPECT NOTHING WHERE k = 'retired' FROM now() - interval '170 min';
		ALTER STREAM mixed EXPECT NOTHING WHERE k = 'serviced' FROM now() - interval '170 min' UNTIL now() + interval '1h';
		CREATE PRODUCER awaited ON mixed WHERE k = 'never' WITH (starts = '2024-01-01 00:00Z');
		CREATE STREAM beats (k int, ts timestamptz, v int, PRIMARY KEY (k, ts)) WITH (heartbeat = '1h');
		INSERT INTO beats VALUES (1, now() - interval '30 min', 1), (2, now() - interval '2h', 1);
		CREATE ALERT too_hot AS SELECT k, max(v) FROM mixed WHERE k <> 'never' GROUP BY k HAVING max(v) > 50 WITH HISTORY '6h';
		CREATE ALERT broken AS SELECT k, 1 / (v - 1) AS ratio FROM mixed WHERE k = 'healthy' WITH LATEST`)
	awaitAlerts(b, conn, 3)
	b.click("#refresh")
	b.match(".tile", `1 firing .*\n1 possible .*\n14 silent of 19 channels\n1 failed .*`)
	b.match("#alerts tbody tr", `failed broken .* division by zero\nfiring too_hot k hot \d+ s since .* max 99\npossible too_hot k late .* max at least 51 .*gap.*\(2 readings missing, and nothing since\)`)
	since := harness.Text(b.t, conn, `SELECT to_char(max(ts), 'YYYY-MM-DD HH24:MI:SS') FROM beats WHERE k = 2`)
	b.match("#silent tbody tr", `k 2 beats 2 h(?: \d+ min)? since `+since+`\nk late mixed 3 h .*(?:\nk \d+ dead 1 d 1 h since .*){8}`)
	b.expect("#streams tbody tr", "dead 11 11 110\nmixed 6 2 50\nbeats 2 1 2")
	b.click("#silent .pager button:last-child")
	b.expect("#silent .pager span", "11 to 14 of 14")
	b.match("#silent tbody tr:last-child", `k never mixed \d+ d.* since 2024-01-01 05:30:00 · never heard from`)

	b.click("#streams tr:nth-child(2) .warning")
	b.expect("#warning", "2 of 6 channels are silent now.")
	b.expect(".strip .name", "k never silent\nk late silent")
	b.choose("#filter", "")
	b.choose("#sort", "name")
	b.expect(".strip .name", "k healthy\nk hot\nk late silent\nk never silent\nk retired\nk serviced")
	b.choose("#sort", "silent")
	b.match(".strip .name", `k never silent\nk late silent(?:\nk \w+){4}`)

	// The window does not shrink back to the last reading.
	b.follow("stream=dead")
	b.match("#warning", `11 of 11 channels are silent now\. Nothing has arrived for 1 d 1 h, since .* Show its readings`)
	b.match("#summary", `11 of 11 channels with gaps · 0 received · 15,8\d\d(?: or more)? missing`)
	b.match(".strip .share", `(?:0\.00%\n?){11}`)
	b.expect("#channel .unknown", "Unknown: there is no value here, and nothing bounds one.")
	b.expectShade(0.5, 0.4, "gap")
	b.check("1", `document.querySelectorAll('#channel .u-axis:not(.u-off)').length`)
	b.pointAt(0.5)
	b.match("#readout .data div", `Gap of .* \(silence: .*\)\n.*: v is unknown, and nothing bounds it`)
	b.screenshot("dead", "#channel")
	b.click("#warning a")
	b.match("#summary", `.* 110 received .*`)
	b.match("#warning", `11 of 11 channels are silent now\. .*`)
}

func testUpkeep(b *browser, server *harness.Server) {
	conn := connect(b, server)
	harness.Exec(b.t, conn, `CREATE STREAM s (k int, ts timestamptz, v int, PRIMARY KEY (k, ts)) WITH (period = '1 min');
		INSERT INTO s SELECT k, timestamptz '2024-01-01 00:00Z' + n * interval '1 min', 5 FROM generate_series(1, 3) k, generate_series(0, 9) n WHERE k < 3 OR n NOT IN (4, 5)`)
	reply, err := http.Post(address(server)+"ingest/s?on_error=ignore", "text/csv", strings.NewReader("k,ts,v\n1,2024-01-02T00:00:00Z,<b>warm\n"))
	must(b.t, err)
	must(b.t, reply.Body.Close())
	const declared = "SELECT condition, from_ts, until_ts FROM lacuna.expectations ORDER BY position DESC LIMIT 1"

	b.open(server, "view=rejects")
	b.match("#rejects tbody tr", `.* POST /ingest/s\?on_error=ignore for s .* \(22P02\) 1,2024-01-02T00:00:00Z,<b>warm`)
	b.audit("rejects")

	b.click(`nav [href="#view=advice"]`)
	b.expect("#advice code", harness.Text(b.t, conn, "SELECT statement FROM lacuna.advice ORDER BY channel"))
	b.audit("advice")
	b.click("#advice .rows button")
	b.expect("#statement", harness.Text(b.t, conn, "SELECT statement FROM lacuna.advice ORDER BY channel LIMIT 1"))
	b.click("#confirm-close")
	harness.Expect(b.t, conn, declared, "")
	b.click("#advice .rows button")
	b.doubleClick("#confirm-run")
	b.expect("#confirm-outcome", "Done: ALTER STREAM")
	b.click("#confirm-close")
	harness.Expect(b.t, conn, "SELECT count(*) FROM lacuna.expectations", "1")
	b.await("#advice td:first-child", "s: k 2\ns: k 3")

	b.click("#advice a")
	b.click("#retire")
	b.expect("#statement", "ALTER STREAM s EXPECT NOTHING WHERE k = 2 FROM '2024-01-01 05:39:01+05:30'")
	b.click("#confirm-run")
	b.click("#confirm-close")
	b.await("#warning", "1 of 3 channels is silent now. "+regexp.MustCompile(`Nothing .*`).FindString(b.text("#warning")))

	b.follow(`stream=s&range=readings&channel={"k": 3}`)
	b.expect("#gaps tbody tr", "k 3 2024-01-01 05:34:00 2024-01-01 05:35:00 1 min 2 period: a reading was due, and a later one came")
	b.click("#maintain")
	b.write("#confirm-fields label:first-child input", "2024-01-01 05:33:30")
	b.write("#confirm-fields label:last-child input", "soon")
	b.match("#confirm .problem", `"soon" is not a time.*`)
	b.click("#confirm-run")
	b.write("#confirm-fields label:last-child input", "2024-01-01 00:05:30Z")
	b.audit("maintenance")
	b.click("#confirm-run")
	b.click("#confirm-close")
	harness.Expect(b.t, conn, declared, "k = 3|2024-01-01 05:33:30+05:30|2024-01-01 05:35:30+05:30")
	b.await("#gaps .rows", "No gap lies in this time.")
}
