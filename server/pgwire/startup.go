package pgwire

import (
	"context"
	"errors"
	"net"
	"strings"
	"unicode"

	"github.com/jackc/pgproto3/v2"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/server/pgwire/internal/wire"
	"lacuna/sqlplan"
)

// errNoSession ends a connection that only carried a cancel request.
var errNoSession = errors.New("connection wanted no session")

// start takes a connection from its first byte to an authenticated session.
func (c *conn) start(ctx context.Context) error {
	if err := c.server.CheckRoom(); err != nil {
		return err
	}
	c.setReadTimeout(ctx, c.server.LoginTimeout)
	startup, err := c.receiveStartup()
	if err != nil {
		return err
	}
	if answer := wire.Negotiate(startup); answer != nil {
		c.out.Send(answer)
	}
	options, err := sessionOptions(startup.Parameters)
	if err != nil {
		return err
	}
	if c.admitted != nil {
		options.User, options.Address = c.admitted.user, c.admitted.address
	} else {
		if err := c.authenticate(ctx, options.User); err != nil {
			return err
		}
		options.Address = c.socket.RemoteAddr().(*net.TCPAddr).AddrPort()
	}
	c.out.Send(&pgproto3.AuthenticationOk{})
	options.Context, options.Notify, options.Terminate = ctx, c.sendNotice, c.terminate
	options.Gone = func() bool { return hungUp(c.socket) }
	c.session, err = c.server.Engine.NewSession(options)
	if err != nil {
		return err
	}
	c.setReadTimeout(ctx, 0)
	c.log = c.log.With().Int32("pid", c.session.ProcessID()).Str("user", options.User).Logger()
	return nil
}

// receiveStartup answers the requests that may come before the StartupMessage.
func (c *conn) receiveStartup() (*pgproto3.StartupMessage, error) {
	for range 3 { // GSS, SSL, startup
		message, err := c.in.ReceiveStartup()
		if err != nil {
			return nil, err
		}
		switch message := message.(type) {
		case *pgproto3.StartupMessage:
			return message, nil
		case *pgproto3.CancelRequest:
			c.server.cancelKeys.cancel(message)
			return nil, errNoSession
		case *pgproto3.SSLRequest:
			if c.server.Certificate != nil && c.encrypted == nil {
				if err := c.startTLS(); err != nil {
					return nil, err
				}
				continue
			}
		}
		c.out.Send(wire.DeclineEncryption{})
		c.out.Flush()
	}
	return nil, sqlerr.New(sqlerr.ProtocolViolation, "too many encryption requests")
}

// sessionOptions reads a StartupMessage's parameters.
func sessionOptions(parameters map[string]string) (sqlplan.SessionOptions, error) {
	options := sqlplan.SessionOptions{User: parameters["user"], Database: parameters["database"]}
	if options.User == "" {
		return options, sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "no PostgreSQL user name specified in startup packet")
	}
	if options.Database == "" {
		options.Database = options.User
	}
	var err error
	if options.Settings, err = parseSwitches(parameters["options"]); err != nil {
		return options, err
	}
	for name, value := range parameters {
		if err := types.CheckEncoding(name + value); err != nil {
			return options, err
		}
		switch name {
		case "user", "database", "options":
		case "replication":
			if wanted, err := types.Parse(types.Bool, value, nil); err != nil || wanted.Bool() {
				return options, sqlerr.Unsupported("replication")
			}
		default:
			options.Settings[strings.ToLower(name)] = value
		}
	}
	return options, nil
}

// parseSwitches reads the "options" parameter: -c name=value and --name=value.
func parseSwitches(text string) (map[string]string, error) {
	settings := map[string]string{}
	words := splitWords(text)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		if !strings.HasPrefix(word, "-c") && !strings.HasPrefix(word, "--") {
			return nil, sqlerr.New(sqlerr.SyntaxError, "invalid command-line argument for server process: %s", word).
				WithHint("Write each setting as -c name=value.")
		}
		name, value, ok := strings.Cut(word[2:], "=")
		if !ok {
			return nil, sqlerr.New(sqlerr.SyntaxError, "-c %s requires a value", name)
		}
		settings[strings.ToLower(strings.ReplaceAll(name, "-", "_"))] = value
	}
	return settings, nil
}

// splitWords splits at white space, which a backslash escapes.
func splitWords(text string) []string {
	var words []string
	var word strings.Builder
	escaped := false
	for _, r := range text {
		switch {
		case !escaped && r == '\\':
			escaped = true
		case escaped || !unicode.IsSpace(r):
			word.WriteRune(r)
			escaped = false
		case word.Len() > 0:
			words = append(words, word.String())
			word.Reset()
		}
	}
	if word.Len() > 0 {
		words = append(words, word.String())
	}
	return words
}
