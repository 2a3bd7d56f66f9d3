package sluicetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
)

const (
	// patience bounds every wait. It is long because a busy machine must not fail a test.
	patience   = 90 * time.Second
	leaderPoll = 10 * time.Millisecond
)

// Cluster is a running cluster.
type Cluster struct {
	t       testing.TB // nil in a cluster from Start
	options options
	site    site
	web     *http.Transport
	dir     string
	secret  []byte
	nodes   []*Node

	mu      sync.Mutex
	clients []*client.Client
}

// New starts a cluster, waits until every node is ready, and closes it when the test ends.
func New(t testing.TB, opts ...Option) *Cluster {
	t.Helper()
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	c, err := Start(append([]Option{Logger(logger)}, opts...)...)
	if err != nil {
		t.Fatalf("sluicetest: %v", err)
	}
	c.t = t
	t.Cleanup(c.Close)
	return c
}

// Start is New for a TestMain or an Example. The caller must Close the cluster.
func Start(opts ...Option) (*Cluster, error) {
	c := &Cluster{options: options{nodes: 3, logger: slog.New(slog.DiscardHandler)}, secret: []byte(rand.Text() + rand.Text())}
	for _, option := range opts {
		option(&c.options)
	}
	if c.options.nodes < 1 {
		return nil, fmt.Errorf("a cluster cannot have %d nodes; ask for at least one", c.options.nodes)
	}
	c.site, c.web = new(machine), &http.Transport{DialContext: c.DialContext}
	if c.options.inMemory {
		if !onFakeTime() {
			return nil, errors.New("InMemory is for a test on fake time; start the cluster inside synctest.Test")
		}
		c.site = &memory{last: loopback}
	}
	var err error
	if c.dir, err = os.MkdirTemp("", "sluicetest"); err != nil {
		return nil, err
	}
	if err := c.start(); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *Cluster) start() error {
	for i := range c.options.nodes {
		if err := c.addNode(fmt.Sprintf("n%d", i+1)); err != nil {
			return err
		}
	}
	if err := c.startNodes(c.nodes); err != nil || c.options.policy == "" {
		return err
	}
	return c.apply(c.options.policy)
}

// startNodes starts the given nodes and waits for all that run, if they are a majority.
func (c *Cluster) startNodes(nodes []*Node) error {
	for _, n := range nodes {
		if err := n.start(); err != nil {
			return fmt.Errorf("starting %s: %w", n.name, err)
		}
	}
	running := c.running()
	if len(running) <= len(c.nodes)/2 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, n := range running {
		if err := n.WaitReady(ctx); err != nil {
			return fmt.Errorf("waiting for the cluster: %w", err)
		}
	}
	return nil
}

// Nodes lists the nodes, running or not, in the order of their names: n1, n2 and so on.
func (c *Cluster) Nodes() []*Node { return slices.Clone(c.nodes) }

// Addrs lists every node's client address.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.nodes))
	for i, n := range c.nodes {
		addrs[i] = n.Addr()
	}
	return addrs
}

// Addr is Addrs as client.Dial and SLUICE_SERVER take them.
func (c *Cluster) Addr() string { return strings.Join(c.Addrs(), ",") }

// URL is the base of the first node's HTTP API.
func (c *Cluster) URL() string { return c.nodes[0].URL() }

// Dial returns a client that knows every node. It is closed with the cluster.
func (c *Cluster) Dial(opts ...client.DialOption) *client.Client { return c.dial(c.Addr(), opts) }

func (c *Cluster) dial(servers string, opts []client.DialOption) *client.Client {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	dialed, err := client.Dial(ctx, servers, append([]client.DialOption{client.Dialer(c.DialContext)}, opts...)...)
	c.must(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clients = append(c.clients, dialed)
	return dialed
}

// Apply replaces the cluster's policy, as `sluice apply --force` does.
func (c *Cluster) Apply(yaml string) { c.must(c.apply(yaml)) }

func (c *Cluster) apply(yaml string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	admin, err := client.Dial(ctx, c.Addr(), client.Dialer(c.DialContext))
	if err != nil {
		return err
	}
	defer admin.Close()
	if _, err := admin.Do(ctx, http.MethodPut, "/v1/policy", []byte(yaml)); err != nil {
		return fmt.Errorf("applying the policy: %w", err)
	}
	return nil
}

// Leader waits until a running node leads, and returns it.
func (c *Cluster) Leader() *Node {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(leaderPoll) {
		if i := slices.IndexFunc(c.nodes, (*Node).leads); i >= 0 {
			return c.nodes[i]
		}
	}
	c.must(fmt.Errorf("no node led within %v; %d of %d are running", patience, len(c.running()), len(c.nodes)))
	return nil
}

// Followers lists the running nodes other than the Leader.
func (c *Cluster) Followers() []*Node {
	leader := c.Leader()
	return slices.DeleteFunc(c.Nodes(), func(n *Node) bool { return n == leader || n.live.Load() == nil })
}

// Restart kills every node at once, then starts them all again and waits until they are ready.
func (c *Cluster) Restart() {
	c.kill()
	c.must(c.startNodes(c.nodes))
}

// Close closes the clients from Dial, stops the nodes and removes their data.
func (c *Cluster) Close() { c.must(c.close()) }

func (c *Cluster) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var closing sync.WaitGroup
	for _, dialed := range c.clients {
		closing.Go(func() { dialed.Close() })
	}
	closing.Wait()
	c.clients = nil

	// A node that failed on its own must not go unnoticed because the other two carried on.
	var failures []error
	for _, n := range c.running() {
		select {
		case <-n.Done():
			failures = append(failures, n.Close())
		default:
		}
	}
	c.kill()
	c.web.CloseIdleConnections()
	c.site.release()
	return errors.Join(append(failures, os.RemoveAll(c.dir))...)
}

func (c *Cluster) kill() {
	var killing sync.WaitGroup
	for _, n := range c.nodes {
		killing.Go(n.Kill)
	}
	killing.Wait()
}

func (c *Cluster) must(err error) {
	if err == nil {
		return
	}
	if c.t == nil {
		panic(fmt.Errorf("sluicetest: %w", err))
	}
	c.t.Fatalf("sluicetest: %v", err)
}
