package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// Uncache asks the kernel to forget its copy of a file, so that the next read meets the disk's.
func (f FS) Uncache(path string) {
	if !f.Native() {
		return
	}
	if file, err := os.Open(path); err == nil { // the read that follows reports any failure
		_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
		_ = file.Close()
	}
}
