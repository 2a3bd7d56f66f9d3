package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
)

// samples has one of each frame, with every field away from its default.
func samples() []Frame {
	headers := []Header{{Name: "a", Value: "1"}, {}, {Name: "a", Value: "again"}}
	sequence := Sequence{Producer: "p", Seq: 9, Seen: 7, Resent: true, Age: time.Second}
	patience := Patience{WhenFull: Fail, FullTimeout: time.Minute}
	sent := Message{
		To: "jobs", Topic: true, Key: "k", Headers: headers, Body: []byte{0, 0xff}, NonPersistent: true,
		Priority: 0, Delay: time.Hour, TTL: time.Millisecond, DedupID: "d",
	}
	refused := Refusal{Code: refusal.QueueFull, Message: "full", Limit: "jobs", RetryAfter: time.Second}
	return []Frame{
		&Hello{Version: 1, User: "u", Password: "s", Name: "n", Heartbeat: time.Second, Inspect: true, Discover: true},
		&Identify{}, &Identity{Cluster: "c"}, &Nodes{Cluster: "c", Addresses: []string{"a:1", "[::1]:2"}},
		&Ping{}, &Pong{}, &Draining{}, &Cancel{ID: 1}, &Renew{Consumer: 2}, &Recall{Consumer: 2}, &Stop{ID: 1, Consumer: 2},
		&Publish{ID: math.MaxUint64, Sequence: sequence, Message: sent, Patience: patience},
		&Commit{ID: 1, Sequence: sequence, Messages: []Message{sent, {To: "b"}}, Acks: []Ack{{1, 2}, {3, 4}}, Patience: patience},
		&Consume{ID: 1, Consumer: 2, From: "a.>", Topic: true, Durable: "d", Prefetch: 0, Paced: true, Idle: 3},
		&Settle{ID: 1, Consumer: 2, Verdict: Postponed, Tags: []uint64{1, 1 << 40}, UpTo: 3, Delay: time.Second, Reason: "r", Taken: 4},
		&Unsubscribe{ID: 1, From: "a", Durable: "d"},
		&Acquire{ID: 1, Quotas: []string{"a", "b"}, Key: "k", N: 1 << 40, Wait: time.Second, Caller: "c", Seq: 2, Resent: true},
		&Release{ID: 1, Permit: 2, Failed: true, Abandoned: true},
		&Request{ID: 1, Method: "PUT", Path: "/", Body: []byte("{}")},
		&Welcome{Version: 1, Heartbeat: time.Second, Window: 1, MaxMessage: 2, MaxFrame: 3, MaxRequests: 4},
		&Reply{
			ID: 1, MessageID: 2, Duplicate: true, Window: 3, Refusal: refused, Prefetch: 4, Status: 200, Body: []byte("b"),
			Grant: Grant{Permit: 5, Quota: "q", Capacity: 6, Remaining: 7, Reset: time.Second},
		},
		&Blocked{ID: 1, Refusal: refused}, &Stopped{Consumer: 1, Refusal: refused}, &Close{Refusal: refused},
		&Deliver{Consumer: 1, Tag: 2, Delivery: message.Delivery{
			Message: Message{To: "t", Topic: true, Key: "k", Headers: headers, Body: []byte("b"), NonPersistent: true, Priority: 9},
			ID:      3, Published: time.UnixMilli(1e12), Expires: time.UnixMilli(2e12),
			Attempt: 2, Redelivered: true, Origin: "o", Reason: "r", Failures: 7,
		}},
	}
}

func blank(like Frame) Frame { return reflect.New(reflect.TypeOf(like).Elem()).Interface().(Frame) }

func encode(frames ...Frame) []byte {
	b := NewBuffer()
	defer b.Free()
	for _, f := range frames {
		b.Add(f)
	}
	return bytes.Clone(b.Bytes())
}

func prefixed(payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
}

type object = map[string]any

func marshal(t *testing.T, v any) []byte {
	t.Helper()
	payload, err := msgpack.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return payload
}

func next(r *Reader, into Frame) error {
	if _, err := r.Next(); err != nil {
		return err
	}
	if _, err := r.Load(); err != nil {
		return err
	}
	return r.Decode(into)
}

func decode(payload []byte, into Frame) error {
	return next(NewReader(bytes.NewReader(prefixed(payload))), into)
}

func TestFramesSurviveHoweverTheStreamIsCut(t *testing.T) {
	frames := samples()
	for _, size := range []int{idleBuffer, SmallFrame - 64, SmallFrame, 3 * SmallFrame, 1} {
		frames = append(frames, &Publish{ID: 1, Message: Message{Body: bytes.Repeat([]byte{byte(size >> 8)}, size)}}, &Ping{})
	}
	for _, cut := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		r := NewReader(cut(bytes.NewReader(encode(frames...))))
		got := make([]Frame, len(frames))
		for i := range frames {
			got[i] = blank(frames[i])
			if err := next(r, got[i]); err != nil {
				t.Fatalf("%s: %v", frames[i].Op(), err)
			}
		}
		// Compared only now, to show that no frame points into a buffer that was reused.
		for i, want := range frames {
			if !reflect.DeepEqual(got[i], want) {
				t.Errorf("frame %d, a %s, changed on the way", i, want.Op())
			}
		}
	}
}

func TestAnOrdinaryMsgpackLibraryReadsAndWritesEveryFrame(t *testing.T) {
	for _, want := range samples() {
		var generic object
		if err := msgpack.Unmarshal(encode(want)[prefixSize:], &generic); err != nil || generic["op"] != string(want.Op()) {
			t.Fatalf("%s: read as %v, %v", want.Op(), generic, err)
		}
		generic["from_a_later_release"] = []any{object{"x": time.Unix(1, 0)}, -1, 0.5, nil}
		got := blank(want)
		if err := decode(marshal(t, generic), got); err != nil {
			t.Fatalf("%s: %v", want.Op(), err)
		}
		// A Go map has lost the order of the headers, and their repeats.
		if !bytes.Contains(encode(want), []byte("headers")) && !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAReusedFrameKeepsNothingOfTheLast(t *testing.T) {
	for _, used := range samples() {
		fresh, bare := blank(used), marshal(t, object{"op": used.Op(), "key": nil})
		if err := errors.Join(decode(bare, used), decode(bare, fresh)); err != nil || !reflect.DeepEqual(used, fresh) {
			t.Errorf("got %+v, want %+v (%v)", used, fresh, err)
		}
	}
}

func TestNumbersAreCheckedAndWholeFloatsAccepted(t *testing.T) {
	for _, good := range []any{int8(7), int16(7), int32(7), int64(7), uint8(7), uint64(7), float32(7), 7.0} {
		var f Publish
		if err := decode(marshal(t, object{"op": "publish", "priority": good}), &f); err != nil || f.Priority != 7 {
			t.Errorf("%T: got %d, %v", good, f.Priority, err)
		}
	}
	for field, values := range map[string][]any{
		"id":       {-1, int8(-100), int16(-1), int32(-1), int64(math.MinInt64), 0.5, -1.0, 1e30, math.NaN(), math.Inf(1), "1", true},
		"priority": {int64(1) << 31},
		"delay_ms": {int64(math.MaxInt64)},
		"to":       {1, []any{}},
		"topic":    {1},
		"body":     {object{"a": 1}, object{}, 0},
		"headers":  {object{"a": 1}, object{"a": object{}}, []any{"a"}},
	} {
		for _, bad := range values {
			err := decode(marshal(t, object{"op": "publish", field: bad}), new(Publish))
			if err == nil || errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), field) {
				t.Errorf("%s = %v: got %v, want an error about that field", field, bad, err)
			}
		}
	}
}

func TestDurationsRoundUp(t *testing.T) {
	var f Acquire
	for sent, want := range map[time.Duration]time.Duration{1: time.Millisecond, -5: 0, math.MaxInt64: maxDuration} {
		if err := decode(encode(&Acquire{Wait: sent})[prefixSize:], &f); err != nil || f.Wait != want {
			t.Errorf("%v arrived as %v, %v", sent, f.Wait, err)
		}
	}
}

func TestMalformedFramesAreRefused(t *testing.T) {
	field := func(value string) string { return "\x82\xa2op\xa4ping\xa1x" + value }
	nested := func(levels int) string { return field(strings.Repeat("\x91", levels-1) + "\x00") }
	row := "\xdc\x40\x00" + strings.Repeat("\x00", MaxItems)
	if err := decode([]byte(nested(maxDepth)), &Ping{}); err != nil {
		t.Errorf("at the depth limit: %v", err)
	}
	for name, c := range map[string]struct {
		payload string
		want    error
	}{
		"empty":             {"", errCutShort},
		"an array":          {"\x90", errNotMap},
		"a number as a key": {"\x81\x01\x01", errNotMap},
		"no op":             {"\x80", errNoOp},
		"trailing bytes":    {field("\x00\x00"), errTrailing},
		"4 GiB of bin":      {field("\xc6\xff\xff\xff\xff"), errCutShort},
		"4 GiB of ext":      {field("\xc9\xff\xff\xff\xff"), errCutShort},
		"a huge array":      {field("\xdd\xff\xff\xff\xff"), errTooWide},
		"a huge map":        {"\xdf\xff\xff\xff\xff", errTooWide},
		"too many values":   {field("\xdc\x00\x21" + strings.Repeat(row, 33)), errTooWide},
		"the unused code":   {field("\xc1"), errUnused},
		"a level too deep":  {nested(maxDepth + 1), errTooDeep},
		"8 MiB deep":        {nested(8 << 20), errTooDeep},
	} {
		if err := decode([]byte(c.payload), &Ping{}); !errors.Is(err, c.want) || !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestAnUnwantedFrameGivesItsIDAndIsPassedOver(t *testing.T) {
	r := NewReader(bytes.NewReader(encode(&Publish{ID: 7, Message: Message{Body: make([]byte, 1<<20)}}, &Cancel{ID: 8})))
	if _, err := r.Next(); err != nil {
		t.Fatal(err)
	}
	id, err := r.Skim()
	var after Cancel
	if err := errors.Join(err, r.Discard(), next(r, &after)); err != nil || id != 7 || after.ID != 8 {
		t.Errorf("got ids %d and %d, %v", id, after.ID, err)
	}
}

func TestAQuietConnectionGivesBackItsBuffer(t *testing.T) {
	ping := encode(&Ping{})
	r := NewReader(io.MultiReader(
		bytes.NewReader(encode(&Request{Body: make([]byte, 4096)})), bytes.NewReader(ping), bytes.NewReader(ping)))
	for i, want := range []bool{true, true, false} {
		if err := next(r, &Ping{}); err != nil || (r.busy != nil) != want {
			t.Errorf("after frame %d: holds the large buffer: %t, %v", i, r.busy != nil, err)
		}
	}
}

// Whatever is accepted is also msgpack to the library, and means the same when sent on.
func FuzzReader(f *testing.F) {
	for _, sample := range samples() {
		f.Add(encode(sample)[prefixSize:])
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, sample := range samples() {
			first, second := blank(sample), blank(sample)
			if err := decode(payload, first); errors.Is(err, ErrMalformed) {
				return
			} else if err != nil {
				continue
			}
			if err := decode(encode(first)[prefixSize:], second); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%+v came back as %+v, %v", first, second, err)
			}
		}
		rest := bytes.NewReader(payload)
		if err := msgpack.NewDecoder(rest).Skip(); err != nil || rest.Len() > 0 {
			t.Fatalf("accepted, but the library leaves %d bytes: %v", rest.Len(), err)
		}
	})
}

// endless repeats its bytes.
type endless struct {
	data []byte
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.data[e.at:])
	e.at = (e.at + n) % len(e.data)
	return n, nil
}

func BenchmarkHotFrames(b *testing.B) {
	body := make([]byte, 128)
	for _, f := range []Frame{
		&Publish{ID: 1e5, Sequence: Sequence{Producer: "ABCDEFGHIJKLMNOP.1", Seq: 1e5, Seen: 9e4}, Message: Message{To: "jobs", Body: body, Priority: 4}},
		&Reply{ID: 1e5, MessageID: 1e6, Window: 1 << 20},
		&Deliver{Consumer: 1, Tag: 1e5, Delivery: message.Delivery{ID: 1e6, Message: Message{To: "jobs", Body: body, Priority: 4}, Published: time.Now(), Attempt: 1}},
	} {
		b.Run("write/"+string(f.Op()), func(b *testing.B) {
			b.ReportAllocs()
			out := NewBuffer()
			for b.Loop() {
				out.data.Reset()
				out.Add(f)
			}
		})
		b.Run("read/"+string(f.Op()), func(b *testing.B) {
			b.ReportAllocs()
			r, into := NewReader(&endless{data: bytes.Repeat(encode(f), 256)}), blank(f)
			for b.Loop() {
				if err := next(r, into); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
