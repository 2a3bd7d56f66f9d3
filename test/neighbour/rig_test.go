package neighbour

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	targetP99     = 100 * time.Millisecond
	targetLongest = time.Second
	// targetRSS is the default memory limit, and what the docs allow beyond it.
	targetRSS = 256*mib + 128*mib
	// targetGrowth bounds the CPU of an operation among ten times as many.
	targetGrowth = 1.5
	// diskAllowance is what the docs let the state take beyond twice its meters.
	diskAllowance = 32 * mib

	// patience is for work that is large by design.
	patience = 10 * time.Minute
	// consumersPerClient is within what one connection may have.
	consumersPerClient = 2000
)

var (
	shrink   = flag.Int("shrink", 1, "divide every workload by this, to try the benchmarks out")
	profiles = flag.String("profiles", "", "write a node's CPU profile of each row, in pieces of 5 s, into this `directory`")
)

func scaled(n int) int { return max(n / *shrink, 1) }

func TestMain(m *testing.M) { proc.Main(m) }

// row is one noisy input.
type row struct {
	name string
	// run gives the input, and requires its right result.
	run func(*rig)
	// large gives every tenth of the neighbour's messages 200 kB.
	large bool
	// disk is the size of each node's own disk, if it has one.
	disk int64
}

// rig is a cluster under measurement.
type rig struct {
	*proc.Cluster
	row
	b       *testing.B
	ctx     context.Context
	clients []*client.Client
	failed  sync.Once
}

func (row row) measure(b *testing.B) {
	for b.Loop() {
		ctx, cancel := context.WithCancel(b.Context())
		r := &rig{Cluster: proc.New(b, 3, "--pprof"), row: row, b: b, ctx: ctx}
		for _, n := range r.Nodes {
			if row.disk != 0 {
				n.Dir = testkit.SmallDisk(b, row.disk)
			}
		}
		r.Start()
		b.Cleanup(r.closeClients)
		if *profiles != "" {
			go r.profile()
		}
		neighbour := r.startNeighbour()
		defer neighbour.sending.Wait()
		defer cancel()
		row.run(r)
		p99, longest := neighbour.finish()
		var peak int64
		for _, n := range r.Nodes {
			_, rss := n.RSS()
			peak = max(peak, rss)
		}
		r.report("p99-ms", p99.Seconds()*1000, targetP99.Seconds()*1000)
		r.report("longest-ms", longest.Seconds()*1000, targetLongest.Seconds()*1000)
		r.report("peak-RSS-MiB", float64(peak)/mib, targetRSS/mib)
		load, _ := os.ReadFile("/proc/loadavg") // only a help in reading the figures
		b.Logf("took %v, load average %.5s", time.Since(neighbour.began).Round(time.Second), load)
		cancel()
		r.closeClients()
		r.Kill()
	}
}

// report logs the figure too, because a benchmark that fails prints no metrics.
func (r *rig) report(unit string, got, target float64) {
	r.b.Helper()
	r.b.ReportMetric(got, unit)
	if got < target {
		r.b.Logf("%s: %.2f", unit, got)
	} else {
		r.b.Errorf("%s: %.2f, which misses its target of %g", unit, got, target)
	}
}

func (r *rig) failOnce(format string, args ...any) {
	r.failed.Do(func() { r.b.Errorf(format, args...) })
}

func (r *rig) must(err error) {
	r.b.Helper()
	testkit.Must(r.b, err)
}

// await asks seldom, so that the asking is not the load.
func (r *rig) await(check func() error) {
	r.b.Helper()
	for began := time.Now(); ; time.Sleep(max(time.Since(began)/20, 20*time.Millisecond)) {
		if err := check(); err == nil || time.Since(began) > patience/time.Duration(*shrink) {
			r.must(err)
			return
		}
	}
}

func (r *rig) profile() {
	for piece := 0; r.ctx.Err() == nil; piece++ {
		response, err := http.Get(r.Nodes[0].URL() + "/debug/pprof/profile?seconds=5")
		if err != nil {
			return
		}
		if content, err := io.ReadAll(response.Body); err == nil {
			_ = os.WriteFile(filepath.Join(*profiles, fmt.Sprintf("%s-%03d.pprof", r.name, piece)), content, 0o600) // its absence shows
		}
		response.Body.Close()
	}
}

// dial spreads clients over the nodes by their number.
func (r *rig) dial(number int) *client.Client {
	c, err := client.Dial(r.ctx, r.Nodes[number%len(r.Nodes)].Addr(), client.GiveUpAfter(testkit.Patience))
	r.must(err)
	r.clients = append(r.clients, c)
	return c
}

// closeClients does so all at once, because each may wait for a cluster that is gone.
func (r *rig) closeClients() {
	var closing sync.WaitGroup
	for _, c := range r.clients {
		closing.Go(func() { c.Close() })
	}
	closing.Wait()
	r.clients = nil
}

// mortal returns a client, and a function that makes it vanish as a process that is killed does.
func (r *rig) mortal(number int) (c *client.Client, kill func()) {
	relay := r.Nodes[number%len(r.Nodes)].Relay()
	c, err := client.Dial(r.ctx, relay.Addr(), client.NoDiscovery(), client.GiveUpAfter(time.Second))
	r.must(err)
	r.clients = append(r.clients, c)
	return c, func() {
		relay.Refuse()
		relay.Cut()
	}
}

func ack(context.Context, *client.Message) error { return nil }

// consume returns once the consumer is ready. It goes on until the row ends, and is checked by its effect.
func (r *rig) consume(c *client.Client, from string, handler client.Handler, options ...client.ConsumeOption) {
	r.must(r.subscribe(c, from, handler, options...))
}

func (r *rig) subscribe(c *client.Client, from string, handler client.Handler, options ...client.ConsumeOption) error {
	outcome := make(chan error, 1)
	options = append(options, client.OnReady(func() { testkit.Offer(outcome, nil) }))
	go func() { testkit.Offer(outcome, c.Consume(r.ctx, from, handler, options...)) }()
	return <-outcome
}

// each does n things, 64 at a time.
func (r *rig) each(n int, do func(i int) error) {
	r.b.Helper()
	var all errgroup.Group
	all.SetLimit(64)
	for i := range n {
		all.Go(func() error { return do(i) })
	}
	r.must(all.Wait())
}

// publish sends tiny messages as fast as the cluster takes them, and returns when all are confirmed.
func (r *rig) publish(c *client.Client, messages int, address func(i int) (string, []client.PublishOption)) {
	r.b.Helper()
	for i := range messages {
		to, options := address(i)
		_, err := c.PublishAsync(r.ctx, to, []byte("x"), options...)
		r.must(err)
	}
	r.must(c.Flush(r.ctx))
}

func to(queue string, options ...client.PublishOption) func(int) (string, []client.PublishOption) {
	return func(int) (string, []client.PublishOption) { return queue, options }
}

// set lays a piece of policy over the cluster's.
func (r *rig) set(document map[string]any) {
	r.b.Helper()
	body, err := json.Marshal(map[string]any{"set": document})
	r.must(err)
	_, err = r.dial(2).Do(r.ctx, http.MethodPatch, "/v1/policy", body)
	r.must(err)
}

type holding struct{ Ready, Delayed, Unacked int }

func (r *rig) awaitHolding(queue string, want holding) {
	r.b.Helper()
	r.await(func() error {
		var got holding
		if err := r.Nodes[2].Get("/v1/queues/"+queue, &got); err != nil || got != want {
			return fmt.Errorf("%s holds %+v, want %+v (%w)", queue, got, want, err)
		}
		return nil
	})
}

// awaitQueues waits until so many queues have this in their names, and hold so many messages each.
func (r *rig) awaitQueues(part string, queues, ready int) {
	r.b.Helper()
	r.await(func() error {
		var all []struct {
			Name  string
			Ready int
		}
		err, got := r.Nodes[2].Get("/v1/queues", &all), 0
		for _, q := range all {
			if strings.Contains(q.Name, part) && q.Ready == ready {
				got++
			}
		}
		if err != nil || got != queues {
			return fmt.Errorf("%d queues of %s hold %d, want %d (%w)", got, part, ready, queues, err)
		}
		return nil
	})
}

type meter struct{ Used, Limit int64 }

type usage struct{ Store, Temp, Metadata meter }

func (r *rig) usage() (u usage) {
	r.b.Helper()
	r.must(r.Nodes[2].Get("/v1/usage", &u))
	return u
}

// awaitMetadataWithin allows for the records of the producers, the neighbour among them.
func (r *rig) awaitMetadataWithin(bytes int64) {
	r.b.Helper()
	r.await(func() error {
		if used := r.usage().Metadata.Used; used > bytes {
			return fmt.Errorf("%d bytes of metadata stay", used)
		}
		return nil
	})
}

func (r *rig) awaitDiskWithinMeters() {
	r.b.Helper()
	r.await(func() error {
		u := r.usage()
		metered := u.Store.Used + u.Temp.Used + u.Metadata.Used
		for _, n := range r.Nodes {
			if size := n.DiskUsed("state", "snapshots"); size > 2*metered+diskAllowance {
				return fmt.Errorf("the state of %s takes %d MiB, and the meters say %d", n.Name, size/mib, metered/mib)
			}
		}
		return nil
	})
}

// inProportion compares the nodes' CPU for one operation among a tenth of n things, and among all.
// prepare makes the things under a name of their own, and returns the work that is timed.
func (r *rig) inProportion(n int, prepare func(name string, n int) (work func() (operations int))) {
	r.b.Helper()
	cpu := func() (sum time.Duration) {
		for _, node := range r.Nodes {
			sum += node.CPU()
		}
		return sum
	}
	cost := func(name string, n int) float64 {
		work := prepare(name, n)
		before := cpu()
		operations := work()
		each := float64(cpu()-before) / float64(operations)
		r.b.Logf("CPU for each among %d: %v", n, time.Duration(each))
		return each
	}
	few := cost("few", max(n/10, 1))
	r.report("CPU-growth", cost("many", n)/few, targetGrowth)
}
