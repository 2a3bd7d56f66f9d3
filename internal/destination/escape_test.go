package destination

import (
	"strings"
	"testing"
)

func TestAnyTextHasANameThatGivesItBack(t *testing.T) {
	for text, want := range map[string]Name{
		"orders.eu": "orders.eu", "to do@eu": "to%20do%40eu", "50%.a%41": "50%.a%41", "a..b.": "a.%00.b.%00", "a*.>b.>.c": "a%2A.%3Eb.%3E.c",
		"a\tb\u00a0c": "a%09b%C2%A0c", "é b.*.>": "é%20b.*.>", "%20a": "%20a", "a%2Cb": "a%2Cb",
	} {
		if got := Escape(text); got != want || got.CheckPattern() != nil || got.Unescape() != text {
			t.Errorf("%q became %q and then %q, want %q", text, got, got.Unescape(), want)
		}
	}
	if got := Escape("a.*.>.>"); got != "a.*.>" || got.Literal().Check() != nil || got.Literal().Unescape() != "a.*.>" {
		t.Errorf("got %q, and %q to send to", got, got.Literal())
	}
}

func TestARefusalSaysHowANameIsWritten(t *testing.T) {
	if err := Name("to do@eu").Check(); err == nil || !strings.Contains(err.Error(), "to%20do%40eu") {
		t.Errorf("got %v", err)
	}
}

func FuzzAStoredNameIsReachedByTheTextThatItShows(f *testing.F) {
	f.Add("a%20b.%2A.%00")
	f.Fuzz(func(t *testing.T, text string) {
		if n := Name(text); n.Check() == nil && Escape(strings.TrimSpace(n.Unescape())).Literal() != n {
			t.Errorf("%q shows as %q", n, n.Unescape())
		}
	})
}
