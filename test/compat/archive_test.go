package compat

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func gunzip(t *testing.T, file string) []byte {
	t.Helper()
	packed, err := os.ReadFile(file)
	testkit.Must(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	testkit.Must(t, err)
	content, err := io.ReadAll(r)
	testkit.Must(t, err)
	return content
}

// unpack turns a fixture, be it an archive or a backup, into the data directory dir.
func unpack(t *testing.T, file, dir string) {
	t.Helper()
	content := gunzip(t, file)
	if filepath.Base(file) == backupFile {
		backup := filepath.Join(t.TempDir(), "backup")
		testkit.Must(t, os.WriteFile(backup, content, 0o600))
		proc.Command{Args: []string{"restore", backup, "--data", dir}}.Output(t)
		return
	}
	root, err := os.OpenRoot(dir)
	testkit.Must(t, err)
	defer root.Close()
	for archive := tar.NewReader(bytes.NewReader(content)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		testkit.Must(t, err)
		content, err := io.ReadAll(archive)
		testkit.Must(t, err)
		testkit.Must(t, root.MkdirAll(filepath.Dir(header.Name), 0o700))
		testkit.Must(t, root.WriteFile(header.Name, content, 0o600))
	}
}
