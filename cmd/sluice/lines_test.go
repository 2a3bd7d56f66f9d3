package main

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluicemq/sluice/internal/testkit"
)

func linesOf(input string) (lines []string, err error) {
	err = readLines(iotest.OneByteReader(strings.NewReader(input)), func(line []byte) { lines = append(lines, string(line)) })
	return lines, err
}

func TestLinesAreTheSameHoweverTheFileWasSaved(t *testing.T) {
	want := []string{"naïve", "", "上 😀 \u0a0d", "last"}
	for _, ending := range []string{"\n", "\r\n"} {
		text := strings.Join(want, ending) + ending
		files := []string{text, "\uFEFF" + text}
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			file, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			testkit.Must(t, err)
			files = append(files, file)
		}
		for _, file := range files {
			if got, err := linesOf(file); err != nil || !slices.Equal(got, want) {
				t.Errorf("%q gives %q, %v", file, got, err)
			}
		}
	}
}

func TestBytesThatAreNotTextAreKept(t *testing.T) {
	for input, want := range map[string][]string{
		"": nil, "\xff": {"\xff"}, "caf\xe9\n\x00\xff\xfe\n": {"caf\xe9", "\x00\xff\xfe"}, "\xff\xd8\xff\n": {"\xff\xd8\xff"}, "\uFEFFa\xff": {"a\xff"},
	} {
		if got, err := linesOf(input); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q, %v", input, got, err)
		}
	}
}
