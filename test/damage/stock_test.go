//go:build faults

package damage

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const (
	keptQueue, largeQueue = "kept", "large"

	// These follow from the sizes in cluster/raftlog, and from a plan's short log.
	largeBytes       = 8 << 20
	fullSegmentBytes = 16 << 20
	trailingBytes    = 256 << 10
)

// publish has some small messages confirmed, each in an append of its own. They go through the
// victim, so that it has applied them too.
func (r *rig) publish() {
	for range 3 {
		testkit.Eventually(r.t, func() error { return r.offer(r.t.Context(), r.victim) })
	}
}

// offer publishes one small message, and remembers it if it is confirmed.
func (r *rig) offer(ctx context.Context, through *proc.Node) error {
	r.published++
	body := strings.Repeat(fmt.Sprintf("message %d. ", r.published), 60)
	answer, err := call(ctx, through, http.MethodPost, "/v1/queues/"+keptQueue+"/messages", []byte(body))
	if err != nil {
		return err
	}
	var confirm struct{ ID uint64 }
	testkit.Must(r.t, json.Unmarshal(answer, &confirm))
	if earlier, taken := r.confirmed[confirm.ID]; taken {
		r.t.Fatalf("id %d was given to both %.20q and %.20q", confirm.ID, earlier, body)
	}
	r.confirmed[confirm.ID] = body
	return nil
}

func (r *rig) send(method, path string, body []byte) {
	testkit.Eventually(r.t, func() error {
		_, err := call(r.t.Context(), r.victim, method, path, body)
		return err
	})
}

func noise(length int) []byte {
	data := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it cannot fail
	return data
}

// pad lengthens the log and not the state, as nobody subscribes to the topic.
func (r *rig) pad(length int) { r.send(http.MethodPost, "/v1/topics/padding/messages", noise(length)) }

// snapshot has the victim take one now, as it does for a backup.
func (r *rig) snapshot() { r.send(http.MethodGet, "/v1/backup", nil) }

// outgrowLog has the log trimmed, so that a node depends on its snapshot, and is rebuilt from one.
func (r *rig) outgrowLog() {
	for range 4 {
		r.pad(trailingBytes * 2 / 3)
	}
	if r.setup.bolt {
		return // its cases damage only the log
	}
	for _, n := range r.cluster.Nodes {
		testkit.Eventually(r.t, func() error {
			list, err := os.ReadFile(filepath.Join(n.Dir, "raft/wal/wal-meta.db"))
			if err == nil && !startsPastFirstEntry.Match(list) {
				err = fmt.Errorf("%s has yet to trim its log", n.Name)
			}
			return err
		})
	}
}

// startsPastFirstEntry searches raft-wal's list of segments, which Bolt will not open while the node has it.
var startsPastFirstEntry = regexp.MustCompile(`"MinIndex": ([2-9]|\d\d)`)

// sealSegment ends a segment with little to spare, so that the short log still reaches into it.
func (r *rig) sealSegment() {
	const step = trailingBytes / 16
	last := func() string {
		paths := matching(r.victim.Dir, whole(segments))
		return paths[len(paths)-1]
	}
	filling := last()
	content, err := os.ReadFile(filling)
	testkit.Must(r.t, err)
	for room := fullSegmentBytes - len(withoutZeros(content)) - 2*step; room > 0; room -= largeBytes / 2 {
		r.pad(min(room, largeBytes/2))
	}
	for r.publish(); last() == filling; {
		r.pad(step)
	}
}

func (r *rig) publishLarge() {
	r.large = noise(largeBytes)
	r.send(http.MethodPost, fmt.Sprintf("/v1/queues/%s/messages?dedup_id=%d", largeQueue, r.published), r.large)
}
