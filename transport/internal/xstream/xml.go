package xstream

import (
	"bytes"
	"encoding/xml"
	"strings"
)

// A NUL has no place in XML, but XStream writes it like this, and a frame must not hold one.
var xmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&apos;", "\r", "&#xd;", "\x00", "&#x0;")

// XML writes the tree, with an element on each line.
func (e *Element) XML() []byte {
	var out bytes.Buffer
	e.writeXML(&out, "")
	return out.Bytes()
}

func (e *Element) writeXML(out *bytes.Buffer, indent string) {
	out.WriteString(indent + "<" + e.Name)
	if e.Class != "" {
		out.WriteString(` class="` + e.Class + `"`)
	}
	if len(e.Children) == 0 && e.Text == "" && e.Name != "string" {
		out.WriteString("/>")
		return
	}
	out.WriteString(">" + xmlEscaper.Replace(e.Text))
	for _, child := range e.Children {
		out.WriteByte('\n')
		child.writeXML(out, indent+"  ")
	}
	if len(e.Children) > 0 {
		out.WriteString("\n" + indent)
	}
	out.WriteString("</" + e.Name + ">")
}

// ParseXML reads the first element of a document.
func ParseXML(document []byte) (Element, error) {
	r := xmlReader{Decoder: xml.NewDecoder(bytes.NewReader(document))}
	for {
		token, err := r.Token()
		if err != nil {
			return Element{}, err
		}
		if start, ok := token.(xml.StartElement); ok {
			return r.element(start, 1)
		}
	}
}

type xmlReader struct {
	*xml.Decoder
	budget
}

func (r *xmlReader) element(start xml.StartElement, depth int) (Element, error) {
	e := Element{Name: start.Name.Local}
	var text strings.Builder
	for err := r.spend(depth); ; {
		if err != nil {
			return e, err
		}
		var token xml.Token
		switch token, err = r.Token(); token := token.(type) {
		case xml.CharData:
			text.Write(token)
		case xml.StartElement:
			var child Element
			child, err = r.element(token, depth+1)
			e.Children = append(e.Children, child)
		case xml.EndElement:
			if len(e.Children) == 0 {
				e.Text = text.String()
			}
			return e, nil
		}
	}
}
