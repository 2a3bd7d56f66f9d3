package compat

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// line is one frame of a conversation. In the file it is its speaker and its bytes in hex.
type line struct {
	speaker string
	raw     []byte
}

const clientSpeaks, nodeSpeaks = "client", "node"

func readConversation(t *testing.T, file string) (lines []line) {
	text, err := os.ReadFile(file)
	testkit.Must(t, err)
	for each := range strings.Lines(string(text)) {
		if speaker, digits, _ := strings.Cut(strings.TrimSpace(each), " "); speaker != "#" {
			raw, err := hex.DecodeString(digits)
			testkit.Must(t, err)
			lines = append(lines, line{speaker, raw})
		}
	}
	return lines
}

var (
	// untimely frames come or not as the timing has it.
	untimely = []string{"pong", "recall"}
	// varying fields must be there, with a value that depends on the time, the tuning or the wording.
	varying = []string{"message", "window", "max_frame", "max_requests", "published_ms", "expires_ms", "retry_after_ms", "reset_ms"}
	// chosen fields are numbers that the node picks, and must then keep to.
	chosen = []string{"message_id", "tag", "permit"}
)

func TestARecordedConversationGetsTheSameAnswers(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		lines := readConversation(t, filepath.Join(release, conversationFile))
		r := replay{conn: dial(t, proc.Start(t, 1).Nodes[0]), fields: map[string][]string{}, choices: map[choice]uint64{}}
		for _, l := range lines {
			recorded := decode(t, l.raw)
			for key := range recorded {
				if op := recorded.text("op"); !slices.Contains(r.fields[op], key) {
					r.fields[op] = append(r.fields[op], key)
				}
			}
		}
		for _, l := range lines {
			if l.speaker == clientSpeaks {
				r.say(l.raw)
			} else if recorded := decode(t, l.raw); !slices.Contains(untimely, recorded.text("op")) {
				r.hear(recorded)
			}
		}
		for _, extra := range r.unclaimed {
			if op := extra.text("op"); r.fields[op] != nil && !slices.Contains(untimely, op) {
				t.Errorf("the node also sent %v", extra)
			}
		}
	})
}

// replay says each recorded frame once it has heard all that the client had heard by then.
type replay struct {
	*conn
	// fields lists, for each op, those that the recording has anywhere. Any other is a later
	// addition, and is ignored.
	fields map[string][]string
	// choices has what this node picked in place of each recorded number.
	choices map[choice]uint64
}

type choice struct {
	field    string
	consumer uint64 // of a tag
	recorded uint64
}

// say sends the recorded bytes, unless they name a tag or a permit that this node numbered otherwise.
func (r *replay) say(raw []byte) {
	f, changed := decode(r.t, raw), false
	renumber := func(field string, consumer uint64, value any) any {
		now, known := r.choices[choice{field, consumer, asNumber(value)}]
		if !known || now == asNumber(value) {
			return value
		}
		changed = true
		return now
	}
	for key, field := range map[string]string{"permit": "permit", "up_to": "tag", "taken": "tag"} {
		if f[key] != nil {
			f[key] = renumber(field, f.number("consumer"), f[key])
		}
	}
	tags, _ := f["tags"].([]any)
	for i := range tags {
		tags[i] = renumber("tag", f.number("consumer"), tags[i])
	}
	acks, _ := f["acks"].([]any)
	for _, each := range acks {
		ack := each.(map[string]any)
		ack["tag"] = renumber("tag", asNumber(ack["consumer"]), ack["tag"])
	}
	if changed {
		raw = encode(r.t, f)
	}
	r.write(raw)
}

func (r *replay) hear(recorded frame) {
	op, key := recorded.text("op"), "id"
	if recorded["consumer"] != nil {
		key = "consumer"
	}
	got := r.await(op, key, recorded.number(key))
	for _, field := range r.fields[op] {
		if err := r.compare(field, got, recorded); err != nil {
			r.t.Fatalf("%s: %v\n     got %v\nrecorded %v", field, err, got, recorded)
		}
	}
}

func (r *replay) compare(field string, got, recorded frame) error {
	switch {
	case (got[field] == nil) != (recorded[field] == nil):
		return errDiffers
	case got[field] == nil:
	case slices.Contains(varying, field):
		if (got.number(field) == 0) != (recorded.number(field) == 0) {
			return errDiffers
		}
	case slices.Contains(chosen, field):
		c := choice{field: field, recorded: recorded.number(field)}
		if field == "tag" {
			c.consumer = recorded.number("consumer")
		}
		if earlier, known := r.choices[c]; known && earlier != got.number(field) {
			return fmt.Errorf("it was %d before", earlier)
		}
		r.choices[c] = got.number(field)
	case field == "body" && recorded["status"] != nil:
		document, _ := got[field].([]byte)
		return covers(withoutTag(document), withoutTag(recorded[field].([]byte)))
	case !bytes.Equal(asJSON(got[field]), asJSON(recorded[field])):
		return errDiffers
	}
	return nil
}

// policyTag differs from one cluster to the next, even for the same policy.
var policyTag = regexp.MustCompile(`"tag": ?"\w+"`)

func withoutTag(document []byte) []byte { return policyTag.ReplaceAll(document, []byte(`"tag":""`)) }

var errDiffers = errors.New("it differs from the recording")
