package memnet

import (
	"bytes"
	"sync"
)

// BufferBytes is how much may be written to a stream, each way, before its reader must take some.
const BufferBytes = 256 << 10

// pipe is one direction of a stream. Each end acts at once, and the other learns of it in deliver.
type pipe struct {
	fabric  *Fabric
	link    link
	changed sync.Cond

	// unread has all that was written and not yet read.
	unread                     bytes.Buffer
	writerClosed, readerClosed bool

	// readable and ended are what the reader knows, and broken is what the writer knows.
	readable      int
	ended, broken bool
}

func newPipe(f *Fabric, l link) *pipe {
	return &pipe{fabric: f, link: l, changed: sync.Cond{L: &f.mu}}
}

// deliver tells each end what the other has done, now or when their link heals.
func (p *pipe) deliver() {
	if p.fabric.cuts[p.link] != nil {
		put(&p.fabric.stalled, p, struct{}{})
	} else {
		p.readable, p.ended, p.broken = p.unread.Len(), p.writerClosed, p.readerClosed
	}
	p.changed.Broadcast()
}

// write takes as much of b as there is room for.
func (p *pipe) write(b []byte) int {
	n, _ := p.unread.Write(b[:min(len(b), BufferBytes-p.unread.Len())]) // a Buffer cannot fail
	if n > 0 {
		p.deliver()
	}
	return n
}

// read fills b from what has arrived.
func (p *pipe) read(b []byte) int {
	n := copy(b, p.unread.Next(min(len(b), p.readable)))
	p.readable -= n
	p.changed.Broadcast()
	return n
}
