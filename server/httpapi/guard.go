package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"lacuna/internal/bug"
	"lacuna/internal/sqlerr"
)

// login is who sent a request. It is empty on a public route.
type login struct{ user string }

type userKey struct{}

// requestLogin returns the login that guard admitted.
func requestLogin(r *http.Request) login {
	user, _ := r.Context().Value(userKey{}).(login)
	return user
}

// guard stands before every route, so a new route needs a login unless isPublic lists it.
func (s *Server) guard(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := &statusRecorder{ResponseWriter: w}
		defer func() {
			s.requests.WithLabelValues(r.Pattern, strconv.Itoa(cmp.Or(reply.status, http.StatusOK))).Inc()
		}()
		defer s.recoverPanic(reply, r)
		user, err := s.admit(r)
		if err != nil {
			s.refuse(reply, r, err)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), userKey{}, user))
		routes.ServeHTTP(reply, r)
	})
}

func (s *Server) recoverPanic(reply *statusRecorder, r *http.Request) {
	cause := recover()
	if cause == nil {
		return
	}
	if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
		failure := bug.Error(cause)
		if bug.Log(s.Log, failure); reply.status == 0 {
			s.refuse(reply, r, failure)
			return
		}
	}
	panic(http.ErrAbortHandler) // net/http's way to cut a reply short, so that it does not pass for a whole one
}

func isPublic(r *http.Request) bool {
	return r.URL.Path == "/healthz" || r.URL.Path == "/health" || r.URL.Path == "/ping"
}

func (s *Server) admit(r *http.Request) (login, error) {
	name, password, given := takeCredentials(r)
	if !isPublic(r) { // another node may have changed the users
		if err := s.Engine.Archive().Sync(r.Context()); err != nil {
			return login{}, err
		}
	}
	trusting, noRoom := !s.Users.Exist(), s.CheckRoom()
	switch {
	case trusting && !isLoopbackName(r.Host):
		// A web page can point its own host name at 127.0.0.1, and so be of the same origin.
		return login{}, sqlerr.New(sqlerr.InsufficientPrivilege, "with no users set up, the Host must be localhost or a loopback address")
	case fromAnotherSite(r):
		return login{}, sqlerr.New(sqlerr.InsufficientPrivilege, "requests from the pages of other sites are refused")
	case isPublic(r):
		return login{}, nil
	case noRoom != nil:
		return login{}, noRoom
	case trusting:
		return login{defaultName}, nil
	case !given:
		return login{}, sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "a user name and password are required").
			WithHint("Use basic authentication, or the header Authorization: Token user:password.")
	}
	if err := s.Login(r.Context(), r.RemoteAddr, name, password, func() bool { return s.Users.Check(name, password) }); err != nil {
		s.Log.Warn().Str("client", r.RemoteAddr).Str("code", string(sqlerr.From(err).Code)).Msg("an HTTP login failed")
		if sqlerr.Is(err, sqlerr.InvalidPassword) {
			// The name is left out: what was taken for one may be part of a secret.
			err = sqlerr.New(sqlerr.InvalidPassword, "password authentication failed")
		}
		return login{}, err
	}
	return login{name}, s.Engine.Admit(name)
}

// takeCredentials removes the login from a request, so that no handler can log or echo it.
func takeCredentials(r *http.Request) (name, password string, given bool) {
	name, password, given = r.BasicAuth()
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Token") || strings.EqualFold(scheme, "Bearer") {
		name, password, _ = strings.Cut(strings.TrimSpace(token), ":")
		given = true
	}
	r.Header.Del("Authorization")
	if query := r.URL.Query(); query.Has("u") || query.Has("p") { // InfluxDB 1's form
		if !given {
			name, password, given = query.Get("u"), query.Get("p"), true
		}
		query.Del("u")
		query.Del("p")
		r.URL.RawQuery = query.Encode()
		r.RequestURI = r.URL.RequestURI()
	}
	return name, password, given
}

func isLoopbackName(hostAndPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostAndPort}).Hostname())
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// fromAnotherSite reports whether a browser sent the request for some other site's page.
// It matters with users too, since a browser repeats a login that it has been given.
func fromAnotherSite(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "":
		origin := r.Header.Get("Origin")
		parsed, err := url.Parse(origin)
		return origin != "" && (err != nil || !strings.EqualFold(parsed.Host, r.Host))
	}
	followsLink := r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
	return !followsLink
}

// refuse answers a request that reached no route.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if statusOf(err) == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="Lacuna", charset="UTF-8"`)
	} else if sqlerr.Is(err, sqlerr.TooManyConnections) {
		w.Header().Set("Connection", "close")
	}
	fail := (*exchange).fail
	if route, known := s.dataRoutes()[r.Method+" "+r.URL.Path]; known {
		fail = route.fail
	}
	fail(&exchange{server: s, w: w, r: r}, err)
}

// statusRecorder notes a reply's status, which is 0 until the reply has begun.
type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (r *statusRecorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *statusRecorder) Write(p []byte) (int, error) {
	r.status = cmp.Or(r.status, http.StatusOK)
	return r.ResponseWriter.Write(p)
}

// Unwrap lets an http.ResponseController flush, and set deadlines.
func (r *statusRecorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
