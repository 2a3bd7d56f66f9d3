package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// The faults tag is only for setting a node's wall clock.
func TestMain(m *testing.M) { proc.Main(m, "faults") }

// writtenAt is the log time of all stored data, and the tests set each node's clock by it. Log
// time never steps back, so a build with a true clock also finds every delay as it was left.
var writtenAt = time.Date(2200, time.January, 1, 0, 10, 0, 0, time.UTC)

// The files of one release.
const (
	backupFile       = "backup.gz"
	conversationFile = "conversation.txt"
	kindsFile        = "kinds.txt"
)

var logStores = []string{"wal", "bolt"}

// settledFile is a data directory with a snapshot and a log tail.
func settledFile(logStore string) string { return "settled-" + logStore + ".tar.gz" }

// youngFile is one whose node died before its first snapshot.
func revivedFile(logStore string) string { return "revived-" + logStore + ".tar.gz" }

func youngFile(logStore string) string { return "young-" + logStore + ".tar.gz" }

// eachRelease waits for the serial tests, so it sees what TestWriteFixtures has just added.
func eachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Parallel()
	releases, err := filepath.Glob("testdata/v*")
	testkit.Must(t, err)
	if len(releases) == 0 {
		t.Fatal("testdata holds no release")
	}
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) { test(t, release) })
	}
}

// setClock has the node start with its wall clock at the given time.
func setClock(t *testing.T, n *proc.Node, to time.Time) {
	plan := filepath.Join(t.TempDir(), "faults.json")
	testkit.Must(t, os.WriteFile(plan, fmt.Appendf(nil, `{"clock_steps": {%q: %d}}`, n.Name, time.Until(to)), 0o600))
	n.Env = append(n.Env, "SLUICE_FAULTS="+plan)
}

// request calls a route, requires success and returns the answer.
func request(t *testing.T, n *proc.Node, method, path, body string) []byte {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, n.URL()+path, strings.NewReader(body))
	testkit.Must(t, err)
	response, err := (&http.Client{Timeout: testkit.Patience}).Do(r)
	testkit.Must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer
}

// shows requires that the document at path has at least what want has.
func shows(t *testing.T, n *proc.Node, path, want string) {
	t.Helper()
	if err := covers(request(t, n, http.MethodGet, path, ""), []byte(want)); err != nil {
		t.Errorf("GET %s: %v", path, err)
	}
}

// covers compares two JSON documents, and allows the first one's objects more keys.
func covers(got, want []byte) error {
	var gotKeys, wantKeys map[string]json.RawMessage
	var gotItems, wantItems []json.RawMessage
	switch {
	case json.Unmarshal(want, &wantKeys) == nil && json.Unmarshal(got, &gotKeys) == nil:
		for key := range wantKeys {
			if err := covers(gotKeys[key], wantKeys[key]); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
	case json.Unmarshal(want, &wantItems) == nil && json.Unmarshal(got, &gotItems) == nil && len(gotItems) == len(wantItems):
		for i := range wantItems {
			if err := covers(gotItems[i], wantItems[i]); err != nil {
				return fmt.Errorf("item %d: %w", i, err)
			}
		}
	case !bytes.Equal(canonical(got), canonical(want)):
		return fmt.Errorf("got %q, want %q", got, want)
	}
	return nil
}

// canonical spells a JSON value one way, whatever its spaces and escapes.
func canonical(text []byte) []byte {
	var value any
	if json.Unmarshal(text, &value) != nil {
		return text
	}
	return asJSON(value)
}

func asJSON(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // only decoded JSON and msgpack come here
	}
	return text
}
