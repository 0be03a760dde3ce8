package sqlplan

import (
	"maps"
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/settings"
)

// adminReserve is how many sessions past Options.MaxSessions admins may open, to find and end the others.
const adminReserve = 3

// checkRoom needs e.mu held.
func (e *Engine) checkRoom(options SessionOptions, admin bool) error {
	limit := e.options.MaxSessions
	if limit == 0 || options.Trusted {
		return nil
	}
	if admin {
		limit += adminReserve
	}
	if e.clients < limit {
		return nil
	}
	return sqlerr.New(sqlerr.TooManyConnections, "sorry, too many clients already").
		WithHint("The server allows %d. Use a pool, or raise --max-connections.", e.options.MaxSessions)
}

// startingSettings lays a session's own settings over the server's.
func (e *Engine) startingSettings(own map[string]string) map[string]string {
	merged := make(map[string]string, len(e.options.Settings)+len(own))
	maps.Copy(merged, e.options.Settings)
	for name, value := range own {
		merged[strings.ToLower(name)] = value
	}
	return merged
}

// checkQueryMemory lets only an admin go above the server's budget for a query.
func (s *Session) checkQueryMemory(values *settings.Values) error {
	if values.QueryMemory <= s.engine.queryMemory || s.CheckRole(RoleAdmin) == nil {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, `permission denied to set parameter "lacuna.query_memory"`).
		WithDetail("Only an admin may raise it above %d kB.", s.engine.queryMemory>>10)
}
