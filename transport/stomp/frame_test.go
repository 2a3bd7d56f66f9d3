package stomp

import (
	"bufio"
	"bytes"
	"io"
	"reflect"
	"strings"
	"testing"
)

const testMaxBody = 100_000

// plenty is memory with no bound.
type plenty struct{}

func (plenty) ReadFrame(source io.Reader, size int) ([]byte, error) {
	frame := make([]byte, size)
	_, err := io.ReadFull(source, frame)
	return frame, err
}

func (plenty) ReadUpTo(source io.Reader, size int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(source, int64(size)))
}

func parse(wire []byte, v version) (*frame, error) {
	r := reader{in: bufio.NewReader(bytes.NewReader(wire)), version: v, maxBody: testMaxBody, memory: plenty{}}
	return r.read()
}

func TestEachVersionReadsHeadersItsOwnWay(t *testing.T) {
	for v, want := range map[version]string{v10: `x:y\n`, v11: " x:y\\n\r", v12: ` x:y\n`} {
		f, err := parse([]byte("SEND\na: x\\cy\\\\n\r\na:second\n\nbody\x00"), v)
		if err != nil || f.get("a") != want || string(f.body) != "body" {
			t.Errorf("%s: got %q, %v; want %q", v, f, err, want)
		}
	}
}

func TestNoTextBecomesAHeaderOrAFrame(t *testing.T) {
	hostile := "a:b\nc:d\r\n\n\x00SEND"
	for v := range escapers {
		wire := (&frame{command: "MESSAGE", headers: []header{{hostile, hostile}}, body: []byte("body")}).appendTo(nil, v)
		f, err := parse(wire, v)
		if err != nil || len(f.headers) != 1 || string(f.body) != "body" || bytes.Count(wire, []byte{0}) != 1 {
			t.Errorf("%s: %q was read as %q, %v", v, wire, f, err)
		}
	}
}

func TestFramesPastALimitAreRefused(t *testing.T) {
	for wire, want := range map[string]string{
		"SEND\ncontent-length:-1\n\n\x00":  "content-length is",
		"SEND\ncontent-length:1\n\nab\x00": "no NUL follows",
		"SEND\ncontent-length:100001\n\n":  "more than 100000 bytes",

		"SEND\n\n" + strings.Repeat("x", testMaxBody+1):                   "more than 100000 bytes",
		"SEND\n" + strings.Repeat("a:b\n", maxHeaders+1):                  "more than 1024 headers",
		"SEND\n" + strings.Repeat("a:"+strings.Repeat("b", 999)+"\n", 70): "more than 65536 bytes",
		strings.Repeat("S", maxHeadSize+1):                                "more than 65536 bytes",
	} {
		if _, err := parse([]byte(wire), v12); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", wire, err, want)
		}
	}
	if f, err := parse([]byte("SEND\n\n"+strings.Repeat("x", testMaxBody)+"\x00"), v12); err != nil || len(f.body) != testMaxBody {
		t.Errorf("a body at the limit: got %d bytes, %v", len(f.body), err)
	}
}

func FuzzAFrameThatWasReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add([]byte("SEND\r\ndestination:/queue/a\\cb\r\ncontent-length:3\r\n\r\na\x00b\x00"))
	f.Add([]byte("ACK\nid:1\n\n\x00"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		first, err := parse(wire, v12)
		if err != nil || first.command == "" || strings.HasSuffix(first.command, "\r") || len(wire) > maxHeadSize/4 {
			return
		}
		second, err := parse(first.appendTo(nil, v12), v12)
		if err != nil || len(second.headers) != len(first.headers) || !bytes.Equal(second.body, first.body) {
			t.Fatalf("%q came back as %q, %v", first, second, err)
		}
		if bytes.Count(wire, []byte{0}) == 1 && !reflect.DeepEqual(first, second) {
			t.Fatalf("%q came back as %q", first, second)
		}
	})
}
