package bench

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

// victoria is a single VictoriaMetrics server, with its defaults but for its limits on a query.
type victoria struct {
	t   *testing.T
	url string
	pid int
}

func startVictoria(t *testing.T, program string) *victoria {
	address := harness.FreeAddress(t)
	command := exec.Command(program, "-httpListenAddr", address, "-storageDataPath", t.TempDir(), "-loggerLevel", "ERROR",
		"-search.maxUniqueTimeseries", "10000000", "-search.maxQueryDuration", "10m", "-search.latencyOffset", "0s")
	harness.StartDaemon(t, address, command)
	return &victoria{t: t, url: "http://" + address, pid: command.Process.Pid}
}

// post returns the whole body of a reply that tells of success.
func post(t *testing.T, url, encoding string, body []byte) []byte {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Encoding", encoding)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		t.Fatalf("%s: %s %v\n%.1000s", url, response.Status, err, reply)
	}
	return reply
}

// flush makes all that it has taken visible to queries.
func (v *victoria) flush() { post(v.t, v.url+"/internal/force_flush", "", nil) }

func (v *victoria) ask(query string, at time.Time) []byte {
	parameters := url.Values{"query": {query}, "time": {strconv.FormatInt(at.Unix(), 10)}, "nocache": {"1"}}
	return post(v.t, v.url+"/api/v1/query?"+parameters.Encode(), "", nil)
}

// rows returns each series' id, if it has one, and value.
func (v *victoria) rows(query string, at time.Time) (rows []string) {
	var reply struct {
		Data struct {
			Result []struct {
				Metric struct{ ID string }
				Value  [2]json.Number
			}
		}
	}
	if err := json.Unmarshal(v.ask(query, at), &reply); err != nil {
		v.t.Fatal(err)
	}
	for _, series := range reply.Data.Result {
		rows = append(rows, series.Metric.ID+"|"+series.Value[1].String())
	}
	return rows
}
