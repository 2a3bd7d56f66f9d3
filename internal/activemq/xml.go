package activemq

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluicemq/sluice/limits"
)

const (
	// MaxFileBytes bounds a configuration file.
	MaxFileBytes = 1 << 20
	maxDepth     = 64
)

// element is an XML element without its namespace or text. Its methods find names in any
// letter case and mark what they find as used; on a nil element they find nothing.
type element struct {
	part
	attributes []*attribute
	children   []*element
}

type attribute struct {
	part
	value string
}

// part is what it takes to report an element or an attribute that was not carried over.
type part struct {
	name string
	line int
	used bool
	// reason replaces the usual explanation.
	reason string
}

func (p *part) is(name string) bool { return strings.EqualFold(p.name, name) }

// omit has p reported after all.
func (p *part) omit(reason string) { p.used, p.reason = false, reason }

func (e *element) attribute(name string) *attribute {
	if e == nil {
		return nil
	}
	for _, a := range e.attributes {
		if a.is(name) {
			a.used = true
			return a
		}
	}
	return nil
}

// child follows a path of names down from e.
func (e *element) child(path ...string) *element {
	if e == nil || len(path) == 0 {
		return e
	}
	for _, c := range e.children {
		if c.is(path[0]) {
			c.used = true
			return c.child(path[1:]...)
		}
	}
	return nil
}

// readXML returns a nameless element around the file's roots, as a pasted fragment may have several.
func readXML(file []byte) (*element, error) {
	if len(file) > MaxFileBytes {
		return nil, fmt.Errorf("the file is larger than %s; pass only the <broker> element", limits.Size(MaxFileBytes))
	}
	decoder := xml.NewDecoder(transform.NewReader(bytes.NewReader(file), unicode.BOMOverride(transform.Nop)))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return input, nil // already UTF-8, or the label could not have been read
		}
		return charset.NewReaderLabel(label, input)
	}
	open := []*element{{}}
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0], nil
		}
		if err != nil {
			return nil, brokenXML(decoder, err, open[len(open)-1])
		}
		switch token := token.(type) {
		case xml.StartElement:
			if len(open) > maxDepth {
				return nil, fmt.Errorf("line %d: elements nest more than %d deep; check that each is closed", line, maxDepth)
			}
			e, err := newElement(token, line)
			if err != nil {
				return nil, err
			}
			parent := open[len(open)-1]
			parent.children = append(parent.children, e)
			open = append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		}
	}
}

func newElement(start xml.StartElement, line int) (*element, error) {
	e := &element{part: part{name: start.Name.Local, line: line}}
	seen := map[string]bool{} // encoding/xml lets a repeated attribute pass
	for _, a := range start.Attr {
		name := a.Name.Local
		if a.Name.Space == "xmlns" || name == "xmlns" || name == "schemaLocation" {
			continue
		}
		if seen[strings.ToLower(name)] {
			return nil, fmt.Errorf("line %d: <%.60s> has %.60s twice; keep one", line, e.name, name)
		}
		seen[strings.ToLower(name)] = true
		e.attributes = append(e.attributes, &attribute{part{name: name, line: line}, strings.TrimSpace(a.Value)})
	}
	return e, nil
}

func brokenXML(decoder *xml.Decoder, err error, inside *element) error {
	line, _ := decoder.InputPos()
	cause := err.Error()
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		cause = syntax.Msg
	}
	if inside.name != "" {
		return fmt.Errorf("line %d: the XML is broken: %.200q; mend it there, or close the <%.60s> of line %d", line, cause, inside.name, inside.line)
	}
	return fmt.Errorf("line %d: the XML is broken: %.200q; mend it there", line, cause)
}
