package gossip

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/network"
)

// DefaultPort is where a node gossips unless told otherwise.
const DefaultPort = 7403

// Seed is somewhere to look for other nodes.
type Seed struct {
	Host string
	Port uint16
}

// ParseSeed reads "host" or "host:port".
func ParseSeed(text string, defaultPort uint16) (Seed, error) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		host, portText = strings.Trim(text, "[]"), strconv.Itoa(int(defaultPort))
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 || host == "" {
		return Seed{}, fmt.Errorf("cannot join %q: write host or host:port", text)
	}
	return Seed{host, uint16(port)}, nil
}

// Join exchanges views with every seed at once, so that a dead one delays no other. Names
// are looked up afresh, and a seed that an earlier call is still trying is left to it.
func (p *Pool) Join(ctx context.Context, seeds []Seed) { p.joinAll(ctx, seeds, func() {}) }

// JoinAny is Join, but returns when one seed has answered or after patience. The rest go on.
func (p *Pool) JoinAny(ctx context.Context, seeds []Seed, patience time.Duration) {
	waiting, done := context.WithTimeout(ctx, patience)
	go func() {
		defer done()
		p.joinAll(ctx, seeds, done)
	}()
	<-waiting.Done()
}

// visit is a join under way. One with a hidden card tells the seed nothing, so it does not stand
// in for a later one: the card would be left to a few packets, which may all go to the dead.
type visit struct {
	seed   Seed
	hidden bool
}

func (p *Pool) joinAll(ctx context.Context, seeds []Seed, answered func()) {
	p.mu.Lock()
	hidden := p.hidden
	p.mu.Unlock()
	var tries sync.WaitGroup
	for _, seed := range seeds {
		if _, busy := p.joining.LoadOrStore(visit{seed, hidden}, true); busy {
			continue
		}
		tries.Go(func() {
			met, err := p.join(ctx, seed)
			p.joining.Delete(visit{seed, hidden})
			if err != nil {
				p.config.Logger.Debug("cannot join", "host", seed.Host, "port", seed.Port, "error", err)
			} else if met > 0 {
				answered()
			}
		})
	}
	tries.Wait()
}

func (p *Pool) join(ctx context.Context, seed Seed) (met int, err error) {
	addresses, err := lookUp(ctx, p.config.Network, seed.Host)
	if err != nil {
		return 0, err
	}
	var targets []string
	for _, ip := range addresses {
		if target := netip.AddrPortFrom(ip, seed.Port); target != p.address {
			targets = append(targets, target.String())
		}
	}
	return p.list.Join(targets)
}

// lookUp returns at least one address, IPv4 first.
func lookUp(ctx context.Context, on network.Network, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	addresses, err := on.LookupHost(ctx, host)
	for i, ip := range addresses {
		addresses[i] = ip.Unmap()
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return addresses, err
}
