package store

import (
	"bytes"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluicemq/sluice/internal/codec"
)

// Body says where a content is. It stays good whatever the store does next.
type Body struct {
	id     uint64
	onDisk bool
	memory body
}

// Locate reads nothing from disk. Apply must not call it, since replicas may differ in what they find.
func (b *Bodies) Locate(id uint64) Body {
	if id >= b.NextID() {
		return Body{}
	}
	if id >= b.firstFresh {
		return Body{memory: b.fresh[id-b.firstFresh]}
	}
	return Body{id: id, onDisk: true}
}

// OnDisk reports whether reading the content takes a disk.
func (b *Body) OnDisk() bool { return b.onDisk }

// BodyReader reads contents that were located before its first Read. Rising ids are cheap, as each
// steps on from the last. It is safe beside anything that the store does.
type BodyReader struct {
	Disk *Disk
	iter *pebble.Iterator
	key  []byte
	// at is the id whose content iter stands on, or 0.
	at uint64
}

// Read returns a key as Add was given it, and a content that must not be altered, or nil if it has been deleted or lies in a
// damaged block. A deleted one may linger until the next write-back.
func (r *BodyReader) Read(b *Body) (level codec.Level, key string, content []byte) {
	if !b.onDisk {
		return b.memory.level, b.memory.key, b.memory.content
	}
	if r.iter == nil {
		var err error
		r.iter, err = r.Disk.db.NewIter(&pebble.IterOptions{LowerBound: []byte{byte(bodyPrefix)}})
		r.Disk.check(err)
	}
	if r.seek(b.id) {
		if value := r.iter.Value(); r.iter.Error() == nil {
			key, value = r.cutKey(value)
			level, content = r.Disk.unwrap(bytes.Clone(value))
			return level, key, content
		}
	}
	if r.iter.Error() != nil {
		r.Close()
	}
	return 0, "", nil
}

// seek steps on to a neighbour, where SeekGE would ask every level.
func (r *BodyReader) seek(id uint64) (found bool) {
	if r.key = appendBodyKey(r.key[:0], id); r.at != 0 && id == r.at+1 {
		found = r.iter.Next()
	} else {
		found = r.iter.SeekGE(r.key)
	}
	if r.at = 0; found && bytes.Equal(r.iter.Key(), r.key) {
		r.at = id
	}
	return r.at != 0
}

func (r *BodyReader) cutKey(value []byte) (key string, rest []byte) {
	if len(value) == 0 || value[0] != keyed {
		return "", value
	}
	length, width := binary.Uvarint(value[1:])
	if width <= 0 || length > uint64(len(value)-1-width) {
		r.Disk.check(codec.ErrDamaged)
	}
	rest = value[1+width:]
	return string(rest[:length]), rest[length:]
}

// Close lets go of the files that it was reading.
func (r *BodyReader) Close() {
	if r.iter == nil {
		return
	}
	if err := r.iter.Close(); !pebble.IsCorruptionError(err) { // which Alarms.Damaged has heard of
		r.Disk.check(err)
	}
	r.iter, r.at = nil, 0
}
