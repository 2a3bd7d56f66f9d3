package http

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/limits"
)

// since reads a time, or a duration before now. It is zero if the parameter is absent.
func (q *query) since() time.Time {
	if !q.Has("since") || strings.Contains(q.Get("since"), "-") {
		return q.instant("since")
	}
	return time.Now().Add(-q.duration("since", limits.MaxDuration))
}

func listAudit(c *call) error {
	q := c.query
	since, paging := q.since(), admin.AuditPaging{
		Before: uint64(q.integer("before", 0, 1, math.MaxInt64)),
		Limit:  int(q.integer("limit", admin.DefaultAuditLimit, 1, admin.MaxAuditLimit)),
	}
	if q.err != nil {
		return q.err
	}
	page, err := c.caller.Audit().List(c.ctx, since, paging)
	if page.Next != 0 {
		c.linkNext("before", strconv.FormatUint(page.Next, 10))
	}
	return c.answer(page, err)
}
