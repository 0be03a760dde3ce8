package page

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"lacuna/conformance/internal/harness"
)

var screenshots = flag.String("screenshots", "", "a directory to save pictures of the page in")

// Widths of the window.
const desktop, phone = 1200, 390

// browser is one tab, used as a person would. The methods that call the protocol themselves are for Chromium.
type browser struct {
	*rpc
	driver
}

// eval gives the value of a JavaScript expression as a string. Each %s in it stands for one of the strings.
func (b *browser) eval(expression string, strings ...string) string {
	b.t.Helper()
	literals := make([]any, len(strings))
	for i, text := range strings {
		literals[i], _ = json.Marshal(text) // a string always marshals
	}
	value, thrown := b.evaluate("(async () => String(await (" + fmt.Sprintf(expression, literals...) + ")))()")
	if thrown != nil {
		b.t.Fatalf("%s %q: %s", expression, strings, thrown)
	}
	return value
}

func (b *browser) check(want, expression string, strings ...string) {
	b.t.Helper()
	if got := b.eval(expression, strings...); got != want {
		b.t.Errorf("%s %q\nis %q, want %q", expression, strings, got, want)
	}
}

// open loads a server's page afresh, with the settings of its address.
func (b *browser) open(server *harness.Server, settings string) {
	b.t.Helper()
	b.navigate("about:blank")
	b.navigate(address(server) + "#" + settings)
	b.settle()
}

// follow goes to another view of the open page, as a link does.
func (b *browser) follow(settings string) {
	b.t.Helper()
	b.eval(`location.hash = %s`, settings)
	b.settle()
}

// settle waits until the page has its answers.
func (b *browser) settle() {
	b.t.Helper()
	harness.Eventually(b.t, "the page to settle", func() bool {
		if len(b.complaints) > 0 {
			b.t.Fatalf("the browser complains: %s", b.complaints)
		}
		value, _ := b.evaluate(`new Promise((done) => {
			const idle = () => String(document.querySelector('main') && !document.querySelector('[aria-busy=true]')), giveUp = Date.now() + 1000;
			const look = () => (idle() === 'false' && Date.now() < giveUp ? setTimeout(look, 10) : done(idle()));
			setTimeout(look, 10);
		})`)
		return value == "true"
	})
}

// text returns what the matching elements show, a line each. What is hidden is left out.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.eval(`[...document.querySelectorAll(%s)].filter((node) => node.checkVisibility({visibilityProperty: true}))
		.map((node) => (node.matches('input, textarea') ? node.value : node.innerText).replace(/\s+/g, ' ').trim()).join('\n')`, selector)
}

func (b *browser) expect(selector, want string) {
	b.t.Helper()
	b.match(selector, regexp.QuoteMeta(want))
}

// match returns the pattern's groups, or ends the part.
func (b *browser) match(selector, pattern string) []string {
	b.t.Helper()
	got, expression := b.text(selector), regexp.MustCompile("^(?:"+pattern+")$")
	groups := expression.FindStringSubmatch(got)
	if groups == nil {
		b.t.Errorf("%s shows:\n%s\nwant:\n%s\nproblems: %s", selector, got, pattern, strings.TrimSpace(b.text(".problem")))
		if expression.NumSubexp() > 0 {
			b.t.FailNow()
		}
		return nil
	}
	return groups[1:]
}

const awaitPatience = harness.Patience / 4

// await waits for what the page learns by itself.
func (b *browser) await(selector, want string) {
	b.t.Helper()
	for deadline := time.Now().Add(awaitPatience); b.text(selector) != want && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	b.expect(selector, want)
}

func (b *browser) expectNoProblem() {
	b.t.Helper()
	b.expect(".problem", "")
}

// place scrolls to an element, and returns the point at a share of the way across it.
func (b *browser) place(selector string, across float64) point {
	b.t.Helper()
	var box struct{ X, Y, Width, Height float64 }
	const find = `((node) => (node.scrollIntoView({block: 'nearest'}), JSON.stringify(node.getClientRects()[0])))(document.querySelector(%s))`
	if err := json.Unmarshal([]byte(b.eval(find, selector)), &box); err != nil {
		b.t.Fatalf("%s is not shown; problems: %s", selector, b.text(".problem"))
	}
	return point{box.X + across*box.Width, box.Y + box.Height/2}
}

func (b *browser) press(selector string) {
	b.t.Helper()
	b.clickAt(b.place(selector, 0.5))
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.press(selector)
	b.settle()
}

// doubleClick lets the page finish with the first click before the second comes, which is the harder case.
func (b *browser) doubleClick(selector string) {
	b.t.Helper()
	at := b.place(selector, 0.5)
	for clicks := 1; clicks <= 2; clicks++ {
		b.mouse("mousePressed", "left", at, clicks)
		b.mouse("mouseReleased", "left", at, clicks)
		b.settle()
	}
}

func (b *browser) mouse(event, button string, at point, clicks int) {
	chromium{b.rpc}.mouse(event, button, at, clicks)
}

func (b *browser) choose(selector, option string) {
	b.t.Helper()
	b.eval(`Object.assign(document.querySelector(%s), {value: %s}).dispatchEvent(new Event('change'))`, selector, option)
	b.settle()
}

// write replaces what is in a field.
func (b *browser) write(selector, text string) {
	b.t.Helper()
	b.eval(`((node) => (node.focus(), node.select()))(document.querySelector(%s))`, selector)
	b.insert(text)
}

var keyCodes = map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowRight": 39, "ArrowDown": 40}

// keys presses each in turn. A name may begin with "Ctrl+" or "held ".
func (b *browser) keys(names ...string) {
	b.t.Helper()
	for _, name := range names {
		name, held := strings.CutPrefix(name, "held ")
		name, control := strings.CutPrefix(name, "Ctrl+")
		event := object{"type": "keyDown", "key": name, "windowsVirtualKeyCode": keyCodes[name], "autoRepeat": held}
		if control {
			event["modifiers"] = 2
		} else if name == "Enter" {
			event["text"] = "\r"
		}
		b.call("Input.dispatchKeyEvent", event, nil)
		event["type"] = "keyUp"
		b.call("Input.dispatchKeyEvent", event, nil)
		if name != "Tab" {
			b.settle()
		}
	}
}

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

const plotArea = "#channel .u-over"

// pointAt moves the mouse to a share of the way across the channel's plot.
func (b *browser) pointAt(across float64) {
	b.t.Helper()
	b.mouse("mouseMoved", "none", b.place(plotArea, across), 0)
	b.settle()
}

func (b *browser) expectReadout(across float64, want string) {
	b.t.Helper()
	b.pointAt(across)
	b.expect("#readout .data div", want)
}

// audit has axe-core look at what is shown, and fails on anything that it reports. It saves a picture if that was asked for.
func (b *browser) audit(name string) {
	b.t.Helper()
	if b.eval(`typeof axe`) == "undefined" {
		source, err := os.ReadFile(filepath.Join(harness.Root(), ".ci", "page", "node_modules", "axe-core", "axe.min.js"))
		if err != nil {
			b.t.Fatalf("this test needs axe-core, which .ci/install installs: %v", err)
		}
		b.evaluate(string(source) + `; ''`)
	}
	const report = `axe.run({preload: false, resultTypes: ['violations']}).then(({violations}) =>
		violations.map(({id, impact, nodes}) => [id, impact, nodes[0].target, nodes[0].failureSummary].join(' ')).join('\n'))`
	if found := b.eval(report); found != "" {
		b.t.Errorf("axe-core on %s:\n%s", name, found)
	}
	b.screenshot(name, "body")
}

// screenshot saves a picture of the page down to the end of an element.
func (b *browser) screenshot(name, last string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	var size [2]int
	must(b.t, json.Unmarshal([]byte(b.eval(`JSON.stringify([innerWidth, Math.ceil(Math.max(document.querySelector(%s).getBoundingClientRect().bottom + scrollY + 10, 500))])`, last)), &size))
	b.resize(size[0], size[1])
	b.eval(`scrollTo(0, 0)`)
	var picture struct{ Data []byte }
	b.call("Page.captureScreenshot", nil, &picture)
	must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture.Data, 0o644))
	b.resize(size[0], 900)
}
