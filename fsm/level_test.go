package fsm_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestWordingLeavesTheStateWithItsLevelAndIsStillHeard(t *testing.T) {
	for level, worded := range map[codec.Level]bool{codec.Original: true, codec.NoWording: false} {
		r := newReplica(t)
		defer r.close()
		shortLived, tooLarge := newMessage("jobs", "a"), newMessage("jobs", strings.Repeat("b", 2000))
		shortLived.TTL = time.Second
		refused := &fsm.Publish{Stream: fsm.Stream{Producer: "p", Seq: 1}, Messages: []fsm.Message{tooLarge}}
		r.apply(epoch, nil, batch(1, 0, &fsm.RaiseLevel{Level: level}, setPolicy(t, "usage: {store: 1000}"), refused,
			&fsm.Publish{Messages: []fsm.Message{shortLived}}))
		r.apply(epoch+int64(time.Minute), nil)
		r.restore()

		stored := storedBytes(t, r)
		for _, words := range []string{"expired", "can never fit"} {
			if bytes.Contains(stored, []byte(words)) != worded {
				t.Errorf("level %d: %q is in the state: %t", level, words, !worded)
			}
		}
		if dead := r.read(r.walk("jobs.dead")[0]); dead.Reason != "expired" {
			t.Errorf("level %d: the dead letter's reason is %q", level, dead.Reason)
		}
		resent := r.apply(r.now(), nil, batch(1, 0, refused)).Answers[0].Refusal
		if resent.Code != refusal.TooLarge || resent.Limit != "store" || !strings.Contains(resent.Message, "can never fit") {
			t.Errorf("level %d: the resend hears %+v", level, resent)
		}
		if r.View().Level() != level {
			t.Errorf("level %d was restored as %d", level, r.View().Level())
		}
	}
}

// storedBytes is all the tables of a replica, which are not compressed.
func storedBytes(t *testing.T, r *replica) (all []byte) {
	names, err := r.disk.Tables()
	testkit.Must(t, err)
	for _, name := range names {
		file, err := r.fs.Open(r.dir + "/state/" + name)
		testkit.Must(t, err)
		content, err := io.ReadAll(file)
		testkit.Must(t, errors.Join(err, file.Close()))
		all = append(all, content...)
	}
	return all
}
