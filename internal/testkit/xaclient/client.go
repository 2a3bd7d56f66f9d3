// Package xaclient speaks just enough OpenWire to run XA transactions, for tests that have no JVM. It shares no
// code with the node, which would hide a change.
package xaclient

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"
)

// Step is one of a transaction.
type Step byte

// The steps, as OpenWire numbers them.
const (
	Begin Step = iota
	Prepare
	CommitOnePhase
	Commit
	Rollback
	recoverAll
	Forget
	End
)

// The types of OpenWire's commands and objects.
const (
	wireFormatType        = 1
	connectionInfoType    = 3
	consumerInfoType      = 5
	transactionInfoType   = 7
	pullType              = 20
	dispatchType          = 21
	ackType               = 22
	bytesMessageType      = 24
	responseType          = 30
	exceptionResponseType = 31
	integerResponseType   = 34
	queueType             = 100
	messageIDType         = 110
	localTransactionType  = 111
	xidType               = 112
	connectionIDType      = 120
	consumerIDType        = 122
	producerIDType        = 123
)

const version, standardAck, usualPriority = 12, 2, 4

// patience bounds each request.
const patience = 20 * time.Second

// Exception is a refusal.
type Exception struct{ Class, Message string }

func (e *Exception) Error() string { return e.Class + ": " + e.Message }

// Client is a connection with at most one consumer. It makes one request at a time. An Xid is a global id, in the
// format 1 and with no qualifier.
type Client struct {
	conn       net.Conn
	id         string
	last, sent int32
}

// Listed is an Xid as operators see it.
func Listed(xid string) string { return fmt.Sprintf("1:%x:", xid) }

// Connect logs in with no name. The caller closes conn.
func Connect(conn net.Conn) (*Client, error) {
	c := &Client{conn: conn, id: "ID:" + rand.Text()}
	if err := c.write(frame{wireFormatType}.raw([]byte("ActiveMQ")).int(version).null(1)); err != nil {
		return nil, err
	}
	_, err := c.call(c.command(connectionInfoType).object(connectionIDType).text(c.id).null(9))
	return c, err
}

// Do takes a step. It fails on a read-only vote.
func (c *Client) Do(step Step, xid string) error {
	r, err := c.call(c.transaction().xid(xid).raw([]byte{byte(step)}))
	if err == nil && step == Prepare && r.int() != 0 {
		return fmt.Errorf("%q has no work to prepare", xid)
	}
	return err
}

// Recover lists the transactions in doubt.
func (c *Client) Recover() (xids []string, _ error) {
	r, err := c.call(c.transaction().null(1).raw([]byte{byte(recoverAll)}))
	if err != nil || !r.present() {
		return nil, err
	}
	for range binary.BigEndian.Uint16(r.take(2)) {
		xids = append(xids, r.id())
	}
	return xids, nil
}

// Send adds a persistent message for a queue to a transaction.
func (c *Client) Send(xid, queue string, body []byte) error {
	c.sent++
	f := c.command(bytesMessageType).numbered(producerIDType, c.id).queue(queue).xid(xid).null(1)
	f = f.object(messageIDType).null(1).numbered(producerIDType, c.id).long(int64(c.sent)).long(0)
	f = f.null(2).int(0).null(1).raw([]byte{1}).long(0).raw([]byte{usualPriority}).null(1).long(0).null(1).block(body)
	_, err := c.call(f.null(4).int(0).null(1).long(0).null(4).long(0).long(0).null(1))
	return err
}

// Subscribe starts the consumer, which pulls.
func (c *Client) Subscribe(queue string) error {
	_, err := c.call(c.command(consumerInfoType).numbered(consumerIDType, c.id).null(1).queue(queue).int(0).int(0).null(14))
	return err
}

// Message is one that was sent as bytes, or natively.
type Message struct {
	// Sequence is the last number of its id.
	Sequence uint64
	Body     []byte
	id       []byte
}

// Receive returns nil if no message comes in time.
func (c *Client) Receive(wait time.Duration) (*Message, error) {
	if err := c.write(frame{pullType}.int(0).null(1).numbered(consumerIDType, c.id).null(1).long(wait.Milliseconds()).null(2)); err != nil {
		return nil, err
	}
	for {
		if kind, r, err := c.read(); err != nil {
			return nil, err
		} else if kind == dispatchType {
			return r.dispatched(), nil
		}
	}
}

// Ack adds a message's ack to a transaction.
func (c *Client) Ack(xid string, m *Message) error {
	_, err := c.call(c.command(ackType).null(1).xid(xid).numbered(consumerIDType, c.id).raw([]byte{standardAck}).raw(m.id).raw(m.id).int(1).null(1))
	return err
}

func (c *Client) command(kind byte) frame {
	c.last++
	return frame{kind}.int(c.last).raw([]byte{1})
}

func (c *Client) transaction() frame {
	return c.command(transactionInfoType).object(connectionIDType).text(c.id)
}

// call returns the rest of the response.
func (c *Client) call(f frame) (*reader, error) {
	if err := c.write(f); err != nil {
		return nil, err
	}
	for {
		kind, r, err := c.read()
		switch {
		case err != nil:
			return nil, err
		case kind < responseType || kind > integerResponseType || r.int() != c.last:
		case kind == exceptionResponseType && r.present():
			return nil, &Exception{r.text(), r.text()}
		default:
			return r, nil
		}
	}
}

func (c *Client) write(f frame) error {
	if err := c.conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := c.conn.Write(frame{}.int(int32(len(f))).raw(f))
	return err
}

// read returns a frame from after its header.
func (c *Client) read() (kind byte, _ *reader, _ error) {
	const header = 6
	var length uint32
	if err := binary.Read(c.conn, binary.BigEndian, &length); err != nil {
		return 0, nil, err
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(c.conn, data); err != nil {
		return 0, nil, err
	}
	return data[0], new(reader(data[header:])), nil
}
