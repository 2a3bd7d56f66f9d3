package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/queue"
)

// branch has a few Xids, so that commands meet.
func (w *world) branch() fsm.Branch {
	return fsm.Branch{Xid: w.xid(), Work: pick(w, "w", "w", "w", "other"), Link: pick(w, "l", "l", "l", "other")}
}

func (w *world) xid() fsm.Xid { return fsm.Xid(value(w, among(fmt.Sprint(w.IntN(8))), longestKey)) }

func (w *world) enlist(uint64) fsm.Command {
	return &fsm.Enlist{Branch: w.branch(), User: w.user(), Effort: fsm.Effort(w.IntN(int(fsm.Failing) + 1))}
}

func (w *world) prepare(owner uint64) fsm.Command {
	p := w.publish(owner).(*fsm.Publish)
	p.Branch, p.Prepare = w.branch(), !w.oneIn(5)
	if id := w.consumer(owner); w.oneIn(2) {
		for _, tag := range w.takeTags(id) {
			p.Acks = append(p.Acks, fsm.Ack{Consumer: id, Tag: tag})
		}
	}
	return p
}

func (w *world) complete(uint64) fsm.Command {
	c := &fsm.Complete{
		Xid: w.xid(), Decision: fsm.Decision(w.IntN(int(fsm.Forget) + 1)), User: w.user(), Admin: w.oneIn(2), ByHand: w.oneIn(4), Link: pick(w, "", "l"),
	}
	if all := w.view().InDoubt(); len(all) > 0 && !w.oneIn(4) {
		c.Xid = pick(w, all...).Xid
	}
	return c
}

// decideAll shows that nothing can refuse the end of a prepared branch.
func (w *world) decideAll(owner uint64) {
	for _, b := range w.view().InDoubt() {
		for _, decision := range among(pick(w, fsm.Commit, fsm.Rollback), fsm.Forget) {
			w.must(endsInTime(func() bool {
				a := w.run(owner, &fsm.Complete{Xid: b.Xid, Decision: decision, User: b.User}).Answers
				at := slices.IndexFunc(a, func(a fsm.Answer) bool { return a.To.Owner == owner })
				if a[at].Refusal != nil {
					w.Fatalf("branch %.20s cannot be decided: %v", b.Xid, a[at].Refusal)
				}
				return !a[at].Blocked
			}))
		}
	}
}

// coordinated is a replica that is rebuilt from a checkpoint after every entry.
type coordinated struct {
	*replica
	t          *testing.T
	deliveries []fsm.Delivery
}

func newCoordinated(t *testing.T, policy string) *coordinated {
	t.Parallel()
	c := &coordinated{replica: newReplica(t), t: t}
	t.Cleanup(func() { c.close() })
	c.do(&fsm.RaiseLevel{Level: codec.Latest})
	c.do(setPolicy(t, policy))
	return c
}

func (c *coordinated) after(d time.Duration, ended []uint64, commands ...fsm.Command) []fsm.Answer {
	effects := c.apply(c.now()+int64(d), ended, batch(1, 0, commands...))
	answers := slices.Clone(effects.Answers)
	c.deliveries = append(c.deliveries, effects.Deliveries...)
	testkit.Must(c.t, withinBudget(c.View().Level(), effects))
	c.restore()
	testkit.Must(c.t, metersAreTrue(c.replica))
	return answers
}

func (c *coordinated) answer(want refusal.Code, command fsm.Command) fsm.Answer {
	c.t.Helper()
	a := c.after(0, nil, command)[0]
	if refusal.CodeOf(a.Refusal.OrNil()) != want {
		c.t.Fatalf("a %T got %v, want %q", command, a.Refusal, want)
	}
	return a
}

func (c *coordinated) do(command fsm.Command) fsm.Answer {
	c.t.Helper()
	return c.answer("", command)
}

func (c *coordinated) holds(name destination.Name, want string) {
	c.t.Helper()
	var got []string
	for _, held := range c.walk(name) {
		got = append(got, fmt.Sprintf("%s:%.8s", held.State, c.read(held).Body))
	}
	if strings.Join(got, " ") != want {
		c.t.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func sending(messages ...fsm.Message) *fsm.Publish { return &fsm.Publish{Messages: messages} }

func preparing(xid fsm.Xid, messages ...fsm.Message) *fsm.Publish {
	return &fsm.Publish{Branch: fsm.Branch{Xid: xid, Work: "work", Link: "link"}, Prepare: true, Messages: messages}
}

func TestAPreparedBranchHoldsItsRoomAndItsCommitIsNeverRefused(t *testing.T) {
	large := message.Message{To: "q", Key: "k", Body: make([]byte, 3000)}
	for name, each := range map[string]struct {
		policy string
		topic  bool
		code   refusal.Code
	}{
		"store":           {"usage: {store: 4KiB}", false, refusal.StoreFull},
		"queue":           {"queues: {q: {store_limit: 4KiB}}", false, refusal.QueueFull},
		"key":             {"queues: {q: {key_limit: 4KiB}}", false, refusal.QueueFull},
		"subscription":    {"queues: {q: {store_limit: 4KiB}}", true, refusal.QueueFull},
		"a route's queue": {`{queues: {end: {store_limit: 4KiB}}, routes: {r: {from: "queue://q", to: ["queue://end"], keep: true}}}`, false, refusal.QueueFull},
	} {
		t.Run(name, func(t *testing.T) {
			c, m, holder := newCoordinated(t, each.policy), large, destination.Name("q")
			if m.Topic = each.topic; m.Topic {
				holder = "d@q"
				c.do(&fsm.Subscribe{Consumer: 1, Queue: holder, Kind: queue.Durable})
			}
			c.do(preparing("dropped", logged(m)))
			c.answer(each.code, sending(logged(m)))
			c.do(&fsm.Complete{Xid: "dropped", Decision: fsm.Rollback})

			c.do(preparing("kept", logged(m)))
			if !c.do(preparing("kept", logged(m))).Duplicate {
				t.Fatal("a replay was prepared again")
			}
			c.do(setPolicy(t, `{usage: {store: 1KiB}, queues: {q: {store_limit: 1KiB}}}`))
			c.do(&fsm.ReportDisk{Node: "n", Low: true})
			c.do(&fsm.Complete{Xid: "kept"})
			if got := c.queue(holder).Stats().Ready; got != 1 {
				t.Fatalf("%s has %d messages, want 1", holder, got)
			}
		})
	}
}

func TestABranchGoesByTheRoutesUnderWhichItWasPrepared(t *testing.T) {
	c := newCoordinated(t, `routes: {r: {from: "queue://in", to: ["queue://old"]}}`)
	c.do(preparing("x", newMessage("in", "routed"), newMessage("plain", "direct")))
	c.do(setPolicy(t, `routes: {r: {from: "queue://in", to: ["queue://new"]}, s: {from: "queue://plain", to: ["queue://new"]}}`))
	c.do(&fsm.Complete{Xid: "x"})
	c.holds("old", "ready:routed")
	c.holds("plain", "ready:direct")
}

// escrowed has a branch prepared that acks the first of two messages of an ordered queue.
func escrowed(t *testing.T) *coordinated {
	c := newCoordinated(t, `{queues: {q: {ordered: true, delivery_quota: [seats]}}, quotas: {seats: {algorithm: concurrency, limit: 1}}}`)
	c.do(sending(newMessage("q", "a"), newMessage("q", "b")))
	c.do(&fsm.Subscribe{Consumer: 1, Queue: "q", Credit: credit(5)})
	p := preparing("x")
	p.Acks = []fsm.Ack{{Consumer: c.deliveries[0].Consumer, Tag: c.deliveries[0].Tag}}
	c.do(p)
	return c
}

func TestMessagesInEscrowGoToNobodyAndHoldTheirKey(t *testing.T) {
	for decision, next := range map[fsm.Decision]string{fsm.Commit: "unacked:b", fsm.Rollback: "ready:b unacked:a"} {
		t.Run(next, func(t *testing.T) {
			c := escrowed(t)
			c.after(24*time.Hour, []uint64{1})
			c.do(&fsm.Subscribe{Consumer: 2, Queue: "q", Credit: credit(5)})
			c.holds("q", "ready:b unacked:a")
			if len(c.deliveries) != 1 {
				t.Fatalf("%d deliveries, want only the first", len(c.deliveries))
			}
			c.do(&fsm.Acquire{Quotas: []string{"seats"}, N: 1, Detached: true})
			c.do(setPolicy(t, `queues: {q: {ordered: true}}`))
			c.do(&fsm.Complete{Xid: "x", Decision: decision, Link: "link"})
			if c.holds("q", next); len(c.deliveries) != 2 {
				t.Fatalf("%d deliveries, want 2", len(c.deliveries))
			}
		})
	}
}

func TestARollbackOnItsOwnLinkLeavesAMessageWithItsConsumer(t *testing.T) {
	c := escrowed(t)
	if a := c.do(&fsm.Complete{Xid: "x", Decision: fsm.Rollback, Link: "link"}); a.Held != 1 || len(c.deliveries) != 1 {
		t.Fatalf("%d went back to the consumer, and there were %d deliveries", a.Held, len(c.deliveries))
	}
	c.do(&fsm.Settle{Consumer: 1, Tags: []uint64{c.deliveries[0].Tag}, Credit: credit(5)})
	c.holds("q", "unacked:b")
}

func TestAnEscrowOutlastsAPurgeAndGoesWithItsQueue(t *testing.T) {
	for action, want := range map[fsm.Action]string{fsm.Purge: "ready:a ready:c", fsm.Delete: "ready:c"} {
		t.Run(want, func(t *testing.T) {
			c := escrowed(t)
			c.do(&fsm.Detach{Consumer: 1})
			c.do(&fsm.Manage{Queue: "q", Action: action})
			c.do(sending(newMessage("q", "c")))
			c.do(&fsm.Complete{Xid: "x", Decision: fsm.Rollback})
			c.holds("q", want)
		})
	}
}

func TestATimeToLiveRunsAndDedupIDsCountWhileInDoubt(t *testing.T) {
	c := newCoordinated(t, `queues: {q: {dedup_window: 24h}}`)
	brief, once := newMessage("q", "brief"), newMessage("q", "once")
	brief.TTL, once.DedupID = time.Minute, "id"
	c.do(preparing("x", brief, once))
	c.after(time.Hour, nil, sending(once))
	c.do(&fsm.Complete{Xid: "x"})
	c.after(time.Millisecond, nil)
	c.holds("q", "ready:once")
	c.holds("q.dead", "ready:brief")
}

func TestAReplayAfterLongDowntimeIsNotStoredAgain(t *testing.T) {
	c := newCoordinated(t, "{}")
	c.do(preparing("y", newMessage("r", "a")))
	c.do(&fsm.Complete{Xid: "y"})
	c.after(24*time.Hour, nil)
	c.after(time.Minute, nil, preparing("y", newMessage("r", "a")), &fsm.Complete{Xid: "y"})
	c.holds("r", "ready:a")
}

func TestOnlyItsUserOrAnAdminDecidesABranch(t *testing.T) {
	c, p := newCoordinated(t, "{}"), preparing("x", newMessage("q", "a"))
	p.User = "ann"
	c.do(p)
	c.answer(refusal.PermissionDenied, &fsm.Complete{Xid: "x", User: "bob", Decision: fsm.Rollback})
	c.answer(refusal.InUse, &fsm.Enlist{Branch: p.Branch, User: "bob", Effort: fsm.Failing})
	c.do(&fsm.Complete{Xid: "x", User: "root", Admin: true})
	c.holds("q", "ready:a")
}

func TestAnEntryCommitsOnlySoMuchAndMemoryHoldsNoBodies(t *testing.T) {
	c := newCoordinated(t, "{}")
	var commits []fsm.Command
	for i := range 4 {
		xid := fsm.Xid(fmt.Sprint(i))
		c.do(preparing(xid, slices.Repeat(among(newMessage("q", strings.Repeat("x", 1000))), 3000)...))
		commits = append(commits, &fsm.Complete{Xid: xid})
	}
	if stored := takeStock(c.replica)[store.PreparedBranches].bytes; stored > 1<<10 {
		t.Errorf("the records that stay in memory take %d bytes", stored)
	}
	var blocked []bool
	for _, a := range c.after(0, nil, commits...) {
		blocked = append(blocked, a.Blocked)
	}
	if !slices.Equal(blocked, among(false, false, true, true)) {
		t.Fatalf("sent back: %v", blocked)
	}
	if c.after(0, nil, commits...); c.queue("q").Ready() != 12_000 {
		t.Fatalf("%d are stored, want 12,000", c.queue("q").Ready())
	}
}
