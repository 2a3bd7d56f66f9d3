package migrate

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/sluicemq/sluice/internal/migrate/batch"
)

// maxReceipts bounds a checkpoint. A crash leaves at most one batch in it, which the next run meets if ActiveMQ
// still has it. What is never met cannot be told from what ActiveMQ is slow to show, so it stays until it is pushed out.
const maxReceipts = 32 * batchMessages

// checkpoint names, oldest first, what the cluster has stored and ActiveMQ may still hold.
type checkpoint []receipt

// receipt stands for a message, or for a job that ActiveMQ may yet send or may have sent.
type receipt struct {
	Key fingerprint `json:"k"`
	// From is when it became the cluster's turn to send a job.
	From int64 `json:"t,omitempty"`
}

// fingerprint leaves out the broker's address, since the next run may spell that differently.
type fingerprint string

func digest(format string, args ...any) fingerprint {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return fingerprint(base64.RawStdEncoding.EncodeToString(sum[:16]))
}

// messageFingerprint is the same each time that a source delivers a message. Its id alone is not enough: a message
// that is sent back from a dead-letter queue and dies again keeps that.
func messageFingerprint(source string, e *batch.Entry) fingerprint {
	return digest("%q %q %d", source, e.ID, e.BrokerIn)
}

func jobFingerprint(id string) fingerprint { return digest("%q", id) }

// index has the From of each receipt.
type index map[fingerprint]int64

func (cp checkpoint) index() index {
	all := make(index, len(cp))
	for _, r := range cp {
		all[r.Key] = r.From
	}
	return all
}

// sentTwice reports whether ActiveMQ's scheduler sent a message that is the cluster's to send. The time
// of a dead letter is that of its death, which does not tell.
func (stored index) sentTwice(e *batch.Entry) bool {
	id := e.Property(batch.JobID).Text
	if id == "" || e.IsDeadLetter() {
		return false
	}
	from, moved := stored[jobFingerprint(id)]
	return moved && e.BrokerIn >= from
}

// next is a copy that lacks what is settled, and has room for a batch.
func (cp checkpoint) next(settled map[fingerprint]bool) checkpoint {
	rest := slices.DeleteFunc(append(checkpoint{}, cp...), func(r receipt) bool { return settled[r.Key] })
	return rest[max(len(rest)+batchMessages-maxReceipts, 0):]
}
