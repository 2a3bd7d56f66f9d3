package fsm_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/testkit"
)

const perEntry = 256

// cycle publishes and acks perEntry messages in each entry, as a busy cluster does.
type cycle struct {
	*replica
	body      string
	keys      int
	published int
	leased    []uint64
}

func newCycle(b *testing.B, size, keys int) *cycle {
	c := &cycle{replica: openReplica(b, vfs.Default, b.TempDir()), body: strings.Repeat("x", size), keys: keys}
	b.Cleanup(c.close)
	return c
}

func (c *cycle) step(window int) {
	commands := []fsm.Command{&fsm.Settle{Consumer: 1, Tags: c.leased, Credit: credit(window)}}
	for range perEntry {
		m := newMessage("jobs", c.body)
		m.Key = strconv.Itoa(c.published % c.keys)
		c.published++
		seq := uint64(c.published)
		commands = append(commands, &fsm.Publish{Stream: fsm.Stream{Producer: "p", Seq: seq, Seen: seq - 1}, Messages: []fsm.Message{m}})
	}
	effects := c.apply(epoch, nil, batch(1, 0, commands...))
	c.leased = nil
	for _, d := range effects.Deliveries {
		c.leased = append(c.leased, d.Tag)
	}
	if c.Store().Full() {
		testkit.Must(c.t, c.Store().WriteBack())
	}
}

func (c *cycle) measure(b *testing.B) {
	c.apply(epoch, nil, batch(1, 0, &fsm.Subscribe{Consumer: 1, Queue: "jobs"}))
	for b.Loop() {
		if c.step(perEntry); len(c.leased) != perEntry {
			b.Fatalf("%d messages were leased, not %d", len(c.leased), perEntry)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*perEntry), "ns/msg")
}

// BenchmarkPassThrough is a message's whole life when the consumer keeps up.
func BenchmarkPassThrough(b *testing.B) {
	for _, size := range []int{128, 1024} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) { newCycle(b, size, 1).measure(b) })
	}
}

// BenchmarkDispatch is the same with a standing backlog on disk, of two messages for each key
// or of all on one.
func BenchmarkDispatch(b *testing.B) {
	for _, shape := range []struct{ keys, backlog int }{{1, 200_000}, {1, 2_000_000}, {100_000, 200_000}, {1_000_000, 2_000_000}} {
		b.Run(fmt.Sprintf("keys=%d/backlog=%d", shape.keys, shape.backlog), func(b *testing.B) {
			c := newCycle(b, 128, shape.keys)
			for c.published < shape.backlog {
				c.step(0)
			}
			c.measure(b)
		})
	}
}
