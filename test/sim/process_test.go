//go:build faults

package sim

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/network"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/node"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
)

const (
	clientPort, httpPort, peerPort, gossipPort = 17400, 17401, 17402, 17403
	openWirePort                               = 17616

	dataDir = "/data"
	// longestSync bounds a sync on a sound disk. If it took no time, no crash would find anything unsynced.
	longestSync = 2 * time.Millisecond
	// respawnPause is how long a service manager waits to start a node that has exited.
	respawnPause = 500 * time.Millisecond
)

// process is one life of a node. Goroutines cannot be killed, so a dead process is one whose sockets
// are closed and whose disk nobody else will see. It is then stopped at leisure.
type process struct {
	machine *machine
	host    *memnet.Host
	config  node.Config
	// node is nil until it has started.
	node atomic.Pointer[node.Node]

	life context.Context
	bury context.CancelFunc
	// leaving says that it was told to stop.
	leaving atomic.Bool
}

func (m *machine) newProcess() *process {
	w := m.world
	p := &process{machine: m, host: w.host(m.addr)}
	p.life, p.bury = context.WithCancel(context.Background())
	dice := w.dice("syncs", m.name, m.boots)
	m.disk.Before = func(op memdisk.Op, path string) { p.useDisk(op, path, dice) }
	p.config = node.Config{
		Ports: map[string]int{node.Client: clientPort, node.HTTP: httpPort, "stomp": stompPort, "openwire": openWirePort},
		Halt:  p.halt, Hooks: replica.Hooks{AfterAnswers: p.applied},
		Cluster: cluster.Config{
			Name: m.name, Dir: dataDir, Files: m.disk, Damage: m.damage,
			Network: snaredNetwork{p.host, p}, Bind: m.addr, PeerPort: peerPort, GossipPort: gossipPort,
			Expect: m.expect, Secret: []byte("a secret that only simulated nodes know"),
			WallClock: func() time.Time { return time.Now().Add(time.Duration(m.clockStep.Load())) },
			Logger:    slog.New(nodeLog{w.logger.Handler(), p}).With("name", m.name),
		},
	}
	for _, other := range w.machines {
		p.config.Cluster.Join = append(p.config.Cluster.Join, other.addr.String())
	}
	return p
}

func (p *process) dead() bool { return p.life.Err() != nil }

func (p *process) pass(at point) {
	for _, catch := range p.machine.laid() {
		if !p.dead() {
			(*catch)(at)
		}
	}
}

func (p *process) useDisk(op memdisk.Op, path string, dice *rand.Rand) {
	switch {
	case op == memdisk.ReadSpoilt:
		// Pebble tries a failed compaction of level 0 again at once, so that must take time. No other reader may wait.
		if calledFrom("(*DB).compact1") {
			time.Sleep(briefFault / 10)
		}
	case op == memdisk.Name || underMutex(path):
		p.pass(diskInstant)
	case op == memdisk.Sync:
		p.pass(diskSync)
		time.Sleep(upTo(dice, longestSync))
		p.pass(diskInstant) // the last moment at which a crash finds it unsynced
	default:
		p.pass(diskWrite)
	}
}

// underMutex reports whether a file is used to open or close a store, as Pebble's empty log only
// ever is. Pebble holds its mutex all that while, and goroutines of its own ask for it. A node that
// halts, within Apply or a flush, likewise waits under a lock for any saving of its identity. And raft-wal
// deletes an empty segment under its mutex, after the append that replaced it has asked for a rotation.
func underMutex(path string) bool {
	if strings.Contains(path, "/"+datadir.Log) {
		return filepath.Base(path) == "wal" && calledFrom("(*WAL).deleteSegments") && calledFrom("(*WAL).StoreLogs")
	}
	var callers [24]uintptr
	return strings.HasSuffix(path, ".log") || slices.ContainsFunc(callers[:runtime.Callers(0, callers[:])], func(pc uintptr) bool {
		return slices.Contains(mutexHolders, runtime.FuncForPC(pc-1).Entry())
	})
}

var mutexHolders = []uintptr{
	reflect.ValueOf(pebble.Open).Pointer(), reflect.ValueOf((*pebble.DB).Close).Pointer(), reflect.ValueOf((*datadir.Dir).Update).Pointer(),
}

// serve is `sluice serve`.
func (p *process) serve() {
	n, err := node.Start(p.config)
	if err != nil {
		p.exit(err)
		return
	}
	p.node.Store(n)
	select {
	case <-p.life.Done():
	case <-n.Done():
		if p.leaving.Load() {
			return
		}
		if err = n.Err(); err == nil {
			err = n.Close()
		}
		p.exit(err)
	}
	n.Kill()
}

// exit does what the program and its service manager would, for each cause that a fault may give.
func (p *process) exit(cause error) {
	m, damage, pause := p.machine, "", respawnPause
	var event string
	switch {
	case errors.Is(cause, datadir.ErrDamaged) && p.config.Cluster.Damage == "":
		event, damage, pause = "restarts for damage", cause.Error(), 0
	case errors.Is(cause, cluster.ErrRestart):
		event, pause = "restarts to be rebuilt", 0
	case errors.Is(cause, syscall.ENOSPC):
		event = "exits for a full disk"
	case errors.Is(cause, cluster.ErrRemoved) && m.world.scars.has(m, leaving):
		event = "exits on removal"
	}
	release, killed := m.exit(p, damage)
	if !killed {
		return
	}
	if m.world.logger.Info("exit", "name", m.name, "cause", cause); event == "" {
		m.world.Notice(stopped, "%s, at %v: %v", m.name, time.Now(), cause)
	} else {
		m.world.count(event, 1)
	}
	time.AfterFunc(pause, release)
}

// halt is an exit, which never returns. But to wait for ever with a mutex would stop the clock. Apply, and
// Pebble as it writes, hold one and have deferred its unlocking. Other callers hold none.
func (p *process) halt(cause error) {
	p.exit(cause)
	if errors.Is(cause, syscall.ENOSPC) || calledFrom("fsm.(*Machine).Apply") {
		runtime.Goexit()
	}
	select {}
}

func calledFrom(function string) bool { return bytes.Contains(debug.Stack(), []byte(function)) }

func (p *process) applied(effects *fsm.Effects) {
	w := p.machine.world
	if w.entries.Add(1); effects.Work.Overran() {
		w.Notice(overran, "%s, at %v: %+v", p.machine.name, time.Now(), effects.Work)
	}
}

// nodeLog leaves out what a dead process says, and reads what a live one does.
type nodeLog struct {
	slog.Handler
	process *process
}

func (l nodeLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return nodeLog{l.Handler.WithAttrs(attrs), l.process}
}

func (l nodeLog) Handle(ctx context.Context, r slog.Record) error {
	if l.process.dead() {
		return nil
	}
	m, w := l.process.machine, l.process.machine.world
	switch says := func(text string) bool { return strings.Contains(r.Message, text) }; {
	case says("has diverged"):
		w.Notice(diverged, "%s, at %v: %v", m.name, r.Time, details(&r))
	case says("setting this node's files aside") && !w.scars.has(m, damaged):
		w.Notice(misjudged, "%s, at %v: %v", m.name, r.Time, details(&r))
	case says("catching up from a snapshot"):
		w.count("snapshots installed", 1)
	}
	return l.Handler.Handle(ctx, r)
}

func details(r *slog.Record) []slog.Attr { return slices.Collect(r.Attrs) }

// snaredNetwork has each read of a connection pass the snares.
type snaredNetwork struct {
	network.Network
	process *process
}

func (n snaredNetwork) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return n.process.snared(n.Network.DialContext(ctx, network, address))
}

func (n snaredNetwork) Listen(address netip.AddrPort) (net.Listener, error) {
	l, err := n.Network.Listen(address)
	return snaredListener{l, n.process}, err
}

type snaredListener struct {
	net.Listener
	process *process
}

func (l snaredListener) Accept() (net.Conn, error) { return l.process.snared(l.Listener.Accept()) }

type snaredConn struct {
	network.Conn
	process *process
}

func (p *process) snared(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return snaredConn{conn.(network.Conn), p}, nil
}

func (c snaredConn) Read(b []byte) (int, error) {
	defer c.process.pass(received)
	return c.Conn.Read(b)
}
