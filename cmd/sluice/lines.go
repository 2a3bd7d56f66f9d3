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
	lines := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxMessageSize)
	for lines.Scan() {
		yield(bytes.Clone(lines.Bytes()))
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading a line of at most %s from standard input: %w", size(maxMessageSize), err)
	}
	return nil
}
