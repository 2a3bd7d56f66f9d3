package openwire

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/socket"
)

const (
	// messageOverhead is what a client adds to a message's size when it fills its window.
	messageOverhead = 1024
	// lengthSize is the bytes of the length that starts a text body; -1 there is null.
	lengthSize    = 4
	maxInflations = 2
)

// message is a jmsmodel.Message as it travels: its Body is packed.
type message struct {
	header
	jmsmodel.Message
	producer, transaction id
	serial                int64
	// advice is the news in an advisory message.
	advice *destinationInfo
	// size is what the message took from its producer's window.
	size int
	// fault is why it could not be unpacked.
	fault *refusal.Error
}

// inflations has a token for each large body that a server is inflating. That waits for no client,
// so a count bounds its memory well enough.
type inflations chan struct{}

func (m *message) kind() kind { return kind(m.Form) }
func (m *message) code(c *coder) {
	priority, redeliveries := byte(m.Priority), int32(m.Redeliveries)
	m.header.code(c)
	c.id(&m.producer)
	c.destination(&m.Destination)
	c.id(&m.transaction)
	c.destination(&m.Origin)
	c.messageID(&m.ID, &m.serial, m.Replays)
	c.skipID() // original transaction
	c.text(&m.Group)
	c.Int(&m.GroupSequence)
	c.text(&m.CorrelationID)
	c.Bool(&m.Persistent)
	c.Long(&m.Expiration)
	c.Byte(&priority)
	c.destination(&m.ReplyTo)
	c.Long(&m.Timestamp)
	c.text(&m.Type)
	c.block(&m.Body)
	m.size = messageOverhead + c.entries(&m.Properties) + len(m.Body)
	m.codeAdvice(c)
	c.skipID() // target consumer
	c.Bool(&m.Compressed)
	c.Int(&redeliveries)
	c.skipIDs()    // broker path
	c.skipLong()   // arrival
	c.skipText()   // user
	c.skipFlags(2) // received by a bridge, droppable
	c.skipIDs()    // cluster
	c.skipLong()   // time in
	c.skipLong()   // time out
	if c.version >= 10 {
		c.skipFlags(1) // first of its group
	}
	m.Priority, m.Redeliveries = int(int8(priority)), int(redeliveries)
}

func (m *message) codeAdvice(c *coder) {
	var k kind
	if m.advice != nil {
		k = kindDestinationInfo
	}
	if !c.object(&k) {
		return
	}
	if k != kindDestinationInfo {
		c.misplaced(k, "advice")
	}
	if m.advice == nil {
		m.advice = new(destinationInfo)
	}
	m.advice.code(c)
}

// pack puts a message in the form in which it travels.
func pack(m *jmsmodel.Message, serial int64) *message {
	packed := &message{Message: *m, serial: serial, producer: id{kindProducerID, m.ID.Connection, m.ID.Session, m.ID.Producer}}
	if m.Form == jmsmodel.Text && m.Body != nil {
		text := javaio.ToModifiedUTF8(m.Body)
		packed.Body = append(binary.BigEndian.AppendUint32(make([]byte, 0, lengthSize+len(text)), uint32(len(text))), text...)
	}
	return packed
}

// unpack makes a text or bytes body what other protocols expect: plain, and at most limit
// bytes. Other bodies stay as they are.
func (m *message) unpack(limit int, inflating inflations) *refusal.Error {
	if m.kind() == kindBlobMessage {
		return refusal.New(refusal.BadRequest, "BlobMessage is not supported; send the blob's URL in a TextMessage")
	}
	if m.ID.Connection == "" {
		return refusal.New(refusal.BadRequest, "the message has no id; give it its producer's id and a sequence number")
	}
	if m.Form != jmsmodel.Text && m.Form != jmsmodel.Bytes || m.Body == nil {
		return nil
	}
	if m.Compressed {
		if err := m.inflate(limit, inflating); err != nil {
			return err
		}
	}
	if m.Form == jmsmodel.Bytes {
		return nil
	}
	if len(m.Body) >= lengthSize && int32(binary.BigEndian.Uint32(m.Body)) < 0 {
		m.Body = nil
		return nil
	}
	c := javaio.NewReader(m.Body)
	if c.Block(&m.Body); c.Err() != nil {
		return refusal.New(refusal.BadRequest, "the text body is damaged: %v", c.Err())
	}
	m.Body = javaio.FromModifiedUTF8(m.Body)
	return nil
}

// inflate reads just as much as the body's length says, since the Java client deflates the
// unused end of its buffer too. A bytes body has that length before the deflated part, and a
// text body inside it.
func (m *message) inflate(limit int, inflating inflations) *refusal.Error {
	unreadable := func(err error) *refusal.Error {
		return refusal.New(refusal.BadRequest, "the compressed body cannot be read: %v", err)
	}
	outside := 0
	if m.Form == jmsmodel.Bytes {
		outside = min(lengthSize, len(m.Body))
	}
	deflated, err := zlib.NewReader(bytes.NewReader(m.Body[outside:]))
	if err != nil {
		return unreadable(err)
	}
	r := io.MultiReader(bytes.NewReader(m.Body[:outside]), deflated)
	var length int32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return unreadable(err)
	}
	if int(length) > limit {
		return refusal.New(refusal.TooLarge, "the body inflates to %d bytes; send at most %d", length, limit)
	}
	if length > socket.SmallFrame {
		inflating <- struct{}{}
		defer func() { <-inflating }()
	}
	plain := make([]byte, lengthSize+max(length, 0))
	if _, err := io.ReadFull(r, plain[lengthSize:]); err != nil {
		return unreadable(err)
	}
	binary.BigEndian.PutUint32(plain, uint32(length))
	m.Body, m.Compressed = plain[outside:], false
	return nil
}
