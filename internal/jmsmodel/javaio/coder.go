package javaio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// errShort reports input that ends inside a field.
var errShort = errors.New("a field runs past the end")

// Coder writes fields or reads them. After the first failure it reads only zeros. It never
// allocates for a length that the input could not fill.
type Coder struct {
	buf     []byte
	reading bool
	err     error
}

// NewReader reads from data. The byte slices that it yields alias data.
func NewReader(data []byte) Coder { return Coder{buf: data, reading: true} }

// NewWriter appends to buf.
func NewWriter(buf []byte) Coder { return Coder{buf: buf} }

// Reading reports whether fields are being filled in.
func (c *Coder) Reading() bool { return c.reading }

// Buffer is what has been written, or what is left to read.
func (c *Coder) Buffer() []byte { return c.buf }

// Err is the first failure.
func (c *Coder) Err() error { return c.err }

// Fail records a failure and ends the input.
func (c *Coder) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
	if c.reading {
		c.buf = nil
	}
}

// Raw codes exactly n bytes.
func (c *Coder) Raw(v *[]byte, n int) {
	switch {
	case !c.reading:
		c.buf = append(c.buf, *v...)
	case n < 0 || n > len(c.buf):
		c.Fail(errShort)
	default:
		*v, c.buf = c.buf[:n:n], c.buf[n:]
	}
}

func number[T byte | int16 | uint16 | int32 | int64](c *Coder, v *T, width int) {
	var wide [8]byte
	switch {
	case !c.reading:
		binary.BigEndian.PutUint64(wide[:], uint64(*v))
		c.buf = append(c.buf, wide[8-width:]...)
	case len(c.buf) < width:
		*v = 0
		c.Fail(errShort)
	default:
		copy(wide[8-width:], c.buf)
		*v, c.buf = T(binary.BigEndian.Uint64(wide[:])), c.buf[width:]
	}
}

// Byte codes 8 bits.
func (c *Coder) Byte(v *byte) { number(c, v, 1) }

// Short codes 16 bits.
func (c *Coder) Short(v *int16) { number(c, v, 2) }

// Int codes 32 bits.
func (c *Coder) Int(v *int32) { number(c, v, 4) }

// Long codes 64 bits.
func (c *Coder) Long(v *int64) { number(c, v, 8) }

// Bool codes a flag in a byte.
func (c *Coder) Bool(v *bool) {
	var b byte
	if *v {
		b = 1
	}
	c.Byte(&b)
	*v = b != 0
}

// Present codes whether an optional field follows: has when writing, the input's when reading.
func (c *Coder) Present(has bool) bool {
	c.Bool(&has)
	return has
}

// Block codes bytes after a 32-bit length.
func (c *Coder) Block(v *[]byte) {
	n := int32(len(*v))
	c.Int(&n)
	c.Raw(v, int(n))
}

// MaxUTF is the most bytes in a string with a 16-bit length.
const MaxUTF = math.MaxUint16

// UTF codes a string after a 16-bit length, as DataOutput.writeUTF does.
func (c *Coder) UTF(v *string) {
	var text []byte
	if !c.reading {
		if text = ToModifiedUTF8([]byte(*v)); len(text) > MaxUTF {
			c.Fail(fmt.Errorf("the string %.20q... has more than %d bytes", *v, MaxUTF))
		}
	}
	n := uint16(len(text))
	number(c, &n, 2)
	c.Raw(&text, int(n))
	if c.reading {
		*v = string(FromModifiedUTF8(text))
	}
}
