package fsm

import (
	"fmt"
	"strings"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/queue"
)

// maxQuotedChange is how much of a change of policy a summary shows.
const maxQuotedChange = 200

// ReadCommand undoes AppendCommand, but for the ticket. The command aliases data.
func ReadCommand(data []byte) (Command, error) {
	command, _, err := readCommand(new(codec.Coder), data, newCommand)
	return command, err
}

// Describe says in users' words what the batches ask for, with a line for each kind of request.
func Describe(batches []Batch) []string {
	var s Summary
	for _, batch := range batches {
		for _, data := range batch.Commands {
			if command, err := ReadCommand(data); err == nil {
				s.Add(command)
			} else {
				s.count(1, "command", "commands", " that cannot be read")
			}
		}
	}
	return s.Lines()
}

// Summary counts commands by what they mean to users. The zero value is empty.
type Summary struct {
	phrases []phrase
	counts  map[phrase]int
}

// phrase is a noun in both numbers, and what follows it.
type phrase struct{ one, many, rest string }

// Lines has one for each kind of request, in the order in which they first came.
func (s *Summary) Lines() []string {
	lines := make([]string, len(s.phrases))
	for i, p := range s.phrases {
		noun := p.many
		if s.counts[p] == 1 {
			noun = p.one
		}
		lines[i] = fmt.Sprintf("%d %s%s", s.counts[p], noun, p.rest)
	}
	return lines
}

// Add counts a command, unless it is the nodes' own business, such as a consumer's credit.
func (s *Summary) Add(command Command) {
	switch c := Unwrap(command).(type) {
	case *Publish:
		s.addPublish(c)
	case *Settle:
		if c.Ending.Verdict == queue.Done {
			s.count(len(c.Tags), "ack", "acks", "")
		} else {
			s.count(len(c.Tags), "delivery", "deliveries", " failed, postponed or given back")
		}
	case *Subscribe:
		if c.Kind == queue.Durable {
			s.count(1, "start", "starts", fmt.Sprintf(" of subscription %q, which if it was new has missed all later messages", c.Queue))
		} else {
			s.count(1, "start", "starts", fmt.Sprintf(" of a consumer of %q", c.Queue))
		}
	case *Detach:
		s.count(1, "end", "ends", " of a consumer")
	case *Acquire:
		s.count(1, "request", "requests", fmt.Sprintf(" to quota %q", strings.Join(c.Quotas, ",")))
	case *Release:
		s.count(1, "release", "releases", " of a permit")
	case *ChangePolicy:
		s.count(1, "policy change", "policy changes", fmt.Sprintf(": %.*s", maxQuotedChange, c.Change))
	case *Manage:
		s.count(1, "request", "requests", fmt.Sprintf(" to %s %q", c.Action.verb(), c.Queue))
	case *StartOperation:
		s.count(1, "start", "starts", " of an operation on chosen messages")
	case *AdvanceOperation:
		s.count(1, "step", "steps", " of an operation on chosen messages")
	case *Complete:
		s.count(1, "end", "ends", " of an XA transaction")
	case *Fire:
		s.count(len(c.Firings), "scheduled message", "scheduled messages", " sent or cancelled")
	case *SetUser:
		s.count(1, "change", "changes", fmt.Sprintf(" to user %q", c.Name))
	case *RemoveUser:
		s.count(1, "removal", "removals", fmt.Sprintf(" of user %q", c.Name))
	}
}

func (s *Summary) addPublish(p *Publish) {
	var within string
	if len(p.Messages) > 1 || len(p.Acks) > 0 {
		within = " in a transaction"
	}
	for i := range p.Messages {
		to := " to %q%s"
		if p.Messages[i].Topic {
			to = " to topic %q%s"
		}
		s.count(1, "publish", "publishes", fmt.Sprintf(to, p.Messages[i].To, within))
	}
	s.count(len(p.Acks), "ack", "acks", within)
}

func (s *Summary) count(n int, one, many, rest string) {
	if n == 0 {
		return
	}
	if s.counts == nil {
		s.counts = map[phrase]int{}
	}
	p := phrase{one, many, rest}
	if s.counts[p] == 0 {
		s.phrases = append(s.phrases, p)
	}
	s.counts[p] += n
}
