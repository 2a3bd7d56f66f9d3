//go:build faults

package raftnet

import (
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/testkit"
)

// commands is a state machine that passes on what it applies.
type commands chan string

func (c commands) Apply(entry *raft.Log) any {
	c <- string(entry.Data)
	return nil
}

func (commands) Snapshot() (raft.FSMSnapshot, error) { return nil, raft.ErrNothingNewToSnapshot }
func (commands) Restore(io.ReadCloser) error         { return nil }

// A real Raft on "b" leads, hears a heartbeat from its successor "a", is handed one more write
// and then gets its successor's entry at the same index.
func TestADeposedLeaderDivergesOnlyWithFastHeartbeats(t *testing.T) {
	defer faults.Set(faults.Plan{})
	for fast, want := range map[bool]string{false: "the successor's", true: "its own"} {
		faults.Set(faults.Plan{FastHeartbeats: fast})
		p := &pair{t: t}
		p.raft.members.Store(&members{voters: "abcde"})
		p.leader, p.follower = p.open("a"), p.open("b")
		applied := make(commands, 1)
		deposed := leadAlone(t, p.follower, applied)
		last, term := deposed.LastIndex(), deposed.CurrentTerm()

		if err := <-p.send(&raft.AppendEntriesRequest{RPCHeader: header, Term: term + 1}); err != nil {
			t.Fatal(err)
		}
		if deposed.Apply([]byte("its own"), 0).Error() == nil {
			t.Fatal("a deposed leader confirmed a write")
		}
		if err := <-p.send(&raft.AppendEntriesRequest{
			RPCHeader: header, Term: term + 1, PrevLogEntry: last, PrevLogTerm: term, LeaderCommitIndex: last + 1,
			Entries: []*raft.Log{{Index: last + 1, Term: term + 1, Data: []byte("the successor's")}},
		}); err != nil {
			t.Fatal(err)
		}
		select {
		case got := <-applied:
			if got != want {
				t.Errorf("with fast heartbeats %v it applied %s entry, want %s", fast, got, want)
			}
		case <-time.After(testkit.Patience):
			t.Fatal("nothing was applied")
		}
	}
}

// leadAlone returns an idle leader.
func leadAlone(t *testing.T, transport *Transport, machine raft.FSM) *raft.Raft {
	r := startRaft(t, transport, machine, (&members{voters: "b"}).Configuration())
	transport.Campaign()
	<-r.LeaderCh()
	if err := r.Barrier(0).Error(); err != nil {
		t.Fatal(err)
	}
	time.Sleep(200 * time.Millisecond) // for the main loop to go back to its wait
	return r
}
