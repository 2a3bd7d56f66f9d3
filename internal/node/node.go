package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/node/core"
	"github.com/sluicemq/sluice/internal/replica"
	sluicehttp "github.com/sluicemq/sluice/transport/http"
)

// DefaultDrainTimeout is how long Close lets clients finish, unless Config says otherwise.
const DefaultDrainTimeout = 5 * time.Second

const (
	readyPoll = 10 * time.Millisecond
	// removalGrace lets a node that was asked to remove itself give its answer.
	removalGrace = time.Second
	// stopTimeout bounds stopping, beyond the drain timeout. A write that the disk never
	// finishes keeps the state from being closed.
	stopTimeout = 40 * time.Second
)

// errStopped is the cause of an end that the caller asked for.
var errStopped = errors.New("the node was stopped")

var errStuck = errors.New("the node did not stop in time, so its files were left open; check the disk")

// Config describes a node. Every listener binds Cluster.Bind, and everything logs to
// Cluster.Logger; both must be set.
type Config struct {
	Cluster cluster.Config
	Broker  broker.Config
	Auth    auth.Config
	// Halt and Hooks are those of core.Config.
	Halt  func(cause error)
	Hooks replica.Hooks
	// Ports has the port of each protocol to serve, by name. Port 0 picks a free one.
	Ports        map[string]int
	DrainTimeout time.Duration
	// Pprof serves Go's profiles on the HTTP port.
	Pprof bool
	// TLSCert and TLSKey name PEM files. With them, every port in Ports speaks only TLS.
	TLSCert, TLSKey string
	// Hosts adds to the names that the HTTP port answers to.
	Hosts []string
}

// Node is a running broker with its listeners.
type Node struct {
	core         *core.Core
	api          http.Handler
	logger       *slog.Logger
	drainTimeout time.Duration
	stopTimeout  time.Duration
	pprof        bool
	hosts        []string

	listeners map[string]net.Listener
	servers   []server
	serving   sync.WaitGroup

	// life ends with the first failure, or with errStopped.
	life     context.Context
	end      context.CancelCauseFunc
	stopOnce sync.Once
}

// Start opens the node's ports and data directory and serves. It does not wait for a leader.
func Start(config Config) (*Node, error) {
	n := &Node{
		logger:       config.Cluster.Logger,
		drainTimeout: cmp.Or(config.DrainTimeout, DefaultDrainTimeout),
		stopTimeout:  stopTimeout,
		pprof:        config.Pprof,
		listeners:    map[string]net.Listener{},
	}
	var cert *certificate
	if config.TLSCert != "" || config.TLSKey != "" {
		var err error
		if cert, err = loadCertificate(config.TLSCert, config.TLSKey, n.logger); err != nil {
			return nil, err
		}
	}
	n.hosts = hostNames(&config, cert)
	// Ports come first, so that a node that cannot have them leaves no trace in the cluster.
	err := n.listen(&config, cert)
	if err == nil {
		config.Cluster.ClientAddresses = n.clientAddresses(&config.Cluster)
		n.core, err = core.Open(core.Config{Cluster: config.Cluster, Broker: config.Broker, Auth: config.Auth, Halt: config.Halt, Hooks: config.Hooks})
	}
	if err != nil {
		n.closeListeners()
		return nil, err
	}

	n.api = sluicehttp.NewAPI(n.core.Admin)
	n.life, n.end = context.WithCancelCause(context.Background())
	for _, p := range protocols {
		if l, ok := n.listeners[p.Name]; ok {
			s := p.newServer(n)
			n.servers = append(n.servers, s)
			n.serving.Go(func() {
				if err := s.Serve(l); err != nil {
					n.end(fmt.Errorf("serving %s: %w", p.Help, err))
				}
			})
		}
	}
	n.serving.Go(func() {
		if err := n.core.Auth.AwaitUsers(n.life); err != nil {
			n.end(err)
		}
	})
	n.serving.Go(func() {
		select {
		case <-n.core.Replica.Host().Done():
			n.end(cmp.Or(n.core.Replica.Host().Err(), errStopped))
		case <-n.life.Done():
		}
	})
	return n, nil
}

// Broker is the node's broker.
func (n *Node) Broker() *broker.Broker { return n.core.Broker }

// GossipAddr is what other nodes join this one by.
func (n *Node) GossipAddr() string { return n.core.Replica.Host().GossipAddr() }

// Leader names the node that leads, if one does, and says how long that has been so.
func (n *Node) Leader() (name string, since time.Duration) { return n.core.Replica.Group().Leader() }

// Ready returns nil if the node is in a cluster with a leader, caught up and not stopping.
func (n *Node) Ready() error { return n.core.Broker.Ready() }

// Err is the failure that stopped the node's part in the cluster, if any.
func (n *Node) Err() error { return n.core.Replica.Host().Err() }

// WaitReady waits until the node is in a cluster with a leader, and caught up.
func (n *Node) WaitReady(ctx context.Context) error {
	for {
		notReady := n.core.Broker.Ready()
		if notReady == nil {
			return nil
		}
		select {
		case <-time.After(readyPoll):
		case <-n.life.Done():
			return context.Cause(n.life)
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), notReady)
		}
	}
}

// Done is closed when the node fails or begins to stop. A failed node still needs Close.
func (n *Node) Done() <-chan struct{} { return n.life.Done() }

// Close asks clients to move on, waits for them for at most the drain timeout, hands over
// leadership and stops. If the node had failed, it returns why. It gives up on a node that hangs.
func (n *Node) Close() (err error) {
	n.stopOnce.Do(func() {
		stopped := make(chan error, 1)
		go func() { stopped <- n.stop() }()
		select {
		case err = <-stopped:
		case <-time.After(n.drainTimeout + n.stopTimeout):
			err = errors.Join(n.core.Replica.Host().Err(), errStuck)
		}
	})
	return err
}

func (n *Node) stop() error {
	n.end(errStopped)
	cause := context.Cause(n.life)
	if errors.Is(cause, errStopped) {
		n.drain()
		n.closeServers()
		return n.core.Close()
	}
	if errors.Is(cause, cluster.ErrRemoved) {
		time.Sleep(removalGrace)
	}
	n.kill()
	return cause
}

// Kill stops the node as a crash would: nobody is told and nothing is handed over.
func (n *Node) Kill() { n.stopOnce.Do(n.kill) }

// kill stops the broker first, or it would log the end of the sessions that the servers drop.
func (n *Node) kill() {
	n.end(errStopped)
	n.core.Kill()
	n.closeServers()
}

func (n *Node) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), n.drainTimeout)
	defer cancel()
	var draining sync.WaitGroup
	for _, s := range n.servers {
		if d, ok := s.(drainer); ok {
			draining.Go(func() { _ = d.Shutdown(ctx) }) // Close cuts off whoever is late
		}
	}
	n.core.Broker.Drain(ctx)
	draining.Wait()
}

func (n *Node) closeServers() {
	for _, s := range n.servers {
		s.Close()
	}
	n.closeListeners()
	n.serving.Wait()
}
