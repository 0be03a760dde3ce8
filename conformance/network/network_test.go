// Package network sends readings and queries with real clients: curl, influx, Prometheus and mosquitto.
package network

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

// TestScripts runs scripts that mix SQL with shell commands, in which `post PATH
// [curl's arguments]` prints a reply and its status, and `influx` knows the server.
func TestScripts(t *testing.T) {
	curl, influx := harness.Program(t, "curl", "curl"), harness.Program(t, "influx", "influxdb-client")
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts (%v)", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			server, dir := harness.Start(t, harness.Options{Args: []string{"--http-max-body", "64KiB"}}), t.TempDir()
			_, port, _ := net.SplitHostPort(server.HTTPAddress)
			writeFile(t, dir, "post", "#!/bin/sh\npath=$1; shift\nexec "+curl+
				` -q -sS --noproxy '*' -w '%{http_code} %header{lacuna-counts}\n' "$@" "http://`+server.HTTPAddress+`$path"`)
			writeFile(t, dir, "influx", "#!/bin/sh\nHOME="+dir+" exec "+influx+" -host 127.0.0.1 -port "+port+` "$@"`)
			t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
			harness.Script(t, server.URL(), path)
		})
	}
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// post returns a reply, whose body has been read, and that body.
func post(t *testing.T, server *harness.Server, path, body string, headers ...string) (*http.Response, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+server.HTTPAddress+path, strings.NewReader(body))
	if err != nil {
		t.Error(err)
		return &http.Response{}, ""
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Error(err)
		return &http.Response{}, ""
	}
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Error(err)
	}
	return reply, string(text)
}

// freeAddress returns a loopback address for a program that cannot choose its own.
