package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"

	"github.com/sluicemq/sluice/internal/testkit"
)

func TestOtherFilesRefuseWhatTheMachinesOwnDo(t *testing.T) {
	for name, files := range map[string]FS{"own": On(nil), "memory": On(vfs.NewMem())} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "a")
			path, missing := filepath.Join(dir, "file"), filepath.Join(dir, "missing")
			testkit.Must(t, errors.Join(files.MkdirAll(dir), files.WriteNewFile(path, []byte("first"))))
			_, created := files.Create(path)
			_, edited := files.Edit(missing)
			for _, err := range []error{created, files.WriteNewFile(path, nil), files.Mkdir(dir)} {
				testkit.ErrorIs(t, err, fs.ErrExist)
			}
			for _, err := range []error{edited, files.Mkdir(filepath.Join(missing, "b")), files.Rename(missing, path)} {
				testkit.ErrorIs(t, err, fs.ErrNotExist)
			}
			content, err := files.ReadFile(path)
			if names, _ := files.List(dir); err != nil || string(content) != "first" || len(names) != 1 {
				t.Errorf("the file holds %q (%v), among %v", content, err, names)
			}

			lock, err := files.Lock(missing)
			testkit.Must(t, err)
			_, err = files.Lock(missing)
			testkit.ErrorIs(t, err, ErrLocked)
			testkit.Must(t, lock.Close())
			lock, err = files.Lock(missing)
			testkit.Must(t, err)
			testkit.Must(t, lock.Close())
		})
	}
}

func TestAWrittenFileAndItsDirectoriesOutlastACrash(t *testing.T) {
	for _, unsynced := range []string{"/", "/a", "/a/b"} {
		memory := vfs.NewCrashableMem()
		files := On(memory)
		testkit.Must(t, errors.Join(files.MkdirAll(unsynced), files.MkdirAllDurably("/a/b"), files.WriteFile("/a/b/file", []byte("kept"))))
		content, err := On(memory.CrashClone(vfs.CrashCloneCfg{})).ReadFile("/a/b/file")
		testkit.Must(t, err)
		testkit.Equal(t, "the file, where "+unsynced+" was there", string(content), "kept")
	}
}

func TestTheMachinesOwnFilesArePrivateAndItsLockIsAnFlock(t *testing.T) {
	files, path := On(vfs.Default), filepath.Join(t.TempDir(), "file")
	testkit.Must(t, files.WriteFile(path, nil))
	info, err := os.Stat(path)
	testkit.Must(t, err)
	testkit.Equal(t, "the mode", info.Mode().Perm(), 0o600)

	released := flock.New(path)
	testkit.Must(t, released.Lock())
	defer released.Close()
	_, err = files.Lock(path)
	testkit.ErrorIs(t, err, ErrLocked)
}
