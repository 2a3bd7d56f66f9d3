package disk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
)

// ErrLocked means that someone else holds a lock.
var ErrLocked = errors.New("locked")

// FS is a file system. The zero value is the machine's own.
type FS struct{ other vfs.FS }

// On returns the file system that files stands for. Nil is the machine's own, as vfs.Default is.
func On(files vfs.FS) FS {
	if files == vfs.Default {
		return FS{}
	}
	return FS{files}
}

// Native reports whether this is the machine's own, so that a library may open its paths directly.
func (f FS) Native() bool { return f.other == nil }

func (f FS) vfs() vfs.FS {
	if f.Native() {
		return vfs.Default
	}
	return f.other
}

// File is an open file.
type File interface {
	io.ReadWriteCloser
	io.ReaderAt
	io.WriterAt
	Sync() error
}

// copyingFile keeps io.Writer's promise not to alter its argument, which a vfs.File does not make.
type copyingFile struct{ vfs.File }

func (f copyingFile) Write(p []byte) (int, error) { return f.File.Write(bytes.Clone(p)) }

func writable(file vfs.File, err error) (File, error) {
	if err != nil {
		return nil, err
	}
	return copyingFile{file}, nil
}

func openNative(path string, flags int) (File, error) {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Open opens a file to read.
func (f FS) Open(path string) (File, error) {
	if f.Native() {
		return openNative(path, os.O_RDONLY)
	}
	return f.other.Open(path)
}

// Edit opens a file that exists, to read and write.
func (f FS) Edit(path string) (File, error) {
	if f.Native() {
		return openNative(path, os.O_RDWR)
	}
	if _, err := f.Stat(path); err != nil {
		return nil, err
	}
	return writable(f.other.OpenReadWrite(path, vfs.WriteCategoryUnspecified))
}

// Create makes a file that only this user may read. It fails with fs.ErrExist if there is one.
func (f FS) Create(path string) (File, error) {
	if f.Native() {
		return openNative(path, os.O_RDWR|os.O_CREATE|os.O_EXCL)
	}
	if f.Exists(path) {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrExist}
	}
	return writable(f.other.Create(path, vfs.WriteCategoryUnspecified))
}

// ReadFile returns as much of a file as can be read.
func (f FS) ReadFile(path string) ([]byte, error) {
	if f.Native() {
		return os.ReadFile(path)
	}
	file, err := f.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Stat describes a file. os.SameFile recognises one only on the machine's own file system.
func (f FS) Stat(path string) (fs.FileInfo, error) {
	if f.Native() {
		return os.Stat(path)
	}
	return f.other.Stat(path)
}

// Exists reports whether anything can be seen at path.
func (f FS) Exists(path string) bool {
	_, err := f.Stat(path)
	return err == nil
}

// List returns the names in a directory, sorted.
func (f FS) List(dir string) ([]string, error) {
	names, err := f.vfs().List(dir)
	slices.Sort(names)
	return names, err
}

// MkdirAll makes a directory that only this user may enter, and any that are missing above it.
func (f FS) MkdirAll(dir string) error { return f.vfs().MkdirAll(dir, 0o700) }

// Mkdir makes one directory. It fails if that exists, or if its parent does not.
func (f FS) Mkdir(dir string) error {
	if f.Native() {
		return os.Mkdir(dir, 0o700)
	}
	if _, err := f.Stat(f.other.PathDir(dir)); err != nil {
		return err
	}
	if f.Exists(dir) {
		return &fs.PathError{Op: "mkdir", Path: dir, Err: fs.ErrExist}
	}
	return f.MkdirAll(dir)
}

// Rename moves a file or a directory.
func (f FS) Rename(from, to string) error { return f.vfs().Rename(from, to) }

// Remove deletes a file or an empty directory.
func (f FS) Remove(path string) error { return f.vfs().Remove(path) }

// RemoveAll deletes whatever is at path, if anything.
func (f FS) RemoveAll(path string) error { return f.vfs().RemoveAll(path) }

// Lock takes the lock that the file at path stands for, or fails at once with ErrLocked.
func (f FS) Lock(path string) (io.Closer, error) {
	f.vacate(path)
	if !f.Native() {
		lock, err := f.other.Lock(path)
		if errors.Is(err, syscall.EAGAIN) {
			return nil, ErrLocked
		}
		return lock, err
	}
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = ErrLocked
	}
	return lock, err
}

// vacate removes an empty directory from where a file belongs. Anything else stays, to be reported by the next step.
func (f FS) vacate(path string) {
	if f.Native() {
		_ = syscall.Rmdir(path)
	} else if info, err := f.Stat(path); err == nil && info.IsDir() {
		_ = f.Remove(path)
	}
}
