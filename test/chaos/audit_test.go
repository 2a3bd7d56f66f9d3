//go:build faults

package chaos

import (
	"encoding/json"
	"fmt"

	"github.com/sluicemq/sluice/internal/testkit"
)

// audit compares the replicas with each other, and each one's meters with a recount. The log
// must come to rest for it.
func (r *rig) audit() {
	r.t.Helper()
	r.settle()
	if hashes := r.hashes(); len(hashes) > 1 {
		r.t.Fatalf("replicas differ at the same entry: %v", hashes)
	}
	for _, n := range r.members {
		var text json.RawMessage
		var recount struct{ Agrees bool }
		testkit.Must(r.t, n.Get("/v1/replica/recount", &text))
		if testkit.Must(r.t, json.Unmarshal(text, &recount)); !recount.Agrees {
			r.t.Fatalf("usage differs from a recount: %s", text)
		}
	}
}

// hashes lists the nodes by the hash of their state, once all are at the same entry.
func (r *rig) hashes() (nodes map[string][]string) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		nodes = map[string][]string{}
		entries := map[uint64]bool{}
		for _, n := range r.members {
			var replica struct {
				Applied uint64
				Hash    string
			}
			if err := n.Get("/v1/replica/hash", &replica); err != nil {
				return err
			}
			nodes[replica.Hash], entries[replica.Applied] = append(nodes[replica.Hash], n.Name), true
		}
		if len(entries) > 1 {
			return fmt.Errorf("the replicas are at entries %v", entries)
		}
		return nil
	})
	return nodes
}
