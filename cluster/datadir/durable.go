package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// WriteFile replaces the file at path so that a crash leaves the old content or the new.
func WriteFile(path string, data []byte) error {
	vacate(path)
	return place(path, data, os.Rename)
}

// vacate removes an empty directory from where a file belongs. Anything else stays, to be reported by the next step.
func vacate(path string) { _ = syscall.Rmdir(path) }

// CreateFile is WriteFile, but fails with fs.ErrExist if there is a file at path already.
func CreateFile(path string, data []byte) error { return place(path, data, os.Link) }

func place(path string, data []byte, move func(from, to string) error) error {
	dir := filepath.Dir(path)
	draft, err := os.CreateTemp(dir, ".draft-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }() // already gone after a rename
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := move(draft.Name(), path); err != nil {
		return err
	}
	return Sync(dir)
}

// Sync makes a file's content, or the names in a directory, durable.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Share makes a file that never changes appear at a second path, by a hard link if the file system has them.
func Share(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return WriteFile(to, content)
}
