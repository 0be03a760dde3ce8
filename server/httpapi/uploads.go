package httpapi

import (
	"context"
	"net/http"
	"sync"
	"time"

	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
)

const (
	// requestBytes is what a running request counts for, beside its body.
	requestBytes = 128 << 10
	// An upload has stalled if its last paceBytes are older than patience.
	paceBytes = 64 << 10
	patience  = time.Second
)

var errOverloaded = sqlerr.New(sqlerr.InsufficientResources, "the server has too many requests in progress").
	WithHint("Nothing was stored. Send the request again.")

// uploads are the bodies that are arriving, for requests of one class of memory. A body is held until
// it is committed, so that a write can be tried again. An upload that has stalled is cut off as soon as
// another needs its room; only if there is none is a request told to wait.
type uploads struct {
	budget *memory.Budget
	class  memory.Class
	most   int

	mu       sync.Mutex // guards arriving, and the fields of every share
	arriving map[*share]bool
}

// share is one request's memory.
type share struct {
	uploads *uploads
	account *memory.Account
	held    *memory.Holder
	// control, paced and cut are an upload's: its connection, when it last gained paceBytes, and whether it was cut off.
	control *http.ResponseController
	paced   time.Time
	cut     bool
}

func (u *uploads) newShare(ctx context.Context) *share {
	account := u.budget.Open(ctx, u.class, 0)
	return &share{uploads: u, account: account, held: account.NewHolder()}
}

// slowest returns the upload that has gone longest without progress, among those that hold at least some bytes.
func (u *uploads) slowest(but *share, bytes int64) (slowest *share) {
	for upload := range u.arriving {
		if upload != but && upload.held.Held() >= bytes && (slowest == nil || upload.paced.Before(slowest.paced)) {
			slowest = upload
		}
	}
	return slowest
}

func (u *uploads) cutOff(upload *share) {
	_ = upload.control.SetReadDeadline(time.Now()) // if the socket is closed, the read has ended anyway
	upload.held.Release()
	upload.cut = true
	delete(u.arriving, upload)
}

func (s *share) startUpload(control *http.ResponseController) {
	u := s.uploads
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.arriving) >= u.most {
		u.cutOff(u.slowest(nil, 0))
	}
	s.control, s.paced, u.arriving[s] = control, time.Now(), true
}

func (s *share) extendDeadline() {
	s.uploads.mu.Lock()
	defer s.uploads.mu.Unlock()
	if !s.cut {
		_ = s.control.SetReadDeadline(time.Now().Add(bodyTimeout)) // if the socket is closed, the read says so
	}
}

// endUpload charges for running the request.
func (s *share) endUpload() error {
	s.uploads.mu.Lock()
	delete(s.uploads.arriving, s)
	s.uploads.mu.Unlock()
	return s.hold(requestBytes)
}

// hold takes more bytes. After a refusal the share holds nothing, so that other requests can finish.
func (s *share) hold(size int64) error {
	u := s.uploads
	u.mu.Lock()
	defer u.mu.Unlock()
	before := s.held.Held()
	for s.cut || s.held.Grow(size) != nil {
		stalled := u.slowest(s, 1)
		if s.cut || stalled == nil || time.Since(stalled.paced) < patience {
			s.held.Release()
			return errOverloaded
		}
		u.cutOff(stalled)
	}
	if (before+size)/paceBytes > before/paceBytes {
		s.paced = time.Now()
	}
	return nil
}

func (s *share) release() {
	s.uploads.mu.Lock()
	defer s.uploads.mu.Unlock()
	s.account.Close()
	delete(s.uploads.arriving, s)
}
