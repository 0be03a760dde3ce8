package sqlplan

import (
	"cmp"
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"lacuna/internal/bug"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/ddl"
	"lacuna/sqlplan/internal/locks"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/pgcatalog"
	"lacuna/sqlplan/internal/settings"
	"lacuna/sqlplan/internal/write"
)

// SessionOptions describe a connection.
type SessionOptions struct {
	User, Database string
	// Trusted is for the server's own work, which may do anything and counts towards no limit on sessions.
	Trusted bool
	// Address is the client's, if it has one.
	Address netip.AddrPort
	// Terminate ends the connection, for pg_terminate_backend. It must not wait, and may be nil.
	Terminate func()
	// Settings are the startup parameters, which RESET returns to.
	Settings map[string]string
	// Notify receives notices, never at the same time as a call to a Client. It may be nil.
	Notify func(Notice)
	// Context ends with the connection, and stops the calls that take none. It may be nil.
	Context context.Context
	// Gone reports, without waiting, whether the client has hung up. Any goroutine may call it. It may be nil.
	Gone func() bool
}

// Session is one connection. It belongs to one goroutine, except for Cancel.
// An error from any of its methods has already failed the transaction.
type Session struct {
	engine  *Engine
	options SessionOptions
	// account is the ID that the user had at login.
	account   string
	processID int32
	started   time.Time
	settings  *settings.Settings
	// reported is what the client was last told of the settings.
	reported *settings.Values

	// txn is nil between transactions.
	txn        *transaction
	statements map[string]*Statement
	portals    map[string]*Portal
	// portalCount numbers the portals, so that a savepoint knows which came after it.
	portalCount int
	texts       map[textKey][]*parsed
	rules       write.RuleCache
	locks       *locks.Owner
	tempSchema  string
	// usedTemp is whether the temporary schema may exist.
	usedTemp bool
	// blind is whether the last transaction wrote to a relation that the user may not read.
	blind bool

	running atomic.Pointer[execution]
	// cancelText is set while several statements of one text run, so that no Cancel falls between two.
	cancelText atomic.Pointer[context.CancelFunc]

	mu      sync.Mutex // guards the fields below, which a query's workers and other sessions reach
	notices []Notice
	currval map[catalog.ID]int64
	// lastSequence is the one that nextval last advanced.
	lastSequence catalog.ID
	activity     activity
	// caughtUp is set from CaughtUp until the next Transact.
	caughtUp bool
}

// NewSession starts a session. It fails if a setting is refused, or there are too many.
func (e *Engine) NewSession(options SessionOptions) (*Session, error) {
	options.Context = cmp.Or(options.Context, context.Background())
	s := &Session{engine: e, options: options, started: time.Now(),
		statements: map[string]*Statement{}, portals: map[string]*Portal{}, texts: map[textKey][]*parsed{}, currval: map[catalog.ID]int64{}}
	facts := map[string]string{"session_authorization": options.User, "lacuna.version": e.options.Version}
	s.account = e.accountOf(options.User)
	admin := s.CheckRole(RoleAdmin) == nil
	if !admin {
		facts["is_superuser"] = "off"
	}
	var err error
	if s.settings, err = settings.New(facts, e.startingSettings(options.Settings)); err != nil {
		return nil, err
	}
	if err := s.checkQueryMemory(s.settings.Current()); err != nil {
		return nil, err
	}
	s.activity = activity{status: Idle, changed: s.started}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.checkRoom(options, admin); err != nil {
		return nil, err
	}
	if !options.Trusted {
		e.clients++
	}
	s.processID = e.newProcessID()
	s.tempSchema, s.locks = names.TempSchema(s.processID), e.locks.NewOwner(s.processID)
	e.sessions[s.processID] = s
	return s, nil
}

// Close rolls back what is open and drops the temporary tables.
func (s *Session) Close() {
	s.rollback()
	s.closePortals(func(*Portal) bool { return true })
	if s.usedTemp {
		if err := s.dropTemporary(); err != nil {
			s.engine.options.Logger.Warn().Err(err).Msg("temporary tables are left until the next start")
		}
	}
	s.rules.Release()
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	if s.engine.sessions[s.processID] == s && !s.options.Trusted {
		s.engine.clients--
	}
	delete(s.engine.sessions, s.processID)
}

func (s *Session) dropTemporary() (err error) {
	defer s.settle(&err)
	x := s.newExecution()
	defer x.close()
	x.quiet, s.usedTemp = true, false
	if err := ddl.DropTemporary(x, s.tempSchema); err != nil {
		return err
	}
	return s.commit(context.Background())
}

// ProcessID is the session's number, as pg_backend_pid gives it.
func (s *Session) ProcessID() int32 { return s.processID }

// Status reports the state of the transaction.
func (s *Session) Status() Status {
	switch {
	case s.txn == nil || !s.txn.explicit:
		return Idle
	case s.txn.failed:
		return Failed
	}
	return InTransaction
}

// Style returns the current settings for text forms. Ask again after each statement.
func (s *Session) Style() *types.Style {
	now := time.Now()
	if s.txn != nil {
		now = s.txn.started
	}
	style := styleOf(s.settings.Current(), now)
	style.Names, style.Allow = sessionNames{s}, s.allow
	return &style
}

// allow is Style.Allow for the values that a client sends, which are read outside any statement.
func (s *Session) allow(bytes int64) error {
	env := builtin.Env{Context: s.options.Context}
	env.Memory = s.engine.Memory().Open(env.Context, memory.Statements, s.settings.Current().QueryMemory)
	return env.Allow(bytes)
}

func styleOf(values *settings.Values, now time.Time) types.Style {
	return types.Style{Zone: values.Zone, Now: now, ExtraFloatDigits: values.ExtraFloatDigits, Notation: values.Notation}
}

// sessionNames resolves regclass and its kin in a client's parameters and results.
type sessionNames struct{ session *Session }

func (n sessionNames) ObjectName(t types.Type, oid uint32) (string, bool) {
	x := n.session.newExecution()
	defer x.close()
	return pgcatalog.Names(x).ObjectName(t, oid)
}

func (n sessionNames) ObjectID(t types.Type, name string) (uint32, error) {
	x := n.session.newExecution()
	defer x.close()
	return pgcatalog.Names(x).ObjectID(t, name)
}

// ChangedSettings returns the settings that clients track and that have changed
// since the last call: all of them, the first time.
func (s *Session) ChangedSettings() (changed []Setting) {
	before, now := s.reported, s.settings.Current()
	if before == now {
		return nil
	}
	s.reported = now
	for _, definition := range settings.All() {
		if !definition.Reported {
			continue
		}
		value, _ := now.Get(definition.Name)
		if before != nil {
			if old, _ := before.Get(definition.Name); old == value {
				continue
			}
		}
		changed = append(changed, Setting{definition.Name, value})
	}
	return changed
}

// IdleTimeout is how long the session may now wait for its client, or 0 for ever.
func (s *Session) IdleTimeout() time.Duration {
	if s.Status() == Idle {
		return s.settings.Current().IdleTimeout
	}
	return s.settings.Current().IdleInTransactionTimeout
}

// Fail fails the transaction, for an error that the caller found itself.
func (s *Session) Fail() {
	if s.txn != nil && s.txn.explicit {
		s.fail()
	} else {
		s.rollback()
	}
}

// settle is deferred by each method that can fail. It turns a panic into that
// statement's error, fails the transaction on any error, and delivers the notices.
func (s *Session) settle(err *error) {
	if cause := recover(); cause != nil {
		*err = bug.Error(cause)
	}
	if *err != nil && s.blind {
		*err = withoutStored(*err)
	}
	if *err != nil {
		s.noteFailed(*err)
		s.Fail()
	}
	s.noteIdle()
	s.deliverNotices()
}

// notify queues a notice. Workers raise them at any time, and the client takes one thing at a time.
func (s *Session) notify(severity string, notice *sqlerr.Error) {
	if values := s.settings.Current(); severity == "NOTICE" && !values.ShowNotices || !values.ShowWarnings {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notices = append(s.notices, Notice{severity, notice})
}

func (s *Session) warn(code sqlerr.Code, format string, args ...any) {
	s.notify("WARNING", sqlerr.New(code, format, args...))
}

func (s *Session) takeNotices() []Notice {
	s.mu.Lock()
	defer s.mu.Unlock()
	notices := s.notices
	s.notices = nil
	return notices
}

func (s *Session) deliverNotices() {
	for _, notice := range s.takeNotices() {
		if s.options.Notify != nil {
			s.options.Notify(notice)
		}
	}
}
