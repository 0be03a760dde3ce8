package sqlplan

import (
	"regexp"
	"strings"
	"time"

	"lacuna/internal/bug"
	"lacuna/internal/sqlerr"
)

// Observer is told of statements, by many goroutines at once.
type Observer struct {
	Ran    func(seconds float64)
	Failed func(code sqlerr.Code)
}

// Observe sets the engine's one observer.
func (e *Engine) Observe(observer Observer) { e.observer.Store(&observer) }

// SessionStates counts the open sessions by their state in pg_stat_activity.
func (e *Engine) SessionStates() map[string]int64 {
	counts := map[string]int64{activeState: 0}
	for _, state := range idleStates {
		counts[state] = 0
	}
	for _, s := range e.openSessions() {
		counts[s.currentActivity().state()]++
	}
	return counts
}

// noteRan ends the time that noteActive began.
func (s *Session) noteRan() {
	a := s.currentActivity()
	took := time.Since(a.statement)
	if observer := s.engine.observer.Load(); observer != nil {
		observer.Ran(took.Seconds())
	}
	if slow := s.engine.options.SlowStatement; slow > 0 && took >= slow {
		application, _ := s.settings.Current().Get("application_name")
		s.engine.options.Logger.Warn().Int32("pid", s.processID).Str("user", s.options.User).Str("application", application).
			Dur("duration_ms", took).Str("query", withoutPassword(a.text)).Msg("slow statement")
	}
}

func (s *Session) noteFailed(err error) {
	bug.Log(s.engine.options.Logger, err)
	if observer := s.engine.observer.Load(); observer != nil {
		observer.Failed(sqlerr.From(err).Code)
	}
}

// maxShownBytes is how much of a query's text pg_stat_activity and the log show.
const maxShownBytes = 4096

// These go by words, since they also serve text that does not parse. They would rather hide too much.
var (
	beforePassword = regexp.MustCompile(`(?is)\b(?:user|role)\b.*?\b(?:password|identified)\b|\b(?:create|alter)\s+receiver\b|\breceiver\b.*?\b(?:alertmanager|webhook|token|secret)\b`)
	aboutUser      = regexp.MustCompile(`(?i)\b(?:create|alter)\s+(?:user|role)\b`)
)

// withoutPassword cuts a query's text where a password, or a receiver's URL or secret, may begin.
func withoutPassword(text string) string {
	if found := beforePassword.FindStringIndex(text); found != nil {
		return text[:found[1]] + " <hidden>"
	}
	return text
}

// withoutQuotation keeps a syntax error from quoting what may be a password. Its position still shows the place.
func withoutQuotation(err error, text string) error {
	failure := sqlerr.From(err)
	problem, _, quotes := strings.Cut(failure.Message, " at or near ")
	if !quotes || !aboutUser.MatchString(text) && !beforePassword.MatchString(text) {
		return err
	}
	return &sqlerr.Error{Code: failure.Code, Message: problem, Hint: failure.Hint, Offset: failure.Offset}
}
