package auth

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// freeFailures are answered at once, as people mistype. Each later one is spaced from the one before by
	// a penalty that doubles. A source that has had none for forgetFailures starts afresh.
	freeFailures   = 3
	firstPenalty   = 125 * time.Millisecond
	maxDoublings   = 4
	forgetFailures = 15 * time.Minute
	// maxHold bounds how long a refusal is held back. It is sent answerMargin before its request's deadline.
	maxHold      = 10 * time.Second
	answerMargin = time.Second

	// maxSources bounds those that are remembered while they have no login under way.
	maxSources = 4096
	// maxProven bounds the memory of logins that have succeeded.
	maxProven = 16384
)

// origin is where logins come from: an IPv4 address, or an IPv6 /64, since one host has all of that.
type origin netip.Prefix

// originOf gives all that is no IP address the same origin.
func originOf(remote string) origin {
	addrPort, _ := netip.ParseAddrPort(remote)
	addr := addrPort.Addr().Unmap()
	prefix, _ := addr.Prefix(min(addr.BitLen(), 64)) // fails only for more bits than it has
	return origin(prefix)
}

func (o origin) String() string {
	switch prefix := netip.Prefix(o); {
	case !prefix.IsValid():
		return ""
	case prefix.IsSingleIP():
		return prefix.Addr().String()
	default:
		return prefix.String()
	}
}

// sources slows those who guess, by where they come from.
//
// A right password is never refused or penalised, because the real user may share the guesser's address.
// So there are two brakes. Refusals are held back, in one series for a source however many of its logins
// run at once. And a source has one password checked at a time, which also binds a guesser who does not
// wait to be refused.
type sources struct {
	mu  sync.Mutex
	all map[origin]*source
	// proven logins need no turn, so a guesser does not delay clients that are at work.
	proven map[provenLogin]struct{}
}

type provenLogin struct {
	origin
	fingerprint
}

type source struct {
	// turn has a token while one of its passwords is checked. Waiting counts that one too.
	turn    chan struct{}
	waiting int

	failures int
	// refusedAt is when the latest of them is answered.
	refusedAt time.Time
}

func newSources() *sources {
	return &sources{all: map[origin]*source{}, proven: map[provenLogin]struct{}{}}
}

func (ss *sources) isProven(login provenLogin) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	_, is := ss.proven[login]
	return is
}

// check runs verify in the source's turn. For a wrong password it says when the refusal is due.
func (ss *sources) check(ctx context.Context, login provenLogin, verify func() (bool, error)) (right bool, due time.Time, err error) {
	s := ss.enter(login.origin)
	defer ss.leave(login.origin, s)
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return false, due, refusal.NotNow("this node has too many passwords from your address to check; retry shortly")
	}
	right, err = verify()
	<-s.turn

	ss.mu.Lock()
	defer ss.mu.Unlock()
	switch {
	case err != nil:
	case right:
		if len(ss.proven) >= maxProven {
			dropAny(ss.proven, func(struct{}) bool { return true })
		}
		ss.proven[login] = struct{}{}
	default:
		due = s.fail(time.Now())
	}
	return right, due, err
}

func (ss *sources) enter(from origin) *source {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.all[from]
	if s == nil {
		s = &source{turn: make(chan struct{}, 1)}
		ss.all[from] = s
	}
	s.waiting++
	return s
}

func (ss *sources) leave(from origin, s *source) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if s.waiting--; s.waiting == 0 && s.failures == 0 {
		delete(ss.all, from)
	} else if len(ss.all) > maxSources {
		dropAny(ss.all, func(other *source) bool { return other.waiting == 0 })
	}
}

// fail returns when to refuse. A success forgives nothing, or a guesser with an account would log in between guesses.
func (s *source) fail(now time.Time) time.Time {
	if now.Sub(s.refusedAt) > forgetFailures {
		s.failures = 0
	}
	wait := max(s.refusedAt.Sub(now), 0)
	if s.failures++; s.failures > freeFailures {
		wait += firstPenalty << min(s.failures-freeFailures-1, maxDoublings)
	}
	s.refusedAt = now.Add(min(wait, maxHold))
	return s.refusedAt
}

// dropAny goes by the map's own order, which a stranger cannot steer.
func dropAny[K comparable, V any](m map[K]V, may func(V) bool) {
	for key, value := range m {
		if may(value) {
			delete(m, key)
			return
		}
	}
}
