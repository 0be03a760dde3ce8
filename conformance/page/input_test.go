package page

import (
	"strings"

	"lacuna/conformance/internal/harness"
)

// tabTo presses Tab until an element has the focus.
func (b *browser) tabTo(selector string) {
	b.t.Helper()
	for range 100 {
		if b.eval(`document.activeElement.matches(%s)`, selector) == "true" {
			return
		}
		b.keys("Tab")
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

func (b *browser) expectFocus(selector string) {
	b.t.Helper()
	b.check("true", `document.activeElement.matches(%s) && document.activeElement.checkVisibility({visibilityProperty: true}) || document.activeElement.cloneNode().outerHTML`, selector)
}

func testKeyboard(b *browser, server *harness.Server) {
	harness.Exec(b.t, server.Connect(b.t), meters+`; INSERT INTO meters SELECT id, '2024-01-01 00:09Z', 1, 1 FROM generate_series(3, 14) id`)
	b.open(server, "")
	b.tabTo("#silent .pager button:last-child")
	b.keys("Enter", "Enter")
	b.expect("#silent .pager span", "11 to 15 of 15")
	b.expectFocus("#silent .pager button:last-child")
	b.tabTo("#streams a")
	b.eval(`document.querySelector('#refresh').click()`) // as the timer does
	b.settle()
	b.expectFocus("#streams a")
	b.keys("Enter")
	b.expectFocus("#views")
	b.tabTo("#warning a")
	b.keys("Enter")
	b.expectFocus("#warning-text")

	b.tabTo(".strip:nth-child(2)")
	b.keys("Enter")
	b.expect("#channel-name", "id 2")
	b.expectFocus(".strip:nth-child(2)")
	b.tabTo("#channel .plot")
	b.keys("Home", "ArrowRight", "ArrowRight", "ArrowRight")
	b.expect("#readout .data div", "2024-01-01 05:33:00: kwh 30")
	b.keys("End", "ArrowLeft", "ArrowLeft")
	b.check("true", `/^Gap of 2024-01-01 05:38:00: .*could have been 70 to 90$/.test(document.activeElement.ariaValueText)`)
	b.keys("+")
	b.expect("#from, #to", "2024-01-01 05:34:00\n2024-01-01 05:39:00")
	b.keys("PageUp", "-")
	b.expect("#from, #to", "2024-01-01 05:29:00\n2024-01-01 05:39:00")
	b.expectFocus("#channel .plot")

	b.tabTo("#retire")
	b.keys("Enter")
	b.expectFocus("dialog input")
	b.keys("Escape")
	b.expectFocus("#retire")
	b.keys("Enter", "Enter")
	b.expectFocus("#confirm-close")
	b.keys("Enter")
	b.expectFocus("#retire")
	b.tabTo("#gaps a")
	b.keys("Enter")
	b.expect("#channel-name", "id 9007199254740993")
	b.expectFocus("#gaps *")
	b.tabTo("#run")
	b.keys("Enter")
	b.expectFocus("#run")
	b.tabTo(".why button")
	b.keys("Enter")
	b.expectFocus(".why")
	b.tabTo("#show-chart")
	b.keys("Enter")
	b.tabTo("#chart .plot")
	b.keys("Home")
	b.match("#chart .readout", `id 1 min 0 .*`)

	// Every control that is shown can be reached.
	b.check("", `[...document.querySelectorAll('*')].filter((node) => node.onclick && node.checkVisibility() && node.tabIndex < 0).map((node) => node.outerHTML)`)
}

func testTouch(b *browser, server *harness.Server) {
	const name = "sensor pump-house-north/compressor-7/discharge_temperature_in_degrees_celsius_"
	harness.Exec(b.t, server.Connect(b.t), `CREATE STREAM plant (sensor text, ts timestamptz, v int, PRIMARY KEY (sensor, ts)) WITH (period = '1 min');
		INSERT INTO plant SELECT '`+strings.TrimPrefix(name, "sensor ")+`' || k, timestamptz '2024-01-01 00:00+05:30' + n * interval '1 min', n FROM generate_series(1, 2) k, generate_series(0, 59) n`)
	b.resize(phone, 800)
	b.open(server, "")
	b.expectNothingCut()
	b.follow("stream=plant&range=readings")
	b.expect(".strip .name", name+"1 silent\n"+name+"2 silent")
	b.expectNothingCut()
	gesture := func(shares ...[2]float64) {
		var fingers [][2]point
		for _, share := range shares {
			fingers = append(fingers, [2]point{b.place(plotArea, share[0]), b.place(plotArea, share[1])})
		}
		b.touch(fingers...)
		b.settle()
	}
	gesture([2]float64{0.5, 0.5})
	b.expect("#readout .data div", "2024-01-01 00:30:00: v 30")
	gesture([2]float64{0.4, 0.1}, [2]float64{0.6, 0.9})
	b.match("#from, #to", `2024-01-01 00:22:\d\d\n2024-01-01 00:37:\d\d`)
	gesture([2]float64{0.1, 0.3}, [2]float64{0.9, 0.7})
	b.match("#from, #to", `2024-01-01 00:1[45]:\d\d\n2024-01-01 00:4[45]:\d\d`)
	gesture([2]float64{0.25, 0.75})
	b.match("#from, #to", `2024-01-01 00:22:\d\d\n2024-01-01 00:37:\d\d`)
}

func (b *browser) logIn(user, password string) {
	b.t.Helper()
	b.write("#login-user", user)
	b.write("#login-password", password)
	b.click("#login button")
}

func testLogin(b *browser, server *harness.Server) {
	asAdmin := func(sql string) { harness.Psql(b.t, server.URL()+"&password="+password, sql, "-v", "ON_ERROR_STOP=1") }
	asAdmin(meters + `; CREATE USER rita PASSWORD 'größe'; GRANT SELECT ON meters TO rita;
		CREATE STREAM secret (ts timestamptz PRIMARY KEY, v int) WITH (period = '1s'); INSERT INTO secret VALUES ('2024-01-01', 1);
		CREATE ALERT secret_alert AS SELECT max(v) FROM secret WITH HISTORY ALL;`)
	b.open(server, "stream=meters&range=readings")
	b.expect("h2, nav", "Log in")
	if _, isChromium := b.driver.(chromium); isChromium {
		b.audit("login")
	}
	b.logIn("rita", "wrong")
	b.expect(".problem", "The name or the password is wrong.")
	b.logIn("rita", "größe")
	b.expect("#user, #channel-name", "rita\nid 9007199254740993")
	b.check("", `document.cookie + document.querySelector('#login-password').value`)
	b.expect(".for-admins", "")
	b.run("DROP STREAM meters")
	b.match("#sql .problem", `must be owner .*\(42501\).*`)
	b.run("SUBSCRIBE SELECT current_user, count(*) FROM meters")
	b.await(resultRows, "rita 23")

	asAdmin("ALTER USER rita PASSWORD 'new';")
	b.click("#refresh")
	b.expect("h2, .problem", "Log in\nYour session has ended. Log in again.")
	b.logIn("rita", "new")
	b.match("#text", "SUBSCRIBE .*")
	b.open(server, "")
	b.expect("#user, #streams td:first-child, .problem", "rita\nmeters")
	b.match(".tile", `0 firing .*\n0 possible .*\n3 silent of 3 channels`)

	b.press("#logout")
	harness.Eventually(b.t, "the form", func() bool {
		shown, _ := b.evaluate(`String(document.querySelector('#login')?.hidden)`)
		return shown == "false"
	})
	b.check("false", `/rita|meters/.test(document.body.textContent)`)
	b.check("401", `fetch('query', {method: 'POST', body: 'SELECT 1', headers: {'X-Lacuna-Page': 'test'}}).then(({status}) => status)`)
	b.logIn("lacuna", password)
	b.expect("#user, nav .for-admins", "Rejects\nImport\nlacuna")
}
