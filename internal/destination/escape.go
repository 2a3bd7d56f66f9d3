package destination

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// emptyWord stands for the nothing between two dots. NUL itself is not escaped, so the two cannot be confused.
const emptyWord = "%00"

// Escape makes a name or a pattern of any text, as ActiveMQ's clients may use. What a name cannot hold is
// written as in a URL, so "to do@eu" becomes to%20do%40eu. A % stays as it is: every name is its own escape.
// Like Check, it is not for Apply.
func Escape(text string) Name {
	if text == "" || !strings.ContainsFunc(text, reserved) && !strings.Contains("."+text+".", "..") {
		return Name(text)
	}
	words := strings.Split(text, ".")
	for len(words) > 1 && words[len(words)-1] == ">" && words[len(words)-2] == ">" {
		words = words[:len(words)-1]
	}
	for i, word := range words {
		if word != "*" && (word != ">" || i < len(words)-1) {
			words[i] = escapeWord(word)
		}
	}
	return Name(strings.Join(words, "."))
}

// Literal is the name that a message sent to a pattern goes to. As in ActiveMQ, its wildcards are words like any other.
func (n Name) Literal() Name { return Name(literal.Replace(string(n))) }

var literal = strings.NewReplacer("*", "%2A", ">", "%3E")

func escapeWord(word string) string {
	if word == "" {
		return emptyWord
	}
	var out []byte
	for word != "" {
		r, width := utf8.DecodeRuneInString(word)
		if r == 0 || !reserved(r) {
			out = append(out, word[:width]...)
		} else {
			for _, b := range []byte(word[:width]) {
				out = fmt.Appendf(out, "%%%02X", b)
			}
		}
		word = word[width:]
	}
	return string(out)
}

// escapedRune matches one character of UTF-8 in the form that Escape writes.
var escapedRune = regexp.MustCompile(`%[0-7][0-9A-F]|%[C-F][0-9A-F](%[89AB][0-9A-F])+`)

// Unescape is the inverse of Escape and Literal. A name that they cannot have made of other text is returned whole.
func (n Name) Unescape() string {
	if !strings.Contains(string(n), "%") {
		return string(n)
	}
	text := escapedRune.ReplaceAllStringFunc(string(n), func(escaped string) string {
		if escaped == emptyWord {
			return ""
		}
		// A comma would come back as a list.
		if plain, err := hex.DecodeString(strings.ReplaceAll(escaped, "%", "")); err == nil && string(plain) != "," && escapeWord(string(plain)) == escaped {
			return string(plain)
		}
		return escaped
	})
	if again := Escape(strings.TrimSpace(text)); again != n && again.Literal() != n {
		return string(n)
	}
	return text
}
