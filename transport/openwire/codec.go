package openwire

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
)

// The versions that we speak.
const (
	oldestVersion = 9
	newestVersion = 12
)

// kind is the byte that says what a frame or a nested object is.
type kind = byte

const (
	kindDestination      kind = 100 // to 103, in the order of jmsmodel.Kind
	kindMessageID        kind = 110
	kindLocalTransaction kind = 111
	kindXATransaction    kind = 112
	kindConnectionID     kind = 120
	kindSessionID        kind = 121
	kindConsumerID       kind = 122
	kindProducerID       kind = 123
	kindBrokerID         kind = 124
)

// coder writes or reads the loose encoding.
type coder struct {
	javaio.Coder
	version int32
}

// appendFrame adds a command to out, or nothing if it cannot be written.
func appendFrame(out []byte, version int32, cmd command) ([]byte, error) {
	c := coder{javaio.NewWriter(append(out, 0, 0, 0, 0, cmd.kind())), version}
	if cmd.code(&c); c.Err() != nil {
		return out, c.Err()
	}
	frames := c.Buffer()
	binary.BigEndian.PutUint32(frames[len(out):], uint32(len(frames)-len(out)-4))
	return frames, nil
}

// decode reads a frame that is not empty, after its length. On an error the command still
// has the fields that came before it.
func decode(frame []byte, version int32) (command, error) {
	cmd, c := newCommand(frame[0]), coder{javaio.NewReader(frame[1:]), version}
	if cmd.code(&c); c.Err() != nil {
		return cmd, fmt.Errorf("cannot read an OpenWire command of type %d: %w", frame[0], c.Err())
	}
	return cmd, nil
}

// text codes a string that may be null, which is the same as empty here.
func (c *coder) text(v *string) {
	if c.Present(*v != "") {
		c.UTF(v)
	}
}

// optional is text for a string that may be empty and yet not null.
func (c *coder) optional(v *string, empty *bool) {
	if c.Present(*v != "" || *empty) {
		c.UTF(v)
		*empty = *v == ""
	}
}

func (c *coder) block(v *[]byte) {
	if c.Present(*v != nil) {
		c.Block(v)
	}
}

// entries codes a typed map inside a block, and returns the block's size.
func (c *coder) entries(entries *[]javaio.Entry) int {
	var block []byte
	var inner javaio.Coder
	if !c.Reading() && len(*entries) > 0 {
		inner.Entries(entries)
		block = inner.Buffer()
	}
	if c.block(&block); c.Reading() && len(block) > 0 {
		inner = javaio.NewReader(block)
		inner.Entries(entries)
	}
	if inner.Err() != nil {
		c.Fail(inner.Err())
	}
	return len(block)
}

// Fields that mean nothing to us are written as zero, and read to get past them.
func (c *coder) skipFlags(n int) {
	for range n {
		c.Bool(new(bool))
	}
}
func (c *coder) skipInt()  { c.Int(new(int32)) }
func (c *coder) skipLong() { c.Long(new(int64)) }
func (c *coder) skipText() { c.text(new(string)) }
func (c *coder) skipID()   { c.id(new(id)) }

func (c *coder) skipIDs() {
	if !c.Present(false) {
		return
	}
	var n int16
	for c.Short(&n); n > 0 && c.Err() == nil; n-- {
		c.skipID()
	}
}

// object codes the start of a nested object, whose kind is 0 if it is null.
func (c *coder) object(k *kind) bool {
	present := c.Present(*k != 0)
	if present {
		c.Byte(k)
	}
	return present && c.Err() == nil
}

func (c *coder) misplaced(k kind, want string) {
	c.Fail(fmt.Errorf("found an object of type %d in place of %s", k, want))
}

func (c *coder) destination(d *jmsmodel.Destination) {
	var k kind
	if d.Name != "" {
		k = kindDestination + kind(d.Kind)
	}
	if !c.object(&k) {
		return
	}
	if k < kindDestination || k > kindDestination+kind(jmsmodel.TempTopic) {
		c.misplaced(k, "a destination")
		return
	}
	d.Kind = jmsmodel.Kind(k - kindDestination)
	c.text(&d.Name)
}

// id names a broker, a connection, or a connection's session, consumer, producer or
// transaction. The zero id is null. That of an XA transaction has its fsm.Xid for a connection.
type id struct {
	kind           kind
	connection     string
	session, value int64
}

// String starts with the String of the session, for a consumer or a producer.
func (i id) String() string {
	switch i.kind {
	case 0:
		return ""
	case kindXATransaction:
		return i.connection
	case kindSessionID:
		return fmt.Sprintf("%s:%d:", i.connection, i.session)
	}
	return fmt.Sprintf("%s:%d:%d", i.connection, i.session, i.value)
}

func (c *coder) id(i *id) {
	if !c.object(&i.kind) {
		return
	}
	switch i.kind {
	case kindConnectionID, kindBrokerID:
		c.text(&i.connection)
	case kindSessionID:
		c.text(&i.connection)
		c.Long(&i.session)
	case kindConsumerID:
		c.text(&i.connection)
		c.Long(&i.session)
		c.Long(&i.value)
	case kindProducerID:
		c.text(&i.connection)
		c.Long(&i.value)
		c.Long(&i.session)
	case kindLocalTransaction:
		c.Long(&i.value)
		if k := kindConnectionID; c.object(&k) {
			c.text(&i.connection)
		}
	case kindXATransaction:
		c.xid(&i.connection)
	default:
		c.misplaced(i.kind, "an id")
	}
}

// replayMark sets the producer of a replayed message apart. A failover client remembers what each producer has
// sent, and would reject the message as a duplicate. The id's text, which is all that a program sees, stays the same.
const replayMark = "/replay/"

// messageID codes an id and the serial that the broker gave its delivery.
func (c *coder) messageID(m *jmsmodel.MessageID, serial *int64, replays int) {
	c.aliasedID(m, new(string), serial, replays)
}

// aliasedID is messageID with the text that programs see in its place, if there is one.
func (c *coder) aliasedID(m *jmsmodel.MessageID, alias *string, serial *int64, replays int) {
	var k kind
	if *m != (jmsmodel.MessageID{}) {
		k = kindMessageID
	}
	if !c.object(&k) {
		return
	}
	if k != kindMessageID {
		c.misplaced(k, "a message id")
	}
	producer, text := id{kindProducerID, m.Connection, m.Session, m.Producer}, *alias
	if replays > 0 {
		producer.connection, text = m.Connection+replayMark+strconv.Itoa(replays), cmp.Or(text, m.String())
	}
	if c.version >= 10 {
		c.text(&text)
	}
	c.id(&producer)
	m.Connection, _, _ = strings.Cut(producer.connection, replayMark)
	m.Session, m.Producer = producer.session, producer.value
	c.Long(&m.Sequence)
	c.Long(serial)
	if text != "" && text != m.String() {
		*alias = text
	}
}

// exception is a Java class, which the client instantiates, and its message.
type exception struct{ class, message string }

func (c *coder) exception(e *exception) {
	if c.Present(e.class != "") {
		c.text(&e.class)
		c.text(&e.message)
	}
}
