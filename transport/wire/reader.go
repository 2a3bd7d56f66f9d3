package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"
)

const (
	// SmallFrame is the largest frame that is read without an allocation of its own.
	SmallFrame = 64 << 10
	// idleBuffer is all that a connection holds while only heartbeats arrive.
	idleBuffer = 256
	// skimSize is how far into an unwanted frame Skim looks for its id.
	skimSize = 1 << 10
	// keptEntries is the largest index worth keeping for the next frame.
	keptEntries = 64
)

var busyBuffers = sync.Pool{New: func() any { return new([SmallFrame]byte) }}

var errNoOp = fmt.Errorf(`%w: it needs a string under the key "op"`, ErrMalformed)

// Reader takes frames from a stream. For each frame call Next, and then either Load and
// Decode, or Skim and Discard.
type Reader struct {
	// ReadLarge, if not nil, reads each frame that is larger than a SmallFrame. Otherwise such a
	// frame is allocated whole, on the word of its prefix.
	ReadLarge func(source io.Reader, size int) ([]byte, error)

	source io.Reader
	// unread is part of busy if that is set, and else of idle.
	unread []byte
	busy   *[SmallFrame]byte
	idle   [idleBuffer]byte
	// flowing says that the last read brought enough to suggest that more is coming.
	flowing bool

	size  int
	op    Op
	coder coder
}

// NewReader reads frames from source, which needs no buffering.
func NewReader(source io.Reader) *Reader { return &Reader{source: source} }

// Next waits for a frame and returns its size, which the caller must check before Load.
func (r *Reader) Next() (int64, error) {
	r.coder = coder{entries: r.coder.entries[:0]}
	if cap(r.coder.entries) > keptEntries {
		r.coder.entries = nil
	}
	if err := r.fill(prefixSize); err != nil {
		return 0, err
	}
	size := binary.BigEndian.Uint32(r.take(prefixSize))
	r.size = int(size)
	return int64(size), nil
}

// Load reads the frame and checks its shape.
func (r *Reader) Load() (Op, error) {
	c := &r.coder
	if c.owned = r.size > SmallFrame; c.owned {
		var err error
		if c.data, err = r.readLarge(); err != nil {
			return "", err
		}
	} else {
		if err := r.fill(r.size); err != nil {
			return "", err
		}
		c.data = r.take(r.size)
	}
	if err := r.index(); err != nil {
		return "", err
	}
	if text(c, "op", &r.op); r.op == "" {
		return "", errNoOp
	}
	return r.op, nil
}

func (r *Reader) readLarge() ([]byte, error) {
	source := io.MultiReader(bytes.NewReader(r.take(len(r.unread))), r.source)
	if r.ReadLarge != nil {
		return r.ReadLarge(source, r.size)
	}
	data := make([]byte, r.size)
	_, err := io.ReadFull(source, data)
	return data, err
}

// Decode overwrites every field of f from the loaded frame. The caller may keep the
// slices. An error is about one field, and leaves the stream in good order.
func (r *Reader) Decode(f Frame) error {
	f.fields(&r.coder)
	return r.coder.err
}

// ID is the id of the loaded frame, or 0 if it has none.
func (r *Reader) ID() (id uint64) {
	r.coder.found = 0
	number(&r.coder, "id", &id)
	return id
}

// Skim reads only the start of the frame, and returns its id if that is there, or else 0.
func (r *Reader) Skim() (uint64, error) {
	size := min(r.size, skimSize)
	if err := r.fill(size); err != nil {
		return 0, err
	}
	r.coder.data = r.unread[:size]
	_ = r.index() // the frame is cut short on purpose
	return r.ID(), nil
}

// Discard passes over the frame without holding it in memory.
func (r *Reader) Discard() error {
	have := len(r.take(min(r.size, len(r.unread))))
	_, err := io.CopyN(io.Discard, r.source, int64(r.size-have))
	return err
}

func (r *Reader) index() error {
	c := &r.coder
	top, err := scan(c.data, 0)
	if err != nil {
		return err
	}
	var end int
	if c.entries, end, err = index(c.entries, c.data, top); err == nil && end != len(c.data) {
		return errTrailing
	}
	return err
}

func (r *Reader) take(n int) []byte {
	taken := r.unread[:n]
	r.unread = r.unread[n:]
	return taken
}

// fill reads until n bytes are unread, in the smaller buffer if traffic is light.
func (r *Reader) fill(n int) error {
	for len(r.unread) < n {
		buffer, spare := r.idle[:], r.busy
		if r.flowing || n > idleBuffer {
			if spare = nil; r.busy == nil {
				r.busy = busyBuffers.Get().(*[SmallFrame]byte)
			}
			buffer = r.busy[:]
		}
		have := copy(buffer, r.unread)
		r.unread = buffer[:have]
		if spare != nil {
			r.busy = nil
			busyBuffers.Put(spare)
		}
		got, err := r.source.Read(buffer[have:])
		r.unread, r.flowing = buffer[:have+got], have+got >= idleBuffer
		if err != nil && len(r.unread) < n {
			return err
		}
	}
	return nil
}
