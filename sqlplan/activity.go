package sqlplan

import (
	"maps"
	"slices"
	"time"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/pgcatalog"
)

// activity is what other sessions can see of one.
type activity struct {
	active bool
	status Status
	text   string
	// transaction is zero outside one.
	transaction, statement, changed time.Time
}

func (s *Session) noteActive(text string) {
	now, started := time.Now(), s.begin().started
	s.mu.Lock()
	defer s.mu.Unlock()
	s.activity = activity{active: true, text: types.Shorten(text, maxShownBytes), transaction: started, statement: now, changed: now}
}

// noteText names the active statement better.
func (s *Session) noteText(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.activity.text = text
}

func (s *Session) currentActivity() activity {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.activity
}

func (s *Session) noteIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.activity.active {
		s.activity.active, s.activity.changed = false, time.Now()
	}
	if s.activity.status = s.Status(); s.txn == nil {
		s.activity.transaction = time.Time{}
	}
}

type emitter = func([]types.Value) error

func init() {
	pgcatalog.Define("pg_catalog", "pg_stat_activity", "datname name, pid int4, usename name, application_name text, "+
		"client_addr text, client_port int4, backend_start timestamptz, xact_start timestamptz, query_start timestamptz, state_change timestamptz, "+
		"wait_event_type text, wait_event text, state text, query text, backend_type text", activityRows)
	pgcatalog.Define("pg_catalog", "pg_prepared_statements",
		"name text, statement text, prepare_time timestamptz, parameter_types regtype[], from_sql bool", preparedRows)
	pgcatalog.Define("pg_catalog", "pg_cursors",
		"name text, statement text, is_holdable bool, is_binary bool, is_scrollable bool, creation_time timestamptz", cursorRows)
	builtin.Define("pg_cancel_backend", types.Bool, signalBackend((*Session).Cancel), types.Int4).AsVolatile()
	builtin.Define("pg_terminate_backend", types.Bool, signalBackend((*Session).terminate), types.Int4).AsVolatile()
	builtin.Define("lastval", types.Int8, lastValue).AsVolatile()
	// Pools send this to reset a connection. No advisory lock can be taken, so none is held.
	builtin.Define("pg_advisory_unlock_all", types.Void, func(*builtin.Call, []types.Value) (types.Value, error) {
		return types.NewString(""), nil
	}).AsVolatile()
}

func sessionOf(env *builtin.Env) *Session { return env.Session.(*execution).session }

func timeValue(t time.Time) types.Value {
	if t.IsZero() {
		return types.Null
	}
	return types.NewInt(t.UnixMicro())
}

// checkOversees refuses a look into another user's session, except to an admin.
func (s *Session) checkOversees(other *Session) error {
	if other.options.User == s.options.User && !other.options.Trusted {
		return nil
	}
	return s.CheckRole(RoleAdmin)
}

func (e *Engine) openSessions() map[int32]*Session {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.sessions)
}

var idleStates = map[Status]string{Idle: "idle", InTransaction: "idle in transaction", Failed: "idle in transaction (aborted)"}

const activeState = "active"

func (a activity) state() string {
	if a.active {
		return activeState
	}
	return idleStates[a.status]
}

func activityRows(env *builtin.Env, emit emitter) error {
	viewer := sessionOf(env)
	sessions := viewer.engine.openSessions()
	if viewer.CheckRole(RoleReader) != nil {
		maps.DeleteFunc(sessions, func(_ int32, s *Session) bool { return viewer.checkOversees(s) != nil })
	}
	for _, id := range slices.Sorted(maps.Keys(sessions)) {
		s := sessions[id]
		now, host, port := s.currentActivity(), types.Null, types.Null
		if viewer.checkOversees(s) != nil {
			now.text = "<insufficient privilege>"
		} else if address := s.options.Address; address.IsValid() {
			host, port = types.NewString(address.Addr().Unmap().String()), types.NewInt(int64(address.Port()))
		}
		waitType, wait := types.Null, types.Null
		if s.locks.Blockers() != nil {
			waitType, wait = types.NewString("Lock"), types.NewString("transactionid")
		}
		application, _ := s.settings.Current().Get("application_name")
		err := emit([]types.Value{types.NewString(s.options.Database), types.NewInt(int64(id)), types.NewString(s.options.User),
			types.NewString(application), host, port, timeValue(s.started), timeValue(now.transaction), timeValue(now.statement), timeValue(now.changed),
			waitType, wait, types.NewString(now.state()), types.NewString(withoutPassword(now.text)), types.NewString("client backend")})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) terminate() {
	if s.options.Terminate != nil {
		s.options.Terminate()
	}
	s.Cancel()
}

func signalBackend(signal func(*Session)) builtin.Body {
	return func(call *builtin.Call, args []types.Value) (types.Value, error) {
		caller := sessionOf(call.Env)
		target := caller.engine.openSessions()[int32(args[0].Int())]
		if target == nil {
			return types.NewBool(false), nil
		}
		if err := caller.checkOversees(target); err != nil {
			return types.Null, err
		}
		signal(target)
		return types.NewBool(true), nil
	}
}

func preparedRows(env *builtin.Env, emit emitter) error {
	statements := maps.Clone(sessionOf(env).statements)
	delete(statements, "")
	for _, name := range slices.Sorted(maps.Keys(statements)) {
		statement := statements[name]
		oids := lists.Map(statement.Params, func(t types.Type) types.Value { return types.NewInt(int64(t.OID)) })
		err := emit([]types.Value{types.NewString(name), types.NewString(statement.Text), timeValue(statement.prepared),
			types.NewObject(types.NewArray(types.RegType, oids)), types.NewBool(statement.fromSQL)})
		if err != nil {
			return err
		}
	}
	return nil
}

func cursorRows(env *builtin.Env, emit emitter) error {
	portals := maps.Clone(sessionOf(env).portals)
	delete(portals, "")
	for _, name := range slices.Sorted(maps.Keys(portals)) {
		p := portals[name]
		err := emit([]types.Value{types.NewString(name), types.NewString(p.Text), types.NewBool(p.hold),
			types.NewBool(len(p.Columns) > 0 && p.Columns[0].Binary), types.NewBool(p.scroll), timeValue(p.created)})
		if err != nil {
			return err
		}
	}
	return nil
}
