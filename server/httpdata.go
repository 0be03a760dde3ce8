package server

import (
	"cmp"
	"net/http"

	"lacuna/ingest/intake"
	"lacuna/ingest/points"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

// dataState is what the routes that write and read data share.
type dataState struct {
	// Writes have a budget of their own, so that queries cannot keep readings out.
	writes, queries budget
	points          points.Store
	rejects         *sqlplan.RejectLog
	// The tallies are by source.
	documents, lines, remoteWrite, otlp, mqtt intake.Tally
}

func (d *dataState) init(engine *sqlplan.Engine, maxBody, maxSockets int64) {
	for _, b := range []*budget{&d.writes, &d.queries} {
		b.maxBody, b.maxUploads, b.uploads = cmp.Or(maxBody, DefaultMaxBody), int(maxSockets/4), map[*share]bool{}
	}
	d.rejects = engine.NewRejectLog()
	for _, tally := range d.tallies() {
		tally.Log = d.rejects
	}
}

func (d *dataState) tallies() map[string]*intake.Tally {
	return map[string]*intake.Tally{"ingest": &d.documents, "line_protocol": &d.lines, "remote_write": &d.remoteWrite, "otlp": &d.otlp, "mqtt": &d.mqtt}
}

// MQTTTally returns where readings from MQTT are counted, beside those from HTTP.
func (s *Server) MQTTTally() *intake.Tally { return &s.data.mqtt }

// route is a request that runs in a session of its own.
type route struct {
	// read, if set, returns the body.
	read  func(*exchange) ([]byte, error)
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
	tally   *intake.Tally
	share   *share
	// content is the body, decompressed.
	content []byte
	// onNotice, if set, receives the session's notices.
	onNotice func(sqlplan.Notice)
	// text is the SQL that errors' positions refer to.
	text string
}

// source names the request in lacuna.rejects. The login has been taken out of it.
func (x *exchange) source() string { return x.r.Method + " " + x.r.URL.RequestURI() }

// routes lists those that write and read data.
func (d *dataState) routes() map[string]route {
	return map[string]route{
		"POST /ingest/{stream}":            {(*exchange).body, (*exchange).ingest, (*exchange).fail, &d.documents},
		"POST /write":                      {(*exchange).body, (*exchange).writeInflux1, forSenders((*exchange).failInflux1), &d.lines},
		"POST /api/v2/write":               {(*exchange).body, (*exchange).writeInflux2, forSenders((*exchange).failInflux2), &d.lines},
		"POST /api/v3/write_lp":            {(*exchange).body, (*exchange).writeInflux3, forSenders((*exchange).failInflux1), &d.lines},
		"POST /api/v1/write":               {(*exchange).snappyBody, (*exchange).remoteWrite, forSenders((*exchange).failRemoteWrite), &d.remoteWrite},
		"POST /v1/metrics":                 {(*exchange).body, (*exchange).writeOTLP, forSenders((*exchange).failOTLP), &d.otlp},
		"POST /query":                      {(*exchange).body, (*exchange).query, (*exchange).fail, nil},
		"POST /producers/{producer}/renew": {nil, (*exchange).renew, (*exchange).fail, nil},
		"GET /producers/{producer}/gaps":   {nil, (*exchange).producerGaps, (*exchange).fail, nil},
	}
}

func (s *Server) serveRoute(route route, w http.ResponseWriter, r *http.Request) {
	x := &exchange{server: s, w: w, r: r, tally: route.tally, share: &share{budget: &s.data.queries}}
	if route.tally != nil {
		x.share.budget = &s.data.writes
	}
	defer x.share.release()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := x.serve(route); err != nil {
		if route.tally != nil {
			route.tally.Refused.Add(1)
		}
		x.log(err)
		route.fail(x, err)
	}
}

// serve opens the session only once the body is in, so that an upload that stalls holds none.
func (x *exchange) serve(route route) (err error) {
	if login := requestLogin(x.r); route.tally != nil && login.role == sqlplan.RoleReader {
		// Before the body is read, and before a refusal can pass for one bad reading.
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for user %q", login.user).WithDetail("This needs the role writer.")
	}
	if route.read != nil {
		if x.content, err = route.read(x); err != nil {
			return err
		}
	}
	x.session, err = x.server.openSession(x.r, route.tally != nil, func(notice sqlplan.Notice) {
		if x.onNotice != nil {
			x.onNotice(notice)
		}
	})
	if err != nil {
		return err
	}
	defer x.session.Close()
	if route.tally != nil {
		if err := x.session.CheckRole(sqlplan.RoleWriter); err != nil {
			return err
		}
	}
	return route.serve(x)
}
