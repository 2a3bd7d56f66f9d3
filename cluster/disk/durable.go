package disk

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
)

// WriteFile replaces the file at path so that a crash leaves the old content or the new.
func (f FS) WriteFile(path string, data []byte) error {
	f.vacate(path)
	return f.place(path, data, f.Rename)
}

// WriteNewFile is WriteFile, but fails with fs.ErrExist if there is a file at path already.
func (f FS) WriteNewFile(path string, data []byte) error { return f.place(path, data, f.vfs().Link) }

func (f FS) place(path string, data []byte, move func(from, to string) error) error {
	dir := filepath.Dir(path)
	name := filepath.Join(dir, ".draft-"+rand.Text())
	draft, err := f.Create(name)
	if err != nil {
		return err
	}
	defer func() { _ = f.Remove(name) }() // already gone after a rename
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := move(name, path); err != nil {
		return err
	}
	return f.Sync(dir)
}

// Sync makes a file's content, or the names in a directory, durable.
func (f FS) Sync(path string) error {
	file, err := f.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// MkdirAllDurably is MkdirAll, after which a crash cannot take away the directory. That holds for one that was
// there too: whoever made it, or a start that was killed, may not have synced those above it.
func (f FS) MkdirAllDurably(dir string) error {
	made := map[string]bool{}
	for missing := filepath.Clean(dir); !f.Exists(missing) && filepath.Dir(missing) != missing; missing = filepath.Dir(missing) {
		made[missing] = true
	}
	if err := f.MkdirAll(dir); err != nil {
		return err
	}
	for child := filepath.Clean(dir); filepath.Dir(child) != child; child = filepath.Dir(child) {
		// One that we may not read, or that is on another and read-only file system, is no reason to refuse the rest.
		if err := f.Sync(filepath.Dir(child)); err != nil && made[child] && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}

// Share makes a file that never changes appear at a second path, by a hard link if the file system has them.
func (f FS) Share(from, to string) error {
	if f.vfs().Link(from, to) == nil {
		return nil
	}
	content, err := f.ReadFile(from)
	if err != nil {
		return err
	}
	return f.WriteFile(to, content)
}
