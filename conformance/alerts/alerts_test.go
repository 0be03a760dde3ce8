package alerts

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

func TestStatements(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	harness.Script(t, harness.Start(t, harness.Options{}).URL()+"&options=-ctest.url%3D"+hook.URL, "testdata/statements.txt")
}

// fieldsOf lists those of a webhook's request, and of its first alert.
func fieldsOf(t *testing.T, body []byte) []string {
	var top map[string]json.RawMessage
	var alerts []map[string]json.RawMessage
	if json.Unmarshal(body, &top) != nil || json.Unmarshal(top["alerts"], &alerts) != nil {
		t.Fatalf("%s is no notification", body)
	}
	// Only newer versions of Alertmanager say why they notify.
	delete(top, "notification_reason")
	return slices.Concat(slices.Sorted(maps.Keys(top)), slices.Sorted(maps.Keys(alerts[0])))
}

func TestSecrets(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Start(t, harness.Options{Args: []string{"--log-level", "debug", "--slow-statement", "1ns"}}))
	elsewhere := newWebhook(t)
	redirector := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	t.Cleanup(redirector.Close)
	broken := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(broken.Close)
	defer s.server.Stop()
	s.exec("ALTER RECEIVER hook SET (webhook = '%s/hush-path', secret = 'hush-secret', token = 'hush-token')", s.hook.URL)
	s.exec("CREATE RECEIVER moved WITH (webhook = '%s', token = 'hush-token')", redirector.URL)
	s.exec("/* gone */ CREATE RECEIVER gone WITH (webhook = 'http://me:hush-password@%s/hush-path?hush-query')", broken.Listener.Addr())
	shown := harness.Text(t, s.server.Connect(t), "SELECT query FROM pg_stat_activity")
	for _, bad := range []string{"CREATE RECEIVER bad WITH (webhook = 'ftp://hush')", "CREATE RECEIVER bad WITH (webhook 'hush')", "ALTER RECEIVER hook SET (secret = 'hush' 'x)"} {
		if _, err := s.conn.Exec(t.Context(), bad); err == nil {
			t.Errorf("%s was taken", bad)
		} else {
			shown += err.Error()
		}
	}
	s.exec("CREATE ALERT too_warm WITH (notify = 'gone, moved, hook') AS %s '30 min'", tooWarm)
	s.report(1, 0, -10)
	s.hook.await(t, "firing too_warm 1 certain")
	s.await("SELECT count(error), min(error) FILTER (WHERE receiver = 'moved') FROM lacuna.receivers", "2|it answered 307 Temporary Redirect")

	taken := s.hook.taken()[0]
	mac := hmac.New(sha256.New, []byte("hush-secret"))
	mac.Write([]byte(taken.header.Get("X-Lacuna-Timestamp") + "." + string(taken.body)))
	if taken.header.Get("X-Lacuna-Signature") != "sha256="+hex.EncodeToString(mac.Sum(nil)) || taken.header.Get("Authorization") != "Bearer hush-token" {
		t.Errorf("the request has the headers %v", taken.header)
	}
	if len(elsewhere.taken()) > 0 {
		t.Error("a redirect was followed")
	}
	shown += harness.Text(t, s.conn, "TABLE lacuna.receivers") + harness.Text(t, s.conn, "TABLE lacuna.alert_rules") + get(t, "http://"+s.server.HTTPAddress+"/metrics")
	if shown += s.server.Log(); strings.Contains(shown, "hush") || !strings.Contains(shown, "RECEIVER <hidden>") {
		t.Errorf("a secret is shown, or the statements are not:\n%s", shown)
	}
	// What waits for a receiver goes to its new address.
	s.exec("ALTER RECEIVER gone SET (webhook = '%s')", elsewhere.URL)
	elsewhere.await(t, "firing too_warm 1 certain")
}

// Whatever a reading holds, and whatever a column is called, Alertmanager takes it and it stays text.
func TestValuesStayText(t *testing.T) {
	t.Parallel()
	s, m := newSite(t, harness.Start(t, harness.Options{})), newAlertmanager(t)
	const odd = "\"}],{{ .Labels }}<b>\\\n"
	s.exec(`CREATE STREAM odd (freezer text, "2nd käy" int, certainty int, ts timestamptz, "a note" text, PRIMARY KEY (freezer, "2nd käy", certainty, ts)) WITH (complete)`)
	s.exec("CREATE RECEIVER manager WITH (alertmanager = 'http://%s/')", m.address)
	s.exec("CREATE ALERT noted WITH (notify = 'manager') AS SELECT * FROM odd WITH HISTORY '1h'")
	s.exec("INSERT INTO odd VALUES ($$%s$$, 2, 3, now(), $$%[1]s$$)", odd)
	m.await("noted " + odd + " certain")
	if got := m.open()[0]; got.Labels["column_2nd_k_y"] != "2" || got.Labels["column_certainty"] != "3" || got.Annotations["a_note"] != odd {
		t.Errorf("Alertmanager has %#v", got)
	}
	s.exec("DROP ALERT noted")
	m.await()
}

func TestOnlyAdminsDeclare(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Start(t, harness.Options{}))
	s.exec("CREATE USER boss PASSWORD 'boss' IN ROLE admin; CREATE USER clerk PASSWORD 'clerk' IN ROLE writer")
	url := strings.Replace(s.server.URL(), "lacuna@", "clerk:clerk@", 1)
	got := harness.Psql(t, url, "CREATE RECEIVER mine WITH (webhook = '"+s.hook.URL+"');\nALTER RECEIVER hook RENAME TO mine;\nDROP RECEIVER hook;\nCREATE ALERT mine AS "+tooWarm+"'1h';\n")
	if strings.Count(got, "This needs the role admin") != 4 {
		t.Errorf("a writer was told:\n%s", got)
	}
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Start(t, harness.Options{}))
	s.report(1, time.Minute, -10)
	s.report(2, 16*time.Minute, -20)
	s.report(3, 14*time.Minute-time.Hour/6, -20)
	s.report(4, 24*time.Hour, -20)
	s.report(5, 24*time.Hour, -20)
	s.exec("ALTER STREAM temps EXPECT NOTHING WHERE freezer = 5 FROM now() - interval '2h'")
	s.exec("CREATE ALERT too_warm AS %s '30 min'", tooWarm)
	harness.Eventually(t, "the metrics", func() bool {
		time.Sleep(100 * time.Millisecond)
		metrics := get(t, "http://"+s.server.HTTPAddress+"/metrics")
		return !slices.ContainsFunc([]string{
			`lacuna_alert_instances{alert="too_warm",state="firing"} 1`, `lacuna_alert_instances{alert="too_warm",state="possible"} 2`,
			`lacuna_silent_channels{schema="public",stream="temps"} 2`, `lacuna_alert_deliveries_failed_total{receiver="hook"} 0`,
		}, func(line string) bool { return !strings.Contains(metrics, line+"\n") })
	})
}
