package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"lacuna/ingest/intake"
	"lacuna/sqlplan"
)

// defaultName is the database of every request, and its user while there are no users.
const defaultName = "lacuna"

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
	// buffers hold the body, in its forms, until the request ends.
	buffers []*bytes.Buffer
	// onNotice, if set, receives the session's notices.
	onNotice func(sqlplan.Notice)
	// text is the SQL that errors' positions refer to.
	text string
}

// source names the request in lacuna.rejects. The login has been taken out of it.
func (x *exchange) source() string { return x.r.Method + " " + x.r.URL.RequestURI() }

// dataRoutes lists the routes that write and read data.
func (s *Server) dataRoutes() map[string]route {
	return map[string]route{
		"POST /ingest/{stream}":            {(*exchange).body, (*exchange).ingest, (*exchange).fail, &s.documents},
		"POST /write":                      {(*exchange).body, (*exchange).writeInflux1, forSenders((*exchange).failInflux1), &s.lines},
		"POST /api/v2/write":               {(*exchange).body, (*exchange).writeInflux2, forSenders((*exchange).failInflux2), &s.lines},
		"POST /api/v3/write_lp":            {(*exchange).body, (*exchange).writeInflux3, forSenders((*exchange).failInflux1), &s.lines},
		"POST /api/v1/write":               {(*exchange).snappyBody, (*exchange).remoteWrite, forSenders((*exchange).failRemoteWrite), &s.remoteWrite},
		"POST /v1/metrics":                 {(*exchange).body, (*exchange).writeOTLP, forSenders((*exchange).failOTLP), &s.otlp},
		"POST /query":                      {(*exchange).body, (*exchange).query, (*exchange).fail, nil},
		"POST /import/{file}":              {(*exchange).body, (*exchange).importFile, (*exchange).failImport, nil},
		"POST /producers/{producer}/renew": {nil, (*exchange).renew, (*exchange).fail, nil},
		"GET /producers/{producer}/gaps":   {nil, (*exchange).producerGaps, (*exchange).fail, nil},
	}
}

func (s *Server) serveRoute(route route, w http.ResponseWriter, r *http.Request) {
	// When a client hangs up, net/http gives no cause, and it would pass for a cancel.
	request := r.Context()
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(request))
	defer cancel(nil)
	defer context.AfterFunc(request, func() {
		if cause := context.Cause(request); !errors.Is(cause, context.Canceled) {
			cancel(cause)
		}
		cancel(sqlplan.ErrClientGone)
	})()
	kind := &s.queries
	if route.tally != nil {
		kind = &s.writes
	}
	x := &exchange{server: s, w: w, r: r.WithContext(ctx), tally: route.tally, share: kind.newShare(ctx)}
	defer x.share.release()
	defer x.releaseBuffers()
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
	if route.tally != nil {
		// Before the body is read, and before a refusal can pass for one bad reading.
		if err := x.server.Engine.AdmitSender(requestLogin(x.r).user); err != nil {
			return err
		}
	}
	if route.read != nil {
		if x.content, err = route.read(x); err != nil {
			return err
		}
	}
	open := x.server.Engine.NewSession
	if route.tally != nil {
		open = x.server.Engine.NewSenderSession
	}
	address, _ := netip.ParseAddrPort(x.r.RemoteAddr) // net/http wrote it
	application := "http"
	if name := x.r.Header.Get(pageHeader); name != "" {
		application = fmt.Sprintf("page %.40s", strings.ToValidUTF8(name, ""))
	}
	x.session, err = open(sqlplan.SessionOptions{
		User: requestLogin(x.r).user, Database: defaultName, Address: address, Settings: map[string]string{"application_name": application},
		Context: x.r.Context(),
		Notify: func(notice sqlplan.Notice) {
			if x.onNotice != nil {
				x.onNotice(notice)
			}
		},
	})
	if err != nil {
		return err
	}
	defer x.session.Close()
	return route.serve(x)
}
