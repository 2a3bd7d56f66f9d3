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
	// taken counts the bytes that have been read.
	taken int

	// readable and ended are what the reader knows, and broken is what the writer knows.
	readable      int
	ended, broken bool
}

func newPipe(f *Fabric, l link) *pipe {
	return &pipe{fabric: f, link: l, changed: sync.Cond{L: &f.mu}}
}

// deliver tells each end what the other has done, now or when their link heals.
func (p *pipe) deliver() {
	defer p.changed.Broadcast()
	if p.fabric.faults[p.link].Cut {
		put(&p.fabric.stalled, p, struct{}{})
		return
	}
	// News that overtakes older news, as a delay ends, includes it.
	written, ended, broken := p.taken+p.unread.Len(), p.writerClosed, p.readerClosed
	p.fabric.carry(p.link, func() {
		p.readable, p.ended, p.broken = max(p.readable, written-p.taken), p.ended || ended, p.broken || broken
		p.changed.Broadcast()
	})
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
	p.readable, p.taken = p.readable-n, p.taken+n
	p.changed.Broadcast()
	return n
}
