package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// An entry is its format, its time and then records. A record is its kind, the length of
// its body and the body. Nodes forward records in the same form, so the leader only copies.
const (
	entryFormat       = 1
	EntryHeaderBytes  = 1 + 8
	RecordHeaderBytes = 1 + 4
	BatchHeaderBytes  = RecordHeaderBytes + 8 + 8 + 4
)

// MaxCommand is the size of the largest command: 64 MiB, and room to describe it.
const MaxCommand = 65 << 20

const maxRecordBytes = BatchHeaderBytes + binary.MaxVarintLen64 + MaxCommand

type recordKind byte

const (
	// recordBatch: incarnation, sequence number, count, then each command after its length.
	recordBatch recordKind = iota + 1
	// recordBegin: attempt, level, node id.
	recordBegin
	// recordEnd: incarnation.
	recordEnd
	// recordForget: the id of a node that is no longer a member.
	recordForget
	// recordKeepalive keeps a forwarding link alive. It is never logged.
	recordKeepalive
	// recordSkipIDs: the least id to give out. It is never forwarded.
	recordSkipIDs
)

var (
	order = binary.BigEndian

	errMalformed = errors.New("malformed record")
)

func newRecord(kind recordKind, body []byte) []byte {
	return append(order.AppendUint32([]byte{byte(kind)}, uint32(len(body))), body...)
}

// BeginRecord asks for a new incarnation of a node that runs the given level.
func BeginRecord(node string, attempt uint64, level uint32) []byte {
	return newRecord(recordBegin, append(order.AppendUint32(order.AppendUint64(nil, attempt), level), node...))
}

// EndRecord ends an incarnation.
func EndRecord(incarnation Incarnation) []byte {
	return newRecord(recordEnd, order.AppendUint64(nil, uint64(incarnation)))
}

// ForgetRecord drops a node that is no longer a member, and ends its incarnation.
func ForgetRecord(node string) []byte { return newRecord(recordForget, []byte(node)) }

// SkipIDsRecord names the least id that the state machine may give out from then on.
func SkipIDsRecord(least uint64) []byte {
	return newRecord(recordSkipIDs, order.AppendUint64(nil, least))
}

// KeepaliveRecord is only a header.
func KeepaliveRecord() []byte { return newRecord(recordKeepalive, nil) }

// IsKeepalive reports whether a record is to be kept out of the log.
func IsKeepalive(record []byte) bool { return recordKind(record[0]) == recordKeepalive }

// ReadRecord reads one forwarded record, into buffer if that is large enough.
func ReadRecord(r io.Reader, buffer []byte) ([]byte, error) {
	record := slices.Grow(buffer[:0], RecordHeaderBytes)[:RecordHeaderBytes]
	if _, err := io.ReadFull(r, record); err != nil {
		return nil, err
	}
	kind, length := recordKind(record[0]), order.Uint32(record[1:])
	if kind < recordBatch || kind > recordKeepalive || length > maxRecordBytes {
		return nil, fmt.Errorf("%w: kind %d, %d bytes", errMalformed, kind, length)
	}
	record = slices.Grow(record, int(length))[:RecordHeaderBytes+length]
	_, err := io.ReadFull(r, record[RecordHeaderBytes:])
	return record, err
}

// PutBatchHeader fills in the space left at the start of a batch record.
func PutBatchHeader(record []byte, from Incarnation, sequence uint64, count uint32) {
	record[0] = byte(recordBatch)
	header := order.AppendUint32(record[:1], uint32(len(record)-RecordHeaderBytes))
	header = order.AppendUint64(header, uint64(from))
	header = order.AppendUint64(header, sequence)
	order.PutUint32(record[len(header):], count)
}

// PutEntryHeader fills in the space left at the start of an entry.
func PutEntryHeader(entry []byte, time int64) {
	entry[0] = entryFormat
	order.PutUint64(entry[1:], uint64(time))
}

// SplitEntry returns an entry's time and its records.
func SplitEntry(data []byte) (time int64, records []byte, err error) {
	fields := cursor{rest: data}
	if format := fields.uint8(); format != entryFormat {
		return 0, nil, fmt.Errorf("it is in format %d, and this build reads %d; run a newer Sluice", format, entryFormat)
	}
	return int64(fields.uint64()), fields.rest, fields.err
}

// eachRecord visits records in order. A visit that reads past its body ends the walk.
func eachRecord(records []byte, visit func(recordKind, *cursor)) error {
	all := cursor{rest: records}
	body := new(cursor)
	for len(all.rest) > 0 && all.err == nil && body.err == nil {
		kind := recordKind(all.uint8())
		if kind < recordBatch || kind > recordSkipIDs || kind == recordKeepalive {
			return fmt.Errorf("it holds a record of kind %d, which this build does not know; run a newer Sluice", kind)
		}
		body.rest = all.bytes(uint64(all.uint32()))
		visit(kind, body)
	}
	return errors.Join(all.err, body.err)
}

// cursor reads one field after another. After one that does not fit, it yields zeros and has an err.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) bytes(count uint64) []byte {
	if count > uint64(len(c.rest)) {
		c.rest, c.err = nil, errMalformed
		return nil
	}
	field := c.rest[:count:count]
	c.rest = c.rest[count:]
	return field
}

func (c *cursor) fixed(size uint64) (value uint64) {
	for _, b := range c.bytes(size) {
		value = value<<8 | uint64(b)
	}
	return value
}

func (c *cursor) uint8() uint8   { return uint8(c.fixed(1)) }
func (c *cursor) uint32() uint32 { return uint32(c.fixed(4)) }
func (c *cursor) uint64() uint64 { return c.fixed(8) }

// sized reads bytes that follow their length as a uvarint.
func (c *cursor) sized() []byte {
	length, width := binary.Uvarint(c.rest)
	if width <= 0 {
		c.rest, c.err = nil, errMalformed
		return nil
	}
	c.rest = c.rest[width:]
	return c.bytes(length)
}

// commands reads the rest of a batch record.
func (c *cursor) commands() [][]byte {
	count := uint64(c.uint32())
	if count > uint64(len(c.rest)) {
		c.err = errMalformed
		return nil
	}
	commands := make([][]byte, count)
	for i := range commands {
		commands[i] = c.sized()
	}
	return commands
}
