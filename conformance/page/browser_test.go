// Package page uses the web page in headless Chromium.
package page

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

var screenshots = flag.String("screenshots", "", "a directory to save pictures of the page in")

// object is a message of Chromium's DevTools protocol.
type object = map[string]any

// browser is one tab, driven over the pipe that --remote-debugging-pipe opens.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	lastID   int
	session  string
	// requests lists the URLs fetched; complaints, the uncaught errors and what the content security policy blocked.
	requests, complaints []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	// Chromium's helpers write here for a moment after it ends, which t.TempDir would take for a failure.
	profile, err := os.MkdirTemp("", "lacuna-chromium-")
	must(t, err)
	args := []string{"--headless", "--remote-debugging-pipe", "--user-data-dir=" + profile, "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars"}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	command := harness.Client(t, harness.Program(t, "chromium", "chromium"), args...)
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	command.Env, command.ExtraFiles = append(command.Env, "TZ=UTC", "TMPDIR="+profile), []*os.File{theirCommands, theirReplies}
	must(t, command.Start())
	must(t, theirCommands.Close())
	must(t, theirReplies.Close())
	t.Cleanup(func() { _, _, _, _ = commands.Close(), command.Wait(), replies.Close(), os.RemoveAll(profile) })

	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.call(domain+".enable", nil, nil)
	}
	b.resize(1200, 900)
	return b
}

// call sends a command, and notes the events that come before its result.
func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.lastID++
	request, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
	}{b.lastID, b.session, method, params})
	must(b.t, err)
	_, err = b.commands.Write(append(request, 0))
	must(b.t, err)
	for {
		text, err := b.replies.ReadBytes(0)
		must(b.t, err)
		var message struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct {
				Request struct{ URL string }
				Entry   struct{ Source string }
			}
		}
		must(b.t, json.Unmarshal(text[:len(text)-1], &message))
		switch {
		case message.Method == "Network.requestWillBeSent":
			b.requests = append(b.requests, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown", message.Params.Entry.Source == "security":
			b.complaints = append(b.complaints, string(text))
		case message.ID != b.lastID:
		case message.Error != nil:
			b.t.Fatalf("%s: %s", method, message.Error)
		case result != nil:
			must(b.t, json.Unmarshal(message.Result, result))
			return
		default:
			return
		}
	}
}

// eval gives the value of a JavaScript expression as a string. Each %s in it stands for one of the strings.
func (b *browser) eval(expression string, strings ...string) string {
	b.t.Helper()
	literals := make([]any, len(strings))
	for i, text := range strings {
		literals[i], _ = json.Marshal(text) // a string always marshals
	}
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{"expression": "(async () => String(await (" + fmt.Sprintf(expression, literals...) + ")))()", "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s %q: %s", expression, strings, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// open loads a page afresh.
func (b *browser) open(url string) {
	b.t.Helper()
	b.call("Page.navigate", object{"url": "about:blank"}, nil)
	b.call("Page.navigate", object{"url": url}, nil)
	b.settle()
}

// settle waits until the page has its answers.
func (b *browser) settle() {
	b.t.Helper()
	harness.Eventually(b.t, "the page to settle", func() bool {
		time.Sleep(20 * time.Millisecond)
		if len(b.complaints) > 0 {
			b.t.Fatalf("the browser complains: %s", b.complaints)
		}
		return b.eval(`document.querySelector('main') && !document.querySelector('[aria-busy=true]')`) == "true"
	})
}

// text returns what the matching elements show, a line each.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.eval(`[...document.querySelectorAll(%s)].map((node) => node.innerText.replace(/\s+/g, ' ').trim()).join('\n')`, selector)
}

func (b *browser) expect(selector, want string) {
	b.t.Helper()
	b.match(selector, regexp.QuoteMeta(want))
}

func (b *browser) match(selector, pattern string) {
	b.t.Helper()
	if got := b.text(selector); !regexp.MustCompile("^(?:" + pattern + ")$").MatchString(got) {
		b.t.Errorf("%s shows:\n%s\nwant:\n%s\nproblems: %s", selector, got, pattern, strings.TrimSpace(b.text(".problem")))
	}
}

// mouse sends an event at a share of the way across an element.
func (b *browser) mouse(event, button, selector string, across float64) {
	b.t.Helper()
	var box struct{ X, Y, Width, Height float64 }
	const find = `((node) => (node.scrollIntoView({block: 'nearest'}), JSON.stringify(node.getBoundingClientRect())))(document.querySelector(%s))`
	must(b.t, json.Unmarshal([]byte(b.eval(find, selector)), &box))
	b.call("Input.dispatchMouseEvent", object{"type": event, "button": button, "clickCount": 1, "x": box.X + across*box.Width, "y": box.Y + box.Height/2}, nil)
}

func (b *browser) press(selector string) {
	b.t.Helper()
	b.mouse("mousePressed", "left", selector, 0.5)
	b.mouse("mouseReleased", "left", selector, 0.5)
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.press(selector)
	b.settle()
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
	b.call("Input.insertText", object{"text": text}, nil)
}

func (b *browser) screenshot(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	var size [2]float64
	must(b.t, json.Unmarshal([]byte(b.eval(`JSON.stringify([innerWidth, document.body.offsetHeight])`)), &size))
	var picture struct{ Data []byte }
	b.call("Page.captureScreenshot", object{"captureBeyondViewport": true, "clip": object{"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1}}, &picture)
	must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture.Data, 0o644))
}
