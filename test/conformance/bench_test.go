package conformance

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// BenchmarkClients has each client in turn publish a backlog without waiting for confirms, and then consume it with
// one handler, on a cluster of three. The first round warms up the client and the nodes, and is not timed.
//
//	go test -tags sdk ./test/conformance -run '^$' -bench Clients -benchtime 3x
func BenchmarkClients(b *testing.B) {
	const backlog = 100_000
	c := startCluster(b, 3)
	leader := c.Leader()
	var drivers []*driver
	for _, l := range languages {
		drivers = append(drivers, startDriver(b, l.name, l.command(b, true)))
	}
	for _, size := range []int{128, 1024} {
		for _, d := range drivers {
			b.Run(fmt.Sprintf("%dB/%s", size, d.name), func(b *testing.B) {
				s := &scene{TB: b, driver: d}
				r, queue := s.connect(leader.Addr()), s.own("q")
				round := func() (publishing, consuming time.Duration) {
					began := time.Now()
					r.send(queue, strings.Repeat("x", size), fields{"count": backlog}).ok()
					published := time.Now()
					k := r.consume(queue, fields{"skip": backlog - 1})
					k.takeAll(1)
					k.stop()
					return published.Sub(began), time.Since(published)
				}
				round()
				var publishing, consuming time.Duration
				cpu := d.CPU()
				for b.Loop() {
					p, k := round()
					publishing, consuming = publishing+p, consuming+k
				}
				messages := float64(backlog * b.N)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(messages/publishing.Seconds(), "published/s")
				b.ReportMetric(messages/consuming.Seconds(), "consumed/s")
				b.ReportMetric(float64((d.CPU()-cpu).Microseconds())/messages, "client-µs/message")
			})
		}
	}
}
