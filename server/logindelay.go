package server

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	failedLoginDelay = 500 * time.Millisecond
	// maxDelayedLogins leaves most of the spare sockets to clients that know their password.
	maxDelayedLogins = spareSockets / 4
)

// loginDelay holds back the refusal of a wrong password. It remembers no name and
// no address, so that nobody's failures can count against somebody else.
type loginDelay struct{ waiting atomic.Int64 }

// wait returns at once if too many are waiting, since each of them keeps a socket.
func (d *loginDelay) wait(ctx context.Context) {
	defer d.waiting.Add(-1)
	if d.waiting.Add(1) > maxDelayedLogins {
		return
	}
	select {
	case <-time.After(failedLoginDelay):
	case <-ctx.Done():
	}
}
