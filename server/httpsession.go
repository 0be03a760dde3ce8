package server

import (
	"net/http"
	"net/netip"

	"lacuna/sqlplan"
)

// httpName is the database of every request, and its user while there are no users.
const httpName = "lacuna"

// openSession opens the session of a request. Every route that touches data comes through here.
func (s *Server) openSession(r *http.Request, takesReadings bool, notify func(sqlplan.Notice)) (*sqlplan.Session, error) {
	open := s.engine.NewSession
	if takesReadings {
		open = s.engine.NewSenderSession
	}
	address, _ := netip.ParseAddrPort(r.RemoteAddr) // net/http wrote it
	return open(sqlplan.SessionOptions{
		User: requestLogin(r).user, Database: httpName, Address: address, Settings: map[string]string{"application_name": "http"}, Notify: notify,
	})
}
