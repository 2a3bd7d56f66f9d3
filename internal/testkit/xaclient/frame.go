package xaclient

import "encoding/binary"

// frame is a command so far, in OpenWire's loose encoding.
type frame []byte

func (f frame) raw(b []byte) frame      { return append(f, b...) }
func (f frame) int(n int32) frame       { return binary.BigEndian.AppendUint32(f, uint32(n)) }
func (f frame) long(n int64) frame      { return binary.BigEndian.AppendUint64(f, uint64(n)) }
func (f frame) object(kind byte) frame  { return append(f, 1, kind) }
func (f frame) block(b []byte) frame    { return append(f, 1).int(int32(len(b))).raw(b) }
func (f frame) queue(name string) frame { return f.object(queueType).text(name) }

// null adds so many fields that are null or false.
func (f frame) null(n int) frame { return append(f, make([]byte, n)...) }

func (f frame) text(s string) frame {
	return append(binary.BigEndian.AppendUint16(append(f, 1), uint16(len(s))), s...)
}

// numbered adds the id of a connection's first consumer or producer.
func (f frame) numbered(kind byte, connection string) frame {
	return f.object(kind).text(connection).long(1).long(1)
}

func (f frame) xid(global string) frame {
	return f.object(xidType).int(1).block([]byte(global)).block(nil)
}

// reader is the rest of a frame. It panics on one that is too short.
type reader []byte

func (r *reader) take(n int) (taken []byte) {
	taken, *r = (*r)[:n], (*r)[n:]
	return taken
}

func (r *reader) present() bool { return r.take(1)[0] != 0 }
func (r *reader) int() int32    { return int32(binary.BigEndian.Uint32(r.take(4))) }

func (r *reader) text() string {
	if !r.present() {
		return ""
	}
	return string(r.take(int(binary.BigEndian.Uint16(r.take(2)))))
}

func (r *reader) block() []byte {
	if !r.present() {
		return nil
	}
	return r.take(int(r.int()))
}

// id reads past an id or a destination, and returns its name.
func (r *reader) id() (name string) {
	if !r.present() {
		return ""
	}
	switch r.take(1)[0] {
	case xidType:
		r.int()
		name = string(r.block())
		r.block()
	case localTransactionType:
		r.take(8)
		name = r.id()
	case consumerIDType, producerIDType:
		name = r.text()
		r.take(16)
	default:
		name = r.text()
	}
	return name
}

// dispatched reads a dispatch as far as its message's body.
func (r *reader) dispatched() *Message {
	const textMessageType = 28
	r.id() // consumer
	r.id() // destination
	if !r.present() {
		return nil
	}
	kind := r.take(6)[0]
	for range 4 { // producer, destination, transaction, original destination
		r.id()
	}
	from := *r
	r.take(2)
	r.text()
	r.id()
	m := &Message{Sequence: binary.BigEndian.Uint64(r.take(16))}
	m.id = from[:len(from)-len(*r)]
	r.id()     // original transaction
	r.text()   // group
	r.int()    // its sequence
	r.text()   // correlation id
	r.take(10) // persistent, expiration, priority
	r.id()     // reply to
	r.take(8)  // timestamp
	r.text()   // type
	if m.Body = r.block(); kind == textMessageType && len(m.Body) > 0 {
		m.Body = m.Body[4:]
	}
	return m
}
