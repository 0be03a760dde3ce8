package localnats

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Link is a cable for tests to cut: TCP proxies on loopback. While it is cut, connections stay open
// and nothing passes; what was sent arrives once it is mended, as it would over a real network.
type Link struct {
	// life closes the proxies and their connections.
	life context.Context
	cut  atomic.Bool
}

// NewLink returns a link that lasts until ctx ends.
func NewLink(ctx context.Context) *Link { return &Link{life: ctx} }

// Cut stops all traffic, in both directions.
func (l *Link) Cut() { l.cut.Store(true) }

// Mend undoes Cut.
func (l *Link) Mend() { l.cut.Store(false) }

// To returns an address that leads over the link to another. With "", it never answers.
func (l *Link) To(address string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(l.life, func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(near, address)
		}
	}()
	return listener.Addr().String(), nil
}

func (l *Link) carry(near net.Conn, address string) {
	defer func() { _ = near.Close() }()
	if l.awaitMended(); address == "" {
		_, _ = io.Copy(io.Discard, near) // NATS would call again at once if it were hung up on
		return
	}
	far, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	hangUp := func() { _, _ = near.Close(), far.Close() }
	defer context.AfterFunc(l.life, hangUp)()
	var both sync.WaitGroup
	for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
		both.Go(func() {
			_, _ = io.Copy(to, heldReader{from, l}) // either end may hang up
			hangUp()
		})
	}
	both.Wait()
}

func (l *Link) awaitMended() {
	for l.cut.Load() && l.life.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}

type heldReader struct {
	from io.Reader
	link *Link
}

func (r heldReader) Read(p []byte) (int, error) {
	defer r.link.awaitMended()
	return r.from.Read(p)
}

// Links joins three servers to each other. The link at [i] is that between the two servers other than i.
type Links [3]*Link

// NewLinks returns links that last until ctx ends.
func NewLinks(ctx context.Context) *Links { return &Links{NewLink(ctx), NewLink(ctx), NewLink(ctx)} }

// Between returns the link between two servers.
func (l *Links) Between(a, b int) *Link { return l[3-a-b] }

// route leaves a server no way to the others but the links. It returns the lines that this needs in the cluster block.
func (l *Links) route(self int, routes []string) (config string, err error) {
	for other := range routes {
		if other != self && err == nil {
			routes[other], err = l.Between(self, other).To(routes[other])
		}
	}
	if err != nil {
		return "", err
	}
	nowhere, err := l[self].To("")
	return "  no_advertise: true\n  advertise: \"" + nowhere + "\"\n", err
}
