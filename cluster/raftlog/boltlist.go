package raftlog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft-wal/metadb"
	"go.etcd.io/bbolt"
)

// boltList keeps the list of segments where raft-wal itself would.
type boltList struct {
	path   string
	db     *bbolt.DB
	opened os.FileInfo
}

func openBoltList(path string) (_ listFile, err error) {
	// BoltMetaDB makes the file in a way that survives a crash.
	var maker metadb.BoltMetaDB
	_, err = maker.Load(filepath.Dir(path))
	list := boltList{path: path}
	if err = errors.Join(err, maker.Close()); err == nil {
		list.opened, err = os.Stat(path)
	}
	if err == nil {
		list.db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: boltLockTimeout})
	}
	if err != nil {
		return nil, err
	}
	return list, nil
}

// readBoltList reads a closed list, and writes nothing.
func readBoltList(path string) (text []byte, err error) {
	err = guarded(func() error {
		db, err := bbolt.Open(path, 0, readOnly())
		if err != nil {
			return err
		}
		defer db.Close()
		text, err = boltList{db: db}.read()
		return err
	})
	return text, err
}

func (l boltList) read() (text []byte, err error) {
	err = l.db.View(func(tx *bbolt.Tx) error {
		text = bytes.Clone(tx.Bucket([]byte(metadb.MetaBucket)).Get([]byte(metadb.MetaKey)))
		return nil
	})
	return text, err
}

func (l boltList) write(sealed []byte) error {
	return l.db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte(metadb.MetaBucket)).Put([]byte(metadb.MetaKey), sealed)
	})
}

func (l boltList) scrub() error { return scrubBolt(l.path, l.opened, true) }

func (l boltList) Close() error { return l.db.Close() }
