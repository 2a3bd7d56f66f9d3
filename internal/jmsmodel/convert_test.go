package jmsmodel

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/limits"
)

var now = time.UnixMilli(5_000_000)

func TestLifetimeAndDelaySurviveAWrongClockAndHugeNumbers(t *testing.T) {
	for _, c := range []struct {
		sent, expires int64
		delay         string
		wantTTL       time.Duration
	}{
		{sent: 1000, expires: 4000, delay: "0", wantTTL: 3 * time.Second},
		{sent: 1000, expires: 4000, delay: "2000", wantTTL: 5 * time.Second},
		{expires: now.UnixMilli() + 1000, delay: "0", wantTTL: time.Second},
		{expires: 1, delay: "0", wantTTL: time.Millisecond},
		{sent: 1000, expires: math.MaxInt64, delay: "9223372036854775807", wantTTL: limits.MaxDuration},
	} {
		m := Message{Destination: Destination{Name: "q"}, Form: Text, Timestamp: c.sent, Expiration: c.expires}
		m.setProperty(delayProperty, javaio.Text(c.delay))
		if out, err := m.ToBroker(now); err != nil || out[0].TTL != c.wantTTL || out[0].Delay > limits.MaxDuration {
			t.Errorf("%+v: got %+v, %v", c, out, err)
		}
	}
}

func TestACompositeMixesKinds(t *testing.T) {
	got, err := Destination{Queue, "a, topic://b,temp-queue://c"}.Members()
	if want := []Destination{{Queue, "a"}, {Topic, "b"}, {TempQueue, "c"}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, %v", got, err)
	}
}

// Any client may set an attachment, so reading one must trust nothing.
func FuzzEveryDeliveryHasAJMSForm(f *testing.F) {
	m := Message{Destination: Destination{Name: "q"}, Form: Map, ID: MessageID{Connection: "ID:c"}}
	m.setProperty("n", javaio.Value{Type: javaio.Integer, Bits: 7})
	out, _ := m.ToBroker(now)
	f.Add(out[0].Attachment)
	f.Add([]byte("not ours"))
	f.Fuzz(func(t *testing.T, attachment []byte) {
		m := FromBroker(&message.Delivery{Message: message.Message{To: "q", Attachment: attachment}, Attempt: 1}, "q")
		if m.Form < Empty || m.Form > Text || m.Destination.Name != "q" {
			t.Fatalf("got %+v", m)
		}
		for _, p := range m.Properties {
			m.Field(p.Name)
		}
	})
}

// releasedAttachment is what release 0.1.0 stores for a text message with the id ID:c:0:0:1.
const releasedAttachment = "\x01\x1c\x00\x00\x00\x04ID:c" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" +
	"\x00\x00\x00\x00\x00\x00\x00\x01" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00"

func TestAnAttachmentBeginsAsTheReleaseWritesAndReadsIt(t *testing.T) {
	plain := Message{Destination: Destination{Name: "q"}, Form: Text, Body: []byte("url"), ID: MessageID{Connection: "ID:c", Sequence: 1}}
	full := plain
	full.Blob, full.User, full.Transaction = &Blob{MIMEType: "a/b"}, "ann", TransactionID{Xid: "1:00:ff"}
	for _, sent := range []Message{plain, full} {
		out, _ := sent.ToBroker(now)
		if tail, ok := strings.CutPrefix(string(out[0].Attachment), releasedAttachment); !ok || (tail == "") != (sent.Blob == nil) {
			t.Errorf("%+v has the attachment %q", sent, out[0].Attachment)
		}
		if got := FromBroker(&message.Delivery{Message: out[0], Attempt: 1, Published: time.UnixMilli(0)}, "q"); !reflect.DeepEqual(*got, sent) {
			t.Errorf("%+v came back as %+v", sent, *got)
		}
	}
}
