// Package settings holds a session's run-time settings, which change and roll
// back with its transaction. A value that the server would not act on is refused.
package settings

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Values is every setting at one moment. It never changes once published.
type Values struct {
	Zone             *time.Location
	Notation         types.Notation
	ExtraFloatDigits int
	SearchPath       []string
	// ShowNotices and ShowWarnings follow client_min_messages.
	ShowNotices, ShowWarnings bool

	StatementTimeout, LockTimeout, IdleTimeout, IdleInTransactionTimeout time.Duration

	ReadOnly bool
	// OneSnapshot is whether the isolation level is above READ COMMITTED.
	OneSnapshot bool

	// HistoryEnd is nil for now.
	HistoryEnd  *int64
	Producer    string
	MySQL       bool
	FastPaths   bool
	QueryMemory int64
	Workers     int

	// texts holds, by lower-case name, the settings that have been given a value.
	texts map[string]string
}

// Get returns a setting as SHOW prints it.
func (v *Values) Get(name string) (string, bool) {
	name = strings.ToLower(name)
	if text, ok := v.texts[name]; ok {
		return text, true
	}
	if d := byName[name]; d != nil {
		return d.Default, true
	}
	return "", false
}

func (v *Values) with(name, text string) (*Values, error) {
	next := *v
	next.texts = maps.Clone(v.texts)
	if d := byName[name]; d != nil {
		var err error
		if text, err = d.assign(&next, text); err != nil {
			return nil, err
		}
	}
	next.texts[name] = text
	return &next, nil
}

var builtIn = sync.OnceValue(func() *Values {
	values := &Values{texts: map[string]string{}, Zone: time.UTC}
	for _, d := range definitions {
		// The defaults are valid; a test holds that.
		_, _ = d.assign(values, d.Default)
	}
	return values
})

// State is what a rollback returns to.
type State struct {
	// current is in force; lasting is current less what SET LOCAL did.
	current, lasting *Values
}

// Settings are one session's. They are safe for concurrent use.
type Settings struct {
	mu      sync.Mutex
	initial *Values
	state   State
}

// New returns the settings of a session that starts with the given parameters.
// Facts are the values of read-only settings that differ between sessions or servers.
func New(facts, parameters map[string]string) (*Settings, error) {
	values := *builtIn()
	values.texts = map[string]string{}
	maps.Copy(values.texts, facts)
	s := &Settings{initial: &values, state: State{&values, &values}}
	names := slices.Sorted(maps.Keys(parameters))
	// The time zone goes first, since lacuna.history_end is read in it.
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, "timezone") }); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	for _, name := range names {
		if err := s.Set(name, parameters[name], false); err != nil {
			return nil, err
		}
	}
	s.Commit()
	s.initial = s.state.current
	return s, nil
}

// Current returns the values in force.
func (s *Settings) Current() *Values { return s.Save().current }

// Save returns the state, for Restore.
func (s *Settings) Save() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// Restore undoes every change since Save.
func (s *Settings) Restore(state State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = state
}

// Commit ends the effect of SET LOCAL.
func (s *Settings) Commit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.current = s.state.lasting
}

// Set changes a setting: if local, only until the transaction ends.
func (s *Settings) Set(name, text string, local bool) error {
	name = strings.ToLower(name)
	d := byName[name]
	switch {
	case d == nil && !isCustom(name):
		return Unrecognized(name)
	case d != nil && d.ReadOnly:
		return sqlerr.New(sqlerr.CantChangeRuntimeParam, "parameter %q cannot be changed", d.Name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	current, err := s.state.current.with(name, text)
	if err != nil {
		return err
	}
	lasting := s.state.lasting
	if !local && !strings.HasPrefix(name, "transaction_") {
		if lasting, err = lasting.with(name, current.texts[name]); err != nil {
			return err
		}
		// The next transaction starts from lasting, so its modes are kept at their defaults there.
		if strings.HasPrefix(name, "default_transaction_") {
			if lasting, err = lasting.with(strings.TrimPrefix(name, "default_"), text); err != nil {
				return err
			}
		}
	}
	s.state = State{current, lasting}
	return nil
}

// Initial returns the value that RESET gives a setting.
func (s *Settings) Initial(name string) string {
	text, _ := s.initial.Get(name)
	return text
}

// ResetAll resets every setting but the modes of the running transaction.
func (s *Settings) ResetAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := *s.initial
	current.texts = maps.Clone(current.texts)
	current.ReadOnly, current.OneSnapshot = s.state.current.ReadOnly, s.state.current.OneSnapshot
	for _, name := range []string{"transaction_isolation", "transaction_read_only", "transaction_deferrable"} {
		current.texts[name], _ = s.state.current.Get(name)
	}
	s.state = State{&current, s.initial}
}

// isCustom reports whether a name is an application's own, which may hold any text.
func isCustom(name string) bool {
	prefix, rest, dotted := strings.Cut(name, ".")
	return dotted && prefix != "" && rest != "" && prefix != "lacuna"
}

// Unrecognized is the error for a name that is no setting.
func Unrecognized(name string) error {
	err := sqlerr.New(sqlerr.UndefinedObject, "unrecognized configuration parameter %q", name)
	if !strings.HasPrefix(name, "lacuna.") {
		return err
	}
	var ours []string
	for _, d := range definitions {
		if strings.HasPrefix(d.Name, "lacuna.") {
			ours = append(ours, d.Name)
		}
	}
	return err.WithHint("Lacuna's own settings are %s.", strings.Join(ours, ", "))
}
