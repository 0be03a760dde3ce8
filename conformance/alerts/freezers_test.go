package alerts

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

const (
	temps   = "CREATE STREAM temps (freezer int, ts timestamptz, temp float8, PRIMARY KEY (freezer, ts)) WITH (period = '10 min', grace = '5 min')"
	tooWarm = "SELECT freezer, max(temp) FROM temps GROUP BY freezer HAVING max(temp) > -15 WITH HISTORY "
)

// site is a server, with a webhook and an Alertmanager.
type site struct {
	t      *testing.T
	server *harness.Server
	conn   *pgx.Conn
	hook   *webhook
	// began is the time that readings are given by.
	began time.Time
}

func newSite(t *testing.T, server *harness.Server) *site {
	s := &site{t: t, server: server, conn: server.Connect(t), hook: newWebhook(t), began: time.Now()}
	// It must stop sending before the webhook goes.
	t.Cleanup(func() { s.server.Stop() })
	s.exec(temps)
	s.exec("CREATE RECEIVER hook WITH (webhook = '%s')", s.hook.URL)
	return s
}

func (s *site) exec(format string, args ...any) {
	s.t.Helper()
	harness.Exec(s.t, s.conn, fmt.Sprintf(format, args...))
}

// report stores a freezer's readings, ten minutes apart, of which the last is so long ago.
func (s *site) report(freezer int, ago time.Duration, temps ...float64) {
	s.t.Helper()
	var rows []string
	for i, temp := range temps {
		at := s.began.Add(-ago - time.Duration(len(temps)-1-i)*10*time.Minute)
		rows = append(rows, fmt.Sprintf("(%d, '%s', %v)", freezer, at.UTC().Format(time.RFC3339Nano), temp))
	}
	s.exec("INSERT INTO temps VALUES %s", strings.Join(rows, ", "))
}

func (s *site) await(query, want string) {
	s.t.Helper()
	got := ""
	defer func() {
		if s.t.Failed() {
			s.t.Logf("%s gives %q", query, got)
		}
	}()
	harness.Eventually(s.t, query+" to give "+want, func() bool {
		time.Sleep(20 * time.Millisecond)
		got = harness.Text(s.t, s.conn, query)
		return got == want
	})
}

func (s *site) awaitStates(want string) {
	s.t.Helper()
	s.await("SELECT string_agg(concat_ws(' ', labels ->> 'freezer', state), ', ' ORDER BY labels ->> 'freezer') FROM lacuna.alerts", want)
}

func (s *site) awaitDelivery() { s.await("SELECT sum(queued) FROM lacuna.receivers", "0") }

func (s *site) crash() {
	s.server.Kill()
	s.server.Restart()
	s.conn = s.server.Connect(s.t)
}

// freezers plays a day in a kitchen, with some mishap after each step, and returns what a webhook must hear.
func (s *site) freezers(m *alertmanager, mishap func(step int)) []string {
	s.exec("CREATE RECEIVER manager WITH (alertmanager = 'http://%s')", m.address)
	s.report(0, time.Minute, -20, -20, -20, -20, -20, -20, -20)
	s.exec("CREATE ALERT too_warm WITH (notify = 'hook, manager', labels.severity = 'page') AS %s '1h'", tooWarm)
	s.report(1, time.Minute, -20, -20, -10)
	s.awaitStates("1 firing")
	mishap(0)

	// Its next reading falls overdue with no write.
	s.report(2, 15*time.Minute-time.Since(s.began)-time.Second, -20, -20)
	silentSince := harness.Text(s.t, s.conn, "SELECT max(ts)::text FROM temps WHERE freezer = 2")
	s.awaitStates("1 firing, 2 possible")
	mishap(1)

	// It fires and falls silent, and then its warm reading is out of the window.
	s.report(3, 45*time.Minute, -20, -10)
	s.awaitStates("1 firing, 2 possible, 3 firing")
	s.exec("CREATE OR REPLACE ALERT too_warm WITH (notify = 'hook, manager', labels.severity = 'page') AS %s '30 min'", tooWarm)
	s.await("SELECT state, last_row ->> 'max' FROM lacuna.alerts WHERE labels ->> 'freezer' = '3'", "firing|NULL")
	mishap(2)

	s.exec("INSERT INTO temps VALUES (2, timestamptz '%s' + interval '10 min', -20)", silentSince)
	s.awaitStates("1 firing, 3 firing")
	mishap(3)

	// Possible becomes firing, and both end together.
	s.report(4, 21*time.Minute, -20, -20)
	s.awaitStates("1 firing, 3 firing, 4 possible")
	s.report(4, 11*time.Minute, -10)
	s.awaitStates("1 firing, 3 firing, 4 firing")
	s.exec("UPDATE temps SET temp = -20 WHERE freezer = 4")
	s.await("SELECT message LIKE 'Its row has left%' FROM lacuna.alerts WHERE labels ->> 'freezer' = '4'", "t")
	s.report(4, time.Minute, -20)
	s.awaitStates("1 firing, 3 firing")
	return []string{
		"firing too_warm 1 certain", "firing too_warm 2 candidate", "firing too_warm 3 certain", "resolved too_warm 2 candidate cleared",
		"firing too_warm 4 candidate", "firing too_warm 4 certain", "resolved too_warm 4 candidate cleared", "resolved too_warm 4 certain cleared",
	}
}

func (s *site) expectHeard(m *alertmanager, want []string) {
	s.t.Helper()
	s.awaitDelivery()
	if got := s.hook.heard(); !slices.Equal(got, want) {
		s.t.Errorf("the webhook heard\n%q, and should have\n%q", got, want)
	}
	m.await("too_warm 1 certain", "too_warm 3 certain")
	harness.Expect(s.t, s.conn, "SELECT string_agg(concat_ws(' ', labels ->> 'freezer', state), ', ' ORDER BY id) FROM lacuna.alert_history",
		"1 firing, 2 possible, 3 firing, 2 resolved, 4 possible, 4 firing, 4 resolved")
	for _, line := range m.routed.heard() {
		if strings.HasPrefix(line, "resolved too_warm 1") || strings.HasPrefix(line, "resolved too_warm 3") {
			s.t.Errorf("Alertmanager said %q", line)
		}
	}
}

func TestFreezers(t *testing.T) {
	t.Parallel()
	s, m := newSite(t, harness.Start(t, harness.Options{})), newAlertmanager(t)
	s.expectHeard(m, s.freezers(m, func(step int) {
		if step == 1 {
			m.routed.await(t, "firing too_warm 2 candidate")
		}
	}))
	m.routed.await(t, "resolved too_warm 2 candidate cleared")
	if open := m.open()[0]; time.Until(open.EndsAt) < 300*24*time.Hour {
		t.Errorf("Alertmanager will resolve %v by itself at %v", open, open.EndsAt)
	}
	silent := s.hook.await(t, "firing too_warm 2 candidate")
	if text := silent.Annotations["description"]; !strings.HasPrefix(text, `temps {"freezer": 2} lacks readings since 2`) || !strings.Contains(text, "was not yet reporting") {
		t.Errorf("the silent freezer is described as %q", text)
	}
	// A receiver can't tell our requests from Alertmanager's own.
	ours, theirs := s.hook.await(t, "firing too_warm 1 certain"), m.routed.await(t, "firing too_warm 1 certain")
	if ours.Fingerprint != theirs.Fingerprint || !maps.Equal(ours.Labels, theirs.Labels) || !maps.Equal(ours.Annotations, theirs.Annotations) ||
		!ours.EndsAt.Equal(theirs.EndsAt) || ours.Labels["severity"] != "page" || ours.Annotations["max"] != "-10" {
		t.Errorf("we sent %#v, and Alertmanager %#v", ours, theirs)
	}
	if got, want := fieldsOf(t, s.hook.taken()[0].body), fieldsOf(t, m.routed.taken()[0].body); !slices.Equal(got, want) {
		t.Errorf("our request has the fields %v, and Alertmanager's %v", got, want)
	}
	if last := s.hook.taken()[len(s.hook.taken())-1]; last.Status != "firing" {
		t.Errorf("the group is %s while two freezers fire", last.Status)
	}
}

func TestFreezersAcrossCrashes(t *testing.T) {
	t.Parallel()
	s, m := newSite(t, harness.Start(t, harness.Options{})), newAlertmanager(t)
	s.expectHeard(m, s.freezers(m, func(int) {
		// Only a message that is being sent may be sent twice.
		s.awaitDelivery()
		s.crash()
	}))
}

func TestFreezersWhileReceiversAreDown(t *testing.T) {
	t.Parallel()
	s, m := newSite(t, harness.Start(t, harness.Options{})), newAlertmanager(t)
	want := s.freezers(m, func(step int) {
		if step == 0 {
			s.awaitDelivery()
			s.hook.down.Store(true)
			m.stop()
		}
	})
	harness.Expect(t, s.conn, "SELECT receiver, queued, error LIKE '%503%' FROM lacuna.receivers", "hook|7|t\nmanager|7|f")
	metrics := get(t, "http://"+s.server.HTTPAddress+"/metrics")
	if strings.Contains(metrics, `lacuna_alert_deliveries_failed_total{receiver="hook"} 0`) || !strings.Contains(metrics, `lacuna_alert_messages_queued{receiver="hook"} 7`) {
		t.Errorf("the metrics don't show the outage:\n%s", metrics)
	}
	s.crash()
	// It has forgotten the first freezer, and must be told again.
	m.start()
	s.hook.down.Store(false)
	s.expectHeard(m, want)
}

func TestFreezersWhenTheSendingNodeIsLost(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.ClusterOptions{Partitions: 3, Lease: 4 * time.Second})
	s, m := newSite(t, cluster.Nodes[0]), newAlertmanager(t)
	sender := func(nodes []*harness.Server) (found int) {
		harness.Eventually(t, "a node to send", func() bool {
			time.Sleep(50 * time.Millisecond)
			found = slices.IndexFunc(nodes, func(node *harness.Server) bool {
				return strings.Contains(get(t, "http://"+node.HTTPAddress+"/metrics"), "lacuna_alert_instances{")
			})
			return found >= 0
		})
		return found
	}
	s.expectHeard(m, s.freezers(m, func(step int) {
		if step != 2 {
			return
		}
		s.awaitDelivery()
		lost := sender(cluster.Nodes)
		cluster.Nodes[lost].Kill()
		left := slices.Delete(slices.Clone(cluster.Nodes), lost, lost+1)
		cluster.WaitBalanced()
		// The views work on a node that does not send, too.
		s.server = left[1-sender(left)]
		s.conn = s.server.Connect(t)
	}))
}
