package server

import (
	"crypto/rand"
	"encoding/binary"
	"sync"

	"github.com/jackc/pgproto3/v2"

	"lacuna/sqlplan"
)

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
