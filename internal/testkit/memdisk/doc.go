// Package memdisk is a disk in memory that can lose what a real one loses.
//
// It promises what POSIX does and little more. A file's bytes are safe once the file is synced, and
// a name once its directory is. When the power is cut, each sector that was not synced is old or new,
// and each directory has kept its unsynced changes up to some point. A rename is kept or lost whole.
// Delays are left to the user's [Disk.Before].
//
// Pebble's crashable file system was turned down. It copies a whole file at each sync, forgets which
// names are hard links, never keeps an unsynced removal, and cannot be cloned from inside a write.
package memdisk
