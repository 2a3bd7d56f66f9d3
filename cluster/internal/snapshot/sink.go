package snapshot

import (
	"errors"
	"io"
)

// Sink is a snapshot being made, by Checkpoint if it is this node's own or by Write if it
// arrives as a stream.
type Sink struct {
	store *Store
	meta  Meta
	// arrived says that its files came from elsewhere.
	arrived bool

	stream   *io.PipeWriter
	unpacked chan error

	finished bool
	outcome  error
}

// ID names the snapshot.
func (s *Sink) ID() string { return s.meta.ID }

// Checkpoint has write create the snapshot's directory and say what it holds.
func (s *Sink) Checkpoint(write func(dir string) (holds uint64, err error)) (err error) {
	dir := s.store.filesOf(s.meta.ID)
	if s.meta.Holds, err = write(dir); err == nil {
		s.meta.Files, err = s.store.describe(dir)
	}
	return err
}

// Unpack takes a whole Reader's stream.
func (s *Sink) Unpack(stream io.Reader) error {
	s.arrived = true
	return s.Checkpoint(func(dir string) (uint64, error) { return s.store.unpack(stream, dir) })
}

// CatchUp moves the snapshot's index to what its files hold, for one that is to start a new log.
func (s *Sink) CatchUp() {
	s.meta.Index = max(s.meta.Index, s.meta.Holds)
	s.meta.ConfigurationIndex = s.meta.Index
}

// Write takes the next bytes of a Reader's stream.
func (s *Sink) Write(p []byte) (int, error) {
	if s.stream == nil {
		var source *io.PipeReader
		source, s.stream = io.Pipe()
		s.unpacked = make(chan error, 1)
		go func() {
			err := s.Unpack(source)
			source.CloseWithError(err)
			s.unpacked <- err
		}()
	}
	return s.stream.Write(p)
}

// Close makes the snapshot durable and the newest. It may be called twice.
func (s *Sink) Close() error { return s.finish(nil) }

// Cancel discards the snapshot, unless it has been closed.
func (s *Sink) Cancel() error {
	_ = s.finish(errors.New("the snapshot was cancelled"))
	return nil
}

func (s *Sink) finish(err error) error {
	if s.finished {
		return s.outcome
	}
	if s.stream != nil {
		s.stream.CloseWithError(err)
		if refusal := <-s.unpacked; refusal != nil {
			s.store.config.Refused(refusal)
			err = refusal
		}
	}
	if err == nil {
		err = s.store.commit(s.meta, s.arrived)
	}
	if err != nil {
		err = errors.Join(err, s.store.remove(s.meta.ID))
	}
	s.finished, s.outcome = true, err
	return err
}
