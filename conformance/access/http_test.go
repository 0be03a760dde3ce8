package access

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"lacuna/conformance/internal/harness"
)

// remoteWrite is Prometheus's request for one sample of a metric.
func remoteWrite(metric string) string {
	field := func(number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
	}
	label := append(field(1, []byte("__name__")), field(2, []byte(metric))...)
	sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(1))
	sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), 1_700_000_000_000)
	return string(snappy.Encode(nil, field(1, append(field(1, label), field(2, sample)...))))
}

func TestEachRoleOnEachRoute(t *testing.T) {
	f := start(t)
	harness.Exec(t, f.admin, "CREATE PRODUCER gateway ON temps")
	send(t, f.web, f.request("ada", "POST /api/v1/write", remoteWrite("up")))
	for _, c := range []struct {
		needs       int
		route, body string
	}{
		{needsReader, "GET /session", ""},
		{needsReader, "GET /metrics", ""},
		{needsReader, "GET /producers/gateway/gaps", ""},
		{needsReader, "POST /query", "SELECT * FROM temps"},
		{needsWriter, "POST /query", "DELETE FROM temps"},
		{needsAdmin, "POST /query", "ALTER USER nobody PASSWORD '" + passwordOf("nobody") + "' NOSUPERUSER"},
		{needsWriter, "POST /producers/gateway/renew", ""},
		{needsWriter, "POST /ingest/temps", "sensor,ts,value\na,2024-01-01T00:00:00Z,1\n"},
		{needsWriter, "POST /write", "temps,sensor=b value=1 1700000000000000000"},
		{needsWriter, "POST /api/v2/write", "temps,sensor=c value=1 1700000000000000000"},
		{needsAdmin, "POST /write", "fresh value=1 1700000000000000000"}, // it must create the stream
		{needsWriter, "POST /api/v1/write", remoteWrite("up")},
		{needsAdmin, "POST /import/temps.csv", "sensor,ts,value\nd,2024-01-01T00:00:00Z,1\n"},
	} {
		for i, user := range append([]string{"", "stranger"}, users...) {
			want := http.StatusOK
			if rank := i - 2; rank < 0 {
				want = http.StatusUnauthorized
			} else if rank < c.needs {
				want = http.StatusForbidden
			}
			if status, body := send(t, f.web, f.request(user, c.route, c.body)); status != want && (status != http.StatusNoContent || want != http.StatusOK) {
				t.Errorf("%q sent %s %q and got %d, want %d: %.300s", user, c.route, c.body, status, want, body)
			}
		}
	}
	for route, want := range map[string]int{"GET /healthz": http.StatusOK, "GET /ping": http.StatusNoContent, "GET /": http.StatusOK, "GET /assets/main.js": http.StatusOK} {
		if status, _ := send(t, f.web, f.request("", route, "")); status != want {
			t.Errorf("%s with no login gave %d, want %d", route, status, want)
		}
	}
	// Remote write stores what it can of a request, and names the rest.
	if status, body := send(t, f.web, f.request("walt", "POST /api/v1/write", remoteWrite("down"))); status != http.StatusBadRequest || !strings.Contains(body, "role admin") {
		t.Errorf("a writer's new metric gave %d: %s", status, body)
	}
	harness.Expect(t, f.admin, "SELECT sensor FROM temps ORDER BY 1", "a\nb\nc\nd")
}

func TestFormsOfHTTPLogin(t *testing.T) {
	f := start(t)
	old := passwordOf("rita")
	try := func(password string, want int) {
		t.Helper()
		for form, add := range map[string]func(*http.Request){
			"basic":  func(r *http.Request) { r.SetBasicAuth("rita", password) },
			"token":  func(r *http.Request) { r.Header.Set("Authorization", "Token rita:"+password) },
			"bearer": func(r *http.Request) { r.Header.Set("Authorization", "Bearer rita:"+password) },
			"query":  func(r *http.Request) { r.URL.RawQuery = url.Values{"u": {"rita"}, "p": {password}}.Encode() },
		} {
			request := f.request("", "POST /query", "SELECT current_user")
			add(request)
			if status, body := send(t, f.web, request); status != want || strings.Contains(body, secret) || want == http.StatusOK && !strings.Contains(body, "rita") {
				t.Errorf("%s with %q gave %d, want %d: %s", form, password, status, want, body)
			}
		}
	}
	try(old, http.StatusOK)
	try(old+"x", http.StatusUnauthorized)
	try("", http.StatusUnauthorized)
	harness.Exec(t, f.admin, "ALTER USER rita PASSWORD 'new'")
	try(old, http.StatusUnauthorized)
	try("new", http.StatusOK)

	// With --anyauth, curl logs in only once it is challenged, as a browser does.
	curl := harness.Client(t, harness.Program(t, "curl", "curl"), "--silent", "--fail", "--noproxy", "*", "--anyauth", "--cacert", f.certFile,
		"--user", "rita:new", "--data", "SELECT 6 * 7", "https://"+f.HTTPAddress+"/query")
	if output := harness.Run(t, curl); !strings.Contains(output, "42") {
		t.Errorf("curl printed %s", output)
	}
	plain := f.request("", "GET /healthz", "")
	plain.URL.Scheme = "http"
	if status, _ := send(t, f.web, plain); status != http.StatusBadRequest {
		t.Errorf("a request without TLS gave %d", status)
	}
	foreign := f.request("ada", "POST /query", "SELECT 1")
	foreign.Header.Set("Origin", "https://other.example")
	if status, _ := send(t, f.web, foreign); status != http.StatusForbidden {
		t.Errorf("a login does not excuse another site's request, but it gave %d", status)
	}
}

func TestInfluxLogsIn(t *testing.T) {
	f := start(t)
	_, port, _ := net.SplitHostPort(f.HTTPAddress)
	for _, user := range []string{"stranger", "rita", "walt"} {
		influx := harness.Client(t, harness.Program(t, "influx", "influxdb-client"), "-host", "127.0.0.1", "-port", port, "-ssl",
			"-username", user, "-password", passwordOf(user), "-database", "lacuna", "-execute", "INSERT temps,sensor="+user+" value=1")
		influx.Env = append(influx.Env, "HOME="+t.TempDir(), "SSL_CERT_FILE="+f.certFile)
		output, err := influx.CombinedOutput()
		t.Logf("%s: %v: %s", user, err, output)
	}
	harness.Expect(t, f.admin, "SELECT sensor FROM temps", "walt")
}

const prometheusConfig = `
global: {scrape_interval: 500ms}
scrape_configs:
  - job_name: lacuna
    scheme: https
    tls_config: {ca_file: %[2]q}
    authorization: {credentials: %[3]q}
    static_configs: [{targets: [%[1]q]}]
    metric_relabel_configs: [{source_labels: [__name__], regex: lacuna_read_only, action: keep}]
remote_write:
  - url: https://%[1]s/api/v1/write
    tls_config: {ca_file: %[2]q}
    basic_auth: {username: ada, password: %[4]q}
    queue_config: {batch_send_deadline: 100ms}
`

func TestPrometheusScrapesAndWritesBack(t *testing.T) {
	f, dir := start(t), t.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, prometheusConfig, f.HTTPAddress, f.certFile, "rita:"+passwordOf("rita"), passwordOf("ada")), 0o600))
	prometheus := harness.Client(t, harness.Program(t, "prometheus", "prometheus"),
		"--config.file", config, "--storage.tsdb.path", dir+"/data", "--web.listen-address", "127.0.0.1:0")
	must(t, prometheus.Start())
	defer func() {
		_ = prometheus.Process.Kill()
		_ = prometheus.Wait() // reports the kill
	}()
	harness.Eventually(t, "a scraped metric to come back", func() bool {
		time.Sleep(100 * time.Millisecond)
		return harness.Text(t, f.admin, "SELECT readings > 0 FROM lacuna.streams WHERE stream = 'lacuna_read_only'") == "t"
	})
}

// Every request here goes to the test's own server; only the headers differ.
func TestWebPagesCannotReachATrustingServer(t *testing.T) {
	t.Parallel()
	address := harness.Start(t, harness.Options{}).HTTPAddress
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for _, c := range []struct {
		host, origin, site string
		want               int
	}{
		{address, "", "", http.StatusOK},
		{"localhost:8433", "http://localhost:8433", "", http.StatusOK},
		{"[::1]:8433", "http://[::1]:8433", "same-origin", http.StatusOK},
		{"other.example:8433", "http://other.example:8433", "same-origin", http.StatusForbidden},
		{"localhost.other.example", "", "", http.StatusForbidden},
		{address, "https://other.example", "", http.StatusForbidden},
		{address, "null", "", http.StatusForbidden},
		{address, "", "cross-site", http.StatusForbidden},
		{"localhost:8433", "http://localhost:3000", "same-site", http.StatusForbidden},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/query", strings.NewReader("SELECT 1"))
		must(t, err)
		request.Host = c.host
		request.Header.Set("Origin", c.origin)
		request.Header.Set("Sec-Fetch-Site", c.site)
		if status, body := send(t, client, request); status != c.want {
			t.Errorf("%+v gave %d: %s", c, status, body)
		}
	}
}
