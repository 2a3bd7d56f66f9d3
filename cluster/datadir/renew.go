package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// renewal is a step of Renew. It is kept in the identity, so that Open can finish it.
type renewal string

const (
	movingOut renewal = "moving out"
	movingIn  renewal = "moving in"
)

// Renew moves the replica into SetAside, in place of any that was there, and gives the directory
// a new identity and whatever is in Staged. The caller has closed the files.
func (d *Dir) Renew(identity Identity) error {
	aside := d.Path(SetAside)
	if err := errors.Join(d.files.RemoveAll(aside), d.files.Mkdir(aside)); err != nil {
		return fmt.Errorf("setting the data aside: %w", err)
	}
	for _, name := range []string{identityFile, identityCopyFile} {
		if text, err := d.files.ReadFile(d.Path(name)); err == nil { // an unreadable one is no loss
			if err := d.files.WriteFile(filepath.Join(aside, name), text); err != nil {
				return fmt.Errorf("setting the data aside: %w", err)
			}
		}
	}
	identity.Renewal = movingOut
	if err := d.Update(func(i *Identity) { *i = identity }); err != nil {
		return err
	}
	return d.finishRenewal()
}

func (d *Dir) finishRenewal() error {
	if d.Identity().Renewal == movingOut {
		if err := d.moveData(d.path, d.Path(SetAside), movingIn); err != nil {
			return err
		}
	}
	if d.Identity().Renewal != movingIn {
		return nil
	}
	if err := d.moveData(d.Path(Staged), d.path, ""); err != nil {
		return err
	}
	return d.files.RemoveAll(d.Path(Staged))
}

func (d *Dir) moveData(from, to string, next renewal) error {
	err := d.files.MkdirAll(to)
	for _, name := range data {
		if moved := d.files.Rename(filepath.Join(from, name), filepath.Join(to, name)); !errors.Is(moved, fs.ErrNotExist) {
			err = errors.Join(err, moved)
		}
	}
	if err := errors.Join(err, d.files.Sync(to), d.files.Sync(d.path)); err != nil {
		return fmt.Errorf("moving the data from %s to %s: %w", from, to, err)
	}
	return d.Update(func(i *Identity) { i.Renewal = next })
}
