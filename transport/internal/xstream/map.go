package xstream

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/selector"
)

// names are XStream's for the types that a map may hold.
var names = []string{
	javaio.Null: "null", javaio.Boolean: "boolean", javaio.Byte: "byte", javaio.Char: "char", javaio.Short: "short",
	javaio.Integer: "int", javaio.Long: "long", javaio.Double: "double", javaio.Float: "float", javaio.String: "string",
	javaio.Bytes: "byte-array", javaio.Map: "map", javaio.List: "list",
}

var (
	otherMaps = []string{"linked-hash-map", "tree-map", "hashtable", "java.util.HashMap"}
	intBits   = map[javaio.Type]int{javaio.Byte: 8, javaio.Short: 16, javaio.Integer: 32, javaio.Long: 64}
)

// Spell is a value as Java writes it, such as 2.0 for a double. What has no spelling is in base64.
func Spell(v javaio.Value) string {
	switch v.Type {
	case javaio.Null:
		return "null"
	case javaio.Float, javaio.Double:
		shortest, _ := strconv.ParseFloat(v.String(), 64) // for a float, with no more digits than it has
		return selector.Float(shortest).String()
	default:
		return v.String()
	}
}

// FromMap is the tree for the body of a MapMessage.
func FromMap(body []byte) (Element, error) {
	if len(body) == 0 {
		return Element{Name: names[javaio.Map]}, nil
	}
	return fromValue(javaio.Value{Type: javaio.Map, Encoded: body}, new(budget))
}

// fromValue counts no depth, which javaio bounds.
func fromValue(v javaio.Value, b *budget) (Element, error) {
	e := Element{Name: names[v.Type]}
	if err := b.spend(0); err != nil || v.Type == javaio.Null {
		return e, err
	}
	if v.Type != javaio.Map && v.Type != javaio.List {
		e.Text = Spell(v)
		return e, nil
	}
	c := javaio.NewReader(v.Encoded)
	var count int32
	for c.Int(&count); count > 0; count-- {
		var entry javaio.Entry
		if v.Type == javaio.Map {
			c.UTF(&entry.Name)
		}
		if c.Value(&entry.Value); c.Err() != nil {
			break
		}
		child, err := fromValue(entry.Value, b)
		if err != nil {
			return e, err
		}
		if v.Type == javaio.Map {
			child = Branch("entry", Leaf("string", entry.Name), child)
		}
		e.Children = append(e.Children, child)
	}
	return e, c.Err()
}

// Map is the body of the MapMessage that the tree describes.
func (e *Element) Map() ([]byte, error) {
	if e.javaType() != javaio.Map {
		return nil, fmt.Errorf("it begins with %.40q, not with map", e.Name)
	}
	v, err := e.value()
	return v.Encoded, err
}

// javaType is beyond names for an element that is none of them.
func (e *Element) javaType() javaio.Type {
	if slices.Contains(otherMaps, e.Name) {
		return javaio.Map
	}
	return javaio.Type(slices.Index(names, e.Name))
}

func (e *Element) value() (v javaio.Value, err error) {
	v.Type = e.javaType()
	switch {
	case int(v.Type) >= len(names):
		return v, fmt.Errorf("a map cannot hold a %.40q", e.Name)
	case v.Type == javaio.Map || v.Type == javaio.List:
		v.Encoded, err = e.members(v.Type == javaio.Map)
	case len(e.Children) > 0 || !parseScalar(&v, e.Text):
		err = fmt.Errorf("%.40q is no %s", e.Text, e.Name)
	}
	return v, err
}

func (e *Element) members(keyed bool) ([]byte, error) {
	if strings.TrimSpace(e.Text) != "" {
		return nil, fmt.Errorf("%.40q is no %s", e.Text, e.Name)
	}
	c, count := javaio.NewWriter(nil), int32(len(e.Children))
	c.Int(&count)
	for _, member := range e.Children {
		if keyed {
			pair := member.Children
			if len(pair) != 2 || pair[0].Name != "string" || pair[0].Text == "" {
				return nil, errors.New("an entry is not a string and then a value")
			}
			c.UTF(&pair[0].Text)
			member = pair[1]
		}
		v, err := member.value()
		if err != nil {
			return nil, err
		}
		c.Value(&v)
	}
	return c.Buffer(), c.Err()
}

// parseScalar fills in a value whose type is set, and reports whether text spells one.
func parseScalar(v *javaio.Value, text string) bool {
	var err error
	var f float64
	switch v.Type {
	case javaio.Null:
	case javaio.String:
		v.Text = text
	case javaio.Boolean:
		if strings.EqualFold(text, "true") {
			v.Bits = 1
		}
		return v.Bits == 1 || strings.EqualFold(text, "false")
	case javaio.Char:
		units := utf16.Encode([]rune(text))
		if len(units) != 1 {
			return false
		}
		v.Bits = int64(units[0])
	case javaio.Float:
		f, err = strconv.ParseFloat(text, 32)
		v.Bits = int64(math.Float32bits(float32(f)))
	case javaio.Double:
		f, err = strconv.ParseFloat(text, 64)
		v.Bits = int64(math.Float64bits(f))
	case javaio.Bytes:
		var data []byte
		data, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		c := javaio.NewWriter(nil)
		c.Block(&data)
		v.Encoded = c.Buffer()
	default:
		v.Bits, err = strconv.ParseInt(text, 10, intBits[v.Type])
	}
	return err == nil
}
