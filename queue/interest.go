package queue

import (
	"crypto/sha256"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/selector"
)

// A queue that topics feed may want only some of their messages. Apply runs no selector: the node that
// proposes a message tries those that the message may meet, and logs which it matched.

// maxSelectors bounds what a queue remembers. With more, it wants everything.
const maxSelectors = 64

// Selector is a JMS selector as a consumer or a route gave it. One with no text matches everything.
type Selector struct {
	Text   string
	Typing selector.Typing
	// ID stands for the rest in Verdicts.
	ID SelectorID
}

// SelectorID is the start of a hash.
type SelectorID = string

const selectorIDBytes = 8

// NewSelector gives it its id.
func NewSelector(text string, typing selector.Typing) Selector {
	if text == "" {
		return Selector{}
	}
	sum := sha256.Sum256(strconv.AppendBool([]byte(text), bool(typing)))
	return Selector{text, typing, SelectorID(sum[:selectorIDBytes])}
}

// Code lists the stored fields.
func (s *Selector) Code(c *codec.Coder) {
	codec.String(c, &s.Text)
	if codec.Bool(c, (*bool)(&s.Typing)); c.Reading() {
		*s = NewSelector(s.Text, s.Typing)
	}
}

// Verdicts is what a node found when it tried selectors on a message.
type Verdicts struct {
	// Policy is the version under which it listed them, and AsOf the last number that NewID had given out.
	// AsOf is 0 if it tried only those of routes.
	Policy, AsOf uint64
	// Matched is the ids of those that matched, in order and run together.
	Matched string
}

// Code lists the stored fields.
func (v *Verdicts) Code(c *codec.Coder) {
	codec.Int(c, &v.Policy)
	codec.Int(c, &v.AsOf)
	codec.String(c, &v.Matched)
}

// Match reports whether a selector is among those that matched.
func (v *Verdicts) Match(id SelectorID) bool {
	_, found := sort.Find(len(v.Matched)/selectorIDBytes, func(i int) int {
		return strings.Compare(id, v.Matched[i*selectorIDBytes:][:selectorIDBytes])
	})
	return found
}

// Interest is which of its topics' messages a queue wants. With no selectors it wants all.
type Interest struct {
	Selectors []Selector
	// Virtual says that it is a subscription which stands in for the queues of virtual topics.
	Virtual bool
	// own says that the selector is part of a durable subscription. Otherwise they count under SelectorAware.
	own bool
	// since is a number from NewID, given out when it last gained a selector.
	since uint64
}

func (in *Interest) code(c *codec.Coder) {
	codec.AddedRecords(c, codec.Stepwise, &in.Selectors)
	codec.Added(c, codec.Stepwise, &in.Virtual, codec.Bool)
	codec.Added(c, codec.Stepwise, &in.own, codec.Bool)
	codec.Added(c, codec.Stepwise, &in.since, codec.Int)
}

func (in *Interest) weight() (weight int) {
	for i := range in.Selectors {
		weight += selectorIDBytes + len(in.Selectors[i].Text)
	}
	return weight
}

// Wants errs towards keeping a message: one whose node did not know a selector yet is left to the consumer's filter.
func (q *Queue) Wants(v *Verdicts) bool {
	in := &q.Interest
	if len(in.Selectors) == 0 || v.AsOf < in.since || !in.own && !q.policy.SelectorAware {
		return true
	}
	return slices.ContainsFunc(in.Selectors, func(s Selector) bool { return s.Text == "" || v.Match(s.ID) })
}

// Widen has it want everything, for lack of room to say more.
func (in *Interest) Widen() { in.Selectors, in.own = nil, false }

// Select makes a selector a durable subscription's own. It reports whether that had another, as JMS then
// takes it for a new subscription.
func (q *Queue) Select(env *Env, s Selector) (replaced bool) {
	in := &q.Interest
	if in.own && in.Selectors[0] == s {
		return false
	}
	replaced = in.own && in.Selectors[0].Text != s.Text
	in.Selectors, in.own, in.since = []Selector{s}, true, env.NewID()
	return replaced
}

// Remember comes before a consumer joins. Its selector stays when it leaves, so that it misses nothing while away.
func (q *Queue) Remember(env *Env, s Selector) {
	switch in := &q.Interest; {
	case in.own:
	case !q.policy.SelectorAware:
		in.Selectors = nil
	case len(in.Selectors) == 0 && len(q.roster.all) > 0: // what those want was never noted
	case slices.ContainsFunc(in.Selectors, func(known Selector) bool { return known == s || known.Text == "" }):
	case s.Text == "" || len(in.Selectors) == maxSelectors:
		in.Selectors = []Selector{{}}
	default:
		in.Selectors, in.since = append(slices.Clip(in.Selectors), s), env.NewID()
	}
}
