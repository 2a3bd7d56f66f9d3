package console

import (
	"net/http"
	"strconv"
	"time"

	"github.com/sluicemq/sluice/internal/admin"
)

func listAudit(v *visit) error {
	before, _ := strconv.ParseUint(v.field("before"), 10, 64) // anything else means the newest
	trail, err := v.caller.Audit().List(v.ctx, time.Time{}, admin.AuditPaging{Before: before, Limit: pageLength})
	if err != nil {
		return err
	}
	page := struct {
		frame
		Records     []admin.AuditRecord
		First, Next string
	}{frame: v.stillFrame("Audit", "audit"), Records: trail.Records}
	if before != 0 {
		page.First = Path + "audit"
	}
	if trail.Next != 0 {
		page.Next = "?before=" + strconv.FormatUint(trail.Next, 10)
	}
	return v.render(http.StatusOK, "audit.html", page)
}
