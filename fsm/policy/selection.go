package policy

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// selection names some of a document's entries, and single overrides, each by a place
// with no key. Work on a large document is kept small by doing it to a selection.
type selection []Place

// compareEntries is the order of a document's JSON: by section and by name, each quota followed by its overrides.
func compareEntries(a, b Place) int {
	return cmp.Or(cmp.Compare(a.Section, b.Section), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Override, b.Override))
}

// ordered has each entry once, in order.
func (s selection) ordered() selection {
	slices.SortFunc(s, compareEntries)
	return slices.Compact(s)
}

func (s selection) with(section string, names iter.Seq[string]) selection {
	for name := range names {
		s = append(s, Place{Section: section, Name: name})
	}
	return s
}

// all selects every entry of d.
func (d *Document) all() (s selection) {
	s = s.with(QueuesSection, maps.Keys(d.Queues)).with(TopicsSection, maps.Keys(d.Topics)).
		with(RoutesSection, maps.Keys(d.Routes)).with(SchedulesSection, maps.Keys(d.Schedules))
	for name, q := range d.Quotas {
		quota := Place{Section: QuotasSection, Name: name}
		s = append(s, quota)
		for key := range q.Overrides {
			s = append(s, quota.override(key))
		}
	}
	return s.ordered()
}

func (d *Document) has(entry Place) (ok bool) {
	switch {
	case entry.ByPattern():
		_, ok = (*d.byPattern(entry.Section))[entry.Name]
	case entry.Section == RoutesSection:
		_, ok = d.Routes[entry.Name]
	case entry.Section == SchedulesSection:
		_, ok = d.Schedules[entry.Name]
	case entry.Override == "":
		_, ok = d.Quotas[entry.Name]
	default:
		_, ok = d.Quotas[entry.Name].Overrides[entry.Override]
	}
	return ok
}

// only is the usage limits of d and its selected entries. An override brings its quota along, and
// a quota brings no overrides.
func (d *Document) only(s selection) *Document {
	part := &Document{Usage: d.Usage}
	for _, entry := range s {
		switch entry.Section {
		case QueuesSection, TopicsSection:
			if q, ok := (*d.byPattern(entry.Section))[entry.Name]; ok {
				entries := part.byPattern(entry.Section)
				*entries = put(*entries, entry.Name, q)
			}
		case RoutesSection:
			if r, ok := d.Routes[entry.Name]; ok {
				part.Routes = put(part.Routes, entry.Name, r)
			}
		case QuotasSection:
			if q, ok := d.Quotas[entry.Name]; ok {
				picked := part.Quotas[entry.Name].Overrides
				if override, ok := q.Overrides[entry.Override]; ok {
					picked = put(picked, entry.Override, override)
				}
				q.Overrides = picked
				part.Quotas = put(part.Quotas, entry.Name, q)
			}
		case SchedulesSection:
			if schedule, ok := d.Schedules[entry.Name]; ok {
				part.Schedules = put(part.Schedules, entry.Name, schedule)
			}
		}
	}
	return part
}
