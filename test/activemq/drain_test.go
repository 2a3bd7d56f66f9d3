//go:build activemq

package activemq

import (
	"strconv"
	"testing"

	"github.com/sluicemq/sluice/test/proc"
)

// BenchmarkSpringDrain times one unchanged Spring listener on each broker:
//
//	go test -tags activemq -run '^$' -bench SpringDrain -benchtime 3x ./test/activemq
func BenchmarkSpringDrain(b *testing.B) {
	b.Run("ActiveMQ", func(b *testing.B) { drain(b, startActiveMQ(b, false, "-Xmx512m")) })
	b.Run("Sluice-1-node", func(b *testing.B) { drain(b, listenersOf(proc.Start(b, 1).Leader())) })
	b.Run("Sluice-3-nodes", func(b *testing.B) {
		cluster := proc.Start(b, 3)
		drain(b, listenersOf(cluster.Others(cluster.Leader())[0]))
	})
}

func drain(b *testing.B, broker listeners) {
	var runs []float64
	var total float64
	for b.Loop() {
		seconds, err := strconv.ParseFloat(output(b, java(b, "Drain", broker.url())), 64)
		if err != nil {
			b.Fatal(err)
		}
		runs, total = append(runs, seconds), total+seconds
	}
	b.Logf("each run: %.2f", runs)
	b.ReportMetric(0, "ns/op") // it would include filling the queue
	b.ReportMetric(total/float64(b.N), "s/drain")
}
