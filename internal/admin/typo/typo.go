// Package typo finds the name that somebody meant to type. It only words errors: nothing acts on its guess.
package typo

import (
	"iter"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxSlips = 3
	// maxLength and maxComparisons bound the edit distances, whose cost is the square of a length.
	maxLength      = 256
	maxComparisons = 1000
)

// Closest is the first of the names that the fewest slips of the hand turn into typed. Case does
// not count. There is none if typed is one of the names, or far from all.
func Closest(typed string, names iter.Seq[string]) (guess string, ok bool) {
	if len(typed) > maxLength {
		return "", false
	}
	word := strings.ToLower(typed)
	allowed, compared := min(len(word)/4+1, len(word)-1, maxSlips), 0
	for name := range names {
		if name == typed {
			return "", false
		}
		if compared == maxComparisons || max(len(name)-len(word), len(word)-len(name)) > allowed {
			continue
		}
		candidate := strings.ToLower(name)
		least := unshared(word, candidate)
		if least > allowed {
			continue
		}
		compared++
		slips := levenshtein.ComputeDistance(word, candidate)
		if least == 0 && slips == 2 { // two letters that changed places
			slips = 1
		}
		if slips <= allowed {
			guess, ok, allowed = name, true, slips-1
		}
	}
	return guess, ok
}

// unshared counts the bytes that one word has and the other lacks, in any order. It takes one pass,
// and for ASCII the edit distance is never less.
func unshared(a, b string) int {
	var spare [256]uint16
	for i := range len(a) {
		spare[a[i]]++
	}
	shared := 0
	for i := range len(b) {
		if spare[b[i]] > 0 {
			spare[b[i]]--
			shared++
		}
	}
	return max(len(a), len(b)) - shared
}
