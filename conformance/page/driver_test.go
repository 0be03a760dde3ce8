// Package page uses the web page in headless Chromium, and a part of it in Firefox.
package page

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/child"
)

// zone is the browsers'. It is not the server's, so that a time in the wrong zone shows.
const zone = "Asia/Kolkata"

// object is a message to a browser.
type object = map[string]any

type point struct{ X, Y float64 }

// driver is what differs between browsers. Its input is the browser's own, not events made up by a script.
type driver interface {
	navigate(url string)
	// evaluate awaits an expression that gives a string.
	evaluate(expression string) (value string, thrown json.RawMessage)
	resize(width, height int)
	clickAt(at point)
	// touch puts down a finger at the first of each pair of points, and lifts it at the second.
	touch(fingers ...[2]point)
	insert(text string)
}

// rpc makes the calls of both protocols, which differ little.
type rpc struct {
	t       *testing.T
	send    func([]byte) error
	receive func() ([]byte, error)
	lastID  int
	session string
	// requests lists the URLs fetched; complaints, the uncaught errors and what the content security policy blocked.
	requests, complaints []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// call sends a command, and notes the events that come before its result.
func (r *rpc) call(method string, params object, result any) {
	r.t.Helper()
	r.lastID++
	if params == nil {
		params = object{}
	}
	request, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  object `json:"params"`
	}{r.lastID, r.session, method, params})
	must(r.t, err)
	must(r.t, r.send(request))
	for {
		text, err := r.receive()
		must(r.t, err)
		var message struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct {
				Type    string
				Request struct{ URL string }
				Entry   struct{ Source string }
			}
		}
		must(r.t, json.Unmarshal(text, &message))
		switch {
		case message.Method == "Network.requestWillBeSent":
			r.requests = append(r.requests, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown", message.Params.Entry.Source == "security", message.Params.Type == "javascript":
			r.complaints = append(r.complaints, string(text))
		case message.ID != r.lastID:
		case message.Error != nil && strings.HasSuffix(method, ".evaluate"):
			return // the page was replaced meanwhile
		case message.Error != nil:
			r.t.Fatalf("%s: %s", method, text)
		case result != nil:
			must(r.t, json.Unmarshal(message.Result, result))
			return
		default:
			return
		}
	}
}

// newProfile is not t.TempDir, since a browser's helpers write there for a moment after it ends.
func newProfile(t *testing.T) string {
	profile, err := os.MkdirTemp("", "lacuna-browser-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	return profile
}

// browserCommand is not harness.Client, whose patience is for one part and not for them all.
func browserCommand(t *testing.T, program, profile string, args ...string) *exec.Cmd {
	command := exec.Command(harness.Program(t, program, program), args...)
	command.Env, command.SysProcAttr = append(os.Environ(), "LC_ALL=C.UTF-8", "TZ="+zone, "HOME="+profile, "TMPDIR="+profile), child.StopWithParent()
	return command
}

// chromium is driven over the pipe that --remote-debugging-pipe opens. Its headless shell is lighter than the whole browser.
type chromium struct{ *rpc }

func startChromium(t *testing.T) *browser {
	t.Helper()
	profile := newProfile(t)
	args := []string{"--remote-debugging-pipe", "--user-data-dir=" + profile, "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--disable-site-isolation-trials", "--disable-features=BackForwardCache,SpareRendererForSitePerProcess",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	command := browserCommand(t, "chromium-headless-shell", profile, args...)
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	command.ExtraFiles = []*os.File{theirCommands, theirReplies}
	must(t, command.Start())
	must(t, theirCommands.Close())
	must(t, theirReplies.Close())
	t.Cleanup(func() { _, _, _ = commands.Close(), command.Wait(), replies.Close() })

	reader := bufio.NewReader(replies)
	c := chromium{&rpc{t: t}}
	c.send = func(message []byte) error {
		_, err := commands.Write(append(message, 0))
		return err
	}
	c.receive = func() ([]byte, error) {
		message, err := reader.ReadBytes(0)
		return message[:max(len(message)-1, 0)], err
	}
	b := &browser{rpc: c.rpc, driver: c}
	b.newTab()
	return b
}

// newTab opens a tab of Chromium's, and turns to it. It returns a function that closes it.
func (b *browser) newTab() (closeTab func()) {
	earlier := b.session
	var tab struct{ TargetID, SessionID string }
	b.session = ""
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.call(domain+".enable", nil, nil)
	}
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	b.resize(desktop, 900)
	return func() {
		b.session = ""
		b.call("Target.closeTarget", object{"targetId": tab.TargetID}, nil)
		b.session = earlier
	}
}

func (c chromium) navigate(url string) { c.call("Page.navigate", object{"url": url}, nil) }

// evaluation is a reply in either protocol.
type evaluation struct {
	Result           struct{ Value string }
	ExceptionDetails json.RawMessage
}

func (c chromium) evaluate(expression string) (string, json.RawMessage) {
	var reply evaluation
	c.call("Runtime.evaluate", object{"expression": expression, "awaitPromise": true}, &reply)
	return reply.Result.Value, reply.ExceptionDetails
}

func (c chromium) resize(width, height int) {
	c.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width == phone}, nil)
	c.call("Emulation.setTouchEmulationEnabled", object{"enabled": width == phone, "maxTouchPoints": 2}, nil)
}

func (c chromium) mouse(event, button string, at point, clicks int) {
	c.call("Input.dispatchMouseEvent", object{"type": event, "button": button, "clickCount": clicks, "x": at.X, "y": at.Y}, nil)
}

func (c chromium) clickAt(at point) {
	c.mouse("mousePressed", "left", at, 1)
	c.mouse("mouseReleased", "left", at, 1)
}

func (c chromium) touch(fingers ...[2]point) {
	for step, event := range []string{"touchStart", "touchMove", "touchMove"} {
		var points []object
		for id, f := range fingers {
			share := float64(step) / 2
			points = append(points, object{"id": id, "x": f[0].X + (f[1].X-f[0].X)*share, "y": f[0].Y + (f[1].Y-f[0].Y)*share})
		}
		c.call("Input.dispatchTouchEvent", object{"type": event, "touchPoints": points}, nil)
	}
	c.call("Input.dispatchTouchEvent", object{"type": "touchEnd", "touchPoints": []object{}}, nil)
}

func (c chromium) insert(text string) { c.call("Input.insertText", object{"text": text}, nil) }

// firefox is driven by WebDriver BiDi.
type firefox struct {
	*rpc
	tab string
}

// firefoxSettings keep it from looking for any other host.
const firefoxSettings = `user_pref("network.dns.disabled", true);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("dom.w3c_touch_events.enabled", 1);
`

func startFirefox(t *testing.T) *browser {
	t.Helper()
	profile := newProfile(t)
	must(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxSettings), 0o600))
	command := browserCommand(t, "firefox-esr", profile, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	must(t, command.Start())
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	var server struct {
		Port int `json:"ws_port"`
	}
	harness.Eventually(t, "Firefox to listen", func() bool {
		time.Sleep(50 * time.Millisecond)
		content, _ := os.ReadFile(filepath.Join(profile, "WebDriverBiDiServer.json")) // it is not there at first
		return json.Unmarshal(content, &server) == nil
	})
	socket, _, err := new(websocket.Dialer).Dial(fmt.Sprintf("ws://127.0.0.1:%d/session", server.Port), nil)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })

	f := &firefox{rpc: &rpc{t: t}}
	f.send = func(message []byte) error { return socket.WriteMessage(websocket.TextMessage, message) }
	f.receive = func() ([]byte, error) {
		_, message, err := socket.ReadMessage()
		return message, err
	}
	f.call("session.new", object{"capabilities": object{}}, nil)
	var tab struct{ Context string }
	f.call("browsingContext.create", object{"type": "tab"}, &tab)
	f.tab = tab.Context
	f.call("session.subscribe", object{"events": []string{"log.entryAdded"}, "contexts": []string{f.tab}}, nil)
	return &browser{rpc: f.rpc, driver: f}
}

func (f *firefox) navigate(url string) {
	f.call("browsingContext.navigate", object{"context": f.tab, "url": url, "wait": "complete"}, nil)
}

func (f *firefox) evaluate(expression string) (string, json.RawMessage) {
	var reply evaluation
	f.call("script.evaluate", object{"expression": expression, "awaitPromise": true, "target": object{"context": f.tab}}, &reply)
	return reply.Result.Value, reply.ExceptionDetails
}

func (f *firefox) resize(width, height int) {
	f.call("browsingContext.setViewport", object{"context": f.tab, "viewport": object{"width": width, "height": height}}, nil)
}

func (f *firefox) drag(kind string, paths ...[2]point) {
	var sources []object
	for i, path := range paths {
		moveTo := func(at point) object { return object{"type": "pointerMove", "x": int(at.X), "y": int(at.Y)} }
		sources = append(sources, object{"type": "pointer", "id": fmt.Sprint(kind, i), "parameters": object{"pointerType": kind},
			"actions": []object{moveTo(path[0]), {"type": "pointerDown", "button": 0}, moveTo(path[1]), {"type": "pointerUp", "button": 0}}})
	}
	f.call("input.performActions", object{"context": f.tab, "actions": sources}, nil)
}

func (f *firefox) clickAt(at point)          { f.drag("mouse", [2]point{at, at}) }
func (f *firefox) touch(fingers ...[2]point) { f.drag("touch", fingers...) }

func (f *firefox) insert(text string) {
	var keys []object
	for _, key := range text {
		keys = append(keys, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	f.call("input.performActions", object{"context": f.tab, "actions": []object{{"type": "key", "id": "keys", "actions": keys}}}, nil)
}
