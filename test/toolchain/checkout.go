package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Walk visits the files at or under paths of a checkout, but for what a build has left there.
func Walk(checkout fs.FS, paths []string, visit func(path string, content []byte) error) error {
	for _, root := range paths {
		err := fs.WalkDir(checkout, root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case !entry.IsDir():
				content, err := fs.ReadFile(checkout, path)
				if err != nil {
					return err
				}
				return visit(path, content)
			case entry.Name() == "target" || entry.Name() == "__pycache__" || entry.Name() == "dist" || entry.Name()[0] == '.':
				return fs.SkipDir
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// CopyTo copies those files to the same paths under dir, as a fresh clone would have them.
func CopyTo(dir string, checkout fs.FS, paths ...string) error {
	return Walk(checkout, paths, func(path string, content []byte) error {
		info, err := fs.Stat(checkout, path)
		if err != nil {
			return err
		}
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		return os.WriteFile(path, content, info.Mode().Perm())
	})
}
