package console

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/observe"
	"github.com/sluicemq/sluice/internal/observe/explain"
)

const (
	troubledShown = 6
	// A meter is worth a warning from this share of its limit.
	nearlyFull = 0.8
)

type overviewPage struct {
	frame
	Cluster  cluster.Status
	Node     string
	Usage    admin.Usage
	Gauges   []gauge
	Troubled []explain.Report
	// Dead marks those of the troubled that have dead letters.
	Dead  map[string]bool
	Chart chart

	Queues, Consumers int
	Held              int64
	In, Out           float64
}

// gauge is a meter against its limit.
type gauge struct {
	Name, Scope string
	admin.Meter
	// AtLimit says what happens there.
	AtLimit string
	// Parts have limits of their own.
	Parts []gauge
}

func gauges(u *admin.Usage, node string) []gauge {
	const heldBack, refused = "Producers are held back at the limit.", "New keys are refused at the limit; known ones go on working."
	metadata := gauge{Name: "Metadata", Scope: "cluster", Meter: u.Metadata.Meter, AtLimit: refused}
	for kind, meter := range u.Metadata.Kinds() {
		metadata.Parts = append(metadata.Parts, gauge{Name: strings.ReplaceAll(kind, "_", " "), Meter: meter})
	}
	return []gauge{
		{Name: "Store", Scope: "cluster", Meter: u.Store, AtLimit: heldBack},
		{Name: "Temp", Scope: "cluster", Meter: u.Temp, AtLimit: heldBack},
		metadata,
		{Name: "Memory", Scope: "node " + node, Meter: u.Memory.Meter, AtLimit: heldBack},
	}
}

func (g gauge) Percent() float64 { return percent(g.Used, g.Limit) }

func (g gauge) NearlyFull() bool {
	return g.Percent() >= 100*nearlyFull || slices.ContainsFunc(g.Parts, gauge.NearlyFull)
}

func overview(v *visit, status StatusSource) error {
	page := &overviewPage{frame: v.frame("Overview", "overview")}
	vitals, err := v.caller.Cluster().Vitals(v.ctx)
	if err != nil {
		return err
	}

	var trend observe.Trend
	var asking errgroup.Group // each may have to wait for a silent node
	asking.Go(func() (err error) { page.Usage, err = v.caller.Cluster().Usage(v.ctx); return err })
	asking.Go(func() (err error) { trend, err = v.caller.Cluster().Throughput(v.ctx); return err })
	asking.Go(func() (err error) { page.Cluster, err = status(v.caller.Cluster(), v.ctx); return err })
	asking.Go(func() error { return page.addQueues(v) })
	if err := asking.Wait(); err != nil {
		return err
	}
	page.Node = vitals.Node
	page.Gauges = gauges(&page.Usage, page.Node)
	page.Chart = rateChart("Throughput", trend, "Published", "Acked")
	return v.render(http.StatusOK, "overview.html", page)
}

func (p *overviewPage) addQueues(v *visit) error {
	queues, err := v.caller.Queues().Flows(v.ctx)
	if err != nil {
		return err
	}
	p.Queues, p.Troubled = len(queues), v.caller.Queues().Troubled(v.ctx, queues, troubledShown)
	p.Dead = map[string]bool{}
	for i := range p.Troubled {
		name := p.Troubled[i].Queue
		p.Dead[name] = v.caller.Queues().HasDeadLetters(v.ctx, name)
	}
	for _, q := range queues {
		p.Consumers, p.Held = p.Consumers+q.Consumers, p.Held+q.Held()
		p.In, p.Out = p.In+q.Recent.PerSecond(q.Recent.Published), p.Out+q.Recent.PerSecond(q.Recent.Acked)
	}
	return nil
}

// Unwell lists the nodes that are down or not ready, and give no condition as the reason.
func (p *overviewPage) Unwell() (names []string) {
	for _, node := range p.Cluster.Nodes {
		if !node.Healthy && !unsound(node) {
			names = append(names, node.Name)
		}
	}
	return names
}

// Unsound lists the nodes that say something is wrong with their copy.
func (p *overviewPage) Unsound() (nodes []cluster.Member) {
	for _, node := range p.Cluster.Nodes {
		if unsound(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Calm reports whether nothing needs attention.
func (p *overviewPage) Calm() bool {
	for _, g := range p.Gauges {
		if g.NearlyFull() {
			return false
		}
	}
	return p.Cluster.Leader != "" && len(p.Unwell())+len(p.Unsound())+len(p.Usage.Warnings)+len(p.Troubled) == 0
}
