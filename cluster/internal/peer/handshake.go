package peer

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// protocol is the version of everything said on the link.
const protocol = 1

// ErrWrongNode means that another node now answers at a node's address.
var ErrWrongNode = errors.New("another node answers there")

// hello is the first thing that each side says, inside TLS. The accepting side speaks first.
type hello struct {
	Protocol int      `json:"protocol"`
	From     Identity `json:"from"`
	Kind     Kind     `json:"kind,omitempty"`
	Run      string   `json:"run,omitempty"`
}

// verdict ends the handshake.
type verdict struct {
	Refusal string `json:"refusal,omitempty"`
}

func (l *Link) hello(kind Kind) hello {
	return hello{protocol, Identity{l.config.ID, l.config.Name, l.config.Cluster()}, kind, l.run}
}

// greet is the dialling side of the handshake.
func (l *Link) greet(conn *Conn, id string, kind Kind) error {
	var theirs hello
	if err := receive(conn, &theirs); err != nil {
		return err
	}
	if theirs.From.ID != id {
		return ErrWrongNode
	}
	if conn.Remote = theirs.From; !l.enlist(conn, kind) {
		return errSuspended
	}
	if err := send(conn, l.hello(kind)); err != nil {
		return err
	}
	var answer verdict
	if err := receive(conn, &answer); err != nil {
		return err
	}
	if answer.Refusal == ErrAway.Error() {
		return ErrAway
	}
	if answer.Refusal != "" {
		return errors.New(answer.Refusal)
	}
	conn.socket.widen()
	return nil
}

// answer is the accepting side of the handshake.
func (l *Link) answer(conn *Conn) (Kind, error) {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return "", err
	}
	if err := conn.tls().Handshake(); err != nil {
		return "", err
	}
	if err := send(conn, l.hello("")); err != nil {
		return "", err
	}
	var theirs hello
	if err := receive(conn, &theirs); err != nil {
		return "", err
	}
	conn.Remote = theirs.From
	if err := l.judge(conn, theirs); err != nil {
		return "", errors.Join(err, send(conn, verdict{err.Error()}))
	}
	if err := send(conn, verdict{}); err != nil {
		return "", err
	}
	conn.socket.widen()
	return theirs.Kind, conn.SetDeadline(time.Time{})
}

func (l *Link) judge(conn *Conn, theirs hello) error {
	if theirs.Protocol != protocol || l.accepted[theirs.Kind] == nil {
		return fmt.Errorf("%s speaks peer protocol %d and was asked for %q in protocol %d",
			l.config.Name, protocol, theirs.Kind, theirs.Protocol)
	}
	if !l.enlist(conn, theirs.Kind) {
		return ErrAway
	}
	if err := l.config.Admit(theirs.From, theirs.Kind); err != nil {
		return err
	}
	// A node that has no cluster yet may make and take calls, and nothing else.
	ours, other := l.config.Cluster(), theirs.From.Cluster
	if ours == "" || other == "" {
		if theirs.Kind != call {
			return fmt.Errorf("%s and %s are not in one cluster yet", l.config.Name, theirs.From.Name)
		}
	} else if ours != other {
		return fmt.Errorf("%s belongs to cluster %s and %s to cluster %s", l.config.Name, ours, theirs.From.Name, other)
	}
	return nil
}

// send writes a message after its length, whose 16 bits are the bound on a handshake.
func send[M hello | verdict](w io.Writer, message M) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(text))), text...))
	return err
}

func receive[M hello | verdict](r io.Reader, message *M) error {
	var length uint16
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return err
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return err
	}
	return json.Unmarshal(text, message)
}
