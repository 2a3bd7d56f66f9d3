package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"

	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// maxHashWaiters bounds the logins that wait for the hash.
	maxHashWaiters = 4096
	// maxWrongLogins bounds the memory of them, which starts afresh when it is full.
	maxWrongLogins = 4096
)

// passwords makes and checks slow hashes. It has its own lock, and must not be asked to hash
// under the replica's.
type passwords struct {
	// slots leaves half of the processors to those who are logged in.
	slots   chan struct{}
	waiters atomic.Int64
	key     []byte

	mu sync.Mutex
	// right has each user's last good attempt. Wrong ones are remembered too, as a client with
	// an old password tries it again and again.
	right map[string]fingerprint
	wrong map[fingerprint]struct{}
}

// attempt is a password offered for a user. Its hash is empty if there is no such user.
type attempt struct{ user, hash, password string }

// fingerprint stands for an attempt, and means nothing outside this process.
type fingerprint [sha256.Size]byte

func newPasswords() *passwords {
	return &passwords{
		slots: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)),
		key:   []byte(rand.Text()),
		right: map[string]fingerprint{},
		wrong: map[fingerprint]struct{}{},
	}
}

// CheckPassword says why a user cannot have this password.
func CheckPassword(password string) error {
	if password == "" || len(password) > access.MaxPassword {
		return refusal.New(refusal.BadRequest, "the password has %d bytes; use 1 to %d", len(password), access.MaxPassword)
	}
	return nil
}

func (p *passwords) hash(ctx context.Context, password string) (string, error) {
	if err := CheckPassword(password); err != nil {
		return "", err
	}
	if err := p.takeSlot(ctx); err != nil {
		return "", err
	}
	defer func() { <-p.slots }()
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

// verify takes as long for an unknown user as for a wrong password.
func (p *passwords) verify(ctx context.Context, a attempt) (bool, error) {
	if right, known := p.recall(a); known || CheckPassword(a.password) != nil {
		return right, nil
	}
	if err := p.takeSlot(ctx); err != nil {
		return false, err
	}
	defer func() { <-p.slots }()
	// Many clients of one user come back together, and only the first need pay.
	right, known := p.recall(a)
	switch {
	case known:
	case a.hash == "":
		_, _ = bcrypt.GenerateFromPassword([]byte(a.password), bcrypt.DefaultCost) // only its cost matters
	default:
		right = bcrypt.CompareHashAndPassword([]byte(a.hash), []byte(a.password)) == nil
	}
	p.remember(a, right)
	return right, nil
}

func (p *passwords) takeSlot(ctx context.Context) error {
	defer p.waiters.Add(-1)
	if p.waiters.Add(1) <= maxHashWaiters {
		select {
		case p.slots <- struct{}{}:
			return nil
		case <-ctx.Done():
		}
	}
	return refusal.NotNow("this node has too many passwords to check; retry shortly")
}

func (p *passwords) fingerprint(a attempt) fingerprint {
	mac := hmac.New(sha256.New, p.key)
	fmt.Fprintf(mac, "%q%q%q", a.user, a.hash, a.password)
	return fingerprint(mac.Sum(nil))
}

func (p *passwords) recall(a attempt) (right, known bool) {
	seen := p.fingerprint(a)
	p.mu.Lock()
	defer p.mu.Unlock()
	_, wrong := p.wrong[seen]
	right = p.right[a.user] == seen
	return right, right || wrong
}

func (p *passwords) remember(a attempt, right bool) {
	seen := p.fingerprint(a)
	p.mu.Lock()
	defer p.mu.Unlock()
	if right {
		p.right[a.user] = seen
		return
	}
	if len(p.wrong) == maxWrongLogins {
		clear(p.wrong)
	}
	p.wrong[seen] = struct{}{}
}

// keepOnly forgets the users that no longer exist.
func (p *passwords) keepOnly(exists func(user string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for user := range p.right {
		if !exists(user) {
			delete(p.right, user)
		}
	}
}
