// Package toolchain runs other languages' build tools for tests. What they make is kept between runs,
// under a hash of its inputs, since starting Maven takes longer than most tests.
package toolchain

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Cached returns the directory that build filled for these inputs, in this run or an earlier one.
func Cached(inputs []byte, build func(dir string) error) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root = filepath.Join(root, "sluice", "built")
	dir := filepath.Join(root, fmt.Sprintf("%x", sha256.Sum256(inputs)))
	if !missing(dir) {
		return dir, nil
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(root, "draft")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft) //nolint:errcheck // a draft that stays is never read
	if err := build(draft); err != nil {
		return "", err
	}
	if err := os.Rename(draft, dir); err != nil && missing(dir) { // another run may have been first
		return "", err
	}
	return dir, nil
}

// Run runs a tool to its end. An error has what it printed.
func Run(tool *exec.Cmd) error {
	if out, err := tool.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w; the test's doc.go lists the packages to install\n%s", tool.Args[0], err, out)
	}
	return nil
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist)
}
