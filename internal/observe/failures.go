package observe

import (
	"maps"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/queue"
)

const (
	// failureMemory is how long a failure counts as evidence after its retry was due.
	failureMemory = 2 * markEvery
	// rememberedFailures bounds the messages, and the keys, that are remembered for one queue, and
	// failingQueues the queues.
	rememberedFailures = 256
	failingQueues      = 128
)

// failures is which messages and keys have lately failed with this node's consumers, and not been acked since.
type failures map[destination.Name]*queueFailures

type queueFailures struct {
	messages map[uint64]failedMessage
	keys     map[queue.Key]failedKey
}

// Each of these is forgotten at until.
type (
	failedMessage struct {
		key      queue.Key
		failures int
		last     bool
		until    int64
	}
	failedKey struct {
		failures int
		until    int64
	}
)

func (fs failures) add(a *broker.Attempt) {
	q := fs[a.Queue]
	switch {
	case a.Acked && q != nil:
		delete(q.messages, a.ID)
		delete(q.keys, a.Key)
		return
	case a.Failures == 0, q == nil && len(fs) >= failingQueues:
		return
	case q == nil:
		q = &queueFailures{map[uint64]failedMessage{}, map[queue.Key]failedKey{}}
		fs[a.Queue] = q
	}
	until := a.At + int64(failureMemory)
	if !a.Last {
		until += int64(min(a.RetryIn, 24*time.Hour))
	}
	putBounded(q.messages, a.ID, failedMessage{a.Key, a.Failures, a.Last, until})
	if run := q.keys[a.Key]; a.Key != "" && !a.Told {
		putBounded(q.keys, a.Key, failedKey{run.failures + 1, max(run.until, until)})
	}
}

// putBounded makes room at random, so that what is kept is a sample of the latest.
func putBounded[K comparable, V any](m map[K]V, key K, value V) {
	m[key] = value
	for other := range m {
		if len(m) <= rememberedFailures {
			return
		}
		if other != key {
			delete(m, other)
		}
	}
}

func (fs failures) forget(now int64) {
	maps.DeleteFunc(fs, func(_ destination.Name, q *queueFailures) bool {
		maps.DeleteFunc(q.messages, func(_ uint64, m failedMessage) bool { return m.until < now })
		maps.DeleteFunc(q.keys, func(_ queue.Key, k failedKey) bool { return k.until < now })
		return len(q.messages) == 0
	})
}

func (fs failures) of(name destination.Name) (found []explain.Failure) {
	if q := fs[name]; q != nil {
		for id, m := range q.messages {
			found = append(found, explain.Failure{ID: id, Key: []byte(m.key), Failures: m.failures, Last: m.last, KeyFailures: q.keys[m.key].failures})
		}
	}
	return found
}
