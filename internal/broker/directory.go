package broker

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/btree"
)

// runLength is the length of a ConnectionID's Run, at five bits a letter.
const runLength = 10

// ConnectionID names one connection, and never another.
type ConnectionID struct {
	Node string
	// Run is drawn when the node starts. An incarnation would not do: a node with no leader has none
	// yet, and a restored backup gives them out again.
	Run    string
	Serial uint64
}

// String needs no quoting in a shell or a URL.
func (id ConnectionID) String() string { return fmt.Sprintf("%s:%s:%d", id.Node, id.Run, id.Serial) }

// ParseConnectionID undoes String.
func ParseConnectionID(text string) (ConnectionID, error) {
	if parts := strings.SplitN(text, ":", 3); len(parts) == 3 && parts[0] != "" && len(parts[1]) == runLength {
		if serial, err := strconv.ParseUint(parts[2], 10, 64); err == nil {
			return ConnectionID{parts[0], parts[1], serial}, nil
		}
	}
	return ConnectionID{}, fmt.Errorf("%.200q is not the id of a connection; copy one from `sluice connection list`", text)
}

// directory has a node's connections in the order that they came, so that a listing can stop and go on.
type directory struct {
	run        string
	lastSerial uint64
	bySerial   *btree.BTreeG[entry]
}

type entry struct {
	serial  uint64
	session *Session
}

func (d *directory) add(s *Session) {
	if d.bySerial == nil {
		d.run = strings.ToLower(rand.Text()[:runLength])
		d.bySerial = btree.NewG(32, func(a, b entry) bool { return a.serial < b.serial })
	}
	d.lastSerial++
	s.serial = d.lastSerial
	d.bySerial.ReplaceOrInsert(entry{s.serial, s})
}

func (d *directory) remove(s *Session) { d.bySerial.Delete(entry{serial: s.serial}) }

// find returns nil if there is no such connection.
func (d *directory) find(id ConnectionID) *Session {
	if d.bySerial == nil || id.Run != d.run {
		return nil
	}
	found, _ := d.bySerial.Get(entry{serial: id.Serial})
	return found.session
}

// after visits those that came later than one, for as long as visit returns true. All came later
// than one of another run.
func (d *directory) after(id ConnectionID, visit func(*Session) bool) {
	if id.Run != d.run {
		id.Serial = 0
	}
	if d.bySerial != nil {
		d.bySerial.AscendGreaterOrEqual(entry{serial: id.Serial}, func(e entry) bool { return e.serial == id.Serial || visit(e.session) })
	}
}

func (s *Session) connectionID() ConnectionID {
	return ConnectionID{s.broker.replica.Name(), s.broker.sessions.directory.run, s.serial}
}
