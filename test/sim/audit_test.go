//go:build faults

package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
	"github.com/sluicemq/sluice/test/history"
)

// await waits until check passes, and notices a violation if it never does.
func (w *world) await(otherwise history.Violation, what string, check func() error) bool {
	err := testkit.Poll(patience, check)
	if err != nil && !w.beyondThePromise() {
		w.Notice(otherwise, "%s, at %v: %v; the nodes say %v", what, time.Now(), err, w.members())
	}
	return err == nil
}

// beyondThePromise voids a run in which a damaged voter and unsure ones leave no majority, as the cluster
// must then wait for an operator. Scars cannot rule that out: a crash as a segment is made leaves a node unsure too.
func (w *world) beyondThePromise() bool {
	scars, _ := w.scars.all()
	for m, kind := range scars {
		var status cluster.Status
		if kind != damaged || w.leader() != nil || w.call(w.members(m)[0], http.MethodGet, "/v1/cluster", nil, &status) != nil {
			continue
		}
		voters, unsure := 0, 0
		for _, n := range status.Nodes {
			if n.Role == cluster.RoleFollower {
				if voters++; n.Name != m.name && n.Condition == cluster.Unsure {
					unsure++
				}
			}
		}
		if voters-1-unsure <= voters/2 && unsure > 0 {
			w.note(func(r *report) { r.Void = true })
			return true
		}
	}
	return false
}

// settled passes if every member is healthy, and as many vote as should. It then lets scars fade.
func (w *world) settled() error {
	members := w.members()
	for _, m := range members {
		if n := m.node(); n == nil || n.Ready() != nil {
			return errors.New(m.String())
		}
	}
	var status cluster.Status
	if err := w.get("/v1/cluster", &status); err != nil {
		return err
	}
	healthy, voters := 0, 0
	for _, n := range status.Nodes {
		if n.Healthy {
			healthy++
		}
		if n.Role == cluster.RoleLeader || n.Role == cluster.RoleFollower {
			voters++
		}
	}
	if want := len(members); len(status.Nodes) != want || healthy != want || voters < want-1+want%2 {
		return fmt.Errorf("%d nodes have not settled: %+v", want, status)
	}
	w.note(func(r *report) { r.Events["terms"] = int(status.Term) })
	w.fadeScars(status)
	return nil
}

// fadeScars keeps a scar while a spoilt file is in use that no scrub has read.
func (w *world) fadeScars(status cluster.Status) {
	scars, lastDamage := w.scars.all()
	for m, kind := range scars {
		var spoilt []string
		m.withDisk(func(d *memdisk.Disk) { spoilt = inUse(d.Spoilt()) })
		scrubbed := slices.ContainsFunc(status.Nodes, func(n cluster.Member) bool {
			return n.Name == m.name && n.Scrubs > 0 && float64(n.ScrubAge)+longestFault.Seconds() < time.Since(lastDamage).Seconds()
		})
		if len(spoilt) == 0 || scrubbed || !m.isMember() {
			if kind == damaged { // or a power cut could bring back a spoilt file that was deleted
				m.withDisk((*memdisk.Disk).SyncNames)
			}
			w.scars.fade(m)
		}
	}
}

// heal waits until the cluster has got over every fault.
func (w *world) heal() bool {
	w.logger.Info("HEAL")
	return w.await(stuck, "healing", func() error {
		if err := w.settled(); err != nil {
			return err
		}
		if scars, _ := w.scars.all(); len(scars) > 0 {
			return fmt.Errorf("no scrub has passed on %v", scars)
		}
		return nil
	})
}

// audit waits for the log to rest. It then compares the replicas with each other, and each one's meters with a recount.
func (w *world) audit() bool {
	w.logger.Info("AUDIT")
	var hashes map[string][]string
	if !w.await(restless, "the audit", func() (err error) {
		if err = w.rests(); err == nil {
			hashes, err = w.hashes()
		}
		return err
	}) {
		return false
	}
	if len(hashes) > 1 {
		w.Notice(diverged, "the hashes at one entry are %v", hashes)
	}
	for _, m := range w.members() {
		var text json.RawMessage
		var recount struct{ Agrees bool }
		if !w.await(stuck, "a recount", func() error { return w.call(m, http.MethodGet, "/v1/replica/recount", nil, &text) }) {
			return false
		}
		if err := json.Unmarshal(text, &recount); err != nil || !recount.Agrees {
			w.Notice(miscounted, "%s", text)
		}
	}
	return true
}

// rests passes if nothing is logged for a while.
func (w *world) rests() error {
	before := w.entries.Load()
	time.Sleep(briefFault)
	if applied := w.entries.Load() - before; applied > 0 {
		return fmt.Errorf("the nodes applied %d entries in %v", applied, briefFault)
	}
	return nil
}

// hashes lists the nodes by the hash of their state, if all are at the same entry.
func (w *world) hashes() (map[string][]string, error) {
	nodes, entries := map[string][]string{}, map[uint64]bool{}
	for _, m := range w.members() {
		var replica struct {
			Applied uint64
			Hash    string
		}
		if err := w.call(m, http.MethodGet, "/v1/replica/hash", nil, &replica); err != nil {
			return nil, err
		}
		nodes[replica.Hash], entries[replica.Applied] = append(nodes[replica.Hash], m.name), true
	}
	if len(entries) > 1 {
		return nil, fmt.Errorf("the replicas are at entries %v", entries)
	}
	return nodes, nil
}
