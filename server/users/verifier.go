package users

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/xdg-go/scram"
	"github.com/xdg-go/stringprep"

	"lacuna/internal/sqlerr"
)

const (
	// These two are PostgreSQL's.
	iterations = 4096
	saltBytes  = 16
	// maxIterations bounds the work that a verifier made elsewhere can ask of one HTTP request.
	maxIterations  = 1_000_000
	verifierPrefix = "SCRAM-SHA-256$"
)

var (
	verifierForm = regexp.MustCompile(`^SCRAM-SHA-256\$(\d+):([^$]+)\$([^:]+):(.+)$`)
	md5Form      = regexp.MustCompile(`^md5[0-9a-f]{32}$`)
)

// verifierOf returns what is stored for a password. One that is a verifier already, as psql's \password sends, is kept.
func verifierOf(password string) (string, error) {
	switch {
	case md5Form.MatchString(password):
		return "", sqlerr.Unsupported("an MD5-encrypted password").WithHint("Give the password itself, or a SCRAM-SHA-256 verifier.")
	case strings.HasPrefix(password, verifierPrefix):
		if _, ok := parseVerifier(password); !ok {
			return "", sqlerr.New(sqlerr.InvalidParameterValue, "invalid SCRAM-SHA-256 verifier").
				WithDetail("It needs a salt, two keys, and from %d to %d iterations.", iterations, maxIterations)
		}
		return password, nil
	}
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // never fails
	keys, err := deriveKeys(password, scram.KeyFactors{Salt: string(salt), Iters: iterations})
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s%d:%s$%s:%s", verifierPrefix, iterations, encode(salt), encode(keys.StoredKey), encode(keys.ServerKey)), err
}

func parseVerifier(text string) (scram.StoredCredentials, bool) {
	fields := verifierForm.FindStringSubmatch(text)
	if fields == nil {
		return scram.StoredCredentials{}, false
	}
	count, err := strconv.Atoi(fields[1])
	ok := err == nil && count >= iterations && count <= maxIterations
	decode := func(field string) []byte {
		data, err := base64.StdEncoding.DecodeString(field)
		ok = ok && err == nil
		return data
	}
	stored := scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(decode(fields[2])), Iters: count},
		StoredKey:  decode(fields[3]), ServerKey: decode(fields[4]),
	}
	return stored, ok && len(stored.StoredKey) == sha256.Size && len(stored.ServerKey) == sha256.Size
}

// deriveKeys uses a password that SASLprep refuses as it is, which is what libpq does.
func deriveKeys(password string, factors scram.KeyFactors) (scram.StoredCredentials, error) {
	if prepared, err := stringprep.SASLprep.Prepare(password); err == nil && prepared != "" {
		password = prepared
	}
	client, err := scram.SHA256.NewClientUnprepped("", password, "")
	if err != nil {
		return scram.StoredCredentials{}, err
	}
	return client.GetStoredCredentialsWithError(factors)
}
