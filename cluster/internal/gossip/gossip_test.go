package gossip

import (
	"io"
	"log/slog"
	"net"
	"net/netip"
	"testing"
	"time"
)

func start(t *testing.T, id string, boot uint32, ip string, changes ...func(*Config)) *Pool {
	config := Config{
		Card: Card{ID: id, Boot: boot, PeerPort: 9}, Bind: netip.AddrPortFrom(netip.MustParseAddr(ip), 0),
		Secret: []byte("secret"), Changed: func() {}, Logger: slog.New(slog.DiscardHandler),
	}
	for _, change := range changes {
		change(&config)
	}
	pool, err := Start(t.Context(), config)
	if err != nil {
		t.Skipf("cannot listen on %s: %v", ip, err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func TestARestartedNodeIsFoundAtItsNewAddress(t *testing.T) {
	seed := start(t, "a", 1, "127.0.0.1")
	for boot, ip := range []string{"127.0.0.1", "127.0.71.2"} {
		mover := start(t, "b", uint32(boot), ip)
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			mover.Join(t.Context(), []Seed{{"localhost", seed.Address().Port()}})
			if seen, _ := seed.Node("b"); seen.Alive && seen.Peer().String() == ip+":9" {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("b is at %s and seen as %+v", ip, seen)
			}
		}
		_ = mover.Close()
	}
}

func TestARevealedCardReachesASeedThatWasSlowWhileItWasHidden(t *testing.T) {
	seed := start(t, "a", 1, "127.0.0.1")
	mover := start(t, "b", 2, "127.0.0.1", func(c *Config) { c.Hidden = true })
	relay, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer relay.Close()
	seeds := []Seed{{"127.0.0.1", relay.Addr().(*net.TCPAddr).AddrPort().Port()}}

	go mover.Join(t.Context(), seeds)
	unanswered, err := relay.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer unanswered.Close()
	go passOnOnce(relay, seed.Address())

	mover.Reveal()
	mover.Join(t.Context(), seeds)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if seen, _ := seed.Node("b"); seen.Alive {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("b is seen as %+v", seen)
		}
	}
}

func passOnOnce(relay net.Listener, target netip.AddrPort) {
	in, err := relay.Accept()
	if err != nil {
		return
	}
	defer in.Close()
	out, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(target))
	if err != nil {
		return
	}
	defer out.Close()
	go func() { _, _ = io.Copy(out, in) }()
	_, _ = io.Copy(in, out)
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
		if chosen, err := advertised(t.Context(), "", netip.MustParseAddr(wildcard)); err == nil && chosen.IsUnspecified() {
			t.Errorf("bound to %s, it advertises %s", wildcard, chosen)
		}
		if _, err := advertised(t.Context(), wildcard, netip.MustParseAddr("127.0.0.1")); err == nil {
			t.Errorf("it agreed to advertise %s", wildcard)
		}
	}
}
