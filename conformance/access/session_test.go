package access

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"lacuna/conformance/internal/harness"
)

// pageRequest is sent as the web page sends it.
func (f *fixture) pageRequest(cookie *http.Cookie, route, body string) *http.Request {
	request := f.request("", route, body)
	request.Header.Set("X-Lacuna-Page", "test")
	if cookie != nil {
		request.AddCookie(cookie)
	}
	return request
}

// logIn returns a nil cookie if the login is refused.
func (f *fixture) logIn(user, password string) (*http.Cookie, *http.Response) {
	form, err := json.Marshal(map[string]string{"user": user, "password": password})
	must(f.t, err)
	response, err := f.web.Do(f.pageRequest(nil, "POST /session", string(form)))
	must(f.t, err)
	must(f.t, response.Body.Close())
	if cookies := response.Cookies(); len(cookies) > 0 {
		return cookies[0], response
	}
	return nil, response
}

func (f *fixture) expectStatus(what string, request *http.Request, want int) {
	f.t.Helper()
	if status, body := send(f.t, f.web, request); status != want {
		f.t.Errorf("%s gave %d, want %d: %s", what, status, want, body)
	}
}

func (f *fixture) dial(cookie *http.Cookie, origin string) (*websocket.Conn, error) {
	dialer := websocket.Dialer{TLSClientConfig: f.web.Transport.(*http.Transport).TLSClientConfig}
	socket, _, err := dialer.Dial("wss://"+f.HTTPAddress+"/query/socket", http.Header{"Origin": {origin}, "Cookie": {cookie.Name + "=" + cookie.Value}})
	if err == nil {
		f.t.Cleanup(func() { _ = socket.Close() })
	}
	return socket, err
}

func TestPageSessions(t *testing.T) {
	f := start(t)
	for user, want := range map[string]int{"stranger": http.StatusUnauthorized, "nobody": http.StatusForbidden} {
		if cookie, response := f.logIn(user, passwordOf(user)); cookie != nil || response.StatusCode != want || response.Header.Get("WWW-Authenticate") != "" {
			t.Errorf("%s got %d and the headers %v, want %d with no cookie and no prompt", user, response.StatusCode, response.Header, want)
		}
	}
	f.expectStatus("a login that is cut short", f.pageRequest(nil, "POST /session", `{"user": "rita", "password": "`+passwordOf("rita")), http.StatusBadRequest)
	cookie, _ := f.logIn("rita", passwordOf("rita"))
	if !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteStrictMode || cookie.MaxAge != 12*3600 {
		t.Errorf("the cookie is %s", cookie)
	}
	query := func(cookie *http.Cookie) *http.Request {
		return f.pageRequest(cookie, "POST /query", "DELETE FROM temps")
	}
	f.expectStatus("a reader's write", query(cookie), http.StatusForbidden)
	harness.Exec(t, f.admin, "GRANT writer TO rita")
	f.expectStatus("a writer's write", query(cookie), http.StatusOK)

	unmarked, foreign, remembered := query(cookie), query(cookie), query(nil)
	unmarked.Header.Del("X-Lacuna-Page")
	f.expectStatus("the cookie on a request that a form could make", unmarked, http.StatusUnauthorized)
	foreign.Header.Set("Origin", "https://other.example")
	f.expectStatus("the cookie from another site", foreign, http.StatusForbidden)
	remembered.SetBasicAuth("rita", passwordOf("rita"))
	f.expectStatus("a password that the browser remembers", remembered, http.StatusUnauthorized)
	if _, err := f.dial(cookie, "https://other.example"); !errors.Is(err, websocket.ErrBadHandshake) {
		t.Errorf("another site's WebSocket gave %v", err)
	}

	socket, err := f.dial(cookie, "https://"+f.HTTPAddress)
	must(t, err)
	must(t, socket.WriteMessage(websocket.TextMessage, []byte("SUBSCRIBE SELECT * FROM temps")))
	awaitMessage := func(want string) {
		for message := []byte{}; !strings.Contains(string(message), want); {
			_, message, err = socket.ReadMessage()
			must(t, err)
		}
	}
	awaitMessage("event: columns")
	other, _ := f.logIn("rita", passwordOf("rita"))
	f.expectStatus("logging out", f.pageRequest(cookie, "DELETE /session", ""), http.StatusNoContent)
	awaitMessage(`"code":"28000"`)
	f.expectStatus("a copy of the cookie after logging out", query(cookie), http.StatusUnauthorized)
	f.expectStatus("the user's other session", query(other), http.StatusOK)
	harness.Exec(t, f.admin, "DROP USER rita; CREATE USER rita PASSWORD '"+passwordOf("rita")+"' IN ROLE writer")
	f.expectStatus("the session of an earlier user of the name", query(other), http.StatusUnauthorized)

	oldest, _ := f.logIn("walt", passwordOf("walt"))
	second, _ := f.logIn("walt", passwordOf("walt"))
	for range 99 {
		f.logIn("walt", passwordOf("walt"))
	}
	f.expectStatus("the oldest of 101 sessions", query(oldest), http.StatusUnauthorized)
	f.expectStatus("the second oldest", query(second), http.StatusOK)
}

func TestPageSessionExpires(t *testing.T) {
	f := start(t, "--session-lifetime", "1s")
	cookie, _ := f.logIn("rita", passwordOf("rita"))
	// It ends what is running, too.
	f.expectStatus("a query that outlasts its session", f.pageRequest(cookie, "POST /query", "SELECT pg_sleep(3600)"), http.StatusUnauthorized)
	f.expectStatus("an expired session", f.pageRequest(cookie, "GET /session", ""), http.StatusUnauthorized)
}
