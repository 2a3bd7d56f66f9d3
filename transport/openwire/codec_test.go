package openwire

import (
	"bytes"
	"compress/zlib"
	"reflect"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/refusal"
)

func samples() []command {
	m := text(1, "a\x00😀")
	m.Properties = []javaio.Entry{long("n", -1), {Name: "s", Value: javaio.Text("x")}}
	m.transaction = id{kind: kindLocalTransaction, connection: "ID:c", value: 3}
	m.advice = &destinationInfo{destination: jmsmodel.Destination{Kind: jmsmodel.TempTopic, Name: "t"}}
	return []command{
		m,
		&wireFormat{version: 12, options: m.Properties},
		&connectionInfo{connection: id{kind: kindConnectionID, connection: "ID:c"}, user: "u", failsOver: true},
		&consumerInfo{consumer: consumerID, from: jobs, prefetch: 5, selector: "a = 1", exclusive: true},
		&ack{consumer: consumerID, meaning: ackPoison, last: m.ID, count: 1, cause: exception{"E", "why"}},
		&remove{object: id{kind: kindSessionID, connection: "ID:c", session: -1}, lastSeen: -2},
	}
}

func TestACommandCutShortAnywhereIsAnError(t *testing.T) {
	for _, cmd := range samples() {
		frame, err := appendFrame(nil, newestVersion, cmd)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decode(frame[4:], newestVersion); err != nil || !reflect.DeepEqual(got, cmd) {
			t.Errorf("%+v came back as %+v, %v", cmd, got, err)
		}
		for end := 5; end < len(frame); end++ {
			if _, err := decode(frame[4:end], newestVersion); err == nil {
				t.Errorf("%T was read from %d of its %d bytes", cmd, end, len(frame))
			}
		}
	}
}

func TestInflationStopsAtTheLimit(t *testing.T) {
	body := bytes.NewBufferString("\x00\xa0\x00\x00")
	w := zlib.NewWriter(body)
	if _, err := w.Write(make([]byte, 10<<20)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	m := text(1, "")
	m.Form, m.Compressed, m.Body = jmsmodel.Bytes, true, body.Bytes()
	if err := m.unpack(1<<20, make(inflations, 1)); err == nil || err.Code != refusal.TooLarge {
		t.Fatalf("got %v, want too_large", err)
	}
}

func TestInflationLeavesOutTheClientsPadding(t *testing.T) {
	body := bytes.NewBufferString("\x00\x00\x00\x03")
	w := zlib.NewWriter(body)
	if _, err := w.Write([]byte("abc\x00\x00")); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	m := text(1, "")
	m.Form, m.Compressed, m.Body = jmsmodel.Bytes, true, body.Bytes()
	if err := m.unpack(1<<20, make(inflations, 1)); err != nil || string(m.Body) != "abc" {
		t.Fatalf("got %q, %v", m.Body, err)
	}
}

func TestAStringTooLongForTheWireLeavesNoHalfFrame(t *testing.T) {
	m := text(1, "")
	m.CorrelationID = strings.Repeat("x", javaio.MaxUTF+1)
	if out, err := appendFrame([]byte("before"), newestVersion, m); err == nil || string(out) != "before" {
		t.Fatalf("got %.20q, %v", out, err)
	}
}

func FuzzACommandThatWasReadCanBeWrittenAndReadAgain(f *testing.F) {
	for _, cmd := range samples() {
		frame, _ := appendFrame(nil, newestVersion, cmd)
		f.Add(frame[4:])
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) == 0 {
			return
		}
		cmd, err := decode(frame, newestVersion)
		if err != nil {
			return
		}
		once, err := appendFrame(nil, newestVersion, cmd)
		if err != nil {
			return // raw NULs take more room when written properly
		}
		again, err := decode(once[4:], newestVersion)
		if err != nil {
			t.Fatalf("%x was written as %x: %v", frame, once, err)
		}
		if m, ok := again.(*message); ok && m.unpack(1<<10, make(inflations, 1)) == nil && m.Form == jmsmodel.Text && len(m.Body) > len(frame)+1<<10 {
			t.Fatalf("%x unpacked to %d bytes", frame, len(m.Body))
		}
		if again.kind() != cmd.kind() || *again.head() != *cmd.head() {
			t.Fatalf("%+v came back as %+v", cmd, again)
		}
	})
}
