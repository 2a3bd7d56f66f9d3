package erasure

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	mathrand "math/rand/v2"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/node"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
)

const (
	// limit is the promise, and usual is what it takes when nothing is in the way.
	limit, usual = 10 * time.Minute, 30 * time.Second
	// settled is how long a quiet node takes to snapshot, which puts its messages into tables.
	settled = 6 * time.Second

	clientPort, httpPort, peerPort, gossipPort = 17400, 17401, 17402, 17403

	erasedLine = "erased purged messages"
)

// rig is a cluster whose files a test can read, with a client of it.
type rig struct {
	clustertest.Fixture
	fabric   *memnet.Fabric
	machines []*machine
}

type machine struct {
	rig        *rig
	name, dir  string
	addr       netip.Addr
	logStore   string
	disk       *memdisk.Disk // nil for a real directory
	node       *node.Node    // nil while it is down
	writes     atomic.Int64
	beforeSync atomic.Pointer[func()]

	mu  sync.Mutex
	log bytes.Buffer
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

func inMemory(m *machine) { m.dir, m.disk = "/data", memdisk.New() }

func start(t *testing.T, nodes int, place func(*machine)) *rig {
	r := &rig{Fixture: clustertest.Fixture{T: t, Ctx: t.Context(), Queue: "secrets"}, fabric: new(memnet.Fabric)}
	for addr := loopback.Next(); len(r.machines) < nodes; addr = addr.Next() {
		m := &machine{rig: r, name: fmt.Sprint("n", len(r.machines)+1), addr: addr}
		place(m)
		r.machines = append(r.machines, m)
	}
	t.Cleanup(func() {
		for _, m := range r.machines {
			if m.kill(); t.Failed() {
				t.Logf("the log of %s:\n%s", m.name, &m.log)
			}
		}
		time.Sleep(time.Minute) // for the timeouts of what they left under way
	})
	r.boot(r.machines...)
	r.Fixture = r.dial(r.machines...)
	return r
}

func (r *rig) dial(machines ...*machine) clustertest.Fixture {
	var servers []string
	for _, m := range machines {
		servers = append(servers, netip.AddrPortFrom(m.addr, clientPort).String())
	}
	f := r.Fixture
	var err error
	f.Client, err = client.Dial(r.Ctx, strings.Join(servers, ","), client.Dialer(r.fabric.Host(loopback).DialContext))
	r.Must(err)
	r.Cleanup(func() { f.Client.Close() })
	return f
}

// boot starts machines, and waits until they are ready.
func (r *rig) boot(machines ...*machine) {
	r.Helper()
	for _, m := range machines {
		m.start()
	}
	for _, m := range machines {
		testkit.Eventually(r, m.node.Ready)
	}
}

func (m *machine) start() {
	config := cluster.Config{
		Name: m.name, Dir: m.dir, LogStore: m.logStore, Network: m.rig.fabric.Host(m.addr), Bind: m.addr, PeerPort: peerPort, GossipPort: gossipPort,
		Expect: len(m.rig.machines), Secret: []byte("a secret that only these nodes know"), Logger: slog.New(slog.NewTextHandler(m, nil)),
	}
	for _, other := range m.rig.machines {
		config.Join = append(config.Join, other.addr.String())
	}
	if m.disk != nil {
		config.Files, m.disk.Before = m.disk, m.watchDisk
	}
	var err error
	m.node, err = node.Start(node.Config{
		Ports: map[string]int{node.Client: clientPort, node.HTTP: httpPort}, Cluster: config, Broker: broker.Config{MaxMessage: 10 << 20},
	})
	m.rig.Must(err)
}

func (m *machine) watchDisk(op memdisk.Op, _ string) {
	m.writes.Add(1)
	if hook := m.beforeSync.Load(); hook != nil && op == memdisk.Sync {
		(*hook)()
	}
}

func (m *machine) kill() {
	if m.node != nil {
		m.node.Kill()
		m.node = nil
	}
}

// cutPower stops the machine with its disk as it was at a Fork, less some of what was not synced.
func (m *machine) cutPower(fork *memdisk.Disk, seed uint64) {
	m.kill()
	fork.CutPower(mathrand.New(mathrand.NewPCG(seed, 0)), false)
	m.disk = fork
}

// Write takes the node's log.
func (m *machine) Write(line []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log.Write(line)
}

func (m *machine) logged(text string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Count(m.log.String(), text)
}

// roles waits for a leader.
func (r *rig) roles() (leader *machine, followers []*machine) {
	testkit.Until(r, "a node leads", func() bool {
		leader, followers = nil, nil
		for _, m := range r.machines {
			if name, _ := m.node.Leader(); name == m.name {
				leader = m
			} else {
				followers = append(followers, m)
			}
		}
		return leader != nil
	})
	return leader, followers
}

// search returns the files at or below a path that hold a text. Any may go while it looks.
func (m *machine) search(path, text string) (found []string) {
	var files = vfs.Default
	if m.disk != nil {
		files = m.disk
	}
	if info, err := files.Stat(path); err == nil && info.IsDir() {
		names, _ := files.List(path)
		for _, name := range names {
			found = append(found, m.search(filepath.Join(path, name), text)...)
		}
		return found
	}
	file, err := files.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	if content, _ := io.ReadAll(file); bytes.Contains(content, []byte(text)) {
		return []string{path}
	}
	return nil
}

// secret is the markers in some messages.
type secret struct{ body, header, key string }

func newSecret() secret { return secret{rand.Text(), rand.Text(), rand.Text()} }

func (s secret) markers() []string { return []string{s.body, s.header, s.key} }

// plant publishes messages with new markers, each beside one that is to stay in the queue "others".
func (r *rig) plant(count int) secret {
	s := newSecret()
	r.PublishEach(count, func(int) *client.Confirm {
		r.On("others").Begin([]byte("stays"))
		return r.Begin([]byte(s.body), client.Key(s.key), client.Header("card", s.header))
	})
	return s
}

// expectIn checks that each marker is in each of the given parts of the directory.
func (m *machine) expectIn(s secret, parts ...string) {
	m.rig.Helper()
	for _, part := range parts {
		for _, marker := range s.markers() {
			if m.search(filepath.Join(m.dir, part), marker) == nil {
				m.rig.Fatalf("the search cannot find %s of %+v in %s's %q", marker, s, m.name, part)
			}
		}
	}
}

// plantEverywhere is plant, and shows that the markers have reached every kind of file.
func (r *rig) plantEverywhere(count int) secret {
	r.Helper()
	s := r.plant(count)
	time.Sleep(settled)
	for _, m := range r.machines {
		m.expectIn(s, "raft", "state", "snapshots")
	}
	return s
}

func (m *machine) holding(s secret) (files []string) {
	for _, marker := range s.markers() {
		files = append(files, m.search(m.dir, marker)...)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// awaitErased waits until each machine has said that it is done, and then searches it.
func (r *rig) awaitErased(s secret, within time.Duration, machines ...*machine) {
	r.Helper()
	r.Must(testkit.Poll(within, func() (err error) {
		for _, m := range machines {
			if m.logged(erasedLine) == 0 {
				err = cmp.Or(err, fmt.Errorf("%s has not said that it is done", m.name))
			}
		}
		return err
	}))
	for _, m := range machines {
		if files := m.holding(s); files != nil {
			r.Fatalf("%s says that it is done, and %+v is still in %v", m.name, s, files)
		}
	}
}

// expectUnharmed checks that no node has had cause to doubt its files.
func (r *rig) expectUnharmed() {
	r.Helper()
	for _, m := range r.machines {
		for _, word := range []string{"damaged", "unsure", "diverged"} {
			if m.logged(word) > 0 {
				r.Fatalf("the log of %s says %q", m.name, word)
			}
		}
	}
}
