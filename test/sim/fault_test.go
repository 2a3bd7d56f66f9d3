//go:build faults

package sim

import (
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
)

// A fault strikes, lasts and is mended, while others do the same.
type fault struct {
	name string
	// weight is its share of the draws. Those that cost a node's start have less.
	weight int
	strike func(*strike)
}

var allFaults = []fault{
	{"partition", 16, partition},
	{"mute", 16, mute},
	{"deafen", 16, deafen},
	{"cut one link", 20, cutOneLink},
	{"delay links", 32, delayLinks},
	{"cut off a client", 12, cutOffClient},
	{"reset a client", 12, resetClient},

	{"step a clock", 16, stepClock},
	{"pause a goroutine", 48, pauseGoroutine},
	{"pause appends", 4, pauseAppends},
	{"depose a leader while appends pause", 1, temptFork},

	{"kill", 4, kill},
	{"cut the power", 8, cutPower},
	{"cut all power", 1, cutAllPower},
	{"restart", 2, restart},

	{"hang a disk", 24, hangDisk},
	{"slow a disk", 16, slowDisk},
	{"fill a disk", 4, fillDisk},
	{"flip a bit", 5, flipBit},
	{"damage a file at rest", 2, damageAtRest},
	{"damage a log behind a laggard", 1, damageBehindLaggard},

	{"transfer leadership", 8, transfer},
	{"add a node", 1, add},
	{"remove a node", 6, remove},
	{"replace a node", 1, replace},
}

var cut = memnet.Fault{Cut: true}

// endure counts a fault that is in force, and mends it when its time is up.
func (s *strike) endure(mend func()) {
	s.struck()
	time.Sleep(s.lasts)
	mend()
}

// others lists the members but the victim, shuffled.
func (s *strike) others() []*machine {
	others := s.members(s.victim)
	s.dice.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	return others
}

// hinder leaves alone a victim that is down, which would not notice.
func (s *strike) hinder(how func(from, to []netip.Addr, fault memnet.Fault) func(), from, to []*machine, fault memnet.Fault) {
	if s.victim.running() != nil {
		s.endure(how(addrs(from...), addrs(to...), fault))
	}
}

// partition splits the cluster anywhere, also into halves.
func partition(s *strike) {
	others := s.others()
	split := s.dice.IntN(len(others))
	s.hinder(s.links.hinderBoth, others[split:], append([]*machine{s.victim}, others[:split]...), cut)
}

func mute(s *strike)       { s.hinder(s.links.hinder, []*machine{s.victim}, s.others(), cut) }
func deafen(s *strike)     { s.hinder(s.links.hinder, s.others(), []*machine{s.victim}, cut) }
func cutOneLink(s *strike) { s.hinder(s.links.hinderBoth, []*machine{s.victim}, s.others()[:1], cut) }

func delayLinks(s *strike) {
	others := s.others()
	delay := memnet.Fault{Delay: time.Millisecond + upTo(s.dice, 100*time.Millisecond)}
	s.hinder(s.links.hinderBoth, []*machine{s.victim}, others[s.dice.IntN(len(others)):], delay)
}

// cutOffClient lets a client hear nothing, so that what it sends takes effect and is sent again.
func cutOffClient(s *strike) {
	s.endure(s.links.hinder(addrs(s.members()...), []netip.Addr{clientAddr(s.dice.IntN(crew))}, cut))
}

func resetClient(s *strike) {
	s.host(clientAddr(s.dice.IntN(crew))).Crash()
	s.struck()
}

// stepClock leaves the clock wrong.
func stepClock(s *strike) {
	most := pick(s.dice, []time.Duration{time.Second, time.Hour, 48 * time.Hour})
	if step := int64(upTo(s.dice, 2*most) - most); s.victim.clockStep.Swap(step) != step {
		s.struck()
	}
}

// ambush calls spring on one of the next few goroutines that pass any of some points, and reports whether
// one did in time. It returns as soon as spring has.
func (s *strike) ambush(spring func(), points ...point) bool {
	var countdown atomic.Int64
	countdown.Store(1 + s.dice.Int64N(1<<s.dice.IntN(6)))
	sprung := make(chan struct{})
	defer s.victim.lay(func(at point) {
		if slices.Contains(points, at) && countdown.Add(-1) == 0 {
			defer close(sprung)
			spring()
		}
	})()
	select {
	case <-sprung:
	case <-time.After(briefFault):
		if countdown.Swap(0) > 0 {
			return false
		}
		<-sprung
	}
	return true
}

func pauseGoroutine(s *strike) {
	s.ambush(func() { s.endure(func() {}) }, received, diskWrite, diskSync)
}

func pauseAppends(s *strike) { s.pauseAppendsFor(s.lasts) }

// pauseAppendsFor has leaders pause between reading their last index and their commit index.
func (s *strike) pauseAppendsFor(lasts time.Duration) {
	plan, before := s.plan, faults.PausedAppends()
	plan.PauseAppends = map[string]time.Duration{}
	for _, m := range s.machines {
		plan.PauseAppends[m.name] = 50 * time.Millisecond
	}
	faults.Set(plan)
	time.Sleep(lasts)
	if faults.Set(s.plan); faults.PausedAppends() > before {
		s.struck()
	}
}

// temptFork leaves a deposed leader with entries of its own where the next has others. Leadership is moved
// first, as the leader's place among the members decides whose append is the one to pause.
func temptFork(s *strike) {
	s.chores.Go(func() { _ = s.handOver() }) // whoever leads will do
	time.Sleep(briefFault / 3)
	if leader := s.leader(); leader != nil {
		defer s.links.hinderBoth(addrs(leader), addrs(s.members(leader)...), cut)()
		s.pauseAppendsFor(longFault + briefFault)
	}
}

// crash ends the machines' processes at one moment, if it can in the middle of the victim's disk work.
func (s *strike) crash(machines ...*machine) (release func()) {
	var releases []func()
	now := func() {
		for _, m := range machines {
			release, killed := m.crash()
			if releases = append(releases, release); killed {
				s.struck()
			}
		}
	}
	if !s.ambush(now, diskWrite, diskSync, diskInstant) {
		now()
	}
	return func() {
		for _, release := range releases {
			release()
		}
	}
}

// kill leaves the unsynced writes with the kernel, for a later power cut to take.
func kill(s *strike) {
	defer s.crash(s.victim)()
	time.Sleep(s.lasts)
}

// cutPower leaves the others to guess, as no port refuses them until the machine is back.
func cutPower(s *strike) {
	defer s.crash(s.victim)()
	s.victim.cutPower(s.dice)
	defer s.links.hinderBoth(addrs(s.victim), addrs(s.others()...), cut)()
	time.Sleep(s.lasts)
}

func cutAllPower(s *strike) {
	members := s.members()
	defer s.crash(members...)()
	for _, m := range members {
		m.cutPower(s.dice)
	}
	time.Sleep(s.lasts)
}

// restart is SIGTERM.
func restart(s *strike) {
	p := s.victim.running()
	if p == nil || p.node.Load() == nil || p.leaving.Swap(true) {
		return
	}
	s.struck()
	if err := p.node.Load().Close(); err != nil {
		p.exit(err)
	}
	release, _ := s.victim.exit(p, "")
	release()
}

func hangDisk(s *strike) {
	over := make(chan struct{})
	defer close(over)
	defer s.victim.lay(func(at point) {
		if at == diskWrite || at == diskSync {
			s.struck()
			<-over
		}
	})()
	time.Sleep(s.lasts)
}

func slowDisk(s *strike) {
	defer s.victim.lay(func(at point) {
		if at == diskSync {
			s.struck()
			time.Sleep(upTo(s.dice, 100*time.Millisecond))
		}
	})()
	time.Sleep(s.lasts)
}

// fillDisk leaves no room, a little, or enough to go on with but less than the reserve.
func fillDisk(s *strike) {
	s.victim.withDisk(func(d *memdisk.Disk) { d.Fill(pick(s.dice, []int64{0, 2 << 10, 1 << 20})) })
	defer s.victim.withDisk((*memdisk.Disk).MakeRoom)
	defer s.victim.lay(func(at point) {
		if at == diskWrite {
			s.struck()
		}
	})()
	time.Sleep(briefFault + s.lasts)
}

// mayDamage moves the fault to the machine that can be damaged, if any can.
func (s *strike) mayDamage() bool {
	m := s.scars.damage(s.victim)
	if m != nil {
		s.victim = m
	}
	return m != nil
}

func inUse(files []string) []string {
	return slices.DeleteFunc(files, func(name string) bool { return strings.Contains(name, datadir.SetAside) })
}

// harm spoils one of the victim's files, or with a nil harm deletes it.
func (s *strike) harm(choose func(files []string) []string, harm func([]byte) []byte) {
	var name string
	s.victim.withDisk(func(d *memdisk.Disk) {
		files := choose(d.Files())
		if len(files) == 0 {
			return
		}
		if name = pick(s.dice, files); harm == nil && d.Lose(name) || harm != nil && d.Spoil(name, harm) {
			s.struck()
		}
	})
	s.logger.Info("harm", "name", s.victim.name, "file", name, "deleted", harm == nil)
}

func (s *strike) flip(data []byte) []byte {
	data[s.dice.IntN(len(data))] ^= 1 << s.dice.IntN(8)
	return data
}

// anyHarm is a flipped bit, a sector that was never written, a file cut short, or a lost name.
func (s *strike) anyHarm() func([]byte) []byte {
	return pick(s.dice, []func([]byte) []byte{
		s.flip,
		func(data []byte) []byte {
			at := s.dice.IntN(len(data)) / memdisk.SectorBytes * memdisk.SectorBytes
			clear(data[at:min(at+memdisk.SectorBytes, len(data))])
			return data
		},
		func(data []byte) []byte { return data[:s.dice.IntN(len(data))] },
		nil,
	})
}

func flipBit(s *strike) {
	if s.mayDamage() {
		s.harm(inUse, s.flip)
	}
}

func damageAtRest(s *strike) {
	if s.mayDamage() {
		release, _ := s.victim.crash()
		defer release()
		s.harm(inUse, s.anyHarm())
	}
}

// damageBehindLaggard damages one of the bare majority that has the latest entries, and has it meet only
// those who lack them.
func damageBehindLaggard(s *strike) {
	if !s.mayDamage() {
		return
	}
	others := s.others()
	down := func(machines ...*machine) (releases map[*machine]func()) {
		releases = map[*machine]func(){}
		for _, m := range machines {
			releases[m], _ = m.crash()
		}
		return releases
	}
	early := down(others[:len(others)/2]...)
	time.Sleep(2 * briefFault)
	late := down(others[len(others)/2:]...)
	maps.Copy(early, down(s.victim))
	s.harm(func(files []string) []string {
		segments := slices.DeleteFunc(inUse(files), func(name string) bool { return path.Ext(name) != ".wal" })
		return segments[max(len(segments)-1, 0):]
	}, s.anyHarm())
	for _, release := range early {
		release()
	}
	time.Sleep(2 * longFault)
	for _, release := range late {
		release()
	}
}

// handOver asks the victim to lead or, if it does, to let another.
func (s *strike) handOver() error {
	path := "/v1/cluster/transfer-leader"
	if s.leader() != s.victim {
		path += "?to=" + s.victim.name
	}
	return s.call(s.victim, http.MethodPost, path, nil, nil)
}

func transfer(s *strike) {
	s.chores.Go(func() {
		if s.handOver() == nil {
			s.struck()
		}
	})
}

func add(s *strike) {
	for _, m := range s.machines {
		if m.enlist(0) {
			s.victim = m
			s.scars.join(m)
			s.struck()
			return
		}
	}
}

func remove(s *strike) {
	if len(s.members()) == fewestNodes || !s.victim.isMember() || !s.scars.leave(s.victim) {
		return
	}
	s.chores.Go(func() {
		if s.await(stuck, "removing "+s.victim.name, func() error {
			err := s.call(s.others()[0], http.MethodDelete, "/v1/cluster/nodes/"+s.victim.name, nil, nil)
			if errors.Is(err, client.ErrNotFound) { // an earlier try had effect
				return nil
			}
			return err
		}) {
			s.victim.retire()
			s.struck()
		}
	})
}

func replace(s *strike) {
	if s.mayDamage() {
		release, _ := s.victim.crash()
		s.victim.wipe()
		s.endure(release)
	}
}
