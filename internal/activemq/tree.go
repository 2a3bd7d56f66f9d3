package activemq

import (
	"fmt"
	"iter"
	"strings"
)

// Place is where an element begins. File is empty for the one that the user passed.
type Place struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line"`
}

func (p Place) String() string {
	if p.File == "" {
		return fmt.Sprint("line ", p.Line)
	}
	return fmt.Sprintf("%s, line %d", p.File, p.Line)
}

// element is an XML element without its namespace. Its methods find names in any letter case
// and mark what they find as used; on a nil element they find nothing.
type element struct {
	part
	attributes []*attribute
	children   []*element
	text       []byte
}

type attribute struct {
	part
	// written still has its placeholders and the spaces around it.
	written string
}

// part is what it takes to report an element or an attribute that was not carried over.
type part struct {
	Place
	name string
	used bool
	// remarks are reported even if it is used, and otherwise replace the usual explanation.
	remarks []remark
}

type remark struct {
	reason string
	// loses says that messages or clients would be lost or misrouted.
	loses bool
}

func (p *part) is(name string) bool { return strings.EqualFold(p.name, name) }

// kind is the name as switches and tables have it.
func (p *part) kind() string { return strings.ToLower(p.name) }

// note reports a harmless difference, and warn one that loses messages or clients.
func (p *part) note(reason string) { p.remarks = append(p.remarks, remark{reason: reason}) }
func (p *part) warn(reason string) { p.remarks = append(p.remarks, remark{reason, true}) }

// omit and lose are note and warn for what is left out whole, with all that is in it.
func (p *part) omit(reason string) { p.used = false; p.note(reason) }
func (p *part) lose(reason string) { p.used = false; p.warn(reason) }

func (e *element) set(name, value string) {
	e.attributes = append(e.attributes, &attribute{part{Place: e.Place, name: name}, value})
}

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

// literal is an attribute as it is written, or "".
func (e *element) literal(name string) string {
	if a := e.attribute(name); a != nil {
		return strings.TrimSpace(a.written)
	}
	return ""
}

// ignore passes over attributes that change nothing that a client can see.
func (e *element) ignore(names ...string) {
	for _, name := range names {
		e.attribute(name)
	}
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

// each yields all the children, as used.
func (e *element) each() iter.Seq[*element] {
	return func(yield func(*element) bool) {
		if e == nil {
			return
		}
		for _, c := range e.children {
			if c.used = true; !yield(c) {
				return
			}
		}
	}
}

// below yields all that is under e, parents first, and marks nothing. It is for the tree before
// references are linked, after which an element may have several parents.
func (e *element) below() iter.Seq[*element] {
	return func(yield func(*element) bool) { e.walk(yield) }
}

func (e *element) walk(yield func(*element) bool) bool {
	for _, c := range e.children {
		if !yield(c) || !c.walk(yield) {
			return false
		}
	}
	return true
}

func (e *element) isContainer() bool { return e.name == "" || e.is("beans") || e.is("blueprint") }
