package bus

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
	"github.com/rs/zerolog"

	"lacuna/internal/localnats"
)

// exercise uses every subject that a node does.
func exercise(t *testing.T, options Options) {
	t.Helper()
	client, _ := pair(t, options, echo)
	_, err := collect(t.Context(), client, nil)
	must(t, err)
	must(t, client.MeasureRoom(t.Context(), 1<<30))
	records := [][]byte{noise(1, 1<<20), noise(2, 1<<20)}
	appendAll(t, client, 0, records...)
	must(t, putImage(t.Context(), client, 1, records[0]))
	wantImage(t, client, 1, records[0])
	wantSame(t, readAll(t, client, 1), records[1:])
}

func wantRefusal(t *testing.T, options Options, why string) {
	t.Helper()
	var log bytes.Buffer
	options.Instance, options.Log = "refused", zerolog.New(zerolog.SyncWriter(&log))
	b, err := Connect(t.Context(), options)
	if err == nil {
		b.Close()
		t.Fatalf("connected, despite %q", why)
	}
	if !strings.Contains(err.Error(), why) || strings.Contains(err.Error()+log.String(), "s3cret") {
		t.Errorf("got %q and the log %q; want %q, and no secret", err, &log, why)
	}
}

func withLogin(options Options, login string) Options {
	options.URLs = strings.ReplaceAll(options.URLs, "://", "://"+login+"@")
	return options
}

func TestAPasswordWithTheLeastPermissions(t *testing.T) {
	options := newCluster(startNATS(t, localnats.Options{Config: `authorization { users: [{
		user: node, password: "s3cret/,", permissions: {
			publish: ["lacuna.>", "$JS.API.INFO", "$JS.API.STREAM.CREATE.*", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.MSG.GET.*", "$JS.API.STREAM.PURGE.*"]
			subscribe: ["lacuna.inbox.>", "lacuna.call.*", "lacuna.beat.*"]
		}}]}`}))
	options.Cluster = ""
	exercise(t, withLogin(options, "node:s3cret%2F%2C"))
	wantRefusal(t, options, "Authorization Violation")
	wantRefusal(t, withLogin(options, "node:s3cret"), "Authorization Violation")
	wantRefusal(t, withLogin(options, "node:s3cret/,"), "percent-encoded")
	options.Cluster = "forbidden"
	wantRefusal(t, withLogin(options, "node:s3cret%2F%2C"), "Permissions Violation")
}

func TestATokenAndASmallMessageLimit(t *testing.T) {
	options := newCluster(startNATS(t, localnats.Options{Servers: 1, Config: "authorization { token: s3cret }\nmax_payload: 64KB"}))
	exercise(t, withLogin(options, "s3cret"))
	wantRefusal(t, withLogin(options, "s3cret2"), "Authorization Violation")
	options.Cluster, options.Replicas = "three", 3
	wantRefusal(t, withLogin(options, "s3cret"), "replicas > 1 not supported")
}

func writeFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestACredentialsFile(t *testing.T) {
	check := func(text string, err error) string {
		must(t, err)
		return text
	}
	newKey := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		key, err := nkeys.CreatePair(kind)
		must(t, err)
		return key, check(key.PublicKey())
	}
	operator, operatorID := newKey(nkeys.PrefixByteOperator)
	account, accountID := newKey(nkeys.PrefixByteAccount)
	_, systemID := newKey(nkeys.PrefixByteAccount)
	user, userID := newKey(nkeys.PrefixByteUser)
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.DiskStorage = jwt.NoLimit
	options := newCluster(startNATS(t, localnats.Options{Servers: 1, Config: fmt.Sprintf(
		"operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %q, %s: %q}",
		check(jwt.NewOperatorClaims(operatorID).Encode(operator)),
		systemID, check(jwt.NewAccountClaims(systemID).Encode(operator)),
		accountID, check(claims.Encode(operator)))}))
	wantRefusal(t, options, "Authorization Violation")
	options.CredentialsFile = filepath.Join(t.TempDir(), "absent.creds")
	wantRefusal(t, options, "absent.creds")

	seed, err := user.Seed()
	must(t, err)
	credentials, err := jwt.FormatUserConfig(check(jwt.NewUserClaims(userID).Encode(account)), seed)
	must(t, err)
	options.CredentialsFile = writeFile(t, credentials)
	exercise(t, options)
}

// certificate is for loopback, and is its own authority.
func certificate(t *testing.T) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = rand.Text()
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}

func TestTLSBothWays(t *testing.T) {
	serverCert, serverKey := certificate(t)
	clientCert, clientKey := certificate(t)
	options := newCluster(startNATS(t, localnats.Options{Config: fmt.Sprintf(
		"tls { cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 30 }", serverCert, serverKey, clientCert)}))
	options.CAFile, options.CertFile, options.KeyFile = clientCert, clientCert, clientKey
	wantRefusal(t, options, "unknown authority")
	options.CAFile = serverCert
	exercise(t, options)
	options.KeyFile = ""
	wantRefusal(t, options, "together")
	options.CertFile = ""
	wantRefusal(t, options, "tls")
	options.URLs = shared.URLs()
	wantRefusal(t, options, "secure connection not available")
}

func TestConnectWaitsForNATS(t *testing.T) {
	servers := startNATS(t, localnats.Options{Servers: 1})
	servers.Stop()
	restarted := make(chan error, 1)
	time.AfterFunc(300*time.Millisecond, func() { restarted <- servers.Servers[0].Restart() })
	b := connect(t, newCluster(servers), "early")
	must(t, <-restarted)
	appendAll(t, b, 0, nil)
}
