package datadir

import "github.com/sluicemq/sluice/cluster/disk"

// WriteFile has moved to disk.FS.
func WriteFile(path string, data []byte) error { return disk.FS{}.WriteFile(path, data) }
