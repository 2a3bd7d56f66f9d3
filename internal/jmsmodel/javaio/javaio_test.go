package javaio

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestModifiedUTF8MatchesJava(t *testing.T) {
	for text, java := range map[string]string{
		"é世":           "é世",
		"a\x00b":       "a\xc0\x80b",
		"😀!":           "\xed\xa0\xbd\xed\xb8\x80!",
		"\xed\xa0\xbd": "\xed\xa0\xbd", // half a pair
	} {
		if got := ToModifiedUTF8([]byte(text)); string(got) != java {
			t.Errorf("%q became %q, want %q", text, got, java)
		}
		if got := FromModifiedUTF8([]byte(java)); string(got) != text {
			t.Errorf("%q became %q, want %q", java, got, text)
		}
	}
}

const oneEntry = "\x00\x00\x00\x01\x00\x01k"

func TestValuesAreSpeltForTextProtocols(t *testing.T) {
	for wire, want := range map[string]string{
		"\x01\x01": "true", "\x02\xff": "-1", "\x03\x4e\x16": "世", "\x04\xff\xfe": "-2", "\x05\x00\x00\x01\x00": "256",
		"\x08\x3d\xcc\xcc\xcd": "0.1", "\x07\x40\x04\x00\x00\x00\x00\x00\x00": "2.5",
		"\x09\x00\x02hi": "hi", "\x0d\x00\x00\x00\x02hi": "hi", "\x0a\x00\x00\x00\x02hi": "aGk=",
	} {
		var entries []Entry
		c := NewReader([]byte(oneEntry + wire))
		if c.Entries(&entries); c.Err() != nil || entries[0].String() != want {
			t.Errorf("%q: got %v, %v; want %s", wire, entries, c.Err(), want)
		}
	}
}

func TestMapsPastALimitAreRefused(t *testing.T) {
	for wire, want := range map[string]string{
		"\x7f\xff\xff\xff":                "use at most 1024",
		oneEntry + "\x0c\x7f\xff\xff\xff": errShort.Error(),
		oneEntry + "\x0a\xff\xff\xff\xff": errShort.Error(),
		oneEntry + "\x63":                 "unknown type 99",

		oneEntry + strings.Repeat("\x0c\x00\x00\x00\x01", maxDepth+1) + "\x00": "nested more than 16",
	} {
		c := NewReader([]byte(wire))
		if c.Entries(new([]Entry)); c.Err() == nil || !strings.Contains(c.Err().Error(), want) {
			t.Errorf("%.30q: got %v, want %q", wire, c.Err(), want)
		}
	}
}

func FuzzTextSurvivesModifiedUTF8(f *testing.F) {
	f.Add([]byte("a\x00😀"))
	f.Fuzz(func(t *testing.T, text []byte) {
		back := FromModifiedUTF8(ToModifiedUTF8(text))
		if utf8.Valid(text) && !bytes.Equal(back, text) {
			t.Fatalf("%q came back as %q", text, back)
		}
	})
}

func FuzzAMapThatWasReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add([]byte(oneEntry + "\x0b" + oneEntry + "\x0c\x00\x00\x00\x02\x00\x09\x00\x01x"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		var first, second []Entry
		in := NewReader(wire)
		if in.Entries(&first); in.Err() != nil {
			return
		}
		out := NewWriter(nil)
		out.Entries(&first)
		again := NewReader(out.Buffer())
		if again.Entries(&second); again.Err() != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%v came back as %v, %v", first, second, again.Err())
		}
	})
}
