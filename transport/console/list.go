package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/internal/admin"
)

const pageLength = 50

// listing is one page of the rows whose names contain Search.
type listing[Row any] struct {
	Rows         []Row
	Search, Sort string
	// Total counts all rows, and Matches those found; From and To are places among the matches.
	Total, Matches, From, To int
	// Previous and Next are links, or empty.
	Previous, Next string
}

func list[Row any](v *visit, rows []Row, name func(Row) string, orders map[string]func(a, b Row) int) listing[Row] {
	l := listing[Row]{Search: strings.TrimSpace(v.field("search")), Total: len(rows)}
	search := strings.ToLower(l.Search)
	rows = slices.DeleteFunc(rows, func(row Row) bool { return !strings.Contains(strings.ToLower(name(row)), search) })
	if order := orders[v.field("sort")]; order != nil {
		l.Sort = v.field("sort")
		slices.SortStableFunc(rows, order)
	}

	last := max((len(rows)+pageLength-1)/pageLength, 1)
	page, _ := strconv.Atoi(v.field("page")) // anything else means the first
	page = min(max(page, 1), last)
	l.Matches, l.From, l.To = len(rows), (page-1)*pageLength+1, min(page*pageLength, len(rows))
	l.Rows = rows[l.From-1 : l.To]
	if page > 1 {
		l.Previous = l.link(l.Sort, page-1)
	}
	if page < last {
		l.Next = l.link(l.Sort, page+1)
	}
	return l
}

func (l listing[Row]) link(sort string, page int) string {
	return "?" + url.Values{"search": {l.Search}, "sort": {sort}, "page": {strconv.Itoa(page)}}.Encode()
}

// heading is that of a column by which the rows can be sorted.
type heading struct {
	Label, Link string
	Sorted      bool
}

func (l listing[Row]) Heading(label, sort string) heading {
	return heading{label, l.link(sort, 1), sort == l.Sort}
}

func mostFirst[Row any, N cmp.Ordered](by func(Row) N) func(a, b Row) int {
	return func(a, b Row) int { return cmp.Compare(by(b), by(a)) }
}

var queueOrders = map[string]func(a, b admin.QueueFlow) int{
	"ready":     mostFirst(func(q admin.QueueFlow) int64 { return q.Ready }),
	"delayed":   mostFirst(func(q admin.QueueFlow) int64 { return q.Delayed }),
	"unacked":   mostFirst(func(q admin.QueueFlow) int64 { return q.Unacked }),
	"in":        mostFirst(func(q admin.QueueFlow) float64 { return q.Recent.PerSecond(q.Recent.Published) }),
	"out":       mostFirst(func(q admin.QueueFlow) float64 { return q.Recent.PerSecond(q.Recent.Acked) }),
	"consumers": mostFirst(func(q admin.QueueFlow) int { return q.Consumers }),
	"size":      mostFirst(func(q admin.QueueFlow) int64 { return q.Bytes }),
}

func listQueues(v *visit) error {
	queues, err := v.caller.Queues().Flows(v.ctx)
	if err != nil {
		return err
	}
	shown, dead := list(v, queues, func(q admin.QueueFlow) string { return q.Name }, queueOrders), map[string]bool{}
	for _, q := range shown.Rows {
		dead[q.Name] = q.Held() > 0 && v.caller.Queues().HasDeadLetters(v.ctx, q.Name)
	}
	return v.render(http.StatusOK, "queues.html", struct {
		frame
		listing[admin.QueueFlow]
		Dead map[string]bool
	}{v.frame("Queues", "queues"), shown, dead})
}

var quotaOrders = map[string]func(a, b admin.QuotaInfo) int{
	"admitted": mostFirst(func(q admin.QuotaInfo) int64 { return q.Admitted }),
	"refused":  mostFirst(func(q admin.QuotaInfo) int64 { return q.Refused }),
	"waiting":  mostFirst(func(q admin.QuotaInfo) int { return q.Waiting }),
}

func listQuotas(v *visit) error {
	quotas, err := v.caller.Quotas().List(v.ctx)
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "quotas.html", struct {
		frame
		listing[admin.QuotaInfo]
	}{v.frame("Quotas", "quotas"), list(v, quotas, func(q admin.QuotaInfo) string { return q.Name }, quotaOrders)})
}

func listSchedules(v *visit) error {
	schedules, err := v.caller.Schedules().List(v.ctx)
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "schedules.html", struct {
		frame
		listing[admin.ScheduleInfo]
	}{v.frame("Schedules", "schedules"), list(v, schedules, func(s admin.ScheduleInfo) string { return s.Name }, nil)})
}
