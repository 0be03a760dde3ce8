package server

import (
	"net/http"

	"lacuna/ingest/intake"
	"lacuna/ingest/points"
	"lacuna/sqlplan"
)

// dataState is what the routes that write readings share.
type dataState struct {
	budget bodyBudget
	points points.Store
	// The tallies are by source.
	documents, lines, remoteWrite, mqtt intake.Tally
}

// MQTTTally returns where readings from MQTT are counted, beside those from HTTP.
func (s *Server) MQTTTally() *intake.Tally { return &s.data.mqtt }

// route is a request that runs in a session of its own.
type route struct {
	serve func(*exchange) error
	// fail replies with an error, in the form that the route's clients read.
	fail func(*exchange, error)
	// tally is nil unless the route takes readings.
	tally *intake.Tally
}

// exchange is one request with its session.
type exchange struct {
	server  *Server
	w       http.ResponseWriter
	r       *http.Request
	session *sqlplan.Session
	// onNotice, if set, receives the session's notices.
	onNotice func(sqlplan.Notice)
	// text is the SQL that errors' positions refer to.
	text string
	// held is the request's share of the budget.
	held int64
}

// dataRoutes adds the routes that write and read data.
func (s *Server) dataRoutes(mux *http.ServeMux) {
	for pattern, each := range map[string]route{
		"POST /ingest/{stream}":            {(*exchange).ingest, (*exchange).fail, &s.data.documents},
		"POST /write":                      {(*exchange).writeLines, (*exchange).failInflux1, &s.data.lines},
		"POST /api/v2/write":               {(*exchange).writeLines, (*exchange).failInflux2, &s.data.lines},
		"POST /api/v1/write":               {(*exchange).remoteWrite, (*exchange).failRemoteWrite, &s.data.remoteWrite},
		"POST /query":                      {(*exchange).query, (*exchange).fail, nil},
		"POST /producers/{producer}/renew": {(*exchange).renew, (*exchange).fail, nil},
		"GET /producers/{producer}/gaps":   {(*exchange).producerGaps, (*exchange).fail, nil},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serveRoute(each, w, r) })
	}
	mux.HandleFunc("GET /ping", handlePing)
}

func (s *Server) serveRoute(route route, w http.ResponseWriter, r *http.Request) {
	x := &exchange{server: s, w: w, r: r}
	defer x.release()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	session, err := s.openSession(r, func(notice sqlplan.Notice) {
		if x.onNotice != nil {
			x.onNotice(notice)
		}
	})
	if err == nil {
		defer session.Close()
		x.session = session
		if route.tally != nil { // before the body is read, and before a refusal can pass for one bad reading
			err = session.CheckRole(sqlplan.RoleWriter)
		}
	}
	if err == nil {
		err = route.serve(x)
	}
	if err != nil {
		if route.tally != nil {
			route.tally.Refused.Add(1)
		}
		x.log(err)
		route.fail(x, err)
	}
}
