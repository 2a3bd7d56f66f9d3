// Package erasure checks that purged messages leave every node's files, by searching the data directories.
//
// The markers are random, so that no compression could hide them, and each test first finds them.
// The nodes run on fake time. Their disks are in memory, except in the test that says otherwise.
package erasure
