package port

import (
	"hash/maphash"
	"maps"
	"net/netip"
	"sync"
	"time"
)

// Delaying a refusal holds back no one who guesses in parallel, or hangs up. So wrong passwords
// draw on allowances, and while one is used up no password is judged, not even the right one.
//
// A client is a name at an address. It has an allowance of its own, and until it has once logged in
// it also draws on those of its address and of its name. So a guesser holds up only those who share
// both with it, and those who are new.

// allowance lets so many failures through at once, and one more in each interval.
type allowance struct {
	burst    time.Duration
	interval time.Duration
}

var (
	// ownAllowance refills as fast as one connection can fail.
	ownAllowance    = allowance{20, failedLoginDelay}
	sharedAllowance = allowance{100, failedLoginDelay / 5}
)

// maxKnownClients bounds the memory of who has logged in. Past it, one is forgotten for each that is new.
const maxKnownClients = 100_000

type verdict int

const (
	right verdict = iota
	wrong
	notJudged
)

// client has a hash for a name, which may be long, or be a password typed in the wrong place.
// The key of a shared allowance leaves one field zero.
type client struct {
	network netip.Prefix
	name    uint64
}

type account struct {
	// refilled is when the allowance will be whole again.
	refilled time.Time
	// lastWrong is a hash of the last wrong password.
	lastWrong uint64
}

// guesses limits wrong passwords. Its zero value is ready for use.
type guesses struct {
	// turns has a client's logins judged one at a time, so that right ones need only one failure to be left.
	turns [256]sync.Mutex

	mu       sync.Mutex // guards the fields below
	accounts map[client]account
	known    map[client]bool
	// pruneAt is the number of accounts at which those that are whole are next dropped.
	pruneAt int
}

var seed = maphash.MakeSeed()

// networkOf takes all of an IPv6 subnet as one address, since one machine may have all of it.
func networkOf(address string) netip.Prefix {
	parsed, _ := netip.ParseAddrPort(address)
	host := parsed.Addr().Unmap()
	network, _ := host.Prefix(min(64, host.BitLen()))
	return network
}

// judge calls isRight unless there have been too many failures. Password is empty where the server never sees it.
func (g *guesses) judge(address, name, password string, isRight func() bool) verdict {
	c := client{networkOf(address), maphash.String(seed, name) | 1}
	turn := &g.turns[maphash.Comparable(seed, c)%uint64(len(g.turns))]
	turn.Lock()
	defer turn.Unlock()
	// It is charged first, or many could pass on the last of a shared allowance while they are being judged.
	charged := g.charge(c)
	if charged == 0 {
		return notJudged
	}
	ok := isRight()

	g.mu.Lock()
	defer g.mu.Unlock()
	if ok {
		g.refund(c, charged)
		g.remember(c)
		return right
	}
	// A sender that keeps trying an old password is not guessing.
	own, hash := g.accounts[c], maphash.String(seed, password)
	if g.accounts[c] = (account{own.refilled, hash}); password != "" && hash == own.lastWrong {
		g.refund(c, charged)
	}
	return wrong
}

type limit struct {
	key client
	allowance
}

func (c client) limits() [3]limit {
	return [...]limit{{c, ownAllowance}, {client{network: c.network}, sharedAllowance}, {client{name: c.name}, sharedAllowance}}
}

// charge returns on how many of a client's limits it has drawn, or 0 if one of them is used up.
func (g *guesses) charge(c client) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, all := time.Now(), c.limits()
	limits := all[:]
	if g.known[c] {
		limits = all[:1]
	}
	for _, l := range limits {
		if g.accounts[l.key].refilled.Sub(now) > (l.burst-1)*l.interval {
			return 0
		}
	}
	g.prune(now)
	for _, l := range limits {
		a := g.accounts[l.key]
		if a.refilled.Before(now) {
			a.refilled = now
		}
		a.refilled = a.refilled.Add(l.interval)
		g.accounts[l.key] = a
	}
	return len(limits)
}

func (g *guesses) refund(c client, charged int) {
	all := c.limits()
	for _, l := range all[:charged] {
		a := g.accounts[l.key]
		a.refilled = a.refilled.Add(-l.interval)
		g.accounts[l.key] = a
	}
}

func (g *guesses) prune(now time.Time) {
	if g.accounts == nil {
		g.accounts, g.known = map[client]account{}, map[client]bool{}
	}
	if len(g.accounts) >= g.pruneAt {
		maps.DeleteFunc(g.accounts, func(_ client, a account) bool { return !a.refilled.After(now) })
		g.pruneAt = 2*len(g.accounts) + 1024
	}
}

func (g *guesses) remember(c client) {
	if !g.known[c] && len(g.known) >= maxKnownClients {
		for other := range g.known {
			delete(g.known, other)
			break
		}
	}
	g.known[c] = true
}
