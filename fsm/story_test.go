package fsm_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// TestStories plays each script in testdata/stories and compares what a user could observe.
// Every line is one log entry. Each story runs straight through at the latest level, and at
// each level on a replica that is rebuilt from a checkpoint after every entry. One that begins with
// "stepwise" leaves out the levels before that. Rewrite with -rewrite.
func TestStories(t *testing.T) {
	datadriven.Walk(t, "testdata/stories", func(t *testing.T, path string) {
		plain := newStory(t, codec.Latest, false)
		var restored []*story
		for level := range codec.Latest + 1 {
			restored = append(restored, newStory(t, level, true))
		}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "stepwise" {
				restored = restored[codec.Stepwise:]
				return ""
			}
			got := plain.play(d)
			for _, s := range restored {
				if again := s.play(d); got != again {
					t.Fatalf("%s: a restored replica of level %d tells\n%s\nwhere the other tells\n%s", d.Pos, s.View().Level(), again, got)
				}
			}
			return got
		})
	})
}

type story struct {
	*replica
	restoring bool
	out       strings.Builder
	// asked holds a label for each ticket, and consumers each name in the order it appeared.
	asked     []string
	consumers []*reader
	permits   map[string]uint64
}

type reader struct {
	name   string
	id     queue.ConsumerID
	credit queue.Credit
	tags   map[string]uint64 // by body
}

func newStory(t *testing.T, level codec.Level, restoring bool) *story {
	s := &story{replica: newReplica(t), restoring: restoring, permits: map[string]uint64{}}
	t.Cleanup(func() { s.close() })
	s.apply(epoch, nil, batch(1, 0, &fsm.RaiseLevel{Level: level}))
	return s
}

// line is a verb, its words and its name=value options.
type line struct {
	t       testkit.T
	words   []string
	options map[string]string
}

func parseLine(t testkit.T, text string) (verb string, l line) {
	l = line{t: t, options: map[string]string{}}
	fields := strings.Fields(text)
	for _, field := range fields[1:] {
		if name, value, ok := strings.Cut(field, "="); ok {
			l.options[name] = value
		} else {
			l.words = append(l.words, field)
		}
	}
	return fields[0], l
}

func (l line) number(name string, otherwise int) int {
	n, err := strconv.Atoi(cmp.Or(l.options[name], strconv.Itoa(otherwise)))
	testkit.Must(l.t, err)
	return n
}

func (l line) duration(name string) time.Duration {
	d, err := time.ParseDuration(cmp.Or(l.options[name], "0"))
	testkit.Must(l.t, err)
	return d
}

func (l line) yes(name string) bool { return l.options[name] == "yes" }

func (s *story) play(d *datadriven.TestData) string {
	s.out.Reset()
	if d.Cmd == "policy" {
		s.run(1, "", setPolicy(s.t, d.Input))
		return s.out.String()
	}
	for text := range strings.Lines(d.Input) {
		s.step(parseLine(s.t, text))
	}
	return s.out.String()
}

var verdicts = map[string]queue.Verdict{
	"ack": queue.Done, "fail": queue.Failed, "hopeless": queue.Hopeless,
	"handback": queue.Released, "snooze": queue.Postponed, "snoozekey": queue.KeyPostponed,
}

var actions = map[string]fsm.Action{
	"pause": fsm.Pause, "resume": fsm.Resume, "purge": fsm.Purge, "delete": fsm.Delete, "redrive": fsm.Redrive,
}

func (s *story) step(verb string, l line) {
	node := uint64(l.number("node", 1))
	if verdict, ok := verdicts[verb]; ok {
		r := s.reader(l.words[0])
		settle := &fsm.Settle{Consumer: r.id.Number, Credit: r.credit, Ending: queue.Ending{Verdict: verdict, Delay: l.duration("for"), Reason: l.options["reason"]}}
		for _, body := range l.words[1:] {
			settle.Tags = append(settle.Tags, r.tags[body])
		}
		s.run(r.id.Owner, "", settle)
		return
	}
	if action, ok := actions[verb]; ok {
		s.run(node, "", &fsm.Manage{Queue: destination.Name(l.words[0]), Action: action, Limit: int64(l.number("limit", 1000))})
		return
	}
	switch verb {
	case "publish": // DESTINATION BODY...: one publish each
		for _, body := range l.words[1:] {
			s.run(node, body, s.publish(l, l.words[0]+":"+body))
		}
	case "commit": // DESTINATION:BODY... ack=CONSUMER:BODY
		s.run(node, "commit", s.publish(l, l.words...))
	case "consume":
		s.consume(node, l)
	case "credit":
		r := s.reader(l.words[0])
		r.credit = credit(l.number("window", 1))
		s.run(r.id.Owner, "", &fsm.Settle{Consumer: r.id.Number, Credit: r.credit})
	case "stop", "die":
		r := s.reader(l.words[0])
		s.run(r.id.Owner, "", &fsm.Detach{Consumer: r.id.Number, Died: verb == "die", Seen: math.MaxUint64})
	case "crash":
		s.tell(s.apply(s.now(), []uint64{node}))
	case "acquire":
		s.run(node, l.options["as"], &fsm.Acquire{
			Quotas: l.words, Key: l.options["key"], N: int64(l.number("n", 1)), Patience: l.duration("wait"), Detached: l.yes("detached"), Reserve: l.yes("reserve"),
			Call: account.Call{Client: uint64(l.number("client", 0)), Seq: uint64(l.number("seq", 0)), Resent: l.yes("resent")},
		})
	case "settle":
		s.run(node, l.words[0], &fsm.Release{Permit: s.permits[l.words[0]], Costs: among(account.Cost{N: int64(l.number("used", 0))})})
	case "assign": // KEY PLAN
		s.run(node, "", &fsm.Assign{Assignments: among(account.Assignment{Key: l.words[0], Plan: l.words[1]})})
	case "withdraw":
		s.run(node, "", &fsm.Withdraw{Ticket: uint64(slices.Index(s.asked, l.words[0]) + 1)})
	case "release":
		s.run(node, "", &fsm.Release{Permit: s.permits[l.words[0]], Result: map[bool]limits.Result{true: limits.Failed}[l.yes("failed")]})
	case "wait":
		d, err := time.ParseDuration(l.words[0])
		testkit.Must(s.t, err)
		s.wait(s.now() + int64(d))
	case "ticks": // DURATION: how many entries the leader writes unasked in that time
		before := s.View().Applied().Index
		s.step("wait", l)
		fmt.Fprintf(&s.out, "%d ticks\n", s.View().Applied().Index-before-1)
	case "show":
		s.show(l.words)
	default:
		s.t.Fatalf("unknown verb %q", verb)
	}
}

func (s *story) publish(l line, messages ...string) *fsm.Publish {
	p := &fsm.Publish{MayBlock: l.yes("block"), Stream: fsm.Stream{
		Producer: l.options["producer"], Seq: uint64(l.number("seq", 0)), After: uint64(l.number("after", 0)),
		Seen: uint64(l.number("seen", 0)), Age: l.duration("age"), Skipped: refusal.Code(l.options["skipped"]),
	}}
	for _, text := range messages {
		to, body, _ := strings.Cut(text, ":")
		m := newMessage(to, body)
		m.Key, m.DedupID, m.Topic, m.NonPersistent = l.options["key"], l.options["dedup"], l.yes("topic"), l.yes("temp")
		m.Priority, m.Size, m.Delay, m.TTL = l.number("priority", 4), sat.SizeOf(l.number("size", 10)), l.duration("delay"), l.duration("ttl")
		p.Messages = append(p.Messages, m)
	}
	if name, body, ok := strings.Cut(l.options["ack"], ":"); ok {
		p.Acks = []fsm.Ack{{Consumer: s.reader(name).id, Tag: s.reader(name).tags[body]}}
	}
	return p
}

func (s *story) consume(node uint64, l line) {
	r := &reader{name: l.options["as"], credit: credit(l.number("window", 1)), tags: map[string]uint64{}}
	s.consumers = append(s.consumers, r)
	r.id = queue.ConsumerID{Owner: node, Number: uint64(len(s.consumers))}
	kind := map[string]queue.Kind{"durable": queue.Durable, "subscriber": queue.Subscriber}[l.options["kind"]]
	s.run(node, "", &fsm.Subscribe{Consumer: r.id.Number, Queue: destination.Name(l.words[0]), Kind: kind, Credit: r.credit})
}

func (s *story) reader(name string) *reader {
	i := slices.IndexFunc(s.consumers, func(r *reader) bool { return r.name == name })
	if i < 0 {
		s.t.Fatalf("nobody consumes as %q", name)
	}
	return s.consumers[i]
}

func (s *story) run(node uint64, label string, command fsm.Command) {
	s.asked = append(s.asked, label)
	s.tell(s.apply(s.now(), nil, batch(node, uint64(len(s.asked)-1), command)))
}

// wait ticks as a leader does: only when something is due.
func (s *story) wait(until int64) {
	for due := s.NextDue(); due != 0 && due <= until; due = s.NextDue() {
		effects := s.apply(max(due, s.now()), nil)
		if len(effects.Answers)+len(effects.Deliveries) > 0 {
			fmt.Fprintf(&s.out, "at %s:\n", time.Duration(s.now()-epoch).Round(time.Millisecond))
		}
		s.tell(effects)
	}
	s.tell(s.apply(until, nil))
}

func (s *story) tell(effects *fsm.Effects) {
	for _, a := range effects.Answers {
		s.tellAnswer(s.asked[a.To.Ticket-1], a)
	}
	for _, d := range effects.Deliveries {
		content := s.read(queue.Held{Ref: d.Ref})
		if content == nil {
			s.t.Fatalf("message %d was delivered without a body", d.Ref.ID)
		}
		r := s.consumers[d.Consumer.Number-1]
		r.tags[string(content.Body)] = d.Tag
		fmt.Fprintf(&s.out, "%s gets %s", r.name, content.Body)
		if d.Ref.Failures > 0 {
			fmt.Fprintf(&s.out, ", attempt %d", d.Ref.Failures+1)
		}
		if note := d.Ref.Note; d.Ref.Origin() != "" {
			fmt.Fprintf(&s.out, ", from %s after %d: %s", note.Origin, note.Failures, note.Reason())
		}
		s.out.WriteString("\n")
	}
	for _, stop := range effects.Stops {
		fmt.Fprintf(&s.out, "%s is stopped: %s\n", s.consumers[stop.Consumer.Number-1].name, stop.Cause.Code)
	}
	if s.restoring {
		s.restore()
	}
}

func (s *story) tellAnswer(label string, a fsm.Answer) {
	switch {
	case a.Refusal != nil && a.Refusal.RetryAfter > 0:
		fmt.Fprintf(&s.out, "%s refused: %s by %s, retry in %s\n", label, a.Refusal.Code, a.Refusal.Limit, a.Refusal.RetryAfter)
	case a.Refusal != nil:
		fmt.Fprintln(&s.out, strings.TrimSpace(fmt.Sprintf("%s refused: %s", label, a.Refusal.Code)))
	case a.Blocked:
		fmt.Fprintf(&s.out, "%s waits\n", label)
	case a.Duplicate:
		fmt.Fprintf(&s.out, "%s repeats #%d\n", label, a.ID)
	case a.ID != 0:
		fmt.Fprintf(&s.out, "%s is #%d\n", label, a.ID)
	case a.Grant != nil:
		s.permits[label] = a.Grant.Permit
		fmt.Fprintf(&s.out, "%s granted, %d left in %s", label, a.Grant.Remaining, a.Grant.Quota)
		if a.Grant.Delay > 0 {
			fmt.Fprintf(&s.out, ", in %s", a.Grant.Delay)
		}
		s.out.WriteString("\n")
	}
}

func (s *story) show(names []string) {
	for _, name := range names {
		store, temp := s.View().Accounts().Usage()
		switch q, exists := s.View().Queue(destination.Name(name)); {
		case name == "usage":
			fmt.Fprintf(&s.out, "store %d, temp %d\n", store.Used, temp.Used)
		case !exists:
			fmt.Fprintf(&s.out, "%s does not exist\n", name)
		default:
			n := q.Stats()
			fmt.Fprintf(&s.out, "%s: %d ready, %d delayed, %d unacked, %d dropped, %d bytes\n",
				name, n.Ready, n.Delayed, n.Unacked, n.Counts.Dropped, n.Bytes)
		}
	}
}
