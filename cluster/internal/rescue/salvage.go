package rescue

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

// Examiner reads a state machine's files without running it. Its errors are taken for damage, as
// datadir.Blame decides. Where there is no state, Holds returns 0.
type Examiner interface {
	snapshot.Examiner
	// Files names those in a closed state's directory that make a checkpoint of it.
	Files(dir string) ([]string, error)
	// TornWrite says what opening a closed state would drop without a word, if anything. The log replays it.
	TornWrite(dir string) error
}

// salvage is what can be saved of a stopped node: a state that is sound, and the entries that follow it.
type salvage struct {
	Recovery
	log raftlog.Config
	// state is a directory, or empty if the entries start from the very first.
	state string
	// base is the last entry that the state stands for.
	base   raftlog.End
	verify func() error
}

// survey chooses, among the snapshot, the bare log and the state, the sound one that leads furthest.
func survey(dir *datadir.Dir, examiner Examiner) (salvage, error) {
	identity := dir.Identity()
	log := closedLog(dir)
	candidates := []salvage{{log: log, verify: func() error { return nil }}}
	var newest snapshot.Meta
	snapshots, damage := snapshot.Open(snapshot.Config{Files: dir.Files(), Dir: dir.Path(datadir.Snapshots), Examiner: examiner})
	if damage == nil && snapshots.Newest().ID != "" {
		newest = snapshots.Newest()
		base := raftlog.End{Term: newest.Term, Index: max(newest.Index, newest.Holds)}
		candidates = slices.Insert(candidates, 0, salvage{log: log, state: snapshots.NewestDir(), base: base, verify: snapshots.Verify})
	}
	state := dir.Path(datadir.State)
	holds, err := examiner.Holds(state)
	if damage = cmp.Or(damage, err); holds > 0 {
		verify := func() error { return verifyState(examiner, state) }
		candidates = append(candidates, salvage{log: log, state: state, base: raftlog.End{Term: 1, Index: holds}, verify: verify})
	}
	known := raftlog.Reached(log)
	if identity.Unsure != nil {
		known = max(known, identity.Unsure.Index)
	}
	for i := range candidates {
		candidates[i].read(identity.ID, newest.Configuration)
		known = max(known, candidates[i].LastIndex)
	}
	slices.SortStableFunc(candidates, func(a, b salvage) int { return cmp.Compare(b.LastIndex, a.LastIndex) })
	for _, each := range candidates {
		if err := datadir.Blame(each.verify()); err != nil && !errors.Is(err, datadir.ErrDamaged) {
			return each, err
		} else if damage = cmp.Or(damage, err); err == nil && each.LastIndex > 0 {
			each.Unreadable = known - each.LastIndex
			return each, nil
		}
	}
	return salvage{}, cmp.Or(damage, errors.New("it holds no state, and no log from the first entry"))
}

func closedLog(dir *datadir.Dir) raftlog.Config {
	files, path := dir.Files(), dir.Path(datadir.Log)
	return raftlog.Config{Files: files, Dir: path, Kind: cmp.Or(dir.Identity().LogStore, raftlog.KindIn(files, path))}
}

// CountMembers reads the size of a stopped node's cluster from its snapshot and log, as far as they can be read.
func CountMembers(dir *datadir.Dir, examiner Examiner) int {
	var newest snapshot.Meta
	if snapshots, err := snapshot.Open(snapshot.Config{Files: dir.Files(), Dir: dir.Path(datadir.Snapshots), Examiner: examiner}); err == nil {
		newest = snapshots.Newest()
	}
	found := salvage{log: closedLog(dir), base: raftlog.End{Term: newest.Term, Index: newest.Index}}
	found.read("", newest.Configuration)
	return len(found.Dropped)
}

func verifyState(examiner Examiner, dir string) error {
	names, err := examiner.Files(dir)
	for i := 0; err == nil && i < len(names); i++ {
		err = examiner.VerifyFile(filepath.Join(dir, names[i]))
	}
	return err
}

// entries ends at one of an earlier term, which is from a log that the state superseded.
func (s *salvage) entries() iter.Seq[*raft.Log] {
	return func(yield func(*raft.Log) bool) {
		for entry := range raftlog.Salvage(s.log, s.base.Index+1) {
			if entry.Term < s.base.Term || !yield(entry) {
				return
			}
		}
	}
}

// read fills in the Recovery.
func (s *salvage) read(id string, members raft.Configuration) {
	s.Recovery = Recovery{LastIndex: s.base.Index, LastTerm: s.base.Term, Dropped: []string{}}
	for entry := range s.entries() {
		s.LastIndex, s.LastTerm = entry.Index, entry.Term
		switch entry.Type {
		case raft.LogConfiguration:
			members = raft.DecodeConfiguration(entry.Data)
		case raft.LogCommand:
			if stamp, _, _ := ledger.SplitEntry(entry.Data); stamp != 0 {
				s.LastTime = time.Unix(0, stamp)
			}
		}
	}
	for _, member := range members.Servers {
		if string(member.ID) == id {
			s.Name = roster.Name(member)
		} else {
			s.Dropped = append(s.Dropped, roster.Name(member))
		}
	}
}

// Describe says what can be saved of a damaged directory, and whether that is anything.
func Describe(dir *datadir.Dir, examiner Examiner) (text string, savable bool) {
	switch saved, err := survey(dir, examiner); {
	case err != nil:
		return fmt.Sprintf("No whole state can be saved from its files (%v)", err), false
	case saved.Unreadable > 0:
		return fmt.Sprintf("Its entries up to %d can be saved, and the %d after them cannot", saved.LastIndex, saved.Unreadable), true
	default:
		return fmt.Sprintf("All %d entries that it is known to have stored can be saved", saved.LastIndex), true
	}
}

// Advise adds what to type for a lone node.
func Advise(dir *datadir.Dir, examiner Examiner) string {
	const restore = "restore a backup with `sluice restore FILE --data NEW-DIRECTORY`"
	what, savable := Describe(dir, examiner)
	if !savable {
		return fmt.Sprintf("%s; %s.", what, restore)
	}
	return fmt.Sprintf("%s: run `sluice cluster recover --data %s`. Or %s.", what, dir.Path(""), restore)
}
