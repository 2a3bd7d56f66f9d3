package snapshot

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
)

func TestWhatIsErasedOutlastsARestartButNotASnapshotThatArrives(t *testing.T) {
	s := newStore(t)
	testkit.Equal(t, "noted", s.NoteErased(2, s.Arrivals()), true)
	testkit.Must(t, checkpoint(t, s, 3, "clean").Close())
	s = reopen(t, s.config)
	testkit.Must(t, checkpoint(t, s, 4, "clean").Close())
	testkit.Equal(t, "erased after a restart", s.Newest().Erased, 2)

	before, sink := s.Arrivals(), create(t, s, 5)
	testkit.Must(t, errors.Join(sink.Unpack(bytes.NewReader(sampleStream(t))), sink.Close()))
	testkit.Equal(t, "erased after an arrival", s.Newest().Erased, 0)
	testkit.Equal(t, "noted by an erasure that began before it", s.NoteErased(4, before), false)
	testkit.Must(t, checkpoint(t, s, 6, "as it came").Close())
	testkit.Equal(t, "erased in the next snapshot", s.Newest().Erased, 0)
}

func TestAWithdrawnSnapshotFailsItsReaderAndIsNoDamage(t *testing.T) {
	s := newStore(t)
	s.config.Damaged = func(err error) { t.Errorf("damage was reported: %v", err) }
	testkit.Must(t, checkpoint(t, s, 5, "old").Close())
	old, err := s.Read()
	testkit.Must(t, err)
	testkit.Must(t, checkpoint(t, s, 9, "clean").Close())
	clean, err := s.Read()
	testkit.Must(t, err)
	testkit.Must(t, checkpoint(t, s, 12, "newest").Close())

	testkit.Equal(t, "an older one is being read", s.ReadBefore(clean.Meta.ID), true)
	testkit.Must(t, s.Withdraw(clean.Meta.ID))
	testkit.Equal(t, "the snapshots on the disk", held(s), 2)
	if _, err := io.ReadAll(old); !errors.Is(err, ErrWithdrawn) {
		t.Errorf("reading the old one gave %v", err)
	}
	_, err = io.ReadAll(clean)
	testkit.Must(t, errors.Join(err, old.Close(), clean.Close()))
}
