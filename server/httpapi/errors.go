package httpapi

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"lacuna/ingest/intake"
	"lacuna/ingest/points"
	"lacuna/internal/sqlerr"
	"lacuna/server/internal/port"
)

// retryAfterSeconds is the wait that a sender is asked for.
const retryAfterSeconds = "1"

// problem is an error or a notice in JSON.
type problem struct {
	Severity string      `json:"severity,omitempty"`
	Code     sqlerr.Code `json:"code"`
	Message  string      `json:"message"`
	Detail   string      `json:"detail,omitempty"`
	Hint     string      `json:"hint,omitempty"`
	// Where names the line, column and value of bad input.
	Where string `json:"where,omitempty"`
	// Position counts the characters of the SQL, from 1.
	Position int `json:"position,omitempty"`
}

func (x *exchange) problem(err error) problem {
	e := sqlerr.From(err)
	p := problem{Code: e.Code, Message: e.Message, Detail: e.Detail, Hint: e.Hint, Where: e.Where}
	if before := e.Offset - 1; before >= 0 && before <= len(x.text) && x.text != "" {
		p.Position = utf8.RuneCountInString(x.text[:before]) + 1
	}
	if x.text == "" {
		p.Message, p.Hint, p.Where = asParameters(p.Message), asParameters(p.Hint), strings.TrimPrefix(p.Where, "COPY ")
		if strings.Contains(p.Hint, "ON_CONFLICT") {
			p.Hint = "To ignore or replace such readings, pass ?on_conflict=ignore or ?on_conflict=replace."
		}
	}
	return p
}

var importFlag = regexp.MustCompile(`--(zone|date-order|decimal|null|time-unit|time|text|skip|extra-columns|encoding|header-line)\b`)

// asParameters rewords advice that names a flag of lacuna import.
func asParameters(advice string) string {
	advice = importFlag.ReplaceAllStringFunc(advice, func(flag string) string { return "?" + strings.ReplaceAll(flag[2:], "-", "_") + "=" })
	return importValue.ReplaceAllString(advice, "$1$2")
}

var importValue = regexp.MustCompile(`(\?[a-z_]+=) (dmy|mdy|ymd|point|comma|add|ignore|excel|utf-|windows-|[A-Z\d-])`)

// sentence is the whole problem on one line, for clients that only log it.
func (p problem) sentence() string {
	text := p.Message
	if p.Where != "" {
		text = p.Where + ": " + text
	}
	if more := strings.TrimSpace(p.Detail + " " + p.Hint); more != "" {
		text += ". " + more
	}
	return text
}

// statusOf tells a sender whether to try again: after 429 and 5xx the same request may succeed.
func statusOf(err error) int {
	switch code := sqlerr.From(err).Code; {
	case errors.Is(err, errOverloaded):
		return http.StatusTooManyRequests
	case errors.Is(err, errTooLarge), errors.Is(err, points.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errMediaType):
		return http.StatusUnsupportedMediaType
	case code == sqlerr.InvalidPassword, code == sqlerr.InvalidAuthorizationSpecification:
		return http.StatusUnauthorized
	case code == sqlerr.InsufficientPrivilege:
		return http.StatusForbidden
	case code == sqlerr.UndefinedTable, code == sqlerr.UndefinedObject:
		return http.StatusNotFound
	case code == sqlerr.UniqueViolation, code == sqlerr.ObjectInUse:
		return http.StatusConflict
	case code == sqlerr.InternalError, code == sqlerr.DataCorrupted:
		return http.StatusInternalServerError
	case intake.IsTransient(err):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func (x *exchange) log(err error) {
	failure := sqlerr.From(err)
	x.server.Log.WithLevel(port.LogLevel(failure.Code)).Str("route", x.r.Pattern).Str("code", string(failure.Code)).Err(failure).Msg("request failed")
}

func (x *exchange) writeHeader(status int, contentType string) {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		x.w.Header().Set("Retry-After", retryAfterSeconds)
	}
	x.w.Header().Set("Content-Type", contentType)
	x.w.WriteHeader(status)
}

func replyJSON[T any](x *exchange, status int, reply T) {
	x.writeHeader(status, "application/json")
	encoder := json.NewEncoder(x.w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(reply) // a client that has gone cannot be told
}

func (x *exchange) fail(err error) {
	replyJSON(x, statusOf(err), map[string]problem{"error": x.problem(err)})
}
