package datadir

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// What a data directory holds.
const (
	Log       = "raft"
	LogMark   = "raft.mark"
	Snapshots = "snapshots"
	State     = "state"
	Secret    = "cluster-secret"
	// SetAside is the data directory as it was before the last Renew.
	SetAside = "set-aside"
	// Staged is where the data that Renew is to bring in is made.
	Staged = "staged"

	identityFile     = "node.json"
	identityCopyFile = "node.copy.json"
	lockFile         = "lock"
)

// data is what makes up a replica.
var data = []string{Log, LogMark, Snapshots, State}

// Why a directory is refused.
var (
	ErrInUse = errors.New("in use by another process")
	ErrNewer = errors.New("of a newer format")
)

// Dir is a locked data directory.
type Dir struct {
	files  disk.FS
	path   string
	unlock func() error
	lost   error

	writing wait.Slot // the identity's files have one writer at a time
	written []byte
	flaw    error // what load found wrong with one of them

	identity atomic.Pointer[Identity]
}

// Exists reports whether a node has ever used the directory at path, on the machine's own file system.
func Exists(path string) bool { return Used(disk.FS{}, path) }

// Used reports whether a node has ever used the directory at path.
func Used(files disk.FS, path string) bool {
	return holdsAny(files, path, identityFile, identityCopyFile, LogMark)
}

func (d *Dir) holdsData() bool {
	return holdsAny(d.files, d.path, LogMark, filepath.Join(Log, "raft.db"))
}

func holdsAny(files disk.FS, path string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return files.Exists(filepath.Join(path, name)) })
}

// Open locks the directory at path, creating it if need be. A new identity reaches the
// disk with the first Update.
func Open(files disk.FS, path string) (*Dir, error) {
	if err := files.MkdirAllDurably(path); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	lock, err := files.Lock(filepath.Join(path, lockFile))
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("data directory %s is %w; stop that node or choose another directory", path, ErrInUse)
	}
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", path, err)
	}
	d := &Dir{files: files, path: path, unlock: lock.Close}
	identity, err := d.load()
	if err == nil {
		d.identity.Store(&identity)
		err = d.finishRenewal()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Files is the file system that the directory is on.
func (d *Dir) Files() disk.FS { return d.files }

// String is the directory's path, as it was given.
func (d *Dir) String() string { return d.path }

// Path names a file or subdirectory.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Close releases the lock.
func (d *Dir) Close() error { return d.unlock() }
