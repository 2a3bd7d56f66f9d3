package datadir

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluicemq/sluice/cluster/disk"
)

// KeptSecret is the secret of a node that was given none. Once other nodes share it, the copy in
// the identity decides, as a changed file would only cut the node off.
func (d *Dir) KeptSecret() ([]byte, error) {
	identity := d.Identity()
	if len(identity.Secret) > 0 && len(identity.Peers) > 0 {
		return identity.Secret, nil
	}
	secret, err := LoadSecret(d.files, d.Path(Secret))
	if err != nil && len(identity.Secret) > 0 {
		return identity.Secret, nil
	}
	return secret, err
}

// HoldsSecret reports whether the directory's secret file says the given one.
func (d *Dir) HoldsSecret(secret []byte) bool {
	stored, err := readSecret(d.files, d.Path(Secret))
	return err == nil && bytes.Equal(stored, secret)
}

// WriteSecret replaces that file.
func (d *Dir) WriteSecret(secret []byte) error {
	return Blame(d.files.WriteFile(d.Path(Secret), append(bytes.Clone(secret), '\n')))
}

// LoadSecret reads a cluster secret, first creating the file if it is missing. Nodes that
// race to create it all get the same secret.
func LoadSecret(files disk.FS, path string) ([]byte, error) {
	secret, err := readSecret(files, path)
	if !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	if err = files.MkdirAll(filepath.Dir(path)); err == nil {
		err = files.WriteNewFile(path, []byte(rand.Text()+rand.Text()+"\n"))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("cluster secret %s: %w", path, err)
	}
	return readSecret(files, path)
}

func readSecret(files disk.FS, path string) ([]byte, error) {
	text, err := files.ReadFile(path)
	if err == nil { // an editor may have saved one node's copy with a byte order mark
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, fmt.Errorf("cluster secret %s: %w", path, err)
	}
	secret := bytes.TrimSpace(text)
	if len(secret) == 0 {
		return nil, fmt.Errorf("cluster secret %s is empty; delete the file to have a secret made", path)
	}
	return secret, nil
}
