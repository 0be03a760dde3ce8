// Package sqlerr is the one error type that reaches clients: a SQLSTATE, a
// message, and where it helps a position and a hint.
package sqlerr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Error is a PostgreSQL error or notice. Messages start in lower case and have
// no full stop; details and hints are whole sentences.
type Error struct {
	Code    Code
	Message string
	Detail  string
	Hint    string
	// Offset is one more than the byte offset of the fault in the query text,
	// or 0 if there is none. The wire protocol converts it to characters.
	Offset int
	// Where names the place in bulk input, as in `COPY fleet, line 3, column temp: "x"`.
	Where      string
	Table      string
	Column     string
	Constraint string
	// Routine is the name of PostgreSQL's own function, for the few errors that drivers recognise by it.
	Routine string
	cause   error
}

// maxQuotedBytes is the most of one value that a message quotes.
const maxQuotedBytes = 64 << 10

// New returns an error with a formatted message. A %w verb records the cause.
func New(code Code, format string, args ...any) *Error {
	for i, arg := range args {
		if text, ok := arg.(string); ok && len(text) > maxQuotedBytes {
			args = slices.Clone(args)
			args[i] = strings.ToValidUTF8(text[:maxQuotedBytes], "") + "..."
		}
	}
	formatted := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: formatted.Error(), cause: errors.Unwrap(formatted)}
}

// Unsupported refuses the construct that the arguments name.
func Unsupported(format string, args ...any) *Error {
	return New(FeatureNotSupported, "%s is not supported", fmt.Sprintf(format, args...))
}

// From returns a copy of err as an *Error, which the caller may annotate.
// An error with no SQLSTATE becomes a cancellation or an internal error.
func From(err error) *Error {
	var known *Error
	switch {
	case errors.As(err, &known):
		annotated := *known
		return &annotated
	case errors.Is(err, context.Canceled):
		return &Error{Code: QueryCanceled, Message: "canceling statement due to user request", cause: err}
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{Code: QueryCanceled, Message: "canceling statement due to statement timeout", cause: err}
	}
	return &Error{Code: InternalError, Message: err.Error(), cause: err}
}

// Is reports whether err carries the given SQLSTATE.
func Is(err error, code Code) bool {
	var known *Error
	return errors.As(err, &known) && known.Code == code
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// At places the error at a byte offset of the query text, unless it has a place already.
func (e *Error) At(offset int) *Error {
	if e.Offset == 0 && offset >= 0 {
		e.Offset = offset + 1
	}
	return e
}

// WithHint adds advice on what to do.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// WithDetail adds facts that don't fit the message.
func (e *Error) WithDetail(format string, args ...any) *Error {
	e.Detail = fmt.Sprintf(format, args...)
	return e
}
