package gossip

import (
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"syscall"

	"io"
	"log/slog"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/sluicemq/sluice/internal/network"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/testkit"
)

var first, second = netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2")

func start(t *testing.T, on network.Network, id string, boot uint32, ip netip.Addr, changes ...func(*Config)) *Pool {
	config := Config{
		Network: on, Card: Card{ID: id, Boot: boot, PeerPort: 9}, Bind: netip.AddrPortFrom(ip, 0),
		Secret: []byte("secret"), Changed: func() {}, Logger: slog.New(slog.DiscardHandler),
	}
	for _, change := range changes {
		change(&config)
	}
	pool, err := Start(t.Context(), config)
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		t.Skipf("cannot listen on %s: %v", ip, err)
	}
	testkit.Must(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func (p *Pool) sees(id string) func() Node {
	return func() Node {
		seen, _ := p.Node(id)
		return seen
	}
}

func alive(n Node) bool { return n.Alive }

func TestARestartedNodeIsFoundAtItsNewAddress(t *testing.T) {
	seed := start(t, nil, "a", 1, first)
	for boot, ip := range []netip.Addr{first, second} {
		mover := start(t, nil, "b", uint32(boot), ip)
		testkit.Await(t, "b alive at "+ip.String(), func() Node {
			mover.Join(t.Context(), []Seed{{"localhost", seed.Address().Port()}})
			return seed.sees("b")()
		}, func(seen Node) bool { return seen.Alive && seen.Peer() == netip.AddrPortFrom(ip, 9) })
		_ = mover.Close()
	}
}

// The last release gossips through memberlist's own transport.
func TestMemberlistsOwnTransportIsUnderstood(t *testing.T) {
	ours := start(t, nil, "a", 1, first)
	key, err := hkdf.Key(sha256.New, ours.config.Secret, nil, "sluice gossip", keyBytes)
	testkit.Must(t, err)
	settings := memberlist.DefaultLANConfig()
	settings.BindAddr, settings.BindPort, settings.LogOutput = first.String(), 0, io.Discard
	settings.Label, settings.SecretKey, settings.ProbeTimeout = "sluice", key, testkit.Patience
	theirs, err := memberlist.Create(settings)
	testkit.Must(t, err)
	defer func() { _ = theirs.Shutdown() }()

	_, err = theirs.Join([]string{ours.Address().String()})
	testkit.Must(t, err)
	_, err = ours.list.Join([]string{theirs.LocalNode().Address()})
	testkit.Must(t, err)
	_, err = theirs.Ping(ours.name, net.UDPAddrFromAddrPort(ours.Address()))
	testkit.Must(t, err)
}

func TestANodeThatIsCutOffIsTakenForDeadUntilItJoinsAgain(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		var fabric memnet.Fabric
		seed, other := start(t, fabric.Host(first), "a", 1, first), start(t, fabric.Host(second), "b", 1, second)
		fabric.SetName("seed", first)
		join := func() Node {
			other.Join(t.Context(), []Seed{{"seed", seed.Address().Port()}})
			return seed.sees("b")()
		}
		testkit.Await(t, "b alive", join, alive)
		time.Sleep(time.Minute)
		testkit.Equal(t, "b being alive after a minute of probes", seed.sees("b")().Alive, true)

		fabric.Cut(first, second)
		testkit.Await(t, "b dead", seed.sees("b"), func(n Node) bool { return !n.Alive })
		time.Sleep(time.Minute)
		fabric.Heal(first, second)
		testkit.Await(t, "b alive", join, alive)
	})
}

func TestARevealedCardReachesASeedThatWasSlowWhileItWasHidden(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		host := new(memnet.Fabric).Host(first)
		seed := start(t, host, "a", 1, first)
		mover := start(t, host, "b", 2, first, func(c *Config) { c.Hidden = true })
		slow, err := host.Listen(netip.AddrPortFrom(first, 0))
		testkit.Must(t, err)
		seeds := []Seed{{first.String(), network.ListenAddr(slow).Port()}}

		go mover.Join(t.Context(), seeds)
		unanswered, err := slow.Accept()
		testkit.Must(t, err)
		defer unanswered.Close()
		testkit.NewRelay(t, slow, host.DialContext, seed.Address().String())

		mover.Reveal()
		mover.Join(t.Context(), seeds)
		testkit.Await(t, "b alive", seed.sees("b"), alive)
	})
}

func TestSeedsAreHostsWithAnOptionalPort(t *testing.T) {
	for text, want := range map[string]Seed{
		"n1": {"n1", 7403}, "10.0.0.1:9": {"10.0.0.1", 9}, "::1": {"::1", 7403}, "[::1]:9": {"::1", 9},
		"": {}, ":9": {}, "n1:http": {}, "n1:70000": {},
	} {
		if got, err := ParseSeed(text, DefaultPort); got != want || (err != nil) != (want == Seed{}) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestAnAddressThatMeansAnyIsNeverAdvertised(t *testing.T) {
	for _, wildcard := range []string{"::", "0.0.0.0"} {
		if chosen, err := advertised(t.Context(), network.System{}, "", netip.MustParseAddr(wildcard)); err == nil && chosen.IsUnspecified() {
			t.Errorf("bound to %s, it advertises %s", wildcard, chosen)
		}
		if _, err := advertised(t.Context(), network.System{}, wildcard, netip.MustParseAddr("127.0.0.1")); err == nil {
			t.Errorf("it agreed to advertise %s", wildcard)
		}
	}
}
