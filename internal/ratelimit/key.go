package ratelimit

import (
	"crypto/sha256"
	"fmt"
	"unicode/utf8"
)

// maxKey is the longest key that is kept as it is.
const maxKey = 256

// Key makes a quota's key of any text from a request. What is long or not UTF-8 is hashed:
// were it refused as a bad request, a gateway that fails open would let it through.
func Key(text string) string {
	if len(text) <= maxKey && utf8.ValidString(text) {
		return text
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
}
