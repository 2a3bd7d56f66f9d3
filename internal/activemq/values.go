package activemq

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/limits"
)

// values reads attributes in ActiveMQ's notation. Each method returns nil for one that is
// absent, is a placeholder or is wrong; err keeps the first that is wrong.
type values struct{ err error }

func (v *values) refuse(e *element, format string, args ...any) {
	if v.err == nil {
		v.err = fmt.Errorf("line %d: %s", e.line, fmt.Sprintf(format, args...))
	}
}

const placeholder = "it uses a ${placeholder}; write the value in, and import again"

func (v *values) text(e *element, name string) *string {
	a := e.attribute(name)
	switch {
	case a == nil:
		return nil
	case strings.Contains(a.value, "${"):
		a.omit(placeholder)
		return nil
	}
	return &a.value
}

func read[V any](v *values, e *element, name, expected string, parse func(string) (V, bool)) *V {
	text := v.text(e, name)
	if text == nil {
		return nil
	}
	if value, ok := parse(strings.ToLower(*text)); ok {
		return &value
	}
	v.refuse(e, "%s of <%s> is %.40q; write %s", name, e.name, *text, expected)
	return nil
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
