package alert

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"lacuna/internal/catalog"
)

const (
	requestTimeout = 10 * time.Second
	// openFor is how far ahead Alertmanager is told that an open alert ends. It resolves one by
	// itself at that time, so this is longer than any outage.
	openFor = 365 * 24 * time.Hour
	// maxReplyBytes is how much of a reply is read, so that its connection can be used again.
	maxReplyBytes = 64 << 10
)

// A redirect would send the alerts, and perhaps the token, to a place that no admin named.
var client = &http.Client{Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// postableAlert is an element of a request to Alertmanager's API, version 2.
type postableAlert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

// notification is what Alertmanager sends to a webhook, in version 4 of its format.
type notification struct {
	Version           string            `json:"version"`
	GroupKey          string            `json:"groupKey"`
	TruncatedAlerts   int               `json:"truncatedAlerts"`
	Status            string            `json:"status"`
	Receiver          string            `json:"receiver"`
	GroupLabels       map[string]string `json:"groupLabels"`
	CommonLabels      map[string]string `json:"commonLabels"`
	CommonAnnotations map[string]string `json:"commonAnnotations"`
	ExternalURL       string            `json:"externalURL"`
	Alerts            []notifiedAlert   `json:"alerts"`
}

type notifiedAlert struct {
	Status string `json:"status"`
	postableAlert
	GeneratorURL string `json:"generatorURL"`
	Fingerprint  string `json:"fingerprint"`
}

func postable(m *message) postableAlert {
	return postableAlert{Labels: m.Labels, Annotations: m.Annotations, StartsAt: m.StartsAt, EndsAt: m.EndsAt}
}

func forAlertmanager(batch []*message) ([]byte, error) {
	alerts := make([]postableAlert, len(batch))
	for i, m := range batch {
		if alerts[i] = postable(m); m.EndsAt.IsZero() {
			alerts[i].EndsAt = time.Now().Add(openFor).UTC()
		}
	}
	return json.Marshal(alerts)
}

// forWebhook is given the messages of one alertname, which is a group. It lists only what has changed, but the
// group's status is "resolved" only if nothing of it stays open, since a receiver may go by that alone.
func forWebhook(receiver string, batch []*message, staysOpen bool) ([]byte, error) {
	group := map[string]string{"alertname": batch[0].Labels["alertname"]}
	n := notification{Version: "4", Status: "resolved", Receiver: receiver, GroupLabels: group,
		CommonLabels: maps.Clone(batch[0].Labels), CommonAnnotations: maps.Clone(batch[0].Annotations)}
	for _, m := range batch {
		alert := notifiedAlert{Status: "resolved", postableAlert: postable(m), Fingerprint: model.Fingerprint(model.LabelsToSignature(m.Labels)).String()}
		if m.EndsAt.IsZero() {
			alert.Status, n.Status = "firing", "firing"
		}
		n.Alerts = append(n.Alerts, alert)
		maps.DeleteFunc(n.CommonLabels, func(name, value string) bool { return m.Labels[name] != value })
		maps.DeleteFunc(n.CommonAnnotations, func(name, value string) bool { return m.Annotations[name] != value })
	}
	if n.GroupKey = fmt.Sprintf("{}:{alertname=%q}", group["alertname"]); staysOpen {
		n.Status = "firing"
	}
	return json.Marshal(n)
}

// deliver sends one request. Its errors hold nothing of the URL but the host, and nothing of the reply but its status.
func deliver(ctx context.Context, receiver catalog.Receiver, batch []*message, staysOpen bool) error {
	target, err := url.Parse(receiver.URL)
	if err != nil {
		return errors.New("its URL is not valid")
	}
	var body []byte
	if receiver.Kind == catalog.Alertmanager {
		target = target.JoinPath("/api/v2/alerts")
		body, err = forAlertmanager(batch)
	} else {
		body, err = forWebhook(receiver.Name, batch, staysOpen)
	}
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Lacuna")
	if receiver.Token != "" {
		request.Header.Set("Authorization", "Bearer "+receiver.Token)
	}
	if receiver.Secret != "" {
		sign(request.Header, receiver.Secret, body)
	}
	reply, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	} else if err != nil {
		return err
	}
	// The status alone says whether it was taken.
	_, _ = io.CopyN(io.Discard, reply.Body, maxReplyBytes)
	_ = reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	return nil
}

// sign covers the time too, so that a receiver can refuse an old request that is sent again.
func sign(header http.Header, secret string, body []byte) {
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "."))
	mac.Write(body)
	header.Set("X-Lacuna-Timestamp", timestamp)
	header.Set("X-Lacuna-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
}
