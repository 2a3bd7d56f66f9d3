package wire

import (
	"bytes"
	"fmt"
	"math"
	"time"
)

// coder carries a frame's fields in one direction: into out if that is set, or else
// from data. A field at its default is left out, and an absent or nil one reads as that.
type coder struct {
	out *Buffer

	data []byte
	// owned says that data is the frame's own allocation, which a body may keep.
	owned bool
	// entries ends with the map being read, and entries[found:] is what is left of it.
	entries []entry
	found   int
	err     error
}

// find looks up a key of the map being read. Each entry is found once, so that the
// range shrinks as it goes and costs nothing when only absent fields remain.
func (c *coder) find(key string) (value, bool) {
	for i := c.found; i < len(c.entries); i++ {
		if e := c.entries[i]; string(c.data[e.keyStart:e.keyEnd]) == key {
			c.entries[i] = c.entries[c.found]
			c.entries[c.found] = e
			c.found++
			return e.value, e.kind != kindNil
		}
	}
	return value{}, false
}

func (c *coder) reject(key, want string) {
	if c.err == nil {
		c.err = fmt.Errorf("the field %q must be %s", key, want)
	}
}

func (c *coder) is(key string, v value, k kind, want string) bool {
	if v.kind != k {
		c.reject(key, want)
	}
	return v.kind == k
}

// whole reads a number from 0 to limit. JavaScript encoders send large ones as floats.
func (c *coder) whole(key string, v value, limit uint64) uint64 {
	n, ok := v.n, v.kind == kindUint
	switch v.kind {
	case kindInt:
		ok = n>>(8*max(v.width, 1)-1) == 0
	case kindFloat:
		f := math.Float64frombits(n)
		if v.width == 4 {
			f = float64(math.Float32frombits(uint32(n)))
		}
		n, ok = uint64(f), f >= 0 && f < 1<<64 && f == math.Trunc(f)
	default:
	}
	if !ok || n > limit {
		c.reject(key, fmt.Sprintf("a whole number from 0 to %d", limit))
		return 0
	}
	return n
}

type integer interface{ int | int64 | uint64 }

func number[T integer](c *coder, key string, field *T) { numberOr(c, key, field, 0) }

func numberOr[T integer](c *coder, key string, field *T, absent T) {
	if c.out != nil {
		if *field != absent {
			c.out.key(key)
			c.out.number(uint64(*field))
		}
		return
	}
	*field = absent
	if v, ok := c.find(key); ok {
		limit := uint64(math.MaxInt64)
		switch any(absent).(type) {
		case int:
			limit = math.MaxInt32
		case uint64:
			limit = math.MaxUint64
		}
		*field = T(c.whole(key, v, limit))
	}
}

// maxDuration leaves room to add a duration to the present without overflow.
const maxDuration = 100 * 365 * 24 * time.Hour

// duration codes milliseconds. It rounds up, so that nothing happens early.
func duration(c *coder, key string, field *time.Duration) {
	if c.out != nil {
		if *field > 0 {
			c.out.key(key)
			c.out.number(uint64((min(*field, maxDuration) + time.Millisecond - 1).Milliseconds()))
		}
		return
	}
	*field = 0
	if v, ok := c.find(key); ok {
		*field = time.Duration(c.whole(key, v, uint64(maxDuration.Milliseconds()))) * time.Millisecond
	}
}

// instant codes milliseconds since 1970.
func instant(c *coder, key string, field *time.Time) {
	var ms int64
	if c.out != nil {
		ms = max(field.UnixMilli(), 0)
	}
	number(c, key, &ms)
	if c.out == nil {
		if *field = (time.Time{}); ms != 0 {
			*field = time.UnixMilli(ms)
		}
	}
}

func flag(c *coder, key string, field *bool) {
	if c.out != nil {
		if *field {
			c.out.key(key)
			c.out.yes()
		}
		return
	}
	v, ok := c.find(key)
	*field = ok && c.is(key, v, kindBool, "true or false") && v.n == 1
}

// text keeps the string that a reused frame already has, if it is the same, so that a
// run of frames for one queue allocates its name once.
func text[T ~string](c *coder, key string, field *T) {
	if c.out != nil {
		if *field != "" {
			c.out.key(key)
			c.out.text(string(*field))
		}
		return
	}
	v, ok := c.find(key)
	if !ok || !c.is(key, v, kindBytes, "a string") {
		*field = ""
	} else if content := v.bytes(c.data); string(content) != string(*field) {
		*field = T(content)
	}
}

// blob reads bytes that the caller may keep. They alias the frame only if they are most
// of it, so a small body never pins a large buffer.
func blob(c *coder, key string, field *[]byte) {
	if c.out != nil {
		if len(*field) > 0 {
			c.out.key(key)
			c.out.blob(*field)
		}
		return
	}
	*field = nil
	if v, ok := c.find(key); ok && c.is(key, v, kindBytes, "binary or a string") && v.n > 0 {
		if *field = v.bytes(c.data); !c.owned || len(*field) < len(c.data)/8*7 {
			*field = bytes.Clone(*field)
		}
	}
}

func headers(c *coder, key string, field *[]Header) {
	if c.out != nil {
		if len(*field) > 0 {
			c.out.key(key)
			c.out.headers(*field)
		}
		return
	}
	*field = nil
	const want = "a map of strings to strings"
	v, ok := c.find(key)
	if !ok || !c.is(key, v, kindMap, want) || v.n == 0 {
		return
	}
	*field = make([]Header, v.n)
	for i := range *field {
		for _, part := range []*string{&(*field)[i].Name, &(*field)[i].Value} {
			if v = c.at(v.end); !c.is(key, v, kindBytes, want) {
				return
			}
			*part = string(v.bytes(c.data))
		}
	}
}

// at is a value inside a field, all of which index has checked.
func (c *coder) at(offset int) value {
	v, _ := scan(c.data, offset)
	return v
}

// list codes an array. When reading, item is given its value and returns where that ends.
func list[T any](c *coder, key string, field *[]T, item func(*coder, string, value, *T) int) {
	if c.out != nil {
		if len(*field) > 0 {
			c.out.key(key)
			c.out.array(len(*field))
			for i := range *field {
				item(c, key, value{}, &(*field)[i])
			}
		}
		return
	}
	*field = nil
	v, ok := c.find(key)
	if !ok || !c.is(key, v, kindArray, "an array") || v.n == 0 {
		return
	}
	*field = make([]T, v.n)
	for i, offset := 0, v.end; i < len(*field) && c.err == nil; i++ {
		offset = item(c, key, c.at(offset), &(*field)[i])
	}
}

func numberItem(c *coder, key string, v value, item *uint64) int {
	if c.out != nil {
		c.out.number(*item)
	} else {
		*item = c.whole(key, v, math.MaxUint64)
	}
	return v.end
}

func textItem(c *coder, key string, v value, item *string) int {
	if c.out != nil {
		c.out.text(*item)
	} else if c.is(key, v, kindBytes, "an array of strings") {
		*item = string(v.bytes(c.data))
	}
	return v.end
}

type record[T any] interface {
	*T
	fields(*coder)
}

func recordItem[T any, P record[T]](c *coder, key string, v value, item *T) int {
	if c.out != nil {
		outer := c.out.openMap()
		P(item).fields(c)
		c.out.closeMap(outer)
		return 0
	}
	found, size := c.found, len(c.entries)
	entries, end, err := index(c.entries, c.data, v)
	if err != nil {
		c.reject(key, "an array of maps with string keys")
		return 0
	}
	c.entries, c.found = entries, size
	P(item).fields(c)
	c.entries, c.found = c.entries[:size], found
	return end
}
