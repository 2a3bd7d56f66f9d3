package explain

import (
	"fmt"
	"math/bits"

	"github.com/sluicemq/sluice/limits"
)

// A key is hot with this share of the ready messages, if those are more than a few.
const (
	hotShare = 2.0 / 3
	few      = 10
)

// starvedByOrder reports whether workers idle because every waiting key is being worked on.
func (e *Evidence) starvedByOrder() bool {
	all, idle := e.workers()
	return e.Ordered && all > 1 && 2*idle >= all && e.Quota == nil && e.Breaker == nil
}

// floodingKey returns the key that has most of the ready messages, if one does.
func (e *Evidence) floodingKey() (Key, bool) {
	if e.Ready <= few || len(e.Keys) == 0 {
		return Key{}, false
	}
	return e.Keys[0], e.Keys[0].Key != "" && float64(e.Keys[0].Ready) >= hotShare*float64(e.Ready)
}

// limitKeys is the command that holds each key to a round size, at most half of what this one has.
func (e *Evidence) limitKeys(flooding Key) string {
	half := ratio(float64(e.Bytes), float64(e.held()+e.PausedKeys.Ready)) * float64(flooding.Ready) / 2
	size := limits.Size(1) << (bits.Len64(uint64(max(half, 1<<10))) - 1)
	return setCommand(e.Queue, "--key-limit", size.String())
}

func hotKey(e *Evidence) *Finding {
	if e.halted() || !e.backedUp() || e.Ready <= few || len(e.Keys) == 0 {
		return nil
	}
	top := e.Keys[0]
	share := float64(top.Ready) / float64(e.Ready)
	subject := "Key " + quote(top.Key)
	if top.Key == "" {
		subject = "The lane of messages with no key"
	}
	f := &Finding{Cause: HotKey, Evidence: fmt.Sprintf("%s has %s of the %s (%.0f%%).", subject, Number(top.Ready), count(e.Ready, "ready message"), 100*share)}
	switch all, idle := e.workers(); {
	case e.starvedByOrder():
		f.Evidence += fmt.Sprintf(" The queue is ordered, so a key is worked on one message at a time, and %d of %s are idle.", idle, count(all, "worker"))
		f.Advice = "More consumers will not help. Publish with finer keys or, if order does not matter, give it up."
		f.Remedy = setCommand(e.Queue, "--ordered=false")
	case top.Key != "" && share >= hotShare && (e.Quota != nil || e.overloaded()):
		f.Evidence += " Other keys still get their turns."
		f.Advice = "Find out who publishes it. A publish quota with `--per key` would hold that producer alone back."
		if f.Key, f.Remedy = top.Key, KeyCommand("queue peek", e.Queue, top.Key); e.KeyLimit == 0 {
			f.Advice = fmt.Sprintf("Find out who publishes it, with `%s`. A limit on each key holds that producer alone back.", f.Remedy)
			f.Remedy = e.limitKeys(top)
		}
	default:
		return nil
	}
	return f
}
