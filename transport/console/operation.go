package console

import (
	"net/http"
	"slices"

	"github.com/sluicemq/sluice/internal/admin"
)

func showOperation(v *visit) error {
	o, err := v.caller.Messages().Operation(v.ctx, v.field("id"), 0)
	if err != nil {
		return err
	}
	sum := tally{Verb: o.Action}
	sum.add(&o)
	return v.render(http.StatusOK, "operation.html", struct {
		frame
		Operation *admin.OperationInfo
		Count     tally
	}{v.frame("A "+o.Action+" of "+o.Queue, "queues"), &o, sum})
}

func cancelOperation(v *visit) error {
	if _, err := v.caller.Messages().Cancel(v.ctx, v.field("id")); err != nil {
		return err
	}
	return v.redirect(operationURL(v.field("id")))
}

// running lists the operations under way on the queue.
func (v *visit) running() []admin.OperationInfo {
	all, _ := v.caller.Messages().Operations(v.ctx) // one who administers nothing is shown none
	return slices.DeleteFunc(all, func(o admin.OperationInfo) bool { return o.Queue != v.name() || !o.Running() })
}
