package queue

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// MaxPausedKeys bounds the paused keys of a queue, which are part of its record.
const MaxPausedKeys = 4096

// pausedKeys is those that an operator has stopped. They are known outside their lanes, and so outlast a purge.
type pausedKeys struct {
	// sorted is replaced, never changed.
	sorted []Key
	weight int
}

func (k *pausedKeys) Code(c *codec.Coder) {
	codec.AddedRecords(c, codec.Stepwise, &k.sorted)
	codec.Added(c, codec.Stepwise, &k.weight, codec.Int)
}

func (k *pausedKeys) has(key Key) bool {
	_, found := slices.BinarySearch(k.sorted, key)
	return found
}

// bars reports whether a key may have no message leased, for a reason that its lane does not know.
func (q *Queue) bars(key Key) bool { return q.leases.busy[key] > 0 || q.pausedKeys.has(key) }

// PauseKey stops or resumes the deliveries of one key. Resuming also ends its wait for a retry or a handler.
// It reports false if too many are paused.
func (q *Queue) PauseKey(env *Env, key Key, paused bool) bool {
	if !paused {
		lane := q.backlog.lane(env, key)
		q.backlog.setAlarm(env, key, lane, resume, sat.Time{})
		q.backlog.settleLane(env, key, lane)
	}
	switch at, was := slices.BinarySearch(q.pausedKeys.sorted, key); {
	case was == paused:
	case was:
		q.pausedKeys.sorted = slices.Concat(q.pausedKeys.sorted[:at], q.pausedKeys.sorted[at+1:])
		q.pausedKeys.weight -= 2 + len(key)
		q.roster.regroup(env)
	case len(q.pausedKeys.sorted) == MaxPausedKeys:
		return false
	default:
		q.pausedKeys.sorted = slices.Concat(q.pausedKeys.sorted[:at], []Key{key}, q.pausedKeys.sorted[at:])
		q.pausedKeys.weight += 2 + len(key)
		q.Interruptions++
	}
	return true
}

// PausedKeys lists in order the keys that an operator has paused. The list stays good, and must not be altered.
func (v View) PausedKeys() []Key { return v.q.pausedKeys.sorted }

// KeyBytes is what counts against a key's key_limit.
func (v View) KeyBytes(key Key) sat.Size {
	bytes := v.q.leases.keyBytes[key]
	if lane := v.lane(key); lane != nil {
		bytes.Add(lane.bytes)
	}
	return bytes
}
