// Package pgwire serves an engine's sessions over PostgreSQL's wire protocol.
package pgwire

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/jackc/pgproto3/v2"

	"lacuna/server/internal/port"
	"lacuna/sqlplan"
)

// acceptPause spaces out attempts to accept while, say, file descriptors are used up.
const acceptPause = 100 * time.Millisecond

type server struct {
	*port.Port
	cancelKeys cancelKeys
}

// Serve answers clients until ctx has ended and the listener is closed. It returns once every session is closed.
func Serve(ctx context.Context, p *port.Port) {
	s := &server{Port: p}
	var running sync.WaitGroup
	defer running.Wait()
	for {
		socket, err := s.Listener.Accept()
		switch {
		case err == nil:
			running.Go(func() { newConn(s, socket).serve(ctx) })
		case ctx.Err() != nil:
			return
		default:
			s.Log.Warn().Err(err).Msg("cannot accept a connection")
			time.Sleep(acceptPause)
		}
	}
}

// admission is who the other port found a client to be.
type admission struct {
	user    string
	address netip.AddrPort
}

// ServeAdmitted answers one client in this process, as a user who has logged in on the port already.
func ServeAdmitted(ctx context.Context, p *port.Port, socket net.Conn, user string, address netip.AddrPort) {
	c := newConn(&server{Port: p}, socket)
	c.admitted = &admission{user, address}
	c.serve(ctx)
}

// cancelKeys finds the session that a CancelRequest names.
type cancelKeys struct {
	mu       sync.Mutex
	sessions map[pgproto3.BackendKeyData]*sqlplan.Session // guarded by mu
}

// add gives a session its key.
func (k *cancelKeys) add(session *sqlplan.Session) pgproto3.BackendKeyData {
	var secret [4]byte
	_, _ = rand.Read(secret[:]) // never fails
	key := pgproto3.BackendKeyData{ProcessID: uint32(session.ProcessID()), SecretKey: binary.BigEndian.Uint32(secret[:])}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.sessions == nil {
		k.sessions = map[pgproto3.BackendKeyData]*sqlplan.Session{}
	}
	k.sessions[key] = session
	return key
}

func (k *cancelKeys) remove(key pgproto3.BackendKeyData) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.sessions, key)
}

// cancel stops the session's statement. A wrong key does nothing, and gets no answer.
func (k *cancelKeys) cancel(request *pgproto3.CancelRequest) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if session, ok := k.sessions[pgproto3.BackendKeyData(*request)]; ok {
		session.Cancel()
	}
}
