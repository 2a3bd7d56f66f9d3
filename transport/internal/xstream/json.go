package xstream

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/internal/selector"
)

// JSON writes the tree as Jettison does: children that share a name become an array, a lone child does
// not, and text that spells a number or a truth value loses its quotes.
func (e *Element) JSON() []byte {
	var out bytes.Buffer
	(&Element{Children: []Element{*e}}).writeJSON(&out)
	return out.Bytes()
}

func (e *Element) writeJSON(out *bytes.Buffer) {
	if len(e.Children) == 0 {
		writeText(out, e.Text)
		return
	}
	out.WriteByte('{')
	if e.Class != "" {
		out.WriteString(`"@class":"` + e.Class + `",`)
	}
	var names []string
	byName := map[string][]Element{}
	for _, child := range e.Children {
		if byName[child.Name] == nil {
			names = append(names, child.Name)
		}
		byName[child.Name] = append(byName[child.Name], child)
	}
	for i, name := range names {
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString(`"` + name + `":`)
		writeNamesakes(out, byName[name])
	}
	out.WriteByte('}')
}

func writeNamesakes(out *bytes.Buffer, elements []Element) {
	if len(elements) == 1 {
		elements[0].writeJSON(out)
		return
	}
	separator := byte('[')
	for _, e := range elements {
		out.WriteByte(separator)
		e.writeJSON(out)
		separator = ','
	}
	out.WriteByte(']')
}

func writeText(out *bytes.Buffer, text string) {
	if isLiteral(text) {
		out.WriteString(text)
		return
	}
	quoted, _ := json.Marshal(text) // a string cannot fail
	out.Write(quoted)
}

// isLiteral reports whether text is a number or a truth value, just as Java would write it.
func isLiteral(text string) bool {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.FormatInt(n, 10) == text
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return strings.Contains(text, ".") && selector.Float(f).String() == text
	}
	return text == "true" || text == "false"
}

// ParseJSON reads a document, whose one member is the tree's root.
func ParseJSON(document []byte) (Element, error) {
	r := jsonReader{Decoder: json.NewDecoder(bytes.NewReader(document))}
	r.UseNumber()
	whole, err := r.elements(nil, "", 0)
	if err != nil {
		return Element{}, err
	}
	if len(whole) != 1 || len(whole[0].Children) != 1 {
		return Element{}, errors.New("it is not an object with one member")
	}
	return whole[0].Children[0], nil
}

type jsonReader struct {
	*json.Decoder
	budget
	inArray bool
}

// elements reads a value, and appends an element for it or, if it is an array, for each of its members.
func (r *jsonReader) elements(siblings []Element, name string, depth int) ([]Element, error) {
	if err := r.spend(depth); err != nil {
		return nil, err
	}
	token, err := r.Token()
	e := Element{Name: name}
	switch token {
	case nil:
	case json.Delim('['):
		if r.inArray {
			return nil, errors.New("it has an array in an array")
		}
		for err == nil && r.More() {
			r.inArray = true
			siblings, err = r.elements(siblings, name, depth)
		}
		return siblings, r.end(err)
	case json.Delim('{'):
		for err == nil && r.More() {
			if token, err = r.Token(); err == nil {
				r.inArray = false
				e.Children, err = r.elements(e.Children, fmt.Sprint(token), depth+1)
			}
		}
		err = r.end(err)
	default:
		e.Text = fmt.Sprint(token)
	}
	return append(siblings, e), err
}

// end reads the bracket that closes an array or an object, unless reading its members failed.
func (r *jsonReader) end(err error) error {
	if err == nil {
		_, err = r.Token()
	}
	return err
}
