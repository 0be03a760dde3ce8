package server

import (
	"net/http"
	"net/netip"

	"lacuna/sqlplan"
)

// httpName is the database of every request, and its user while there are no users.
const httpName = "lacuna"

// openSession opens the session of a request. Every route that touches data comes through here.
func (s *Server) openSession(r *http.Request, notify func(sqlplan.Notice)) (*sqlplan.Session, error) {
	address, _ := netip.ParseAddrPort(r.RemoteAddr) // net/http wrote it
	return s.engine.NewSession(sqlplan.SessionOptions{
		User: requestUser(r), Database: httpName, Address: address, Settings: map[string]string{"application_name": "http"}, Notify: notify,
	})
}
