package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rs/zerolog"

	"lacuna/internal/sqlerr"
	"lacuna/server/users"
)

// passwordVariable has no flag, since other users of a machine can read a command line.
const passwordVariable = "LACUNA_ADMIN_PASSWORD" //nolint:gosec // a name, not a password

// adminConfig is the first admin, as the environment gives it.
type adminConfig struct {
	name, passwordFile string
	reset              bool
}

func defineAccessFlags(flags *flagSet, config *serveConfig) {
	flags.StringVar(&config.admin.name, "admin-user", "lacuna", "the `NAME` of the first admin, made if there are no users and "+passwordVariable+" is set")
	flags.StringVar(&config.admin.passwordFile, "admin-password-file", "", "a `FILE` that holds the first admin's password, in place of "+passwordVariable)
	flags.BoolVar(&config.admin.reset, "reset-admin", false, "make that admin, or set its password, even though there are users")
	flags.StringVar(&config.server.CertFile, "tls-cert", "", "the PEM `FILE` of a certificate chain; both ports then require TLS")
	flags.StringVar(&config.server.KeyFile, "tls-key", "", "the PEM `FILE` of the certificate's private key")
}

func (c adminConfig) password() (string, error) {
	password := os.Getenv(passwordVariable)
	if c.passwordFile == "" {
		return password, nil
	}
	if password != "" {
		return "", usageError{errors.New("give " + passwordVariable + " or --admin-password-file, not both")}
	}
	content, err := os.ReadFile(c.passwordFile)
	if err != nil {
		return "", fmt.Errorf("cannot read the admin's password: %w", err)
	}
	if password = strings.TrimRight(string(content), "\r\n"); password == "" {
		return "", fmt.Errorf("the admin's password file %s is empty", c.passwordFile)
	}
	return password, nil
}

// apply leaves existing users alone, so that a password changed in SQL outlasts a restart.
func (c adminConfig) apply(directory *users.Directory, log zerolog.Logger) error {
	if directory.Exist() && !c.reset {
		return nil
	}
	password, err := c.password()
	switch {
	case err != nil:
		return err
	case password == "" && c.reset:
		return usageError{errors.New("--reset-admin needs " + passwordVariable + " or --admin-password-file")}
	case password == "":
		return nil
	}
	if err := directory.SetAdmin(c.name, password); sqlerr.Is(err, sqlerr.SerializationFailure) {
		return c.apply(directory, log) // another node was starting too
	} else if err != nil {
		return fmt.Errorf("cannot set up the admin: %w", err)
	}
	log.Info().Str("user", c.name).Msg("set up the admin")
	return nil
}
