package raftlog

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/faults"
)

// Bolt maps its files into memory, so it works only on the machine's own file system. On any other,
// the ballot and the list of segments are each a file that holds the same sealed text, and is
// replaced whole.
const plainListName = "segments.json"

func plainBallotPath(dir string) string { return filepath.Join(dir, "ballot.json") }

type plainBallot struct{ config Config }

func (p plainBallot) readBallot() (ballot Ballot, err error) {
	text, err := p.config.Files.ReadFile(p.config.ballotPath())
	if errors.Is(err, fs.ErrNotExist) && !p.config.Sealed {
		return ballot, nil
	}
	if err == nil {
		_, err = datadir.Unseal(text, &ballot)
	}
	return ballot, p.config.unreadableBallot(err)
}

func (p plainBallot) writeBallot(sealed []byte) error {
	return p.config.Disk.Time(func() error {
		faults.SlowSync(p.config.Node)
		return p.config.Files.WriteFile(p.config.ballotPath(), sealed)
	})
}

func (p plainBallot) scrubBallot() error {
	p.config.Sealed = true
	_, err := p.readBallot()
	return err
}

func (plainBallot) Close() error { return nil }

type plainList struct {
	files disk.FS
	path  string
}

func (p plainList) read() ([]byte, error) {
	text, err := p.files.ReadFile(p.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

func (p plainList) write(sealed []byte) error { return p.files.WriteFile(p.path, sealed) }

// scrub has nothing to check, as the file is no more than its text.
func (plainList) scrub() error { return nil }

func (plainList) Close() error { return nil }
