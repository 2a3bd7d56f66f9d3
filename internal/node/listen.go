package node

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/network"
)

// fullWarningPause is the least time between two warnings that a port is full.
const fullWarningPause = 10 * time.Second

func (n *Node) listen(config *Config, cert *certificate) error {
	for _, p := range protocols {
		port, ok := config.Ports[p.Name]
		if !ok {
			continue
		}
		if port < 0 || port > math.MaxUint16 {
			return fmt.Errorf("%s cannot have port %d; give --%s-port a number from 0 to 65535", p.Help, port, p.Name)
		}
		l, err := network.OrSystem(config.Cluster.Network).Listen(netip.AddrPortFrom(config.Cluster.Bind, uint16(port)))
		if err != nil {
			return fmt.Errorf("%s has no port: %w; free it, or choose another with --%s-port or --bind", p.Help, err, p.Name)
		}
		if p.sessionless {
			limit := cmp.Or(config.Broker.MaxConnections, broker.DefaultMaxConnections)
			l = &boundedListener{Listener: l, limit: int64(limit), logger: n.logger.With("port", p.Name)}
		}
		if cert != nil {
			l = cert.secure(l, p.alpn)
		}
		n.listeners[p.Name] = l
	}
	return nil
}

// Addr is where the named protocol listens. It is not valid if that protocol is off.
func (n *Node) Addr(protocol string) netip.AddrPort {
	if l, ok := n.listeners[protocol]; ok {
		return network.ListenAddr(l)
	}
	return netip.AddrPort{}
}

// clientAddresses is what the node tells clients of itself. The advertised host is passed on as it was given,
// since a certificate is more likely to have a name than an IP address.
func (n *Node) clientAddresses(config *cluster.Config) []string {
	if bound := n.Addr(Client); len(config.ClientAddresses) == 0 && bound.IsValid() {
		return []string{net.JoinHostPort(config.Advertise, strconv.Itoa(int(bound.Port())))}
	}
	return config.ClientAddresses
}

func (n *Node) closeListeners() {
	for _, l := range n.listeners {
		l.Close()
	}
}

// boundedListener closes a connection beyond its limit at once, so that a proxy tries another
// node. netutil.LimitListener would leave it waiting without a word, and hides CloseWrite, with
// which net/http gets a refusal to a client that is still sending.
type boundedListener struct {
	net.Listener
	limit  int64
	logger *slog.Logger

	open     atomic.Int64
	warnedAt time.Time
}

func (l *boundedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Load() < l.limit {
			l.open.Add(1)
			return &countedConn{conn.(network.Conn), sync.OnceFunc(func() { l.open.Add(-1) })}, nil
		}
		if time.Since(l.warnedAt) >= fullWarningPause {
			l.warnedAt = time.Now()
			l.logger.Warn("a port is full and closes new connections; use more nodes, or raise --max-connections", "limit", l.limit)
		}
		conn.Close()
	}
}

type countedConn struct {
	network.Conn
	release func()
}

func (c *countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
