package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
)

// Placeholder stands for a queue's name in a Target.
const Placeholder = "{queue}"

// Target is the value of retry_queue or dead_letter: a queue's name, or a template for one.
type Target string

// Targets lists the queues that q sends messages on to.
func (q *Queue) Targets() (targets []Target) {
	for _, setting := range []*string{q.RetryQueue, q.DeadLetter} {
		if name := valueOr(setting, ""); name != "" {
			targets = append(targets, Target(name))
		}
	}
	return targets
}

// IsTemplate reports whether it has the placeholder.
func (t Target) IsTemplate() bool { return strings.Contains(string(t), Placeholder) }

// Yields reports whether the target is, or could expand to, the name.
func (t Target) Yields(name destination.Name) bool {
	prefix, suffix, template := strings.Cut(string(t), Placeholder)
	if !template {
		return string(t) == string(name)
	}
	return len(name) > len(prefix)+len(suffix) && strings.HasPrefix(string(name), prefix) && strings.HasSuffix(string(name), suffix)
}

// Reach is a pattern that covers all that the target yields. The entry's own pattern does not narrow
// it, as a subscription has its topic's entry and a name of its subscriber's choosing.
func (t Target) Reach() string {
	prefix, _, template := strings.Cut(string(t), Placeholder)
	if !template {
		return string(t)
	}
	return prefix[:strings.LastIndexByte(prefix, '.')+1] + ">"
}

// expand returns "", which is the default, for a queue that a template cannot serve: a temporary, which
// would leave a lasting queue behind, one that the template itself yields, or one whose name is too long.
func (t Target) expand(name destination.Name) string {
	prefix, suffix, template := strings.Cut(string(t), Placeholder)
	switch own := name.Base(); {
	case !template || own.IsPattern():
		return string(t)
	case own == "" || own.IsTemporary() || t.Yields(own) || len(prefix)+len(own)+len(suffix) > destination.MaxLength:
		return ""
	default:
		return prefix + string(own) + suffix
	}
}

// check is for the target under the entry of this name or pattern.
func (t Target) check(entry destination.Name) error {
	switch rest := strings.Replace(string(t), Placeholder, "", 1); {
	case strings.ContainsAny(rest, "{}"):
		return fmt.Errorf("%.60q has braces that mean nothing; the only placeholder is %s, and it may appear once", t, Placeholder)
	case !t.IsTemplate():
		return nil
	case rest == "":
		return errors.New(`it names the queue itself; add a word, as in "DLQ.{queue}"`)
	case !entry.IsPattern() && t.expand(entry) == "":
		return fmt.Errorf("a template does not serve a temporary queue, a queue that it yields itself, or a name that it would take past %d bytes; "+
			"write the name out", destination.MaxLength)
	}
	return nil
}
