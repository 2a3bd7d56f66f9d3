//go:build unix

package cluster

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster/group"
)

// cpuTime is that of all three nodes. Unlike the rate, it says little about what else the
// machine is doing.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkThroughput keeps 1,024 commands in flight over three nodes, with fsync on.
func BenchmarkThroughput(b *testing.B) {
	const writers, burst = 16, 64
	for _, size := range []int{128, 1024} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			r := newRig(b, 3, Config{})
			term := r.leader().group.Report().Term
			b.SetBytes(int64(size))
			b.ReportAllocs()
			b.ResetTimer()
			before := cpuTime(b)
			var writing sync.WaitGroup
			for i := range writers {
				writing.Go(func() {
					padding := make([]byte, size-8)
					for left := b.N / writers; left > 0; left -= burst {
						if _, _, err := r.nodes[i%3].confirm(b.Context(), min(burst, left), padding); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			writing.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commands/s")
			b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
			b.ReportMetric(float64(r.leader().group.Report().Term-term), "elections")
		})
	}
}

// BenchmarkLatency is from Propose to Apply on a follower, one command at a time.
func BenchmarkLatency(b *testing.B) {
	r := newRig(b, 3, Config{})
	follower, before := r.followers()[0], cpuTime(b)
	var times []time.Duration
	for b.Loop() {
		started := time.Now()
		r.write(follower, 1, 1024)
		times = append(times, time.Since(started))
	}
	b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
	reportSpread(b, times)
}

// BenchmarkRestart is from Open to Ready, with as much log to replay as there ever is.
func BenchmarkRestart(b *testing.B) {
	limits := group.DefaultRetention
	limits.SnapshotBytes, limits.Idle = 1<<30, time.Hour
	r := newRig(b, 1, Config{retention: limits})
	for range group.DefaultRetention.SnapshotBytes >> 20 {
		r.write(r.nodes[0], 1024, 1024)
	}
	for b.Loop() {
		r.start(r.kill(r.nodes[0]))
		r.awaitReady()
	}
}

func BenchmarkFailoverOnKill(b *testing.B) {
	benchmarkFailover(b, func(r *rig, leader *testNode) func() {
		go leader.Kill()
		<-leader.Done()
		return func() { r.start(r.kill(leader)) }
	})
}

// benchmarkFailover times from a fault in the leader to a follower's next confirm, under load.
func benchmarkFailover(b *testing.B, fault func(r *rig, leader *testNode) (undo func())) {
	r := newRig(b, 3, Config{})
	var gaps []time.Duration
	for b.Loop() {
		load := r.load(r.nodes...)
		time.Sleep(time.Second)
		leader, survivor := r.leader(), r.followers()[0]
		started := time.Now()
		undo := fault(r, leader)
		r.write(survivor, 1, 0)
		gaps = append(gaps, time.Since(started))
		undo()
		r.leader()
		r.awaitReady()
		load.finish()
	}
	reportSpread(b, gaps)
}

func reportSpread(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "max-ms")
}
