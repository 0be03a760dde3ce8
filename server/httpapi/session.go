package httpapi

// The web page logs in once, and then sends a cookie. The cookie counts only on requests that show
// that they are the page's, and nothing else counts on those: a password that the browser remembers
// from its own prompt would otherwise outlast logging out.

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

const (
	// pageHeader marks a request as the page's. Its value names the request in pg_stat_activity.
	pageHeader = "X-Lacuna-Page"
	// maxUserSessions bounds one user's logins. The oldest makes way.
	maxUserSessions = 100
	maxLoginBytes   = 8 << 10
)

// isFromPage goes by the path for a WebSocket, to which a browser can add no header.
func isFromPage(r *http.Request) bool {
	return r.Header.Get(pageHeader) != "" || r.URL.Path == socketPath
}

// pageSession is one login to the page.
type pageSession struct {
	user, stamp string
	// ctx ends with the session, and so do the requests that it admitted.
	ctx context.Context
	end context.CancelFunc
}

// pageSessions are kept in memory, so that one can log in to a server whose disk is full.
type pageSessions struct {
	lifetime time.Duration

	mu      sync.Mutex // guards the maps
	byToken map[string]*pageSession
	byUser  map[string][]*pageSession // oldest first
}

func newPageSessions(lifetime time.Duration) *pageSessions {
	return &pageSessions{lifetime: lifetime, byToken: map[string]*pageSession{}, byUser: map[string][]*pageSession{}}
}

func (p *pageSessions) open(user, stamp string) (token string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	session, token := &pageSession{user: user, stamp: stamp}, rand.Text()
	session.ctx, session.end = context.WithTimeout(context.Background(), p.lifetime)
	if own := p.byUser[user]; len(own) >= maxUserSessions {
		own[len(own)-maxUserSessions].end()
	}
	p.byToken[token], p.byUser[user] = session, append(p.byUser[user], session)
	context.AfterFunc(session.ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.byToken, token)
		p.byUser[user] = slices.DeleteFunc(p.byUser[user], func(other *pageSession) bool { return other == session })
	})
	return token
}

// find returns nil unless the request has the cookie of a session that has not ended.
func (p *pageSessions) find(r *http.Request) *pageSession {
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if session := p.byToken[cookie.Value]; session != nil && session.ctx.Err() == nil {
		return session
	}
	return nil
}

// cookieName has the port in it, since a browser shares a host's cookies among its ports.
func cookieName(r *http.Request) string {
	return "lacuna_session" + (&url.URL{Host: r.Host}).Port()
}

// setCookie removes the cookie if maxAge is negative. It has no path, and so holds under whatever path a proxy gives the page.
func setCookie(w http.ResponseWriter, r *http.Request, token string, maxAge int) {
	http.SetCookie(w, &http.Cookie{Name: cookieName(r), Value: token, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:")})
}

func errNoSession() error {
	return sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "you are not logged in, or your session has ended")
}

// resume admits a request of the page.
func (s *Server) resume(r *http.Request) (login, error) {
	session := s.sessions.find(r)
	if session == nil {
		return login{}, errNoSession()
	}
	if s.Users.Stamp(session.user) != session.stamp || s.Engine.Admit(session.user) != nil {
		session.end()
		return login{}, errNoSession()
	}
	return login{user: session.user, session: session}, nil
}

type sessionReply struct {
	// User is empty on a server that has no users.
	User  string `json:"user"`
	Admin bool   `json:"admin"`
	// MaxBody lets the page refuse a file itself: a browser hides a reply that comes while it is still sending.
	MaxBody int64 `json:"maxBody"`
}

// handleSession serves GET /session.
func (s *Server) handleSession(w http.ResponseWriter, r *http.Request) {
	reply := sessionReply{Admin: true, MaxBody: s.maxBody}
	if user := requestLogin(r).user; s.Users.Exist() {
		reply.User, reply.Admin = user, s.Engine.CheckRole(user, sqlplan.RoleAdmin) == nil
	}
	w.Header().Set("Cache-Control", "no-store")
	replyJSON(&exchange{server: s, w: w, r: r}, http.StatusOK, reply)
}

// logIn admits POST /session.
func (s *Server) logIn(w http.ResponseWriter, r *http.Request) (login, error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.LoginTimeout)) // if the socket is closed, the read says so
	var form struct{ User, Password string }
	if json.NewDecoder(io.LimitReader(r.Body, maxLoginBytes)).Decode(&form) != nil {
		// The decoder's message could quote the password.
		return login{}, sqlerr.New(sqlerr.InvalidTextRepresentation, `the body must be {"user": ..., "password": ...}, in at most %d bytes`, maxLoginBytes)
	}
	// The stamp comes first, so that a change of password in between ends the session.
	stamp := s.Users.Stamp(form.User)
	user, err := s.checkPassword(r, form.User, form.Password)
	user.stamp = stamp
	return user, err
}

// handleLogin serves POST /session, whose password guard has checked.
func (s *Server) handleLogin(w http.ResponseWriter, r *http.Request) {
	if user := requestLogin(r); user.stamp != "" {
		if earlier := s.sessions.find(r); earlier != nil {
			earlier.end()
		}
		setCookie(w, r, s.sessions.open(user.user, user.stamp), int(s.sessions.lifetime.Seconds()))
	}
	s.handleSession(w, r)
}

// handleLogout serves DELETE /session.
func (s *Server) handleLogout(w http.ResponseWriter, r *http.Request) {
	if session := s.sessions.find(r); session != nil {
		session.end()
	}
	setCookie(w, r, "", -1)
	w.WriteHeader(http.StatusNoContent)
}
