// This file stands in for the release's test/proc/binary.go, which builds the release.

package proc

import (
	"os"
	"testing"
)

// Main runs the tests.
func Main(m *testing.M) { os.Exit(m.Run()) }

// Binary is the release's command line, with today's nodes.
func Binary() string { return os.Getenv("MIXED_SLUICE") }
