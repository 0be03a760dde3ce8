package port

import (
	"crypto/tls"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// Certificate is a TLS certificate and its key, in files that are read again when they are renewed.
type Certificate struct {
	certFile, keyFile string
	log               zerolog.Logger

	mu       sync.Mutex // guards the fields below
	loaded   *tls.Certificate
	modified [2]time.Time
}

// LoadCertificate returns nil if TLS is not wanted.
func LoadCertificate(certFile, keyFile string, log zerolog.Logger) (*Certificate, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	c := &Certificate{certFile: certFile, keyFile: keyFile, log: log}
	return c, c.refresh()
}

func (c *Certificate) refresh() error {
	var modified [2]time.Time
	for i, name := range []string{c.certFile, c.keyFile} {
		if info, err := os.Stat(name); err == nil {
			modified[i] = info.ModTime()
		}
	}
	if c.loaded != nil && modified == c.modified {
		return nil
	}
	c.modified = modified
	certificate, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("cannot load the TLS certificate and key: %w", err)
	}
	c.loaded = &certificate
	return nil
}

// Current returns the latest pair that was sound. A renewal writes one file before the other.
func (c *Certificate) Current() *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(); err != nil {
		c.log.Warn().Err(err).Msg("keeping the TLS certificate that was loaded before")
	}
	return c.loaded
}
