package openwire

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
	"sync"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/socket"
)

const (
	// lengthSize is the bytes of the length that starts a text body; -1 there is null.
	lengthSize    = 4
	maxInflations = 2
)

// inflations has a token for each large body that a server is inflating. That waits for no client,
// so a count bounds its memory well enough.
type inflations chan struct{}

// packBody undoes unpackBody.
func (m *message) packBody() {
	if m.Blob != nil {
		m.Form, m.url, m.Body = blobForm, string(m.Body), nil
	}
	if m.Form != jmsmodel.Text && m.Form != jmsmodel.Bytes || m.Body == nil {
		return
	}
	if m.Form == jmsmodel.Text {
		text := m.Body
		if !m.Verbatim {
			text = javaio.ToModifiedUTF8(text)
		}
		m.Body = append(binary.BigEndian.AppendUint32(make([]byte, 0, lengthSize+len(text)), uint32(len(text))), text...)
	}
	if m.Deflated {
		m.deflate()
	}
}

// unpackBody makes a text or bytes body what other protocols expect: plain, and at most limit
// bytes. A blob becomes the text of its URL. Other bodies stay as they are.
func (m *message) unpackBody(limit int, inflating inflations) *refusal.Error {
	if m.Form == blobForm {
		m.Form, m.Body, m.Compressed = jmsmodel.Text, []byte(m.url), false
		return nil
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
	if m.Verbatim = !javaio.IsModifiedUTF8(m.Body); !m.Verbatim {
		m.Body = javaio.FromModifiedUTF8(m.Body)
	}
	return nil
}

// deflaters are kept because each takes about a megabyte to make.
var deflaters = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // the level is valid
	return w
}}

// deflate undoes inflate.
func (m *message) deflate() {
	var out bytes.Buffer
	if m.Form == jmsmodel.Bytes {
		out.Write(binary.BigEndian.AppendUint32(nil, uint32(len(m.Body))))
	}
	w := deflaters.Get().(*zlib.Writer)
	defer deflaters.Put(w)
	w.Reset(&out)
	_, _ = w.Write(m.Body) // a buffer takes everything
	_ = w.Close()
	m.Body, m.Compressed = out.Bytes(), true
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
	m.Body, m.Compressed, m.Deflated = plain[outside:], false, true
	return nil
}
