package page

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

func number(t *testing.T, text string) float64 {
	t.Helper()
	n, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
	must(t, err)
	return n
}

// span words two times as the page does.
func span(from, to string) string {
	if from == to {
		return from
	}
	return from + " to " + strings.TrimPrefix(to, from[:len("2024-01-01 ")])
}

// expectCells spells the chosen channel's strip: # is received, _ missing, ? perhaps missing, and a space nothing expected.
func (b *browser) expectCells(want string) {
	b.t.Helper()
	b.check(want, `((svg) => Array.from({length: svg.viewBox.baseVal.width}, (_, i) => [['inexact', '?'], ['missing', '_'], ['received', '#']]
		.find(([kind]) => svg.querySelector('.' + kind).isPointInFill(new DOMPoint(i + 0.5, 0.95)))?.[1] ?? ' ').join(''))(document.querySelector('.strip[aria-pressed=true] svg'))`)
}

// expectShade reads how opaque the plot that is shown is, at a share of its width and of its height.
func (b *browser) expectShade(across, down float64, want string) {
	b.t.Helper()
	b.check(want, `((over, x, y) => ((alpha) => alpha > 200 ? 'mark' : alpha > 80 ? 'bounds' : alpha > 0 ? 'gap' : 'clear')(over.parentNode.querySelector('canvas').getContext('2d')
		.getImageData(over.offsetLeft + x * over.offsetWidth, over.offsetTop + y * over.offsetHeight, 1, 1).data[3]))(
		[...document.querySelectorAll('.u-over')].findLast((node) => node.checkVisibility()), %s, %s)`, fmt.Sprint(across), fmt.Sprint(down))
}

func (b *browser) typeDates(from, to string) {
	b.t.Helper()
	b.write("#from", from)
	b.write("#to", to)
	b.click("#dates button")
}

const meters = `
	CREATE STREAM meters (id int8, ts timestamptz, kwh float8, volts int, PRIMARY KEY (id, ts)) WITH (period = '1 min', kwh.nondecreasing = true);
	INSERT INTO meters SELECT id, timestamptz '2024-01-01 00:00Z' + n * interval '1 min', n * 10, 230
	FROM unnest(ARRAY[1, 2, 9007199254740993]) id, generate_series(0, 9) n
	WHERE NOT (id = 2 AND n IN (0, 1, 8)) AND NOT (id > 2 AND n BETWEEN 3 AND 6)`

const metersGap = "Gap of 2024-01-01 05:33:00 to 05:36:00: 4 readings missing (period: a reading was due, and a later one came)\n"

func testPicture(b *browser, server *harness.Server) {
	harness.Exec(b.t, server.Connect(b.t), meters)
	b.open(server, "stream=meters&range=readings")
	b.expect("#zone", "Times in "+b.eval(`Intl.DateTimeFormat().resolvedOptions().timeZone`))
	b.expect("#from, #to", "2024-01-01 05:30:00\n2024-01-01 05:40:00")
	b.expect("#summary", "2 of 3 channels with gaps · 23 received · 5 missing")
	b.expect(".strip", "id 9007199254740993 silent 60.00% 6 received · 4 missing\nid 2 silent 87.50% 7 received · 1 missing\nid 1 silent 100% 10 received · 0 missing")
	b.expectCells("###____###")
	b.expectReadout(0.2, "2024-01-01 05:32:00: kwh 20")
	b.expectReadout(0.4, metersGap+"2024-01-01 05:34:00: kwh could have been 20 to 70")
	b.expectShade(0.43, 0.45, "bounds")
	b.expectShade(0.43, 0.2, "gap")
	b.expectShade(0.13, 0.2, "clear")
	b.choose("#measure", "volts")
	b.expectReadout(0.4, metersGap+"2024-01-01 05:34:00: volts is unknown, and nothing bounds it")
	b.expectShade(0.43, 0.45, "gap")
	b.choose("#filter", "gaps")
	b.expect("#gaps td:nth-child(2)", "2024-01-01 05:33:00\n2024-01-01 05:38:00")
	b.choose("#gaps-by", "latest")
	b.expect("#gaps td:nth-child(4)", "one slot\n3 min")

	b.click(".strip:nth-child(2)")
	b.expect("#channel-name", "id 2")
	b.expectCells("  ######_#")
	b.choose("#gaps-of", "channel")
	b.expect("#gaps td:first-child", "id 2")
	b.mouse("mousePressed", "left", b.place(plotArea, 0.65), 1)
	b.mouse("mouseMoved", "left", b.place(plotArea, 0.85), 0)
	b.mouse("mouseReleased", "left", b.place(plotArea, 0.85), 1)
	b.settle()
	b.match("#from, #to", `2024-01-01 05:36:[23]\d\S*\n2024-01-01 05:38:[23]\d\S*`)
	b.expect(".strip", "id 2 silent 50.00% 1 received · 1 missing")
	b.eval(`new Promise((done) => (addEventListener('popstate', done), history.back()))`)
	b.settle()
	b.expectCells("  ######_#")

	b.typeDates("2024-01-01 5:37", "2024-01-01T00:10:00Z")
	b.expectCells("#_#")
	for from, want := range map[string]string{"2024-02-30": `"2024-02-30" is not a time in .*`, "yesterday": `"yesterday" is not a time\. .*`, "2025-01-01": "The start must come before the end."} {
		b.typeDates(from, "2024-03-01")
		b.match("#date-problem", want)
	}
	b.click(`#ranges [value="1h"]`)
	b.expectCells(strings.Repeat("_", 60))

	// Clocks skip an hour in spring, and repeat one in autumn.
	b.call("Emulation.setTimezoneOverride", object{"timezoneId": "Europe/Berlin"}, nil)
	defer b.call("Emulation.setTimezoneOverride", object{"timezoneId": ""}, nil)
	b.typeDates("2024-03-31 02:30", "2024-04-01")
	b.match("#date-problem", `"2024-03-31 02:30" is not a time in .*`)
	b.typeDates("2024-10-27 00:30Z", "2024-10-27 01:30Z")
	b.expect("#from, #to", "2024-10-27 02:30:00+02\n2024-10-27 02:30:00+01")
	b.click("#dates button")
	b.expectCells(strings.Repeat("_", 60))
	b.expectNoProblem()
}

func testKindsOfStream(b *browser, server *harness.Server) {
	harness.Exec(b.t, server.Connect(b.t), `
		CREATE STREAM empty (k int, ts timestamptz, PRIMARY KEY (k, ts));
		CREATE STREAM notes (ts timestamp, note text) WITH (complete = true);
		INSERT INTO notes VALUES ('2024-01-01', 'a');
		CREATE STREAM counted (path int[], tag jsonb, ts timestamp, n int, v numeric CHECK (v BETWEEN 0 AND 9), PRIMARY KEY (path, tag, n)) WITH (sequence = n);
		INSERT INTO counted SELECT '{1,2}', '"x"', timestamp '2024-01-01' + at * interval '1s', n, n FROM (VALUES (0, 1), (1, 2), (2, 3), (7, 8), (8, 9)) v (at, n);
		CREATE STREAM odd (ts timestamptz PRIMARY KEY, v real) WITH (period = '1s', v.unknown_when = 'v = -999');
		INSERT INTO odd SELECT timestamptz '2024-01-01 00:00Z' + (n - 1) * interval '1s', v FROM unnest('{20.1, NaN, NULL, -999, Infinity}'::real[]) WITH ORDINALITY r (v, n);
		CREATE STREAM learned (k int, ts timestamptz, v int CHECK (v BETWEEN 0 AND 99), PRIMARY KEY (k, ts));
		INSERT INTO learned SELECT k, timestamptz '2024-01-01 00:00Z' + n * interval '1 min' + n % 3 * interval '1s', n
		FROM generate_series(1, 2) k, generate_series(0, 30) n WHERE k = 1 OR n NOT BETWEEN 18 AND 21;
		CREATE STREAM irregular (ts timestamptz PRIMARY KEY, v int);
		INSERT INTO irregular VALUES ('2024-01-01 00:00Z', 1), ('2024-01-01 00:03Z', 2), ('2024-01-01 00:10Z', 3);
		CREATE STREAM tokyo (ts timestamp PRIMARY KEY, v int CHECK (v BETWEEN 0 AND 9)) WITH (period = '1 min', zone = 'Asia/Tokyo');
		INSERT INTO tokyo SELECT timestamp '2024-01-01 09:00' + n * interval '1 min', n FROM generate_series(0, 9) n WHERE n <> 5`)
	b.open(server, "stream=empty")
	b.expect("#strips", "This stream has no channels yet.")
	show := func(stream string) {
		b.expectNoProblem()
		b.follow("range=readings&stream=" + stream)
	}
	show("notes")
	b.expect("#summary", "1 reading received · declared complete, so silence is no gap")
	show("counted")
	b.expect(".strip", "path [1, 2] · tag x silent ≤ 55.56% 5 received · 4 or more missing")
	b.pointAt(0.5)
	b.match("#readout .data div", `Gap of 2024-01-01 05:30:02 to 05:30:07: 4 readings missing \(sequence: .*\)\n.*: v could have been 0 to 9`)
	b.expectReadout(0.11, "2024-01-01 05:30:01: v 2")
	show("odd")
	b.expectReadout(0.02, "2024-01-01 05:30:00: v 20.1")
	b.expectReadout(0.4, "2024-01-01 05:30:02: v is unknown, and nothing bounds it")
	b.expectReadout(0.6, "2024-01-01 05:30:03: v is unknown, and nothing bounds it")
	show("learned")
	b.expect("#summary", "1 of 2 channels with gaps · 58 received · 4 missing")
	b.match("#facts", `every .* · learned · last heard .*`)
	b.pointAt(0.65)
	b.match("#readout .data div", `Gap of 2024-01-01 05:48:02\S* to 05:51:02\S*: 4 readings missing .*\n.*: v could have been 0 to 99`)
	show("irregular")
	b.expect(".strip", "irregular ≤ 100% 3 received · perhaps some missing")
	b.match("#facts", `.* · no schedule, so any number of readings may be missing · .*`)
	b.pointAt(0.2995)
	b.match("#readout .data div", `2024-01-01 05:33:00: v 2\nGap of .*: an unknown number of readings missing \(unscheduled: .*\n.*`)
	show("tokyo")
	b.expect("#from", "2024-01-01 05:30:00")
	b.expectCells("#####_####")
	b.expectReadout(0.2, "2024-01-01 05:32:00: v 2")
	b.pointAt(0.5)
	b.match("#readout .data div", `Gap of 2024-01-01 05:35:00: 1 reading missing .*\n2024-01-01 05:35:00: v could have been 0 to 9`)
	b.run(`SELECT max(v) FROM tokyo WITH HISTORY '5 min' ENDING '2024-01-01 00:07Z'`)
	b.match(".why", `v could have been as high as 9 in the gap of 2024-01-01 05:35:00 .*`)
	b.expectNoProblem()
}

// testFiguresAtEveryZoom holds each figure against a query that is not the page's own.
func testFiguresAtEveryZoom(b *browser, server *harness.Server) {
	conn := connect(b, server)
	harness.Exec(b.t, conn, `
		CREATE STREAM s (k int, ts timestamptz, v float8, PRIMARY KEY (k, ts)) WITH (period = '10s', v.max_change = '0.7 per 1 min');
		INSERT INTO s SELECT k, timestamptz '2024-03-01 00:00' + n * interval '10s', round(sin(n / 100.0)::numeric, 3) FROM generate_series(1, 2) k, generate_series(0, 20000) n
		WHERE (n * n + k) % 23 <> 3 AND n % 17 <> 5 AND n NOT BETWEEN 8600 AND 8999;
		ALTER STREAM s EXPECT NOTHING FROM '2024-03-08'`) // or its last gap would grow between the page's query and ours
	sql := func(format string, args ...any) string { return harness.Text(b.t, conn, fmt.Sprintf(format, args...)) }
	readings := regexp.MustCompile(`^(\S+ \S+)(?: to (?:(\S+) )?(\S+))?: v (\S+)(?: to (\S+), mean (\S+), in (\S+) readings)?$`)
	bounds := regexp.MustCompile(`^(\S+ \S+): v could have been (\S+) to (\S+)$`)
	outage := time.Date(2024, 3, 2, 0, 10, 0, 0, time.UTC) // on the page's clock
	b.open(server, `stream=s&channel={"k": 1}&gaps=channel`)
	for _, length := range []time.Duration{20 * 24 * time.Hour, 24 * time.Hour, 3 * time.Hour, 10 * time.Minute, 30 * time.Second} {
		start := outage.Add(-length / 2)
		from, to := start.Format(time.DateTime), start.Add(length).Format(time.DateTime)
		b.typeDates(from, to)
		got := strings.ReplaceAll(b.match("#summary", `.* gaps · (.*)`)[0], ",", "")
		if want := sql(`SELECT count(*) FILTER (WHERE answer_class = 'certain') || ' received · ' || count(*) FILTER (WHERE answer_class = 'candidate') || ' missing'
			FROM (SELECT k, ts, v FROM s WITH HISTORY FROM '%s' TO '%s') h`, from, to); got != want {
			b.t.Errorf("over %v the page counts %s, and SQL %s", length, got, want)
		}
		gaps := fmt.Sprintf(`FROM lacuna.gaps WHERE channel = '{"k": 1}' AND last_ts >= '%s' AND first_ts < '%s'`, from, to)
		b.expect("#gaps td:is(:nth-child(2), :nth-child(3), :nth-child(5))", strings.ReplaceAll(sql(
			`SELECT first_ts::timestamp, last_ts::timestamp, to_char(missing, 'FM999,999,999') %s ORDER BY missing DESC, first_ts DESC LIMIT 8`, gaps), "|", "\n"))

		for _, across := range []float64{0.5, 0.4731, 0.517, 0.02} {
			b.pointAt(across)
			at := start.Add(time.Duration(across * float64(length))).Format("2006-01-02 15:04:05.000")
			shown := b.text("#readout .data div")
			if gap := strings.Split(sql(`SELECT first_ts::timestamp, last_ts::timestamp, to_char(missing, 'FM999,999,999') FROM lacuna.gaps
				WHERE channel = '{"k": 1}' AND '%s' BETWEEN first_ts AND last_ts`, at), "|"); len(gap) == 3 &&
				!strings.Contains(shown, fmt.Sprintf("Gap of %s: %s reading", span(gap[0], gap[1]), gap[2])) || across == 0.5 && len(gap) != 3 {
				b.t.Errorf("over %v at %s the page shows\n%s\nand SQL the gap %q", length, at, shown, gap)
			}
			for line := range strings.SplitSeq(shown, "\n") {
				if m := readings.FindStringSubmatch(line); m != nil {
					if m[3] == "" {
						m[3], m[5], m[6], m[7] = m[1][11:], m[4], m[4], "1"
					}
					if m[2] == "" {
						m[2] = m[1][:10]
					}
					if sql(`SELECT min(v) = %s AND max(v) = %s AND abs(avg(v) - %s) < 1e-6 AND count(*) = %v FROM s WHERE k = 1 AND ts BETWEEN '%s' AND '%s %s'`,
						m[4], m[5], m[6], number(b.t, m[7]), m[1], m[2], m[3]) != "t" {
						b.t.Errorf("over %v the page shows %q, which is not what was stored", length, line)
					}
				} else if m := bounds.FindStringSubmatch(line); m != nil {
					slot := strings.Split(sql(`SELECT lower_bound(v), upper_bound(v), abs(extract(epoch FROM ts - '%s')) FROM s WHERE k = 1 AND ts = '%s' WITH HISTORY ALL`, at, m[1]), "|")
					low, high := number(b.t, slot[0]), number(b.t, slot[1])
					under, over := low-number(b.t, m[2]), number(b.t, m[3])-high
					if min(under, over) < -1e-12 || max(under, over) > 1e-4*math.Max(high-low, 1) || across == 0.5 && number(b.t, slot[2]) > 5+length.Seconds()/1000 {
						b.t.Errorf("over %v at %s the page shows %q, and SQL %q", length, at, line, slot)
					}
				} else if !strings.HasPrefix(line, "Gap of ") {
					b.t.Errorf("over %v at %s the page shows %q", length, at, line)
				}
			}
			if across == 0.5 && !strings.Contains(shown, "could have been") {
				b.t.Errorf("over %v the outage has no bounds: %s", length, shown)
			}
		}
	}
}

func testAlertsAndEpisodes(b *browser, server *harness.Server) {
	conn := connect(b, server)
	harness.Exec(b.t, conn, `
		CREATE STREAM s (k int, ts timestamptz, v int CHECK (v BETWEEN 0 AND 99), PRIMARY KEY (k, ts)) WITH (period = '1 min');
		INSERT INTO s SELECT k, timestamptz '2024-01-01 00:00Z' + n * interval '1 min', CASE WHEN k = 1 AND n IN (2, 3) THEN 60 + n ELSE 10 END
		FROM generate_series(1, 2) k, generate_series(0, 9) n WHERE k = 2 OR n <> 7;
		CREATE ALERT hot AS SELECT k AS sensor, max(v) FROM s GROUP BY k HAVING max(v) > 50 WITH HISTORY ALL`)
	awaitAlerts(b, conn, 2)
	b.open(server, "stream=s&range=readings")
	b.click("#events summary")
	b.expect("#level", "50")
	b.match("#events tbody tr", `Episode of v > 50 candidate .*\nEpisode of v > 50 certain 2024-01-01 05:32:00 2024-01-01 05:34:00 2 min 63`)
	b.expectShade(0.3, -0.05, "mark")
	b.expectShade(0.5, -0.05, "clear")
	b.expectReadout(0.3, "2024-01-01 05:33:00: v 63\nEpisode of v > 50 certain: 2024-01-01 05:32:00 to 05:34:00")
	b.write("#level", "20")
	b.choose("#operator", "<")
	b.click("#episodes button")
	b.expect("#events tbody tr:last-child", "Episode of v < 20 certain 2024-01-01 05:30:00 2024-01-01 05:32:00 2 min 10")

	for channel, want := range map[string]string{"1": "firing", "2": "possible"} {
		b.follow(`stream=s&range=1h&episodes=none&channel={"k": ` + channel + `}`)
		b.match("#events tbody tr", `Alert hot, sensor `+channel+` `+want+` .* still open .*`)
	}
}

func fleet(channels int) string {
	return fmt.Sprintf(`
		CREATE STREAM fleet (site text, device text, ts timestamptz, v float8, PRIMARY KEY (site, device, ts)) WITH (period = '1h');
		INSERT INTO fleet SELECT 'hall ' || device %% 7, 'pump-' || device, date_trunc('minute', now()) - n * interval '1h', n FROM generate_series(1, %d) device, generate_series(0, 23) n
		WHERE device = 2 OR (n IN (0, 23) OR (device + n) %% 20 <> 0) AND NOT (device %% 1000 = 777 AND n < 12)`, channels)
}

func testSearch(b *browser, server *harness.Server) {
	harness.Exec(b.t, server.Connect(b.t), fleet(3000))
	b.open(server, "stream=fleet")
	b.match(".strip .name", `(?:site hall \d · device pump-\d?777 silent\n){3}(?:site hall \d · device pump-\d+\n?){9}`)
	b.click("#coverage .pager button:last-child")
	b.expect("#coverage .pager span", "13 to 24 of 3,000")
	for _, search := range []string{"pump-2", "PUMP-2 ", "site hall 2 · device pump-2", "device pump-2", "pump-2 hall 2"} {
		b.search(search)
		b.expect(".strip:first-child .name, #channel-name", "site hall 2 · device pump-2\nsite hall 2 · device pump-2")
	}
	b.search("pump-2")
	b.expect("#coverage .pager span", "1 to 12 of 1,111")
	b.expect("#summary, .strip:nth-child(2)", "1,111 channels found\nsite hall 0 · device pump-21 95.83% 23 received · 1 missing")
	b.choose("#sort", "worst")
	b.match(".strip:nth-child(-n+2) .name", `.* pump-2\n.* pump-2777 silent`)
	b.search("100%")
	b.expect("#strips, #channel", "No channel matches.")
	b.expectNoProblem()
}

// testLostData shows that nothing stays on the page under another name, or as if it were current.
func testLostData(b *browser, server *harness.Server) {
	harness.Exec(b.t, server.Connect(b.t), meters+"; CREATE STREAM other (ts timestamptz PRIMARY KEY, v int)")
	const figures = "#summary, .strip, #channel-name, .plot, #gaps td, #warning"
	b.open(server, "stream=gone")
	b.expect(".problem, "+figures, "There is no stream gone.")
	b.follow("stream=meters")
	b.follow("stream=gone")
	b.expect(".problem, "+figures, "There is no stream gone.")
	b.follow(`stream=meters&channel={"id": 1}`)
	b.follow(`stream=meters&channel={"id": 7}`)
	b.expect(".problem, #channel-name, .plot", `meters has no channel {"id": 7}.`)
	b.follow("stream=meters&measure=gone")
	b.expect(".problem, #channel-name, .plot", "meters has no column gone that you may read.")
	b.follow("stream=meters&range=soon")
	b.match(".problem, "+figures, "The range soon is neither .*")

	b.follow("view=now")
	b.follow("stream=meters")
	server.Freeze()
	b.eval(`Object.assign(document.querySelector('#stream-name'), {value: 'other'}).dispatchEvent(new Event('change'))`)
	b.expect(figures, "")
	server.Kill()
	b.settle()
	b.expect(".problem, "+figures, "The server cannot be reached.")
	b.follow("view=now")
	b.expect(".tile, td, .empty", "")
	b.match(".problem", `(?:The server cannot be reached\.\n?){4}`)
}
