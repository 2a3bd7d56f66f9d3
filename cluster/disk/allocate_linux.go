package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Allocate makes an empty file at path own so many bytes of the disk, which come free when it is
// removed. Since its length stays 0, copies of it cost nothing. It fails with errors.ErrUnsupported
// where the file system cannot do that.
func (f FS) Allocate(path string, bytes int64) error {
	if !f.Native() {
		return errors.ErrUnsupported
	}
	f.vacate(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, bytes), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
