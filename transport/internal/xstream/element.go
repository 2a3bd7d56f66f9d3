package xstream

import "fmt"

// Bounds on a tree that is read from a document or from a map's body.
const (
	maxElements = 1 << 16
	maxDepth    = 32
)

// Element is a name with text or with children.
type Element struct {
	Name string
	// Class is the Java type of a field whose name does not tell it. It is never read.
	Class    string
	Text     string
	Children []Element
}

// Leaf is an element whose text is a string, a whole number or a truth value.
func Leaf(name string, value any) Element { return Element{Name: name, Text: fmt.Sprint(value)} }

// Branch is an element with children.
func Branch(name string, children ...Element) Element { return Element{Name: name, Children: children} }

// budget counts the elements of a tree as it grows.
type budget int

func (b *budget) spend(depth int) error {
	switch *b++; {
	case *b > maxElements:
		return fmt.Errorf("it has more than %d elements", maxElements)
	case depth > maxDepth:
		return fmt.Errorf("it is more than %d elements deep", maxDepth)
	}
	return nil
}
