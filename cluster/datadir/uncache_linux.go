package datadir

import (
	"os"

	"golang.org/x/sys/unix"
)

// Uncache asks the kernel to forget its copy of a file, so that the next read meets the disk's.
func Uncache(path string) {
	if f, err := os.Open(path); err == nil { // the read that follows reports any failure
		_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)
		_ = f.Close()
	}
}
