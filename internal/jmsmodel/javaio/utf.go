package javaio

import (
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// Modified UTF-8 differs from UTF-8 in two ways: NUL takes two bytes, and a character
// beyond 16 bits is a pair of surrogates of three bytes each. All else passes through
// unchanged in both directions, so half a pair, which Java allows, survives the trip.

// IsModifiedUTF8 reports whether text has none of the bytes that Java never writes.
func IsModifiedUTF8(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b == 0 || b >= 0xf0 })
}

// ToModifiedUTF8 converts from UTF-8. It returns text itself if nothing differs.
func ToModifiedUTF8(text []byte) []byte {
	if IsModifiedUTF8(text) {
		return text
	}
	out := make([]byte, 0, len(text)+8)
	for len(text) > 0 {
		r, width := utf8.DecodeRune(text)
		switch {
		case r == 0:
			out = append(out, 0xc0, 0x80)
		case width == 4:
			high, low := utf16.EncodeRune(r)
			out = appendSurrogate(appendSurrogate(out, high), low)
		default:
			out = append(out, text[:width]...)
		}
		text = text[width:]
	}
	return out
}

// FromModifiedUTF8 converts to UTF-8. It returns text itself if nothing differs.
func FromModifiedUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		switch r := surrogatePair(text); {
		case r != utf8.RuneError:
			out, text = utf8.AppendRune(out, r), text[6:]
		case len(text) >= 2 && text[0] == 0xc0 && text[1] == 0x80:
			out, text = append(out, 0), text[2:]
		default:
			out, text = append(out, text[0]), text[1:]
		}
	}
	return out
}

func appendSurrogate(out []byte, r rune) []byte {
	return append(out, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
}

// surrogatePair is the character that text starts with, or RuneError if that is not a pair.
func surrogatePair(text []byte) rune {
	if len(text) < 6 || text[0] != 0xed || text[3] != 0xed {
		return utf8.RuneError
	}
	half := func(b []byte) rune { return 0xd000 | rune(b[1]&0x3f)<<6 | rune(b[2]&0x3f) }
	return utf16.DecodeRune(half(text), half(text[3:]))
}
