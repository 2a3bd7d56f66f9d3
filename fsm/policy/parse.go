package policy

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The keys that hold other keys, within an entry.
const (
	breakerGroup   = "breaker"
	plansGroup     = "plans"
	overridesGroup = "overrides"
	headersGroup   = "headers"
)

var sections = []string{UsageSection, QueuesSection, TopicsSection, RoutesSection, QuotasSection, SchedulesSection}

// Parse reads and checks a policy file, in YAML or JSON. An error names its line.
func Parse(file []byte) (*Document, error) {
	root, err := readYAML(file)
	if err != nil {
		return nil, err
	}
	p := parser{lines: map[Place]int{}}
	d := &Document{}
	if err := p.document(d, root); err != nil {
		return nil, err
	}
	checked, err := new(Document).With(Change{Set: *d})
	if found, ok := errors.AsType[*problem](err); ok {
		return nil, fmt.Errorf("line %d: %w", p.lines[found.place], err)
	}
	return checked, err
}

type parser struct {
	tree
	// lines says where each entry and setting was given.
	lines map[Place]int
}

// note records that place is given at node, and refuses a second time.
func (p *parser) note(place Place, node *yaml.Node) error {
	if first, ok := p.lines[place]; ok {
		return errorAt(node, fmt.Errorf("%s is already given on line %d; keep one of the two", place, first))
	}
	p.lines[place] = node.Line
	return nil
}

func (p *parser) document(d *Document, root *yaml.Node) error {
	return p.each(root, "the policy", fold, func(key, value *yaml.Node) error {
		switch section := fold(key.Value); section {
		case UsageSection:
			place := Place{Section: UsageSection}
			return p.each(value, UsageSection, fold, func(key, value *yaml.Node) error {
				return readSetting(p, usageKeys, &d.Usage, place, "", key, value)
			})
		case QueuesSection, TopicsSection:
			return p.each(value, section, exact, func(name, entry *yaml.Node) error {
				q, err := p.queue(Place{Section: section, Name: name.Value}, name, entry)
				entries := d.byPattern(section)
				*entries = put(*entries, name.Value, q)
				return err
			})
		case RoutesSection:
			return p.each(value, RoutesSection, exact, func(name, entry *yaml.Node) error {
				r, err := p.route(Place{Section: RoutesSection, Name: name.Value}, name, entry)
				d.Routes = put(d.Routes, name.Value, r)
				return err
			})
		case QuotasSection:
			return p.each(value, QuotasSection, exact, func(name, entry *yaml.Node) error {
				q, err := p.quota(Place{Section: QuotasSection, Name: name.Value}, name, entry)
				d.Quotas = put(d.Quotas, name.Value, q)
				return err
			})
		case SchedulesSection:
			return p.each(value, SchedulesSection, exact, func(name, entry *yaml.Node) error {
				s, err := p.schedule(Place{Section: SchedulesSection, Name: name.Value}, name, entry)
				d.Schedules = put(d.Schedules, name.Value, s)
				return err
			})
		}
		return errorAt(key, unknownKey(key.Value, sections))
	})
}

func (p *parser) queue(place Place, name, entry *yaml.Node) (q Queue, err error) {
	p.lines[place] = name.Line
	err = p.each(entry, place.String(), fold, func(key, value *yaml.Node) error {
		switch {
		case fold(key.Value) != breakerGroup:
			return readSetting(p, queueKeys, &q, place, "", key, value, breakerGroup)
		case value.Kind == yaml.MappingNode && len(value.Content) == 0:
			q.Breaker.Enabled = new(true)
			return nil
		case value.Kind == yaml.ScalarNode:
			enabled := &yaml.Node{Value: "enabled", Line: key.Line}
			return readSetting(p, queueKeys, &q, place, breakerGroup+".", enabled, value)
		}
		return p.each(value, place.at(breakerGroup).String(), fold, func(key, value *yaml.Node) error {
			return readSetting(p, queueKeys, &q, place, breakerGroup+".", key, value)
		})
	})
	return q, err
}

func (p *parser) route(place Place, name, entry *yaml.Node) (r Route, err error) {
	p.lines[place] = name.Line
	err = p.each(entry, place.String(), fold, func(key, value *yaml.Node) error {
		return readSetting(p, routeKeys, &r, place, "", key, value)
	})
	return r, err
}

func (p *parser) quota(place Place, name, entry *yaml.Node) (q Quota, err error) {
	p.lines[place] = name.Line
	err = p.each(entry, place.String(), fold, func(key, value *yaml.Node) error {
		switch fold(key.Value) {
		case plansGroup:
			return p.allowances(&q.Plans, value, place.at(plansGroup), place.plan)
		case overridesGroup:
			return p.allowances(&q.Overrides, value, place.at(overridesGroup), place.override)
		}
		return readSetting(p, quotaKeys, &q, place, "", key, value, plansGroup, overridesGroup)
	})
	return q, err
}

// allowances reads a quota's plans or its overrides.
func (p *parser) allowances(all *map[string]Allowance, group *yaml.Node, at Place, placeOf func(name string) Place) error {
	return p.each(group, at.String(), exact, func(name, entry *yaml.Node) error {
		var a Allowance
		place := placeOf(name.Value)
		p.lines[place] = name.Line
		err := p.each(entry, place.String(), fold, func(key, value *yaml.Node) error {
			return readSetting(p, overrideKeys, &a, place, "", key, value)
		})
		*all = put(*all, name.Value, a)
		return err
	})
}

func (p *parser) schedule(place Place, name, entry *yaml.Node) (s Schedule, err error) {
	p.lines[place] = name.Line
	err = p.each(entry, place.String(), fold, func(key, value *yaml.Node) error {
		if fold(key.Value) != headersGroup {
			return readSetting(p, scheduleKeys, &s, place, "", key, value, headersGroup)
		}
		return p.each(value, place.at(headersGroup).String(), exact, func(header, value *yaml.Node) error {
			p.lines[place.header(header.Value)] = header.Line
			text, err := p.text(value, false)
			if err != nil {
				return errorAt(header, &problem{place.header(header.Value), err})
			}
			s.Headers = put(s.Headers, header.Value, text)
			return nil
		})
	})
	return s, err
}

// readSetting sets the key named prefix+key in t. Groups are offered if there is no such key.
func readSetting[T any](p *parser, keys table[T], t *T, place Place, prefix string, key, value *yaml.Node, groups ...string) error {
	k, err := keys.find(prefix+key.Value, groups...)
	if err != nil {
		return errorAt(key, &problem{place, err})
	}
	place = place.at(k.Name)
	if err := p.note(place, key); err != nil {
		return err
	}
	text, err := p.text(value, k.Type == nameList.name)
	if err == nil {
		err = k.Set(t, text)
	}
	if err != nil {
		return errorAt(key, &problem{place, err})
	}
	return nil
}

// text is a value as Key.Set takes it.
func (p *parser) text(value *yaml.Node, list bool) (string, error) {
	switch {
	case isNull(value):
		return "", errors.New("it has no value; give one, or remove the key")
	case value.Kind == yaml.ScalarNode:
		return value.Value, p.spend(len(value.Value))
	case value.Kind != yaml.SequenceNode || !list:
		return "", errors.New("it holds a list or more keys where one value belongs; check the indentation and brackets, or put text with brackets in quotes")
	}
	items := make([]string, len(value.Content))
	for i, item := range value.Content {
		var err error
		if items[i], err = p.text(dealias(item), false); err != nil {
			return "", err
		}
	}
	return strings.Join(items, ","), nil
}
