package cluster

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluicemq/sluice/cluster/datadir"
)

// keptSecret is the secret of a node that was given none. Once other nodes share it, the copy in
// the identity decides, as a changed file would only cut the node off.
func keptSecret(dir *datadir.Dir) ([]byte, error) {
	identity := dir.Identity()
	if len(identity.Secret) > 0 && len(identity.Peers) > 0 {
		return identity.Secret, nil
	}
	secret, err := LoadSecret(dir.Path(datadir.Secret))
	if err != nil && len(identity.Secret) > 0 {
		return identity.Secret, nil
	}
	return secret, err
}

// mendSecret writes the directory's secret again if its file says something else.
func (n *Host) mendSecret() error {
	path := n.dir.Path(datadir.Secret)
	if !n.config.keepsSecret {
		return nil
	}
	if stored, err := readSecret(path); err == nil && bytes.Equal(stored, n.config.Secret) {
		return nil
	}
	if err := datadir.WriteFile(path, append(bytes.Clone(n.config.Secret), '\n')); err != nil {
		return datadir.Blame(err)
	}
	return n.mended(fmt.Errorf("%s did not hold the cluster's secret (to use another, give the node a secret file)", path))
}

// LoadSecret reads a cluster secret, first creating the file if it is missing. Nodes that
// race to create it all get the same secret.
func LoadSecret(path string) ([]byte, error) {
	secret, err := readSecret(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		err = datadir.CreateFile(path, []byte(rand.Text()+rand.Text()+"\n"))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("cluster secret %s: %w", path, err)
	}
	return readSecret(path)
}

func readSecret(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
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
