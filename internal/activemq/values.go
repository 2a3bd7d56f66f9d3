package activemq

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/limits"
)

// values reads attributes in ActiveMQ's notation. Each method returns nil for one that is
// absent, has a placeholder with no value or is wrong; err keeps the first that is wrong.
type values struct {
	placeholders
	err error
}

func (v *values) refuse(e *element, format string, args ...any) {
	if v.err == nil {
		v.err = fmt.Errorf("%v: %s", e.Place, fmt.Sprintf(format, args...))
	}
}

// text is for names, selectors and the like, on which it depends where messages go.
func (v *values) text(e *element, name string) *string { return v.expanded(e.attribute(name), true) }

// expanded reports a placeholder with no value as a loss if the attribute is vital.
func (v *values) expanded(a *attribute, vital bool) *string {
	if a == nil {
		return nil
	}
	text, defaulted, err := v.expand(a.written)
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "#{") {
		err = errors.New("expressions are not evaluated; write the value in")
	}
	switch {
	case err != nil && vital:
		a.lose(err.Error())
	case err != nil:
		a.omit(err.Error())
	default:
		if defaulted && vital && v.unread != nil {
			a.warn(fmt.Sprintf("it took its placeholder's default, as the file of %v was not read; pass that with --properties", v.unread.Place))
		}
		return &text
	}
	return nil
}

// textOr is text with ActiveMQ's default. It reports false for a placeholder with no value.
func (v *values) textOr(e *element, name, standard string) (string, bool) {
	if e.attribute(name) == nil {
		return standard, true
	}
	text := v.text(e, name)
	return valueOr(text, ""), text != nil
}

func valueOr[V any](setting *V, standard V) V { return *cmp.Or(setting, &standard) }

func read[V any](v *values, e *element, name, expected string, parse func(string) (V, bool)) *V {
	var value V
	_, vital := any(value).(bool) // a number only tunes, while a switch may turn a route or an order on
	text := v.expanded(e.attribute(name), vital)
	if text == nil {
		return nil
	}
	value, ok := parse(strings.ToLower(*text))
	if !ok {
		remedy := "write"
		if e.literal(name) != *text { // what a placeholder stands for may be a password, so it is not quoted
			remedy = "that stands for something else, so make it"
		}
		v.refuse(e, "%s of <%s> is %.40q; %s %s", name, e.name, e.literal(name), remedy, expected)
		return nil
	}
	return &value
}

var sizePattern = regexp.MustCompile(`^([0-9.]+)[\s\p{Zs}]*(?:([kmgt])i?)?b?$`)

// size counts in powers of 1024, as ActiveMQ does for kb, mb and gb.
func (v *values) size(e *element, name string) *limits.Size {
	return read(v, e, name, `a size such as "512 mb"`, func(text string) (limits.Size, bool) {
		parts := sizePattern.FindStringSubmatch(text)
		if parts == nil {
			return 0, false
		}
		if parts[2] != "" {
			parts[2] += "i"
		}
		size, err := limits.ParseSize(parts[1] + parts[2])
		return size, err == nil
	})
}

// boolean takes the words that Spring does.
func (v *values) boolean(e *element, name string) *bool {
	return read(v, e, name, "true or false", func(text string) (bool, bool) {
		switch text {
		case "true", "yes", "on", "1":
			return true, true
		case "false", "no", "off", "0":
			return false, true
		}
		return false, false
	})
}

func (v *values) integer(e *element, name string, least, most int64) *int64 {
	expected := fmt.Sprintf("a whole number from %d to %d", least, most)
	return read(v, e, name, expected, func(text string) (int64, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil && n >= least && n <= most
	})
}

// on is boolean for a switch that is off by default.
func (v *values) on(e *element, name string) bool { return valueOr(v.boolean(e, name), false) }

// millis reads a time. The least is -1 where that means none.
func (v *values) millis(e *element, name string, least int64) *time.Duration {
	if ms := v.integer(e, name, least, limits.MaxDuration.Milliseconds()); ms != nil {
		return new(time.Duration(*ms) * time.Millisecond)
	}
	return nil
}

// maxComposite bounds the names in one list.
const maxComposite = 256

// destinations reads a list, whose members are topics or queues as asked unless they have a scheme.
// It reports false if any had to be left out.
func (v *values) destinations(e *element, name string, topic bool) (all []destination.Destination, whole bool) {
	text := v.text(e, name)
	if text == nil {
		return nil, false
	}
	list, _, _ := strings.Cut(*text, "?") // options are for clients
	if strings.Count(list, ",") >= maxComposite {
		e.attribute(name).lose(fmt.Sprintf("it names more than %d destinations; split it up", maxComposite))
		return nil, false
	}
	whole = true
	for member := range strings.SplitSeq(list, ",") {
		if member = strings.TrimSpace(member); member == "" && list != "" {
			continue
		}
		d := destination.Parse(member)
		d.Topic = d.Topic || topic && string(d.Name) == member
		d.Name = destination.Escape(string(d.Name))
		if err := d.Name.CheckPattern(); err != nil {
			e.attribute(name).warn(err.Error())
			whole = false
		} else {
			all = append(all, d)
		}
	}
	return all, whole
}

// destination reads a <queue> or a <topic>.
func (v *values) destination(e *element) (all []destination.Destination, whole bool) {
	if e.attribute("physicalName") == nil || !e.is("queue") && !e.is("topic") {
		e.lose("it is not a <queue> or a <topic> with a physicalName")
		return nil, false
	}
	e.ignore("name") // for JNDI
	return v.destinations(e, "physicalName", e.is("topic"))
}

// covered reads what an entry of a map is for. If that is nothing, it leaves the entry out.
func (v *values) covered(e *element) (all []destination.Destination, whole bool) {
	var obstacles []remark
	for _, kind := range []string{"queue", "topic"} {
		if a := e.attribute(kind); a != nil {
			named, _ := v.destinations(e, kind, kind == "topic")
			all, obstacles = append(all, named...), append(obstacles, a.remarks...)
		}
	}
	for c := range e.child("destination").each() {
		named, ok := v.destination(c)
		if all = append(all, named...); !ok {
			obstacles = append(obstacles, remark{"its <destination> cannot be read; write queue= or topic=", true})
		}
	}
	switch {
	case len(all) > 0:
	case len(obstacles) > 0:
		e.lose(obstacles[0].reason)
	default:
		e.omit("it names no queue or topic")
	}
	return all, len(obstacles) == 0
}

// withStem adds the name that a final > covers in ActiveMQ, and not in Sluice: prices, for prices.>.
func withStem(pattern destination.Name) []destination.Name {
	if stem, ok := strings.CutSuffix(string(pattern), ".>"); ok {
		return []destination.Name{pattern, destination.Name(stem)}
	}
	return []destination.Name{pattern}
}
