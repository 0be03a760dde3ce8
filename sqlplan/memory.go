package sqlplan

import (
	"context"
	"strings"
	"sync"

	"lacuna/internal/memory"
)

// stallPulses is how many pulses in a row a client may take over one batch before it counts as not reading.
const stallPulses = 4

// sender is the state of an execution that is giving rows to its client. A statement that waits for
// a client holds its memory as a cursor does, and others must not queue for it.
type sender struct {
	mu sync.Mutex // guards the fields below, which the pulse reaches
	// pulses counts those of the present batch from 1, and is 0 between batches.
	pulses int
	// stalled is whether the account is among the cursors just for this batch, and parked whether for good.
	stalled, parked bool
}

// park counts the execution's memory among the cursors from now on. It fails with 53200 if they have no room.
func (x *execution) park() error {
	x.sender.mu.Lock()
	defer x.sender.mu.Unlock()
	x.sender.parked = true
	return x.env.Memory.MoveTo(memory.Cursors)
}

// whileSending calls send, which may wait for the client.
func (x *execution) whileSending(send func() error) error {
	s := &x.sender
	s.mu.Lock()
	s.pulses = 1
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.stalled {
			_ = x.env.Memory.MoveTo(memory.Statements) // which is never refused
		}
		s.pulses, s.stalled = 0, false
	}()
	return send()
}

func (x *execution) noticeStall() {
	s := &x.sender
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pulses == 0 || s.parked || s.stalled {
		return
	}
	if s.pulses++; s.pulses > stallPulses {
		s.stalled = x.env.Memory.MoveTo(memory.Cursors) == nil
	}
}

const (
	// smallTextBytes of text take too little time and memory to watch.
	smallTextBytes = 16 << 10
	// tokenBytes is about what one token of a text takes, as syntax and then as a plan.
	tokenBytes = 128
)

// parseLarge parses a text that could take long or much memory. That stays counted until release is called.
func (s *Session) parseLarge(text string, read func(allow func(tokens int) error) error) (release func(), err error) {
	x := s.newExecution()
	defer x.close()
	defer x.watchAside(s.options.Context)()
	s.noteActive(text)
	// This account never waits, since the statement's own may have to while it is held.
	class := memory.Requests
	if start := strings.TrimSpace(text); strings.EqualFold(start[:min(len(start), len("insert"))], "insert") {
		class = memory.Writes
	}
	account := s.engine.Memory().Open(context.Background(), class, 0)
	held := account.NewHolder()
	return account.Close, read(func(tokens int) error {
		if err := x.interrupted(); err != nil {
			return err
		}
		return held.Resize(int64(len(text) + tokens*tokenBytes))
	})
}
