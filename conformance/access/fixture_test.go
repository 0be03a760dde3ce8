// Package access tests who may do what, on each way in, and the server's limits and metrics.
package access

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

// secret is in every password, so that one search finds any that leaks.
const secret = "s3cr3t"

func passwordOf(user string) string { return secret + ":ü &" + user }

// users are in order of rank: each may do what those before it may.
var users = []string{"nobody", "rita", "walt", "ada"}

const (
	needsReader = 1 + iota
	needsWriter
	needsAdmin
)

// fixture is a server with TLS, a user of each role, and a stream.
type fixture struct {
	*harness.Server
	t                 *testing.T
	certFile, keyFile string
	admin             *pgx.Conn
	web               *http.Client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start also fails the test if a password reaches the log, at its most talkative.
func start(t *testing.T, args ...string) *fixture {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	f := &fixture{t: t, certFile: filepath.Join(dir, "cert.pem"), keyFile: filepath.Join(dir, "key.pem")}
	f.renewCertificate()
	f.Server = harness.Start(t, harness.Options{
		Args: append([]string{"--tls-cert", f.certFile, "--tls-key", f.keyFile, "--log-level", "debug", "--slow-statement", "1ns"}, args...),
		// Frequent collections let a short test see the live heap.
		Env: []string{"GOGC=10", "LACUNA_ADMIN_USER=ada", "LACUNA_ADMIN_PASSWORD=" + passwordOf("ada")},
	})
	t.Cleanup(func() {
		if strings.Contains(f.Log(), secret) {
			t.Error("a password is in the log")
		}
	})
	f.admin = f.connect("ada")
	harness.Exec(t, f.admin, "CREATE USER nobody PASSWORD '"+passwordOf("nobody")+"';"+
		"CREATE USER rita PASSWORD '"+passwordOf("rita")+"' IN ROLE reader;"+
		"CREATE USER walt PASSWORD '"+passwordOf("walt")+"'; GRANT writer TO walt;"+
		"CREATE STREAM temps (sensor text, ts timestamptz, value float8, PRIMARY KEY (sensor, ts))")
	return f
}

// renewCertificate writes a new self-signed certificate, which is then the only one that clients trust.
func (f *fixture) renewCertificate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(f.t, err)
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "127.0.0.1"
	signed, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(f.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(f.t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	must(f.t, os.WriteFile(f.certFile, certificate, 0o600))
	must(f.t, os.WriteFile(f.keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	f.web = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}, Timeout: harness.Patience}
	f.t.Cleanup(f.web.CloseIdleConnections)
}

func (f *fixture) urlWith(user, password string) string {
	return "postgres://" + user + ":" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20") + "@" + f.Address +
		"/lacuna?sslmode=verify-full&sslrootcert=" + url.QueryEscape(f.certFile)
}

func (f *fixture) url(user string) string { return f.urlWith(user, passwordOf(user)) }

func (f *fixture) connect(user string) *pgx.Conn {
	f.t.Helper()
	conn, err := pgx.Connect(f.t.Context(), f.url(user))
	must(f.t, err)
	f.t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return conn
}

// expectLogin checks the SQLSTATE of a login, which is "" for success.
func (f *fixture) expectLogin(url, want string) {
	f.t.Helper()
	conn, err := pgx.Connect(f.t.Context(), url)
	if err == nil {
		err = conn.Close(f.t.Context())
	}
	if codeOf(err) != want {
		f.t.Errorf("logging in to %s gave %v, want %q", url, err, want)
	}
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func expectCode(t *testing.T, conn *pgx.Conn, sql, want string) {
	t.Helper()
	_, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if codeOf(err) != want {
		t.Errorf("%.200s\ngave %v, want %q", sql, err, want)
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && strings.Contains(refusal.Message+refusal.Detail+refusal.Hint, secret) {
		t.Errorf("%s\nquoted the password: %v", sql, err)
	}
}

// request is sent as user, or with no login if that is empty.
func (f *fixture) request(user, route, body string) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(f.t.Context(), method, "https://"+f.HTTPAddress+path, strings.NewReader(body))
	must(f.t, err)
	if user != "" {
		request.SetBasicAuth(user, passwordOf(user))
	}
	return request
}

func send(t *testing.T, client *http.Client, request *http.Request) (status int, body string) {
	t.Helper()
	response, err := client.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(content)
}

// metrics returns each sample of /metrics, by its name with its labels.
func (f *fixture) metrics() map[string]float64 {
	f.t.Helper()
	status, page := send(f.t, f.web, f.request("rita", "GET /metrics", ""))
	if status != http.StatusOK {
		f.t.Fatalf("/metrics answered %d: %s", status, page)
	}
	samples := map[string]float64{}
	for line := range strings.Lines(page) {
		if space := strings.LastIndexByte(line, ' '); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			must(f.t, err)
			samples[line[:space]] = value
		}
	}
	return samples
}
