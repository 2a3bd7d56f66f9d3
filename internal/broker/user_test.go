package broker

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"testing"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
)

func TestOffLoopbackANodeWithoutUsersServesNobodyAndGivesUp(t *testing.T) {
	t.Parallel()
	b, err := Open(Config{Cluster: cluster.Config{Name: "n1", Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Kill()
	// It listens on loopback, and is only made to believe otherwise.
	b.mu.Lock()
	b.config.Cluster.Bind = netip.MustParseAddr("192.0.2.1")
	b.awaitingUsers = b.config.awaitsUsers()
	b.mu.Unlock()

	if err := b.AwaitUsers(t.Context()); !errors.Is(err, errNoUsers) {
		t.Errorf("awaiting users: %v", err)
	}
	_, connectErr := b.Connect(t.Context(), auth.Login{Inspect: true})
	_, callErr := b.As(t.Context(), auth.Login{User: "admin", Password: "guess"})
	for _, err := range []error{connectErr, callErr, b.Ready()} {
		if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Code != refusal.Unavailable {
			t.Errorf("got %v, want unavailable", err)
		}
	}
}

func TestOnlyANewAttemptAtAPasswordWaitsForTheHash(t *testing.T) {
	t.Parallel()
	p := newPasswords()
	hash, err := p.hash(t.Context(), "right")
	if err != nil {
		t.Fatal(err)
	}
	verdicts := map[attempt]bool{{"ann", hash, "right"}: true, {"ann", hash, "wrong"}: false, {"nobody", "", "right"}: false}
	verifyAll := func(ctx context.Context) {
		for a, want := range verdicts {
			if got, err := p.verify(ctx, a); got != want || err != nil {
				t.Errorf("%s with %q: %v, %v", a.user, a.password, got, err)
			}
		}
	}
	verifyAll(t.Context())

	for range cap(p.slots) {
		p.slots <- struct{}{}
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	verifyAll(impatient)
	for _, a := range []attempt{{"ann", hash, "new"}, {"nobody", "", "new"}, {"ann", "another hash", "right"}} {
		if right, err := p.verify(impatient, a); right || err == nil {
			t.Errorf("%s with %q was judged without a turn at the hash", a.user, a.password)
		}
	}
}
