package datadir

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
)

// ErrDamaged is matched by every error that says a file does not hold what was written to it.
var ErrDamaged = errors.New("damaged")

type damage struct{ error }

func (damage) Is(target error) bool { return target == ErrDamaged }
func (d damage) Unwrap() error      { return d.error }

// Damaged describes damage.
func Damaged(format string, args ...any) error { return damage{fmt.Errorf(format, args...)} }

// Blame takes a failure to use a file for damage, unless the file is not at fault. Disks fill and
// permissions change on all nodes together, and rebuilding would mend nothing.
func Blame(err error) error {
	matches := func(causes ...error) bool {
		return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	}
	switch {
	case err == nil || matches(ErrDamaged, ErrNewer, ErrInUse, errSurroundings):
		return err
	case matches(syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG):
		return fmt.Errorf("%w; free space%w", err, errSurroundings)
	case matches(syscall.EROFS, syscall.EACCES, syscall.EPERM):
		return fmt.Errorf("%w; let this user write the data directory%w", err, errSurroundings)
	case matches(syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM):
		return fmt.Errorf("%w; allow the process more open files or memory%w", err, errSurroundings)
	}
	return damage{err}
}

// errSurroundings ends the advice for a failure that is not damage, and marks it as given.
var errSurroundings = errors.New(", then start the node again")
