//go:build faults

package damage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// The ways in which a case fails, other than by waiting out the patience.
var (
	errLost       = errors.New("confirmed messages are lost")
	errDiffer     = errors.New("the replicas differ")
	errEnded      = errors.New("a process ended")
	errRash       = errors.New("the victim set its files aside with no healthy majority behind it")
	errBystander  = errors.New("a node that was not damaged was repaired")
	errUnnamed    = errors.New("the repair does not name its cause")
	errUnreported = errors.New("damage to bytes in use was not reported")
	errUnhealed   = errors.New("the cluster does not come back to three sound, scrubbed copies")
)

// check returns why the damage was harmless, or nothing if it was reported. It reads no state until
// the scrub has, so as not to find the damage for the node.
func (tr *trial) check() (harmless string, err error) {
	after, err := tr.awaitScrubbed()
	if err != nil {
		return "", err
	}
	remained := tr.wound.remains()
	if err := tr.audit(); err != nil {
		return "", err
	}
	if !tr.repaired(after, tr.victim) {
		if harmless = tr.excuse(remained); harmless == "" {
			return "", fmt.Errorf("%w: %v", errUnreported, tr.wound)
		}
		tr.victim.Kill()
		tr.start(tr.victim)
		if after, err = tr.awaitScrubbed(); err != nil {
			return "", err
		}
		if tr.repaired(after, tr.victim) {
			return "", fmt.Errorf("%w until a restart: %s", errUnreported, after[tr.victim.Name].LastRepair.Cause)
		}
		err = tr.audit()
	} else {
		err = tr.expectCauseNamed(after[tr.victim.Name].LastRepair.Cause)
	}
	if err != nil {
		return "", err
	}
	return harmless, errors.Join(tr.consumeLarge(), tr.expectOthersUntouched(), tr.awaitKnownFiles())
}

// excuse says why damage needed no report, if there is a reason.
func (tr *trial) excuse(remained bool) string {
	switch {
	case tr.kind.unread != "":
		return tr.kind.unread
	case tr.wound.idle:
		return "the file decodes as it did before"
	case tr.stopped && !remained:
		return tr.kind.remade
	case !tr.stopped && (!remained || tr.wound.freed()):
		return "the running node replaced those bytes before anything read them"
	}
	return ""
}

// await is testkit.Eventually, but ends as soon as one of the nodes does.
func (tr *trial) await(check func() error, running ...*proc.Node) (verdict error) {
	tr.t.Helper()
	testkit.Eventually(tr.t, func() error {
		for _, n := range running {
			if !n.Running() {
				verdict = fmt.Errorf("%w: %s, with status %d", errEnded, n.Name, n.Wait().Status)
				return nil
			}
		}
		err := check()
		if err != nil && tr.hopeless != nil && tr.hopeless() {
			verdict = fmt.Errorf("%w: %w", errUnhealed, err)
			return nil
		}
		return err
	})
	return verdict
}

// scrubWatch holds each node as it was first seen.
type scrubWatch map[string]cluster.Member

// finished requires two more scrubs, as the first may have begun before the node was first seen.
func (w scrubWatch) finished(m cluster.Member) error {
	if first, seen := w[m.Name]; !seen || m.Scrubs < first.Scrubs || m.Repairs != first.Repairs {
		w[m.Name] = m
	}
	if m.Scrubs < w[m.Name].Scrubs+2 {
		return fmt.Errorf("%s has finished no whole scrub since the damage", m.Name)
	}
	return nil
}

func (tr *trial) awaitScrubbed() (members map[string]cluster.Member, err error) {
	scrubs := scrubWatch{}
	err = tr.await(func() (err error) {
		members, err = tr.soundVoters()
		for _, m := range members {
			err = errors.Join(err, scrubs.finished(m))
		}
		return err
	}, tr.cluster.Nodes...)
	return members, err
}

func (tr *trial) repaired(after map[string]cluster.Member, n *proc.Node) bool {
	return after[n.Name].Repairs > tr.before[n.Name].Repairs
}

// audit requires every confirmed message on every node, one hash, and meters that agree with a recount.
func (tr *trial) audit() error {
	type replica struct {
		Applied uint64
		Hash    string
	}
	type message struct {
		ID   uint64
		Body string
	}
	var findings []error
	err := tr.await(func() error {
		findings = nil
		replicas := make([]replica, len(tr.cluster.Nodes))
		for i, n := range tr.cluster.Nodes {
			if err := n.Get("/v1/replica/hash", &replicas[i]); err != nil {
				return err
			}
			if replicas[i].Applied != replicas[0].Applied {
				return fmt.Errorf("the replicas are at different entries: %v", replicas)
			}
		}
		for i, n := range tr.cluster.Nodes {
			var held []message
			var recount struct{ Agrees bool }
			var text json.RawMessage
			if err := errors.Join(n.Get("/v1/queues/"+keptQueue+"/messages?limit=1000", &held), n.Get("/v1/replica/recount", &text)); err != nil {
				return err
			}
			var missing []uint64
			for id, body := range tr.confirmed {
				if !slices.Contains(held, message{id, body}) {
					missing = append(missing, id)
				}
			}
			if slices.Sort(missing); len(missing) > 0 {
				findings = append(findings, fmt.Errorf("%w: %s lacks %v of %d", errLost, n.Name, missing, len(tr.confirmed)))
			}
			if testkit.Must(tr.t, json.Unmarshal(text, &recount)); !recount.Agrees || replicas[i].Hash == "" || replicas[i] != replicas[0] {
				findings = append(findings, fmt.Errorf("%w: they are %v, and %s recounts %s", errDiffer, replicas, n.Name, text))
			}
		}
		return nil
	}, tr.cluster.Nodes...)
	return errors.Join(append(findings, err)...)
}

// consumeLarge reads the large message from the victim, as a peek shows only its start. The
// hashes have vouched for the other copies.
func (tr *trial) consumeLarge() error {
	if tr.large == nil {
		return nil
	}
	var queue struct{ Ready int }
	if testkit.Must(tr.t, tr.victim.Get("/v1/queues/"+largeQueue, &queue)); queue.Ready != 1 {
		return fmt.Errorf("%w: there are %d large ones", errLost, queue.Ready)
	}
	ctx, cancel := context.WithTimeout(tr.t.Context(), testkit.Patience)
	defer cancel()
	c, err := client.Dial(ctx, tr.victim.Addr(), client.NoDiscovery())
	testkit.Must(tr.t, err)
	defer c.Close()
	same := false
	testkit.Must(tr.t, c.Consume(ctx, largeQueue, func(_ context.Context, m *client.Message) error {
		same = bytes.Equal(m.Body, tr.large)
		return nil
	}, client.MaxMessages(1)))
	if tr.large = nil; !same {
		return fmt.Errorf("%w: the large one has another body", errLost)
	}
	return nil
}

// expectCauseNamed requires the damaged file's name, or the part of the directory that it is in.
func (tr *trial) expectCauseNamed(cause string) error {
	tr.t.Log("reported: ", cause)
	part, _, _ := strings.Cut(strings.TrimPrefix(tr.wound.path, tr.victim.Dir+"/"), "/")
	said := cause + tr.victim.Stderr()[tr.logged:]
	if !strings.Contains(said, filepath.Join(tr.victim.Dir, part)) && !strings.Contains(said, "/"+filepath.Base(tr.wound.path)) {
		return fmt.Errorf("%w: %s", errUnnamed, cause)
	}
	return nil
}

func (tr *trial) expectFilesKept() error {
	if tr.setAsideAt() != tr.asideBefore {
		return errRash
	}
	return nil
}

// setAsideAt tells one set-aside copy from the next.
func (tr *trial) setAsideAt() int64 {
	info, err := os.Stat(filepath.Join(tr.victim.Dir, datadir.SetAside))
	if err != nil {
		return 0
	}
	return info.ModTime().UnixNano()
}

func (tr *trial) expectOthersUntouched() error {
	var after map[string]cluster.Member
	err := tr.await(func() (err error) {
		after, err = tr.soundVoters()
		return err
	}, tr.cluster.Nodes...)
	for _, n := range tr.cluster.Others(tr.victim) {
		if m := after[n.Name]; err == nil && (m.Repairs > 0 || m.ID != tr.before[n.Name].ID) {
			err = fmt.Errorf("%w: %s, %+v", errBystander, n.Name, m.LastRepair)
		}
	}
	return err
}

// awaitKnownFiles outwaits the files that a node makes on its way to others.
func (tr *trial) awaitKnownFiles() error {
	return tr.await(func() error {
		for _, n := range tr.cluster.Nodes {
			if names := strangers(n.Dir); len(names) > 0 {
				return fmt.Errorf("%s holds files of no kind that the matrix knows: %v", n.Name, names)
			}
		}
		return nil
	}, tr.cluster.Nodes...)
}
