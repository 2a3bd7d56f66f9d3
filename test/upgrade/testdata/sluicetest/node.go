// This file stands in for the release's sluicetest/node.go, which runs the release's nodes
// within the test. Here each is a process of today's binary, on a loopback address of its own.

package sluicetest

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluicemq/sluice/client"
)

var ports = map[string]string{"client": "7400", "http": "7401"}

type Node struct {
	cluster       *Cluster
	name, dir, ip string
	// live is nil while the node is stopped.
	live atomic.Pointer[process]
}

func newNode(c *Cluster, name, dir string) *Node {
	ip := fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
	return &Node{cluster: c, name: name, dir: dir, ip: ip}
}

func (n *Node) Name() string                  { return n.name }
func (n *Node) Addr() string                  { return n.AddrOf("client") }
func (n *Node) URL() string                   { return "http://" + n.AddrOf("http") }
func (n *Node) AddrOf(protocol string) string { return n.ip + ":" + ports[protocol] }

func (n *Node) Dial(opts ...client.DialOption) *client.Client { return n.cluster.dial(n.Addr(), opts) }

func (n *Node) Stop() { n.cluster.must(n.end(syscall.SIGTERM)) }
func (n *Node) Kill() { _ = n.end(syscall.SIGKILL) }

func (n *Node) Restart() {
	n.Kill()
	n.cluster.must(n.cluster.startNodes([]*Node{n}))
}

func (n *Node) start() error {
	c := n.cluster
	secret := filepath.Join(c.dir, n.name+".secret")
	if err := os.WriteFile(secret, c.secret, 0o600); err != nil {
		return err
	}
	var join []string
	for _, peer := range c.nodes {
		join = append(join, peer.ip)
	}
	cmd := exec.Command(os.Getenv("TODAYS_SLUICE"), "serve", "--name", n.name, "--data", n.dir, "--bind", n.ip, "--log-level", "error",
		"--join", strings.Join(join, ","), "--expect", strconv.Itoa(len(c.nodes)), "--cluster-secret-file", secret)
	for flag, value := range map[string]any{
		"--memory-limit": c.options.memoryLimit, "--max-message": c.options.maxMessage, "--log-store": c.options.logStore,
	} {
		if text := fmt.Sprint(value); text != "0" && text != "" {
			cmd.Args = append(cmd.Args, flag, text)
		}
	}
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	p := &process{node: n, cmd: cmd, exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	n.live.Store(p)
	return nil
}

func (n *Node) end(signal syscall.Signal) error {
	p := n.live.Swap(nil)
	if p == nil {
		return nil
	}
	_ = p.cmd.Process.Signal(signal) // fails only if it has ended already
	<-p.exited
	return p.err
}

func (n *Node) get(path string, into any) bool {
	response, err := (&http.Client{Timeout: patience}).Get(n.URL() + path)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(into) == nil
}

func (n *Node) ready() bool { return n.get("/readyz", new(struct{})) }

func (n *Node) leads() bool {
	var status struct{ Leader string }
	return n.live.Load() != nil && n.get("/v1/cluster", &status) && status.Leader == n.name && n.ready()
}

// process is one run of a node, with the methods that the release's Cluster calls.
type process struct {
	node   *Node
	cmd    *exec.Cmd
	exited chan struct{}
	err    error
}

func (c *Cluster) running() (running []*process) {
	for _, n := range c.nodes {
		if p := n.live.Load(); p != nil {
			running = append(running, p)
		}
	}
	return running
}

func (p *process) WaitReady(ctx context.Context) error {
	for !p.node.ready() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.exited:
			return p.Close()
		case <-time.After(leaderPoll):
		}
	}
	return nil
}

func (p *process) Done() <-chan struct{} { return p.exited }

// Close is called only on a node that ended unasked.
func (p *process) Close() error { return fmt.Errorf("%s ended by itself: %v", p.node.name, p.err) }
