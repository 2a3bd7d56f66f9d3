package fsm_test

import (
	"strconv"
	"testing"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
)

// crowd gives each of 2,000 queues a message and an idle consumer.
func crowd() (commands []fsm.Command) {
	for i := range 2000 {
		name := destination.Name("crowd." + strconv.Itoa(i))
		commands = append(commands, &fsm.Publish{Messages: []fsm.Message{newMessage(name, "job")}},
			&fsm.Subscribe{Consumer: uint64(i + 1), Queue: name, Credit: credit(1)})
	}
	return commands
}

func TestACrowdOfQueuesIsServedOverSeveralEntries(t *testing.T) {
	r := newReplica(t)
	defer r.close()
	first := len(r.apply(epoch, nil, batch(1, 0, crowd()...)).Deliveries)
	all := first
	for range 3 {
		all += len(r.apply(epoch, nil).Deliveries)
	}
	if first == all || all != 2000 {
		t.Errorf("%d were leased in the first entry, and %d in all", first, all)
	}
}

func TestQueuesThatWaitForAQuotaHoldUpNoOther(t *testing.T) {
	r := newReplica(t)
	defer r.close()
	policy := setPolicy(t, `{quotas: {slow: {rate: 1/h, burst: 1}}, queues: {"crowd.*": {delivery_quota: slow}}}`)
	effects := r.apply(epoch, nil, batch(1, 0, policy), batch(1, 0, crowd()...), batch(2, 0,
		&fsm.Publish{Messages: []fsm.Message{newMessage("healthy", "job")}}, &fsm.Subscribe{Consumer: 1, Queue: "healthy", Credit: credit(1)}))
	if leased := effects.Deliveries; len(leased) != 2 || leased[1].Consumer.Owner != 2 {
		t.Errorf("want the quota's one delivery and the healthy queue's; got %d", len(leased))
	}
}
