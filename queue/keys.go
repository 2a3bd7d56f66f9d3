package queue

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// MaxPausedKeys bounds the paused keys of a queue, which are part of its record.
const MaxPausedKeys = 4096

// keys is what a queue knows of single keys outside their lanes, and so keeps through a purge.
type keys struct {
	// paused is sorted. It is replaced, never changed.
	paused []Key
	weight int
	// leased has the bytes of each key's leases. It is derived, and nil unless there is a key_limit.
	leased map[Key]sat.Size
}

func (k *keys) Code(c *codec.Coder) {
	codec.AddedRecords(c, codec.Stepwise, &k.paused)
	codec.Added(c, codec.Stepwise, &k.weight, codec.Int)
}

func (k *keys) isPaused(key Key) bool {
	_, found := slices.BinarySearch(k.paused, key)
	return found
}

func (k *keys) addLeased(key Key, bytes sat.Size) {
	if k.leased == nil {
		return
	}
	if total := k.leased[key].Plus(bytes); total.Exceeds(0) {
		k.leased[key] = total
	} else {
		delete(k.leased, key)
	}
}

func (k *keys) countLeased(policy *Policy, holders []*Consumer) {
	if k.leased = nil; policy.KeyLimit == 0 {
		return
	}
	k.leased = map[Key]sat.Size{}
	for _, c := range holders {
		for lease := range c.Leases() {
			k.addLeased(lease.Key, lease.Ref.Size)
		}
	}
}

// bars reports whether a key may have no message leased, for a reason that its lane does not know.
func (q *Queue) bars(key Key) bool { return q.busy[key] > 0 || q.keys.isPaused(key) }

// PauseKey stops or resumes the deliveries of one key. Resuming also ends its wait for a retry or a handler.
// It reports false if too many are paused.
func (q *Queue) PauseKey(env *Env, key Key, paused bool) bool {
	if !paused {
		lane := q.backlog.lane(env, key)
		q.backlog.setAlarm(env, key, lane, resume, sat.Time{})
		q.backlog.settleLane(env, key, lane)
	}
	switch at, was := slices.BinarySearch(q.keys.paused, key); {
	case was == paused:
	case was:
		q.keys.paused = slices.Concat(q.keys.paused[:at], q.keys.paused[at+1:])
		q.keys.weight -= 2 + len(key)
		q.regroup(env)
	case len(q.keys.paused) == MaxPausedKeys:
		return false
	default:
		q.keys.paused = slices.Concat(q.keys.paused[:at], []Key{key}, q.keys.paused[at:])
		q.keys.weight += 2 + len(key)
		q.Interruptions++
	}
	return true
}

// PausedKeys lists in order the keys that an operator has paused. The list stays good, and must not be altered.
func (v View) PausedKeys() []Key { return v.q.keys.paused }

// KeyBytes is what counts against a key's key_limit.
func (v View) KeyBytes(key Key) sat.Size {
	bytes := v.q.keys.leased[key]
	if lane := v.lane(key); lane != nil {
		bytes.Add(lane.bytes)
	}
	return bytes
}
