package raftlog

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/internal/testkit"
)

const written = 60

// fill leaves a log with a vote, a trimmed head and, in raft-wal, a sealed segment.
func fill(t *testing.T, config Config) *Store {
	s := open(t, config)
	testkit.Must(t, s.ChangeBallot(func(b *Ballot) { *b = Ballot{Term: 7, VoteTerm: 7, Vote: []byte("n2")} }))
	for index := uint64(1); index <= written; index++ {
		if testkit.Must(t, s.StoreLog(numbered(index, 200))); index == written/2 {
			testkit.Must(t, errors.Join(s.DeleteRange(index, index), s.StoreLog(numbered(index, 200)), s.DeleteRange(1, 2)))
		}
	}
	return s
}

func spoil(random *rand.Rand, content []byte) []byte {
	used := len(bytes.TrimRight(content, "\x00"))
	at := random.IntN(used)
	for content[at] == 0 && random.IntN(20) > 0 { // most of a Bolt page is empty
		at = random.IntN(used)
	}
	switch random.IntN(5) {
	case 0:
		return content[:at]
	case 1:
		clear(content[at&^511 : min(at|511+1, len(content))])
	default:
		content[at] ^= 1 << random.IntN(8)
	}
	return content
}

// Either the damage is told of, or the log opens with all that it had.
func TestNoDamageToAClosedLogIsSilent(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		home := t.TempDir()
		config.Dir = filepath.Join(home, "raft")
		testkit.Must(t, fill(t, config).Close())
		sound := map[string][]byte{}
		var names []string
		testkit.Must(t, filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				name, _ := filepath.Rel(home, path)
				sound[name], err = os.ReadFile(path)
				names = append(names, name)
			}
			return err
		}))
		random, outcomes := rand.New(rand.NewPCG(1, 1)), map[string]int{}
		for trial := range testkit.Size(30, 100) {
			copied, victim := t.TempDir(), names[trial%len(names)]
			for name, content := range sound {
				size, path := len(content), filepath.Join(copied, name)
				content = bytes.Clone(content[:min(size, 128<<10)])
				if name == victim {
					if spoilt := spoil(random, content); len(spoilt) < len(content) {
						content, size = spoilt, len(spoilt)
					}
				}
				testkit.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600), os.Truncate(path, int64(size))))
			}
			config.Dir, config.Sealed = filepath.Join(copied, "raft"), true
			found, err := Examine(config, 0)
			if errors.Is(err, datadir.ErrDamaged) {
				outcomes["damaged"]++
				continue
			}
			testkit.Must(t, err)
			s := open(t, config)
			first, _ := s.FirstIndex()
			last, _ := s.Last()
			if ballot := s.Ballot(); last != found.Last || found.Unsure == nil && (last != written || first > 3) || ballot.Term != 7 || string(ballot.Vote) != "n2" {
				t.Fatalf("trial %d, %s: found %+v, and opened with entries %d to %d and %+v", trial, victim, found, first, last, ballot)
			}
			testkit.Must(t, errors.Join(s.StoreLog(numbered(last+1, 1)), s.Close()))
			if again, err := Examine(config, 0); err != nil || again.Unsure != nil || again.Last != last+1 {
				t.Fatalf("trial %d, %s: after an append it is %+v, %v", trial, victim, again, err)
			}
			if found.Unsure != nil {
				outcomes["unsure"]++
			}
			testkit.Must(t, os.RemoveAll(copied))
		}
		if outcomes["damaged"] == 0 || outcomes["unsure"] == 0 {
			t.Errorf("the outcomes were %v", outcomes)
		}
	})
}

// After a power cut the mark may be behind, and then only the segment can tell.
func TestAWipedOutAppendIsNoticedWithoutTheMark(t *testing.T) {
	config := walConfig(t)
	s := fill(t, config)
	stale, err := os.ReadFile(markPath(config.Dir))
	testkit.Must(t, err)
	path := segmentFiles(config)[0].path
	before, err := walkSegment(config.Files, path)
	testkit.Must(t, errors.Join(err, s.StoreLog(numbered(written+1, 10)), s.Close(), os.WriteFile(markPath(config.Dir), stale, 0o600)))
	content, err := os.ReadFile(path)
	testkit.Must(t, err)
	clear(content[before.end:])
	testkit.Must(t, os.WriteFile(path, content, 0o600))
	config.Sealed = true
	if found, err := Examine(config, 0); err != nil || found.Unsure == nil || found.Last != written {
		t.Errorf("found %+v, %v", found, err)
	}
}

func TestALogThatIsTornBackPastItsTrimmedHeadTakesAppends(t *testing.T) {
	const covered = written + 3
	for _, next := range []uint64{written + 1, covered + 1, 2 * written} {
		config := walConfig(t)
		s := fill(t, config)
		path := segmentFiles(config)[0].path
		before, err := walkSegment(config.Files, path)
		testkit.Must(t, err)
		for index := uint64(written + 1); index <= covered; index++ {
			testkit.Must(t, s.StoreLog(numbered(index, 10)))
		}
		testkit.Must(t, errors.Join(s.DeleteRange(0, covered-1), s.Close()))
		content, err := os.ReadFile(path)
		testkit.Must(t, err)
		clear(content[before.end:])
		testkit.Must(t, os.WriteFile(path, content, 0o600))

		config.Sealed = true
		if found, err := Examine(config, covered); err != nil || found.Unsure == nil || found.Last != 0 {
			t.Fatalf("found %+v, %v", found, err)
		}
		s = open(t, config)
		testkit.Must(t, errors.Join(s.StoreLog(numbered(next, 10)), s.Close()))
		found, err := Examine(config, covered)
		testkit.Must(t, err)
		testkit.Equal(t, "the log", found, Findings{First: next, Last: next})
	}
}

func TestAScrubFindsNothingInALogThatIsBeingWrittenAndCut(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		s, done := fill(t, config), make(chan error, 1)
		defer s.Close()
		go func() {
			var err error
			for index := uint64(written + 1); err == nil && index < testkit.Size[uint64](written+30, 3*written); index++ {
				entries := []*raft.Log{numbered(index, 300<<10), numbered(index+1, 1)}
				if err = errors.Join(s.StoreLogs(entries), s.DeleteRange(index+1, index+1)); index%10 == 0 {
					err = errors.Join(err, s.DeleteRange(0, index-20))
				}
			}
			done <- err
		}()
		for len(done) == 0 {
			for err := range s.Scrub() {
				if err != nil {
					t.Error(err)
				}
			}
		}
		testkit.Must(t, <-done)
	})
}
