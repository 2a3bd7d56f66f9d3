//go:build activemq

package activemq

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/migrate"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
	"github.com/sluicemq/sluice/test/toolchain"
	"github.com/sluicemq/sluice/transport/openwire"
)

// move is an ActiveMQ and a cluster to move its messages to.
type move struct {
	*testing.T
	old     openwire.Remote
	cluster *proc.Cluster
}

// One migration reads a broker at a time, so the parts take turns. Each leaves the broker empty, but for the last.
func TestMigration(t *testing.T) {
	t.Parallel()
	broker := startActiveMQWith(t, "testdata/migrate.xml", toolchain.SmallJVM...)
	old, cluster := openwire.Remote{Address: broker.openwire, User: "old", Password: "old password"}, proc.Start(t, 3, "--max-message", "64KiB")
	for _, part := range []struct {
		name string
		run  func(move)
	}{
		{"keeps all that a client can see", move.everything},
		{"keeps the times of scheduled messages", move.scheduled},
		{"survives kills and a failover", move.killed},
		{"follows", move.following},
		{"reports what is in doubt", move.inDoubt},
		{"leaves what is refused", move.refused},
	} {
		t.Run(part.name, func(t *testing.T) { part.run(move{t, old, cluster}) })
	}
}

func (m move) inDoubt() {
	coordinate := func(step string) {
		output(m, java(m, "InDoubt", step, "tcp://"+m.old.Address, m.old.User, m.old.Password))
	}
	coordinate("prepare")
	testkit.Equal(m, "the prepared transactions", m.migrate(1)["prepared"].Left, 1)
	coordinate("commit")
	testkit.Equal(m, "the messages moved", m.migrate(0)["doubted"].Stored, 1)
}

func (m move) command(args ...string) proc.Command {
	c := m.cluster.Command(append([]string{"migrate", "--json", "--from", "tcp://" + m.old.Address, "--from-user", m.old.User}, args...)...)
	c.Env = append(c.Env, "ACTIVEMQ_PASSWORD="+m.old.Password)
	return c
}

func (m move) migrate(status int, args ...string) map[string]migrate.Counts {
	m.Helper()
	return m.counts(m.command(args...).Run(m), status)
}

// counts has the sources that had or have messages, by name.
func (m move) counts(result proc.Result, status int) map[string]migrate.Counts {
	m.Helper()
	var report migrate.Report
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Status != status {
		m.Fatalf("exit status %d, want %d\n%s%s", result.Status, status, result.Stdout, result.Stderr)
	}
	counts := map[string]migrate.Counts{}
	for _, s := range report.Sources {
		if s.Taken+s.Left > 0 {
			counts[s.Name] = *s
		}
	}
	return counts
}

func text(queue, body string, properties ...javaio.Entry) *jmsmodel.Message {
	return &jmsmodel.Message{
		Destination: jmsmodel.ParseDestination(queue, jmsmodel.Queue), Form: jmsmodel.Text, Body: []byte(body),
		Persistent: true, Priority: 4, Timestamp: time.Now().UnixMilli(), Properties: properties,
	}
}

func (m move) send(messages ...*jmsmodel.Message) {
	m.Helper()
	c, err := m.old.Dial(m.Context(), "")
	testkit.Must(m, err)
	defer c.Close()
	testkit.Must(m, c.Send(m.Context(), messages...))
}

// number sends messages whose bodies count up.
func (m move) number(queue string, from, to int) {
	var messages []*jmsmodel.Message
	for i := from; i < to; i++ {
		messages = append(messages, text(queue, strconv.Itoa(i)))
	}
	m.send(messages...)
}

func (m move) peek(queue string) (all []client.PeekedMessage) {
	m.Helper()
	c, err := client.Dial(m.Context(), m.cluster.Servers())
	testkit.Must(m, err)
	defer c.Close()
	for message, err := range c.Peek(m.Context(), queue, client.Filter{}) {
		testkit.Must(m, err)
		all = append(all, message)
	}
	return all
}

func (m move) bodies(queue string) (bodies []string) {
	m.Helper()
	for _, message := range m.peek(queue) {
		bodies = append(bodies, message.Body)
	}
	return bodies
}

func (m move) wantNumbers(queue string, count int) {
	m.Helper()
	bodies := m.bodies(queue)
	for i, body := range bodies {
		if body != strconv.Itoa(i) {
			m.Fatalf("message %d of %d in %s is %q", i, len(bodies), queue, body)
		}
	}
	testkit.Equal(m, "the messages in "+queue, len(bodies), count)
}

func (m move) apply(policy string) {
	c := m.cluster.Command("apply", "-", "--force")
	c.Stdin = strings.NewReader(policy)
	c.Output(m)
}

func (m move) everything() {
	m.apply(`routes: {copy: {from: "queue://all.in", to: ["queue://all.copy"], keep: true}}`)
	want := output(m, java(m, "Migrated", "fill", "tcp://"+m.old.Address))

	wrong := m.command()
	wrong.Env = append(wrong.Env, "ACTIVEMQ_PASSWORD=wrong")
	if result := wrong.Run(m); result.Status != 1 || !strings.Contains(result.Stderr, "password is invalid") {
		m.Errorf("a wrong password: %+v", result)
	}
	named := []string{"--durable", "all:app:dear", "--wildcard-queue", "Consumer.w.VirtualTopic.all.>"}
	found := m.migrate(0, append(named, "--dry-run")...)
	testkit.Equal(m, "the queues after a dry run", strings.TrimSpace(m.cluster.Sluice("queue", "list", "--json")), "[]")
	moved := m.migrate(0, named...)
	for name, count := range map[string]int64{
		"all.kinds": 10, "all.in": 1, "all.copy": 1, "all.to do@eu": 1, "ActiveMQ.DLQ": 1, "all:app:dear": 2,
		"Consumer.a.VirtualTopic.all.news": 1, "Consumer.w.VirtualTopic.all.>": 1,
	} {
		if c := moved[name]; found[name].Left != count || c.Taken != count || c.Stored != count || c.Holds != count || c.Left != 0 {
			m.Errorf("%s has %d messages; the dry run found %d, and the migration says %+v", name, count, found[name].Left, c)
		}
	}
	if dead := m.peek("ActiveMQ.DLQ")[0]; !dead.Dead || dead.Origin != "all.poisoned" || !strings.Contains(dead.Reason, "redelivery") {
		m.Errorf("the dead letter is %+v", dead)
	}
	testkit.Equal(m, "the sources that a second run finds", len(m.migrate(0, named...)), 0)
	testkit.Equal(m, "the backlog that was not named", m.migrate(0, "--only-durables", "--durable", "all:*")["all:app:unnamed"].Taken, 4)

	// The subscription has its selector before its client has come.
	m.cluster.Sluice("publish", "--topic", "all.prices", "has no price")
	testkit.Equal(m, "the subscription's messages", len(m.peek("all%3Aapp.dear@all.prices")), 2)

	got := output(m, java(m, "Migrated", "read", listenersOf(m.cluster.Nodes[0]).url()))
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
		m.Errorf("ActiveMQ (-) and Sluice (+) differ:\n%s", diff)
	}
}

func millis(name string, d time.Duration) javaio.Entry {
	return javaio.Entry{Name: "AMQ_SCHEDULED_" + name, Value: javaio.Value{Type: javaio.Long, Bits: d.Milliseconds()}}
}

func repeats(n int64) javaio.Entry {
	return javaio.Entry{Name: "AMQ_SCHEDULED_REPEAT", Value: javaio.Value{Type: javaio.Integer, Bits: n}}
}

// jobs lists the next times of the cluster's scheduled messages, by their bodies.
func (m move) jobs() map[string]time.Time {
	due := map[string]time.Time{}
	for _, message := range m.peek("$scheduled") {
		due[message.Body] = message.Due
	}
	return due
}

func (m move) scheduled() {
	const period = 2 * time.Second
	sent := time.Now()
	skewed := text("later", "skewed", millis("DELAY", 2*time.Hour))
	skewed.Timestamp -= time.Hour.Milliseconds()
	m.send(text("later", "delayed", millis("DELAY", time.Hour)), skewed,
		text("later", "yearly", javaio.Entry{Name: "AMQ_SCHEDULED_CRON", Value: javaio.Text("30 4 15 6 *")}),
		text("soon", "repeated", millis("DELAY", time.Millisecond), millis("PERIOD", period), repeats(4)))
	took := time.Since(sent)
	time.Sleep(period / 2) // ActiveMQ sends the first

	// The migration dies after the cluster has the jobs, and ActiveMQ sends one of them again before it is back.
	m.killAt(&trap{toOld: true, springs: containing("REMOVE", 1)})
	time.Sleep(period)
	testkit.Equal(m, "the jobs", m.migrate(0)["ActiveMQ.Scheduler.Management"].Taken >= 3, true)
	testkit.Equal(m, "the sources that a third run finds", len(m.migrate(0)), 0)

	due := m.jobs()
	for body, delay := range map[string]time.Duration{"delayed": time.Hour, "skewed": 2 * time.Hour} {
		if off := due[body].Sub(sent.Add(delay)); off < -time.Second || off > took+2*time.Second {
			m.Errorf("the message %q is due at %v, which is %v off", body, due[body], off)
		}
	}
	if yearly := due["yearly"].Local(); yearly.Format("01-02 15:04") != "06-15 04:30" {
		m.Errorf("the cron job is due at %v", yearly)
	}
	testkit.Until(m, "the repeats end", func() bool { return !slices.Contains(m.bodies("$scheduled"), "repeated") })
	testkit.Equal(m, "the repeats", fmt.Sprint(m.bodies("soon")), fmt.Sprint(slices.Repeat([]string{"repeated"}, 5)))
}

// trap stands between a migration and one side, and springs on some piece of what passes.
type trap struct {
	// toOld chooses ActiveMQ's connection, and answers the direction.
	toOld, answers bool
	springs        func(piece []byte) bool
	// passed is how much of that piece gets through, in halves.
	passed int
	sprung chan struct{}
}

func containing(text string, times int) func([]byte) bool {
	return func(piece []byte) bool {
		times -= bytes.Count(piece, []byte(text))
		return times <= 0
	}
}

// killAt runs a migration, and kills it with -9 when the trap springs.
func (m move) killAt(tr *trap) {
	m.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(m, err)
	defer listener.Close()
	server, args := m.cluster.Leader().Addr(), []string{"--server", listener.Addr().String()}
	if tr.toOld {
		server, args = m.old.Address, []string{"--from", listener.Addr().String()}
	}
	tr.sprung = make(chan struct{})
	go tr.relay(listener, server)
	p := m.command(args...).Start(m)
	testkit.Until(m, "the trap springs", func() bool {
		select {
		case <-tr.sprung:
			return true
		default:
			if !p.Running() {
				m.Fatalf("the migration ended first:\n%s%s", p.Stdout(), p.Stderr())
			}
			return false
		}
	})
	p.Kill()
}

func (tr *trap) relay(listener net.Listener, server string) {
	var mu sync.Mutex
	armed := true
	pass := func(to, from net.Conn, watched bool) {
		defer to.Close()
		for piece := make([]byte, 1<<20); ; {
			n, err := from.Read(piece)
			mu.Lock()
			springs := watched && armed && tr.springs(piece[:n])
			armed = armed && !springs
			mu.Unlock()
			if springs {
				_, _ = to.Write(piece[:n*tr.passed/2]) // whatever becomes of it, nothing may be lost
				close(tr.sprung)
				_, _ = io.Copy(io.Discard, from) // until the process is dead
				return
			}
			if _, failed := to.Write(piece[:n]); err != nil || failed != nil {
				return
			}
		}
	}
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		if far, err := net.Dial("tcp", server); err != nil {
			near.Close()
		} else {
			go pass(far, near, !tr.answers)
			go pass(near, far, tr.answers)
		}
	}
}

func (m move) killed() {
	const count = 12_000 // more than a migration is sent at once
	m.number("bulk", 0, count)
	const acks = 20 << 10 // only a batch's acks are so large a write to ActiveMQ
	for _, tr := range []*trap{
		{springs: containing("Persistent", 700), passed: 1},                             // in the middle of a batch
		{springs: containing("Persistent", 500), passed: 2},                             // as the cluster gets one
		{answers: true, springs: containing(`{"queue":"bulk"}`, 3)},                     // once it has stored one
		{toOld: true, springs: func(p []byte) bool { return len(p) > acks }},            // before the first ack
		{toOld: true, springs: func(p []byte) bool { return len(p) > acks }, passed: 1}, // among the acks
		{toOld: true, springs: func(p []byte) bool { return len(p) > acks }, passed: 2}, // after them
		{toOld: true, answers: true, springs: containing("bulk", 2000), passed: 1},      // as ActiveMQ delivers
	} {
		m.killAt(tr)
	}

	leader := m.cluster.Leader()
	p := m.command("--server", leader.IP+","+m.cluster.Servers()).Start(m)
	testkit.Until(m, "the migration has begun", func() bool { return strings.Contains(p.Stderr(), "moved") })
	leader.Kill()
	defer m.cluster.Start()
	last := m.counts(p.Wait(), 0)["bulk"]
	if last.Taken == 0 || last.Taken == count || last.Holds != count {
		m.Errorf("the last run says %+v", last)
	}
	m.wantNumbers("bulk", count)
}

func (m move) following() {
	m.number("live", 0, 10)
	p := m.command("--follow").Start(m)
	for _, queue := range []string{"live", "fresh"} {
		testkit.Until(m, "the migration has begun", func() bool { return strings.Contains(p.Stderr(), "moved") })
		m.number(queue, map[string]int{"live": 10}[queue], 20)
	}
	if second := m.command().Run(m); second.Status != 1 || !strings.Contains(second.Stderr, "another migration") {
		m.Errorf("a second migration: %+v", second)
	}
	testkit.Until(m, "a new queue is found", func() bool { return strings.Contains(m.cluster.Sluice("queue", "list"), "fresh") })
	m.number("live", 20, 30)
	testkit.Equal(m, "the messages taken", m.counts(p.Terminate(), 0)["live"].Taken, 30)
	m.wantNumbers("live", 30)
	m.wantNumbers("fresh", 20)
}

func (m move) refused() {
	m.apply("queues: {tight: {store_limit: 4KiB}}")
	m.number("tight", 0, 100)
	grouped := func(group, body string) *jmsmodel.Message {
		message := text("mixed", body)
		message.Group = group
		return message
	}
	long := strings.Repeat("n", 300)
	m.send(grouped("a", "first"), grouped("a", strings.Repeat("x", 100<<10)), grouped("a", "behind"), grouped("b", "other"), text(long, "unnameable"))

	testkit.Equal(m, "the problems of a dry run", len(m.migrate(1, "--dry-run", "--queue", "mixed")["mixed"].Problems), 1)
	counts := m.migrate(1)
	tight := counts["tight"]
	for name, want := range map[string]struct {
		left int64
		why  string
	}{"tight": {100 - tight.Taken, "limit"}, "mixed": {2, "--max-message"}, long: {1, "255"}} {
		if c := counts[name]; c.Left != want.left || c.Left == 0 || !strings.Contains(fmt.Sprint(c.Problems), want.why) {
			m.Errorf("%.20s: got %+v, want %+v", name, c, want)
		}
	}
	testkit.Equal(m, "what was taken beside the large message", fmt.Sprint(m.bodies("mixed")), "[first other]")

	m.apply("queues: {tight: {store_limit: 1MiB}}")
	m.migrate(0, "--queue", "tight")
	m.wantNumbers("tight", 100)
}
