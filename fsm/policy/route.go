package policy

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/selector"
)

// Route forwards what is published to one destination, or to all that match a pattern. Its methods apply the defaults.
type Route struct {
	From      *string   `json:"from,omitempty"`
	To        *[]string `json:"to,omitempty"`
	Where     *string   `json:"where,omitempty"`
	Keep      *bool     `json:"keep,omitempty"`
	Unmatched *string   `json:"unmatched,omitempty"`
}

const (
	maxRoutes = 1000
	// maxTargets bounds one route's list, and maxVirtuals the different virtual targets of all routes.
	maxTargets  = 256
	maxVirtuals = 64

	unmatchedKeep, unmatchedDrop = "keep", "drop"
)

// RouteKeys lists the settings of a Route. The caller must not modify the list.
func RouteKeys() []Key[Route] { return routeKeys }

var routeKeys = table[Route]{
	key("from", checkedText(checkSource), func(r *Route) **string { return &r.From },
		"queue://NAME or topic://NAME whose messages are forwarded; the name may be a pattern"),
	key("to", notation[[]string]{nameList.name, parseTargets, nameList.format}, func(r *Route) **[]string { return &r.To },
		"queues and topics that each get a copy; queue://Sub.*.{topic} makes a virtual topic"),
	key("where", checkedText(checkSelector), func(r *Route) **string { return &r.Where },
		"JMS selector over headers and properties that a message must match (default: all do)"),
	key("keep", boolean, func(r *Route) **bool { return &r.Keep },
		"leave a copy of what is forwarded where it was published (default false)"),
	key("unmatched", oneOf(unmatchedKeep, unmatchedDrop), func(r *Route) **string { return &r.Unmatched },
		"what becomes of a message that no route's where matches (default keep: it stays where it was published)"),
}

// Source is what the route takes messages from. Its name may be a pattern.
func (r *Route) Source() destination.Destination { return destination.Parse(valueOr(r.From, "")) }

// Targets lists the destinations that it names, and apart from them the queues of a virtual topic.
func (r *Route) Targets() (named []destination.Destination, virtual []destination.Virtual) {
	for _, text := range valueOr(r.To, nil) {
		to := destination.Parse(text)
		if v, ok := destination.ParseVirtual(to.Name); ok {
			virtual = append(virtual, v)
		} else {
			named = append(named, to)
		}
	}
	return named, virtual
}

// Condition is the selector that a message must match, or "".
func (r *Route) Condition() string { return valueOr(r.Where, "") }

// Keeps reports whether a message that it forwards stays at its source too.
func (r *Route) Keeps() bool { return valueOr(r.Keep, false) }

// DropsUnmatched reports whether a message that no route forwards is discarded.
func (r *Route) DropsUnmatched() bool { return valueOr(r.Unmatched, unmatchedKeep) == unmatchedDrop }

// checkText looks at all that needs Unicode tables or the selector's grammar.
func (r *Route) checkText(place Place) error {
	if err := destination.Name(place.Name).Check(); err != nil {
		return &problem{place, err}
	}
	return routeKeys.checkNames(place, r)
}

func checkSelector(text string) error {
	if err := checkQuotes(text); err != nil {
		return err
	}
	_, err := selector.Parse(text, selector.Loose)
	return err
}

func checkSource(text string) error {
	return cmp.Or(checkEnd(text), destination.Parse(text).Name.CheckPattern())
}

// checkEnd is for either end of a route.
func checkEnd(text string) error {
	switch d := destination.Parse(text); {
	case strings.Contains(string(d.Name), "://"):
		return cmp.Or(checkQuotes(text), fmt.Errorf("%.60q is neither a queue nor a topic; write queue://NAME or topic://NAME", text))
	case d.Name.IsTemporary():
		return errors.New("a temporary destination ends with its session, and a route does not; name a lasting one")
	}
	return checkQuotes(text)
}

func parseTargets(text string) ([]string, error) {
	targets, listed := []string{}, map[destination.Destination]bool{}
	for target := range strings.FieldsFuncSeq(text, separatesNames) {
		to := destination.Parse(target)
		if err := cmp.Or(checkEnd(target), checkTarget(to)); err != nil {
			return nil, err
		}
		if listed[to] {
			return nil, fmt.Errorf("%q is listed twice; remove one", target)
		}
		if targets, listed[to] = append(targets, target), true; len(targets) > maxTargets {
			return nil, fmt.Errorf("the list is too long; name at most %d destinations, or use a topic", maxTargets)
		}
	}
	return targets, nil
}

func checkTarget(to destination.Destination) error {
	v, virtual := destination.ParseVirtual(to.Name)
	switch {
	case virtual && !to.Topic:
		return v.Check()
	case to.Name.IsPattern() || strings.ContainsAny(string(to.Name), "{}"):
		return fmt.Errorf("%.60q is no one destination; write the name out, or for a virtual topic write queue://Sub.*.%s", to, destination.TopicWord)
	}
	return to.Name.Check()
}
