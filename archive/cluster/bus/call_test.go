package bus

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"lacuna/archive/cluster/network"
	"lacuna/internal/sqlerr"
)

// pair returns a caller, and the instance "server", which has announced itself to it.
func pair(t *testing.T, options Options, handle handler) (client, server *Bus) {
	t.Helper()
	client, server = connect(t, options, "client"), connect(t, options, "server")
	must(t, server.Serve(handle))
	server.Announce(nil)
	awaitPeer(t, client, "server", func(Peer) bool { return true })
	return client, server
}

func awaitPeer(t *testing.T, b *Bus, instance string, is func(Peer) bool) {
	t.Helper()
	eventually(t, "news of "+instance, func() bool {
		peers, _ := b.Peers()
		for _, p := range peers {
			if p.Instance == instance {
				return is(p)
			}
		}
		return false
	})
}

func collect(ctx context.Context, b *Bus, request []byte) (got [][]byte, err error) {
	err = b.Call(ctx, "server", request, func(frame []byte) error {
		got = append(got, frame)
		return nil
	})
	return got, err
}

func echo(_ context.Context, request []byte, reply func([]byte) error) error { return reply(request) }

func TestFramesOfAnySizeArriveInOrder(t *testing.T) {
	var want [][]byte
	for i, size := range []int{0, 1, 127, 128, maxChunk - 263, maxChunk, 0, 5 << 20, 0} {
		want = append(want, noise(i, size))
	}
	for i := range 5000 {
		want = append(want, noise(i, i%300))
	}
	client, server := pair(t, newCluster(shared), func(_ context.Context, request []byte, reply func([]byte) error) error {
		err := reply(request)
		for _, frame := range want {
			err = errors.Join(err, reply(frame))
		}
		return err
	})
	sizes := []int{0, 10, maxChunk, maxChunk + 1, 2 * maxChunk, 3 << 20}
	got, errs := make([][][]byte, len(sizes)), make([]error, len(sizes))
	together(len(sizes), func(i int) { got[i], errs[i] = collect(t.Context(), client, noise(i, sizes[i])) })
	must(t, errors.Join(errs...))
	var requested uint64
	for i, size := range sizes {
		wantSame(t, got[i], append([][]byte{noise(i, size)}, want...))
		requested += uint64(size)
	}
	sent, received := client.Traffic()
	serverSent, serverReceived := server.Traffic()
	if sent != requested || serverReceived != requested || received != serverSent || received < 30<<20 {
		t.Errorf("the client sent %d and received %d; the server sent %d and received %d", sent, received, serverSent, serverReceived)
	}
}

func TestAHandlersFailureCostsOneCall(t *testing.T) {
	client, _ := pair(t, newCluster(shared), func(_ context.Context, request []byte, reply func([]byte) error) error {
		err := reply(request)
		switch string(request) {
		case "panic":
			panic("a panic")
		case "error":
			return errors.New("an error")
		}
		return err
	})
	for _, request := range []string{"panic", "error"} {
		got, err := collect(t.Context(), client, []byte(request))
		if err == nil || !strings.HasSuffix(err.Error(), " "+request) || errors.Is(err, network.ErrUnreachable) {
			t.Errorf("%s: got %v", request, err)
		}
		wantSame(t, got, [][]byte{[]byte(request)})
	}
	_, err := collect(t.Context(), client, nil)
	must(t, err)
}

// endless replies until it is stopped, and then says so.
func endless(frames *atomic.Int64, stopped chan<- error) handler {
	return func(ctx context.Context, _ []byte, reply func([]byte) error) error {
		for frame := make([]byte, 1000); reply(frame) == nil; {
			frames.Add(1)
		}
		stopped <- ctx.Err()
		return ctx.Err()
	}
}

func TestAHandlerWaitsForItsCallerAndStopsWithIt(t *testing.T) {
	t.Parallel()
	var frames atomic.Int64
	stopped := make(chan error, 1)
	client, server := pair(t, newCluster(shared), endless(&frames, stopped))
	enough := errors.New("enough")
	err := client.Call(t.Context(), "server", nil, func([]byte) error {
		time.Sleep(300 * time.Millisecond)
		return enough
	})
	if err != enough || <-stopped == nil { //nolint:errorlint // it must be unchanged
		t.Errorf("got %v", err)
	}
	if ahead := frames.Load() * 1000; ahead > (chunksAhead+1)*maxChunk {
		t.Errorf("the handler got %d bytes ahead", ahead)
	}

	ctx, cancel := context.WithCancel(t.Context())
	wantCode(t, client.Call(ctx, "server", nil, func([]byte) error { cancel(); return nil }), sqlerr.QueryCanceled)
	<-stopped

	err = client.Call(t.Context(), "server", nil, func([]byte) error { server.Close(); return nil })
	if !errors.Is(err, network.ErrUnreachable) || <-stopped == nil {
		t.Errorf("a call to a node that stops: %v", err)
	}
}

func TestSlownessIsNotSilence(t *testing.T) {
	t.Parallel()
	options := newCluster(shared)
	options.Lease = 6 * time.Second
	want := [][]byte{{1}, noise(1, 2<<20)}
	client, _ := pair(t, options, func(_ context.Context, request []byte, reply func([]byte) error) error {
		if len(request) > 0 {
			time.Sleep(options.Lease + time.Second)
		}
		return errors.Join(reply(want[0]), reply(want[1]))
	})
	var got [2][][]byte
	var errs [2]error
	together(2, func(i int) {
		errs[i] = client.Call(t.Context(), "server", make([]byte, i), func(frame []byte) error {
			if got[i] = append(got[i], frame); i == 0 && len(got[i]) == 1 {
				time.Sleep(options.Lease + time.Second)
			}
			return nil
		})
	})
	must(t, errors.Join(errs[:]...))
	wantSame(t, got[0], want)
	wantSame(t, got[1], want)
}

func TestTheCallOfAVanishedCallerIsCancelled(t *testing.T) {
	t.Parallel()
	options := newCluster(shared)
	options.Lease = 4 * time.Second
	stopped := make(chan error, 1)
	client, _ := pair(t, options, endless(new(atomic.Int64), stopped))
	err := client.Call(t.Context(), "server", nil, func([]byte) error { client.conn.Close(); return nil })
	if !errors.Is(err, network.ErrUnreachable) || <-stopped == nil {
		t.Errorf("got %v", err)
	}
}

func TestALateCopyOfARequestIsNotServed(t *testing.T) {
	var count atomic.Int64
	client, _ := pair(t, newCluster(shared), func(context.Context, []byte, func([]byte) error) error {
		count.Add(1)
		return nil
	})
	subject := client.subject("call.server")
	send := func(s packet) byte {
		var data []byte
		must(t, client.retry(t.Context(), func(a attempt) (err error) {
			data, err = a.request(&nats.Msg{Subject: subject, Data: s.encode()})
			return err
		}))
		return data[0]
	}
	first := packet{kind: pushLast, call: callID{number: 1}, floor: 1}
	for range 3 {
		eventually(t, "the end of the call", func() bool { return send(first) == done })
	}
	must(t, client.conn.Publish(subject, packet{kind: hangUp, call: first.call, floor: 1}.encode()))
	afterHangUp := send(first)
	eventually(t, "the end of another", func() bool { return send(packet{kind: pushLast, call: callID{number: 2}, floor: 2}) == done })
	if afterFloor := send(first); afterHangUp != forgotten || afterFloor != forgotten || count.Load() != 2 {
		t.Errorf("late copies got %d and %d, and two requests were served %d times", afterHangUp, afterFloor, count.Load())
	}
}

func TestDeadAndFrozenPeersAreUnreachable(t *testing.T) {
	t.Parallel()
	options := newCluster(shared)
	options.Lease = 2 * time.Second
	client, server := pair(t, options, echo)
	unreachable := func(why string) {
		t.Helper()
		if _, err := collect(t.Context(), client, nil); !errors.Is(err, network.ErrUnreachable) || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
	// To NATS, a frozen process is a subscriber that says nothing.
	frozen, err := client.conn.SubscribeSync(client.subject("call.server"))
	must(t, err)
	server.conn.Close()
	unreachable("silent")

	must(t, frozen.Unsubscribe())
	options.Lease = time.Minute
	client = connect(t, options, "patient")
	unreachable("not connected")
}

func TestPeersHearOfEachOther(t *testing.T) {
	options := newCluster(shared)
	a, quiet := connect(t, options, "a"), connect(t, options, "quiet")
	a.Announce([]byte("one"))
	b := connect(t, options, "b")
	awaitPeer(t, b, "a", func(p Peer) bool { return string(p.Status) == "one" && !p.Gone })
	b.Announce(nil)
	a.Announce([]byte("two"))
	awaitPeer(t, quiet, "b", func(Peer) bool { return true })
	awaitPeer(t, b, "a", func(p Peer) bool { return string(p.Status) == "two" })
	a.Close()
	awaitPeer(t, b, "a", func(p Peer) bool { return p.Gone && p.Silent > 100*time.Millisecond })
	if peers, _ := b.Peers(); len(peers) != 2 || peers[1].Instance != "b" {
		t.Errorf("b knows of %+v, want a and itself", peers)
	}
	eventually(t, "b to be attentive", func() bool { _, attentive := b.Peers(); return attentive > 0 })
}
