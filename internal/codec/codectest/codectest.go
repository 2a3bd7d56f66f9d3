// Package codectest is what the fuzz tests of stored records share.
package codectest

import (
	"bytes"
	"testing"

	"github.com/sluicemq/sluice/internal/codec"
)

// Blank returns an empty record of a type.
func Blank[T any, P codec.Pointer[T]]() codec.Record { return P(new(T)) }

// Encode returns a record's bytes.
func Encode(r codec.Record) []byte {
	data, _ := new(codec.Coder).Append(nil, r)
	return data
}

// ExpectStable allows data to be refused at any level, but nothing that was accepted to change.
func ExpectStable(t *testing.T, data []byte, blank func() codec.Record) {
	var coder codec.Coder
	for level := range codec.Latest + 1 {
		first, second := blank(), blank()
		if coder.Decode(level, data, first) != nil {
			continue
		}
		written, needed := coder.Append(nil, first)
		if err := coder.Decode(needed, written, second); err != nil || !bytes.Equal(Encode(second), written) {
			t.Errorf("%T %+v was read back as %+v (%v)", first, first, second, err)
		}
	}
}
