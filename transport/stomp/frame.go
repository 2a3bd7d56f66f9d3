package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/socket"
)

// Bounds on the command and headers of a frame.
const (
	maxHeaders  = javaio.MaxEntries
	maxHeadSize = socket.SmallFrame
)

type version string

// The versions, which sort as text.
const (
	v10 version = "1.0"
	v11 version = "1.1"
	v12 version = "1.2"
)

type header struct{ name, value string }

type frame struct {
	command string
	headers []header
	body    []byte
}

// lookup finds a header. Of several with one name, the first counts.
func (f *frame) lookup(name string) (string, bool) {
	i := slices.IndexFunc(f.headers, func(h header) bool { return h.name == name })
	if i < 0 {
		return "", false
	}
	return f.headers[i].value, true
}

func (f *frame) get(name string) string {
	value, _ := f.lookup(name)
	return value
}

// mayHaveBody reports whether content-length counts. Some clients copy a MESSAGE's into its ACK.
func (f *frame) mayHaveBody() bool {
	return f.command == "SEND" || f.command == "MESSAGE" || f.command == "ERROR"
}

// add appends a header, unless it is empty.
func (f *frame) add(name, value string) {
	if value != "" {
		f.headers = append(f.headers, header{name, value})
	}
}

// A version with no escape for a byte that would end a header gets the next version's,
// which it shows as two characters. So no text can become a header of its own.
var (
	escapers = map[version]*strings.Replacer{
		v10: strings.NewReplacer("\n", `\n`, "\r", `\r`, "\x00", `\0`),
		v11: strings.NewReplacer(`\`, `\\`, "\n", `\n`, ":", `\c`, "\x00", `\\0`),
		v12: strings.NewReplacer(`\`, `\\`, "\n", `\n`, ":", `\c`, "\r", `\r`, "\x00", `\\0`),
	}
	// ActiveMQ reads the escapes of 1.1 in 1.0 too, and in CONNECT, where stomp.py writes them.
	unescapers = map[version]*strings.Replacer{
		v10: strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\c`, ":"),
		v11: strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\c`, ":"),
		v12: strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\c`, ":", `\r`, "\r"),
	}
)

func (f *frame) appendTo(out []byte, v version) []byte {
	out = append(append(out, f.command...), '\n')
	for _, h := range f.headers {
		name := strings.ReplaceAll(escapers[v].Replace(h.name), ":", `\c`)
		out = append(append(out, name...), ':')
		out = append(append(out, escapers[v].Replace(h.value)...), '\n')
	}
	// The line feed is optional in the specification, but clients written against ActiveMQ read it as part of the frame.
	return append(append(append(out, '\n'), f.body...), 0, '\n')
}

// reader parses frames. An error that is a *refusal.Error is the client's mistake.
type reader struct {
	in      *bufio.Reader
	version version
	maxBody int
	memory  memory
}

// memory reads bodies into the node's memory. A socket is one.
type memory interface {
	ReadFrame(source io.Reader, size int) ([]byte, error)
	ReadUpTo(source io.Reader, size int) ([]byte, error)
}

// read returns the next frame, whose command is empty for a heart-beat. With an error it
// returns as much as it had read.
func (r *reader) read() (*frame, error) {
	f, room := new(frame), maxHeadSize
	first, err := r.in.ReadByte()
	if err != nil || isBlank(rune(first)) {
		return f, err
	}
	_ = r.in.UnreadByte() // it was just read
	line, err := r.readLine(&room)
	if f.command = trim(line); err != nil {
		return f, err
	}
	for {
		if line, err = r.readLine(&room); err != nil {
			return f, err
		}
		if line == "" || line == "\r" {
			return f, r.body(f)
		}
		if len(f.headers) == maxHeaders {
			return f, refusal.New(refusal.TooLarge, "the frame has more than %d headers; send fewer", maxHeaders)
		}
		name, value, _ := strings.Cut(line, ":") // with no colon it is all name
		if value = unescapers[r.version].Replace(value); r.version == v10 {
			f.headers = append(f.headers, header{name, trim(value)})
		} else {
			f.headers = append(f.headers, header{unescapers[r.version].Replace(name), value})
		}
	}
}

// isBlank is Java's idea of it, which includes the NUL that some clients send as a heart-beat.
func isBlank(r rune) bool { return r <= ' ' }

func trim(text string) string { return strings.TrimFunc(text, isBlank) }

var errNotFound = errors.New("no delimiter within the limit")

// until reads up to the delimiter, which it drops. With errNotFound it returns what it read.
func (r *reader) until(delimiter byte, limit int) ([]byte, error) {
	text := []byte{}
	for len(text) <= limit {
		if _, err := r.in.Peek(1); err != nil {
			return nil, err
		}
		buffered, _ := r.in.Peek(min(r.in.Buffered(), limit+1-len(text)))
		part, _, found := bytes.Cut(buffered, []byte{delimiter})
		text = append(text, part...)
		if found {
			_, err := r.in.Discard(len(part) + 1)
			return text, err
		}
		if _, err := r.in.Discard(len(part)); err != nil {
			return nil, err
		}
	}
	return text, errNotFound
}

func (r *reader) readLine(room *int) (string, error) {
	line, err := r.until('\n', *room)
	if errors.Is(err, errNotFound) {
		return "", refusal.New(refusal.TooLarge, "the frame's headers have more than %d bytes; send fewer", maxHeadSize)
	}
	*room -= len(line) + 1
	if r.version != v11 {
		line = bytes.TrimSuffix(line, []byte("\r"))
	}
	return string(line), err
}

func (r *reader) body(f *frame) (err error) {
	length, counted := f.lookup("content-length")
	if !counted || !f.mayHaveBody() {
		f.body, err = r.until(0, min(r.maxBody, socket.SmallFrame))
		if errors.Is(err, errNotFound) {
			f.body, err = r.memory.ReadUpTo(io.MultiReader(bytes.NewReader(f.body), toNUL{r.in}), r.maxBody+1)
		}
		if len(f.body) > r.maxBody {
			return r.tooLarge()
		}
		return err
	}
	n, err := strconv.Atoi(strings.TrimSpace(length))
	switch {
	case err != nil || n < 0:
		return refusal.New(refusal.BadRequest, "content-length is %.40q; give the body's bytes", length)
	case n > r.maxBody:
		return r.tooLarge()
	}
	body, err := r.memory.ReadFrame(r.in, n+1)
	if err != nil {
		return err
	}
	if f.body = body[:n]; body[n] != 0 {
		return refusal.New(refusal.BadRequest, "no NUL follows the %d bytes of content-length; count bytes, not characters", n)
	}
	return nil
}

// toNUL reads a body that has no content-length. It ends at the NUL, which it drops.
type toNUL struct{ in *bufio.Reader }

func (r toNUL) Read(p []byte) (int, error) {
	if _, err := r.in.Peek(1); errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, err
	}
	buffered, _ := r.in.Peek(min(r.in.Buffered(), len(p)))
	part, _, ended := bytes.Cut(buffered, []byte{0})
	n := copy(p, part)
	_, _ = r.in.Discard(n) // they are buffered
	if ended {
		_, _ = r.in.Discard(1)
		return n, io.EOF
	}
	return n, nil
}

func (r *reader) tooLarge() *refusal.Error {
	return refusal.New(refusal.TooLarge, "the body has more than %d bytes; send a smaller one", r.maxBody)
}
