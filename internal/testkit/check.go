package testkit

import "errors"

// T is the part of testing.TB that checks and waits need. A property test's T has it too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must ends the test if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Equal ends the test unless got is want.
func Equal[V comparable](t T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v; want %+v", what, got, want)
	}
}

// ErrorIs ends the test unless err matches every one of the kinds.
func ErrorIs(t T, err error, kinds ...error) {
	t.Helper()
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			t.Fatalf("got the error %v; want one of the kind %q", err, kind)
		}
	}
}
