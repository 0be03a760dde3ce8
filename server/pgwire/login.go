package pgwire

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"

	"github.com/jackc/pgproto3/v2"
	"github.com/xdg-go/scram"

	"lacuna/internal/sqlerr"
	"lacuna/server/pgwire/internal/wire"
)

const (
	scramPlain = "SCRAM-SHA-256"
	// scramBound ties the exchange to the TLS certificate, so that nobody in between can relay it.
	scramBound = "SCRAM-SHA-256-PLUS"
)

// startTLS answers an SSL request. From then on messages go through TLS, while deadlines are still the socket's.
func (c *conn) startTLS() error {
	if c.in.Arrived() {
		// Anyone on the path could have put these bytes there.
		return sqlerr.New(sqlerr.ProtocolViolation, "received unencrypted data after SSL request")
	}
	c.out.Send(wire.AcceptTLS{})
	c.out.Flush()
	certificate := c.server.Certificate.Current()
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

// authenticate has the client prove that it is the user. With no users it admits
// anyone, which is safe because the server then listens on loopback alone.
func (c *conn) authenticate(ctx context.Context, user string) error {
	if c.server.Certificate != nil && c.encrypted == nil {
		return sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "this server accepts only TLS connections").
			WithHint("Connect with sslmode=verify-full, or sslmode=require.")
	}
	if err := c.server.Engine.Archive().Sync(ctx); err != nil { // another node may have changed the users
		return err
	}
	if c.server.Users.Exist() {
		return c.exchangeSCRAM(ctx, user)
	}
	return nil
}

func (c *conn) exchangeSCRAM(ctx context.Context, user string) error {
	offered := []string{scramPlain}
	if c.binding.IsSupported() {
		offered = []string{scramBound, scramPlain}
	}
	c.out.Send(&pgproto3.AuthenticationSASL{AuthMechanisms: offered})
	c.out.Flush()
	mechanism, first, err := c.in.ReceiveSASLStart()
	if err != nil {
		return err
	}
	if !slices.Contains(offered, mechanism) || (mechanism == scramBound) != strings.HasPrefix(first, "p=") {
		return sqlerr.New(sqlerr.ProtocolViolation, "client selected an invalid SASL authentication mechanism")
	}
	// The name that counts is the StartupMessage's. Clients leave SCRAM's own blank.
	verifier, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return c.server.Users.Credentials(user), nil })
	if err != nil {
		return err
	}
	conversation := verifier.NewConversationWithChannelBinding(c.binding)
	challenge, err := conversation.Step(first)
	if err != nil {
		// The library's message quotes the client's, which a confused client may have filled with a password.
		return sqlerr.New(sqlerr.ProtocolViolation, "malformed SCRAM message, or a channel binding other than the one offered")
	}
	c.out.Send(&pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)})
	c.out.Flush()
	proof, err := c.in.ReceiveSASL()
	if err != nil {
		return err
	}
	var signature string
	if err := c.server.Login(ctx, c.socket.RemoteAddr().String(), user, "", func() bool {
		signature, err = conversation.Step(proof)
		return err == nil && conversation.Valid()
	}); err != nil {
		return err
	}
	c.out.Send(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
	return nil
}
