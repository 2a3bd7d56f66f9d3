package activemq

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
)

// The bounds of one value's expansion. A placeholder that leads back to itself runs into the first.
const (
	maxLookups       = 256
	maxExpandedBytes = 64 << 10
)

// placeholders gives ${name} and ${name:default} their values, as Spring does.
type placeholders struct {
	// given is from the user, and wins over declared, which is from the configuration.
	given, declared Properties
	// foreign matches the placeholders of a file that declares delimiters of its own.
	foreign *regexp.Regexp
	// unread is the first declaration whose file could not be read.
	unread *part
}

// expansion is the work on one value.
type expansion struct {
	*placeholders
	// lenient leaves a placeholder with no value as it is.
	lenient   bool
	lookups   int
	defaulted bool
}

// expand also reports whether a placeholder took its default.
func (p *placeholders) expand(text string) (_ string, defaulted bool, _ error) {
	x := expansion{placeholders: p}
	text, err := x.all(p.domestic(text))
	return text, x.defaulted, err
}

// locate expands what it can of a path or a URI, whose last part may be all that matters.
func (p *placeholders) locate(location string) string {
	x := expansion{placeholders: p, lenient: true}
	if expanded, err := x.all(p.domestic(location)); err == nil {
		return expanded
	}
	return location
}

func (p *placeholders) domestic(text string) string {
	if p.foreign == nil {
		return text
	}
	return p.foreign.ReplaceAllString(text, "$${$1}")
}

func (x *expansion) all(text string) (string, error) {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		inside, after, closed := cutOutsideBraces(rest, '}')
		if !found || !closed {
			return out.String() + text, nil
		}
		value, err := x.one(inside)
		if err != nil {
			return "", err
		}
		out.WriteString(before + value)
		if text = after; out.Len() > maxExpandedBytes {
			return "", fmt.Errorf("its placeholders come to more than %d bytes; write the value in", maxExpandedBytes)
		}
	}
}

func (x *expansion) one(inside string) (string, error) {
	if x.lookups++; x.lookups > maxLookups {
		return "", errors.New("its placeholders lead back to themselves, or are too many; write the value in")
	}
	written, fallback, hasFallback := cutOutsideBraces(inside, ':')
	name, err := x.all(written)
	if err != nil {
		return "", err
	}
	for _, source := range []Properties{x.given, x.declared} {
		if value, ok := source[name]; ok {
			return x.all(value)
		}
	}
	switch {
	case hasFallback:
		x.defaulted = true
		return x.all(fallback)
	case x.lenient:
		return "${" + inside + "}", nil
	}
	return "", fmt.Errorf("the placeholder ${%.60s} has no value; give it one in a file, and pass that with --properties", written)
}

func cutOutsideBraces(text string, separator byte) (before, after string, found bool) {
	depth := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == separator && depth == 0:
			return text[:i], text[i+1:], true
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
	}
	return text, "", false
}

// folders is the properties that ActiveMQ's start script sets, for a configuration in dir.
func folders(dir string) Properties {
	if dir == "" {
		return Properties{}
	}
	return Properties{"activemq.conf": dir, "activemq.base": filepath.Dir(dir), "activemq.home": filepath.Dir(dir), "karaf.etc": dir}
}

// declare reads the elements with which Spring and Blueprint give placeholders their values.
func (p *placeholders) declare(root *element, files *folder) {
	for e := range root.below() {
		if !e.is("property-placeholder") && (!e.is("bean") || !strings.HasSuffix(e.literal("class"), "PlaceholderConfigurer")) {
			continue
		}
		var locations []string
		for _, a := range e.attributes {
			if a.is("location") || a.is("locations") {
				locations = append(locations, strings.Split(a.written, ",")...)
			}
		}
		if id := e.literal("persistent-id"); id != "" {
			locations = append(locations, id+".cfg")
		}
		for c := range e.below() {
			switch c.kind() {
			case "value", "location":
				locations = append(locations, string(c.text))
			case "prop":
				p.declared[c.literal("key")] = strings.TrimSpace(string(c.text))
			case "default-properties":
				for _, a := range c.attributes {
					p.declared[a.name] = a.written
				}
			}
		}
		if prefix := cmp.Or(e.literal("placeholder-prefix"), e.literal("placeholderPrefix"), "${"); prefix != "${" {
			suffix := cmp.Or(e.literal("placeholder-suffix"), e.literal("placeholderSuffix"), "}")
			p.foreign, _ = regexp.Compile(regexp.QuoteMeta(prefix) + "(.*?)" + regexp.QuoteMeta(suffix))
		}
		e.used, e.attributes, e.children = true, nil, nil
		for _, location := range locations {
			if location = strings.TrimSpace(location); location != "" {
				p.load(e, location, files)
			}
		}
	}
}

func (p *placeholders) load(e *element, location string, files *folder) {
	location = p.locate(location)
	read, err := files.readProperties(location)
	if err != nil {
		e.note(fmt.Sprintf("%.60q was not read: %v", baseName(location), err))
		p.unread = cmp.Or(p.unread, &e.part)
	}
	maps.Copy(p.declared, read)
}
