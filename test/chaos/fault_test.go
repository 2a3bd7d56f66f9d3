//go:build faults

package chaos

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// A fault strikes, lasts and is mended. It does not wait for the cluster to recover.
type fault struct {
	name   string
	strike func(r *rig, victim *proc.Node, lasts time.Duration)
	// calm faults wait for a settled cluster first, as an operator would.
	calm bool
}

var (
	killOne   = fault{name: "kill", strike: kill}
	killAll   = fault{name: "kill all", strike: killEveryNode}
	freezeOne = fault{name: "freeze", strike: freeze}
	splitOff  = fault{name: "partition", strike: partition}
	killSlow  = fault{name: "kill behind slow links", strike: killBehindSlowLinks}
	handOver  = fault{name: "transfer leadership", strike: transfer, calm: true}

	allFaults = []fault{
		killOne, killAll, freezeOne, splitOff, killSlow, handOver,
		{name: "restart", strike: restart},
		{name: "mute", strike: mute},
		{name: "deafen", strike: deafen},
		{name: "cut one link", strike: cutOneLink},
		{name: "slow links", strike: slowLinks},
		{name: "force resend", strike: forceResend, calm: true},
		{name: "full disk", strike: fillDisk, calm: true},
		{name: "step clock", strike: stepClock, calm: true},
		{name: "install snapshot", strike: leaveBehind, calm: true},
		{name: "add or remove", strike: resize, calm: true},
		{name: "replace", strike: replace, calm: true},
	}
)

const (
	// auditEvery is in faults. A snapshot or a replacement would hide a replica that differs.
	auditEvery = 25
	// longFault outlasts the silence after which a leader is replaced, and longestFault that
	// after which an incarnation ends.
	briefFault, longFault, longestFault = 300 * time.Millisecond, 1600 * time.Millisecond, 6 * time.Second

	installLine = "catching up from a snapshot"
)

// torment deals the faults like a shuffled pack, so that each strikes as often as another.
func (r *rig) torment(l *load, kinds []fault, count int) {
	r.t.Logf("%d faults from -seed %d", count, *seed)
	began, dealt := time.Now(), map[string]int{}
	var pack []int
	for i := 1; i <= count; i++ {
		if len(pack) == 0 {
			pack = r.random.Perm(len(kinds))
		}
		f := kinds[pack[0]]
		pack = pack[1:]
		dealt[f.name]++
		// One fault in four strikes a cluster that has yet to recover from the last.
		if recovers := r.random.IntN(4) > 0; f.calm {
			r.settle()
		} else if recovers {
			l.awaitConfirms()
		}
		r.expectAlive()
		victim, lasts := r.victim(), r.duration()
		r.t.Logf("%s %d: %s, %s, %v", time.Now().Format("15:04:05.000"), i, f.name, victim.Name, lasts)
		f.strike(r, victim, lasts)
		r.mend()
		if i%auditEvery == 0 {
			l.whilePaused(r.audit)
		}
	}
	r.settle()
	for _, name := range slices.Sorted(maps.Keys(dealt)) {
		r.t.Logf("%4d %s", dealt[name], name)
	}
	r.t.Logf("%v, %d terms, %d snapshots installed", time.Since(began).Round(time.Second), r.status().Term, r.logged(installLine))
}

// victim is the leader half of the time, or more.
func (r *rig) victim() *proc.Node {
	if n := r.oneOf(r.members); r.random.IntN(2) == 0 {
		return n
	}
	return r.cluster.Leader()
}

func (r *rig) oneOf(nodes []*proc.Node) *proc.Node {
	return nodes[r.random.Uint64()%uint64(len(nodes))]
}

func (r *rig) duration() time.Duration {
	jitter := time.Duration(r.random.Int64N(int64(briefFault))).Round(time.Millisecond)
	switch roll := r.random.IntN(40); {
	case roll == 0:
		return longestFault + jitter
	case roll < 16:
		return longFault + jitter
	}
	return jitter
}

func kill(r *rig, victim *proc.Node, lasts time.Duration) {
	victim.Kill()
	time.Sleep(lasts / 4)
	r.start(victim)
}

// killEveryNode freezes them first, so that they all stop at one moment.
func killEveryNode(r *rig, _ *proc.Node, _ time.Duration) {
	for _, n := range r.members {
		n.Freeze()
	}
	r.cluster.Kill()
	r.start(r.members...)
}

// killBehindSlowLinks leaves much in flight that is logged and not yet known to be.
func killBehindSlowLinks(r *rig, victim *proc.Node, _ time.Duration) {
	r.breakLinks(links(only(victim), r.others(victim), 30*time.Millisecond))
	time.Sleep(briefFault)
	kill(r, victim, 0)
}

// forceResend makes a follower send a new leader some batches that are already committed. A
// follower that is up to date nearly always sees them applied before it has dialled, so this
// one has ballast to fetch first, over a link that needs many round trips for it.
func forceResend(r *rig, _ *proc.Node, _ time.Duration) {
	leader := r.cluster.Leader()
	laggard := r.oneOf(r.others(leader))
	r.breakLinks(links(r.others(laggard), only(laggard), 100*time.Millisecond))
	r.logBallast(leader, 2<<20)
	time.Sleep(briefFault)
	kill(r, leader, 0)
	time.Sleep(longFault)
}

func restart(r *rig, victim *proc.Node, _ time.Duration) {
	// A signal that comes before the process has a handler for it ends it with status -1.
	if result := victim.Terminate(); result.Status > 0 {
		r.t.Errorf("%s ended with status %d on SIGTERM:\n%s", victim.Name, result.Status, result.Stderr)
	}
	r.start(victim)
}

func freeze(_ *rig, victim *proc.Node, lasts time.Duration) {
	victim.Freeze()
	time.Sleep(lasts)
	victim.Thaw()
}

// partition splits off the largest minority.
func partition(r *rig, victim *proc.Node, lasts time.Duration) {
	few := slices.Concat(r.others(victim)[:(len(r.members)-3)/2], []*proc.Node{victim})
	r.breakLinks(links(few, r.others(few...), 0), links(r.others(few...), few, 0))
	time.Sleep(lasts)
}

func mute(r *rig, victim *proc.Node, lasts time.Duration) {
	r.breakLinks(links(only(victim), r.others(victim), 0))
	time.Sleep(lasts)
}

func deafen(r *rig, victim *proc.Node, lasts time.Duration) {
	r.breakLinks(links(r.others(victim), only(victim), 0))
	time.Sleep(lasts)
}

func cutOneLink(r *rig, victim *proc.Node, lasts time.Duration) {
	other := only(r.oneOf(r.others(victim)))
	r.breakLinks(links(only(victim), other, 0), links(other, only(victim), 0))
	time.Sleep(lasts)
}

func slowLinks(r *rig, victim *proc.Node, lasts time.Duration) {
	delay := time.Duration(10+r.random.IntN(200)) * time.Millisecond
	r.breakLinks(links(only(victim), r.others(victim), delay), links(r.others(victim), only(victim), delay))
	time.Sleep(lasts)
}

func fillDisk(r *rig, victim *proc.Node, _ time.Duration) {
	r.inject(func(p *faults.Plan) { p.FullDisks = []string{victim.Name} })
	result := victim.Wait()
	if result.Status != 1 || !strings.Contains(result.Stderr, "no space left") || strings.Contains(result.Stderr, "damaged") {
		r.t.Errorf("%s ended with status %d on a full disk, and said:\n%s", victim.Name, result.Status, result.Stderr)
	}
	r.mend()
	r.start(victim)
}

// stepClock steps further than any delay, time to live or quota period of the load. The
// victim leads on that clock, whether it ran through the step or started after it.
func stepClock(r *rig, victim *proc.Node, _ time.Duration) {
	step := time.Duration(1-2*r.random.IntN(2)) * 48 * time.Hour
	r.inject(func(p *faults.Plan) { p.ClockSteps = map[string]time.Duration{victim.Name: step} })
	if r.random.IntN(2) == 0 {
		kill(r, victim, 0)
		r.settle()
	}
	// A non-voter is refused, and then merely serves on that clock.
	_ = call(r.t.Context(), victim, http.MethodPost, "/v1/cluster/transfer-leader?to="+victim.Name, nil, new(struct{}))
	time.Sleep(briefFault)
}

func transfer(r *rig, via *proc.Node, _ time.Duration) {
	testkit.Eventually(r.t, func() error {
		return call(r.t.Context(), via, http.MethodPost, "/v1/cluster/transfer-leader", nil, new(struct{}))
	})
}

// leaveBehind keeps a node down while the others log more than they keep.
func leaveBehind(r *rig, victim *proc.Node, _ time.Duration) {
	victim.Kill()
	r.outgrowLog(r.others(victim)[0], briefFault/3)
	r.start(victim)
}

// outgrowLog logs several times what a short log keeps, with a pause after each part.
func (r *rig) outgrowLog(via *proc.Node, pause time.Duration) {
	for range 4 {
		r.logBallast(via, 300<<10)
		time.Sleep(pause)
	}
}

// logBallast lengthens the log and stores nothing.
func (r *rig) logBallast(via *proc.Node, bytes int) {
	testkit.Eventually(r.t, func() error {
		return call(r.t.Context(), via, http.MethodPost, "/v1/topics/unheard/messages", make([]byte, bytes), new(struct{}))
	})
}

func resize(r *rig, victim *proc.Node, _ time.Duration) {
	if grows := r.random.IntN(3) == 0; len(r.members) == fewestNodes || grows && len(r.members) < mostNodes {
		spare := r.cluster.Nodes[slices.IndexFunc(r.cluster.Nodes, func(n *proc.Node) bool { return !n.Running() })]
		r.members = append(r.members, spare)
		r.start(spare)
		return
	}
	r.members = r.others(victim)
	testkit.Eventually(r.t, func() error {
		if !victim.Running() {
			return nil
		}
		err := call(r.t.Context(), r.members[0], http.MethodDelete, "/v1/cluster/nodes/"+victim.Name, nil, new(struct{}))
		return errors.Join(fmt.Errorf("%s still runs", victim.Name), err)
	})
	r.wipe(victim)
}

func replace(r *rig, victim *proc.Node, _ time.Duration) {
	victim.Kill()
	r.wipe(victim)
	r.start(victim)
}
