package special

import (
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/special/advisory"
	"github.com/sluicemq/sluice/internal/special/statistics"
)

const (
	managementTopic = "ActiveMQ.Scheduler.Management"
	agentTopic      = "ActiveMQ.Agent"
)

// role is what a name is for.
type role uint8

const (
	ordinary role = iota
	management
	figures
	advisories
	agent
	jobs
	// mixed is a composite with a special member that cannot be one.
	mixed
)

func roleOfMember(d jmsmodel.Destination) role {
	switch {
	case d.IsTemporary():
		return ordinary
	case strings.EqualFold(d.Name[:min(len(d.Name), len(managementTopic))], managementTopic):
		return management
	case strings.HasPrefix(d.Name, statistics.Prefix):
		return figures
	case d.IsTopic() && strings.HasPrefix(d.Name, advisory.Prefix):
		return advisories
	case d.IsTopic() && d.Name == agentTopic:
		return agent
	case d.Name == string(destination.Jobs):
		return jobs
	}
	return ordinary
}

func roleOf(d jmsmodel.Destination) role {
	first, rest, _ := strings.Cut(d.Name, ",")
	whole := roleOfMember(jmsmodel.ParseDestination(strings.TrimSpace(first), d.Kind))
	if rest == "" {
		return whole
	}
	for name := range strings.SplitSeq(rest, ",") {
		// A request for statistics names further queues after its commas.
		member := roleOfMember(jmsmodel.ParseDestination(strings.TrimSpace(name), d.Kind))
		if member != whole && (whole != figures || member != ordinary) {
			return mixed
		}
	}
	return whole
}

// refusal says why a destination of this role cannot be sent to or read, whichever it cannot.
func (r role) refusal(d jmsmodel.Destination) *refusal.Error {
	why := [...]string{
		management: "only takes requests; give yours a JMSReplyTo, and read that",
		figures:    "only takes requests; give yours a JMSReplyTo, and read that",
		advisories: "is an advisory topic, to which only the broker sends; use another name",
		agent:      "is the command agent, which is not supported; use the sluice command or the HTTP API",
		jobs:       "is the scheduler's own; send with AMQ_SCHEDULED_DELAY, and browse through " + managementTopic,
		mixed:      "has a special destination beside others; use each by itself",
	}
	return refusal.New(jmsmodel.BadDestination, "%.120q %s", d, why[r])
}

// Is reports whether a destination is special, or has a member that is.
func Is(d jmsmodel.Destination) bool { return roleOf(d) != ordinary }

// CheckSource refuses a special destination that cannot be read, and reports whether d is advisory topics.
func CheckSource(d jmsmodel.Destination) (isAdvisory bool, _ *refusal.Error) {
	r := roleOf(d)
	if r == ordinary || r == advisories {
		return r == advisories, nil
	}
	return false, r.refusal(d)
}
