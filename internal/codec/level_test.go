package codec_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/sluicemq/sluice/internal/codec"
)

type before struct{ name, last string }

func (r *before) Code(c *codec.Coder) {
	codec.String(c, &r.name)
	codec.String(c, &r.last)
}

// after is the same record in a release that has given it a field.
type after struct {
	name, last string
	count      int
}

func (r *after) Code(c *codec.Coder) {
	codec.String(c, &r.name)
	codec.Added(c, codec.NoWording, &r.count, codec.Int)
	codec.String(c, &r.last)
}

type list struct{ items []after }

func (l *list) Code(c *codec.Coder) { codec.Records(c, &l.items) }

func TestARecordThatDoesNotUseANewFieldKeepsItsBytes(t *testing.T) {
	var c codec.Coder
	old, _ := c.Append(nil, &before{"a", "z"})
	data, level := c.Append(nil, &after{name: "a", last: "z"})
	if level != codec.Original || !bytes.Equal(data, old) {
		t.Fatalf("got %q at level %d, want %q", data, level, old)
	}
	used := after{count: 7}
	if err := c.Decode(level, old, &used); err != nil || used != (after{name: "a", last: "z"}) {
		t.Errorf("read back %+v, %v", used, err)
	}
}

func TestOneNestedUseOfANewFieldRaisesTheWholeRecord(t *testing.T) {
	var c codec.Coder
	written := list{[]after{{name: "a"}, {name: "b", count: 7, last: "z"}}}
	data, level := c.Append([]byte("kept"), &written)
	var read list
	err := c.Decode(level, bytes.TrimPrefix(data, []byte("kept")), &read)
	if err != nil || level != codec.NoWording || len(read.items) != 2 || read.items[0] != written.items[0] || read.items[1] != written.items[1] {
		t.Errorf("read back %+v at level %d, %v", read, level, err)
	}
}

func TestALaterVersionIsNotRead(t *testing.T) {
	for _, version := range []byte{0, codec.Latest.Version() + 1} {
		if _, err := codec.LevelOf(version); !errors.Is(err, codec.ErrNewer) {
			t.Errorf("version %d: got %v", version, err)
		}
	}
}
