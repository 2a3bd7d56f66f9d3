// Package codec is the binary form of commands and stored records.
//
// A type lists its fields once, in a Code method that both writes and reads them, so
// the two directions cannot drift apart. We turned down msgpack here: every replica
// decodes every command, and reflection cost several times the work of applying one.
package codec

import (
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrDamaged reports bytes that no Code method wrote.
var ErrDamaged = errors.New("the record is cut short or damaged")

// ErrNewer is matched by the errors of Newer.
var ErrNewer = errors.New("this release does not know what a later one wrote")

// Record is a value that lists its fields to a Coder.
type Record interface{ Code(*Coder) }

// Coder writes fields or reads them. After a failed read every field is zero.
type Coder struct {
	buf     []byte
	reading bool
	err     error
	// level is that of the bytes, and required the highest that a field has asked for.
	level, required Level
}

// Append adds r's encoding to buf, at the lowest level that can hold it.
func (c *Coder) Append(buf []byte, r Record) ([]byte, Level) {
	*c = Coder{buf: buf}
	if r.Code(c); c.required > Original {
		*c = Coder{buf: c.buf[:len(buf)], level: c.required}
		r.Code(c)
	}
	return c.buf, c.level
}

// Decode fills r from the whole of data. Byte slices in r alias data. Its other slices are
// overwritten in place, so decoding much the same record again allocates nothing.
func (c *Coder) Decode(level Level, data []byte, r Record) error {
	*c = Coder{buf: data, reading: true, level: level}
	r.Code(c)
	if len(c.buf) > 0 {
		c.fail()
	}
	return c.err
}

// Reading reports whether fields are being filled in.
func (c *Coder) Reading() bool { return c.reading }

// Fail ends a read. The first cause is the one that Decode reports.
func (c *Coder) Fail(cause error) {
	if c.buf = nil; c.err == nil {
		c.err = cause
	}
}

func (c *Coder) fail() { c.Fail(ErrDamaged) }

// Newer is the error for something that only a later release can have written.
func Newer(what string) error {
	return fmt.Errorf("%w (%s); upgrade this node", ErrNewer, what)
}

type integer interface {
	~int | ~int8 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Int codes an integer as a varint. A negative one takes ten bytes.
func Int[T integer](c *Coder, v *T) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(*v))
		return
	}
	n, width := binary.Uvarint(c.buf)
	if width <= 0 {
		c.fail()
		*v = 0
		return
	}
	*v, c.buf = T(n), c.buf[width:]
}

// Enum codes one of the constants up to last. Reading a later one fails: a replica that
// passed over it would part from those that know it.
func Enum[T ~uint8](c *Coder, v *T, last T) {
	if Int(c, v); *v > last && c.reading {
		c.Fail(Newer(fmt.Sprintf("%T %[1]d", *v)))
		*v = 0
	}
}

// Bool codes a flag.
func Bool(c *Coder, v *bool) {
	var n uint8
	if *v {
		n = 1
	}
	Int(c, &n)
	if c.reading {
		*v = n != 0
	}
}

// Bytes codes a byte slice after its length.
func Bytes(c *Coder, v *[]byte) {
	n := c.length(len(*v))
	if !c.reading {
		c.buf = append(c.buf, *v...)
		return
	}
	*v, c.buf = c.buf[:n:n], c.buf[n:]
}

// Joined is Bytes for a value that is written from two parts. It is read into the second.
func Joined(c *Coder, head, tail *[]byte) {
	if c.reading {
		Bytes(c, tail)
		return
	}
	c.length(len(*head) + len(*tail))
	c.buf = append(append(c.buf, *head...), *tail...)
}

// Rest codes a last field, which needs no length.
func Rest(c *Coder, v *[]byte) {
	if !c.reading {
		c.buf = append(c.buf, *v...)
		return
	}
	*v, c.buf = c.buf, nil
}

// String codes text after its length.
func String[T ~string](c *Coder, v *T) {
	n := c.length(len(*v))
	if !c.reading {
		c.buf = append(c.buf, *v...)
		return
	}
	if string(*v) != string(c.buf[:n]) {
		*v = T(c.buf[:n])
	}
	c.buf = c.buf[n:]
}

// Slice codes each item after their count.
func Slice[T any](c *Coder, v *[]T, item func(*Coder, *T)) {
	n := c.length(len(*v))
	if c.reading && n != len(*v) {
		*v = nil
		if n > 0 {
			*v = make([]T, n)
		}
	}
	for i := range *v {
		item(c, &(*v)[i])
	}
}

// Pointer is the pointer type through which a T is a Record.
type Pointer[T any] interface {
	*T
	Record
}

// Records codes a slice of records.
func Records[T any, P Pointer[T]](c *Coder, v *[]T) {
	Slice(c, v, func(c *Coder, item *T) { P(item).Code(c) })
}

// Optional codes a record that may be nil.
func Optional[T any, P Pointer[T]](c *Coder, v **T) {
	present := *v != nil
	Bool(c, &present)
	if c.reading {
		*v = nil
	}
	if !present {
		return
	}
	if c.reading {
		*v = new(T)
	}
	P(*v).Code(c)
}

// Marshaler is a value that has a binary form of its own.
type Marshaler interface {
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}

// Binary codes v in its own form.
func Binary(c *Coder, v Marshaler) {
	var data []byte
	var err error
	if !c.reading {
		data, err = v.AppendBinary(nil)
	}
	Bytes(c, &data)
	if c.reading && c.err == nil {
		err = v.UnmarshalBinary(data)
	}
	if err != nil {
		c.fail()
	}
}

// length codes a count of things that take at least a byte each, so that a damaged
// count cannot ask for more memory than the record could fill.
func (c *Coder) length(n int) int {
	Int(c, &n)
	if c.reading && (n < 0 || n > len(c.buf)) {
		c.fail()
		return 0
	}
	return n
}
