// Package alerts tests alerts from outside, with a real Alertmanager and a webhook, both on loopback.
package alerts

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

// alert is one as a webhook gets it, or as Alertmanager lists it.
type alert struct {
	Labels, Annotations map[string]string
	StartsAt, EndsAt    time.Time
	Fingerprint         string
}

func (a alert) String() string {
	return strings.Join(slices.DeleteFunc([]string{a.Labels["alertname"], a.Labels["alert"], a.Labels["freezer"], a.Labels["certainty"], a.Annotations["reason"]},
		func(part string) bool { return part == "" }), " ")
}

type request struct {
	header http.Header
	body   []byte
	Status string
	Alerts []struct {
		alert
		Status string
	}
}

// webhook keeps the requests that it takes.
type webhook struct {
	*httptest.Server
	down    atomic.Bool
	refused atomic.Int64

	mu       sync.Mutex
	requests []request
}

func newWebhook(t *testing.T) *webhook {
	w := &webhook{}
	w.Server = httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if w.down.Load() || err != nil {
			w.refused.Add(1)
			http.Error(reply, "down", http.StatusServiceUnavailable)
			return
		}
		taken := request{header: r.Header, body: body}
		if err := json.Unmarshal(body, &taken); err != nil {
			t.Errorf("%v, in %s", err, body)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.requests = append(w.requests, taken)
	}))
	t.Cleanup(w.Close)
	return w
}

func (w *webhook) taken() []request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

// heard lists what it has been told, in order.
func (w *webhook) heard() (lines []string) {
	for _, r := range w.taken() {
		for _, a := range r.Alerts {
			lines = append(lines, a.Status+" "+a.String())
		}
	}
	return lines
}

// await waits until it has been told something, and returns that.
func (w *webhook) await(t *testing.T, line string) (found alert) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the webhook has heard %q", w.heard())
		}
	}()
	harness.Eventually(t, "the webhook to hear "+line, func() bool {
		for _, r := range w.taken() {
			for _, a := range r.Alerts {
				if a.Status+" "+a.String() == line {
					found = a.alert
				}
			}
		}
		return found.Labels != nil
	})
	return found
}

// alertmanager passes what it is told on to a webhook of its own.
type alertmanager struct {
	t            *testing.T
	address, dir string
	routed       *webhook
	stop         func()
}

func newAlertmanager(t *testing.T) *alertmanager {
	m := &alertmanager{t: t, address: harness.FreeAddress(t), dir: t.TempDir(), routed: newWebhook(t)}
	config := fmt.Sprintf("global: {resolve_timeout: 1s}\nroute: {receiver: out, group_by: ['...'], group_wait: 0s, group_interval: 1s}\n"+
		"receivers: [{name: out, webhook_configs: [{url: %q}]}]\n", m.routed.URL)
	if err := os.WriteFile(filepath.Join(m.dir, "config.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	m.start()
	return m
}

func (m *alertmanager) start() {
	m.stop = harness.StartDaemon(m.t, m.address, harness.Client(m.t, harness.Program(m.t, "prometheus-alertmanager", "prometheus-alertmanager"),
		"--config.file", filepath.Join(m.dir, "config.yml"), "--storage.path", m.dir, "--web.listen-address", m.address, "--cluster.listen-address", ""))
}

func (m *alertmanager) open() (alerts []alert) {
	if err := json.Unmarshal([]byte(get(m.t, "http://"+m.address+"/api/v2/alerts")), &alerts); err != nil {
		m.t.Fatal(err)
	}
	return alerts
}

// await waits until just some alerts are open, given in order.
func (m *alertmanager) await(want ...string) {
	m.t.Helper()
	var got []string
	defer func() {
		if m.t.Failed() {
			m.t.Logf("Alertmanager has %q", got)
		}
	}()
	harness.Eventually(m.t, fmt.Sprint("Alertmanager to have ", want), func() bool {
		time.Sleep(50 * time.Millisecond)
		got = nil
		for _, a := range m.open() {
			got = append(got, a.String())
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
}

func get(t *testing.T, url string) string {
	t.Helper()
	reply, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}
