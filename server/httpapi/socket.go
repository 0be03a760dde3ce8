package httpapi

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/gorilla/websocket"
)

// socketPath is where the page subscribes. A browser makes only six requests to a server
// at once, over all its tabs, and a WebSocket does not count as one.
const socketPath = "/query/socket"

const (
	maxSocketQueryBytes = 64 << 10
	// socketSendTimeout is short, since a browser takes messages whether or not its page is ready for them.
	socketSendTimeout = 10 * time.Second
)

// handleSocket is POST /query over a WebSocket: the first message is the body, and the reply comes in messages.
func (s *Server) handleSocket(w http.ResponseWriter, r *http.Request) {
	s.hijacked.Add(1)
	defer s.hijacked.Done()
	upgrader := websocket.Upgrader{CheckOrigin: func(r *http.Request) bool { return !fromAnotherSite(r) }}
	socket, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return // it has replied
	}
	s.Sockets.Add(1)
	defer s.Sockets.Add(-1)
	defer func() { _ = socket.Close() }() // all that matters has been sent

	socket.SetReadLimit(maxSocketQueryBytes)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	giveUp := func() { _ = socket.NetConn().SetReadDeadline(time.Now()) } // if the socket is closed, the read has ended anyway
	defer context.AfterFunc(ctx, giveUp)()
	patience := time.AfterFunc(s.LoginTimeout, giveUp)
	_, sql, err := socket.ReadMessage()
	if patience.Stop(); err != nil {
		return
	}
	go func() {
		defer cancel()
		_, _, _ = socket.NextReader() // all that a client has left to do is to hang up
	}()
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(sql))
	s.serveRoute(s.dataRoutes()["POST /query"], socketReply{socket}, r)
}

// socketReply sends each write as a message.
type socketReply struct{ socket *websocket.Conn }

func (socketReply) Header() http.Header             { return http.Header{} }
func (socketReply) WriteHeader(int)                 {}
func (socketReply) Flush()                          {}
func (socketReply) SetReadDeadline(time.Time) error { return nil }

// SetWriteDeadline does nothing, since the library's may not be called during a write. Write sets its own.
func (socketReply) SetWriteDeadline(time.Time) error { return nil }

func (s socketReply) Write(p []byte) (int, error) {
	_ = s.socket.SetWriteDeadline(time.Now().Add(socketSendTimeout)) // it never fails
	return len(p), s.socket.WriteMessage(websocket.TextMessage, p)
}
