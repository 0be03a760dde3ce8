package bus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// startPatience is how long NATS may take to come up, and then JetStream.
const startPatience = time.Minute

// checkURLs comes first because the client's own complaint would quote a password.
func checkURLs(urls string) error {
	for i, text := range strings.Split(urls, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || u.User == nil && strings.Contains(text, "@") {
			return fmt.Errorf("NATS URL number %d is not like nats://[user:password@]host:port; "+
				"punctuation in a password must be percent-encoded", i+1)
		}
	}
	return nil
}

func (b *Bus) dial(ctx context.Context) (err error) {
	options := b.clientOptions()
	for start, warned := time.Now(), false; ; {
		if b.conn, err = nats.Connect(b.options.URLs, options...); err == nil {
			return b.checkVersion()
		}
		if !mayComeUp(err) || time.Since(start) > startPatience {
			return fmt.Errorf("cannot connect to NATS: %w", err)
		}
		if !warned {
			b.options.Log.Warn().Err(err).Msg("waiting for NATS")
			warned = true
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// mayComeUp tells a server that is not there yet from one that refuses us, or that we refuse.
func mayComeUp(err error) bool {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Op != "remote error" // a TLS alert
	}
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF)
}

// checkVersion refuses a server whose stream info cannot show that it comes from a leader.
func (b *Bus) checkVersion() error {
	var major, minor int
	version := b.conn.ConnectedServerVersion()
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 2 && major == 2 && minor < 12 {
		b.conn.Close()
		return fmt.Errorf("the NATS server's version is %s, and a cluster needs 2.12 or later", version)
	}
	return nil
}

func (b *Bus) clientOptions() []nats.Option {
	log := b.options.Log
	options := []nats.Option{
		nats.Name(b.options.Cluster + " " + b.options.Instance),
		nats.CustomInboxPrefix(b.subject("inbox")),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(100 * time.Millisecond),
		nats.ReconnectJitter(50*time.Millisecond, 50*time.Millisecond),
		// With no buffer, what is published during an outage is certainly not sent.
		nats.ReconnectBufSize(-1),
		// These two find a server that is frozen or cut off.
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(3),
		nats.FlusherTimeout(5 * time.Second),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			b.presence.distract()
			log.Warn().Err(err).Msg("lost the connection to NATS")
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			b.beat(hello)
			log.Info().Str("server", conn.ConnectedAddr()).Msg("reconnected to NATS")
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn().Err(err).Msg("NATS reported an error")
		}),
	}
	if b.options.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(b.options.CredentialsFile))
	}
	if b.options.CAFile != "" {
		options = append(options, nats.RootCAs(b.options.CAFile))
	}
	if b.options.CertFile != "" {
		options = append(options, nats.ClientCert(b.options.CertFile, b.options.KeyFile))
	}
	return options
}
