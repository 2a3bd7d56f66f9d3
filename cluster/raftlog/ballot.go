package raftlog

import (
	"fmt"
	"io"

	"github.com/sluicemq/sluice/cluster/datadir"
)

// Ballot is the term and the vote. Bolt has no checksums, so they are kept as one sealed record.
type Ballot struct {
	Term     uint64 `json:"term"`
	VoteTerm uint64 `json:"vote_term"`
	Vote     []byte `json:"vote"`
}

// Raft's names for the parts of a ballot. Format 1 stored each under its name.
const (
	TermKey     = "CurrentTerm"
	VoteTermKey = "LastVoteTerm"
	VoteKey     = "LastVoteCand"
)

// ballotFile is where the ballot is kept.
type ballotFile interface {
	readBallot() (Ballot, error)
	writeBallot(sealed []byte) error
	// scrubBallot reads it back from the disk.
	scrubBallot() error
	io.Closer
}

func (c Config) ballotPath() string {
	if c.Files.Native() {
		return boltPath(c.Dir)
	}
	return plainBallotPath(c.Dir)
}

func (c Config) unreadableBallot(cause error) error {
	if cause == nil {
		return nil
	}
	return datadir.Blame(fmt.Errorf("the term and vote in %s: %w", c.ballotPath(), cause))
}

// Ballot returns the term and the vote.
func (s *Store) Ballot() Ballot { return *s.ballot.Load() }

// ChangeBallot changes the term or the vote durably.
func (s *Store) ChangeBallot(change func(*Ballot)) error {
	s.voting.Acquire()
	defer s.voting.Release()
	ballot := s.Ballot()
	change(&ballot)
	defer s.ballot.Store(&ballot)
	text, err := datadir.Seal(ballot)
	if err == nil {
		err = s.ballotFile.writeBallot(text)
	}
	if err == nil {
		err = s.mark.update(func(r *extent) { r.CurrentTerm = ballot.Term })
	}
	if err != nil {
		return s.fail(datadir.Blame(fmt.Errorf("cannot write the term and vote to %s: %w", s.config.ballotPath(), err)))
	}
	return nil
}
