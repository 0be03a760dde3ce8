package httpapi

import (
	"bufio"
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
type login struct {
	user string
	// stamp is the user's when the password was checked, on a request that logs in to the page.
	stamp string
	// session is set on the page's later requests.
	session *pageSession
}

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
		user, err := s.admit(reply, r)
		if err != nil {
			s.refuse(reply, r, err)
			return
		}
		ctx := context.WithValue(r.Context(), userKey{}, user)
		if user.session != nil {
			var cancel context.CancelCauseFunc
			ctx, cancel = context.WithCancelCause(ctx)
			defer cancel(nil)
			defer context.AfterFunc(user.session.ctx, func() { cancel(errNoSession()) })()
		}
		r = r.WithContext(ctx)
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

// isPublic lists the page's files too, which hold the login form and no data.
func isPublic(r *http.Request) bool {
	switch r.URL.Path {
	case "/healthz", "/health", "/ping", "/":
		return true
	case "/session":
		return r.Method == http.MethodDelete
	}
	return strings.HasPrefix(r.URL.Path, "/assets/")
}

func (s *Server) admit(w http.ResponseWriter, r *http.Request) (login, error) {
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
		return login{user: defaultName}, nil
	case r.Method == http.MethodPost && r.URL.Path == "/session":
		return s.logIn(w, r)
	case isFromPage(r):
		return s.resume(r)
	case !given:
		return login{}, sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "a user name and password are required").
			WithHint("Use basic authentication, or the header Authorization: Token user:password.")
	}
	return s.checkPassword(r, name, password)
}

func (s *Server) checkPassword(r *http.Request, name, password string) (login, error) {
	if err := s.Login(r.Context(), r.RemoteAddr, name, password, func() bool { return s.Users.Check(name, password) }); err != nil {
		s.Log.Warn().Str("client", r.RemoteAddr).Str("code", string(sqlerr.From(err).Code)).Msg("an HTTP login failed")
		if sqlerr.Is(err, sqlerr.InvalidPassword) {
			// The name is left out: what was taken for one may be part of a secret.
			err = sqlerr.New(sqlerr.InvalidPassword, "password authentication failed")
		}
		return login{}, err
	}
	return login{user: name}, s.Engine.Admit(name)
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
	if statusOf(err) == http.StatusUnauthorized && !isFromPage(r) { // the page has a form, and wants no prompt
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

// Hijack lets a WebSocket begin.
func (r *statusRecorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	r.status = http.StatusSwitchingProtocols
	return http.NewResponseController(r.ResponseWriter).Hijack()
}

// Unwrap lets an http.ResponseController flush, and set deadlines.
func (r *statusRecorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
