package shell

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

// screen is a standard error that is slower than the command.
type screen struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *screen) Write(p []byte) (int, error) {
	time.Sleep(5 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func output(t *testing.T, command string, m *client.Message) string {
	t.Helper()
	var stderr screen
	testkit.Must(t, Run("("+command+") >&2", m, os.Stdout, &stderr))
	return stderr.String()
}

func TestNoHeaderSetsAnotherVariableOrStopsTheCommand(t *testing.T) {
	t.Setenv(headerPrefix+"STALE", "of an outer consumer")
	m := &client.Message{Key: "a\x00b", Headers: map[string]string{
		"trace-id": "$(false) 'x'", "PATH": "/nowhere", "x=y\n": "odd", "nul": "a\x00b", "twin.a": "1", "twin-a": "2",
		"huge": strings.Repeat("h", 130<<10), "bytes": "\xff",
	}}
	got := output(t, `env | grep -a ^SLUICE_MESSAGE_HEADER_ | LC_ALL=C sort; echo "${SLUICE_MESSAGE_KEY-no key}"; echo "$PATH"`, m)
	want := "SLUICE_MESSAGE_HEADER_BYTES=\xff\nSLUICE_MESSAGE_HEADER_PATH=/nowhere\nSLUICE_MESSAGE_HEADER_TRACE_ID=$(false) 'x'\n" +
		"SLUICE_MESSAGE_HEADER_X_Y_=odd\nno key\n" + os.Getenv("PATH") + "\n"
	if got != want {
		t.Errorf("got %.1000q, want %q", got, want)
	}

	var file struct {
		Headers map[string]string
		Base64  map[string]string `json:"headers_base64"`
	}
	testkit.Must(t, json.Unmarshal([]byte(output(t, `cat "$SLUICE_MESSAGE_HEADERS_FILE"`, m)), &file))
	delete(m.Headers, "bytes")
	if !maps.Equal(file.Headers, m.Headers) || !maps.Equal(file.Base64, map[string]string{"Ynl0ZXM=": "/w=="}) {
		t.Errorf("the file has %.100q", file)
	}
}

func TestTheReasonIsTheEndOfStandardError(t *testing.T) {
	for pad := range 3 { // so that the cut falls on each byte of a character
		said := strings.Repeat("東", 100_000) + "\xff" + strings.Repeat("!", pad) + " the end\n\n"
		var stderr screen
		reason := Run("cat >&2; exit 3", &client.Message{Body: []byte(said)}, os.Stdout, &stderr).Error()
		if !strings.HasPrefix(reason, "exit status 3: ...東") || !strings.HasSuffix(reason, " the end") || len(reason) > maxReason || !utf8.ValidString(reason) {
			t.Errorf("the reason, of %d bytes, is %q", len(reason), reason)
		}
		if stderr.String() != said {
			t.Errorf("%d bytes of %d were passed on", len(stderr.String()), len(said))
		}
	}
}

func TestWhatACommandLeavesRunningIsNeitherAwaitedNorCutOff(t *testing.T) {
	running := filepath.Join(t.TempDir(), "running")
	testkit.Must(t, os.WriteFile(running, nil, 0o600))
	// It holds all three pipes, and reads none.
	command := fmt.Sprintf(`exec 4<&0; (while [ -e %q ]; do sleep 0.05; done; echo later >&2) <&4 & echo no luck >&2; exit 1`, running)
	var stderr screen
	err := Run(command, &client.Message{Body: make([]byte, 1<<20)}, os.Stdout, &stderr)
	if fmt.Sprint(err) != "exit status 1: no luck" {
		t.Errorf("got %v", err)
	}
	testkit.Must(t, os.Remove(running))
	testkit.Eventually(t, func() error {
		if got := stderr.String(); got != "no luck\nlater\n" {
			return errors.New(got)
		}
		return nil
	})
}
