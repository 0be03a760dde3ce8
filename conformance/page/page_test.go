package page

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

var channels = flag.Int("channels", 2000, "how many channels the large stream has; more than 1,000")

// TestPage shares one browser, since starting it takes longer than any of the parts.
func TestPage(t *testing.T) {
	b := startBrowser(t)
	for _, part := range []struct {
		name    string
		options harness.Options
		run     func(*browser, *harness.Server)
	}{
		{"demo", harness.Options{Args: []string{"--demo"}}, testDemo},
		{"picture", harness.Options{}, testPicture},
		{"kinds", harness.Options{}, testKindsOfStream},
		{"schedules", harness.Options{}, testSchedules},
		{"names", harness.Options{}, testNamesStayText},
		{"sql", harness.Options{}, testSQLBox},
		{"large", harness.Options{}, testManyChannels},
		{"login", harness.Options{Env: []string{"LACUNA_ADMIN_PASSWORD=" + password}}, testLogin},
		{"policy", harness.Options{}, testPolicy},
	} {
		t.Run(part.name, func(t *testing.T) {
			b.t, b.requests, b.complaints = t, nil, nil
			server := harness.Start(t, part.options)
			part.run(b, server)
			if len(b.complaints) > 0 {
				t.Errorf("the browser complains: %s", b.complaints)
			}
			if !slices.Contains(b.requests, address(server)+"assets/main.js") {
				t.Errorf("the page's own requests were not seen among %q", b.requests)
			}
			for _, url := range b.requests {
				// The browser draws its own controls from data: URLs.
				if !strings.HasPrefix(url, address(server)) && !strings.HasPrefix(url, "data:") {
					t.Errorf("the page fetched %s", url)
				}
			}
		})
	}
}

func address(server *harness.Server) string { return "http://" + server.HTTPAddress + "/" }

func (b *browser) run(sql string) {
	b.t.Helper()
	b.write("#text", sql)
	b.click("#run")
}

func (b *browser) search(text string) {
	b.t.Helper()
	b.write("#search", text)
	harness.Eventually(b.t, "the search to start", func() bool { return b.eval(`new URLSearchParams(location.hash.slice(1)).get('search')`) == text })
	b.settle()
}

// point moves over the plot, and expects a readout.
func (b *browser) point(across float64, want string) {
	b.t.Helper()
	b.mouse("mouseMoved", "none", ".u-over", across)
	b.eval(`new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))`)
	b.expect("#readout", want)
}

func (b *browser) expectNoProblem() {
	b.t.Helper()
	b.expect(".problem:not(:empty)", "")
}

func testDemo(b *browser, server *harness.Server) {
	harness.Eventually(b.t, "the guide", func() bool { return server.Stdout() != "" })
	b.open(regexp.MustCompile(`http://\S+`).FindString(server.Stdout()))
	b.match(".strip", `freezer 5 8\d\.\d%(\nfreezer \d 9\d\.\d%){5}`)
	b.expect("#channel-name", "freezer 5")
	b.click("#run")
	b.match("#outcome", `6 rows · .*`)
	b.run("SELECT freezer, max(temp) FROM freezer_temps GROUP BY freezer HAVING max(temp) > -15\nWITH HISTORY '24h' ORDER BY freezer;")
	b.match("tbody.candidate tr:last-child", `5 ≈ -19\.2-15 to \S+ freezer_temps: freezer 5 [\d,]+ of 8,640 received .* every 10 s .* temp -20\.8 to -19\.2, mean .*`)
	b.screenshot("demo")
	b.run("SELECT freezer, contents FROM freezers f WHERE NOT EXISTS\n  (SELECT FROM freezer_temps t WHERE t.freezer = f.freezer AND t.temp > -15) WITH HISTORY '24h' ORDER BY freezer;")
	b.expect("tbody.certain td:nth-child(2)", "vaccines\nplasma\nseeds\nreagents")
	b.expect("tbody.candidate td:nth-child(2)", "fish")
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": "dark"}}}, nil)
	b.resize(420, 900)
	b.click(`#ranges [value="1h"]`)
	if got := b.eval(`document.documentElement.scrollWidth`); got != "420" {
		b.t.Errorf("the page is %s pixels wide on a phone of 420", got)
	}
	b.screenshot("dark-phone")
	b.call("Emulation.setEmulatedMedia", object{}, nil)
	b.resize(1200, 900)
	for _, stream := range []string{"meter", "room_air", "c", "storele", "compele"} {
		b.choose("#stream", stream)
		b.expectNoProblem()
	}
}

// expectCells spells the chosen channel's strip: # is received, _ missing, ? perhaps missing, and a space nothing expected.
func (b *browser) expectCells(want string) {
	b.t.Helper()
	if got := b.eval(`[...document.querySelectorAll('.strip[aria-pressed=true] i')].map(({classList: c}) =>
		c.contains('inexact') ? '?' : c.contains('missing') ? '_' : c.contains('received') ? '#' : ' ').join('')`); got != want {
		b.t.Errorf("the strip is %q, want %q", got, want)
	}
}

// expectShade reads how opaque the plot is at a share of its width and of its height.
func (b *browser) expectShade(across, down float64, want string) {
	b.t.Helper()
	got := b.eval(`((over, x, y) => ((alpha) => alpha > 80 ? 'bounds' : alpha > 0 ? 'gap' : 'clear')(document.querySelector('#plot canvas').getContext('2d')
		.getImageData(over.offsetLeft + x * over.offsetWidth, over.offsetTop + y * over.offsetHeight, 1, 1).data[3]))(document.querySelector('.u-over'), %s, %s)`,
		fmt.Sprint(across), fmt.Sprint(down))
	if got != want {
		b.t.Errorf("the plot at %v, %v is %s, want %s", across, down, got, want)
	}
}

func testPicture(b *browser, server *harness.Server) {
	harness.Exec(b.t, server.Connect(b.t), `
		CREATE STREAM meters (id int8, ts timestamptz, kwh float8, volts int, PRIMARY KEY (id, ts)) WITH (period = '1 min', kwh.nondecreasing = true);
		INSERT INTO meters SELECT id, timestamptz '2024-01-01 00:00Z' + n * interval '1 min', n * 10, 230
		FROM unnest(ARRAY[1, 2, 9007199254740993]) id, generate_series(0, 9) n
		WHERE NOT (id = 2 AND n IN (0, 1, 8)) AND NOT (id > 2 AND n BETWEEN 3 AND 6)`)
	b.open(address(server))
	b.expect("#window", "2024-01-01 00:00:00 to 00:10:00 UTC")
	b.expect("#summary", "2 of 3 channels with gaps, worst first · 23 readings received · 5 missing")
	b.expect(".strip", "id 9007199254740993 60.0%\nid 2 87.5%\nid 1 100%")
	b.expectCells("###____###")
	b.point(0.2, "2024-01-01 00:02:00: 20")
	b.point(0.4, "2024-01-01 00:03:00 to 00:06:00: 4 readings missing · here 20 to 70")
	b.expectShade(0.43, 0.45, "bounds")
	b.expectShade(0.43, 0.2, "gap")
	b.expectShade(0.13, 0.2, "clear")
	b.screenshot("picture")
	b.choose("#measure", "volts")
	b.point(0.4, "2024-01-01 00:03:00 to 00:06:00: 4 readings missing · here any value")

	b.click(".strip:nth-child(2)")
	b.expect("#channel-name", "id 2")
	b.expectCells("  ######_#")
	b.mouse("mousePressed", "left", ".u-over", 0.65)
	b.mouse("mouseMoved", "left", ".u-over", 0.85)
	b.mouse("mouseReleased", "left", ".u-over", 0.85)
	b.settle()
	b.match("#window", `2024-01-01 00:06:[23]\d to 00:08:[23]\d UTC`)
	b.expect(".strip", "id 2 50.0%\nid 1 100%\nid 9007199254740993 100%")
	b.eval(`new Promise((done) => (addEventListener('popstate', done), history.back()))`)
	b.settle()
	b.expectCells("  ######_#")
	b.click(`#ranges [value="1h"]`)
	b.expectCells(strings.Repeat("_", 60))
	b.expectNoProblem()

	server.Stop()
	b.click("#refresh")
	b.expect("#coverage .problem", "The server cannot be reached.")
}

func testKindsOfStream(b *browser, server *harness.Server) {
	b.open(address(server))
	b.match("#strips", "There are no streams yet.*")
	harness.Exec(b.t, server.Connect(b.t), `
		CREATE STREAM empty (k int, ts timestamptz, PRIMARY KEY (k, ts));
		CREATE STREAM notes (ts timestamp, note text) WITH (complete = true);
		INSERT INTO notes VALUES ('2024-01-01', 'a');
		CREATE STREAM counted (path int[], tag jsonb, ts timestamp, n int, v numeric CHECK (v BETWEEN 0 AND 9), PRIMARY KEY (path, tag, n)) WITH (sequence = n);
		INSERT INTO counted SELECT '{1,2}', '"x"', timestamp '2024-01-01' + at * interval '1s', n, n FROM (VALUES (0, 1), (1, 2), (2, 3), (7, 8), (8, 9)) v (at, n);
		CREATE STREAM odd (ts timestamptz PRIMARY KEY, v float8) WITH (period = '1s');
		INSERT INTO odd VALUES ('2024-01-01 00:00:00Z', 1), ('2024-01-01 00:00:01Z', 'NaN'), ('2024-01-01 00:00:02Z', NULL), ('2024-01-01 00:00:03Z', 'Infinity');
		CREATE STREAM awaited (k int, ts timestamptz, v int, PRIMARY KEY (k, ts));
		CREATE PRODUCER p ON awaited WHERE k = 1 WITH (period = '10 ms', starts = '2000-01-01')`)
	b.click("#refresh")
	b.expect(".strip", "path [1,2] · tag x ≤ 55.5%")
	b.point(0.5, "2024-01-01 00:00:02 to 00:00:07: 4 readings missing · here 0 to 9")
	b.point(0.11, "2024-01-01 00:00:01: 2")
	b.screenshot("counted")
	for stream, want := range map[string]string{"empty": "No channels to show.", "notes": "notes 100% .*", "odd": "odd 100% .*", "awaited": `k 1 0\.0% .*`} {
		b.choose("#stream", stream)
		b.match("#strips", want)
		b.expectNoProblem()
	}
	b.choose("#stream", "notes")
	b.expect("#summary", "1 reading received · declared complete, so silence is no gap")
	b.choose("#stream", "odd")
	b.point(0.5, "2024-01-01 00:00:02: no value · here any value")
}

func testSchedules(b *browser, server *harness.Server) {
	harness.Exec(b.t, server.Connect(b.t), `
		CREATE STREAM learned (k int, ts timestamptz, v int CHECK (v BETWEEN 0 AND 99), PRIMARY KEY (k, ts));
		INSERT INTO learned SELECT k, timestamptz '2024-01-01 00:00Z' + n * interval '1 min' + n % 3 * interval '1s', n
		FROM generate_series(1, 2) k, generate_series(0, 30) n WHERE k = 1 OR n NOT BETWEEN 18 AND 21;
		CREATE STREAM irregular (ts timestamptz PRIMARY KEY, v int);
		INSERT INTO irregular VALUES ('2024-01-01 00:00Z', 1), ('2024-01-01 00:03Z', 2), ('2024-01-01 00:10Z', 3);
		CREATE STREAM tokyo (ts timestamp PRIMARY KEY, v int CHECK (v BETWEEN 0 AND 9)) WITH (period = '1 min', zone = 'Asia/Tokyo');
		INSERT INTO tokyo SELECT timestamp '2024-01-01 09:00' + n * interval '1 min', n FROM generate_series(0, 9) n WHERE n <> 5`)
	b.open(address(server))
	b.expect("#summary", "1 of 2 channels with gaps, worst first · 58 readings received · 4 missing")
	b.match("#facts", `every .* · learned · last heard .*`)
	b.point(0.65, "2024-01-01 00:18:02 to 00:21:02: 4 readings missing · here 0 to 99")
	b.run(`SELECT id FROM generate_series(1, 3) id WHERE NOT EXISTS (SELECT FROM learned WHERE k = id AND v > 50)
		WITH HISTORY '30 min' ENDING '2024-01-01 00:30Z' ORDER BY id`)
	b.match("tbody.candidate td.evidence", `learned: k 2 .* · learned · first missing .*\nlearned: k 3 .* · unwatched from .*`)

	b.choose("#stream", "irregular")
	b.expect(".strip", "irregular ≤ 100%")
	b.match("#facts", `.* · no schedule, so any number of readings may be missing · .*`)
	b.point(0.3, "2024-01-01 00:03:00: 2")

	b.choose("#stream", "tokyo")
	b.expect("#window", "2024-01-01 00:00:00 to 00:10:00 UTC")
	b.expectCells("#####_####")
	b.point(0.2, "2024-01-01 00:02:00: 2")
	b.point(0.5, "2024-01-01 00:05:00 to 00:05:00: 1 reading missing · here 0 to 9")
	b.expectNoProblem()
}

func testNamesStayText(b *browser, server *harness.Server) {
	const tag, quote = `<img src=x onerror="document.title=1">`, `O'Brien \ "x"'); DROP STREAM s; --`
	const stream = `"a.b"."<b>""s'"`
	conn := server.Connect(b.t)
	harness.Exec(b.t, conn, `CREATE SCHEMA "a.b";
		CREATE STREAM `+stream+` ("<u>'k""" text, "t""s" timestamptz, "<s>""$1" int, PRIMARY KEY ("<u>'k""", "t""s")) WITH (period = '1s')`)
	_, err := conn.Exec(b.t.Context(), `INSERT INTO `+stream+` VALUES
		($1, '2024-01-01 00:00:00Z', 11), ($2, '2024-01-01 00:00:00Z', 21), ($2, '2024-01-01 00:00:01Z', 22), ($2, '2024-01-01 00:00:03Z', 23)`, tag, quote)
	must(b.t, err)
	b.open(address(server))
	b.expect("#stream option", `a.b.<b>"s'`)
	b.expect("#measure option", `<s>"$1`)
	b.expect(".strip .name", `<u>'k" `+tag+"\n"+`<u>'k" `+quote)
	b.expect("#channel-name", `<u>'k" `+tag)
	b.point(0.02, "2024-01-01 00:00:00: 11")
	b.click(".strip:nth-child(2)")
	b.expect("#channel-name", `<u>'k" `+quote)
	b.point(0.02, "2024-01-01 00:00:00: 21")

	b.click("#run") // the query that the page suggests
	b.expect("tbody td:first-child", tag+"\n"+quote)
	b.match("td.evidence b", `(.*<u>'k" .*\n?){2}`)
	b.screenshot("names")
	b.search(`'Brien \ "x`)
	b.expect(".strip .name", `<u>'k" `+quote)
	b.expect("main img, main u, main s, .problem:not(:empty)", "")
	b.run(`SELECT "<img src=x>"`)
	b.expect("#sql .problem", `column "<img src=x>" does not exist (42703)`)
	if got := b.eval(`[document.title, document.querySelectorAll('main img, u, s, select b').length]`); got != "Lacuna,0" {
		b.t.Errorf("the title and the number of elements made from names are %s", got)
	}
}

func testSQLBox(b *browser, server *harness.Server) {
	b.open(address(server))
	b.run(`CREATE STREAM s (k int, ts timestamptz, v int CHECK (v BETWEEN 0 AND 100), PRIMARY KEY (k, ts)) WITH (period = '1s');
		INSERT INTO s SELECT k, timestamptz '2024-01-01 00:00Z' + n * interval '1s', v FROM (VALUES (1, 0, 10), (1, 1, 20), (1, 3, 30), (2, 3, 7)) r (k, n, v)`)
	b.match("#outcome", "INSERT 0 4 · .*")
	const history = ` WITH HISTORY ALL ENDING '2024-01-01 00:00:03Z'`
	b.run(`SELECT k, sum(v) AS x, max(v) AS x FROM s GROUP BY k` + history)
	b.expect("tr", `k x x depends on
1 certaintrue whatever the missing readings were
2 7 7
1 candidatedepends on missing readings
1 ≈ 6060 to 160 ≈ 3030 to 100 s: k 1 3 of 4 received (75.0%) · every 1 s · first missing 2024-01-01 00:00:02 · v 10 to 30, mean 20`)
	b.run(`SELECT v FROM s WHERE v > 25` + history + ` ANSWERS WITH IMPOSSIBLE`)
	b.expect("tbody th span:first-child", "1 certain\n1 candidate\n3 impossible")
	b.match("tbody.candidate .estimate, tbody.candidate .within", `unknown\n\d+ to 100`)

	b.run(`SELECT 9007199254740993, 1.50, NULL, '{"a": [1]}'::jsonb, false`)
	b.expect("td:not(.evidence)", "9007199254740993\n1.50\nNULL\n{\"a\":[1]}\nfalse")
	b.run(`SELECT generate_series(1, 20000)`)
	b.match("#outcome", "20,000 rows, of which 19,500 are not shown · .*")
	b.run(`DROP TABLE IF EXISTS nothing`)
	b.match("#outcome", `NOTICE: table "nothing" does not exist, skipping DROP TABLE · .*`)
	b.run(`SELECT '😀', nowhere FROM s`)
	b.match("#sql .problem", `column "nowhere" does not exist \(42703\).*`)
	if got := b.eval(`(({value, selectionStart, selectionEnd}) => value.slice(selectionStart, selectionEnd))(document.querySelector('#text'))`); got != "nowhere" {
		b.t.Errorf("the error selects %q", got)
	}

	conn := server.Connect(b.t)
	b.write("#text", "SUBSCRIBE SELECT v FROM s WHERE k = 2")
	b.press("#run")
	harness.Eventually(b.t, "the first answer", func() bool { return b.text("tbody tr") == "1 7" })
	harness.Exec(b.t, conn, "DELETE FROM s WHERE k = 2")
	harness.Eventually(b.t, "its retraction", func() bool { return b.text("tbody tr") == "1 7\n-1 7" })
	b.click("#run")

	const sleepers = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'SELECT pg_sleep%'"
	b.write("#text", "SELECT pg_sleep(3600)")
	b.press("#run")
	harness.Eventually(b.t, "the query to start", func() bool { return harness.Text(b.t, conn, sleepers) == "1" })
	b.expect("#run", "Stop")
	b.click("#run")
	b.match("#outcome", ".*stopped")
	harness.Eventually(b.t, "the query to end", func() bool { return harness.Text(b.t, conn, sleepers) == "0" })
}

func testManyChannels(b *browser, server *harness.Server) {
	harness.Exec(b.t, server.Connect(b.t), fmt.Sprintf(`
		CREATE STREAM fleet (device int, ts timestamptz, v float8, PRIMARY KEY (device, ts)) WITH (period = '1h');
		INSERT INTO fleet SELECT device, timestamptz '2024-01-01 00:00Z' + n * interval '1h', n FROM generate_series(1, %d) device, generate_series(0, 23) n
		WHERE (n = 0 OR (device + n) %% 30 <> 0) AND NOT (device = 777 AND n > 11)`, *channels))
	started := time.Now()
	b.open(address(server))
	b.t.Logf("%d channels took %v to show", *channels, time.Since(started))
	b.match(".strip", `device 777 45\.8%(\ndevice \d+ 95\.8%){19}`)
	b.screenshot("large")
	b.click("#better")
	b.match("#position", `21 to 40 of [\d,]+`)
	b.search("device 1000")
	b.match(".strip .name", `(device 1000\d*\n?)+`)
	b.expectNoProblem()
}

const password = "correct-horse"

func testLogin(b *browser, server *harness.Server) {
	harness.Psql(b.t, server.URL()+"&password="+password, `
		CREATE STREAM s (k int, ts timestamptz, v int, PRIMARY KEY (k, ts)) WITH (period = '1s');
		INSERT INTO s VALUES (1, '2024-01-01 00:00:00Z', 5), (1, '2024-01-01 00:00:03Z', 6);
		CREATE USER rita PASSWORD '`+password+`'; GRANT reader TO rita;`, "-v", "ON_ERROR_STOP=1")
	// The browser remembers a login from the address as it does one from its prompt.
	b.open("http://rita:" + password + "@" + server.HTTPAddress + "/")
	b.requests = nil
	b.open(address(server))
	b.expect(".strip", "k 1 50.0%")
	b.point(0.4, "2024-01-01 00:00:01 to 00:00:02: 2 readings missing · here any value")
	b.run("DROP STREAM s")
	b.match("#sql .problem", `permission denied.*\(42501\).*`)
}

// testPolicy shows that the browser would stop what the other parts find the page not doing.
func testPolicy(b *browser, server *harness.Server) {
	b.open(address(server))
	if got := b.eval(`(async () => { document.body.innerHTML = '<b>'; })().then(() => 'allowed', (error) => error.name)`); got != "TypeError" {
		b.t.Errorf("setting markup: %s", got)
	}
	// The same server under another name is another origin.
	elsewhere := strings.Replace(address(server), "127.0.0.1", "localhost", 1) + "healthz"
	if got := b.eval(`fetch(%s, {mode: 'no-cors'}).then(() => 'allowed', (error) => error.name)`, elsewhere); got != "TypeError" {
		b.t.Errorf("fetching from another origin: %s", got)
	}
	harness.Eventually(b.t, "the browser to complain", func() bool { return b.eval("true") == "true" && len(b.complaints) > 0 })
	b.complaints = nil
}
