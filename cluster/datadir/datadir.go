package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"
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
	path string
	lock *flock.Flock
	lost error

	writing sync.Mutex // serialises Update, so that readers never wait for the disk
	written []byte
	blemish error

	mu       sync.Mutex
	identity Identity
}

// Exists reports whether a node has ever used the directory at path.
func Exists(path string) bool { return holdsAny(path, identityFile, identityCopyFile, LogMark) }

func (d *Dir) holdsData() bool { return holdsAny(d.path, LogMark, filepath.Join(Log, "raft.db")) }

func holdsAny(path string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(path, name))
		return err == nil
	})
}

// Open locks the directory at path, creating it if need be. A new identity reaches the
// disk with the first Update.
func Open(path string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	d := &Dir{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	vacate(d.Path(lockFile))
	locked, err := d.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", path, err)
	}
	if !locked {
		return nil, fmt.Errorf("data directory %s is %w; stop that node or choose another directory", path, ErrInUse)
	}
	if err = d.load(); err == nil {
		err = d.finishRenewal()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Path names a file or subdirectory.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Unlock() }
