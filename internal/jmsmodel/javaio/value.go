package javaio

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
)

// Bounds on a typed map.
const (
	MaxEntries = 1024 // at the top level
	maxDepth   = 16   // maps and lists inside one another
)

// Type is the Java type of a Value.
type Type byte

// The types, numbered as on the wire.
const (
	Null Type = iota
	Boolean
	Byte
	Char
	Short
	Integer
	Long
	Double
	Float
	String
	Bytes
	Map
	List
	longString // read as String
)

// Value is a property's value.
type Value struct {
	Type Type
	// Bits holds a whole number, a character, a flag as 0 or 1, or a float's IEEE 754 bits.
	Bits int64
	Text string
	// Encoded holds bytes, a map or a list as they were on the wire.
	Encoded []byte
}

// Entry is a named value.
type Entry struct {
	Name string
	Value
}

// Text is a String value.
func Text(s string) Value { return Value{Type: String, Text: s} }

// Float is the number in a Float or a Double.
func (v Value) Float() float64 {
	if v.Type == Float {
		return float64(math.Float32frombits(uint32(v.Bits)))
	}
	return math.Float64frombits(uint64(v.Bits))
}

// String is v for a protocol that has only text. What has no spelling is in base64.
func (v Value) String() string {
	switch v.Type {
	case Null, String:
		return v.Text
	case Boolean:
		return strconv.FormatBool(v.Bits != 0)
	case Char:
		return string(rune(uint16(v.Bits)))
	case Byte, Short, Integer, Long:
		return strconv.FormatInt(v.Bits, 10)
	case Float:
		return strconv.FormatFloat(v.Float(), 'g', -1, 32)
	case Double:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case Bytes:
		return base64.StdEncoding.EncodeToString(v.Encoded[4:])
	default:
		return base64.StdEncoding.EncodeToString(v.Encoded)
	}
}

// Entries codes a typed map.
func (c *Coder) Entries(entries *[]Entry) {
	n := int32(len(*entries))
	c.Int(&n)
	if c.reading && n > MaxEntries {
		c.Fail(fmt.Errorf("a map has %d entries; use at most %d", n, MaxEntries))
	}
	for i := 0; i < int(n) && c.err == nil; i++ {
		if c.reading {
			*entries = append(*entries, Entry{})
		}
		c.UTF(&(*entries)[i].Name)
		c.value(&(*entries)[i].Value, 1)
	}
}

// Value codes one member of a map or a list.
func (c *Coder) Value(v *Value) { c.value(v, 1) }

func (c *Coder) value(v *Value, depth int) {
	wireType := v.Type
	if len(v.Text) > math.MaxInt16/4 {
		wireType = longString
	}
	c.Byte((*byte)(&wireType))
	v.Type = wireType
	switch wireType {
	case Null:
	case Boolean, Byte:
		b := byte(v.Bits)
		c.Byte(&b)
		v.Bits = int64(int8(b))
	case Char, Short:
		n := int16(v.Bits)
		c.Short(&n)
		v.Bits = int64(n)
	case Integer, Float:
		n := int32(v.Bits)
		c.Int(&n)
		v.Bits = int64(n)
	case Long, Double:
		c.Long(&v.Bits)
	case String:
		c.UTF(&v.Text)
	case longString:
		text := ToModifiedUTF8([]byte(v.Text))
		c.Block(&text)
		*v = Text(string(FromModifiedUTF8(text)))
	case Bytes, Map, List:
		c.encoded(v, depth)
	default:
		c.Fail(fmt.Errorf("a value has the unknown type %d", wireType))
	}
}

// encoded copies a compound value. Reading walks it only to find where it ends.
func (c *Coder) encoded(v *Value, depth int) {
	if !c.reading {
		c.buf = append(c.buf, v.Encoded...)
		return
	}
	if depth > maxDepth {
		c.Fail(fmt.Errorf("maps and lists are nested more than %d deep", maxDepth))
	}
	start := c.buf
	var n int32
	c.Int(&n)
	if v.Type == Bytes {
		c.Raw(new([]byte), int(n))
	}
	for ; v.Type != Bytes && n > 0 && c.err == nil; n-- {
		if v.Type == Map {
			c.UTF(new(string))
		}
		c.value(new(Value), depth+1)
	}
	v.Encoded = start[:len(start)-len(c.buf)]
}
