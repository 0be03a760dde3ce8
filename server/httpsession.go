package server

import (
	"net/http"

	"lacuna/sqlplan"
)

// httpName is the user and the database of a request that names none.
const httpName = "lacuna"

// openSession opens the session of a request. Every route that touches data comes through here.
func (s *Server) openSession(_ *http.Request, notify func(sqlplan.Notice)) (*sqlplan.Session, error) {
	return s.engine.NewSession(sqlplan.SessionOptions{
		User: httpName, Database: httpName, Settings: map[string]string{"application_name": "http"}, Notify: notify,
	})
}
