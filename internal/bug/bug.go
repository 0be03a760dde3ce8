// Package bug turns a panic into one statement's error. The stack trace travels
// inside the error, for the log, and is in no field that a client is sent.
package bug

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/rs/zerolog"

	"lacuna/internal/sqlerr"
)

type panicked struct {
	value string
	stack []byte
}

func (p *panicked) Error() string { return p.value }

// Error returns the error for what recover gave. Call it in the deferred function, while the stack still stands.
func Error(recovered any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InternalError, "internal error: %w", &panicked{fmt.Sprint(recovered), debug.Stack()}).
		WithHint("This is a bug in Lacuna. The server's log has the details.")
}

// RecoverTo, when deferred, turns a panic into the function's error.
func RecoverTo(err *error) {
	if cause := recover(); cause != nil {
		*err = Error(cause)
	}
}

// Log logs the stack trace of an error that came from a panic, and ignores any other.
func Log(log zerolog.Logger, err error) {
	if p, ok := errors.AsType[*panicked](err); ok {
		log.Error().Str("panic", p.value).Bytes("stack", p.stack).Msg("recovered from a panic")
	}
}
