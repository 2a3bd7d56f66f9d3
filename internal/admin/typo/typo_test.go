package typo

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func crowd() (names []string) {
	for i := range uint64(50_000) {
		names = append(names, fmt.Sprintf("reply.%016x", i*0x9e3779b97f4a7c15))
	}
	return append(names, "api", "emails", "emails.dead", "q", "reply.of.the.last.queue")
}

func TestOnlyANearMissIsGuessed(t *testing.T) {
	names := crowd()
	for typed, want := range map[string]string{
		"emials": "emails", "email": "emails", "EMAILS": "emails", "emails-dead": "emails.dead", "aip": "api", "Q": "q",
		"reply.of.the.last.queu": "reply.of.the.last.queue", names[49_999][:21]: names[49_999],
		"emails": "", "orders": "", "x": "", "": "", strings.Repeat("e", 60_000): "",
	} {
		if got, ok := Closest(typed, slices.Values(names)); got != want || ok != (want != "") {
			t.Errorf("for %.30q it guesses %q, want %q", typed, got, want)
		}
	}
}

func BenchmarkAmong50000Names(b *testing.B) {
	names := crowd()
	for b.Loop() {
		Closest("reply.0123456789abcdef", slices.Values(names))
	}
}
