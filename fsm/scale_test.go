//go:build unix

package fsm_test

import (
	"fmt"
	"math"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/queue"
)

// scale is a replica that is driven as a leader would, and a meter of the CPU that this takes.
type scale struct {
	*replica
	n     int
	clock int64
	// leased is the deliveries that have yet to be acked.
	leased []fsm.Delivery
	cpu    time.Duration
	ops    int
}

func scaleOn(t testing.TB, r *replica, n int) *scale {
	s := &scale{replica: r, n: n, clock: epoch}
	t.Cleanup(s.close)
	s.run(&fsm.RaiseLevel{Level: codec.Latest})
	return s
}

// atBothSizes reports the CPU of an operation among 1,000 and among 10,000 of something. It should grow
// by at most half. Prepare returns one round, which calls measure.
func atBothSizes(b *testing.B, unit string, prepare func(*scale) (round func())) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s := scaleOn(b, openReplica(b, vfs.Default, b.TempDir()), n)
			round := prepare(s)
			for b.Loop() {
				round()
			}
			if s.ops == 0 {
				b.Fatal("nothing was done")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(s.cpu)/float64(s.ops), "cpu-ns/"+unit)
		})
	}
}

// measure counts all the process's threads, so the collector's and Pebble's too.
func (s *scale) measure(work func() (ops int)) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		testkit.Must(s.t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := cpu()
	s.ops += work()
	s.cpu += cpu() - before
}

func (s *scale) enter(ended []uint64, commands ...fsm.Command) {
	effects := s.apply(s.clock, ended, batch(1, 0, commands...))
	for _, a := range effects.Answers {
		if a.Refusal != nil {
			s.t.Fatalf("a command was refused: %v", a.Refusal)
		}
	}
	if s.leased = append(s.leased, effects.Deliveries...); s.Store().Full() {
		testkit.Must(s.t, s.Store().WriteBack())
	}
}

// wait lets time pass, with an entry whenever something is due.
func (s *scale) wait(d time.Duration) {
	until := s.clock + int64(d)
	for due := s.NextDue(); due != 0 && due <= until; due = s.NextDue() {
		s.clock = max(s.clock, due)
		s.enter(nil)
	}
	s.clock = until
}

func (s *scale) run(commands ...fsm.Command) {
	s.enter(nil, commands...)
	s.wait(0)
}

func (s *scale) each(n int, command func(i int) fsm.Command) {
	var commands []fsm.Command
	for i := range n {
		if commands = append(commands, command(i)); len(commands) == perEntry || i == n-1 {
			s.run(commands...)
			commands = commands[:0]
		}
	}
}

// ack acks what is leased by now, and returns that.
func (s *scale) ack(window int) []fsm.Delivery {
	leased := s.leased
	s.leased = nil
	s.each(len(leased), func(i int) fsm.Command {
		return &fsm.Settle{Consumer: leased[i].Consumer.Number, Tags: []uint64{leased[i].Tag}, Credit: credit(window)}
	})
	return leased
}

// subscribe gives the consumer i+1 to each of n queues, which are named by a format of i.
func (s *scale) subscribe(format string, kind queue.Kind, window int) {
	s.each(s.n, func(i int) fsm.Command {
		return &fsm.Subscribe{Consumer: uint64(i + 1), Queue: named(format, i), Kind: kind, Credit: credit(window)}
	})
}

func named(format string, i int) destination.Name { return destination.Name(fmt.Sprintf(format, i)) }

func publishOne(m message.Message) fsm.Command {
	return &fsm.Publish{Messages: []fsm.Message{logged(m)}}
}

// BenchmarkScaleTopics publishes, delivers and acks a message on each of n topics, which have a subscription each.
func BenchmarkScaleTopics(b *testing.B) {
	atBothSizes(b, "message", func(s *scale) func() {
		s.subscribe("s@t.%d", queue.Durable, 1)
		next := 0
		return func() {
			s.measure(func() int {
				s.each(perEntry, func(int) fsm.Command {
					next++
					return publishOne(message.Message{To: named("t.%d", next%s.n), Topic: true})
				})
				return len(s.ack(1))
			})
		}
	})
}

// BenchmarkScaleFanOut publishes to a topic of n subscriptions, which each take the message and ack it.
func BenchmarkScaleFanOut(b *testing.B) {
	atBothSizes(b, "reference", func(s *scale) func() {
		s.subscribe("s%d@t", queue.Durable, 1)
		return func() {
			s.measure(func() int {
				s.run(publishOne(message.Message{To: "t", Topic: true}))
				return len(s.ack(1))
			})
		}
	})
}

// BenchmarkScaleLeaving has n subscribers of one topic leave.
func BenchmarkScaleLeaving(b *testing.B) {
	leave := func(how func(*scale)) func(*testing.B) {
		return func(b *testing.B) {
			atBothSizes(b, "subscriber", func(s *scale) func() {
				return func() {
					s.subscribe("s%d@t", queue.Subscriber, 1)
					s.measure(func() int { how(s); return s.n })
					for q := range s.View().Queues() {
						b.Fatalf("%s is still there", q.Name)
					}
				}
			})
		}
	}
	b.Run("singly", leave(func(s *scale) {
		s.each(s.n, func(i int) fsm.Command { return &fsm.Detach{Consumer: uint64(i + 1)} })
	}))
	b.Run("with-their-node", leave(func(s *scale) {
		s.enter([]uint64{1})
		s.wait(0)
	}))
}

// BenchmarkScaleQuota has n queues wait for one delivery quota, which admits a few at a time.
func BenchmarkScaleQuota(b *testing.B) {
	for _, c := range []struct{ name, quota string }{
		{"shared", "rate: 100/s, burst: 1"},
		{"per-key", "rate: 10/s, burst: 1, per: key"},
		{"concurrency", "algorithm: concurrency, limit: 10"},
	} {
		b.Run(c.name, func(b *testing.B) {
			atBothSizes(b, "delivery", func(s *scale) func() {
				const keys = 10
				refill := func(i int) fsm.Command {
					return publishOne(message.Message{To: named("q.%d", i), Key: fmt.Sprint(i % keys)})
				}
				s.run(setPolicy(b, `{queues: {"q.*": {delivery_quota: api}}, quotas: {api: {`+c.quota+`}}}`))
				s.subscribe("q.%d", queue.Plain, 1)
				s.each(s.n, refill)
				return func() {
					s.measure(func() int {
						s.wait(100 * time.Millisecond)
						acked := s.ack(1)
						s.each(len(acked), func(i int) fsm.Command { return refill(int(acked[i].Consumer.Number) - 1) })
						return len(acked)
					})
				}
			})
		})
	}
}

// BenchmarkScaleRelease has a consumer leave with n leases, all of one key.
func BenchmarkScaleRelease(b *testing.B) {
	atBothSizes(b, "lease", func(s *scale) func() {
		s.each(s.n, func(int) fsm.Command { return publishOne(message.Message{To: "q"}) })
		var consumer uint64
		return func() {
			consumer, s.leased = consumer+1, s.leased[:0]
			s.run(&fsm.Subscribe{Consumer: consumer, Queue: "q", Credit: credit(s.n)})
			s.measure(func() int {
				s.run(&fsm.Detach{Consumer: consumer, Seen: math.MaxUint64})
				return len(s.leased)
			})
		}
	})
}

// BenchmarkScaleQuotaSet changes a quota that ten of n queues use, under a policy of 1,000 patterns.
func BenchmarkScaleQuotaSet(b *testing.B) {
	atBothSizes(b, "change", func(s *scale) func() {
		var file strings.Builder
		file.WriteString("quotas: {api: {rate: 1/s}}\nqueues:\n")
		for i := range 1000 {
			fmt.Fprintf(&file, "  q.%d.>: {%s}\n", i, map[bool]string{true: "delivery_quota: api", false: "prefetch: 1"}[i < 10])
		}
		s.run(setPolicy(b, file.String()))
		s.subscribe("q.%d.x", queue.Plain, 1)
		burst := 0
		return func() {
			burst++
			change := &fsm.ChangePolicy{Change: fmt.Appendf(nil, `{"set": {"quotas": {"api": {"burst": %d}}}}`, burst)}
			s.measure(func() int { s.run(change); return 1 })
		}
	})
}
