//go:build faults

package sim

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluicemq/sluice/internal/node"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
)

// machine is a host and a disk, on which one process after another runs a node.
type machine struct {
	world *world
	name  string
	addr  netip.Addr
	// clockStep is how far out its wall clock is.
	clockStep atomic.Int64
	// snares is replaced, never changed, so that every operation can read it without the lock.
	snares atomic.Pointer[[]*snare]

	mu     sync.Mutex
	member bool
	expect int
	disk   *memdisk.Disk
	// process is nil while the machine is down. It starts when nothing holds it down any more.
	process *process
	holds   int
	// damage is what a process that starts itself again tells the next.
	damage string
	boots  int
}

func (m *machine) String() string {
	n := m.node()
	if n == nil {
		return m.name + " is down"
	}
	return fmt.Sprintf("%s: %v", m.name, n.Ready())
}

func (m *machine) isMember() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.member
}

// running is nil while the machine is down.
func (m *machine) running() *process {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.process
}

// node is nil while the machine is down or starting.
func (m *machine) node() *node.Node {
	if p := m.running(); p != nil {
		return p.node.Load()
	}
	return nil
}

// enlist makes a spare machine a member, with an empty disk. expect is its --expect.
func (m *machine) enlist(expect int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.member {
		return false
	}
	m.member, m.expect, m.disk = true, expect, memdisk.New()
	m.boot()
	return true
}

// retire makes it a spare again.
func (m *machine) retire() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.member = false
	m.kill()
}

// crash ends the process, if there is one, and holds the machine down until release is called.
func (m *machine) crash() (release func(), killed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.damage = ""
	return m.hold(), m.kill()
}

// exit is crash for a process that ends of itself. It does nothing for one that is dead already.
func (m *machine) exit(p *process, damage string) (release func(), killed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != p {
		return func() {}, false
	}
	m.damage = damage
	return m.hold(), m.kill()
}

func (m *machine) hold() (release func()) {
	m.holds++
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.holds--
		m.boot()
	}
}

// kill takes the network first, so that nothing is acknowledged that the next disk lacks.
func (m *machine) kill() bool {
	p := m.process
	if p == nil {
		return false
	}
	p.host.Crash()
	p.bury()
	m.process, m.disk = nil, m.disk.Fork()
	return true
}

func (m *machine) boot() {
	if m.member && m.holds == 0 && m.process == nil {
		m.boots++
		m.process, m.damage = m.newProcess(), ""
		go m.process.serve()
	}
}

// withDisk keeps the disk from being forked while use runs, which must not wait.
func (m *machine) withDisk(use func(*memdisk.Disk)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	use(m.disk)
}

// wipe gives a machine that is down an empty disk.
func (m *machine) wipe() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.disk = memdisk.New()
}

// cutPower takes what a machine that is down had not synced.
func (m *machine) cutPower(dice *rand.Rand) {
	var loss memdisk.Loss
	m.world.scars.tear(m, func(mayTear bool) bool {
		m.withDisk(func(d *memdisk.Disk) { loss = d.CutPower(dice, mayTear) })
		return loss.Torn > 0
	})
	m.world.logger.Info("power cut", "name", m.name, "loss", loss)
	m.world.count("files that lost their last writes", loss.Lost)
	m.world.count("files that were torn", loss.Torn)
	m.world.count("changes to directories that were lost", loss.Names)
}

// point is a place at which a goroutine of a node can be caught.
type point int

const (
	diskWrite point = iota
	diskSync
	// diskInstant is other work of the disk, at which a snare must not wait: the caller may hold a mutex.
	diskInstant
	// received is just after a read from a connection.
	received
)

// A snare is called by each goroutine that passes a point.
type snare func(point)

func (m *machine) lay(s snare) (lift func()) {
	edit := func(change func([]*snare) []*snare) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.snares.Store(new(change(slices.Clone(m.laid()))))
	}
	edit(func(all []*snare) []*snare { return append(all, &s) })
	return func() {
		edit(func(all []*snare) []*snare {
			return slices.DeleteFunc(all, func(other *snare) bool { return other == &s })
		})
	}
}

func (m *machine) laid() []*snare {
	if all := m.snares.Load(); all != nil {
		return *all
	}
	return nil
}
