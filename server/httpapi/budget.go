package httpapi

import (
	"net/http"
	"sync"
	"time"

	"lacuna/internal/sqlerr"
)

const (
	// budgetBodies is a budget, in bodies of the largest size.
	budgetBodies = 4
	// maxRequests is how many running requests with no body would use a budget up.
	maxRequests = 256
	// An upload has stalled if its last paceBytes are older than patience.
	paceBytes = 64 << 10
	patience  = time.Second
)

var errOverloaded = sqlerr.New(sqlerr.InsufficientResources, "the server has too many requests in progress").
	WithHint("Nothing was stored. Send the request again.")

// budget bounds the requests of one kind. A body is held in memory until it is committed, so that a
// write can be tried again. An upload that has stalled is cut off as soon as another needs its room;
// only if there is none is a request told to wait.
type budget struct {
	maxBody    int64
	maxUploads int

	mu      sync.Mutex // guards the fields below, and those of every share
	used    int64
	uploads map[*share]bool
}

// share is one request's part of a budget.
type share struct {
	budget *budget
	held   int64
	// control, paced and cut are an upload's: its connection, when it last gained paceBytes, and whether it was cut off.
	control *http.ResponseController
	paced   time.Time
	cut     bool
}

// slowest returns the upload that has gone longest without progress, among those that hold at least some bytes.
func (b *budget) slowest(but *share, bytes int64) (slowest *share) {
	for upload := range b.uploads {
		if upload != but && upload.held >= bytes && (slowest == nil || upload.paced.Before(slowest.paced)) {
			slowest = upload
		}
	}
	return slowest
}

func (b *budget) cutOff(upload *share) {
	_ = upload.control.SetReadDeadline(time.Now()) // if the socket is closed, the read has ended anyway
	b.used -= upload.held
	upload.held, upload.cut = 0, true
	delete(b.uploads, upload)
}

func (s *share) startUpload(control *http.ResponseController) {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.uploads) >= b.maxUploads {
		b.cutOff(b.slowest(nil, 0))
	}
	s.control, s.paced, b.uploads[s] = control, time.Now(), true
}

func (s *share) extendDeadline() {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	if !s.cut {
		_ = s.control.SetReadDeadline(time.Now().Add(bodyTimeout)) // if the socket is closed, the read says so
	}
}

// endUpload charges for running the request.
func (s *share) endUpload() error {
	s.budget.mu.Lock()
	delete(s.budget.uploads, s)
	s.budget.mu.Unlock()
	return s.hold(s.budget.maxBody * budgetBodies / maxRequests)
}

func (s *share) hold(size int64) error {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.cut {
		return errOverloaded
	}
	for b.used+size > budgetBodies*b.maxBody {
		stalled := b.slowest(s, 1)
		if stalled == nil || time.Since(stalled.paced) < patience {
			b.used, s.held = b.used-s.held, 0
			return errOverloaded
		}
		b.cutOff(stalled)
	}
	if (s.held+size)/paceBytes > s.held/paceBytes {
		s.paced = time.Now()
	}
	b.used, s.held = b.used+size, s.held+size
	return nil
}

func (s *share) release() {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.budget.used, s.held = s.budget.used-s.held, 0
	delete(s.budget.uploads, s)
}
