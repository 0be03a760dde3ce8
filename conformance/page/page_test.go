package page

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

const password = "correct-horse"

var withUsers = harness.Options{Env: []string{"LACUNA_ADMIN_PASSWORD=" + password}}

// part is a test with a server of its own.
type part struct {
	name    string
	options harness.Options
	run     func(*browser, *harness.Server)
}

// runParts shares one browser, since starting it takes longer than most of the parts.
func runParts(t *testing.T, b *browser, parts []part, after func(*harness.Server)) {
	for _, part := range parts {
		t.Run(part.name, func(t *testing.T) {
			b.t, b.requests, b.complaints = t, nil, nil
			server := harness.Start(t, part.options)
			defer b.navigate("about:blank")
			b.resize(desktop, 900)
			part.run(b, server)
			if len(b.complaints) > 0 {
				t.Errorf("the browser complains: %s", b.complaints)
			}
			after(server)
		})
	}
}

func TestChromium(t *testing.T) {
	b := startChromium(t)
	runParts(t, b, []part{
		{"demo", harness.Options{Args: []string{"--demo"}}, testDemo},
		{"now", harness.Options{}, testFirstScreen},
		{"upkeep", harness.Options{}, testUpkeep},
		{"picture", harness.Options{}, testPicture},
		{"kinds", harness.Options{}, testKindsOfStream},
		{"zoom", harness.Options{}, testFiguresAtEveryZoom},
		{"events", harness.Options{}, testAlertsAndEpisodes},
		{"search", harness.Options{}, testSearch},
		{"lost", harness.Options{}, testLostData},
		{"sql", harness.Options{}, testSQLBox},
		{"once", harness.Options{}, testRunsOnce},
		{"why", harness.Options{}, testWhyCandidate},
		{"answer", harness.Options{}, testUsingAnAnswer},
		{"subscribe", harness.Options{}, testSubscribe},
		{"import", harness.Options{Args: []string{"--http-max-body", "1000"}}, testImport},
		{"names", harness.Options{}, testNamesStayText},
		{"keyboard", harness.Options{}, testKeyboard},
		{"touch", harness.Options{}, testTouch},
		{"login", withUsers, testLogin},
		{"policy", harness.Options{}, testPolicy},
	}, func(server *harness.Server) {
		if !slices.Contains(b.requests, address(server)+"assets/main.js") {
			b.t.Errorf("the page's own requests were not seen among %q", b.requests)
		}
		for _, url := range b.requests {
			// The browser draws its own controls from data: URLs.
			if !strings.HasPrefix(url, address(server)) && !strings.HasPrefix(url, "data:") {
				b.t.Errorf("the page fetched %s", url)
			}
		}
	})
}

var inFirefox = flag.Bool("firefox", false, "try login, logout and touch in Firefox too")

func TestFirefox(t *testing.T) {
	if !*inFirefox {
		t.Skip("pass -firefox")
	}
	runParts(t, startFirefox(t), []part{{"login", withUsers, testLogin}, {"touch", harness.Options{}, testTouch}}, func(*harness.Server) {})
}

func address(server *harness.Server) string { return "http://" + server.HTTPAddress + "/" }

// testPolicy shows that the browser would stop what the other parts find the page not doing.
func testPolicy(b *browser, server *harness.Server) {
	b.open(server, "")
	b.check("TypeError", `(async () => { document.body.innerHTML = '<b>'; })().then(() => 'allowed', (error) => error.name)`)
	// The same server under another name is another origin.
	elsewhere := strings.Replace(address(server), "127.0.0.1", "localhost", 1) + "healthz"
	b.check("TypeError", `fetch(%s, {mode: 'no-cors'}).then(() => 'allowed', (error) => error.name)`, elsewhere)
	harness.Eventually(b.t, "the browser to complain", func() bool { return b.eval("true") == "true" && len(b.complaints) > 0 })
	b.complaints = nil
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
	harness.Exec(b.t, conn, `CREATE ALERT "<i>'a" AS SELECT "<u>'k""" FROM `+stream+` GROUP BY 1 HAVING max("<s>""$1") > 15 WITH HISTORY ALL`)
	awaitAlerts(b, conn, 2)
	const madeFromNames = `document.querySelectorAll('main img, i, u, s, select b').length`

	b.open(server, "")
	b.expect("#silent td:first-child", `<u>'k" `+quote+"\n"+`<u>'k" `+tag)
	b.expect("#alerts td:nth-child(2)", `<i>'a <u>'k" `+quote+"\n"+`<i>'a <u>'k" `+tag)
	b.click("#alerts a")
	b.expect("#channel-name", `<u>'k" `+quote)
	b.expect("#events-count", "Alerts and episodes (2)")
	b.click("#retire")
	b.click("#confirm-run")
	b.click("#confirm-close")
	harness.Expect(b.t, conn, `SELECT channel ->> '<u>''k"' FROM lacuna.silent_channels`, tag)

	b.follow(`stream=a.b.<b>"s'&range=readings`)
	b.check(`a.b.<b>"s',<s>"$1`, `[...document.querySelectorAll('#stream-name option, #measure option')].map((option) => option.text)`)
	b.expect(".strip .name", `<u>'k" `+tag+" silent\n"+`<u>'k" `+quote)
	b.expectReadout(0.02, `2024-01-01 05:30:00: <s>"$1 11`)
	b.click("#run") // the query that the page suggests
	b.expect(".results tr:not(.evidence) td:first-child", tag+"\n"+quote)
	b.match(".why", `.* gap .*\n.* gap .*`)
	b.search(`'Brien \ "x`)
	b.expect(".strip .name", `<u>'k" `+quote)
	b.expectNoProblem()
	b.run(`SELECT "<img src=x>"`)
	b.expect("#sql .problem", `column "<img src=x>" does not exist (42703)`)
	b.follow("view=advice")
	b.match("#advice td:first-child", `a\.b\.<b>"s': <u>'k" <img .*`)
	b.check("Advice · Lacuna,0", `[document.title, `+madeFromNames+`]`)
}
