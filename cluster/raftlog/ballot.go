package raftlog

import (
	"errors"
	"fmt"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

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

var ballotKey = []byte("ballot")

func readBallot(bolt *raftboltdb.BoltStore, config Config) (ballot Ballot, err error) {
	err = guarded(func() error {
		text, err := bolt.Get(ballotKey)
		if errors.Is(err, raftboltdb.ErrKeyNotFound) && !config.Sealed {
			// A part that was never written is zero.
			ballot.Term, _ = bolt.GetUint64([]byte(TermKey))
			ballot.VoteTerm, _ = bolt.GetUint64([]byte(VoteTermKey))
			ballot.Vote, _ = bolt.Get([]byte(VoteKey))
			return nil
		}
		if err == nil {
			_, err = datadir.Unseal(text, &ballot)
		}
		return err
	})
	if err != nil {
		return ballot, datadir.Blame(fmt.Errorf("the term and vote in %s: %w", boltPath(config.Dir), err))
	}
	return ballot, nil
}

// Ballot returns the term and the vote.
func (s *Store) Ballot() Ballot {
	s.voting.Lock()
	defer s.voting.Unlock()
	return s.ballot
}

// ChangeBallot changes the term or the vote durably.
func (s *Store) ChangeBallot(change func(*Ballot)) error {
	s.voting.Lock()
	defer s.voting.Unlock()
	change(&s.ballot)
	text, err := datadir.Seal(s.ballot)
	if err == nil {
		err = s.bolt.write(func() error { return s.bolt.Set(ballotKey, text) })
	}
	if err == nil {
		err = s.mark.update(func(r *reach) { r.CurrentTerm = s.ballot.Term })
	}
	if err != nil {
		return s.fail(datadir.Blame(fmt.Errorf("cannot write the term and vote to %s: %w", boltPath(s.config.Dir), err)))
	}
	return nil
}
