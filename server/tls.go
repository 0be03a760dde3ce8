package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/xdg-go/scram"

	"lacuna/internal/sqlerr"
	"lacuna/server/internal/wire"
)

// certificateFiles is a certificate and its key, read again when they are renewed.
type certificateFiles struct {
	certFile, keyFile string
	log               zerolog.Logger

	mu       sync.Mutex // guards the fields below
	loaded   *tls.Certificate
	modified [2]time.Time
}

// loadCertificate returns nil if TLS is not wanted.
func loadCertificate(options Options) (*certificateFiles, error) {
	if options.CertFile == "" && options.KeyFile == "" {
		return nil, nil
	}
	f := &certificateFiles{certFile: options.CertFile, keyFile: options.KeyFile, log: options.Logger}
	return f, f.refresh()
}

func (f *certificateFiles) refresh() error {
	var modified [2]time.Time
	for i, name := range []string{f.certFile, f.keyFile} {
		if info, err := os.Stat(name); err == nil {
			modified[i] = info.ModTime()
		}
	}
	if f.loaded != nil && modified == f.modified {
		return nil
	}
	f.modified = modified
	certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
	if err != nil {
		return fmt.Errorf("cannot load the TLS certificate and key: %w", err)
	}
	f.loaded = &certificate
	return nil
}

// current returns the latest pair that was sound. A renewal writes one file before the other.
func (f *certificateFiles) current() *tls.Certificate {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.refresh(); err != nil {
		f.log.Warn().Err(err).Msg("keeping the TLS certificate that was loaded before")
	}
	return f.loaded
}

func (f *certificateFiles) httpConfig() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return f.current(), nil },
	}
}

// startTLS answers an SSL request. From then on messages go through TLS, while deadlines are still the socket's.
func (c *conn) startTLS() error {
	if c.in.Arrived() {
		// Anyone on the path could have put these bytes there.
		return sqlerr.New(sqlerr.ProtocolViolation, "received unencrypted data after SSL request")
	}
	c.out.Send(wire.AcceptTLS{})
	c.out.Flush()
	certificate := c.server.certificate.current()
	c.encrypted = tls.Server(c.socket, &tls.Config{
		MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*certificate},
		NextProtos: []string{"postgresql"}, SessionTicketsDisabled: true,
	})
	c.in, c.out = wire.NewReader(c.encrypted), wire.NewWriter(c.encrypted)
	// The binding is a hash of the server's certificate, which the library looks for where a client has it.
	// Some kinds of signature define none, and then none is offered.
	c.binding, _ = scram.NewTLSServerEndpointBinding(&tls.ConnectionState{PeerCertificates: []*x509.Certificate{certificate.Leaf}})
	return c.encrypted.Handshake()
}
