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

// readXML returns a nameless element around the file's roots, as a pasted fragment may have several.
// The name is for reports, and is empty for the file that the user passed.
func readXML(name string, file []byte) (*element, error) {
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
			e, err := newElement(token, Place{name, line})
			if err != nil {
				return nil, err
			}
			parent := open[len(open)-1]
			parent.children = append(parent.children, e)
			open = append(open, e)
		case xml.CharData:
			e := open[len(open)-1]
			e.text = append(e.text, token...)
		case xml.EndElement:
			open = open[:len(open)-1]
		}
	}
}

// spaces is how XML reads an attribute that spans lines, which encoding/xml leaves undone.
var spaces = strings.NewReplacer("\n", " ", "\t", " ")

func newElement(start xml.StartElement, place Place) (*element, error) {
	e := &element{part: part{Place: place, name: start.Name.Local}}
	seen := map[string]bool{} // encoding/xml lets a repeated attribute pass
	for _, a := range start.Attr {
		name := a.Name.Local
		if a.Name.Space == "xmlns" || name == "xmlns" || name == "schemaLocation" {
			continue
		}
		if seen[strings.ToLower(name)] {
			return nil, fmt.Errorf("line %d: <%.60s> has %.60s twice; keep one", place.Line, e.name, name)
		}
		seen[strings.ToLower(name)] = true
		e.set(name, spaces.Replace(a.Value))
	}
	return e, nil
}

// quotingCauses are those of encoding/xml that go on to quote a piece of a value.
var quotingCauses = map[string]string{
	"invalid character entity": "invalid character entity (an & is written &amp;)",
	"invalid XML name":         "invalid XML name",
}

func brokenXML(decoder *xml.Decoder, err error, inside *element) error {
	line, _ := decoder.InputPos()
	cause := err.Error()
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		cause = syntax.Msg
	}
	for start, safe := range quotingCauses {
		if strings.HasPrefix(cause, start) {
			cause = safe
		}
	}
	if inside.name != "" {
		return fmt.Errorf("line %d: the XML is broken: %.200q; mend it there, or close the <%.60s> of line %d", line, cause, inside.name, inside.Line)
	}
	return fmt.Errorf("line %d: the XML is broken: %.200q; mend it there", line, cause)
}
