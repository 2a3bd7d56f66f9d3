package fsm_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/codec"
)

// auditedAct draws a command that belongs in the trail, an act outside the log, or the end of one.
func (w *world) auditedAct(owner uint64) fsm.Command {
	cmd := &fsm.Audited{By: fsm.Actor{User: w.user(), Address: value(w, among("192.0.2.1:5"), longestKey+"k"), Protocol: "http", Node: "n"}}
	switch w.IntN(6) {
	case 0:
		cmd.Command = pick(w, w.changePolicy, w.changePolicy, w.resetQuota, w.assign)(owner)
	case 1, 2:
		cmd.Command = &fsm.Manage{Queue: w.queue(), Action: pick(w, fsm.Pause, fsm.Resume, fsm.Purge, fsm.Delete, fsm.Redrive), Limit: 50}
	case 3:
		cmd.Command = &fsm.SetUser{User: fsm.User{Name: w.user(), Hash: "hash", Rights: pick(w, access.All(), access.Rights{Read: []string{"a"}})}}
	case 4:
		cmd.Act = fsm.Act{
			Verb: pick(w, "backup", fsm.FailedLogin), Subject: fsm.OnNode, Target: value(w, among("n"), longestKey+"k"), Result: pick(w, fsm.Done, fsm.Unfinished),
			Values: slices.Repeat([]fsm.Value{{Name: "v", Text: longestKey}}, value(w, among(0, 1), 40)),
		}
	default:
		cmd.Ends, cmd.Act.Counts = uint64(w.IntN(20)), []fsm.Count{{Name: fmt.Sprint(w.IntN(20)), N: pick(w, wildNumbers...)}}
	}
	return cmd
}

func auditedReplica(t *testing.T) *replica {
	r := newReplica(t)
	t.Cleanup(r.close)
	r.applyNow(&fsm.RaiseLevel{Level: codec.Stepwise})
	return r
}

func (r *replica) applyNow(commands ...fsm.Command) *fsm.Effects {
	effects := r.apply(r.now(), nil, batch(1, 0, commands...))
	if effects.Work.Overran() {
		r.t.Fatalf("the entry did too much: %+v", effects.Work)
	}
	return effects
}

func (r *replica) trail() []*fsm.AuditRecord { return slices.Collect(r.View().AuditTrail()) }

func inNameOf(user string, command fsm.Command) *fsm.Audited {
	return &fsm.Audited{By: fsm.Actor{User: user}, Command: command}
}

func TestAnActAndItsRecordAreOneEntryWhetherOrNotAnybodyAwaitsIt(t *testing.T) {
	r := auditedReplica(t)
	r.applyNow(&fsm.Publish{Messages: []fsm.Message{newMessage("q", "a"), newMessage("q", "b")}})
	purge, _ := fsm.AppendCommand(new(codec.Coder), nil, 0, inNameOf("ann", &fsm.Manage{Queue: "q", Action: fsm.Purge}))
	logged := fsm.Batch{Owner: 1, Commands: [][]byte{purge}}
	if answers := r.apply(r.now(), nil, logged).Answers; len(answers) > 0 {
		t.Errorf("nobody asked for %+v", answers)
	}
	if answer := r.applyNow(inNameOf("ann", &fsm.Manage{Queue: "none", Action: fsm.Purge})).Answers[0]; answer.Refusal == nil {
		t.Error("the refusal was lost")
	}
	r.restore()
	want := []*fsm.AuditRecord{{ID: 1, Time: epoch, By: fsm.Actor{User: "ann"}, Act: fsm.Act{
		Verb: "purge", Subject: fsm.OnQueue, Target: "q", Counts: []fsm.Count{{Name: "messages", N: 2}},
	}}}
	if got := r.trail(); !reflect.DeepEqual(got, want) || r.queue("q").Stats().Ready != 0 {
		t.Errorf("the trail is %+v", got)
	}
	if got := fsm.Describe([]fsm.Batch{logged}); !slices.Equal(got, []string{`1 request to purge "q"`}) {
		t.Errorf("it is described as %q", got)
	}
}

func TestOnlyItsOwnActorEndsAnAct(t *testing.T) {
	r, ann := auditedReplica(t), fsm.Actor{User: "ann"}
	id := r.applyNow(&fsm.Audited{By: ann, Act: fsm.Act{Verb: "backup", Result: fsm.Unfinished}}).Answers[0].ID
	end := fsm.Act{Counts: []fsm.Count{{Name: "bytes", N: 7}}}
	r.applyNow(&fsm.Audited{By: fsm.Actor{User: "bob"}, Ends: id, Act: end})
	before := r.trail()[0]
	r.applyNow(&fsm.Audited{By: ann, Ends: id, Act: end})
	if after := r.trail()[0]; before.Result != fsm.Unfinished || after.Result != fsm.Done || !slices.Equal(after.Counts, end.Counts) {
		t.Errorf("the record went from %+v to %+v", before, after)
	}
}

func TestAFloodPushesOutOnlyTheFloodersRecords(t *testing.T) {
	r, restored := auditedReplica(t), auditedReplica(t)
	repeat := func(n int, user string, act fsm.Act) {
		commands := slices.Repeat([]fsm.Command{&fsm.Audited{By: fsm.Actor{User: user}, Act: act}}, n)
		r.applyNow(commands...)
		restored.applyNow(commands...)
		restored.restore()
	}
	expect := func(user string, least, most int) {
		t.Helper()
		if n := len(slices.DeleteFunc(r.trail(), func(record *fsm.AuditRecord) bool { return record.By.User != user })); n < least || n > most {
			t.Errorf("%q has %d records, want %d to %d", user, n, least, most)
		}
	}
	repeat(5000, "ann", fsm.Act{Verb: "purge"})
	repeat(5000, "", fsm.Act{Verb: fsm.FailedLogin})
	expect("", 2000, 2048)
	repeat(15000, "bob", fsm.Act{Verb: "pause"})
	expect("bob", 9000, 16384-7000)
	repeat(400, "bob", fsm.Act{Verb: "pause", Values: slices.Repeat([]fsm.Value{{Text: longestKey}}, 20)})
	expect("ann", 5000, 5000)
	if r.hash() != restored.hash() || !r.Recount(r.disk).Agrees {
		t.Error("a replica that restarts keeps other records, or the meter is wrong")
	}
}

func TestALargeActIsCutAndSaysSo(t *testing.T) {
	r, yaml := auditedReplica(t), "queues:\n"
	for i := range 1000 {
		yaml += fmt.Sprintf("  q%d: {prefetch: 1}\n", i)
	}
	answer := r.applyNow(inNameOf(strings.Repeat("é", 1000), setPolicy(t, yaml))).Answers[0]
	record := r.trail()[0]
	if len(answer.Differences) != 1000 || record.Omitted == 0 || len(record.Differences)+record.Omitted != 1000 {
		t.Errorf("the answer has %d differences, and the record %d with %d omitted", len(answer.Differences), len(record.Differences), record.Omitted)
	}
	if user := record.By.User; len(user) > 1024 || !utf8.ValidString(user) {
		t.Errorf("the user is %q", user)
	}
}

func TestOnlyAUserWithTheReadRightNeedsTheNewLevel(t *testing.T) {
	for want, rights := range map[codec.Level]access.Rights{codec.Original: access.All(), codec.Stepwise: {Read: []string{"q"}}} {
		set := &fsm.SetUser{User: fsm.User{Name: "ann", Rights: rights}, IfFirst: true}
		data, level := fsm.AppendCommand(new(codec.Coder), nil, 1, set)
		if read, err := fsm.ReadCommand(data); level != want || err != nil || !reflect.DeepEqual(read, set) {
			t.Errorf("%+v is written at level %d, and read as %+v: %v", rights, level, read, err)
		}
	}
}
