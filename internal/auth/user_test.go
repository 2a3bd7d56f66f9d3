package auth

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestOffLoopbackANodeWithoutUsersServesNobodyAndGivesUp(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		logger, loopback := slog.New(slog.DiscardHandler), netip.MustParseAddr("127.0.0.1")
		config := cluster.Config{Name: "n1", Dir: "/data", Network: new(memnet.Fabric).Host(loopback), Files: vfs.NewMem(), Logger: logger}
		r, err := replica.Open(config, func(cause error) { panic(cause) })
		if err != nil {
			t.Fatal(err)
		}
		// It listens on loopback, and is only made to believe otherwise.
		a := New(Config{}, netip.MustParseAddr("192.0.2.1"), r, logger)
		if err := r.Start(); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = r.Close(r.Host().Close) }()

		if err := a.AwaitUsers(t.Context()); !errors.Is(err, errNoUsers) {
			t.Errorf("awaiting users: %v", err)
		}
		_, anonymous := a.Authenticate(t.Context(), Login{Inspect: true})
		_, guess := a.Authenticate(t.Context(), Login{User: "admin", Password: "guess"})
		for _, err := range []error{anonymous, guess, a.Unready(0).OrNil()} {
			if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Code != refusal.Unavailable {
				t.Errorf("got %v, want unavailable", err)
			}
		}
	})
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
