package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readLines yields each line of input without its LF or CRLF. Input that starts with a byte order
// mark is yielded as UTF-8 without the mark, and any other keeps its bytes.
func readLines(input io.Reader, yield func([]byte)) error {
	buffered := bufio.NewReader(input)
	input = buffered
	// The decoder waits for three bytes, which would hold back a short first line of a stream.
	utf16 := false
	if first, _ := buffered.Peek(1); len(first) == 1 && first[0] >= 0xEF {
		mark, _ := buffered.Peek(2)
		utf16 = string(mark) == "\xFF\xFE" || string(mark) == "\xFE\xFF"
		input = transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
	}
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, maxMessageSize)
	for number := 1; lines.Scan(); number++ {
		// The decoder puts U+FFFD in place of what is not UTF-16, and finds NULs in UTF-32.
		if utf16 && bytes.ContainsAny(lines.Bytes(), "\uFFFD\x00") {
			return fmt.Errorf("standard input starts as UTF-16 does, but line %d is not UTF-16 text; save it as UTF-8, "+
				"or publish binary data without --lines", number)
		}
		yield(bytes.Clone(lines.Bytes()))
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading a line of at most %s from standard input: %w", size(maxMessageSize), err)
	}
	return nil
}
