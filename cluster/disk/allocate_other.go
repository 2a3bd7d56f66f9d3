//go:build !linux

package disk

import "errors"

// Allocate works only on Linux.
func (FS) Allocate(string, int64) error { return errors.ErrUnsupported }
