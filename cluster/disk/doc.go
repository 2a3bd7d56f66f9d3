// Package disk is the file system that a node keeps its data on: the machine's own, or any vfs.FS.
// It owns the steps that make a file or a name durable. What the files hold it leaves to others.
//
// Using vfs.Default for the machine's own was turned down. It creates files that anyone may read,
// and its lock does not exclude a process that holds an flock, as released builds do.
package disk
